package gcp

import (
	"context"
	"iter"

	compute "cloud.google.com/go/compute/apiv1"
	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan"
)

// Reservations lists a project's reservations in every zone.
func (c *Client) Reservations(ctx context.Context, project string) (Aggregated[*computepb.Reservation], error) {
	return aggregate(ctx, func() scoped[compute.ReservationsScopedListPair] {
		it := c.reservations.AggregatedList(ctx, &computepb.AggregatedListReservationsRequest{Project: project})
		return scoped[compute.ReservationsScopedListPair]{it.All(), &it.Response}
	}, func(pair compute.ReservationsScopedListPair) (string, []*computepb.Reservation, string) {
		return pair.Key, pair.Value.GetReservations(), pair.Value.GetWarning().GetCode()
	})
}

// CapacityAdvice asks how likely Spot VMs are to be had in a region.
func (c *Client) CapacityAdvice(ctx context.Context, project, region string, question *computepb.CapacityAdviceRequest) (*computepb.CapacityAdviceResponse, error) {
	return read(ctx, func() (*computepb.CapacityAdviceResponse, error) {
		return c.advice.Capacity(ctx, &computepb.CapacityAdviceRpcRequest{Project: project, Region: region, CapacityAdviceRequestResource: question}, once)
	})
}

// ResizeRequests lists a group's resize requests, those that have ended included.
func (c *Client) ResizeRequests(ctx context.Context, l plan.Link) ([]*computepb.InstanceGroupManagerResizeRequest, error) {
	return list(ctx, func() iter.Seq2[*computepb.InstanceGroupManagerResizeRequest, error] {
		if l.Zonal() {
			return c.resizes.List(ctx, &computepb.ListInstanceGroupManagerResizeRequestsRequest{
				Project: l.Project, Zone: l.Location, InstanceGroupManager: l.Name}).All()
		}
		return c.regionResizes.List(ctx, &computepb.ListRegionInstanceGroupManagerResizeRequestsRequest{
			Project: l.Project, Region: l.Location, InstanceGroupManager: l.Name}).All()
	})
}
