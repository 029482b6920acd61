package gcp

import (
	"context"

	compute "cloud.google.com/go/compute/apiv1"
	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/job"
	"drover/internal/plan"
)

// ResourcePolicy reads a snapshot schedule, a start and stop schedule, or another resource policy.
func (c *Client) ResourcePolicy(ctx context.Context, l plan.Link) (*computepb.ResourcePolicy, error) {
	return read(ctx, func() (*computepb.ResourcePolicy, error) {
		return c.policies.Get(ctx, &computepb.GetResourcePolicyRequest{Project: l.Project, Region: l.Location, ResourcePolicy: l.Name}, once)
	})
}

func (c *Client) sendResourcePolicy(ctx context.Context, call job.Call, id *string) (*compute.Operation, error) {
	project, region, name := call.Target.Project, call.Target.Location, call.Target.Name
	switch call.Verb {
	case job.Insert:
		return c.policies.Insert(ctx, &computepb.InsertResourcePolicyRequest{Project: project, Region: region, RequestId: id})
	case job.Patch:
		return c.policies.Patch(ctx, &computepb.PatchResourcePolicyRequest{Project: project, Region: region, ResourcePolicy: name, RequestId: id})
	case job.Delete:
		return c.policies.Delete(ctx, &computepb.DeleteResourcePolicyRequest{Project: project, Region: region, ResourcePolicy: name, RequestId: id})
	default:
		return nil, unsupported(string(call.Verb), call.Target)
	}
}

func (c *Client) sendZonalDisk(ctx context.Context, call job.Call, id *string) (*compute.Operation, error) {
	project, zone, name := call.Target.Project, call.Target.Location, call.Target.Name
	switch call.Verb {
	case job.Insert:
		return c.disks.Insert(ctx, &computepb.InsertDiskRequest{Project: project, Zone: zone, RequestId: id})
	case job.Delete:
		return c.disks.Delete(ctx, &computepb.DeleteDiskRequest{
			Project: project, Zone: zone, Disk: name, RequestId: id})
	case job.Update:
		return c.disks.Update(ctx, &computepb.UpdateDiskRequest{
			Project: project, Zone: zone, Disk: name, RequestId: id, UpdateMask: &call.Part})
	case job.Resize:
		return c.disks.Resize(ctx, &computepb.ResizeDiskRequest{
			Project: project, Zone: zone, Disk: name, RequestId: id})
	case job.SetLabels:
		return c.disks.SetLabels(ctx, &computepb.SetLabelsDiskRequest{
			Project: project, Zone: zone, Resource: name, RequestId: id})
	case job.AddResourcePolicies:
		return c.disks.AddResourcePolicies(ctx, &computepb.AddResourcePoliciesDiskRequest{
			Project: project, Zone: zone, Disk: name, RequestId: id})
	case job.RemoveResourcePolicies:
		return c.disks.RemoveResourcePolicies(ctx, &computepb.RemoveResourcePoliciesDiskRequest{
			Project: project, Zone: zone, Disk: name, RequestId: id})
	default:
		return nil, unsupported(string(call.Verb), call.Target)
	}
}

func (c *Client) sendRegionalDisk(ctx context.Context, call job.Call, id *string) (*compute.Operation, error) {
	project, region, name := call.Target.Project, call.Target.Location, call.Target.Name
	switch call.Verb {
	case job.Insert:
		return c.regionDisks.Insert(ctx, &computepb.InsertRegionDiskRequest{Project: project, Region: region, RequestId: id})
	case job.Delete:
		return c.regionDisks.Delete(ctx, &computepb.DeleteRegionDiskRequest{
			Project: project, Region: region, Disk: name, RequestId: id})
	case job.Update:
		return c.regionDisks.Update(ctx, &computepb.UpdateRegionDiskRequest{
			Project: project, Region: region, Disk: name, RequestId: id, UpdateMask: &call.Part})
	case job.Resize:
		return c.regionDisks.Resize(ctx, &computepb.ResizeRegionDiskRequest{
			Project: project, Region: region, Disk: name, RequestId: id})
	case job.SetLabels:
		return c.regionDisks.SetLabels(ctx, &computepb.SetLabelsRegionDiskRequest{
			Project: project, Region: region, Resource: name, RequestId: id})
	case job.AddResourcePolicies:
		return c.regionDisks.AddResourcePolicies(ctx, &computepb.AddResourcePoliciesRegionDiskRequest{
			Project: project, Region: region, Disk: name, RequestId: id})
	case job.RemoveResourcePolicies:
		return c.regionDisks.RemoveResourcePolicies(ctx, &computepb.RemoveResourcePoliciesRegionDiskRequest{
			Project: project, Region: region, Disk: name, RequestId: id})
	default:
		return nil, unsupported(string(call.Verb), call.Target)
	}
}
