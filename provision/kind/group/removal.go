package group

import (
	"cmp"
	"fmt"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/collect"
	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/rollout"
)

// removal returns the step that recreates or deletes VMs, with those that it would take as things stand. It is the only
// way for a preview to take a group's VMs outside a rollout, and it lowers the preview's floor.
func (b *builder) removal(request rollout.RemovalRequest) (job.Step, []fleet.VM) {
	request.Group, request.Options = cmp.Or(request.Group, b.Group), b.Plan.Rollout
	request.Named = b.named()
	r, chosen, impact, findings := rollout.DesignRemoval(request)
	b.Findings = append(b.Findings, findings...)
	if b.Impact == nil || b.Impact.Disruption == job.Untouched {
		b.Impact = impact
	} else {
		b.Impact.FewestIfWell = min(b.Impact.FewestIfWell, impact.FewestIfWell)
		b.Impact.Summary += " Then " + impact.Summary
	}
	if impact.FewestIfWell == 0 && impact.Serving > 0 {
		b.Warn("action.outage", "", "This takes every VM that serves (%d), so the group will serve nothing.", impact.Serving)
	}
	return job.Step{Reason: impact.Summary, Removal: r}, chosen
}

// growing returns the step that raises a group's target size. It never lowers it, since Google would choose the VMs to delete.
func growing(group plan.Link, size int, reason string) job.Step {
	return job.Step{Title: fmt.Sprintf("Resize %s to %d", group.Label(), size), Reason: reason,
		Call: &job.Call{Verb: job.Resize, Target: group, Params: job.Params{Size: int32(size)}, GrowOnly: true}}
}

// shrinking returns the step that deletes VMs by name until a group has a size: those that are down first.
func (b *builder) shrinking(manager *computepb.InstanceGroupManager, size int) job.Step {
	group := *b.Group
	group.Manager = manager
	if b.stateful() {
		if leavers := b.leastNeeded(b.running(), int(manager.GetTargetSize())-size); leavers != nil {
			return b.dismissal(&group, leavers)
		}
	}
	step, chosen := b.removal(rollout.RemovalRequest{Group: &group, Verb: job.DeleteInstances, Size: size})
	step.Title = fmt.Sprintf("Resize %s to %d", group.Link.Label(), size)
	step.Reason = fmt.Sprintf("It has %s now. %s", plan.Count(int(manager.GetTargetSize()), "VM"), step.Reason)
	step.Loses = b.lostWith(chosen)
	if step.Removal.VMs == nil && size > 0 {
		// The VMs are chosen when the step runs.
		step.Loses = collect.Map(b.lostWith(b.Group.VMs), func(line string) string { return fmt.Sprintf("%s (%d of these)", line, len(chosen)) })
	}
	if b.stateful() {
		step.Leaves = b.leftBehind(b.Group.VMs)
	}
	return step
}

// sized returns a group as it is with another target size.
func sized(manager *computepb.InstanceGroupManager, size int) *computepb.InstanceGroupManager {
	manager = proto.CloneOf(manager)
	manager.TargetSize = new(int32(size))
	return manager
}
