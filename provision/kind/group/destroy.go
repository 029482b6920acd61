package group

import (
	"fmt"

	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
)

// destroy deletes what the plan owns, and nothing else. It refuses a destruction that could not finish.
func (b *builder) destroy() {
	last := 0
	if line := b.Ledger.Find(b.autoscaler()); line != nil && (!b.Owns(b.Subject) || line.Link != b.Group.AutoscalerLink()) {
		last = b.Remove(*line, last)
	}
	if line := b.Ledger.Find(b.Subject); line != nil {
		last = b.removeGroup(*line, last)
	}
	last = b.retireLeftovers(plan.Link{}, last)
	for _, link := range b.RemoveTemplates(last) {
		b.Keeps = append(b.Keeps, "The "+link.Label()+", which "+b.Users[link][0].Label()+" uses too")
	}
	b.DestroySupport(last, b.sparedPolicies()...)
}

// removeGroup deletes the plan's group with its VMs. It leaves only the services that the plan has joined.
func (b *builder) removeGroup(line job.Resource, last int) int {
	if !b.Owns(line.Link) {
		return b.Remove(line, last)
	}
	for _, service := range b.backends() {
		if link := linkOfService(service); membershipsOf(&line).settings(link) == nil && !b.states(link) && line.Role != job.Successor {
			b.Refuse("destroy.in-use", "", "Backend service %s sends traffic to this group, so Google will not delete it. "+
				"Remove the group from that service first, or name the service under the plan's backends.", link.Name)
		}
	}
	if link := plan.LinkOf(b.Autoscaler.GetSelfLink()); b.Autoscaler != nil && b.Ledger.Find(link) != nil && !b.Owns(link) {
		b.Refuse("destroy.in-use", "", "The group has %s, which this plan did not make. Delete that first.", link.Label())
	}
	b.Keeps = b.leftBy(b.Group.VMs)
	if own := b.Snapshots.Where(fleet.Snapshot.Own); len(own) > 0 {
		b.Keeps = append(b.Keeps, fmt.Sprintf("%s that Drover took, with the label %s=%s", plan.Count(len(own), "snapshot"), fleet.GroupLabel, line.Link.Name))
	}
	if counts := b.Group.Counts(); len(b.Group.VMs) > 0 {
		b.Impact = &job.Impact{Disruption: job.Deleted, Size: counts.Target, Serving: counts.Serving, Moves: len(b.Group.VMs), Lost: b.localDisks(b.Group.VMs),
			Summary: fmt.Sprintf("%s deleted, of which %d serve now.", plan.Count(len(b.Group.VMs), "VM"), counts.Serving)}
	}
	first := len(b.Steps)
	last = b.retire(b.Group, plan.Link{}, last)
	b.Steps[first].Leaves = b.leftBehind(b.Group.VMs)
	b.Steps[last-1].Loses = b.lostWith(b.Group.VMs)
	return last
}
