package group

import (
	"fmt"
	"slices"

	"drover/internal/job"
	"drover/internal/plan"
)

// destroy deletes what the plan owns, and nothing else. It refuses a destruction that could not finish.
func (b *builder) destroy() {
	last := 0
	for _, line := range b.Ledger.In(plan.Autoscalers) {
		last = b.Remove(line, last)
	}
	for _, line := range b.Ledger.In(plan.Groups) {
		last = b.removeGroup(line, last)
	}
	for _, link := range b.RemoveTemplates(last) {
		b.Keeps = append(b.Keeps, "The "+link.Label()+", which "+b.Users[link][0].Label()+" uses too")
	}
	b.DestroySupport(last, b.sparedPolicies()...)
}

// removeGroup deletes a group with its VMs. Where there is a drain hook, it drains and deletes them one by one first.
func (b *builder) removeGroup(line job.Resource, last int) int {
	if !b.Owns(line.Link) {
		return b.Remove(line, last)
	}
	b.refuseGroupInUse()
	b.Keeps = b.leftBy(b.Group.VMs)
	counts := b.Group.Counts()
	going := fmt.Sprintf("%s deleted, of which %d serve now.", plan.Count(len(b.Group.VMs), "VM"), counts.Serving)
	if b.Plan.Rollout.DrainHook != "" && counts.Target > 0 {
		step := b.shrinking(b.Group.Manager, 0)
		step.Title, step.Loses = "Drain and delete the VMs of "+line.Link.Label(), nil
		// Nothing is to stay, so there is no quorum to keep.
		step.Removal.VMs, step.Removal.Stateful, b.Findings = nil, false, slices.DeleteFunc(b.Findings, func(f plan.Finding) bool { return f.Rule == "action.outage" })
		last = b.Add(step, last)
	} else if len(b.Group.VMs) > 0 {
		b.Impact = &job.Impact{Summary: going, Disruption: job.Deleted, Size: counts.Target, Serving: counts.Serving, Moves: len(b.Group.VMs)}
	}
	if b.Impact != nil {
		b.Impact.Lost = b.localDisks(b.Group.VMs)
	}
	last = b.Remove(line, last)
	b.Steps[last-1].Loses = b.lostWith(b.Group.VMs)
	return last
}

func (b *builder) refuseGroupInUse() {
	for _, backend := range b.backends() {
		b.Refuse("destroy.in-use", "",
			"Backend service %s sends traffic to this group, so Google will not delete it. Remove the group from that service first.", backend.GetName())
	}
	if link := plan.LinkOf(b.Autoscaler.GetSelfLink()); b.Autoscaler != nil && !b.Owns(link) {
		b.Refuse("destroy.in-use", "", "The group has %s, which this plan did not make. Delete that first.", link.Label())
	}
}
