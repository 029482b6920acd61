package runner

import (
	"context"
	"slices"
	"time"

	"drover/db"
	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
)

// noteLeavers notes what the VMs that a removal is about to delete leave behind, beyond what its preview could name. The
// same job may have made an address stateful since, or given them another disk.
func (w *work) noteLeavers(ctx context.Context, group *fleet.Group) error {
	if w.Removal.Verb != job.DeleteInstances || w.job.Kind != job.Apply {
		return nil
	}
	revision, err := w.Store.Revision(ctx, w.job.PlanID, w.job.Revision)
	if err != nil || !revision.Resolved.Stateful() {
		return err
	}
	ledger, err := w.Store.Ledger(ctx, w.job.PlanID)
	if err != nil {
		return err
	}
	for _, taken := range w.Removal.Taken {
		vm, found := group.VM(taken.VM.Name)
		if !found {
			continue
		}
		for _, held := range append(vm.Holdings(), w.disksToBeStateful(ctx, vm, revision.Resolved)...) {
			noted := slices.ContainsFunc(w.Leaves, func(kept job.Kept) bool { return kept.Link == held.Link })
			if noted || held.Link.IsZero() || held.Perishes || held.ReadOnly || ledger.Find(held.Link) != nil {
				continue
			}
			kept := job.Kept{Link: held.Link, Group: group.Link, Member: vm.Link.Name, Entry: held.StateEntry, JobID: w.job.ID, Since: time.Now()}
			w.Leaves = append(slices.Clip(w.Leaves), kept)
			w.also(func(tx *db.Tx) error { return tx.Keep(ctx, kept) })
		}
	}
	return nil
}

// disksToBeStateful lists a VM's disks that a plan's stateful policy covers and the group's does not yet.
func (w *work) disksToBeStateful(ctx context.Context, vm fleet.VM, p *plan.Plan) (disks []fleet.Holding) {
	for device := range p.Group.GetStatefulPolicy().GetPreservedState().GetDisks() {
		entry := plan.StateEntry{Section: plan.StateDisks, Key: device}
		if vm.GetId() == 0 || slices.ContainsFunc(vm.Holdings(), func(held fleet.Holding) bool { return held.StateEntry == entry }) {
			continue
		}
		instance, err := w.Cloud.Instance(ctx, vm.Link)
		if err != nil {
			w.say(job.Warning, "If %s leaves its %s behind, that will not be listed as kept: %v", vm.Link.Name, entry, err)
		}
		for _, disk := range instance.GetDisks() {
			if disk.GetDeviceName() == device {
				disks = append(disks, fleet.Holding{StateEntry: entry, Link: plan.LinkOf(disk.GetSource()),
					Perishes: disk.GetAutoDelete(), ReadOnly: disk.GetMode() == "READ_ONLY"})
			}
		}
	}
	return disks
}
