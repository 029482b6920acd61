package check

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan"
)

const (
	docMembers   = computeDocs + "instance-groups/how-stateful-migs-work"
	membersField = "perInstanceConfigs"
)

func memberRules() []Rule {
	return []Rule{
		refuse("member-name", (*checker).memberNames, docMembers, "Each named member has a name of its own, and the group is large enough for all of them.").firm(),
		refuse("member-metadata", (*checker).memberMetadata, refInstances, "A member's metadata has keys and values that a VM takes."),
		refuse("member-disk", (*checker).memberDisks, docMembers, "A member's disks are in one of the group's zones, and no other member writes to them."),
		refuse("member-address", (*checker).memberAddresses, docMembers, "A member's address is one number or one reserved address, for an interface that the VMs have, and is no other member's."),
		refuse("snapshots", (*checker).snapshots, "", "At least one snapshot of a disk is kept, and a group that takes snapshots has a stateful disk.").firm(),
	}
}

func (c *checker) memberNames() {
	names := seen[string]{}
	for path, config := range entries(membersField, c.PerInstanceConfigs) {
		if config.GetName() == "" {
			c.at(path+".name", "Give the member a name, which its VM gets.")
		} else {
			c.ownName(path+".name", config.GetName(), names)
		}
		if config.Status != nil {
			c.at(path+".status", "Google sets status.").remove()
		}
		if config.Fingerprint != nil {
			c.at(path+".fingerprint", "Google sets fingerprint.").remove()
		}
	}
	named, standby := len(c.PerInstanceConfigs), c.Group.GetTargetStoppedSize()+c.Group.GetTargetSuspendedSize()
	if named > 0 && int(c.Group.GetTargetSize()+standby) < named && c.Autoscaling == nil {
		c.at("group.targetSize", "The plan names %s, so the group cannot be smaller. To shrink it, take a member out of perInstanceConfigs too.",
			plan.Count(named, "member")).useNumber(int64(named))
	}
}

func (c *checker) memberMetadata() {
	const longestValue = 256 << 10
	for path, config := range entries(membersField, c.PerInstanceConfigs) {
		state := config.GetPreservedState()
		for _, key := range sortedKeys(state.GetMetadata()) {
			field := plan.Member(path+".preservedState.metadata", key)
			switch {
			case !metadataKey.MatchString(key):
				c.at(field, "A metadata key has up to 128 letters, digits, hyphens and underscores.").remove()
			case len(state.Metadata[key]) > longestValue:
				c.at(field, "A metadata value has at most 256 KB.")
			}
		}
	}
}

func (c *checker) memberDisks() {
	users, written := seen[plan.Link]{}, seen[plan.Link]{}
	for path, config := range entries(membersField, c.PerInstanceConfigs) {
		state := config.GetPreservedState()
		zone := ""
		for _, device := range sortedKeys(state.GetDisks()) {
			field, disk := plan.Member(path+".preservedState.disks", device), state.Disks[device]
			link, writes := plan.LinkOf(disk.GetSource()), disk.GetMode() != "READ_ONLY"
			shared := users.again(link)
			written[link] = written[link] || writes
			switch {
			case link.Collection != plan.Disks:
				c.at(field+".source", "Name a disk that exists, as zones/ZONE/disks/NAME.")
			case c.located() && !c.reaches(link.Location):
				c.at(field+".source", "The disk is in %s, where this group has no VMs.", link.Location)
			case link.Zonal() && zone != "" && link.Location != zone:
				c.at(field+".source", "Another of this member's disks is in %s, and a VM is in one zone.", zone)
			case shared && written[link]:
				c.at(field+".source", "The disk %s is given twice. Only members that all read it can share it.", link.Name)
			case !writes && disk.GetAutoDelete() == plan.DeletedWithVM:
				c.at(field+".autoDelete", "A read-only disk cannot be deleted with its VM.").use(plan.NeverDeleted)
			case c.isLocalSSD(device):
				c.at(field, "The device %s is a local SSD, which ends with its VM.", plan.Quote(device)).remove()
			}
			if link.Zonal() {
				zone = link.Location
			}
		}
	}
}

// reaches reports whether a VM of the group can attach a disk in a zone or a region.
func (c *checker) reaches(location string) bool {
	return plan.RegionOf(location) == c.Region() && (!plan.IsZone(location) || len(c.Zones()) == 0 || slices.Contains(c.Zones(), location))
}

func (c *checker) isLocalSSD(device string) bool {
	for i, disk := range c.Properties(c.facts).GetDisks() {
		if plan.DeviceName(disk.GetDeviceName(), i) == device {
			return plan.IsLocalSSD(disk)
		}
	}
	return false
}

func (c *checker) memberAddresses() {
	given := seen[string]{}
	for path, config := range entries(membersField, c.PerInstanceConfigs) {
		state := config.GetPreservedState()
		for _, nic := range sortedKeys(state.GetInternalIPs()) {
			c.memberAddress(plan.Member(path+".preservedState.internalIPs", nic), nic, state.InternalIPs[nic], true, given)
		}
		for _, nic := range sortedKeys(state.GetExternalIPs()) {
			c.memberAddress(plan.Member(path+".preservedState.externalIPs", nic), nic, state.ExternalIPs[nic], false, given)
		}
	}
}

func (c *checker) memberAddress(field, nic string, ip *computepb.PreservedStatePreservedNetworkIp, internal bool, given seen[string]) {
	literal, reserved := ip.GetIpAddress().GetLiteral(), ip.GetIpAddress().GetAddress()
	number, _ := netip.ParseAddr(literal)
	link, vm := plan.LinkOf(reserved), c.Properties(c.facts)
	var subnet netip.Prefix
	known := vm == nil
	for i, candidate := range vm.GetNetworkInterfaces() {
		if nic == fmt.Sprintf("nic%d", i) {
			known, subnet = true, prefixOf(c.subnetOf(candidate).GetIpCidrRange())
		}
	}
	switch {
	case !known:
		c.at(field, "The VMs have no interface %s. The first is nic0.", plan.Quote(nic))
	case literal == "" && reserved == "":
		c.at(field+".ipAddress.literal", "Give the address as a number, or name a reserved one in ipAddress.address.")
	case literal != "" && !number.Is4():
		c.at(field+".ipAddress.literal", "%s is not an IPv4 address.", plan.Quote(literal))
	case reserved != "" && (link.Collection != plan.Addresses || c.located() && link.Location != c.Region()):
		c.at(field+".ipAddress.address", "Name a reserved address in the group's region. A number goes in ipAddress.literal.")
	case literal != "" && internal && subnet.IsValid() && !subnet.Contains(number):
		c.at(field+".ipAddress.literal", "The subnet's range is %s, and this is outside it.", subnet)
	case given.again(nic + " " + cmp.Or(reserved, literal)):
		c.at(field, "An earlier member also has the address %s.", plan.ShortName(cmp.Or(reserved, literal)))
	}
}

func (c *checker) snapshots() {
	if c.Rollout.KeptSnapshots() < 1 {
		c.at("rollout.keepSnapshots", "At least the newest snapshot of each disk is kept.").useNumber(plan.DefaultKeptSnapshots)
	}
	disks := len(c.Group.GetStatefulPolicy().GetPreservedState().GetDisks())
	for _, config := range c.PerInstanceConfigs {
		disks += len(config.GetPreservedState().GetDisks())
	}
	if c.Rollout.Snapshots() && disks == 0 {
		c.doubt("rollout.snapshot", "The group has no stateful disk, so there is nothing to take a snapshot of.").remove()
	}
}
