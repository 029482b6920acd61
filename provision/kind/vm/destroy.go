package vm

import (
	"fmt"
	"slices"

	"drover/internal/plan"
	"drover/provision/steps"
)

// destroy deletes the unmanaged group first, since a load balancer may hold on to it.
func (b *builder) destroy() {
	last := 0
	for _, line := range append(b.Ledger.In(plan.InstanceGroups), b.Ledger.In(plan.Instances)...) {
		last = b.Remove(line, last)
		if line.Link.Collection == plan.Instances && b.Owns(line.Link) {
			b.Steps[last-1].Loses = b.lostWithVM()
		}
	}
	b.DestroyPolicies(b.destroyDisks(last))
}

// destroyDisks also returns the policies of the disks that stay. A disk that the plan has outlive its VM stays, and is
// attached again if the plan is applied again.
func (b *builder) destroyDisks(after int) (last int, spared []plan.Link) {
	last = after
	for _, line := range b.Ledger.In(plan.Disks) {
		own := slices.ContainsFunc(b.Disks, func(disk steps.Disk) bool { return disk.Link == line.Link && disk.Slot < 0 })
		switch {
		case b.Owns(b.Plan.Key().VM()) && attachmentOf(b.liveVM(), line.Link).GetAutoDelete():
			last = b.Add(steps.Deletion(line.Link, "It goes with the VM."), last)
		case b.Owns(line.Link) && !own && slices.Contains(b.Attached, line.Link) && !attachmentOf(b.vmBody(), line.Link).GetAutoDelete():
			b.Keeps = append(b.Keeps, "The "+line.Link.Label()+", whose autoDelete is off")
			spared = append(spared, steps.LinksOf(b.LiveDisk(line.Link).GetResourcePolicies())...)
		default:
			last = b.RemoveSupport(line.Link, "This plan made it.", last)
		}
	}
	return last, spared
}

// lostWithVM names the disks that Google deletes with the plan's VM, whoever attached them.
func (b *builder) lostWithVM() (lost []string) {
	vm := b.liveVM()
	if vm.GetDeletionProtection() {
		b.Refuse("destroy.protected", "vm.deletionProtection",
			"VM %s has deletion protection, which Drover never lifts unasked. Turn it off in the plan and apply that first.", vm.GetName())
	}
	for _, link := range disksOf(vm) {
		if attached := attachmentOf(vm, link); attached.GetAutoDelete() {
			lost = append(lost, fmt.Sprintf("Disk %s (%d GB)", link.Name, attached.GetDiskSizeGb()))
		} else if b.Ledger.Find(link) == nil {
			b.Keeps = append(b.Keeps, "The "+link.Label()+", which this plan only attaches")
		}
	}
	return append(lost, scratchData(vm)...)
}
