package instance

import (
	"path"
	"slices"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/sandbox/compute/template"
	"drover/internal/sandbox/link"
)

const never = "NEVER"

func (g *Group) preserved() *pb.StatefulPolicyPreservedState {
	return g.Spec.GetStatefulPolicy().GetPreservedState()
}

func (c *Controller) resourcesOf(m *Member) vmResources {
	if v := c.VMs[m.Path]; v != nil {
		return v.vmResources
	}
	return m.Kept
}

// destroyKeepingState destroys a member's VM and keeps what its successor inherits: stateful
// disks and addresses and, in a repair, the disks that are not deleted with a VM.
func (c *Controller) destroyKeepingState(g *Group, m *Member, v *VM) {
	m.Kept = vmResources{NICs: make([]addresses, len(v.NICs))}
	for i, a := range v.Disks {
		if g.preserved().GetDisks()[a.Device] != nil || !a.AutoDelete && v.Blueprint == m.Blueprint {
			m.Kept.Disks = append(m.Kept.Disks, a)
			v.Disks[i].AutoDelete = false
		}
	}
	for i, held := range v.NICs {
		if g.preserved().GetInternalIPs()[template.NICName(i)] != nil {
			m.Kept.NICs[i].Internal = held.Internal
		}
		if g.preserved().GetExternalIPs()[template.NICName(i)] != nil {
			m.Kept.NICs[i].External = held.External
		}
	}
	c.destroy(v)
}

// deleteMember deletes a member for good, with the state that its policy does not keep.
func (c *Controller) deleteMember(g *Group, m *Member) {
	if v := c.VMs[m.Path]; v != nil {
		c.destroyKeepingState(g, m, v)
	}
	for _, a := range m.Kept.Disks {
		if rule, d := g.preserved().GetDisks()[a.Device], c.disks.ByPath[a.Disk]; rule != nil && rule.GetAutoDelete() != never && d != nil && len(d.Users) == 0 {
			c.disks.Drop(d)
		}
	}
	for _, ip := range g.statefulIPs(m.Path, m.Kept) {
		if ip.autoDelete != never {
			delete(c.networks.Addresses, ip.address)
		}
	}
}

// A statefulIP is an address of one VM that the group's policy preserves.
type statefulIP struct {
	nic, addressType string
	literal          string
	address          string // the path of the Address that reserves it
	autoDelete       string
}

func (g *Group) statefulIPs(vmPath string, b vmResources) (ips []statefulIP) {
	if g.preserved() == nil {
		return nil
	}
	for i, held := range b.NICs {
		nic := template.NICName(i)
		prefix := link.Join("regions", link.Region(link.Scope(vmPath)), "addresses", path.Base(vmPath)+"-"+nic)
		if rule := g.preserved().InternalIPs[nic]; rule != nil {
			ips = append(ips, statefulIP{nic, "INTERNAL", held.Internal, prefix + "-internal", rule.GetAutoDelete()})
		}
		if rule := g.preserved().ExternalIPs[nic]; rule != nil {
			ips = append(ips, statefulIP{nic, "EXTERNAL", held.External, prefix + "-external", rule.GetAutoDelete()})
		}
	}
	return slices.DeleteFunc(ips, func(ip statefulIP) bool { return ip.literal == "" })
}

// reserveAddresses makes a VM's stateful addresses static.
func (c *Controller) reserveAddresses(g *Group, v *VM) {
	for _, ip := range g.statefulIPs(v.Path, v.vmResources) {
		if c.networks.Addresses[ip.address].GetAddress() != ip.literal {
			c.networks.AddAddress(ip.address, c.NewID(), &pb.Address{Address: &ip.literal, AddressType: &ip.addressType})
		}
	}
}

func (c *Controller) showPreserved(g *Group, m *Member) *pb.PreservedState {
	if !isStateful(g.Spec) {
		return nil
	}
	b := c.resourcesOf(m)
	out := &pb.PreservedState{
		Disks:       map[string]*pb.PreservedStatePreservedDisk{},
		InternalIPs: map[string]*pb.PreservedStatePreservedNetworkIp{},
		ExternalIPs: map[string]*pb.PreservedStatePreservedNetworkIp{},
	}
	for _, a := range b.Disks {
		if rule := g.preserved().Disks[a.Device]; rule != nil {
			out.Disks[a.Device] = &pb.PreservedStatePreservedDisk{Source: link.To(a.Disk), Mode: new("READ_WRITE"), AutoDelete: rule.AutoDelete}
		}
	}
	for _, ip := range g.statefulIPs(m.Path, b) {
		into := out.InternalIPs
		if ip.addressType == "EXTERNAL" {
			into = out.ExternalIPs
		}
		into[ip.nic] = &pb.PreservedStatePreservedNetworkIp{
			AutoDelete: &ip.autoDelete, IpAddress: &pb.PreservedStatePreservedNetworkIpIpAddress{Address: link.To(ip.address)},
		}
	}
	return out
}
