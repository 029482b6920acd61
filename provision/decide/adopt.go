package decide

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
)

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

// Adopt returns the plan that states a live group. Its notes say what the plan names without owning.
func (live Live) Adopt() (*plan.Plan, plan.Findings) {
	link := live.Group.Link
	whole := sections(live.Group.Manager, live.Autoscaler, live.HealthCheck)
	p := &plan.Plan{Version: plan.Version, Kind: plan.KindGroup, Name: link.Name, Project: link.Project, Location: link.Location,
		Group: plainGroup(whole.Group, len(live.Group.Zones())), Autoscaling: whole.Autoscaling, HealthCheck: whole.HealthCheck}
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

// Additions warns of what the next template will have and the live one lacks.
func (live Live) Additions(derived []plan.Derivation) (notes plan.Findings) {
	for _, d := range derived {
		if strings.HasPrefix(d.Field, "instance.") {
			notes = append(notes, warning("adopt.derived", d.Field, "The next template will say %s here, which this one does not. %s", d.Value, d.Reason))
		}
	}
	return notes
}

// Ledger returns what an adopted plan owns, each resource with the body that applying the plan would have given it. So
// applying the plan changes nothing, and an edit changes only what was edited.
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

// Terraform returns what to add to the group's Terraform, so that it does not undo what Drover does.
func (live Live) Terraform() string {
	scope := ""
	if live.Group.Link.Regional() {
		scope = "region_"
	}
	const block = "# in the google_compute_%s%s\nlifecycle {\n  ignore_changes = [%s]\n}"
	text := fmt.Sprintf(block, scope, "instance_group_manager", "version, target_size, update_policy, instance_lifecycle_policy")
	if live.Autoscaler != nil {
		text += "\n\n" + fmt.Sprintf(block, scope, "autoscaler", "autoscaling_policy")
	}
	return text
}

func warning(rule, field, format string, args ...any) plan.Finding {
	return plan.Finding{Rule: rule, Severity: plan.Warning, Field: field, Message: fmt.Sprintf(format, args...)}
}
