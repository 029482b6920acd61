package sandbox

import (
	"cmp"
	"path"
	"slices"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"
)

// externalPrefix is in the range set aside for benchmarks, so it names no real host.
const externalPrefix = "198.18"

func (c *Cloud) insertAddress(r *call) (change, error) {
	a := &pb.Address{}
	if err := c.decodeNew(r, a); err != nil {
		return nil, err
	}
	fillText(&a.AddressType, "EXTERNAL")
	prefix := externalPrefix
	if a.GetAddressType() == "INTERNAL" {
		subnet, err := c.referWithin(r.Scope, "resource.subnetwork", cmp.Or(a.GetSubnetwork(), subnetPath(r.Scope, "default")), "subnetworks")
		if err != nil {
			return nil, err
		}
		a.Subnetwork, prefix = link(subnet), c.catalog.subnetPrefix(r.Scope, path.Base(subnet))
	}
	if c.reservation(a.GetAddress()) != "" {
		return nil, invalid("resource.address", a.GetAddress(), "Specified IP address is already reserved.")
	}
	return certain(func() {
		if a.GetAddress() == "" {
			a.Address = new(c.lease(prefix))
		}
		c.addAddress(r.path(), r.NewID, a)
	}), nil
}

func (c *Cloud) addAddress(at string, id uint64, a *pb.Address) {
	a.Kind, a.Id, a.Name, a.SelfLink = new("compute#address"), &id, new(path.Base(at)), link(at)
	a.Region, a.CreationTimestamp = link(scopeOf(at)), stamp(c.Now)
	fillText(&a.NetworkTier, "PREMIUM")
	c.Addresses[at] = a
}

func (c *Cloud) deleteAddress(r *call, a *pb.Address) (change, error) {
	if user := c.holder(a.GetAddress()); user != "" {
		return nil, inUse("address", r.path(), user)
	}
	return certain(func() { delete(c.Addresses, r.path()) }), nil
}

func (c *Cloud) showAddress(a *pb.Address) *pb.Address {
	out := proto.CloneOf(a)
	out.Status = new("RESERVED")
	if user := c.holder(a.GetAddress()); user != "" {
		out.Status, out.Users = new("IN_USE"), []string{*link(user)}
	}
	return out
}

// holder returns the VM that has an IP address, or "".
func (c *Cloud) holder(ip string) string {
	return firstKey(c.VMs, func(v *vm) bool {
		return slices.ContainsFunc(v.NICs, func(held addresses) bool { return held.Internal == ip || held.External == ip })
	})
}

// reservation returns the Address that reserves an IP address, or "".
func (c *Cloud) reservation(ip string) string {
	return firstKey(c.Addresses, func(a *pb.Address) bool { return a.GetAddress() == ip })
}

// literal reads a field that holds an IP address or a link to an Address.
func (c *Cloud) literal(ipOrLink string) string {
	return cmp.Or(c.Addresses[pathOf(ipOrLink)].GetAddress(), ipOrLink)
}
