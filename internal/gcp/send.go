package gcp

import (
	"context"
	"fmt"

	compute "cloud.google.com/go/compute/apiv1"
	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/job"
	"drover/internal/plan"
)

// Send makes one change, once, and returns its operation. Google ignores a second call with the same request id, where
// the call takes one. A call that has no operation returns one that is done.
//
// The body goes out byte for byte as the job stored it, so what a preview shows is what Google gets. Google's client
// supplies the route, the API version and the reply.
func (c *Client) Send(ctx context.Context, call job.Call, requestID string) (Operation, error) {
	if call.Body != nil {
		ctx = withBody(ctx, call.Body)
	}
	switch {
	case call.Target.Collection == plan.NodePools:
		return c.sendPool(ctx, call)
	case call.Target.Collection == plan.ServiceAccounts:
		return c.sendAccount(ctx, call)
	case call.Verb == job.SetIAMPolicy:
		return c.setPolicy(ctx, call.Target)
	}
	send := c.route(call.Target)
	if send == nil {
		return Operation{}, unsupported(string(call.Verb), call.Target)
	}
	started, err := send(ctx, call, &requestID)
	if err != nil {
		return Operation{}, classify(err)
	}
	if err := checkNamed(started.Proto()); err != nil {
		return Operation{}, err
	}
	return operationAt(call.Target, started.Proto()), nil
}

type sender func(ctx context.Context, call job.Call, requestID *string) (*compute.Operation, error)

func (c *Client) route(l plan.Link) sender {
	switch {
	case l.Collection == plan.Templates:
		return c.sendTemplate
	case l.Collection == plan.HealthChecks:
		return c.sendHealthCheck
	case l.Collection == plan.Autoscalers:
		return c.sendAutoscaler
	case l.Collection == plan.Groups && l.Zonal():
		return c.sendZonalGroup
	case l.Collection == plan.Groups:
		return c.sendRegionalGroup
	case l.Collection == plan.Instances:
		return c.sendInstance
	case l.Collection == plan.InstanceGroups:
		return c.sendInstanceGroup
	case l.Collection == plan.Disks && l.Zonal():
		return c.sendZonalDisk
	case l.Collection == plan.Disks:
		return c.sendRegionalDisk
	case l.Collection == plan.ResourcePolicies:
		return c.sendResourcePolicy
	default:
		return nil
	}
}

func unsupported(verb string, l plan.Link) error {
	return &Error{Class: Invalid, Message: fmt.Sprintf("Drover cannot %s %s", verb, l)}
}

func (c *Client) sendTemplate(ctx context.Context, call job.Call, id *string) (*compute.Operation, error) {
	switch l := call.Target; {
	case call.Verb == job.Insert && l.Regional():
		return c.regionTemplates.Insert(ctx, &computepb.InsertRegionInstanceTemplateRequest{Project: l.Project, Region: l.Location, RequestId: id})
	case call.Verb == job.Insert:
		return c.templates.Insert(ctx, &computepb.InsertInstanceTemplateRequest{Project: l.Project, RequestId: id})
	case call.Verb == job.Delete && l.Regional():
		return c.regionTemplates.Delete(ctx, &computepb.DeleteRegionInstanceTemplateRequest{
			Project: l.Project, Region: l.Location, InstanceTemplate: l.Name, RequestId: id})
	case call.Verb == job.Delete:
		return c.templates.Delete(ctx, &computepb.DeleteInstanceTemplateRequest{Project: l.Project, InstanceTemplate: l.Name, RequestId: id})
	default:
		return nil, unsupported(string(call.Verb), l)
	}
}

func (c *Client) sendHealthCheck(ctx context.Context, call job.Call, id *string) (*compute.Operation, error) {
	switch l := call.Target; {
	case call.Verb == job.Insert && l.Regional():
		return c.regionHealth.Insert(ctx, &computepb.InsertRegionHealthCheckRequest{Project: l.Project, Region: l.Location, RequestId: id})
	case call.Verb == job.Insert:
		return c.healthChecks.Insert(ctx, &computepb.InsertHealthCheckRequest{Project: l.Project, RequestId: id})
	case call.Verb == job.Patch && l.Regional():
		return c.regionHealth.Patch(ctx, &computepb.PatchRegionHealthCheckRequest{
			Project: l.Project, Region: l.Location, HealthCheck: l.Name, RequestId: id})
	case call.Verb == job.Patch:
		return c.healthChecks.Patch(ctx, &computepb.PatchHealthCheckRequest{Project: l.Project, HealthCheck: l.Name, RequestId: id})
	case call.Verb == job.Delete && l.Regional():
		return c.regionHealth.Delete(ctx, &computepb.DeleteRegionHealthCheckRequest{
			Project: l.Project, Region: l.Location, HealthCheck: l.Name, RequestId: id})
	case call.Verb == job.Delete:
		return c.healthChecks.Delete(ctx, &computepb.DeleteHealthCheckRequest{Project: l.Project, HealthCheck: l.Name, RequestId: id})
	default:
		return nil, unsupported(string(call.Verb), l)
	}
}

