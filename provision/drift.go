package provision

import (
	"context"
	"errors"

	"drover/db"
	"drover/internal/access"
	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/plan"
)

// Managed says whether a group is Drover's.
type Managed struct {
	// Plan is nil unless a plan owns this very group.
	Plan  *db.Plan
	Drift []plan.Change
}

// Managed finds the plan that owns the group in a picture. It asks Google nothing.
func (s *Service) Managed(ctx context.Context, _ access.Actor, group *fleet.Group) (Managed, error) {
	owner, err := s.store.Owner(ctx, group.Link)
	if errors.Is(err, db.ErrNotFound) {
		return Managed{}, nil
	} else if err != nil {
		return Managed{}, err
	}
	ledger, err := s.store.Ledger(ctx, owner.ID)
	if line := ledger.Find(group.Link); line == nil || !line.Is(gcp.IdentityOf(group.Manager)) {
		return Managed{}, err
	}
	return Managed{Plan: owner}, nil
}
