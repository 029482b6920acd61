package check

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/collect"
	"drover/internal/plan"
)

func addressRules() []Rule {
	return []Rule{
		refuse("subnet-region", (*checker).subnetRegion, refInstances, "The subnet is in the plan's region."),
		refuse("subnet-exists", (*checker).subnetExists, docTroubleVM, "The network and subnet exist, belong together and take VMs.").cloud(),
		refuse("subnet-shared", (*checker).subnetShared, refInstances, "Each interface has a subnet of its own, and their ranges do not overlap."),
		refuse("network-attachment", (*checker).networkAttachment, refInstances, "An interface on a network attachment is not the first, and names no network."),
		refuse("internal-ip", (*checker).internalIP, refInstances, "A fixed internal address is a usable one of its subnet."),
		refuse("external-ip", (*checker).externalIP, refInstances, "An interface has at most one well-formed external address of each family."),
		refuse("address-reserved", (*checker).addressReserved, docAddresses, "A fixed external address is reserved in the region, in the interface's network tier.").cloud(),
		refuse("address-in-group", (*checker).addressInGroup, docTroubleGroup, "A group's VMs do not all ask for one fixed address."),
		refuse("alias-range", (*checker).aliasRanges, refInstances, "An alias range fits a range of the subnet. A template gives only its length."),
		refuse("ip-stack", (*checker).ipStack, refInstances, "The interface and its subnet have the IP versions that its addresses need."),
	}
}

// subnetOf returns an interface's subnet, or nil if it was not read.
func (c *checker) subnetOf(nic *computepb.NetworkInterface) *computepb.Subnetwork {
	_, subnet := c.NetworkOf(nic)
	return c.facts.Subnetworks[subnet].Value
}

func prefixOf(cidr string) netip.Prefix {
	prefix, _ := netip.ParsePrefix(cidr)
	return prefix
}

func (c *checker) subnetRegion() {
	for path, nic := range c.nics() {
		if subnet := plan.LinkOf(nic.GetSubnetwork()); c.located() && subnet.Collection == plan.Subnetworks && subnet.Location != c.Region() {
			r := c.at(path+".subnetwork", "The subnet is in %s, and the VM in %s.", cmp.Or(subnet.Location, "no region"), c.Region())
			subnet.Location = c.Region()
			r.fix("Use "+subnet.Name+" in "+c.Region(), set(path+".subnetwork", subnet.String()))
		}
	}
}

func (c *checker) subnetExists() {
	if len(c.facts.Offers) == 0 && c.facts.Zones.Found {
		return // the region itself is missing
	}
	for path, nic := range c.nics() {
		network, link := c.NetworkOf(nic)
		networks, subnet := c.facts.Networks[network.Project], c.facts.Subnetworks[link]
		at := slices.IndexFunc(networks.Value, func(n *computepb.Network) bool { return n.GetName() == network.Name })
		home, purpose := plan.LinkOf(subnet.Value.GetNetwork()), subnet.Value.GetPurpose()
		switch {
		case networks.Found && at < 0:
			r := c.at(path+".network", "%s has no network %s.", network.Project, plan.Quote(network.Name))
			if network.Project == c.Project {
				r.suggest(network.Name, collect.Map(networks.Value, (*computepb.Network).GetName))
			}
		case nic.GetSubnetwork() == "":
			if at >= 0 && networks.Value[at].AutoCreateSubnetworks != nil && !networks.Value[at].GetAutoCreateSubnetworks() {
				c.at(path+".subnetwork", "The network %s has custom subnets, so the interface must name one.", network.Name)
			}
		case subnet.Missing:
			c.at(path+".subnetwork", "%s has no subnet %s in %s.", link.Project, link.Name, link.Location)
		case !subnet.Found:
		case !network.IsZero() && home != network:
			c.at(path+".subnetwork", "The subnet %s is in the network %s, not %s.", link.Name, home.Name, network.Name).
				fix("Use the network "+home.Name, set(path+".network", home.String()))
		case purpose != "" && purpose != "PRIVATE" && purpose != "PRIVATE_RFC_1918":
			c.at(path+".subnetwork", "The subnet %s is reserved for %s, and takes no VMs.", link.Name, purpose)
		}
	}
}

