package gcp

import (
	"context"
	"iter"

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
