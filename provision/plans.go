package provision

import (
	"context"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/db"
	"drover/internal/access"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
)

// Plans lists the saved plans by name.
func (s *Service) Plans(ctx context.Context, _ access.Actor) ([]db.Plan, error) {
	return s.store.Plans(ctx)
}

// Plan finds a plan by its id.
func (s *Service) Plan(ctx context.Context, _ access.Actor, id string) (*db.Plan, error) {
	stored, err := s.store.Plan(ctx, id)
	return stored, found(err, "plan")
}

// PlanByKey finds a plan by its key.
func (s *Service) PlanByKey(ctx context.Context, _ access.Actor, key plan.Key) (*db.Plan, error) {
	stored, err := s.store.PlanByKey(ctx, key)
	return stored, found(err, "plan")
}

// Revisions lists a plan's revisions, newest first.
func (s *Service) Revisions(ctx context.Context, _ access.Actor, planID string) ([]db.Revision, error) {
	return s.store.Revisions(ctx, planID)
}

// Revision reads one revision of a plan.
func (s *Service) Revision(ctx context.Context, _ access.Actor, planID string, number int) (*db.Revision, error) {
	revision, err := s.store.Revision(ctx, planID, number)
	return revision, found(err, "revision")
}

// Ledger lists what a plan owns.
func (s *Service) Ledger(ctx context.Context, _ access.Actor, planID string) (job.Ledger, error) {
	return s.store.Ledger(ctx, planID)
}

// Offers are the updates that wait for a plan that is in place.
type Offers struct {
	// Edited is set if the newest revision is not the one in place.
	Edited bool
	// NewerImage has, for each image family that has moved on, the family and its image then and now.
	NewerImage []plan.Change
}

// Offers finds the updates that wait for a plan, from cached look-ups. A family that cannot be read offers nothing.
func (s *Service) Offers(ctx context.Context, _ access.Actor, planID string) (Offers, error) {
	stored, err := s.store.Plan(ctx, planID)
	if err != nil || stored.Applied == 0 {
		return Offers{}, found(err, "plan")
	}
	applied, err := s.store.Revision(ctx, planID, stored.Applied)
	if err != nil {
		return Offers{}, err
	}
	offers := Offers{Edited: stored.Revision != stored.Applied}
	for family, pinned := range plan.Pins(applied.Stated, applied.Resolved) {
		if image, err := s.lookup.Image(ctx, family); err == nil && image.GetName() != pinned.Name {
			offers.NewerImage = append(offers.NewerImage, plan.Change{Field: family.Name, Old: pinned.String(), New: plan.LinkOf(image.GetSelfLink()).String()})
		}
	}
	slices.SortFunc(offers.NewerImage, func(a, b plan.Change) int { return strings.Compare(a.Field, b.Field) })
	return offers, nil
}

// Templates lists a project's global and regional templates, newest first.
func (s *Service) Templates(ctx context.Context, _ access.Actor, project string) ([]*computepb.InstanceTemplate, error) {
	if !slices.Contains(s.projects, project) {
		return nil, refuse(NotFound, "This server does not work in project %s.", project)
	}
	templates, err := s.cloud.Templates(ctx, project)
	slices.SortStableFunc(templates.Items, func(a, b *computepb.InstanceTemplate) int {
		return gcp.IdentityOf(b).Created.Compare(gcp.IdentityOf(a).Created)
	})
	return templates.Items, err
}
