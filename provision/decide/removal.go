package decide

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
	r, chosen, impact, findings := rollout.DesignRemoval(request)
	b.Findings = append(b.Findings, findings...)
	if b.Impact == nil || b.Impact.Disruption == job.Untouched {
		b.Impact = impact
	} else {
		b.Impact.FewestIfWell = min(b.Impact.FewestIfWell, impact.FewestIfWell)
		b.Impact.Summary += " Then " + impact.Summary
	}
	if impact.FewestIfWell == 0 && impact.Serving > 0 {
		b.warn("action.outage", "", "This takes every VM that serves (%d), so the group will serve nothing.", impact.Serving)
	}
	return job.Step{Reason: impact.Summary, Removal: r}, chosen
}

// shrinking returns the step that deletes VMs by name until a group has a size: those that are down first.
func (b *builder) shrinking(manager *computepb.InstanceGroupManager, size int) job.Step {
	group := *b.Group
	group.Manager = manager
	step, chosen := b.removal(rollout.RemovalRequest{Group: &group, Verb: job.DeleteInstances, Size: size})
	step.Title = fmt.Sprintf("Resize %s to %d", Name(group.Link), size)
	step.Reason = fmt.Sprintf("It has %s now. %s", plan.Count(int(manager.GetTargetSize()), "VM"), step.Reason)
	if step.Loses = b.LostWith(chosen); step.Removal.VMs == nil && size > 0 {
		step.Loses = b.lostWithAny(len(chosen))
	}
	return step
}

// lostWithAny names what may be deleted with so many VMs, which are chosen later.
func (in Input) lostWithAny(vms int) []string {
	lines := in.LostWith(in.Group.VMs)
	for i := range lines {
		lines[i] += fmt.Sprintf(" (%d of these)", vms)
	}
	return lines
}

// changeBounds adds the steps that give an autoscaler new bounds with a patch, and returns the last. An autoscaler whose
// maximum is below the group's size would choose the VMs to delete, so it is kept from scaling in while Drover does that.
func (b *builder) changeBounds(patch job.Step, manager *computepb.InstanceGroupManager, scaler *computepb.Autoscaler, after int) int {
	was, is := scaler.GetAutoscalingPolicy(), patched(scaler, patch.Call.Body).GetAutoscalingPolicy()
	size, least, most := int(manager.GetTargetSize()), int(is.GetMinNumReplicas()), int(is.GetMaxNumReplicas())
	if cmp.Or(is.GetMode(), "ON") != "ON" {
		return b.add(patch, after)
	}
	if left := min(size, most); least < left && (least < int(was.GetMinNumReplicas()) || cmp.Or(was.GetMode(), "ON") != "ON") {
		b.warn("apply.may-scale-in", "", "When the load is low, the autoscaler may now delete up to %s that serve, and leave %d.",
			plan.Count(max(0, min(left, b.Group.Counts().Serving)-least), "VM"), least)
	}
	if size <= most {
		return b.add(patch, after)
	}
	if cmp.Or(was.GetMode(), "ON") == "OFF" {
		return b.add(patch, b.add(b.shrinking(manager, most), after))
	}
	link := patch.Call.Target
	mode := func(mode string) *job.Call {
		return &job.Call{Verb: job.Patch, Target: link,
			Body: plan.Canonical(&computepb.Autoscaler{Name: &link.Name, AutoscalingPolicy: &computepb.AutoscalingPolicy{Mode: &mode}})}
	}
	off := b.add(job.Step{Title: "Turn " + Name(link) + " off", Reason: "It would choose the VMs to delete, healthy or not, and drain none.", Call: mode("OFF")}, after)
	last := b.add(patch, b.add(b.shrinking(manager, most), off))
	return b.add(job.Step{Title: "Turn " + Name(link) + " on again", Reason: "It sets the group's size from here on.", Call: mode("ON"), Undoes: off}, last)
}

// sized returns a group as it is with another target size.
func sized(manager *computepb.InstanceGroupManager, size int) *computepb.InstanceGroupManager {
	manager = proto.CloneOf(manager)
	manager.TargetSize = new(int32(size))
	return manager
}
