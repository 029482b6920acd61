package lookup

import (
	"context"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan"
)

// Reservations lists a project's reservations in every zone.
func (c *Cache) Reservations(ctx context.Context, project string) ([]*computepb.Reservation, error) {
	return items(inProject(ctx, c, "reservations", project, keepProject, func(ctx context.Context, project string) ([]*computepb.Reservation, error) {
		all, err := c.cloud.Reservations(ctx, project)
		return all.Items, err
	}))
}

// CapacityAdvice returns Google's best recommendation for Spot VMs in a region, or nil if it has none.
func (c *Cache) CapacityAdvice(ctx context.Context, project, region string, question *computepb.CapacityAdviceRequest) (*computepb.CapacityAdviceResponseRecommendation, error) {
	if !segment.MatchString(project) || !segment.MatchString(region) {
		return nil, nil
	}
	key := "advice " + project + " " + region + " " + string(plan.Canonical(question))
	advice, err := cached(ctx, c, key, keepProject, func(ctx context.Context) (*computepb.CapacityAdviceResponse, error) {
		return c.cloud.CapacityAdvice(ctx, project, region, question)
	})
	var best *computepb.CapacityAdviceResponseRecommendation
	for _, one := range advice.GetRecommendations() {
		if best == nil || one.GetScores().GetObtainability() > best.GetScores().GetObtainability() {
			best = one
		}
	}
	return best, err
}
