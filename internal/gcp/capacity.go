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
	return aggregate(ctx, (*computepb.ReservationsScopedList).GetReservations, func() (iter.Seq2[compute.ReservationsScopedListPair, error], *any) {
		it := c.reservations.AggregatedList(ctx, &computepb.AggregatedListReservationsRequest{Project: project})
		return it.All(), &it.Response
	})
}

// CapacityAdvice asks how likely Spot VMs are to be had in a region.
func (c *Client) CapacityAdvice(ctx context.Context, project, region string, question *computepb.CapacityAdviceRequest) (*computepb.CapacityAdviceResponse, error) {
	return get(ctx, c.advice.Capacity, &computepb.CapacityAdviceRpcRequest{Project: project, Region: region, CapacityAdviceRequestResource: question})
}

// ResizeRequests lists a group's resize requests, those that have ended included.
func (c *Client) ResizeRequests(ctx context.Context, l plan.Link) ([]*computepb.InstanceGroupManagerResizeRequest, error) {
	if l.Zonal() {
		return list(ctx, c.resizes.List, &computepb.ListInstanceGroupManagerResizeRequestsRequest{
			Project: l.Project, Zone: l.Location, InstanceGroupManager: l.Name})
	}
	return list(ctx, c.regionResizes.List, &computepb.ListRegionInstanceGroupManagerResizeRequestsRequest{
		Project: l.Project, Region: l.Location, InstanceGroupManager: l.Name})
}
