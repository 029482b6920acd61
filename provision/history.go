package provision

import (
	"cmp"
	"context"
	"errors"

	"drover/db"
	"drover/internal/job"
	"drover/internal/plan"
)

// history is what the database holds under a plan's key. All of it is empty for a new plan.
type history struct {
	plan *db.Plan
	// pending is the job that applies or destroys the plan and has not ended. inJob is its revision.
	pending                *job.Job
	inJob, applied, newest *db.Revision
	mark                   mark
}

// mark changes whenever a decision made from a history would have to be made again.
type mark struct {
	planID            string
	revision, applied int
	lastJob           string
	lastEnded         bool
}

// reader is the database, inside a transaction or not.
type reader interface {
	PlanByKey(context.Context, plan.Key) (*db.Plan, error)
	Jobs(context.Context, db.JobFilter) ([]job.Job, error)
}

func markOf(ctx context.Context, from reader, key plan.Key) (m mark, stored *db.Plan, err error) {
	if stored, err = from.PlanByKey(ctx, key); errors.Is(err, db.ErrNotFound) {
		return m, nil, nil
	} else if err != nil {
		return m, nil, err
	}
	m = mark{planID: stored.ID, revision: stored.Revision, applied: stored.Applied}
	last, err := from.Jobs(ctx, db.JobFilter{Key: key, Limit: 1})
	if len(last) > 0 {
		m.lastJob, m.lastEnded = last[0].ID, last[0].State.Ended()
	}
	return m, stored, err
}

func (s *Service) historyOf(ctx context.Context, key plan.Key) (h history, err error) {
	if h.mark, h.plan, err = markOf(ctx, s.store, key); h.plan == nil || err != nil {
		return h, err
	}
	open, err := s.store.Jobs(ctx, db.JobFilter{PlanID: h.plan.ID, NotEnded: true})
	read := func(number int) (revision *db.Revision) {
		if number != 0 && err == nil {
			revision, err = s.store.Revision(ctx, h.plan.ID, number)
		}
		return revision
	}
	for _, j := range open {
		if j.Kind != job.Action {
			h.pending, h.inJob = &j, read(j.Revision)
		}
	}
	h.applied, h.newest = read(h.plan.Applied), read(h.plan.Revision)
	return h, err
}

func (s *Service) historyByID(ctx context.Context, planID string) (history, error) {
	stored, err := s.store.Plan(ctx, planID)
	if err != nil {
		return history{}, found(err, "plan")
	}
	h, err := s.historyOf(ctx, stored.Key)
	if err == nil && h.plan == nil {
		err = found(db.ErrNotFound, "plan")
	}
	return h, err
}

// current is the revision that a change to "the group as it is" starts from.
func (h history) current() *db.Revision {
	if h.applied != nil {
		return h.applied
	}
	return h.newest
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

// errOvertaken makes a use case start again, because the history that it read has moved on.
var errOvertaken = errors.New("the plan or its jobs changed meanwhile")

// unlessOvertaken returns a refusal only if the history that it rests on still holds.
func (h history) unlessOvertaken(ctx context.Context, from reader, key plan.Key, refusal error) error {
	return cmp.Or(h.stillHolds(ctx, from, key), refusal)
}

func (h history) stillHolds(ctx context.Context, from reader, key plan.Key) error {
	now, _, err := markOf(ctx, from, key)
	if err == nil && now != h.mark {
		return errOvertaken
	}
	return err
}

// again runs a use case until nothing overtakes it. That is how the second of two clicks finds the first one's job.
func again[T any](try func() (T, error)) (result T, err error) {
	const tries = 4
	for range tries {
		if result, err = try(); !errors.Is(err, errOvertaken) {
			return result, err
		}
	}
	return result, refuse(Conflict, "Others keep changing this plan. Try again.")
}
