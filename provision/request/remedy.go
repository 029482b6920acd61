package request

import (
	"cmp"
	"context"

	"drover/internal/access"
	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
)

// Remedy gets a group out of a stock-out by an ordinary change to its plan. A group that has no plan is adopted first.
type Remedy struct {
	Link   plan.Link
	Remedy plan.Remedy
}

// Prepare implements Request.
func (r Remedy) Prepare(ctx context.Context, env *Env, actor access.Actor) (*Proposal, error) {
	_, resource, err := env.read(ctx, actor, r.Link)
	if err != nil {
		return nil, err
	}
	group, isGroup := resource.(*fleet.Group)
	if !isGroup {
		return nil, Refuse(Invalid, "Only a group has remedies.")
	}
	owner, err := env.Owner(ctx, resource)
	if err != nil {
		return nil, err
	}
	if owner == nil {
		return Adopt{Link: r.Link}.prepare(ctx, env, actor, func(stated *plan.Plan) (*plan.Plan, error) { return r.edit(ctx, env, group, stated, nil) })
	}
	h, err := env.historyFor(ctx, actor, owner.ID)
	if err != nil {
		return nil, err
	}
	stated, err := r.edit(ctx, env, group, cmp.Or(h.inJob, h.current()).Stated, h.pending) // it may be the job's change that is stuck
	if err != nil {
		return nil, err
	}
	c, err := env.candidateFor(ctx, actor, Change{Plan: stated})
	if err != nil {
		return nil, err
	}
	if h.inJob == nil {
		c.notes = append(c.notes, h.waitingEdit(c.revision)...)
	}
	return env.proposeApply(ctx, actor, c)
}

// edit returns the plan with the remedy. pending is the job that is applying that plan, or nil.
func (r Remedy) edit(ctx context.Context, env *Env, group *fleet.Group, stated *plan.Plan, pending *job.Job) (*plan.Plan, error) {
	remedied, err := r.Remedy.ApplyTo(stated, group.Shape.MachineType)
	switch {
	case err != nil:
		return nil, Refuse(Invalid, "This remedy cannot be made: %v.", err)
	case remedied.Key() == stated.Key():
		return remedied, nil
	case pending != nil && pending.Promotion() != nil:
		return nil, Refuse(Conflict, "A job is replacing %s. Roll that back first, and then move the group that stays.", pending.Promotion().Call.Promotes.Retires.Label())
	default:
		return remedied, env.refuseTakenPlace(ctx, remedied.Key())
	}
}

// refuseTakenPlace keeps a move from becoming a change to another plan's group.
func (e *Env) refuseTakenPlace(ctx context.Context, to plan.Key) error {
	h, err := e.historyOf(ctx, to)
	if err != nil || h.plan == nil {
		return err
	}
	ledger, err := e.ledger(ctx, h.plan.ID)
	if line := ledger.Find(h.plan.Link); line != nil && line.Role != job.Successor {
		return Refuse(Conflict, "There is a group named %s in %s already.", to.Name, to.Location)
	}
	return err
}
