package provision

import (
	"context"

	"drover/internal/access"
	"drover/internal/gcp"
)

// Connections tests, now, what Drover can do in each project in which the actor is an operator.
func (s *Service) Connections(ctx context.Context, actor access.Actor) ([]gcp.Connection, error) {
	if err := actor.NeedAnywhere(access.Operator); err != nil {
		return nil, err
	}
	return s.env.Cloud.Test(ctx, actor.Among(access.Operator, s.env.Projects)), nil
}
