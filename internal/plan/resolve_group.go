package plan

import (
	"cmp"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"
)

// MustStayPut says why a regional group may not move VMs between zones, or returns "" if it may.
func (p *Plan) MustStayPut() string {
	shape := p.Group.GetDistributionPolicy().GetTargetShape()
	switch {
	case p.Stateful():
		return "A stateful group cannot move VMs between zones."
	case shape != "" && shape != "EVEN":
		return "A group with the shape " + shape + " does not move VMs between zones."
	case p.TimeLimited():
		return "A group of VMs with a time limit cannot move them between zones."
	case p.Group.GetInstanceFlexibilityPolicy().GetInstanceSelections() != nil:
		return "A group with several machine types cannot move VMs between zones."
	default:
		return ""
	}
}

// WithoutStartingSize returns a resolved plan as it is applied and compared. The size that was derived from an autoscaler
// which is off is only one to start with, and no reason to resize a group that runs.
func (p *Plan) WithoutStartingSize(stated *Plan) *Plan {
	if p.Kind != KindGroup || p.Autoscaling.GetMode() != "OFF" || stated.Has("group.targetSize") {
		return p
	}
	p = p.Clone()
	p.Group.TargetSize = nil
	return p
}

func (r *resolver) deriveGroup() {
	group := ensure(&r.Group)
	if r.Name != "" {
		derive(r, "group.baseInstanceName", &group.BaseInstanceName, shorten(r.Name, 58), "VMs are named after their group.")
	}
	if r.Autoscaling != nil {
		derive(r, "group.targetSize", &group.TargetSize, MinReplicas(r.Autoscaling), "The group starts at the autoscaler's minimum.")
	}
	const path = "group.updatePolicy."
	if r.Stateful() {
		derive(r, path+"replacementMethod", &ensure(&group.UpdatePolicy).ReplacementMethod, "RECREATE", "A stateful VM keeps its name.")
	}
	if policy := group.UpdatePolicy; policy.GetReplacementMethod() == "RECREATE" && policy.GetMaxSurge().GetPercent() == 0 {
		if surge := ensure(&policy.MaxSurge); surge.Percent == nil {
			derive(r, path+"maxSurge.fixed", &surge.Fixed, 0, "A VM that keeps its name cannot run beside its replacement.")
		}
	}
	if reason := r.MustStayPut(); reason != "" && r.Regional() {
		derive(r, path+"instanceRedistributionType", &ensure(&group.UpdatePolicy).InstanceRedistributionType, "NONE", reason)
	}
	if r.HealthCheck != nil {
		if probes := Probes(r.HealthCheck); len(probes) == 1 {
			derive(r, "healthCheck.type", &r.HealthCheck.Type, probes[0], "The check has settings for this protocol.")
		}
		if len(group.AutoHealingPolicies) == 0 {
			group.AutoHealingPolicies = []*computepb.InstanceGroupManagerAutoHealingPolicy{{}}
		}
		derive(r, "group.autoHealingPolicies[0].healthCheck", &group.AutoHealingPolicies[0].HealthCheck,
			r.HealthCheckLink().String(), "This is the health check that the plan creates.")
	}
	for i, policy := range group.AutoHealingPolicies {
		if policy.GetHealthCheck() != "" {
			derive(r, Item("group.autoHealingPolicies", i)+".initialDelaySec", &policy.InitialDelaySec, 300,
				"A new VM gets five minutes to boot before a failed check replaces it.")
		}
	}
}

// DefaultRollout returns the rollout of a stateless group that states none.
func DefaultRollout() Rollout {
	return Rollout{
		Mode: ModeGated, Steps: []Amount{{Value: 1}, {Value: 25, Percent: true}, {Value: 100, Percent: true}},
		Soak: new(time.Minute), Deadline: new(15 * time.Minute), OnFailure: FailureRollback,
	}
}

func (r *resolver) deriveRollout() {
	rollout, usual := &r.Rollout, DefaultRollout()
	if rollout.OnFailure == "" && r.Stateful() {
		rollout.OnFailure = FailurePause
		r.note("rollout.onFailure", string(FailurePause), "The new version may have changed the data that a stateful VM keeps.")
	}
	rollout.OnFailure = cmp.Or(rollout.OnFailure, usual.OnFailure)
	rollout.Mode = cmp.Or(rollout.Mode, usual.Mode)
	rollout.Soak = cmp.Or(rollout.Soak, usual.Soak)
	rollout.Deadline = cmp.Or(rollout.Deadline, usual.Deadline)
	if rollout.Steps == nil {
		rollout.Steps = usual.Steps
	}
}
