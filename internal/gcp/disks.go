package gcp

import (
	"context"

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
	return aggregate(ctx, func() scoped[compute.DisksScopedListPair] {
		it := c.disks.AggregatedList(ctx, &computepb.AggregatedListDisksRequest{Project: project})
		return scoped[compute.DisksScopedListPair]{it.All(), &it.Response}
	}, func(pair compute.DisksScopedListPair) (string, []DiskSource, string) {
		var sources []DiskSource
		for _, disk := range pair.Value.GetDisks() {
			sources = append(sources, DiskSource{plan.LinkOf(disk.GetSelfLink()), plan.LinkOf(disk.GetSourceImage()), disk.GetSourceImageId()})
		}
		return pair.Key, sources, pair.Value.GetWarning().GetCode()
	})
}
