package request

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"drover/internal/access"
	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/kind"
	"drover/provision/steps"
)

// Discard deletes disks and addresses that a group's jobs have left behind, or snapshots that Drover took of it. The
// group need not exist any longer.
type Discard struct {
	Group plan.Link
	Items []plan.Link
}

// Prepare implements Request.
func (d Discard) Prepare(ctx context.Context, env *Env, actor access.Actor) (*Proposal, error) {
	if err := actor.Need(access.Operator, d.Group.Project); err != nil {
		return nil, err
	}
	if _, err := env.KindAt(d.Group); err != nil {
		return nil, err
	}
	if len(d.Items) == 0 {
		return nil, Refuse(Invalid, "Name a disk, an address or a snapshot to delete.")
	}
	h, err := env.historyAt(ctx, d.Group)
	if err != nil {
		return nil, err
	}
	b := steps.NewBuilder(steps.Input{Plan: steps.PlanFor(plan.KeyOf(d.Group))})
	if err := d.addSteps(ctx, env, b); err != nil {
		return nil, err
	}
	p := &Proposal{Preview: b.Preview(), Job: job.Action, Basis: h.basis}
	p.Preview.Key, p.Preview.PlanID = h.basis.key, h.basis.planID
	for _, other := range h.open {
		if other.Title == b.Title && other.State.Active() {
			p.Joined = &other
		} else if changing(other) { // it may be about to give a member one of these
			p.refuse(Busy(&other))
		}
	}
	return p, nil
}

func (d Discard) addSteps(ctx context.Context, env *Env, b *steps.Builder) error {
	holders, err := d.readHolders(ctx, env)
	if err != nil {
		return err
	}
	notes, err := env.Store.Kept(ctx, d.Group)
	if err != nil {
		return err
	}
	left, err := env.ReadKept(ctx, slices.DeleteFunc(notes, func(note job.Kept) bool { return !slices.Contains(d.Items, note.Link) }))
	if err != nil {
		return err
	}
	var labels []string
	for i, item := range d.Items {
		if slices.Contains(d.Items[:i], item) {
			continue
		}
		labels = append(labels, item.Label())
		if item.Collection != plan.Snapshots {
			err = d.deleteKept(ctx, env, b, item, left, holders)
		} else {
			err = d.deleteSnapshot(ctx, env, b, item)
		}
		if err != nil {
			return err
		}
	}
	b.Title = "Delete " + plan.Each(labels)
	return nil
}

// holders is a group with the configurations of its members, or nothing if the group is gone.
type holders struct {
	group   *fleet.Group
	configs fleet.Configs
}

func (d Discard) readHolders(ctx context.Context, env *Env) (h holders, err error) {
	if h.group, err = env.Fleet.Read(ctx, d.Group, time.Now()); err != nil {
		return holders{group: &fleet.Group{}}, kind.UnlessGone(err)
	}
	h.configs, err = env.Cloud.PerInstanceConfigs(ctx, d.Group)
	return h, err
}

// of names the VM that has something, or will at its next update.
func (h holders) of(kept fleet.Kept) string {
	for name := range h.configs {
		if slices.ContainsFunc(fleet.HoldingsIn(h.configs.State(name)), fleet.Holding{Link: kept.Link, Literal: kept.Detail}.Same) {
			return name
		}
	}
	return cmp.Or(h.group.Holder(kept), kept.User.Name)
}

func (d Discard) deleteKept(ctx context.Context, env *Env, b *steps.Builder, item plan.Link, left []fleet.Kept, h holders) error {
	i := slices.IndexFunc(left, func(kept fleet.Kept) bool { return kept.Link == item })
	if i < 0 {
		b.Refuse("action.not-kept", "", "No %s is kept from %s. It may have been deleted already.", item.Label(), d.Group.Label())
		return nil
	}
	owner, err := env.OwnedElsewhere(ctx, item, nil)
	switch holder := h.of(left[i]); {
	case holder != "":
		b.Refuse("action.in-use", "", "The %s cannot be deleted while %s has it.", item.Label(), holder)
	case owner != "":
		b.Refuse("action.in-use", "", "The %s cannot be deleted here, since %s now.", item.Label(), owner)
	default:
		b.Add(lossOf(item, left[i].ID, fmt.Sprintf("It was the %s of %s.", left[i].Entry, left[i].Member), left[i].Label()))
	}
	return err
}

func (d Discard) deleteSnapshot(ctx context.Context, env *Env, b *steps.Builder, item plan.Link) error {
	var snapshot fleet.Snapshot
	if item.Project == d.Group.Project {
		found, err := env.Cloud.Snapshot(ctx, item)
		if kind.UnlessGone(err) != nil {
			return err
		}
		snapshot = (&fleet.Group{Link: d.Group}).SnapshotOf(found)
	}
	if !snapshot.Own() {
		b.Refuse("action.not-kept", "", "Drover has no %s of %s, and deletes none that it did not take.", item.Label(), d.Group.Label())
		return nil
	}
	b.Add(lossOf(item, snapshot.GetId(), fmt.Sprintf("It is of the disk %s of %s.", snapshot.Device, snapshot.Member), plan.Capitalize(item.Label())))
	return nil
}

func lossOf(item plan.Link, id uint64, reason, loss string) job.Step {
	step := steps.Deletion(item, reason)
	step.Call.TargetID, step.Loses = id, []string{loss}
	return step
}
