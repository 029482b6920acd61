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
	"drover/provision/request"
)

// Plans lists the saved plans by name.
func (s *Service) Plans(ctx context.Context, actor access.Actor) ([]db.Plan, error) {
	plans, err := s.store.Plans(ctx)
	return only(actor, access.Viewer, plans, func(p db.Plan) string { return p.Key.Project }), err
}

// Plan finds a plan by its id.
func (s *Service) Plan(ctx context.Context, actor access.Actor, id string) (*db.Plan, error) {
	return s.env.Plan(ctx, actor, access.Viewer, id)
}

// PlanByKey finds a plan by its key.
func (s *Service) PlanByKey(ctx context.Context, actor access.Actor, key plan.Key) (*db.Plan, error) {
	if err := actor.Need(access.Viewer, key.Project); err != nil {
		return nil, err
	}
	stored, err := s.store.PlanByKey(ctx, key)
	return stored, request.Found(err, "plan")
}

// Revisions lists some of a plan's revisions, newest first.
func (s *Service) Revisions(ctx context.Context, actor access.Actor, planID string, span db.Span) ([]db.Revision, error) {
	if _, err := s.env.Plan(ctx, actor, access.Viewer, planID); err != nil {
		return nil, err
	}
	revisions, err := s.store.Revisions(ctx, planID, span)
	for i := range revisions {
		if err := redactRevision(actor, &revisions[i]); err != nil {
			return nil, err
		}
	}
	return revisions, err
}

// Revision reads one revision of a plan.
func (s *Service) Revision(ctx context.Context, actor access.Actor, planID string, number int) (*db.Revision, error) {
	if _, err := s.env.Plan(ctx, actor, access.Viewer, planID); err != nil {
		return nil, err
	}
	revision, err := s.store.Revision(ctx, planID, number)
	if err != nil {
		return nil, request.Found(err, "revision")
	}
	return revision, redactRevision(actor, revision)
}

// Ledger lists what a plan owns.
func (s *Service) Ledger(ctx context.Context, actor access.Actor, planID string) (job.Ledger, error) {
	stored, err := s.env.Plan(ctx, actor, access.Viewer, planID)
	if err != nil {
		return nil, err
	}
	ledger, err := s.store.Ledger(ctx, planID)
	if !actor.SeesSecrets(stored.Key.Project) {
		for i := range ledger {
			ledger[i].Applied = access.RedactJSON(ledger[i].Applied)
		}
	}
	return ledger, err
}

// Offers are the updates that wait for a plan that is in place.
type Offers struct {
	// Edited is set if the newest revision is not the one in place.
	Edited bool
	// NewerImage has, for each image family that has moved on, the family and its image then and now.
	NewerImage []plan.Change
}

// Offers finds the updates that wait for a plan, from cached look-ups. A family that cannot be read offers nothing.
func (s *Service) Offers(ctx context.Context, actor access.Actor, planID string) (Offers, error) {
	stored, err := s.env.Plan(ctx, actor, access.Viewer, planID)
	if err != nil || stored.Applied == 0 {
		return Offers{}, err
	}
	applied, err := s.store.Revision(ctx, planID, stored.Applied)
	if err != nil {
		return Offers{}, err
	}
	offers := Offers{Edited: stored.Revision != stored.Applied}
	for family, pinned := range plan.Pins(applied.Stated, applied.Resolved) {
		if family.Family() == "" {
			continue
		}
		if image, err := s.env.Lookup.Image(ctx, family); err == nil && image.GetName() != pinned.Name {
			offers.NewerImage = append(offers.NewerImage, plan.Change{Field: family.Name, Old: pinned.String(), New: plan.LinkOf(image.GetSelfLink()).String()})
		}
	}
	slices.SortFunc(offers.NewerImage, func(a, b plan.Change) int { return strings.Compare(a.Field, b.Field) })
	return offers, nil
}

// Templates lists a project's global and regional templates, newest first.
func (s *Service) Templates(ctx context.Context, actor access.Actor, project string) ([]*computepb.InstanceTemplate, error) {
	if err := actor.Need(access.Operator, project); err != nil {
		return nil, err
	}
	if !slices.Contains(s.env.Projects, project) {
		return nil, request.Refuse(request.NotFound, "This server does not work in project %s.", project)
	}
	templates, err := s.env.Cloud.Templates(ctx, project)
	slices.SortStableFunc(templates.Items, func(a, b *computepb.InstanceTemplate) int {
		return gcp.IdentityOf(b).Created.Compare(gcp.IdentityOf(a).Created)
	})
	return templates.Items, err
}
