package gcp

import (
	"context"

	"cloud.google.com/go/compute/apiv1/computepb"
)

// GroupOperations lists the operations on a project's groups, as far back as Google keeps them. Each names who asked.
func (c *Client) GroupOperations(ctx context.Context, project string) (Aggregated[*computepb.Operation], error) {
	return c.operations(ctx, project, "targetLink eq .*/instanceGroupManagers/.*")
}
