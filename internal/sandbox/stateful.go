package sandbox

import (
	"fmt"
	"path"
	"slices"

	pb "cloud.google.com/go/compute/apiv1/computepb"
)

const never = "NEVER"

func (g *group) preserved() *pb.StatefulPolicyPreservedState {
	return g.Spec.GetStatefulPolicy().GetPreservedState()
}

func nicName(index int) string { return fmt.Sprintf("nic%d", index) }

func (c *Cloud) belongingsOf(m *member) belongings {
	if v := c.VMs[m.Path]; v != nil {
		return v.belongings
	}
	return m.Kept
}

// retire destroys a member's VM and keeps what its successor inherits: stateful
// disks and addresses and, in a repair, the disks that are not deleted with a VM.
func (c *Cloud) retire(g *group, m *member, v *vm) {
	m.Kept = belongings{NICs: make([]addresses, len(v.NICs))}
	for i, a := range v.Disks {
		if g.preserved().GetDisks()[a.Device] != nil || !a.AutoDelete && v.Shape == m.Shape {
			m.Kept.Disks = append(m.Kept.Disks, a)
			v.Disks[i].AutoDelete = false
		}
	}
	for i, held := range v.NICs {
		if g.preserved().GetInternalIPs()[nicName(i)] != nil {
			m.Kept.NICs[i].Internal = held.Internal
		}
		if g.preserved().GetExternalIPs()[nicName(i)] != nil {
			m.Kept.NICs[i].External = held.External
		}
	}
	c.destroy(v)
}

// dissolve deletes a member for good, with the state that its policy does not keep.
func (c *Cloud) dissolve(g *group, m *member) {
	if v := c.VMs[m.Path]; v != nil {
		c.retire(g, m, v)
	}
	for _, a := range m.Kept.Disks {
		if rule, d := g.preserved().GetDisks()[a.Device], c.Disks[a.Disk]; rule != nil && rule.GetAutoDelete() != never && d != nil && len(d.Users) == 0 {
			c.removeDisk(d)
		}
	}
	for _, ip := range g.statefulIPs(m.Path, m.Kept) {
		if ip.autoDelete != never {
			delete(c.Addresses, ip.address)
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

func (g *group) statefulIPs(vmPath string, b belongings) (ips []statefulIP) {
	if g.preserved() == nil {
		return nil
	}
	for i, held := range b.NICs {
		nic := nicName(i)
		prefix := join("regions", regionOf(scopeOf(vmPath)), "addresses", path.Base(vmPath)+"-"+nic)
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
func (c *Cloud) reserveAddresses(g *group, v *vm) {
	for _, ip := range g.statefulIPs(v.Path, v.belongings) {
		if c.Addresses[ip.address].GetAddress() != ip.literal {
			c.addAddress(ip.address, c.newID(), &pb.Address{Address: &ip.literal, AddressType: &ip.addressType})
		}
	}
}

func (c *Cloud) showPreserved(g *group, m *member) *pb.PreservedState {
	if !isStateful(g.Spec) {
		return nil
	}
	b := c.belongingsOf(m)
	out := &pb.PreservedState{
		Disks:       map[string]*pb.PreservedStatePreservedDisk{},
		InternalIPs: map[string]*pb.PreservedStatePreservedNetworkIp{},
		ExternalIPs: map[string]*pb.PreservedStatePreservedNetworkIp{},
	}
	for _, a := range b.Disks {
		if rule := g.preserved().Disks[a.Device]; rule != nil {
			out.Disks[a.Device] = &pb.PreservedStatePreservedDisk{Source: link(a.Disk), Mode: new("READ_WRITE"), AutoDelete: rule.AutoDelete}
		}
	}
	for _, ip := range g.statefulIPs(m.Path, b) {
		into := out.InternalIPs
		if ip.addressType == "EXTERNAL" {
			into = out.ExternalIPs
		}
		into[ip.nic] = &pb.PreservedStatePreservedNetworkIp{
			AutoDelete: &ip.autoDelete, IpAddress: &pb.PreservedStatePreservedNetworkIpIpAddress{Address: link(ip.address)},
		}
	}
	return out
}