func (c *checker) subnetShared() {
	subnets := seen[plan.Link]{}
	var ranges []netip.Prefix
	for path, nic := range c.nics() {
		_, link := c.NetworkOf(nic)
		own := prefixOf(c.subnetOf(nic).GetIpCidrRange())
		switch {
		case link.IsZero():
		case subnets.again(link):
			c.at(path, "An earlier interface is already on the subnet %s, and each needs its own.", plan.Quote(link.Name)).remove()
		case slices.ContainsFunc(ranges, own.Overlaps):
			c.at(path+".subnetwork", "The range %s overlaps that of an earlier interface.", own)
		case own.IsValid():
			ranges = append(ranges, own)
		}
	}
}

func (c *checker) networkAttachment() {
	for path, nic := range c.nics() {
		switch {
		case nic.GetNetworkAttachment() == "":
		case path == nicsField+"[0]":
			c.at(path+".networkAttachment", "The first interface must be on a network of the VM's own.")
		case nic.GetNetwork()+nic.GetSubnetwork() != "":
			c.at(path+".networkAttachment", "The attachment decides the network and subnet, so the interface names neither.").
				fix("Remove the network and subnet", unset(path+".network"), unset(path+".subnetwork"))
		}
	}
}

func (c *checker) internalIP() {
	for path, nic := range c.nics() {
		field, text := path+".networkIP", nic.GetNetworkIP()
		address, err := netip.ParseAddr(text)
		primary := prefixOf(c.subnetOf(nic).GetIpCidrRange())
		switch {
		case text == "" || strings.Contains(text, "addresses/") || dnsLabel.MatchString(text): // a reserved address, by link or name
		case err != nil || !address.Is4():
			c.at(field, "%s is not an IPv4 address.", plan.Quote(text)).remove()
		case !primary.IsValid():
		case !primary.Contains(address):
			c.at(field, "%s is outside the subnet's range, %s.", address, primary).remove()
		case !primary.Contains(address.Prev().Prev()) || !primary.Contains(address.Next().Next()):
			c.at(field, "Google keeps the first two and the last two addresses of %s.", primary).remove()
		}
	}
}

func (c *checker) externalIP() {
	for path, nic := range c.nics() {
		c.accessConfigs(path+".accessConfigs", nic.GetAccessConfigs(), "ONE_TO_ONE_NAT")
		c.accessConfigs(path+".ipv6AccessConfigs", nic.GetIpv6AccessConfigs(), "DIRECT_IPV6")
	}
}

func (c *checker) accessConfigs(list string, configs []*computepb.AccessConfig, kind string) {
	for i, config := range configs {
		path := plan.Item(list, i)
		address, err := netip.ParseAddr(config.GetNatIP())
		switch {
		case i > 0:
			c.at(path, "An interface has at most one external address of each IP version.").remove()
		case config.GetType() != kind:
			c.at(path+".type", "The only type here is %s.", kind).use(kind)
		case config.GetNatIP() != "" && (err != nil || !address.Is4() || address.IsPrivate()):
			c.at(path+".natIP", "%s is not a public IPv4 address. Give the reserved address itself, not its name.", plan.Quote(config.GetNatIP())).remove()
		case kind == "DIRECT_IPV6" && config.GetNetworkTier() == "STANDARD":
			c.at(path+".networkTier", "External IPv6 needs the Premium tier.").use("PREMIUM")
		case kind != "DIRECT_IPV6" && config.GetPublicPtrDomainName() != "" && !config.GetSetPublicPtr():
			c.at(path+".setPublicPtr", "A PTR name needs setPublicPtr.").use("true")
		}
	}
}

func (c *checker) addressInGroup() {
	if !isGroup(c) {
		return
	}
	_, most := c.Size()
	fixed := func(field, address string) {
		if address != "" {
			c.atIf(most > 1, field, "Only one VM can hold this address, so a second VM or a replacement cannot start. "+
				"To keep each VM's address, make it stateful.").remove()
		}
	}
	for path, nic := range c.nics() {
		fixed(path+".networkIP", nic.GetNetworkIP())
		fixed(path+".ipv6Address", nic.GetIpv6Address())
		for i, config := range nic.GetAccessConfigs() {
			fixed(plan.Item(path+".accessConfigs", i)+".natIP", config.GetNatIP())
		}
		for i, config := range nic.GetIpv6AccessConfigs() {
			fixed(plan.Item(path+".ipv6AccessConfigs", i)+".externalIpv6", config.GetExternalIpv6())
		}
	}
}

