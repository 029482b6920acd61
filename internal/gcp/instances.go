package gcp

import (
	"context"
	"iter"

	compute "cloud.google.com/go/compute/apiv1"
	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan"
)

// Instance reads a VM.
func (c *Client) Instance(ctx context.Context, l plan.Link) (*computepb.Instance, error) {
	return get(ctx, c.instances.Get, &computepb.GetInstanceRequest{Project: l.Project, Zone: l.Location, Instance: l.Name})
}

// Instances lists the VMs of a zone that match a filter in Google's syntax.
func (c *Client) Instances(ctx context.Context, project, zone, filter string) ([]*computepb.Instance, error) {
	return list(ctx, c.instances.List, &computepb.ListInstancesRequest{Project: project, Zone: zone, Filter: &filter})
}

// SerialOutput returns up to the last limit bytes of a VM's serial console.
func (c *Client) SerialOutput(ctx context.Context, l plan.Link, limit int64) (string, error) {
	output, err := get(ctx, c.instances.GetSerialPortOutput, &computepb.GetSerialPortOutputInstanceRequest{
		Project: l.Project, Zone: l.Location, Instance: l.Name, Start: new(-limit)})
	return output.GetContents(), err
}

// InstancesAs lists a project's VMs in every zone, and keeps only what convert makes of each, so that a large project
// takes little memory.
func InstancesAs[T any](ctx context.Context, c *Client, project string, convert func(*computepb.Instance) T) (Aggregated[T], error) {
	convertAll := func(scope *computepb.InstancesScopedList) (items []T) {
		for _, vm := range scope.GetInstances() {
			items = append(items, convert(vm))
		}
		return items
	}
	return aggregate(ctx, convertAll, func() (iter.Seq2[compute.InstancesScopedListPair, error], *any) {
		it := c.instances.AggregatedList(ctx, &computepb.AggregatedListInstancesRequest{Project: project})
		return it.All(), &it.Response
	})
}

// Addresses lists the static addresses of a region.
func (c *Client) Addresses(ctx context.Context, project, region string) ([]*computepb.Address, error) {
	return list(ctx, c.addresses.List, &computepb.ListAddressesRequest{Project: project, Region: region})
}

// PolicyVersion is the IAM policy format that has conditions. An older one would drop them when written back.
const PolicyVersion int32 = 3

// Policy reads a VM's IAM policy.
func (c *Client) Policy(ctx context.Context, l plan.Link) (*computepb.Policy, error) {
	return get(ctx, c.instances.GetIamPolicy, &computepb.GetIamPolicyInstanceRequest{
		Project: l.Project, Zone: l.Location, Resource: l.Name, OptionsRequestedPolicyVersion: new(PolicyVersion)})
}

// InstanceGroup reads an unmanaged instance group.
func (c *Client) InstanceGroup(ctx context.Context, l plan.Link) (*computepb.InstanceGroup, error) {
	return get(ctx, c.instanceGroups.Get, &computepb.GetInstanceGroupRequest{Project: l.Project, Zone: l.Location, InstanceGroup: l.Name})
}

// InstanceGroupVMs lists the VMs in an unmanaged instance group, whether or not they run.
func (c *Client) InstanceGroupVMs(ctx context.Context, l plan.Link) (vms []plan.Link, err error) {
	members, err := list(ctx, c.instanceGroups.ListInstances, &computepb.ListInstancesInstanceGroupsRequest{Project: l.Project, Zone: l.Location, InstanceGroup: l.Name,
		InstanceGroupsListInstancesRequestResource: &computepb.InstanceGroupsListInstancesRequest{InstanceState: new("ALL")}})
	for _, member := range members {
		vms = append(vms, plan.LinkOf(member.GetInstance()))
	}
	return vms, err
}
