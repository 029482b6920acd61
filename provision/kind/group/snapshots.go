package group

import (
	"context"
	"fmt"
	"slices"
	"time"

	"drover/internal/collect"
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
		}
	}
	if len(b.Steps) == 0 && !b.Findings.HasErrors() {
		b.Refuse("action.no-stateful-disk", "", "There is no stateful disk to take a snapshot of.")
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

// snapshotsTaken lists the snapshots that the steps take. A member that is taken twice is in it twice.
func (b *builder) snapshotsTaken() (all []job.Snapshot) {
	for _, step := range b.Steps {
		var vms []fleet.VM
		switch {
		case step.Snapshot != nil:
			all = append(all, *step.Snapshot)
		case step.Rollout != nil && step.Rollout.SnapshotFirst && !step.Rollout.Back:
			vms = b.moving(step.Rollout)
		case step.Removal != nil && step.Removal.SnapshotFirst:
			vms = slices.DeleteFunc(b.running(), func(vm fleet.VM) bool { return !slices.Contains(step.Removal.VMs, vm.Link) })
		}
		for _, vm := range vms {
			all = append(all, rollout.SnapshotsOf(b.Group, vm)...)
		}
	}
	return all
}

// makeRoomForSnapshots ends a job that takes snapshots by deleting the oldest, and warns if it must wait for Google's limit.
func (b *builder) makeRoomForSnapshots(ctx context.Context, r *kind.Reader) (err error) {
	taken := b.snapshotsTaken()
	if len(taken) == 0 {
		return nil
	}
	if b.Snapshots, err = r.Fleet.ReadSnapshots(ctx, b.Group); err != nil {
		return err
	}
	for _, snapshot := range taken {
		b.warnOfLimit(snapshot)
	}
	// The way back from a rollout that stays unfinished may need any of them.
	if b.Hold == nil || b.Hold.Proven.Template.IsZero() || b.rollout() != nil && !b.rollout().Staged {
		b.pruneSnapshots(taken)
	}
	return nil
}

// pruneSnapshots deletes Drover's oldest snapshots of the disks that have just got new ones. It spares those of an earlier
// group with the same name, which hold other data.
func (b *builder) pruneSnapshots(taken []job.Snapshot) {
	keep, after, added := b.Plan.Rollout.KeptSnapshots(), b.Ends(), map[job.Snapshot]int{}
	for _, snapshot := range taken {
		added[snapshot]++
	}
	own := b.Snapshots.Where(func(s fleet.Snapshot) bool { return s.Own() && s.GroupID == b.Group.Manager.GetId() })
	for i, snapshot := range taken {
		if slices.Index(taken, snapshot) < i {
			continue
		}
		all, room := own.Of(snapshot.Member, snapshot.Device), max(0, keep-added[snapshot])
		ready, failed := all.Where(fleet.Snapshot.Ready), all.Where(func(s fleet.Snapshot) bool { return s.GetStatus() == "FAILED" })
		for _, old := range append(failed, ready[min(len(ready), room):]...) {
			step := steps.Deletion(old.Link, fmt.Sprintf("Drover keeps its newest %s of each disk.", plan.Count(keep, "snapshot")))
			step.Optional, step.Call.TargetID = true, old.GetId()
			b.Add(step, after...)
		}
	}
}

func (b *builder) snapshotNamed(name string) (fleet.Snapshot, bool) {
	return collect.Find(b.Snapshots, func(s fleet.Snapshot) bool { return s.GetName() == name })
}
