package group

import (
	"cmp"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/steps"
)

// liveGroup is a group with the resources around it, as Google has them. A part that the group lacks, or that was not read, is nil.
type liveGroup struct {
	Group       *fleet.Group
	Template    *computepb.InstanceTemplate
	Autoscaler  *computepb.Autoscaler
	HealthCheck *computepb.HealthCheck
	Configs     fleet.Configs
	// Unownable says, of a template or health check, why a plan may name it but not own it.
	Unownable map[plan.Link]string
}

// sections returns the group, its autoscaler and its health check as the sections of a plan, in their stated form.
func sections(group *computepb.InstanceGroupManager, scaler *computepb.Autoscaler, check *computepb.HealthCheck) *plan.Plan {
	p := &plan.Plan{Kind: plan.KindGroup, Group: steps.StatedForm(group), Autoscaling: steps.StatedForm(scaler.GetAutoscalingPolicy()), HealthCheck: steps.StatedForm(check)}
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
	return steps.PlainForm(group)
}

// plan returns the plan that states the group, with notes on what it names without owning.
func (live liveGroup) plan() (*plan.Plan, plan.Findings) {
	whole := sections(live.Group.Manager, live.Autoscaler, live.HealthCheck)
	p := steps.PlanFor(plan.KeyOf(live.Group.Link))
	p.Group, p.Autoscaling, p.HealthCheck = plainGroup(whole.Group, len(live.Group.Zones())), whole.Autoscaling, whole.HealthCheck
	p.Group.AutoHealingPolicies = whole.Group.AutoHealingPolicies
	if scaled(p.Autoscaling) {
		p.Group.TargetSize = nil
	} else {
		p.Group.TargetSize = new(live.Group.Manager.GetTargetSize())
	}
	p.PerInstanceConfigs = adoptedMembers(live.Configs)
	notes := live.takeTemplate(p)
	if p.Instance != nil && live.Template.GetDescription() != "" {
		// The plan's description becomes the next template's, and the group's too unless it has its own.
		p.Description, p.Group.Description = live.Template.GetDescription(), new(live.Group.Manager.GetDescription())
	}
	if check := live.Group.HealthCheckLink(); live.Unownable[check] != "" {
		p.HealthCheck = nil
		notes = append(notes, steps.Warning("adopt.health-check-named", "group.autoHealingPolicies[0].healthCheck",
			"The plan names the health check %s and leaves it alone, because %s.", check.Name, live.Unownable[check]))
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
func (live liveGroup) takeTemplate(p *plan.Plan) plan.Findings {
	link := live.Group.Newest().Template
	p.Group = cmp.Or(p.Group, &computepb.InstanceGroupManager{})
	p.Instance, p.TemplateScope, p.Group.InstanceTemplate = nil, "", nil
	if why := live.Unownable[link]; why != "" {
		p.Group.InstanceTemplate = new(link.String())
		return plan.Findings{steps.Warning("adopt.template-named", "group.instanceTemplate",
			"The plan names the template %s instead of holding its settings, because %s. You can roll out other templates, but not edit this one.", link.Name, why)}
	}
	p.Instance = steps.StatedForm(live.Template.GetProperties())
	if link.Regional() {
		p.TemplateScope = plan.ScopeRegional
	}
	return nil
}

func (live liveGroup) ledger(resolved *plan.Plan) job.Ledger {
	b := newBuilder(steps.Input{Plan: resolved})
	if link := live.Group.Newest().Template; resolved.Instance != nil {
		b.Adopt(link, live.Template.GetId(), b.TemplateBody(link))
	}
	if link := live.Group.HealthCheckLink(); resolved.HealthCheck != nil {
		b.Adopt(link, live.HealthCheck.GetId(), b.checkBody(link))
	}
	if link := live.Group.AutoscalerLink(); resolved.Autoscaling != nil {
		b.Adopt(link, live.Autoscaler.GetId(), b.autoscalerBody(link))
	}
	group := b.groupBody()
	group.Versions = live.versions()
	b.Adopt(live.Group.Link, live.Group.Manager.GetId(), group)
	b.Amend(live.Group.Link, b.statedNotes())
	return b.Ledger
}

// versions returns the group's versions as the ledger keeps them.
func (live liveGroup) versions() (versions []*computepb.InstanceGroupManagerVersion) {
	for _, version := range live.Group.Versions() {
		versions = append(versions, &computepb.InstanceGroupManagerVersion{Name: steps.Optional(version.Name), InstanceTemplate: new(version.Template.String())})
	}
	return versions
}

func (live liveGroup) terraform() string {
	prefix := "google_compute_"
	if live.Group.Link.Regional() {
		prefix += "region_"
	}
	text := steps.IgnoreChanges(prefix+"instance_group_manager", "[version, target_size, update_policy, instance_lifecycle_policy]")
	if live.Autoscaler != nil {
		text += "\n\n" + steps.IgnoreChanges(prefix+"autoscaler", "[autoscaling_policy]")
	}
	return text
}
