package gcp

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"

	"drover/internal/plan"
)

// Clusters lists a project's GKE clusters in every location, each with its node pools.
func (c *Client) Clusters(ctx context.Context, project string) (Aggregated[*containerpb.Cluster], error) {
	reply, err := get(ctx, c.clusters.ListClusters, &containerpb.ListClustersRequest{Parent: "projects/" + project + "/locations/-"})
	return Aggregated[*containerpb.Cluster]{Items: reply.GetClusters(), Unreachable: reply.GetMissingZones()}, err
}

// Cluster reads a GKE cluster with its node pools.
func (c *Client) Cluster(ctx context.Context, l plan.Link) (*containerpb.Cluster, error) {
	return get(ctx, c.clusters.GetCluster, &containerpb.GetClusterRequest{Name: l.String()})
}

// NodePool reads a node pool, and the cluster that it is part of.
func (c *Client) NodePool(ctx context.Context, l plan.Link) (*containerpb.NodePool, *containerpb.Cluster, error) {
	cluster, err := c.Cluster(ctx, l.ClusterLink())
	if err != nil {
		return nil, nil, err
	}
	for _, pool := range cluster.GetNodePools() {
		if pool.GetName() == l.Name {
			return pool, cluster, nil
		}
	}
	return nil, cluster, &Error{Class: NotFound, Message: fmt.Sprintf("Cluster %s has no node pool %s", l.Cluster, l.Name)}
}

// ClusterOperations lists what GKE is doing and has lately done to a cluster and its pools, newest first.
func (c *Client) ClusterOperations(ctx context.Context, cluster plan.Link) ([]ClusterOperation, error) {
	reply, err := get(ctx, c.clusters.ListOperations, &containerpb.ListOperationsRequest{Parent: "projects/" + cluster.Project + "/locations/" + cluster.Location})
	var operations []ClusterOperation
	for _, item := range slices.Backward(reply.GetOperations()) {
		// GKE spells a target's project as a number, and its location under zones or locations.
		_, target, _ := strings.Cut(item.GetTargetLink(), "/clusters/")
		if name, pool, _ := strings.Cut(target, "/nodePools/"); name == cluster.Name {
			operations = append(operations, ClusterOperation{
				Operation: clusterOperationAt(cluster, item), Type: item.GetOperationType(), Pool: pool, Started: Time(item.GetStartTime()),
			})
		}
	}
	slices.SortStableFunc(operations, func(a, b ClusterOperation) int {
		return cmp.Compare(b.Started.UnixNano(), a.Started.UnixNano())
	})
	return operations, err
}

// LastUpgrade returns the newest of a cluster's operations that is an upgrade of one pool's nodes, or nil.
func LastUpgrade(operations []ClusterOperation, pool plan.Link) *ClusterOperation {
	for _, operation := range operations {
		if operation.Pool == pool.Name && operation.Type == containerpb.Operation_UPGRADE_NODES {
			return &operation
		}
	}
	return nil
}
