package group

import (
	"fmt"
	"slices"
	"time"

	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/kind"
	"drover/provision/rollout"
	"drover/provision/steps"
)

// snapshotsAtOnce is how many of a job's snapshots Google works on together.
const snapshotsAtOnce = 16

// snapshotMembers takes a snapshot of every stateful disk, or of those of the members named.
func (b *builder) snapshotMembers(action kind.Action) {
	b.Title = "Snapshot " + b.Group.Link.Label()
	vms := slices.DeleteFunc(slices.Clone(b.Group.VMs), fleet.VM.Leaving)
	if len(action.VMs) > 0 {
		vms = b.chosen(action.VMs)
		b.Title = "Snapshot " + listed(namesOf(vms))
	}
	for _, vm := range vms {
		for _, snapshot := range rollout.SnapshotsOf(b.Group, vm) {
			b.Add(job.Step{Title: fmt.Sprintf("Snapshot disk %s of %s", snapshot.Device, snapshot.Member), Snapshot: &snapshot,
				Reason: "The member keeps running, so the snapshot holds what its disk would after a power cut."}, max(0, len(b.Steps)+1-snapshotsAtOnce))
			b.warnOfLimit(snapshot)
		}
	}
	if len(b.Steps) == 0 && !b.Findings.HasErrors() {
		b.Refuse("action.no-stateful-disk", "", "There is no stateful disk to take a snapshot of.")
	}
	if b.Hold == nil { // the way back from an unfinished rollout may need any of them
		b.pruneSnapshots(vms, b.Ends()...)
	}
}

// snapshotsPerHour is Google's limit for one disk. Those of a schedule do not count.
const snapshotsPerHour = 6

func (b *builder) warnOfLimit(next job.Snapshot) {
	recent := b.Snapshots.Where(func(s fleet.Snapshot) bool {
		return plan.LinkOf(s.GetSourceDisk()) == next.Disk && !s.GetAutoCreated() && b.Group.ReadAt.Sub(s.Created) < time.Hour
	})
	if len(recent) >= snapshotsPerHour && !b.Warned("action.snapshot-limit") {
		b.Warn("action.snapshot-limit", "", "Google takes at most six snapshots of a disk in an hour, and %s has had them. The job waits until about %s UTC.",
			next.Disk.Name, recent[snapshotsPerHour-1].Created.Add(time.Hour).UTC().Format("15:04"))
	}
}

// pruneAfterRollout makes room for the snapshots that a rollout takes, once it has succeeded.
func (b *builder) pruneAfterRollout(r *job.Rollout, after int) {
	if !r.SnapshotFirst || r.Back {
		return
	}
	for _, vm := range b.moving(r) {
		for _, snapshot := range rollout.SnapshotsOf(b.Group, vm) {
			b.warnOfLimit(snapshot)
		}
	}
	b.pruneSnapshots(b.moving(r), after)
}

// pruneSnapshots deletes Drover's oldest snapshots of some members, each of which has just been given a new one. It spares
// those of an earlier group with the same name, which hold other data.
func (b *builder) pruneSnapshots(vms []fleet.VM, after ...int) {
	keep := b.Plan.Rollout.KeptSnapshots()
	own := b.Snapshots.Where(func(s fleet.Snapshot) bool { return s.Own() && s.GroupID == b.Group.Manager.GetId() })
	for _, vm := range vms {
		for _, held := range vm.DataDisks() {
			all := own.Of(vm.Link.Name, held.Key)
			ready, failed := all.Where(fleet.Snapshot.Ready), all.Where(func(s fleet.Snapshot) bool { return s.GetStatus() == "FAILED" })
			for _, old := range append(failed, ready[min(len(ready), keep-1):]...) {
				step := steps.Deletion(old.Link, fmt.Sprintf("Drover keeps its newest %s of each disk.", plan.Count(keep, "snapshot")))
				step.Optional, step.Call.TargetID = true, old.GetId()
				b.Add(step, after...)
			}
		}
	}
}

func (b *builder) snapshotNamed(name string) (fleet.Snapshot, bool) {
	i := slices.IndexFunc(b.Snapshots, func(s fleet.Snapshot) bool { return s.GetName() == name })
	if i < 0 {
		return fleet.Snapshot{}, false
	}
	return b.Snapshots[i], true
}
