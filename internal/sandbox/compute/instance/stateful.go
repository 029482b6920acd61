package instance

import (
	"cmp"
	"path"
	"strings"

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

// diskRule says when a member's stateful disk is deleted, and is "" for any other disk. Its own configuration outranks the policy.
func (g *Group) diskRule(m *Member, device string) string {
	return cmp.Or(m.State.GetDisks()[device].GetAutoDelete(), g.preserved().GetDisks()[device].GetAutoDelete())
}

// protectDisks keeps a stateful disk from being deleted when an update detaches it.
func (c *Controller) protectDisks(g *Group, m *Member) {
	disks := c.resourcesOf(m).Disks
	for i, a := range disks {
		disks[i].AutoDelete = a.AutoDelete && g.diskRule(m, a.Device) == ""
	}
}

// destroyKeepingState destroys a member's VM and keeps what its successor inherits: stateful
// disks and addresses and, in a repair, the disks that are not deleted with a VM.
func (c *Controller) destroyKeepingState(g *Group, m *Member, v *VM) {
	m.Kept = vmResources{NICs: make([]addresses, len(v.NICs))}
	for i, a := range v.Disks {
		if g.diskRule(m, a.Device) != "" || !a.AutoDelete && v.Blueprint == m.Blueprint {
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
		if rule, d := g.diskRule(m, a.Device), c.disks.ByPath[a.Disk]; rule != "" && rule != never && d != nil && len(d.Users) == 0 {
			c.disks.Drop(d)
		}
	}
	for _, ip := range c.statefulIPs(g, m, m.Kept) {
		if ip.autoDelete != never {
			delete(c.networks.Addresses, ip.address)
		}
	}
}

// A statefulIP is an address of one VM that the group's policy or the member's configuration preserves.
type statefulIP struct {
	nic, addressType string
	literal          string
	address          string // the path of the Address that reserves it
	autoDelete       string
	configured       bool
}

func (c *Controller) statefulIPs(g *Group, m *Member, b vmResources) (ips []statefulIP) {
	add := func(nic, addressType, literal string, own *pb.PreservedStatePreservedNetworkIp, rule *pb.StatefulPolicyPreservedStateNetworkIp) {
		if literal == "" || own == nil && rule == nil {
			return
		}
		address := c.networks.AddressOf(literal)
		if address == "" {
			address = link.Join("regions", link.Region(m.zone()), "addresses", path.Base(m.Path)+"-"+nic+"-"+strings.ToLower(addressType))
		}
		ips = append(ips, statefulIP{nic, addressType, literal, address, cmp.Or(own.GetAutoDelete(), rule.GetAutoDelete()), own != nil})
	}
	for i, held := range b.NICs {
		nic := template.NICName(i)
		add(nic, "INTERNAL", held.Internal, m.State.GetInternalIPs()[nic], g.preserved().GetInternalIPs()[nic])
		add(nic, "EXTERNAL", held.External, m.State.GetExternalIPs()[nic], g.preserved().GetExternalIPs()[nic])
	}
	return ips
}

// reserveAddresses makes a VM's stateful addresses static. One whose name an earlier address has gets another.
func (c *Controller) reserveAddresses(g *Group, m *Member, v *VM) {
	for _, ip := range c.statefulIPs(g, m, v.vmResources) {
		holder := c.networks.Addresses[ip.address]
		if holder.GetAddress() == ip.literal {
			continue
		}
		if holder != nil {
			ip.address += "-" + c.NewSuffix()
		}
		c.networks.AddAddress(ip.address, c.NewID(), &pb.Address{Address: &ip.literal, AddressType: &ip.addressType})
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
		if rule := g.preserved().Disks[a.Device]; rule != nil && m.State.GetDisks()[a.Device] == nil {
			out.Disks[a.Device] = &pb.PreservedStatePreservedDisk{Source: link.To(a.Disk), Mode: new("READ_WRITE"), AutoDelete: rule.AutoDelete}
		}
	}
	for _, ip := range c.statefulIPs(g, m, b) {
		if ip.configured {
			continue
		}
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
