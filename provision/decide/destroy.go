package decide

import (
	"drover/internal/job"
	"drover/internal/plan"
)

// Destroy lists the steps that delete what a plan owns, and nothing else. It refuses a destruction that could not finish.
func Destroy(in Input) *job.Preview {
	b := &builder{Input: in}
	b.Title = "Destroy " + string(in.Plan.Kind) + " " + in.Plan.Name
	last := 0
	for _, line := range in.Ledger.In(plan.Autoscalers) {
		last = b.remove(line, last)
	}
	for _, line := range in.Ledger.In(plan.Groups) {
		last = b.remove(line, last)
		if in.owns(line.Link) {
			b.refuseGroupInUse()
			b.Steps[last-1].Loses = in.LostWith(in.Group.VMs)
			b.Keeps = in.describe(in.Group.VMs, func(held holding) bool { return !held.perishes })
		}
	}
	for _, line := range append(in.Ledger.In(plan.Templates), in.Ledger.In(plan.HealthChecks)...) {
		switch users := in.Users[line.Link]; {
		case len(users) == 0:
			b.remove(line, last)
		case in.Plan.Kind == plan.KindGroup:
			b.Keeps = append(b.Keeps, "The "+Name(line.Link)+", which "+Name(users[0])+" uses too")
		default:
			b.refuse("destroy.in-use", "name", "The %s cannot be deleted while %s uses it.", Name(line.Link), Name(users[0]))
		}
	}
	return b.result()
}

func (b *builder) remove(line job.Resource, after int) int {
	step := deletion(line.Link, "This plan made it.")
	if line.Origin == job.Adopted {
		step.Reason = "This plan adopted it."
		// What was not made for this group may have users that Drover cannot see.
		step.Optional = line.Link.Collection == plan.HealthChecks || line.Link.Collection == plan.Templates
	}
	return b.add(step, after)
}

func (b *builder) refuseGroupInUse() {
	for _, backend := range b.Backends {
		b.refuse("destroy.in-use", "name",
			"Backend service %s sends traffic to this group, so Google will not delete it. Remove the group from that service first.", backend.Name)
	}
	if link := plan.LinkOf(b.Autoscaler.GetSelfLink()); b.Autoscaler != nil && !b.owns(link) {
		b.refuse("destroy.in-use", "name", "The group has %s, which this plan did not make. Delete that first.", Name(link))
	}
}
