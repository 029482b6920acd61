package lookup

import (
	"cmp"
	"context"
	"slices"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"
	"cloud.google.com/go/container/apiv1/containerpb"

	"drover/internal/plan"
)

type named interface{ GetName() string }

// listing is one of Google's lists, sorted by name and keyed by it.
type listing[T named] struct {
	items  []T
	byName map[string]T
}

func list[T named](ctx context.Context, c *Cache, key string, keep time.Duration, ask func(context.Context) ([]T, error)) (listing[T], error) {
	return cached(ctx, c, key, keep, func(ctx context.Context) (listing[T], error) {
		items, err := ask(ctx)
		slices.SortFunc(items, func(a, b T) int { return cmp.Compare(a.GetName(), b.GetName()) })
		byName := make(map[string]T, len(items))
		for _, item := range items {
			byName[item.GetName()] = item
		}
		return listing[T]{items, byName}, err
	})
}

func inProject[T named](ctx context.Context, c *Cache, what, project string, keep time.Duration,
	ask func(context.Context, string) ([]T, error),
) (listing[T], error) {
	return list(ctx, c, what+" "+project, keep, func(ctx context.Context) ([]T, error) { return ask(ctx, project) })
}

func inLocation[T named](ctx context.Context, c *Cache, what, project, location string, keep time.Duration,
	ask func(context.Context, string, string) ([]T, error),
) (listing[T], error) {
	return list(ctx, c, what+" "+project+" "+location, keep, func(ctx context.Context) ([]T, error) { return ask(ctx, project, location) })
}

func items[T named](l listing[T], err error) ([]T, error) { return l.items, err }

func byLink[T any](ctx context.Context, c *Cache, link plan.Link, keep time.Duration, ask func(context.Context, plan.Link) (T, error)) (T, error) {
	return cached(ctx, c, link.String(), keep, func(ctx context.Context) (T, error) { return ask(ctx, link) })
}

// Zones lists the zones open to a project. Like every list here, it is sorted by name.
func (c *Cache) Zones(ctx context.Context, project string) ([]*computepb.Zone, error) {
	return items(inProject(ctx, c, "zones", project, keepOffers, c.cloud.Zones))
}

func (c *Cache) machineTypes(ctx context.Context, project, zone string) (listing[*computepb.MachineType], error) {
	return inLocation(ctx, c, "machine types", project, zone, keepOffers, c.cloud.MachineTypes)
}

func (c *Cache) diskTypes(ctx context.Context, project, zone string) (listing[*computepb.DiskType], error) {
	return inLocation(ctx, c, "disk types", project, zone, keepOffers, c.cloud.DiskTypes)
}

func (c *Cache) accelerators(ctx context.Context, project, zone string) (listing[*computepb.AcceleratorType], error) {
	return inLocation(ctx, c, "accelerators", project, zone, keepOffers, c.cloud.Accelerators)
}

// Images lists one project's images, deprecated ones included.
func (c *Cache) Images(ctx context.Context, project string) ([]*computepb.Image, error) {
	return items(inProject(ctx, c, "images", project, keepProject, c.cloud.Images))
}

// Image reads an image, or the newest of a family.
func (c *Cache) Image(ctx context.Context, link plan.Link) (*computepb.Image, error) {
	if link.Family() != "" {
		return byLink(ctx, c, link, keepFamily, c.cloud.Image)
	}
	return byLink(ctx, c, link, keepImages, c.cloud.Image)
}

// Disks lists the disks of a zone.
func (c *Cache) Disks(ctx context.Context, project, zone string) ([]*computepb.Disk, error) {
	return items(inLocation(ctx, c, "disks", project, zone, keepProject, c.cloud.Disks))
}

// Networks lists a project's networks.
func (c *Cache) Networks(ctx context.Context, project string) ([]*computepb.Network, error) {
	return items(inProject(ctx, c, "networks", project, keepProject, c.cloud.Networks))
}

// Subnetworks lists a project's subnets in a region.
func (c *Cache) Subnetworks(ctx context.Context, project, region string) ([]*computepb.Subnetwork, error) {
	return items(inLocation(ctx, c, "subnets", project, region, keepProject, c.cloud.Subnetworks))
}

// SharedSubnetworks lists the subnets of a project's Shared VPC that Drover may use in a region, in Google's order.
func (c *Cache) SharedSubnetworks(ctx context.Context, project, region string) ([]*computepb.UsableSubnetwork, error) {
	all, err := cached(ctx, c, "shared subnets "+project, keepProject, func(ctx context.Context) ([]*computepb.UsableSubnetwork, error) {
		return c.cloud.SharedSubnetworks(ctx, project)
	})
	return slices.DeleteFunc(slices.Clone(all), func(subnet *computepb.UsableSubnetwork) bool {
		return plan.LinkOf(subnet.GetSubnetwork()).Location != region
	}), err
}

// Clusters lists a project's GKE clusters in every location.
func (c *Cache) Clusters(ctx context.Context, project string) ([]*containerpb.Cluster, error) {
	return items(inProject(ctx, c, "clusters", project, keepProject, func(ctx context.Context, project string) ([]*containerpb.Cluster, error) {
		all, err := c.cloud.Clusters(ctx, project)
		return all.Items, err
	}))
}

// Firewalls lists a project's VPC firewall rules.
func (c *Cache) Firewalls(ctx context.Context, project string) ([]*computepb.Firewall, error) {
	return items(inProject(ctx, c, "firewalls", project, keepProject, c.cloud.Firewalls))
}

// BackendServices lists a project's global and regional backend services.
func (c *Cache) BackendServices(ctx context.Context, project string) ([]*computepb.BackendService, error) {
	return items(inProject(ctx, c, "backend services", project, keepProject, func(ctx context.Context, project string) ([]*computepb.BackendService, error) {
		all, err := c.cloud.BackendServices(ctx, project)
		return all.Items, err
	}))
}
