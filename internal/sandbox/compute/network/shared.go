package network

import (
	pb "cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/sandbox/compute"
	"drover/internal/sandbox/fault"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/rest"
)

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