// aliasOf reads an alias range: a length alone (which gives no prefix), an address, or a CIDR range. Bits is -1 for
// anything else.
func aliasOf(text string) (fixed netip.Prefix, bits int) {
	if length, ok := strings.CutPrefix(text, "/"); ok {
		if bits, err := strconv.ParseUint(length, 10, 8); err == nil && bits <= 32 {
			return netip.Prefix{}, int(bits)
		}
	}
	if !strings.Contains(text, "/") {
		text += "/32"
	}
	fixed = prefixOf(text)
	if !fixed.Addr().Is4() {
		return netip.Prefix{}, -1
	}
	return fixed, fixed.Bits()
}

// rangeOf returns a subnet's secondary range of a name, or for no name its primary one, and the names that it has.
func rangeOf(subnet *computepb.Subnetwork, name string) (found netip.Prefix, names []string) {
	if name == "" {
		return prefixOf(subnet.GetIpCidrRange()), nil
	}
	for _, secondary := range subnet.GetSecondaryIpRanges() {
		names = append(names, secondary.GetRangeName())
		if secondary.GetRangeName() == name {
			found = prefixOf(secondary.GetIpCidrRange())
		}
	}
	return found, names
}

func (c *checker) aliasRanges() {
	for path, nic := range c.nics() {
		subnet := c.subnetOf(nic)
		for i, alias := range nic.GetAliasIpRanges() {
			item, name := plan.Item(path+".aliasIpRanges", i), alias.GetSubnetworkRangeName()
			fixed, bits := aliasOf(alias.GetIpCidrRange())
			within, names := rangeOf(subnet, name)
			field := item + ".ipCidrRange"
			switch {
			case bits < 0:
				c.at(field, "Write the range as a length such as /24, or on a single VM as 10.1.2.0/24.")
			case fixed.IsValid() && c.Kind != plan.KindVM:
				c.at(field, "A template gives only a length, since each VM needs a range of its own.").use(fmt.Sprintf("/%d", max(bits, within.Bits())))
			case fixed != fixed.Masked():
				c.at(field, "%s does not start on a boundary of its length.", fixed).use(fmt.Sprintf("/%d", max(bits, within.Bits())))
			case subnet != nil && name != "" && !within.IsValid():
				c.at(item+".subnetworkRangeName", "The subnet has no secondary range %s. It has %s.", plan.Quote(name), orNothing(names)).use(first(names))
			case within.IsValid() && (bits < within.Bits() || fixed.IsValid() && !within.Contains(fixed.Addr())):
				c.at(field, "This does not fit in the subnet's range %s.", within)
			}
		}
	}
}

func (c *checker) ipStack() {
	for path, nic := range c.nics() {
		field, subnet := path+".stackType", c.subnetOf(nic)
		stack, offered := cmp.Or(nic.GetStackType(), "IPV4_ONLY"), cmp.Or(subnet.GetStackType(), "IPV4_ONLY")
		external := len(nic.GetIpv6AccessConfigs()) > 0
		switch {
		case stack == "IPV4_ONLY" && (external || nic.GetIpv6Address() != ""):
			c.at(field, "An IPv6 address needs IPv6 on the interface.").use("IPV4_IPV6")
		case stack == "IPV6_ONLY" && (len(nic.GetAccessConfigs()) > 0 || nic.GetNetworkIP() != ""):
			c.at(field, "An IPv4 address needs IPv4 on the interface.").use("IPV4_IPV6")
		case subnet == nil:
		case offered != "IPV4_IPV6" && offered != stack:
			c.at(field, "The subnet %s is %s, so the interface cannot be %s.", subnet.GetName(), offered, stack)
		case external && subnet.GetIpv6AccessType() == "INTERNAL":
			c.at(path+".ipv6AccessConfigs", "The subnet %s has only internal IPv6 addresses.", subnet.GetName()).remove()
		}
	}
}
