package gcp

import (
	"context"
	"iter"
	"slices"
	"sync/atomic"

	compute "cloud.google.com/go/compute/apiv1"
	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/job"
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

func (c *Client) setPolicy(ctx context.Context, l plan.Link) (Operation, error) {
	_, err := c.instances.SetIamPolicy(ctx, &computepb.SetIamPolicyInstanceRequest{Project: l.Project, Zone: l.Location, Resource: l.Name})
	return Operation{Done: true}, classify(err)
}

// InstanceGroup reads an unmanaged instance group.
func (c *Client) InstanceGroup(ctx context.Context, l plan.Link) (*computepb.InstanceGroup, error) {
	return read(ctx, func() (*computepb.InstanceGroup, error) {
		return c.instanceGroups.Get(ctx, &computepb.GetInstanceGroupRequest{Project: l.Project, Zone: l.Location, InstanceGroup: l.Name}, once)
	})
}

// sendInstance never lets an update restart the VM: a job stops it in a step of its own, with the user's leave.
func (c *Client) sendInstance(ctx context.Context, call job.Call, id *string) (*compute.Operation, error) {
	project, zone, name := call.Target.Project, call.Target.Location, call.Target.Name
	switch call.Verb {
	case job.Insert:
		return c.instances.Insert(ctx, &computepb.InsertInstanceRequest{Project: project, Zone: zone, RequestId: id})
	case job.Delete:
		return c.instances.Delete(ctx, &computepb.DeleteInstanceRequest{
			Project: project, Zone: zone, Instance: name, RequestId: id})
	case job.Update:
		return c.instances.Update(ctx, &computepb.UpdateInstanceRequest{
			Project: project, Zone: zone, Instance: name, RequestId: id,
			MostDisruptiveAllowedAction: new("REFRESH")})
	case job.StartVM:
		return c.instances.Start(ctx, &computepb.StartInstanceRequest{
			Project: project, Zone: zone, Instance: name, RequestId: id})
	case job.StopVM:
		return c.instances.Stop(ctx, &computepb.StopInstanceRequest{
			Project: project, Zone: zone, Instance: name, RequestId: id, DiscardLocalSsd: &call.On})
	case job.SetLabels:
		return c.instances.SetLabels(ctx, &computepb.SetLabelsInstanceRequest{
			Project: project, Zone: zone, Instance: name, RequestId: id})
	case job.SetMetadata:
		return c.instances.SetMetadata(ctx, &computepb.SetMetadataInstanceRequest{
			Project: project, Zone: zone, Instance: name, RequestId: id})
	case job.SetTags:
		return c.instances.SetTags(ctx, &computepb.SetTagsInstanceRequest{
			Project: project, Zone: zone, Instance: name, RequestId: id})
	case job.SetScheduling:
		return c.instances.SetScheduling(ctx, &computepb.SetSchedulingInstanceRequest{
			Project: project, Zone: zone, Instance: name, RequestId: id})
	case job.SetDeletionProtection:
		return c.instances.SetDeletionProtection(ctx, &computepb.SetDeletionProtectionInstanceRequest{
			Project: project, Zone: zone, Resource: name, RequestId: id, DeletionProtection: &call.On})
	case job.AttachDisk:
		return c.instances.AttachDisk(ctx, &computepb.AttachDiskInstanceRequest{
			Project: project, Zone: zone, Instance: name, RequestId: id})
	case job.DetachDisk:
		return c.instances.DetachDisk(ctx, &computepb.DetachDiskInstanceRequest{
			Project: project, Zone: zone, Instance: name, RequestId: id, DeviceName: call.Part})
	case job.SetDiskAutoDelete:
		return c.instances.SetDiskAutoDelete(ctx, &computepb.SetDiskAutoDeleteInstanceRequest{
			Project: project, Zone: zone, Instance: name, RequestId: id, DeviceName: call.Part, AutoDelete: call.On})
	case job.AddResourcePolicies:
		return c.instances.AddResourcePolicies(ctx, &computepb.AddResourcePoliciesInstanceRequest{
			Project: project, Zone: zone, Instance: name, RequestId: id})
	case job.RemoveResourcePolicies:
		return c.instances.RemoveResourcePolicies(ctx, &computepb.RemoveResourcePoliciesInstanceRequest{
			Project: project, Zone: zone, Instance: name, RequestId: id})
	case job.AddAccessConfig:
		return c.instances.AddAccessConfig(ctx, &computepb.AddAccessConfigInstanceRequest{
			Project: project, Zone: zone, Instance: name, RequestId: id, NetworkInterface: call.Interface})
	case job.DeleteAccessConfig:
		return c.instances.DeleteAccessConfig(ctx, &computepb.DeleteAccessConfigInstanceRequest{
			Project: project, Zone: zone, Instance: name, RequestId: id, NetworkInterface: call.Interface, AccessConfig: call.Part})
	case job.UpdateNetworkInterface:
		return c.instances.UpdateNetworkInterface(ctx, &computepb.UpdateNetworkInterfaceInstanceRequest{
			Project: project, Zone: zone, Instance: name, RequestId: id, NetworkInterface: call.Interface})
	default:
		return nil, unsupported(string(call.Verb), call.Target)
	}
}

func (c *Client) sendInstanceGroup(ctx context.Context, call job.Call, id *string) (*compute.Operation, error) {
	project, zone, name := call.Target.Project, call.Target.Location, call.Target.Name
	switch call.Verb {
	case job.Insert:
		return c.instanceGroups.Insert(ctx, &computepb.InsertInstanceGroupRequest{Project: project, Zone: zone, RequestId: id})
	case job.Delete:
		return c.instanceGroups.Delete(ctx, &computepb.DeleteInstanceGroupRequest{
			Project: project, Zone: zone, InstanceGroup: name, RequestId: id})
	case job.AddInstances:
		return c.instanceGroups.AddInstances(ctx, &computepb.AddInstancesInstanceGroupRequest{
			Project: project, Zone: zone, InstanceGroup: name, RequestId: id})
	case job.SetNamedPorts:
		return c.instanceGroups.SetNamedPorts(ctx, &computepb.SetNamedPortsInstanceGroupRequest{
			Project: project, Zone: zone, InstanceGroup: name, RequestId: id})
	default:
		return nil, unsupported(string(call.Verb), call.Target)
	}
}
