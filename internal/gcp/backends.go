package gcp

import (
	"context"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan"
)

// BackendServices lists the global and regional backend services that send traffic to a group.
func (c *Client) BackendServices(ctx context.Context, group plan.Link) (Aggregated[*computepb.BackendService], error) {
	all, err := aggregate(ctx, func() scoped[backendPair] {
		it := c.backends.AggregatedList(ctx, &computepb.AggregatedListBackendServicesRequest{Project: group.Project})
		return scoped[backendPair]{it.All(), &it.Response}
	}, func(pair backendPair) (string, []*computepb.BackendService, string) {
		return pair.Key, pair.Value.GetBackendServices(), pair.Value.GetWarning().GetCode()
	})
	all.Items = slices.DeleteFunc(all.Items, func(service *computepb.BackendService) bool {
		return !slices.ContainsFunc(service.GetBackends(), func(backend *computepb.Backend) bool {
			return plan.LinkOf(backend.GetGroup()) == group.In(plan.InstanceGroups)
		})
	})
	// Only a global service, or one in the group's region, can use the group.
	all.Unreachable = slices.DeleteFunc(all.Unreachable, func(scope string) bool {
		name := plan.ShortName(scope)
		return name != "global" && name != plan.RegionOf(group.Location)
	})
	return all, err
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
