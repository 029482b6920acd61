// Package network simulates networks, subnets and firewall rules, which are
// fixed, those of the Shared VPC among them, and IP addresses.
package network

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/compute"
	"drover/internal/sandbox/fault"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/rest"
	"drover/internal/sandbox/sim"
	"drover/internal/sandbox/values"
)

// A Controller holds the addresses.
type Controller struct {
	*compute.API
	Addresses map[string]*pb.Address // by path
	allocated map[string]int         // how many IP addresses each range has handed out
}

// New adds the routes and the state of the package to api.
func New(api *compute.API) *Controller {
	c := &Controller{API: api}
	c.allocated = sim.KeepMap[int](c.World, "Leases")
	c.Addresses = compute.ServeKept(c.API, "Addresses", "addresses", "address", link.InRegion, c.showAddress)
	c.Serve("networks", shared(c.networks()))
	c.Serve("subnetworks", shared(c.subnetworks()))
	c.Serve("firewalls", shared(c.firewalls()))
	c.Handle("GET subnetworks/listUsable", c.listUsable)
	c.Mutate("POST addresses", compute.Inserting(c.API, c.insertAddress))
	c.Mutate("DELETE addresses/*", compute.Deleting(c.API, c.Addresses))
	return c
}

// Each network has a subnet of its own name in every region.
var networkNames = []string{"default", "storage"}

// PodsRange is the secondary range of every subnet "default".
const PodsRange = "pods"

// NameOf returns the name of an interface's network, which is also that of its subnet.
func NameOf(nic *pb.NetworkInterface) string { return path.Base(nic.GetNetwork()) }

// SubnetPath returns the path of a network's subnet in a zone or region.
func SubnetPath(place, name string) string {
	return link.Join(projectOf(name), "regions", link.Region(place), "subnetworks", name)
}

// Path returns the path of a network.
func Path(name string) string { return link.Join(projectOf(name), "global/networks", name) }

// SubnetPrefix returns the first two octets of the subnet's /16.
func (c *Controller) SubnetPrefix(place, name string) string {
	if projectOf(name) != "" {
		return fmt.Sprintf("172.%d", 16+slices.Index(c.Catalog.Regions, link.Region(place)))
	}
	return fmt.Sprintf("10.%d", 128+64*slices.Index(networkNames, name)+slices.Index(c.Catalog.Regions, link.Region(place)))
}

// AllocateIP hands out the next address of a /16.
func (c *Controller) AllocateIP(prefix string) string {
	n := c.allocated[prefix]
	c.allocated[prefix]++
	return fmt.Sprintf("%s.%d.%d", prefix, n/250%256, 2+n%250)
}

func (c *Controller) networks() compute.Collection {
	return compute.Fixed("network", link.InGlobal, networksOf, func(r *rest.Call) proto.Message {
		return &pb.Network{
			Kind: new("compute#network"), Id: new(values.StableID(r.Path())), Name: new(r.Name), SelfLink: link.To(Path(r.Name)),
			CreationTimestamp: values.Timestamp(values.WorldBegan), AutoCreateSubnetworks: new(r.Name == "default"), Mtu: new(int32(1460)),
			RoutingConfig: &pb.NetworkRoutingConfig{RoutingMode: new("REGIONAL")},
			Subnetworks:   values.Map(c.Catalog.Regions, func(region string) string { return *link.To(SubnetPath(region, r.Name)) }),
		}
	})
}

func (c *Controller) subnetworks() compute.Collection {
	names := func(r *rest.Call) []string {
		if !slices.Contains(c.Catalog.Scopes, r.Scope) {
			return nil
		}
		if r.Project == link.HostProject {
			return []string{sharedNetwork, proxySubnet}
		}
		return networkNames
	}
	return compute.Fixed("subnetwork", link.InRegion, names, func(r *rest.Call) proto.Message { return c.subnet(link.Region(r.Scope), r.Name) })
}

func (c *Controller) subnet(region, name string) *pb.Subnetwork {
	self, prefix := SubnetPath(region, name), c.SubnetPrefix(region, name)
	out := &pb.Subnetwork{
		Kind: new("compute#subnetwork"), Id: new(values.StableID(self)), Name: &name, SelfLink: link.To(self),
		CreationTimestamp: values.Timestamp(values.WorldBegan), Region: link.To(link.Join(projectOf(name), "regions", region)), Network: link.To(Path(name)),
		IpCidrRange: new(prefix + ".0.0/16"), GatewayAddress: new(prefix + ".0.1"), Fingerprint: values.Fingerprint(self),
		Purpose: new("PRIVATE"), StackType: new("IPV4_ONLY"), PrivateIpGoogleAccess: new(true),
	}
	if name == proxySubnet {
		proxies := fmt.Sprintf("192.168.%d", slices.Index(c.Catalog.Regions, region))
		out.Network, out.Purpose = link.To(Path(sharedNetwork)), new("REGIONAL_MANAGED_PROXY")
		out.IpCidrRange, out.GatewayAddress = new(proxies+".0/24"), new(proxies+".1")
	}
	if name == "default" {
		pods := fmt.Sprintf("10.%d.0.0/12", 16*(1+slices.Index(c.Catalog.Regions, region)))
		out.SecondaryIpRanges = []*pb.SubnetworkSecondaryRange{{RangeName: new(PodsRange), IpCidrRange: &pods}}
	}
	return out
}

