package gcp

import (
	"context"
	"iter"

	compute "cloud.google.com/go/compute/apiv1"
	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan"
)

// BackendServices lists a project's global and regional backend services.
func (c *Client) BackendServices(ctx context.Context, project string) (Aggregated[*computepb.BackendService], error) {
	return aggregate(ctx, (*computepb.BackendServicesScopedList).GetBackendServices, func() (iter.Seq2[compute.BackendServicesScopedListPair, error], *any) {
		it := c.backends.AggregatedList(ctx, &computepb.AggregatedListBackendServicesRequest{Project: project})
		return it.All(), &it.Response
	})
}

// BackendService reads a global or regional backend service.
func (c *Client) BackendService(ctx context.Context, l plan.Link) (*computepb.BackendService, error) {
	if l.Regional() {
		return get(ctx, c.regionBackends.Get, &computepb.GetRegionBackendServiceRequest{Project: l.Project, Region: l.Location, BackendService: l.Name})
	}
	return get(ctx, c.backends.Get, &computepb.GetBackendServiceRequest{Project: l.Project, BackendService: l.Name})
}

// BackendHealth returns what a backend service's health check says of a group's VMs.
func (c *Client) BackendHealth(ctx context.Context, service, group plan.Link) ([]*computepb.HealthStatus, error) {
	reference := &computepb.ResourceGroupReference{Group: new(group.In(plan.InstanceGroups).String())}
	if service.Regional() {
		health, err := get(ctx, c.regionBackends.GetHealth, &computepb.GetHealthRegionBackendServiceRequest{
			Project: service.Project, Region: service.Location, BackendService: service.Name, ResourceGroupReferenceResource: reference})
		return health.GetHealthStatus(), err
	}
	health, err := get(ctx, c.backends.GetHealth, &computepb.GetHealthBackendServiceRequest{
		Project: service.Project, BackendService: service.Name, ResourceGroupReferenceResource: reference})
	return health.GetHealthStatus(), err
}

// TargetPool reads a target pool.
func (c *Client) TargetPool(ctx context.Context, pool plan.Link) (*computepb.TargetPool, error) {
	return get(ctx, c.targetPools.Get, &computepb.GetTargetPoolRequest{Project: pool.Project, Region: pool.Location, TargetPool: pool.Name})
}

// TargetPoolHealth returns what a target pool's health check says of a VM. Google takes one VM a call.
func (c *Client) TargetPoolHealth(ctx context.Context, pool, vm plan.Link) ([]*computepb.HealthStatus, error) {
	health, err := get(ctx, c.targetPools.GetHealth, &computepb.GetHealthTargetPoolRequest{
		Project: pool.Project, Region: pool.Location, TargetPool: pool.Name,
		InstanceReferenceResource: &computepb.InstanceReference{Instance: new(vm.String())}})
	return health.GetHealthStatus(), err
}
