package gcp

import (
	"context"
	"fmt"
	"iter"
	"time"

	compute "cloud.google.com/go/compute/apiv1"
	"cloud.google.com/go/compute/apiv1/computepb"
)

// The types of the operations that Google records when it takes a VM back, and when a group repairs one.
const (
	Preemption = "compute.instances.preempted"
	Repair     = "compute.instances.repair.recreateInstance"
)

const incidentFilter = `(operationType = "` + Preemption + `") OR (operationType = "` + Repair + `")`

// pacificWinter is the offset in which a time is never later, as text, than in Google's own timestamps.
var pacificWinter = time.FixedZone("", -8*60*60)

// PreemptionsAndRepairsSince lists those two kinds of operation in every zone. Older ones may be among them.
func (c *Client) PreemptionsAndRepairsSince(ctx context.Context, project string, since time.Time) (Aggregated[*computepb.Operation], error) {
	found, err := c.operations(ctx, project, fmt.Sprintf("%s AND (insertTime > %q)", incidentFilter, since.In(pacificWinter).Format(time.RFC3339)))
	if ClassOf(err) == Invalid { // Google's reference has the operator, and does not say that it takes a time
		return c.operations(ctx, project, incidentFilter)
	}
	return found, err
}

// GroupOperations lists the operations on a project's groups, as far back as Google keeps them. Each names who asked.
func (c *Client) GroupOperations(ctx context.Context, project string) (Aggregated[*computepb.Operation], error) {
	return c.operations(ctx, project, "targetLink eq .*/instanceGroupManagers/.*")
}

// StoppedInstances lists a project's VMs that do not run.
func (c *Client) StoppedInstances(ctx context.Context, project string) (Aggregated[*computepb.Instance], error) {
	return aggregate(ctx, (*computepb.InstancesScopedList).GetInstances, func() (iter.Seq2[compute.InstancesScopedListPair, error], *any) {
		it := c.instances.AggregatedList(ctx, &computepb.AggregatedListInstancesRequest{Project: project, Filter: new("status != RUNNING")})
		return it.All(), &it.Response
	})
}

// PreemptionsAndRepairs lists those two kinds of operation in a zone, as far back as Google keeps them.
func (c *Client) PreemptionsAndRepairs(ctx context.Context, project, zone string) ([]*computepb.Operation, error) {
	return list(ctx, c.zoneOperations.List, &computepb.ListZoneOperationsRequest{Project: project, Zone: zone, Filter: new(incidentFilter)})
}

// MachineTypeByZone lists a predefined machine type once for each zone that offers it.
func (c *Client) MachineTypeByZone(ctx context.Context, project, name string) (Aggregated[*computepb.MachineType], error) {
	filter := fmt.Sprintf("name = %q", name)
	return aggregate(ctx, (*computepb.MachineTypesScopedList).GetMachineTypes, func() (iter.Seq2[compute.MachineTypesScopedListPair, error], *any) {
		it := c.machineTypes.AggregatedList(ctx, &computepb.AggregatedListMachineTypesRequest{Project: project, Filter: &filter})
		return it.All(), &it.Response
	})
}
