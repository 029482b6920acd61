package request

import (
	"cmp"
	"context"
	"errors"

	"drover/db"
	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/plan"
)

// Basis is the state of a plan and its jobs. A decision that was made on one must be made again once it has changed.
type Basis struct {
	key               plan.Key
	planID            string
	revision, applied int
	jobs              db.JobCounts
}

func basisOf(ctx context.Context, from db.Reads, key plan.Key) (basis Basis, stored *db.Plan, err error) {
	basis.key = key
	if basis.jobs, err = from.JobCounts(ctx, key); err != nil {
		return basis, nil, err
	}
	stored, err = from.PlanByKey(ctx, key)
	if errors.Is(err, db.ErrNotFound) {
		return basis, nil, nil
	}
	if err == nil {
		basis.planID, basis.revision, basis.applied = stored.ID, stored.Revision, stored.Applied
	}
	return basis, stored, err
}

// ErrOvertaken has a request prepared again. That is how the second of two clicks finds the first one's job.
var ErrOvertaken = errors.New("the plan or its jobs changed meanwhile")

// Check fails with ErrOvertaken unless the basis of every part still holds.
func (p *Proposal) Check(ctx context.Context, from db.Reads) error {
	for _, part := range p.Parts() {
		now, _, err := basisOf(ctx, from, part.Basis.key)
		if err != nil {
			return err
		}
		if now != part.Basis {
			return ErrOvertaken
		}
	}
	return nil
}

// history is what the database holds under a plan's key.
type history struct {
	basis Basis
	// plan is nil for a new one, and so are the revisions.
	plan *db.Plan
	// open are the jobs that have had their turn and have not ended. pending is the one that applies or destroys the plan.
	open                   []job.Job
	pending                *job.Job
	inJob, applied, newest *db.Revision
}

func (e *Env) historyOf(ctx context.Context, key plan.Key) (h history, err error) {
	if h.basis, h.plan, err = basisOf(ctx, e.Store.Reads, key); err != nil {
		return h, err
	}
	h.open, err = e.Store.Jobs(ctx, db.JobFilter{Key: key, NotEnded: true, NotWaiting: true})
	if h.plan == nil {
		return h, err
	}
	read := func(number int) (revision *db.Revision) {
		if number != 0 && err == nil {
			revision, err = e.Store.Revision(ctx, h.plan.ID, number)
		}
		return revision
	}
	for _, j := range h.open {
		if j.Kind != job.Action {
			h.pending, h.inJob = &j, read(j.Revision)
		}
	}
	h.applied, h.newest = read(h.plan.Applied), read(h.plan.Revision)
	return h, err
}

// historyAt is the history under which the jobs on a resource are kept. That is its plan's, if it has one, whose name a
// group that has replaced another does not share.
func (e *Env) historyAt(ctx context.Context, link plan.Link) (history, error) {
	claimant, err := e.Claimant(ctx, link)
	if err != nil {
		return history{}, err
	}
	if claimant == nil {
		return e.historyOf(ctx, plan.KeyOf(link))
	}
	return e.historyOf(ctx, claimant.Key)
}

// historyFor is the history of a stored plan, for an operator of its project.
func (e *Env) historyFor(ctx context.Context, actor access.Actor, planID string) (history, error) {
	stored, err := e.Plan(ctx, actor, access.Operator, planID)
	if err != nil {
		return history{}, err
	}
	h, err := e.historyOf(ctx, stored.Key)
	if err == nil && h.plan == nil {
		err = Found(db.ErrNotFound, "plan")
	}
	return h, err
}

// current is the revision that a change to "the group as it is" starts from.
func (h history) current() *db.Revision { return cmp.Or(h.applied, h.newest) }

// running is how many VMs the revision in place has at least.
func (h history) running() (vms int) {
	if h.applied != nil {
		vms, _ = h.applied.Resolved.Size()
	}
	return vms
}

// pins keep an edit on the images that the plan's VMs run.
func (h history) pins() map[plan.Link]plan.Link {
	if h.plan == nil || !h.plan.Owns {
		return nil
	}
	return plan.Pins(h.current().Stated, h.current().Resolved)
}

// matching returns the revision that states the same as a document and, if resolved is given, resolves to that.
func (h history) matching(stated, resolved *plan.Plan) *db.Revision {
	same := func(a, b *plan.Plan) bool { return len(plan.Diff(a, b)) == 0 }
	for _, revision := range []*db.Revision{h.inJob, h.applied, h.newest} {
		if revision != nil && same(revision.Stated, stated) && (resolved == nil || same(revision.Resolved, resolved)) {
			return revision
		}
	}
	return nil
}
