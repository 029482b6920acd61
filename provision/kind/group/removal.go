package group

import (
	"cmp"
	"fmt"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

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

// shrinking returns the step that deletes VMs by name until a group has a size: those that are down first.
func (b *builder) shrinking(manager *computepb.InstanceGroupManager, size int) job.Step {
	if b.stateful() {
		if leavers := b.leastNeeded(b.running(), int(manager.GetTargetSize())-size); leavers != nil {
			return b.dismissal(b.Group, manager, leavers)
		}
	}
	group := *b.Group
	group.Manager = manager
	step, chosen := b.removal(rollout.RemovalRequest{Group: &group, Verb: job.DeleteInstances, Size: size})
	step.Title = fmt.Sprintf("Resize %s to %d", group.Link.Label(), size)
	step.Reason = fmt.Sprintf("It has %s now. %s", plan.Count(int(manager.GetTargetSize()), "VM"), step.Reason)
	step.Loses = b.lostWith(chosen)
	if step.Removal.VMs == nil && size > 0 {
		step.Loses = b.lostWithAny(len(chosen))
	}
	if b.stateful() {
		step.Leaves = b.leftBehind(b.Group.VMs)
	}
	return step
}

// lostWithAny names what may be deleted with so many VMs, which are chosen later.
func (b *builder) lostWithAny(vms int) []string {
	lines := b.lostWith(b.Group.VMs)
	for i := range lines {
		lines[i] += fmt.Sprintf(" (%d of these)", vms)
	}
	return lines
}

// sized returns a group as it is with another target size.
func sized(manager *computepb.InstanceGroupManager, size int) *computepb.InstanceGroupManager {
	manager = proto.CloneOf(manager)
	manager.TargetSize = new(int32(size))
	return manager
}
