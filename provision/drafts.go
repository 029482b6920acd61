package provision

import (
	"context"

	"drover/db"
	"drover/internal/access"
	"drover/internal/plan"
)

// NewDraft starts a draft from a document, which is not checked. planID and base name the revision being edited, if any.
func (s *Service) NewDraft(ctx context.Context, _ access.Actor, stated *plan.Plan, planID string, base int) (*db.Draft, error) {
	draft := &db.Draft{Plan: stated, PlanID: planID, Base: base}
	return draft, s.store.Write(ctx, func(tx *db.Tx) error { return tx.AddDraft(ctx, draft) })
}

// Drafts lists the drafts, last touched first.
func (s *Service) Drafts(ctx context.Context, _ access.Actor) ([]db.Draft, error) {
	return s.store.Drafts(ctx)
}

// Draft finds a draft.
func (s *Service) Draft(ctx context.Context, _ access.Actor, id string) (*db.Draft, error) {
	draft, err := s.store.Draft(ctx, id)
	return draft, found(err, "draft")
}

// SaveDraft replaces a draft.
func (s *Service) SaveDraft(ctx context.Context, _ access.Actor, draft *db.Draft) error {
	return found(s.store.Write(ctx, func(tx *db.Tx) error { return tx.SaveDraft(ctx, draft) }), "draft")
}

// DeleteDraft discards a draft, if it is still there.
func (s *Service) DeleteDraft(ctx context.Context, _ access.Actor, id string) error {
	return s.store.Write(ctx, func(tx *db.Tx) error { return tx.DeleteDraft(ctx, id) })
}
