package gcp

import (
	"context"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan"
)

// BackendServices lists a project's global and regional backend services.
func (c *Client) BackendServices(ctx context.Context, project string) (Aggregated[*computepb.BackendService], error) {
	return aggregate(ctx, func() scoped[backendPair] {
		it := c.backends.AggregatedList(ctx, &computepb.AggregatedListBackendServicesRequest{Project: project})
		return scoped[backendPair]{it.All(), &it.Response}
	}, func(pair backendPair) (string, []*computepb.BackendService, string) {
		return pair.Key, pair.Value.GetBackendServices(), pair.Value.GetWarning().GetCode()
	})
}

// BackendService reads a global or regional backend service.
func (c *Client) BackendService(ctx context.Context, l plan.Link) (*computepb.BackendService, error) {
	return read(ctx, func() (*computepb.BackendService, error) {
		if l.Regional() {
			return c.regionBackends.Get(ctx, &computepb.GetRegionBackendServiceRequest{Project: l.Project, Region: l.Location, BackendService: l.Name}, once)
		}
		return c.backends.Get(ctx, &computepb.GetBackendServiceRequest{Project: l.Project, BackendService: l.Name}, once)
	})
}

// BackendHealth returns what a backend service's health check says of a group's VMs.
func (c *Client) BackendHealth(ctx context.Context, service, group plan.Link) ([]*computepb.HealthStatus, error) {
	reference := &computepb.ResourceGroupReference{Group: new(group.In(plan.InstanceGroups).String())}
	health, err := read(ctx, func() (*computepb.BackendServiceGroupHealth, error) {
		if service.Regional() {
			return c.regionBackends.GetHealth(ctx, &computepb.GetHealthRegionBackendServiceRequest{
				Project: service.Project, Region: service.Location, BackendService: service.Name,
				ResourceGroupReferenceResource: reference}, once)
		}
		return c.backends.GetHealth(ctx, &computepb.GetHealthBackendServiceRequest{
			Project: service.Project, BackendService: service.Name, ResourceGroupReferenceResource: reference}, once)
	})
	return health.GetHealthStatus(), err
}

// TargetPool reads a target pool.
func (c *Client) TargetPool(ctx context.Context, pool plan.Link) (*computepb.TargetPool, error) {
	return read(ctx, func() (*computepb.TargetPool, error) {
		return c.targetPools.Get(ctx, &computepb.GetTargetPoolRequest{Project: pool.Project, Region: pool.Location, TargetPool: pool.Name}, once)
	})
}

// TargetPoolHealth returns what a target pool's health check says of a VM. Google takes one VM a call.
func (c *Client) TargetPoolHealth(ctx context.Context, pool, vm plan.Link) ([]*computepb.HealthStatus, error) {
	health, err := read(ctx, func() (*computepb.TargetPoolInstanceHealth, error) {
		return c.targetPools.GetHealth(ctx, &computepb.GetHealthTargetPoolRequest{
			Project: pool.Project, Region: pool.Location, TargetPool: pool.Name,
			InstanceReferenceResource: &computepb.InstanceReference{Instance: new(vm.String())}}, once)
	})
	return health.GetHealthStatus(), err
}
