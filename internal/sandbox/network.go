package sandbox

import (
	"fmt"
	"path"
	"slices"
	"strings"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"
)

// Each network has a subnet of its own name in every region.
var networkNames = []string{"default", "storage"}

const podsRange = "pods"

func networkOf(nic *pb.NetworkInterface) string { return path.Base(nic.GetNetwork()) }

func subnetPath(place, name string) string {
	return join("regions", regionOf(place), "subnetworks", name)
}

// subnetPrefix returns the first two octets of the subnet's /16.
func (cat *catalog) subnetPrefix(place, name string) string {
	return fmt.Sprintf("10.%d", 128+64*slices.Index(networkNames, name)+slices.Index(cat.regions, regionOf(place)))
}

// lease hands out the next address of a /16.
func (c *Cloud) lease(prefix string) string {
	n := c.Leases[prefix]
	c.Leases[prefix]++
	return fmt.Sprintf("%s.%d.%d", prefix, n/250%256, 2+n%250)
}

func (c *Cloud) networkKind() kind {
	return fixedKind("network", inGlobal, func(*call) []string { return networkNames }, func(r *call) proto.Message {
		out := &pb.Network{
			Kind: new("compute#network"), Id: new(idOf(r.path())), Name: new(r.Name), SelfLink: link(r.path()),
			CreationTimestamp: stamp(worldBegan), AutoCreateSubnetworks: new(r.Name == "default"), Mtu: new(int32(1460)),
			RoutingConfig: &pb.NetworkRoutingConfig{RoutingMode: new("REGIONAL")},
		}
		for _, region := range c.catalog.regions {
			out.Subnetworks = append(out.Subnetworks, *link(subnetPath(region, r.Name)))
		}
		return out
	})
}

func (c *Cloud) subnetworkKind() kind {
	names := func(r *call) []string {
		if !slices.Contains(c.catalog.scopes, r.Scope) {
			return nil
		}
		return networkNames
	}
	return fixedKind("subnetwork", inRegion, names, func(r *call) proto.Message { return c.catalog.subnet(regionOf(r.Scope), r.Name) })
}

func (cat *catalog) subnet(region, name string) *pb.Subnetwork {
	self, prefix := subnetPath(region, name), cat.subnetPrefix(region, name)
	out := &pb.Subnetwork{
		Kind: new("compute#subnetwork"), Id: new(idOf(self)), Name: &name, SelfLink: link(self),
		CreationTimestamp: stamp(worldBegan), Region: link("regions/" + region), Network: link("global/networks/" + name),
		IpCidrRange: new(prefix + ".0.0/16"), GatewayAddress: new(prefix + ".0.1"), Fingerprint: fingerprint(self),
		Purpose: new("PRIVATE"), StackType: new("IPV4_ONLY"), PrivateIpGoogleAccess: new(true),
	}
	if name == "default" {
		pods := fmt.Sprintf("10.%d.0.0/12", 16*(1+slices.Index(cat.regions, region)))
		out.SecondaryIpRanges = []*pb.SubnetworkSecondaryRange{{RangeName: new(podsRange), IpCidrRange: &pods}}
	}
	return out
}

// admitsProbes reports whether Google's health checkers can reach a network.
func (c *Cloud) admitsProbes(network string) bool {
	return network == "default" && !c.has(NoHealthCheckFirewall())
}

func (c *Cloud) firewallKind() kind {
	names := func(*call) []string {
		if c.admitsProbes("default") {
			return []string{"default-allow-health-checks", "default-allow-internal"}
		}
		return []string{"default-allow-internal"}
	}
	return fixedKind("firewall", inGlobal, names, func(r *call) proto.Message {
		sources := []string{"35.191.0.0/16", "130.211.0.0/22"}
		if strings.HasSuffix(r.Name, "internal") {
			sources = []string{"10.0.0.0/8"}
		}
		return &pb.Firewall{
			Kind: new("compute#firewall"), Id: new(idOf(r.path())), Name: new(r.Name), SelfLink: link(r.path()),
			CreationTimestamp: stamp(worldBegan), Network: link("global/networks/default"),
			Direction: new("INGRESS"), Priority: new(int32(1000)), Disabled: new(false),
			SourceRanges: sources, Allowed: []*pb.Allowed{{IPProtocol: new("tcp")}},
		}
	})
}
