package decide

import (
	"fmt"
	"slices"

	"drover/internal/job"
	"drover/internal/plan"
)

// Destroy lists the steps that delete what a plan owns, and nothing else. It refuses a destruction that could not finish.
func Destroy(in Input) *job.Preview {
	b := &builder{Input: in}
	b.Title = "Destroy " + in.Plan.Kind.Noun() + " " + in.Plan.Name
	last := 0
	for _, line := range in.Ledger.In(plan.Autoscalers) {
		last = b.remove(line, last)
	}
	for _, line := range in.Ledger.In(plan.Groups) {
		last = b.removeGroup(line, last)
	}
	for _, line := range in.Ledger.In(plan.NodePools) {
		last = b.remove(line, last)
		b.Steps[last-1].Reason += " GKE drains its nodes first."
	}
	for _, line := range in.Ledger.In(plan.InstanceGroups) { // first, since a load balancer may hold on to it
		last = b.remove(line, last)
	}
	for _, line := range in.Ledger.In(plan.Instances) {
		last = b.remove(line, last)
		if in.owns(line.Link) {
			b.Steps[last-1].Loses = b.lostWithVM()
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
	b.destroySupport(last)
	return b.result()
}

// removeGroup deletes a group with its VMs. Where there is a drain hook, it drains and deletes them one by one first.
func (b *builder) removeGroup(line job.Resource, last int) int {
	if !b.owns(line.Link) {
		return b.remove(line, last)
	}
	b.refuseGroupInUse()
	b.Keeps = b.describe(b.Group.VMs, func(held holding) bool { return !held.perishes })
	counts := b.Group.Counts()
	going := fmt.Sprintf("%s deleted, of which %d serve now.", plan.Count(len(b.Group.VMs), "VM"), counts.Serving)
	if b.Plan.Rollout.DrainHook != "" && counts.Target > 0 {
		step := b.shrinking(b.Group.Manager, 0)
		step.Title, step.Loses = "Drain and delete the VMs of "+Name(line.Link), nil
		// Nothing is to stay, so there is no quorum to keep.
		step.Removal.VMs, step.Removal.Stateful, b.Findings = nil, false, slices.DeleteFunc(b.Findings, func(f plan.Finding) bool { return f.Rule == "action.outage" })
		last = b.add(step, last)
	} else if len(b.Group.VMs) > 0 {
		b.Impact = &job.Impact{Summary: going, Disruption: job.Deleted, Size: counts.Target, Serving: counts.Serving, Moves: len(b.Group.VMs)}
	}
	last = b.remove(line, last)
	b.Steps[last-1].Loses = b.LostWith(b.Group.VMs)
	return last
}

// lostWithVM names the disks that Google deletes with the plan's VM, whoever attached them.
func (b *builder) lostWithVM() (lost []string) {
	vm := b.liveVM()
	if vm.GetDeletionProtection() {
		b.refuse("destroy.protected", "vm.deletionProtection",
			"VM %s has deletion protection, which Drover never lifts unasked. Turn it off in the plan and apply that first.", vm.GetName())
	}
	for _, link := range disksOf(vm) {
		if attached := attachmentOf(vm, link); attached.GetAutoDelete() {
			lost = append(lost, fmt.Sprintf("Disk %s (%d GB)", link.Name, attached.GetDiskSizeGb()))
		} else if b.Ledger.Find(link) == nil {
			b.Keeps = append(b.Keeps, "The "+Name(link)+", which this plan only attaches")
		}
	}
	return append(lost, scratchData(vm)...)
}

// destroySupport deletes the plan's disks, policies and account. A disk that the plan has outlive its VM stays, with
// its schedule, and is attached again if the plan is applied again.
func (b *builder) destroySupport(last int) {
	var spared []plan.Link
	for _, line := range b.Ledger.In(plan.Disks) {
		own := slices.ContainsFunc(b.disks(), func(disk ownDisk) bool { return disk.link == line.Link && disk.slot < 0 })
		switch {
		case b.owns(b.Plan.Key().VM()) && attachmentOf(b.liveVM(), line.Link).GetAutoDelete():
			last = b.add(deletion(line.Link, "It goes with the VM."), last)
		case b.owns(line.Link) && !own && slices.Contains(b.attachedDisks(), line.Link) && !attachmentOf(b.vmBody(), line.Link).GetAutoDelete():
			b.Keeps = append(b.Keeps, "The "+Name(line.Link)+", whose autoDelete is off")
			for _, policy := range b.liveDisk(line.Link).GetResourcePolicies() {
				spared = append(spared, plan.LinkOf(policy))
			}
		default:
			last = b.removeSupport(line.Link, "This plan made it.", last)
		}
	}
	for _, line := range append(b.Ledger.In(plan.ResourcePolicies), b.Ledger.In(plan.ServiceAccounts)...) {
		if slices.Contains(spared, line.Link) {
			b.Keeps = append(b.Keeps, "The "+Name(line.Link)+", which a disk that stays uses")
		} else {
			last = b.remove(line, last)
		}
	}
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
	for _, backend := range b.backends() {
		b.refuse("destroy.in-use", "name",
			"Backend service %s sends traffic to this group, so Google will not delete it. Remove the group from that service first.", backend.GetName())
	}
	if link := plan.LinkOf(b.Autoscaler.GetSelfLink()); b.Autoscaler != nil && !b.owns(link) {
		b.refuse("destroy.in-use", "name", "The group has %s, which this plan did not make. Delete that first.", Name(link))
	}
}
