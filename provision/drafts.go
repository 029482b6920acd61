package provision

import (
	"context"
	"errors"

	"drover/db"
	"drover/internal/access"
	"drover/internal/plan"
	"drover/provision/request"
)

// NewDraft starts a draft from a document, which is not checked. planID and base name the revision being edited, if any.
// A draft belongs to the operators of the project that its document names.
func (s *Service) NewDraft(ctx context.Context, actor access.Actor, stated *plan.Plan, planID string, base int) (*db.Draft, error) {
	if err := actor.Need(access.Operator, stated.Project); err != nil {
		return nil, err
	}
	draft := &db.Draft{Plan: stated, PlanID: planID, Base: base}
	return draft, s.store.Write(ctx, func(tx *db.Tx) error { return tx.AddDraft(ctx, draft) })
}

// Drafts lists the drafts, last touched first.
func (s *Service) Drafts(ctx context.Context, actor access.Actor) ([]db.Draft, error) {
	drafts, err := s.store.Drafts(ctx)
	return only(actor, access.Operator, drafts, func(d db.Draft) string { return d.Plan.Project }), err
}

// Draft finds a draft.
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

// SaveDraft replaces a draft.
func (s *Service) SaveDraft(ctx context.Context, actor access.Actor, draft *db.Draft) error {
	if _, err := s.Draft(ctx, actor, draft.ID); err != nil {
		return err
	}
	if err := actor.Need(access.Operator, draft.Plan.Project); err != nil {
		return err
	}
	return request.Found(s.store.Write(ctx, func(tx *db.Tx) error { return tx.SaveDraft(ctx, draft) }), "draft")
}

// DeleteDraft discards a draft, if it is still there.
func (s *Service) DeleteDraft(ctx context.Context, actor access.Actor, id string) error {
	draft, err := s.store.Draft(ctx, id)
	if errors.Is(err, db.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	if err := actor.Need(access.Operator, draft.Plan.Project); err != nil {
		return err
	}
	return s.store.Write(ctx, func(tx *db.Tx) error { return tx.DeleteDraft(ctx, id) })
}
