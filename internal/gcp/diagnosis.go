package gcp

import (
	"context"
	"fmt"
	"iter"

	compute "cloud.google.com/go/compute/apiv1"
	"cloud.google.com/go/compute/apiv1/computepb"
)

// The types of the operations that Google records when it takes a VM back, and when a group repairs one.
const (
	Preemption = "compute.instances.preempted"
	Repair     = "compute.instances.repair.recreateInstance"
)

// PreemptionsAndRepairs lists those two kinds of operation in a zone, as far back as Google keeps them.
func (c *Client) PreemptionsAndRepairs(ctx context.Context, project, zone string) ([]*computepb.Operation, error) {
	filter := fmt.Sprintf("(operationType = %q) OR (operationType = %q)", Preemption, Repair)
	return list(ctx, func() iter.Seq2[*computepb.Operation, error] {
		return c.zoneOperations.List(ctx, &computepb.ListZoneOperationsRequest{Project: project, Zone: zone, Filter: &filter}).All()
	})
}

// MachineTypeByZone lists a predefined machine type once for each zone that offers it.
func (c *Client) MachineTypeByZone(ctx context.Context, project, name string) (Aggregated[*computepb.MachineType], error) {
	filter := fmt.Sprintf("name = %q", name)
	return aggregate(ctx, func() scoped[compute.MachineTypesScopedListPair] {
		it := c.machineTypes.AggregatedList(ctx, &computepb.AggregatedListMachineTypesRequest{Project: project, Filter: &filter})
		return scoped[compute.MachineTypesScopedListPair]{it.All(), &it.Response}
	}, func(pair compute.MachineTypesScopedListPair) (string, []*computepb.MachineType, string) {
		return pair.Key, pair.Value.GetMachineTypes(), pair.Value.GetWarning().GetCode()
	})
}
