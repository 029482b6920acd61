package decide

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/proto"

	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
)

// Adoptable is something in the cloud that can become a plan.
type Adoptable interface {
	// Adopt returns the plan that states it. Its notes say what the plan names without owning, or has had to guess.
	Adopt() (*plan.Plan, plan.Findings)
	// Ledger returns what that plan owns, each resource with the body that applying the plan would have given it. So
	// applying the plan changes nothing, and an edit changes only what was edited.
	Ledger(resolved *plan.Plan) job.Ledger
	// Terraform returns what to add to its Terraform, so that this does not undo what Drover does.
	Terraform() string
}

// Obstacle says why something cannot become a plan as it stands, or returns "".
func Obstacle(picture fleet.Resource) string {
	const gke = " for a node pool, and would undo any change to it."
	switch it := picture.(type) {
	case *fleet.Group:
		if it.GKE() {
			return "GKE manages this group" + gke
		} else if len(it.Versions()) > 1 {
			return "The group is told to run two versions, and a plan has one. Finish or undo that canary first."
		}
	case *fleet.Template:
		if it.GKE() {
			return "GKE manages this template" + gke
		}
	case *fleet.Single:
		if group := it.Group(); !group.IsZero() {
			return "The VM belongs to the group " + group.Name + ". Adopt that instead."
		}
	case *fleet.Pool:
		if it.Automatic() {
			return "GKE makes and deletes this pool by itself."
		} else if upgrade := it.Upgrade(); upgrade != nil && !upgrade.Done || it.GetStatus() == containerpb.NodePool_PROVISIONING {
			return "GKE is at work on the pool's nodes, so its settings and size may not be theirs. Wait until it has finished."
		}
	}
	return ""
}

func planFor(key plan.Key) *plan.Plan {
	return &plan.Plan{Version: plan.Version, Kind: key.Kind, Name: key.Name, Project: key.Project, Location: key.Location, Cluster: key.Cluster}
}

// Live is a group with the resources around it, as Google has them. A part that the group lacks, or that was not read, is nil.
type Live struct {
	Group       *fleet.Group
	Template    *computepb.InstanceTemplate
	Autoscaler  *computepb.Autoscaler
	HealthCheck *computepb.HealthCheck
	// Barred says, of a template or health check, why a plan may name it but not own it.
	Barred map[plan.Link]string
}

// sections returns the group, its autoscaler and its health check as the sections of a plan, in their stated form.
func sections(group *computepb.InstanceGroupManager, scaler *computepb.Autoscaler, check *computepb.HealthCheck) *plan.Plan {
	p := &plan.Plan{Kind: plan.KindGroup, Group: statedForm(group), Autoscaling: statedForm(scaler.GetAutoscalingPolicy()), HealthCheck: statedForm(check)}
	p.Group.AutoHealingPolicies = slices.DeleteFunc(p.Group.AutoHealingPolicies, func(policy *computepb.InstanceGroupManagerAutoHealingPolicy) bool {
		return policy.GetHealthCheck() == ""
	})
	for _, policy := range p.Group.AutoHealingPolicies {
		policy.InitialDelaySec = new(policy.GetInitialDelaySec()) // or Drover's own default would be derived
	}
	slices.SortFunc(p.Group.GetDistributionPolicy().GetZones(), func(a, b *computepb.DistributionPolicyZoneConfiguration) int {
		return strings.Compare(a.GetZone(), b.GetZone())
	})
	return p
}

// plainGroup also leaves out the limits of an update that Google has set to the number of zones. A rollout would obey
// them if they were stated, and take VMs down that it need not.
func plainGroup(group *computepb.InstanceGroupManager, zones int) *computepb.InstanceGroupManager {
	group = proto.CloneOf(group)
	if policy := group.UpdatePolicy; policy != nil {
		for _, limit := range []**computepb.FixedOrPercent{&policy.MaxSurge, &policy.MaxUnavailable} {
			if (*limit).GetFixed() == int32(zones) {
				*limit = nil
			}
		}
	}
	return plainForm(group)
}

func scaled(policy *computepb.AutoscalingPolicy) bool {
	return policy != nil && policy.GetMode() != "OFF"
}

