package gcp

import (
	"context"
	"iter"
	"slices"
	"sync/atomic"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan"
)

// Instance reads a VM.
func (c *Client) Instance(ctx context.Context, l plan.Link) (*computepb.Instance, error) {
	return read(ctx, func() (*computepb.Instance, error) {
		return c.instances.Get(ctx, &computepb.GetInstanceRequest{Project: l.Project, Zone: l.Location, Instance: l.Name}, once)
	})
}

// Instances lists the VMs of a zone that match a filter in Google's syntax.
func (c *Client) Instances(ctx context.Context, project, zone, filter string) ([]*computepb.Instance, error) {
	return list(ctx, func() iter.Seq2[*computepb.Instance, error] {
		return c.instances.List(ctx, &computepb.ListInstancesRequest{Project: project, Zone: zone, Filter: &filter}).All()
	})
}

// SerialOutput returns up to the last limit bytes of a VM's serial console.
func (c *Client) SerialOutput(ctx context.Context, l plan.Link, limit int64) (string, error) {
	output, err := read(ctx, func() (*computepb.SerialPortOutput, error) {
		return c.instances.GetSerialPortOutput(ctx, &computepb.GetSerialPortOutputInstanceRequest{
			Project: l.Project, Zone: l.Location, Instance: l.Name, Start: new(-limit)}, once)
	})
	return output.GetContents(), err
}

// InstancesWhere lists those of a project's VMs, in every zone, that pass a test. The others are only counted, page by
// page, so a large project takes little memory.
func (c *Client) InstancesWhere(ctx context.Context, project string, test func(*computepb.Instance) bool) (Aggregated[*computepb.Instance], int, error) {
	var total atomic.Int64
	passed, err := aggregate(ctx, func() scoped[instancePair] {
		it := c.instances.AggregatedList(ctx, &computepb.AggregatedListInstancesRequest{Project: project})
		return scoped[instancePair]{it.All(), &it.Response}
	}, func(pair instancePair) (string, []*computepb.Instance, string) {
		total.Add(int64(len(pair.Value.GetInstances())))
		return pair.Key, slices.DeleteFunc(pair.Value.GetInstances(), func(vm *computepb.Instance) bool { return !test(vm) }), pair.Value.GetWarning().GetCode()
	})
	return passed, int(total.Load()), err
}

// Addresses lists the static addresses of a region.
func (c *Client) Addresses(ctx context.Context, project, region string) ([]*computepb.Address, error) {
	return list(ctx, func() iter.Seq2[*computepb.Address, error] {
		return c.addresses.List(ctx, &computepb.ListAddressesRequest{Project: project, Region: region}).All()
	})
}

// PolicyVersion is the IAM policy format that has conditions. An older one would drop them when written back.
const PolicyVersion int32 = 3

// Policy reads a VM's IAM policy.
func (c *Client) Policy(ctx context.Context, l plan.Link) (*computepb.Policy, error) {
	return read(ctx, func() (*computepb.Policy, error) {
		return c.instances.GetIamPolicy(ctx, &computepb.GetIamPolicyInstanceRequest{
			Project: l.Project, Zone: l.Location, Resource: l.Name, OptionsRequestedPolicyVersion: new(PolicyVersion)}, once)
	})
}

// InstanceGroup reads an unmanaged instance group.
func (c *Client) InstanceGroup(ctx context.Context, l plan.Link) (*computepb.InstanceGroup, error) {
	return read(ctx, func() (*computepb.InstanceGroup, error) {
		return c.instanceGroups.Get(ctx, &computepb.GetInstanceGroupRequest{Project: l.Project, Zone: l.Location, InstanceGroup: l.Name}, once)
	})
}
