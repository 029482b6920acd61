package provision

import (
	"context"

	"golang.org/x/sync/errgroup"

	"drover/internal/access"
	"drover/internal/gcp"
)

// Connections tests, now, what Drover can do in each project in which the actor is an operator.
func (s *Service) Connections(ctx context.Context, actor access.Actor) ([]gcp.Connection, error) {
	if err := actor.NeedAnywhere(access.Operator); err != nil {
		return nil, err
	}
	projects := actor.Among(access.Operator, s.env.Projects)
	connections := make([]gcp.Connection, len(projects))
	var tests errgroup.Group
	tests.SetLimit(8)
	for i, project := range projects {
		tests.Go(func() error {
			connections[i] = s.env.Cloud.Test(ctx, project)
			return nil
		})
	}
	return connections, tests.Wait()
}
