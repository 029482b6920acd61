package vm

import (
	"google.golang.org/protobuf/proto"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/steps"
)

func (b *builder) apply() {
	link, support := b.Plan.Key().VM(), b.EnsureSupport()
	switch {
	case b.Missing(link):
		b.Title = "Create " + link.Label()
		b.clearDisks()
		b.createVM("It starts as soon as it is made.")
	case b.Owns(link):
		b.Title = "Change " + link.Label()
		b.changeVM(support)
	}
	notes := b.heldNotes()
	if b.Creates(link) {
		notes = vmNotes{}
	}
	b.bindIAM(notes)
	b.joinGroup(notes)
	b.DropSupport()
	if len(b.Steps) > 0 && b.Owns(link) && b.Effect == nil {
		b.Effect = &job.Effect{Disruption: job.Refresh, Summary: "This change is live: the VM is not stopped."}
	}
}

// clearDisks deletes the disks that must be made anew, none of which may be attached by then. The plan's own are made
// again at once, and the VM's by whatever attaches them.
func (b *builder) clearDisks() (last int) {
	for _, disk := range b.Disks {
		why := b.RenewalReason(disk)
		if why == "" {
			continue
		}
		step := steps.Deletion(disk.Link, why+" It is made anew, without its data.")
		step.Loses = []string{b.DescribeDisk(disk.Link)}
		b.RefuseSharedDisk(disk.Link)
		last = b.Add(step, b.Ends()...)
		if disk.Slot < 0 {
			last = b.Insert(disk.Link, disk.Body, "It takes the place of the old one.", last)
		}
	}
	return last
}

// createVM makes the VM with those of its disks that do not exist, and attaches the others as they are.
func (b *builder) createVM(reason string) {
	held := b.vmBody()
	body := proto.CloneOf(held)
	call := &job.Call{Verb: job.Insert, Target: b.Plan.Key().VM(), Records: plan.Canonical(held), NewAccount: b.NewAccount}
	for _, disk := range b.Disks {
		if disk.Slot >= 0 && (!b.Owns(disk.Link) || b.RenewalReason(disk) != "") {
			body.Disks[disk.Slot] = proto.CloneOf(b.Plan.Instance.Disks[disk.Slot])
			body.Disks[disk.Slot].InitializeParams.DiskName = disk.Body.Name
			call.Makes = append(call.Makes, job.Byproduct{Link: disk.Link, Body: plan.Canonical(disk.Body)})
		}
	}
	call.Body = plan.Canonical(body)
	if b.Ledger.Find(call.Target) != nil && !b.Owns(call.Target) {
		reason = steps.VanishedReason
	}
	b.Add(job.Step{Title: "Create " + call.Target.Label(), Reason: reason, Call: call}, b.Ends()...)
}