// Adopt implements Adoptable.
func (live Live) Adopt() (*plan.Plan, plan.Findings) {
	whole := sections(live.Group.Manager, live.Autoscaler, live.HealthCheck)
	p := planFor(plan.KeyOf(live.Group.Link))
	p.Group, p.Autoscaling, p.HealthCheck = plainGroup(whole.Group, len(live.Group.Zones())), whole.Autoscaling, whole.HealthCheck
	p.Group.AutoHealingPolicies = whole.Group.AutoHealingPolicies
	if scaled(p.Autoscaling) {
		p.Group.TargetSize = nil
	} else {
		p.Group.TargetSize = new(live.Group.Manager.GetTargetSize())
	}
	notes := live.takeTemplate(p)
	if p.Instance != nil && live.Template.GetDescription() != "" {
		// The plan's description becomes the next template's, and the group's too unless it has its own.
		p.Description, p.Group.Description = live.Template.GetDescription(), new(live.Group.Manager.GetDescription())
	}
	if check := live.Group.HealthCheckLink(); live.Barred[check] != "" {
		p.HealthCheck = nil
		notes = append(notes, warning("adopt.health-check-named", "group.autoHealingPolicies[0].healthCheck",
			"The plan names the health check %s and leaves it alone, because %s.", check.Name, live.Barred[check]))
	}
	// A default of Google's is stated after all where Drover would derive another.
	for _, path := range []string{"group.updatePolicy.replacementMethod", "group.updatePolicy.instanceRedistributionType", "group.updatePolicy.maxSurge"} {
		if resolved, _ := plan.Resolve(p, nil); resolved.Has(path) && whole.Has(path) && resolved.Get(path) != whole.Get(path) {
			_ = p.Set(path, whole.Get(path)) // it came from a plan
		}
	}
	return p, notes
}

// takeTemplate gives a plan the group's template: as its own VM settings if it can, and otherwise by name.
func (live Live) takeTemplate(p *plan.Plan) plan.Findings {
	link := live.Group.Newest().Template
	p.Group = cmp.Or(p.Group, &computepb.InstanceGroupManager{})
	p.Instance, p.TemplateScope, p.Group.InstanceTemplate = nil, "", nil
	if why := live.Barred[link]; why != "" {
		p.Group.InstanceTemplate = new(link.String())
		return plan.Findings{warning("adopt.template-named", "group.instanceTemplate",
			"The plan names the template %s instead of holding its settings, because %s. You can roll out other templates, but not edit this one.", link.Name, why)}
	}
	if p.Instance = statedForm(live.Template.GetProperties()); link.Regional() {
		p.TemplateScope = plan.ScopeRegional
	}
	return nil
}

// Successor names what is made anew from a plan's VM settings.
func Successor(kind plan.Kind) string {
	if kind == plan.KindVM {
		return "VM"
	}
	return "template"
}

// Additions warns of what an adopted plan derives for the next template or VM, and the live one lacks.
func Additions(kind plan.Kind, derived []plan.Derivation) (notes plan.Findings) {
	for _, d := range derived {
		if strings.HasPrefix(d.Field, "instance.") {
			notes = append(notes, warning("adopt.derived", d.Field, "The next %s will say %s here, which this one does not. %s", Successor(kind), d.Value, d.Reason))
		}
	}
	return notes
}

// Ledger implements Adoptable.
func (live Live) Ledger(resolved *plan.Plan) job.Ledger {
	in := Input{Plan: resolved}
	if resolved.Instance != nil {
		in.adopt(live.Group.Newest().Template, live.Template.GetId())
	}
	if resolved.HealthCheck != nil {
		in.adopt(live.Group.HealthCheckLink(), live.HealthCheck.GetId())
	}
	if resolved.Autoscaling != nil {
		in.adopt(live.Group.AutoscalerLink(), live.Autoscaler.GetId())
	}
	group := in.groupBody()
	group.Versions = live.versions()
	in.Ledger = append(in.Ledger, adopted(live.Group.Link, live.Group.Manager.GetId(), group))
	return in.Ledger
}

func (in *Input) adopt(link plan.Link, id uint64) {
	in.Ledger = append(in.Ledger, adopted(link, id, in.Body(link)))
}

func adopted(link plan.Link, id uint64, body proto.Message) job.Resource {
	return job.Resource{Link: link, GoogleID: id, Origin: job.Adopted, Applied: plan.Canonical(body)}
}

// versions returns the group's versions as the ledger keeps them.
func (live Live) versions() (versions []*computepb.InstanceGroupManagerVersion) {
	for _, version := range live.Group.Versions() {
		versions = append(versions, &computepb.InstanceGroupManagerVersion{Name: optional(version.Name), InstanceTemplate: new(version.Template.String())})
	}
	return versions
}

// Terraform implements Adoptable.
func (live Live) Terraform() string {
	prefix := "google_compute_"
	if live.Group.Link.Regional() {
		prefix += "region_"
	}
	text := ignoring(prefix+"instance_group_manager", "[version, target_size, update_policy, instance_lifecycle_policy]")
	if live.Autoscaler != nil {
		text += "\n\n" + ignoring(prefix+"autoscaler", "[autoscaling_policy]")
	}
	return text
}

func ignoring(resource, changes string) string {
	return fmt.Sprintf("# in the %s\nlifecycle {\n  ignore_changes = %s\n}", resource, changes)
}
