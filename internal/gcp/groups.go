package gcp

import (
	"context"
	"iter"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan"
)

// Group reads a managed instance group.
func (c *Client) Group(ctx context.Context, l plan.Link) (*computepb.InstanceGroupManager, error) {
	return read(ctx, func() (*computepb.InstanceGroupManager, error) {
		if l.Zonal() {
			return c.groups.Get(ctx, &computepb.GetInstanceGroupManagerRequest{
				Project: l.Project, Zone: l.Location, InstanceGroupManager: l.Name}, once)
		}
		return c.regionGroups.Get(ctx, &computepb.GetRegionInstanceGroupManagerRequest{
			Project: l.Project, Region: l.Location, InstanceGroupManager: l.Name}, once)
	})
}

// Groups lists a project's zonal and regional groups.
func (c *Client) Groups(ctx context.Context, project string) (Aggregated[*computepb.InstanceGroupManager], error) {
	return aggregate(ctx, func() scoped[groupPair] {
		it := c.groups.AggregatedList(ctx, &computepb.AggregatedListInstanceGroupManagersRequest{Project: project})
		return scoped[groupPair]{it.All(), &it.Response}
	}, func(pair groupPair) (string, []*computepb.InstanceGroupManager, string) {
		return pair.Key, pair.Value.GetInstanceGroupManagers(), pair.Value.GetWarning().GetCode()
	})
}

// ManagedInstances lists a group's VMs, those that do not exist yet included.
func (c *Client) ManagedInstances(ctx context.Context, l plan.Link) ([]*computepb.ManagedInstance, error) {
	return list(ctx, func() iter.Seq2[*computepb.ManagedInstance, error] {
		if l.Zonal() {
			return c.groups.ListManagedInstances(ctx, &computepb.ListManagedInstancesInstanceGroupManagersRequest{
				Project: l.Project, Zone: l.Location, InstanceGroupManager: l.Name}).All()
		}
		return c.regionGroups.ListManagedInstances(ctx, &computepb.ListManagedInstancesRegionInstanceGroupManagersRequest{
			Project: l.Project, Region: l.Location, InstanceGroupManager: l.Name}).All()
	})
}

// GroupErrors lists why a group failed to make or change VMs. Google keeps these for days, with repeats.
func (c *Client) GroupErrors(ctx context.Context, l plan.Link) ([]*computepb.InstanceManagedByIgmError, error) {
	return list(ctx, func() iter.Seq2[*computepb.InstanceManagedByIgmError, error] {
		if l.Zonal() {
			return c.groups.ListErrors(ctx, &computepb.ListErrorsInstanceGroupManagersRequest{
				Project: l.Project, Zone: l.Location, InstanceGroupManager: l.Name}).All()
		}
		return c.regionGroups.ListErrors(ctx, &computepb.ListErrorsRegionInstanceGroupManagersRequest{
			Project: l.Project, Region: l.Location, InstanceGroupManager: l.Name}).All()
	})
}

// Template reads a global or regional instance template.
func (c *Client) Template(ctx context.Context, l plan.Link) (*computepb.InstanceTemplate, error) {
	return read(ctx, func() (*computepb.InstanceTemplate, error) {
		if l.Regional() {
			return c.regionTemplates.Get(ctx, &computepb.GetRegionInstanceTemplateRequest{
				Project: l.Project, Region: l.Location, InstanceTemplate: l.Name}, once)
		}
		return c.templates.Get(ctx, &computepb.GetInstanceTemplateRequest{Project: l.Project, InstanceTemplate: l.Name}, once)
	})
}

// Templates lists a project's global and regional templates.
func (c *Client) Templates(ctx context.Context, project string) (Aggregated[*computepb.InstanceTemplate], error) {
	return aggregate(ctx, func() scoped[templatePair] {
		it := c.templates.AggregatedList(ctx, &computepb.AggregatedListInstanceTemplatesRequest{Project: project})
		return scoped[templatePair]{it.All(), &it.Response}
	}, func(pair templatePair) (string, []*computepb.InstanceTemplate, string) {
		return pair.Key, pair.Value.GetInstanceTemplates(), pair.Value.GetWarning().GetCode()
	})
}

// Autoscaler reads a zonal or regional autoscaler.
func (c *Client) Autoscaler(ctx context.Context, l plan.Link) (*computepb.Autoscaler, error) {
	return read(ctx, func() (*computepb.Autoscaler, error) {
		if l.Zonal() {
			return c.autoscalers.Get(ctx, &computepb.GetAutoscalerRequest{Project: l.Project, Zone: l.Location, Autoscaler: l.Name}, once)
		}
		return c.regionAutoscalers.Get(ctx, &computepb.GetRegionAutoscalerRequest{
			Project: l.Project, Region: l.Location, Autoscaler: l.Name}, once)
	})
}

// Autoscalers lists a project's zonal and regional autoscalers.
func (c *Client) Autoscalers(ctx context.Context, project string) (Aggregated[*computepb.Autoscaler], error) {
	return aggregate(ctx, func() scoped[scalerPair] {
		it := c.autoscalers.AggregatedList(ctx, &computepb.AggregatedListAutoscalersRequest{Project: project})
		return scoped[scalerPair]{it.All(), &it.Response}
	}, func(pair scalerPair) (string, []*computepb.Autoscaler, string) {
		return pair.Key, pair.Value.GetAutoscalers(), pair.Value.GetWarning().GetCode()
	})
}

// HealthCheck reads a global or regional health check.
func (c *Client) HealthCheck(ctx context.Context, l plan.Link) (*computepb.HealthCheck, error) {
	return read(ctx, func() (*computepb.HealthCheck, error) {
		if l.Regional() {
			return c.regionHealth.Get(ctx, &computepb.GetRegionHealthCheckRequest{
				Project: l.Project, Region: l.Location, HealthCheck: l.Name}, once)
		}
		return c.healthChecks.Get(ctx, &computepb.GetHealthCheckRequest{Project: l.Project, HealthCheck: l.Name}, once)
	})
}
