package request

import (
	"context"
	"slices"

	"drover/db"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/steps"
)

// predecessor is a plan that another takes over from.
type predecessor struct {
	revision *db.Revision
	ledger   job.Ledger
}

// predecessorOf returns the plan that a document's `replaces` names, as long as there is something to take over: that plan
// owns its group, and the document's own does not. It also returns a job that is in the way.
func (e *Env) predecessorOf(ctx context.Context, own history, stated *plan.Plan) (_ *predecessor, busy *job.Job, err error) {
	key, named := stated.Replaced()
	if !named {
		return nil, nil, nil
	}
	ledger, err := e.ledger(ctx, own.basis.planID)
	if line := ledger.Find(ledger.Subject(stated.Key())); err != nil || line != nil && line.Role != job.Successor {
		return nil, nil, err
	}
	h, err := e.historyOf(ctx, key)
	if err != nil || h.plan == nil {
		return nil, nil, err
	}
	if ledger, err = e.ledger(ctx, h.plan.ID); ledger.Find(h.plan.Link) == nil {
		return nil, nil, err
	}
	if i := slices.IndexFunc(h.open, changing); i >= 0 {
		busy = &h.open[i]
	}
	return &predecessor{h.current(), ledger}, busy, nil
}

// changing reports whether a job is at work, and does more than wait for VMs.
func changing(j job.Job) bool { return j.State.Active() && len(j.Changes()) > 0 }

// handOver has an input own all that the predecessor does, and stand for the same resource.
func (p *predecessor) handOver(in *steps.Input) {
	key, theirs := p.revision.Resolved.Key(), slices.Clone(p.ledger)
	theirs.Find(theirs.Subject(key)).Role = job.Current
	in.Ledger, in.TakesOver = append(theirs, in.Ledger...), key
}

// previous returns the revision that the candidate follows in the cloud, or nil.
func (c *candidate) previous() *db.Revision {
	if c.predecessor != nil {
		return c.predecessor.revision
	}
	return c.applied
}
