package gcp

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"

	"drover/internal/job"
	"drover/internal/plan"
)

// Clusters lists a project's GKE clusters in every location, each with its node pools.
func (c *Client) Clusters(ctx context.Context, project string) (Aggregated[*containerpb.Cluster], error) {
	reply, err := read(ctx, func() (*containerpb.ListClustersResponse, error) {
		return c.clusters.ListClusters(ctx, &containerpb.ListClustersRequest{Parent: "projects/" + project + "/locations/-"}, once)
	})
	return Aggregated[*containerpb.Cluster]{Items: reply.GetClusters(), Unreachable: reply.GetMissingZones()}, err
}

// Cluster reads a GKE cluster with its node pools.
func (c *Client) Cluster(ctx context.Context, l plan.Link) (*containerpb.Cluster, error) {
	return read(ctx, func() (*containerpb.Cluster, error) {
		return c.clusters.GetCluster(ctx, &containerpb.GetClusterRequest{Name: l.String()}, once)
	})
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
	reply, err := read(ctx, func() (*containerpb.ListOperationsResponse, error) {
		parent := "projects/" + cluster.Project + "/locations/" + cluster.Location
		return c.clusters.ListOperations(ctx, &containerpb.ListOperationsRequest{Parent: parent}, once)
	})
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

// CancelUpgrade asks GKE to begin no more nodes of an upgrade. The operation ends once those under way are done.
func (c *Client) CancelUpgrade(ctx context.Context, operation plan.Link) error {
	return classify(c.clusters.CancelOperation(ctx, &containerpb.CancelOperationRequest{Name: operation.String()}, once))
}

func (c *Client) sendPool(ctx context.Context, call job.Call) (Operation, error) {
	l, name := call.Target, call.Target.String()
	var started *containerpb.Operation
	var err error
	switch call.Verb {
	case job.Insert:
		started, err = c.clusters.CreateNodePool(ctx, &containerpb.CreateNodePoolRequest{Parent: l.ClusterLink().String()}, once)
	case job.Update:
		started, err = c.clusters.UpdateNodePool(ctx, &containerpb.UpdateNodePoolRequest{Name: name}, once)
	case job.SetSize:
		started, err = c.clusters.SetNodePoolSize(ctx, &containerpb.SetNodePoolSizeRequest{Name: name}, once)
	case job.SetAutoscaling:
		started, err = c.clusters.SetNodePoolAutoscaling(ctx, &containerpb.SetNodePoolAutoscalingRequest{Name: name}, once)
	case job.SetManagement:
		started, err = c.clusters.SetNodePoolManagement(ctx, &containerpb.SetNodePoolManagementRequest{Name: name}, once)
	case job.RollBackUpgrade:
		started, err = c.clusters.RollbackNodePoolUpgrade(ctx, &containerpb.RollbackNodePoolUpgradeRequest{Name: name}, once)
	case job.Delete:
		started, err = c.clusters.DeleteNodePool(ctx, &containerpb.DeleteNodePoolRequest{Name: name}, once)
	case job.CancelUpgrade:
		upgrade := plan.Link{Project: l.Project, Location: l.Location, Collection: plan.ClusterOperations, Name: call.Part}
		return Operation{Done: true}, c.CancelUpgrade(ctx, upgrade)
	default:
		err = unsupported(string(call.Verb), l)
	}
	if err == nil {
		err = checkNamed(started)
	}
	return clusterOperationAt(l, started), classify(err)
}
