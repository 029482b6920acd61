package provision

import (
	"context"
	"slices"

	"drover/db"
	"drover/internal/access"
	"drover/internal/job"
	"drover/provision/request"
)

// AddDraft stores a new draft, whose document is not checked. It belongs to the operators of the project that this names.
func (s *Service) AddDraft(ctx context.Context, actor access.Actor, draft *db.Draft) error {
	if err := actor.Need(access.Operator, draft.Plan.Project); err != nil {
		return err
	}
	return s.store.Write(ctx, func(tx *db.Tx) error { return tx.AddDraft(ctx, draft) })
}

// Drafts lists the open drafts, last touched first.
func (s *Service) Drafts(ctx context.Context, actor access.Actor) ([]db.Draft, error) {
	drafts, err := s.store.Drafts(ctx)
	return only(actor, access.Operator, drafts, func(d db.Draft) string { return d.Plan.Project }), err
}

// Draft finds a draft, in any state.
func (s *Service) Draft(ctx context.Context, actor access.Actor, id string) (*db.Draft, error) {
	draft, err := s.store.Draft(ctx, id)
	if err != nil {
		return nil, request.Found(err, "draft")
	}
	if err := actor.Need(access.Operator, draft.Plan.Project); err != nil {
		return nil, err
	}
	return draft, nil
}

// ChangeDraft reads, changes and saves a draft in one transaction. The change must do no I/O.
func (s *Service) ChangeDraft(ctx context.Context, actor access.Actor, id string, change func(*db.Draft) error) error {
	return s.store.Write(ctx, func(tx *db.Tx) error {
		draft, err := tx.Draft(ctx, id)
		if err != nil {
			return request.Found(err, "draft")
		}
		if err := actor.Need(access.Operator, draft.Plan.Project); err != nil {
			return err
		}
		if err := change(draft); err != nil {
			return err
		}
		if err := actor.Need(access.Operator, draft.Plan.Project); err != nil {
			return err
		}
		return tx.SaveDraft(ctx, draft)
	})
}

// RevisionToEdit returns the revision that an edit of a plan starts from. That is the newest, unless it has been rolled
// back: an edit must not bring back what was rejected, so it then starts from the one in place.
func (s *Service) RevisionToEdit(ctx context.Context, actor access.Actor, saved *db.Plan) (*db.Revision, error) {
	number := saved.Revision
	if saved.Applied > 0 && saved.Applied != saved.Revision {
		tries, err := s.LastTries(ctx, actor, saved.ID, db.SpanTo(saved.Revision, 1))
		if err != nil {
			return nil, err
		}
		rejected := func(try job.Job) bool { return try.State == job.Succeeded || try.State == job.RolledBack }
		if saved.Previous == saved.Revision || slices.ContainsFunc(tries, rejected) {
			number = saved.Applied
		}
	}
	return s.Revision(ctx, actor, saved.ID, number)
}
