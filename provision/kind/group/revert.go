package group

import (
	"context"
	"errors"
	"math"
	"slices"

	"drover/db"
	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/kind"
	"drover/provision/rollout"
)

// tries are the rollouts of a group since it was last on one version, newest first. Each took the place of the one before.
type tries []job.Job

// readTries finds the group's latest tries, if a job is one of them.
func (b *builder) readTries(ctx context.Context, r *kind.Reader, id string) error {
	asked, err := r.Store.Job(ctx, id)
	if errors.Is(err, db.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	jobs, err := r.Store.Jobs(ctx, db.JobFilter{Key: asked.Key, Limit: math.MaxInt32})
	if latest := latestTries(jobs, b.Group); slices.ContainsFunc(latest, func(j job.Job) bool { return j.ID == id }) {
		b.Tries = latest
	}
	return err
}

func latestTries(newestFirst []job.Job, group *fleet.Group) (latest tries) {
	for _, j := range newestFirst {
		r := j.Rollout()
		if r == nil || r.Phase == "" || r.Group != group.Link || r.GroupID != group.Manager.GetId() {
			continue
		}
		if len(latest) > 0 && (!r.Holding || r.From != latest[0].Rollout().From) {
			break
		}
		latest = append(latest, j)
	}
	return latest
}

// moving returns those that have moved a member, in either direction.
func (all tries) moving(name string) tries {
	return slices.DeleteFunc(slices.Clone(all), func(j job.Job) bool {
		_, moved := j.Rollout().Moved[name]
		return !moved
	})
}

// restored reports whether the last try that moved a member gave it its data back.
func (all tries) restored(name string) bool {
	movers := all.moving(name)
	if len(movers) == 0 {
		return false
	}
	_, restored := movers[0].Rollout().Members[name]
	return restored
}

// revertRollout gives the members that a rollout has moved their old template and their old data in one update, so that
// neither version ever runs on the other's data.
func (b *builder) revertRollout(action kind.Action) {
	b.Title = "Take " + b.Group.Link.Label() + " back to the old template and data"
	if len(b.Tries) == 0 {
		b.Refuse("action.no-rollout", "job", "The job %s is not this group's latest rollout. Restore members from their snapshots instead.", plan.Quote(action.Job))
		return
	}
	last := b.Tries[0].Rollout()
	old := last.From
	unfinished, rolledBack := b.Hold != nil && b.Hold.Proven == old && !rollout.AllOn(b.Group, old), last.Back && rollout.AllOn(b.Group, old)
	if !unfinished && !rolledBack {
		b.Refuse("action.no-rollout", "job", "That rollout has moved no member that is still to be taken back. Roll the plan back and restore members instead.")
		return
	}
	vms, swaps := b.dataFromBefore(old)
	switch {
	case b.Findings.HasErrors():
	case len(vms) == 0:
		b.Refuse("action.no-snapshot", "job", "That rollout has left no member whose data is still to go back.")
	case rolledBack:
		b.swapDisks(vms, swaps, job.Restart)
	default:
		b.rollBackWith(old, b.makeDisks(vms, swaps, job.Restart))
	}
}

// dataFromBefore finds the members that have run another version than the old, each with the snapshots of the first try
// that moved it. Those of a later try hold what the earlier one wrote.
func (b *builder) dataFromBefore(old job.Version) (vms []fleet.VM, swaps map[string][]swap) {
	swaps = map[string][]swap{}
	for _, vm := range b.running() {
		name, movers := vm.Link.Name, b.Tries.moving(vm.Link.Name)
		if vm.Intended() == old && (len(movers) == 0 || b.Tries.restored(name)) {
			continue
		}
		first := b.Tries[0] // for a member that it has yet to see move
		if len(movers) > 0 {
			first = movers[len(movers)-1]
		}
		found := newestOf(vm, b.Snapshots.Where(func(s fleet.Snapshot) bool { return s.JobID == first.ID }))
		if len(found) < len(vm.DataDisks()) {
			b.Refuse("action.no-snapshot", "job", "There is no snapshot of %s from before it was moved, so only the template can go back.", name)
		} else if len(found) > 0 {
			vms, swaps[name] = append(vms, vm), found
		}
	}
	return vms, swaps
}

// rollBackWith rolls back, and then restores any member that is on the old template again already.
func (b *builder) rollBackWith(old job.Version, changes []reconfiguration) {
	options := b.Plan.Rollout
	options.Mode, options.Snapshot = plan.ModeGated, nil
	r := b.design(rollout.Request{Group: b.Group, Autoscaler: b.Autoscaler, To: old,
		Templates: b.Templates, Options: options, Stated: b.Plan.Group.GetUpdatePolicy(), Named: true})
	b.Impact.Survives, b.Impact.Lost = nil, nil // they speak of an update that keeps the data
	step := job.Step{Title: b.Title, Reason: b.Impact.Summary, Rollout: r}
	r.Members = map[string]job.MemberChange{}
	var back []reconfiguration
	for _, change := range changes {
		if change.vm.Intended() == old {
			back = append(back, change)
			continue
		}
		r.Members[change.vm.Link.Name] = change.MemberChange
		b.noteLossesOfChange(&step, change, b.Group.Manager)
	}
	b.addSwap(step)
	if len(back) > 0 {
		rest := b.reconfiguring(b.Group, back)
		rest.Title, rest.Removal.SnapshotFirst = "Restore the members that are on the old template already", false
		b.addSwap(rest)
	}
}
