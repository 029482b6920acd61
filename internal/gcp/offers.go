package gcp

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan"
)

// Project reads a project's global quotas and default service account.
func (c *Client) Project(ctx context.Context, project string) (*computepb.Project, error) {
	found, err := get(ctx, c.projects.Get, &computepb.GetProjectRequest{Project: project})
	if number, ok := strings.CutSuffix(found.GetDefaultServiceAccount(), "-compute@developer.gserviceaccount.com"); ok {
		c.numbers.Store(project, number)
	}
	return found, err
}

// Region reads a region's zones and quotas.
func (c *Client) Region(ctx context.Context, project, region string) (*computepb.Region, error) {
	return get(ctx, c.regions.Get, &computepb.GetRegionRequest{Project: project, Region: region})
}

// Zones lists the zones open to a project.
func (c *Client) Zones(ctx context.Context, project string) ([]*computepb.Zone, error) {
	return list(ctx, c.zones.List, &computepb.ListZonesRequest{Project: project})
}

// MachineTypes lists the predefined machine types of a zone.
func (c *Client) MachineTypes(ctx context.Context, project, zone string) ([]*computepb.MachineType, error) {
	return list(ctx, c.machineTypes.List, &computepb.ListMachineTypesRequest{Project: project, Zone: zone})
}

// DiskTypes lists the disk types of a zone.
func (c *Client) DiskTypes(ctx context.Context, project, zone string) ([]*computepb.DiskType, error) {
	return list(ctx, c.diskTypes.List, &computepb.ListDiskTypesRequest{Project: project, Zone: zone})
}

// Accelerators lists the accelerator types of a zone.
func (c *Client) Accelerators(ctx context.Context, project, zone string) ([]*computepb.AcceleratorType, error) {
	return list(ctx, c.accelerators.List, &computepb.ListAcceleratorTypesRequest{Project: project, Zone: zone})
}

// Image reads an image, or the newest of a family that is not deprecated.
func (c *Client) Image(ctx context.Context, l plan.Link) (*computepb.Image, error) {
	if family, ok := strings.CutPrefix(l.Name, "family/"); ok {
		return get(ctx, c.images.GetFromFamily, &computepb.GetFromFamilyImageRequest{Project: l.Project, Family: family})
	}
	return get(ctx, c.images.Get, &computepb.GetImageRequest{Project: l.Project, Image: l.Name})
}

// Images lists one project's images, deprecated ones included.
func (c *Client) Images(ctx context.Context, project string) ([]*computepb.Image, error) {
	return list(ctx, c.images.List, &computepb.ListImagesRequest{Project: project})
}

// Disk reads a zonal or regional disk.
func (c *Client) Disk(ctx context.Context, l plan.Link) (*computepb.Disk, error) {
	if l.Regional() {
		return get(ctx, c.regionDisks.Get, &computepb.GetRegionDiskRequest{Project: l.Project, Region: l.Location, Disk: l.Name})
	}
	return get(ctx, c.disks.Get, &computepb.GetDiskRequest{Project: l.Project, Zone: l.Location, Disk: l.Name})
}

// Disks lists the disks of a zone.
func (c *Client) Disks(ctx context.Context, project, zone string) ([]*computepb.Disk, error) {
	return list(ctx, c.disks.List, &computepb.ListDisksRequest{Project: project, Zone: zone})
}

// Networks lists a project's networks.
func (c *Client) Networks(ctx context.Context, project string) ([]*computepb.Network, error) {
	return list(ctx, c.networks.List, &computepb.ListNetworksRequest{Project: project})
}

// Subnetwork reads a subnet, which may be in a Shared VPC's host project.
func (c *Client) Subnetwork(ctx context.Context, l plan.Link) (*computepb.Subnetwork, error) {
	return get(ctx, c.subnetworks.Get, &computepb.GetSubnetworkRequest{Project: l.Project, Region: l.Location, Subnetwork: l.Name})
}

// Subnetworks lists a project's subnets in a region.
func (c *Client) Subnetworks(ctx context.Context, project, region string) ([]*computepb.Subnetwork, error) {
	return list(ctx, c.subnetworks.List, &computepb.ListSubnetworksRequest{Project: project, Region: region})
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
	usable, err := list(ctx, c.subnetworks.ListUsable, &computepb.ListUsableSubnetworksRequest{Project: host, ServiceProject: &project})
	// The other purposes keep a subnet for proxies, NAT and the like.
	return slices.DeleteFunc(usable, func(subnet *computepb.UsableSubnetwork) bool {
		return !slices.Contains([]string{"", "PRIVATE", "PRIVATE_RFC_1918"}, subnet.GetPurpose())
	}), err
}

// Firewalls lists a project's VPC firewall rules.
func (c *Client) Firewalls(ctx context.Context, project string) ([]*computepb.Firewall, error) {
	return list(ctx, c.firewalls.List, &computepb.ListFirewallsRequest{Project: project})
}

// ResourcePolicy reads a snapshot schedule, a start and stop schedule, or another resource policy.
func (c *Client) ResourcePolicy(ctx context.Context, l plan.Link) (*computepb.ResourcePolicy, error) {
	return get(ctx, c.policies.Get, &computepb.GetResourcePolicyRequest{Project: l.Project, Region: l.Location, ResourcePolicy: l.Name})
}

// Reservation reads a reservation of machines.
func (c *Client) Reservation(ctx context.Context, l plan.Link) (*computepb.Reservation, error) {
	return get(ctx, c.reservations.Get, &computepb.GetReservationRequest{Project: l.Project, Zone: l.Location, Reservation: l.Name})
}
