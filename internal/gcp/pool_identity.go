package gcp

import (
	"context"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"
	"cloud.google.com/go/container/apiv1/containerpb"

	"drover/internal/job"
	"drover/internal/plan"
)

// PoolIdentity returns the identity of a node pool. GKE gives a pool neither an id nor a time of creation, so the id is
// its cluster's, and its age is told by the cluster's operations, newest first, or else by its groups.
func PoolIdentity(pool *containerpb.NodePool, cluster *containerpb.Cluster, operations []ClusterOperation, groups []*computepb.InstanceGroupManager) job.Identity {
	identity := job.Identity{ID: fold(cluster.GetId())}
	for _, operation := range operations {
		if operation.Pool == pool.GetName() && operation.Type == containerpb.Operation_CREATE_NODE_POOL {
			identity.Created = operation.Started
			return identity
		}
	}
	if len(groups) == 0 || !keepsItsGroups(pool) {
		return identity
	}
	created := map[string]time.Time{}
	for _, group := range groups {
		zone, when := plan.LinkOf(group.GetSelfLink()).Location, Time(group.GetCreationTimestamp())
		if oldest, seen := created[zone]; !seen || when.Before(oldest) {
			created[zone] = when
		}
	}
	identity.Groups = &job.PoolGroups{Created: created, DefaultZones: cluster.GetLocations()}
	return identity
}

// keepsItsGroups reports whether a pool's upgrades are known to leave its groups in place. A blue-green upgrade moves
// the pool to new ones, and Google does not say what a short-lived one does.
func keepsItsGroups(pool *containerpb.NodePool) bool {
	strategy := pool.GetUpgradeSettings().GetStrategy()
	return strategy == containerpb.NodePoolUpdateStrategy_SURGE || strategy == containerpb.NodePoolUpdateStrategy_NODE_POOL_UPDATE_STRATEGY_UNSPECIFIED
}

// identifiedPool reads a node pool, and as much around it as its identity needs.
func (c *Client) identifiedPool(ctx context.Context, l plan.Link) (*containerpb.NodePool, job.Identity, error) {
	pool, cluster, err := c.NodePool(ctx, l)
	if err != nil {
		return nil, job.Identity{}, err
	}
	ctx, _ = Verbatim(ctx) // so that the caller's verbatim answer stays the cluster's
	operations, err := c.ClusterOperations(ctx, l.ClusterLink())
	if err != nil {
		return nil, job.Identity{}, err
	}
	if identity := PoolIdentity(pool, cluster, operations, nil); !identity.Created.IsZero() || !keepsItsGroups(pool) {
		return pool, identity, nil
	}
	var groups []*computepb.InstanceGroupManager
	for _, url := range pool.GetInstanceGroupUrls() {
		group, err := c.Group(ctx, plan.LinkOf(url))
		if ClassOf(err) == NotFound { // GKE is making or deleting it
			continue
		}
		if err != nil {
			return nil, job.Identity{}, err
		}
		groups = append(groups, group)
	}
	return pool, PoolIdentity(pool, cluster, operations, groups), nil
}
