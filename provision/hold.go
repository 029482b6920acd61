package provision

import (
	"context"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/db"
	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/rollout"
)

// holdOn returns what a rollout has yet to put back on this very group, or nil.
func (s *Service) holdOn(ctx context.Context, group *fleet.Group) (*job.Hold, error) {
	hold, err := s.store.Hold(ctx, group.Link)
	if !hold.Of(group.Manager.GetId()) {
		return nil, err
	}
	return hold, err
}

// overridesOn lists how a picture of a group differs from the group's own settings for a rollout's sake.
func (s *Service) overridesOn(ctx context.Context, picture fleet.Resource) ([]string, error) {
	group, isGroup := picture.(*fleet.Group)
	if !isGroup {
		return nil, nil
	}
	hold, err := s.holdOn(ctx, group)
	return rollout.Overrides(group.Manager, group.Autoscaler, hold), err
}

// overridesLeft reads which settings a plan's group has yet to get back. It asks Google only if a rollout has left a hold.
func (s *Service) overridesLeft(ctx context.Context, stored *db.Plan) ([]string, error) {
	if stored.Key.Kind != plan.KindGroup {
		return nil, nil
	}
	hold, err := s.store.Hold(ctx, stored.Key.Group())
	if hold == nil {
		return nil, err
	}
	manager, err := s.cloud.Group(ctx, stored.Key.Group())
	var autoscaler *computepb.Autoscaler
	if link := plan.LinkOf(manager.GetStatus().GetAutoscaler()); err == nil && !link.IsZero() {
		autoscaler, err = s.cloud.Autoscaler(ctx, link)
	}
	if err != nil && gcp.ClassOf(err) != gcp.NotFound {
		return nil, err
	}
	return rollout.Overrides(manager, autoscaler, hold), nil
}
