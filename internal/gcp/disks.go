package gcp

import (
	"context"
	"iter"

	compute "cloud.google.com/go/compute/apiv1"
	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan"
)

// DiskSource is the image that a disk was made from.
type DiskSource struct {
	Disk plan.Link
	// Image is zero once the image has been deleted. ImageID stays, and is empty for a disk that no image filled.
	Image   plan.Link
	ImageID string
}

// DiskSources lists the source of each of a project's disks, in every zone and region. It keeps nothing else of them, so
// a large project takes little memory.
func (c *Client) DiskSources(ctx context.Context, project string) (Aggregated[DiskSource], error) {
	sourcesIn := func(scope *computepb.DisksScopedList) (sources []DiskSource) {
		for _, disk := range scope.GetDisks() {
			sources = append(sources, DiskSource{plan.LinkOf(disk.GetSelfLink()), plan.LinkOf(disk.GetSourceImage()), disk.GetSourceImageId()})
		}
		return sources
	}
	return aggregate(ctx, sourcesIn, func() (iter.Seq2[compute.DisksScopedListPair, error], *any) {
		it := c.disks.AggregatedList(ctx, &computepb.AggregatedListDisksRequest{Project: project})
		return it.All(), &it.Response
	})
}
