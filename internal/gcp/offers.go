package gcp

import (
	"context"
	"errors"
	"iter"
	"net/http"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan"
)

// Project reads a project's global quotas and default service account.
func (c *Client) Project(ctx context.Context, project string) (*computepb.Project, error) {
	found, err := read(ctx, func() (*computepb.Project, error) {
		return c.projects.Get(ctx, &computepb.GetProjectRequest{Project: project}, once)
	})
	if number, ok := strings.CutSuffix(found.GetDefaultServiceAccount(), "-compute@developer.gserviceaccount.com"); ok {
		c.numbers.Store(project, number)
	}
	return found, err
}

// Region reads a region's zones and quotas.
func (c *Client) Region(ctx context.Context, project, region string) (*computepb.Region, error) {
	return read(ctx, func() (*computepb.Region, error) {
		return c.regions.Get(ctx, &computepb.GetRegionRequest{Project: project, Region: region}, once)
	})
}

// Zones lists the zones open to a project.
func (c *Client) Zones(ctx context.Context, project string) ([]*computepb.Zone, error) {
	return list(ctx, func() iter.Seq2[*computepb.Zone, error] {
		return c.zones.List(ctx, &computepb.ListZonesRequest{Project: project}).All()
	})
}

// MachineTypes lists the predefined machine types of a zone.
func (c *Client) MachineTypes(ctx context.Context, project, zone string) ([]*computepb.MachineType, error) {
	return list(ctx, func() iter.Seq2[*computepb.MachineType, error] {
		return c.machineTypes.List(ctx, &computepb.ListMachineTypesRequest{Project: project, Zone: zone}).All()
	})
}

// DiskTypes lists the disk types of a zone.
func (c *Client) DiskTypes(ctx context.Context, project, zone string) ([]*computepb.DiskType, error) {
	return list(ctx, func() iter.Seq2[*computepb.DiskType, error] {
		return c.diskTypes.List(ctx, &computepb.ListDiskTypesRequest{Project: project, Zone: zone}).All()
	})
}

// Accelerators lists the accelerator types of a zone.
func (c *Client) Accelerators(ctx context.Context, project, zone string) ([]*computepb.AcceleratorType, error) {
	return list(ctx, func() iter.Seq2[*computepb.AcceleratorType, error] {
		return c.accelerators.List(ctx, &computepb.ListAcceleratorTypesRequest{Project: project, Zone: zone}).All()
	})
}

// Image reads an image, or the newest of a family that is not deprecated.
func (c *Client) Image(ctx context.Context, l plan.Link) (*computepb.Image, error) {
	return read(ctx, func() (*computepb.Image, error) {
		if family, ok := strings.CutPrefix(l.Name, "family/"); ok {
			return c.images.GetFromFamily(ctx, &computepb.GetFromFamilyImageRequest{Project: l.Project, Family: family}, once)
		}
		return c.images.Get(ctx, &computepb.GetImageRequest{Project: l.Project, Image: l.Name}, once)
	})
}

// Images lists one project's images, deprecated ones included.
func (c *Client) Images(ctx context.Context, project string) ([]*computepb.Image, error) {
	return list(ctx, func() iter.Seq2[*computepb.Image, error] {
		return c.images.List(ctx, &computepb.ListImagesRequest{Project: project}).All()
	})
}

// Disk reads a zonal or regional disk.
func (c *Client) Disk(ctx context.Context, l plan.Link) (*computepb.Disk, error) {
	return read(ctx, func() (*computepb.Disk, error) {
		if l.Regional() {
			return c.regionDisks.Get(ctx, &computepb.GetRegionDiskRequest{Project: l.Project, Region: l.Location, Disk: l.Name}, once)
		}
		return c.disks.Get(ctx, &computepb.GetDiskRequest{Project: l.Project, Zone: l.Location, Disk: l.Name}, once)
	})
}

// Disks lists the disks of a zone.
func (c *Client) Disks(ctx context.Context, project, zone string) ([]*computepb.Disk, error) {
	return list(ctx, func() iter.Seq2[*computepb.Disk, error] {
		return c.disks.List(ctx, &computepb.ListDisksRequest{Project: project, Zone: zone}).All()
	})
}

// Networks lists a project's networks.
func (c *Client) Networks(ctx context.Context, project string) ([]*computepb.Network, error) {
	return list(ctx, func() iter.Seq2[*computepb.Network, error] {
		return c.networks.List(ctx, &computepb.ListNetworksRequest{Project: project}).All()
	})
}

// Subnetwork reads a subnet, which may be in a Shared VPC's host project.
func (c *Client) Subnetwork(ctx context.Context, l plan.Link) (*computepb.Subnetwork, error) {
	return read(ctx, func() (*computepb.Subnetwork, error) {
		return c.subnetworks.Get(ctx, &computepb.GetSubnetworkRequest{Project: l.Project, Region: l.Location, Subnetwork: l.Name}, once)
	})
}

// Subnetworks lists a project's subnets in a region.
func (c *Client) Subnetworks(ctx context.Context, project, region string) ([]*computepb.Subnetwork, error) {
	return list(ctx, func() iter.Seq2[*computepb.Subnetwork, error] {
		return c.subnetworks.List(ctx, &computepb.ListSubnetworksRequest{Project: project, Region: region}).All()
	})
}

// SharedSubnetworks lists the subnets of a project's Shared VPC that the caller may put VMs in, in every region. A project
// that has no host has none.
func (c *Client) SharedSubnetworks(ctx context.Context, project string) ([]*computepb.UsableSubnetwork, error) {
	host, err := read(ctx, func() (string, error) {
		host, err := c.projects.GetXpnHost(ctx, &computepb.GetXpnHostProjectRequest{Project: project}, once)
		if empty, ok := errors.AsType[*Error](err); ok && empty.Status == http.StatusNoContent {
			return "", nil
		}
		return host.GetName(), err
	})
	if host == "" {
		return nil, err
	}
	usable, err := list(ctx, func() iter.Seq2[*computepb.UsableSubnetwork, error] {
		return c.subnetworks.ListUsable(ctx, &computepb.ListUsableSubnetworksRequest{Project: host, ServiceProject: &project}).All()
	})
	// The other purposes keep a subnet for proxies, NAT and the like.
	return slices.DeleteFunc(usable, func(subnet *computepb.UsableSubnetwork) bool {
		return !slices.Contains([]string{"", "PRIVATE", "PRIVATE_RFC_1918"}, subnet.GetPurpose())
	}), err
}

// Firewalls lists a project's VPC firewall rules.
func (c *Client) Firewalls(ctx context.Context, project string) ([]*computepb.Firewall, error) {
	return list(ctx, func() iter.Seq2[*computepb.Firewall, error] {
		return c.firewalls.List(ctx, &computepb.ListFirewallsRequest{Project: project}).All()
	})
}

// ResourcePolicy reads a snapshot schedule, a start and stop schedule, or another resource policy.
func (c *Client) ResourcePolicy(ctx context.Context, l plan.Link) (*computepb.ResourcePolicy, error) {
	return read(ctx, func() (*computepb.ResourcePolicy, error) {
		return c.policies.Get(ctx, &computepb.GetResourcePolicyRequest{Project: l.Project, Region: l.Location, ResourcePolicy: l.Name}, once)
	})
}

// Reservation reads a reservation of machines.
func (c *Client) Reservation(ctx context.Context, l plan.Link) (*computepb.Reservation, error) {
	return read(ctx, func() (*computepb.Reservation, error) {
		return c.reservations.Get(ctx, &computepb.GetReservationRequest{Project: l.Project, Zone: l.Location, Reservation: l.Name}, once)
	})
}