func (c *Client) sendAutoscaler(ctx context.Context, call job.Call, id *string) (*compute.Operation, error) {
	switch l := call.Target; {
	case call.Verb == job.Insert && l.Regional():
		return c.regionAutoscalers.Insert(ctx, &computepb.InsertRegionAutoscalerRequest{Project: l.Project, Region: l.Location, RequestId: id})
	case call.Verb == job.Insert:
		return c.autoscalers.Insert(ctx, &computepb.InsertAutoscalerRequest{Project: l.Project, Zone: l.Location, RequestId: id})
	case call.Verb == job.Patch && l.Regional():
		return c.regionAutoscalers.Patch(ctx, &computepb.PatchRegionAutoscalerRequest{
			Project: l.Project, Region: l.Location, Autoscaler: &l.Name, RequestId: id})
	case call.Verb == job.Patch:
		return c.autoscalers.Patch(ctx, &computepb.PatchAutoscalerRequest{Project: l.Project, Zone: l.Location, Autoscaler: &l.Name, RequestId: id})
	case call.Verb == job.Delete && l.Regional():
		return c.regionAutoscalers.Delete(ctx, &computepb.DeleteRegionAutoscalerRequest{
			Project: l.Project, Region: l.Location, Autoscaler: l.Name, RequestId: id})
	case call.Verb == job.Delete:
		return c.autoscalers.Delete(ctx, &computepb.DeleteAutoscalerRequest{Project: l.Project, Zone: l.Location, Autoscaler: l.Name, RequestId: id})
	default:
		return nil, unsupported(string(call.Verb), l)
	}
}

func (c *Client) sendZonalGroup(ctx context.Context, call job.Call, id *string) (*compute.Operation, error) {
	project, zone, name := call.Target.Project, call.Target.Location, call.Target.Name
	switch call.Verb {
	case job.Insert:
		return c.groups.Insert(ctx, &computepb.InsertInstanceGroupManagerRequest{Project: project, Zone: zone, RequestId: id})
	case job.Patch:
		return c.groups.Patch(ctx, &computepb.PatchInstanceGroupManagerRequest{
			Project: project, Zone: zone, InstanceGroupManager: name, RequestId: id})
	case job.Delete:
		return c.groups.Delete(ctx, &computepb.DeleteInstanceGroupManagerRequest{
			Project: project, Zone: zone, InstanceGroupManager: name, RequestId: id})
	case job.Resize:
		return c.groups.Resize(ctx, &computepb.ResizeInstanceGroupManagerRequest{
			Project: project, Zone: zone, InstanceGroupManager: name, Size: call.Size, RequestId: id})
	case job.SetNamedPorts:
		return c.instanceGroups.SetNamedPorts(ctx, &computepb.SetNamedPortsInstanceGroupRequest{
			Project: project, Zone: zone, InstanceGroup: name, RequestId: id})
	case job.ApplyUpdates:
		return c.groups.ApplyUpdatesToInstances(ctx, &computepb.ApplyUpdatesToInstancesInstanceGroupManagerRequest{
			Project: project, Zone: zone, InstanceGroupManager: name})
	case job.RecreateInstances:
		return c.groups.RecreateInstances(ctx, &computepb.RecreateInstancesInstanceGroupManagerRequest{
			Project: project, Zone: zone, InstanceGroupManager: name, RequestId: id})
	case job.DeleteInstances:
		return c.groups.DeleteInstances(ctx, &computepb.DeleteInstancesInstanceGroupManagerRequest{
			Project: project, Zone: zone, InstanceGroupManager: name, RequestId: id})
	default:
		return nil, unsupported(string(call.Verb), call.Target)
	}
}

func (c *Client) sendRegionalGroup(ctx context.Context, call job.Call, id *string) (*compute.Operation, error) {
	project, region, name := call.Target.Project, call.Target.Location, call.Target.Name
	switch call.Verb {
	case job.Insert:
		return c.regionGroups.Insert(ctx, &computepb.InsertRegionInstanceGroupManagerRequest{Project: project, Region: region, RequestId: id})
	case job.Patch:
		return c.regionGroups.Patch(ctx, &computepb.PatchRegionInstanceGroupManagerRequest{
			Project: project, Region: region, InstanceGroupManager: name, RequestId: id})
	case job.Delete:
		return c.regionGroups.Delete(ctx, &computepb.DeleteRegionInstanceGroupManagerRequest{
			Project: project, Region: region, InstanceGroupManager: name, RequestId: id})
	case job.Resize:
		return c.regionGroups.Resize(ctx, &computepb.ResizeRegionInstanceGroupManagerRequest{
			Project: project, Region: region, InstanceGroupManager: name, Size: call.Size, RequestId: id})
	case job.SetNamedPorts:
		return c.regionInstances.SetNamedPorts(ctx, &computepb.SetNamedPortsRegionInstanceGroupRequest{
			Project: project, Region: region, InstanceGroup: name, RequestId: id})
	case job.ApplyUpdates:
		return c.regionGroups.ApplyUpdatesToInstances(ctx, &computepb.ApplyUpdatesToInstancesRegionInstanceGroupManagerRequest{
			Project: project, Region: region, InstanceGroupManager: name})
	case job.RecreateInstances:
		return c.regionGroups.RecreateInstances(ctx, &computepb.RecreateInstancesRegionInstanceGroupManagerRequest{
			Project: project, Region: region, InstanceGroupManager: name, RequestId: id})
	case job.DeleteInstances:
		return c.regionGroups.DeleteInstances(ctx, &computepb.DeleteInstancesRegionInstanceGroupManagerRequest{
			Project: project, Region: region, InstanceGroupManager: name, RequestId: id})
	default:
		return nil, unsupported(string(call.Verb), call.Target)
	}
}
