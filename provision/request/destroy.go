package request

import (
	"context"

	"drover/db"
	"drover/internal/access"
	"drover/internal/job"
)

// Destroy deletes what a plan owns. The plan itself stays.
type Destroy struct{ PlanID string }

// Prepare implements Request.
func (d Destroy) Prepare(ctx context.Context, env *Env, actor access.Actor) (*Proposal, error) {
	h, err := env.historyFor(ctx, actor, d.PlanID)
	if err != nil {
		return nil, err
	}
	key := h.plan.Key
	p := &Proposal{Preview: &job.Preview{Key: key}, Job: job.Destroy, Basis: h.basis}
	if h.pending != nil && h.pending.Kind == job.Destroy {
		p.Joined = h.pending
	}
	if h.pending != nil && h.pending.State.Active() {
		p.refuse(Busy(h.pending))
	} else if p.Preview, err = env.previewDestroy(ctx, h.plan); err != nil {
		return nil, err
	}
	p.Preview.Title, p.Preview.PlanID = "Destroy "+key.Kind.Noun()+" "+key.Name, d.PlanID
	p.displace(h.pending)
	if len(p.Preview.Steps) == 0 {
		p.Store = func(ctx context.Context, tx *db.Tx) error { return tx.SetApplied(ctx, d.PlanID, 0) }
	} else {
		p.Preview.Steps[0].Keeps = p.Preview.Keeps
	}
	return p, nil
}

func (e *Env) previewDestroy(ctx context.Context, stored *db.Plan) (*job.Preview, error) {
	in, err := e.Input(ctx, stored)
	if err != nil {
		return nil, err
	}
	return e.Kinds[stored.Key.Kind].Destroy(ctx, e.Reader, in)
}