// AdmitsProbes reports whether Google's health checkers can reach a network.
func (c *Controller) AdmitsProbes(network string) bool {
	return (network == "default" || network == sharedNetwork) && !c.Faults.Has(fault.NoHealthCheckFirewall())
}

func (c *Controller) firewalls() compute.Collection {
	names := func(r *rest.Call) []string {
		network := networksOf(r)[0]
		if c.AdmitsProbes(network) {
			return []string{network + "-allow-health-checks", network + "-allow-internal"}
		}
		return []string{network + "-allow-internal"}
	}
	return compute.Fixed("firewall", link.InGlobal, names, func(r *rest.Call) proto.Message {
		sources := []string{"35.191.0.0/16", "130.211.0.0/22"}
		if strings.HasSuffix(r.Name, "internal") {
			sources = []string{"10.0.0.0/8"}
		}
		return &pb.Firewall{
			Kind: new("compute#firewall"), Id: new(values.StableID(r.Path())), Name: new(r.Name), SelfLink: link.To(link.Join("projects", r.Project, r.Path())),
			CreationTimestamp: values.Timestamp(values.WorldBegan), Network: link.To(Path(networksOf(r)[0])),
			Direction: new("INGRESS"), Priority: new(int32(1000)), Disabled: new(false),
			SourceRanges: sources, Allowed: []*pb.Allowed{{IPProtocol: new("tcp")}},
		}
	})
}

// ExternalPrefix is in the range set aside for benchmarks, so it names no real host.
const ExternalPrefix = "198.18"

func (c *Controller) insertAddress(r *rest.Call, a *pb.Address) (compute.Change, error) {
	values.FillText(&a.AddressType, "EXTERNAL")
	prefix := ExternalPrefix
	if a.GetAddressType() == "INTERNAL" {
		subnet, err := c.ResolveWithin(r.Scope, "resource.subnetwork", cmp.Or(a.GetSubnetwork(), SubnetPath(r.Scope, "default")), "subnetworks")
		if err != nil {
			return nil, err
		}
		a.Subnetwork, prefix = link.To(subnet), c.SubnetPrefix(r.Scope, path.Base(subnet))
	}
	if c.AddressOf(a.GetAddress()) != "" {
		return nil, apierror.Invalid("resource.address", a.GetAddress(), "Specified IP address is already reserved.")
	}
	return compute.Infallible(func() {
		if a.GetAddress() == "" {
			a.Address = new(c.AllocateIP(prefix))
		}
		c.AddAddress(r.Path(), r.NewID, a)
	}), nil
}

// AddAddress stores an Address, with the fields that Google fills in.
func (c *Controller) AddAddress(at string, id uint64, a *pb.Address) {
	a.Kind, a.Id, a.Name, a.SelfLink = new("compute#address"), &id, new(path.Base(at)), link.To(at)
	a.Region, a.CreationTimestamp = link.To(link.Scope(at)), values.Timestamp(c.Now)
	values.FillText(&a.NetworkTier, "PREMIUM")
	c.Addresses[at] = a
}

func (c *Controller) showAddress(a *pb.Address) *pb.Address {
	out := proto.CloneOf(a)
	out.Status = new("RESERVED")
	if user := c.UserOf(link.Path(a.GetSelfLink())); user != "" {
		out.Status, out.Users = new("IN_USE"), []string{*link.To(user)}
	}
	return out
}

// AddressOf returns the Address that reserves an IP address, or "".
func (c *Controller) AddressOf(ip string) string {
	return values.FirstKey(c.Addresses, func(a *pb.Address) bool { return a.GetAddress() == ip })
}

// LiteralIP reads a field that holds an IP address or a link to an Address.
func (c *Controller) LiteralIP(ipOrLink string) string {
	return cmp.Or(c.Addresses[link.Path(ipOrLink)].GetAddress(), ipOrLink)
}

const (
	// sharedNetwork is the host project's only one.
	sharedNetwork = "shared"
	// proxySubnet is its second subnet in every region, which is for load balancers and takes no VM.
	proxySubnet = "shared-proxies"
)

func shared(k compute.Collection) compute.Collection {
	k.Shared = true
	return k
}

// projectOf returns the start of the path of a network or a subnet, which is empty in the project itself.
func projectOf(name string) string {
	if name == sharedNetwork || name == proxySubnet {
		return "projects/" + link.HostProject
	}
	return ""
}

func networksOf(r *rest.Call) []string {
	if r.Project == link.HostProject {
		return []string{sharedNetwork}
	}
	return networkNames
}

// listUsable lists, on one page, those of a project's subnets that the caller may use.
func (c *Controller) listUsable(r *rest.Call) (any, error) {
	reply := &pb.UsableSubnetworksAggregatedList{Kind: new("compute#usableSubnetworksAggregatedList")}
	if r.Project == link.HostProject && c.Faults.Has(fault.MissingHostPermission("compute.subnetworks.use")) {
		return reply, nil
	}
	for _, region := range c.Catalog.Regions {
		for _, name := range c.subnetworks().Names(&rest.Call{Project: r.Project, Scope: link.RegionScope(region)}) {
			subnet := c.subnet(region, name)
			reply.Items = append(reply.Items, &pb.UsableSubnetwork{
				Subnetwork: subnet.SelfLink, Network: subnet.Network, IpCidrRange: subnet.IpCidrRange, Purpose: subnet.Purpose, StackType: subnet.StackType,
			})
		}
	}
	return reply, nil
}
