package gcp

import (
	"context"
	"iter"

	compute "cloud.google.com/go/compute/apiv1"
	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan"
)

// Group reads a managed instance group.
func (c *Client) Group(ctx context.Context, l plan.Link) (*computepb.InstanceGroupManager, error) {
	if l.Zonal() {
		return get(ctx, c.groups.Get, &computepb.GetInstanceGroupManagerRequest{
			Project: l.Project, Zone: l.Location, InstanceGroupManager: l.Name})
	}
	return get(ctx, c.regionGroups.Get, &computepb.GetRegionInstanceGroupManagerRequest{
		Project: l.Project, Region: l.Location, InstanceGroupManager: l.Name})
}

// Groups lists a project's zonal and regional groups.
func (c *Client) Groups(ctx context.Context, project string) (Aggregated[*computepb.InstanceGroupManager], error) {
	return aggregate(ctx, (*computepb.InstanceGroupManagersScopedList).GetInstanceGroupManagers, func() (iter.Seq2[compute.InstanceGroupManagersScopedListPair, error], *any) {
		it := c.groups.AggregatedList(ctx, &computepb.AggregatedListInstanceGroupManagersRequest{Project: project})
		return it.All(), &it.Response
	})
}

// ManagedInstances lists a group's VMs, those that do not exist yet included.
func (c *Client) ManagedInstances(ctx context.Context, l plan.Link) ([]*computepb.ManagedInstance, error) {
	if l.Zonal() {
		return list(ctx, c.groups.ListManagedInstances, &computepb.ListManagedInstancesInstanceGroupManagersRequest{
			Project: l.Project, Zone: l.Location, InstanceGroupManager: l.Name})
	}
	return list(ctx, c.regionGroups.ListManagedInstances, &computepb.ListManagedInstancesRegionInstanceGroupManagersRequest{
		Project: l.Project, Region: l.Location, InstanceGroupManager: l.Name})
}

// GroupErrors lists why a group failed to make or change VMs. Google keeps these for days, with repeats.
func (c *Client) GroupErrors(ctx context.Context, l plan.Link) ([]*computepb.InstanceManagedByIgmError, error) {
	if l.Zonal() {
		return list(ctx, c.groups.ListErrors, &computepb.ListErrorsInstanceGroupManagersRequest{
			Project: l.Project, Zone: l.Location, InstanceGroupManager: l.Name})
	}
	return list(ctx, c.regionGroups.ListErrors, &computepb.ListErrorsRegionInstanceGroupManagersRequest{
		Project: l.Project, Region: l.Location, InstanceGroupManager: l.Name})
}

// Template reads a global or regional instance template.
func (c *Client) Template(ctx context.Context, l plan.Link) (*computepb.InstanceTemplate, error) {
	if l.Regional() {
		return get(ctx, c.regionTemplates.Get, &computepb.GetRegionInstanceTemplateRequest{
			Project: l.Project, Region: l.Location, InstanceTemplate: l.Name})
	}
	return get(ctx, c.templates.Get, &computepb.GetInstanceTemplateRequest{Project: l.Project, InstanceTemplate: l.Name})
}

// Templates lists a project's global and regional templates.
func (c *Client) Templates(ctx context.Context, project string) (Aggregated[*computepb.InstanceTemplate], error) {
	return aggregate(ctx, (*computepb.InstanceTemplatesScopedList).GetInstanceTemplates, func() (iter.Seq2[compute.InstanceTemplatesScopedListPair, error], *any) {
		it := c.templates.AggregatedList(ctx, &computepb.AggregatedListInstanceTemplatesRequest{Project: project})
		return it.All(), &it.Response
	})
}

// Autoscaler reads a zonal or regional autoscaler.
func (c *Client) Autoscaler(ctx context.Context, l plan.Link) (*computepb.Autoscaler, error) {
	if l.Zonal() {
		return get(ctx, c.autoscalers.Get, &computepb.GetAutoscalerRequest{Project: l.Project, Zone: l.Location, Autoscaler: l.Name})
	}
	return get(ctx, c.regionAutoscalers.Get, &computepb.GetRegionAutoscalerRequest{
		Project: l.Project, Region: l.Location, Autoscaler: l.Name})
}

// Autoscalers lists a project's zonal and regional autoscalers.
func (c *Client) Autoscalers(ctx context.Context, project string) (Aggregated[*computepb.Autoscaler], error) {
	return aggregate(ctx, (*computepb.AutoscalersScopedList).GetAutoscalers, func() (iter.Seq2[compute.AutoscalersScopedListPair, error], *any) {
		it := c.autoscalers.AggregatedList(ctx, &computepb.AggregatedListAutoscalersRequest{Project: project})
		return it.All(), &it.Response
	})
}

// HealthCheck reads a global or regional health check.
func (c *Client) HealthCheck(ctx context.Context, l plan.Link) (*computepb.HealthCheck, error) {
	if l.Regional() {
		return get(ctx, c.regionHealth.Get, &computepb.GetRegionHealthCheckRequest{
			Project: l.Project, Region: l.Location, HealthCheck: l.Name})
	}
	return get(ctx, c.healthChecks.Get, &computepb.GetHealthCheckRequest{Project: l.Project, HealthCheck: l.Name})
}
