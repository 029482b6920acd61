package check

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan"
	"drover/internal/plan/catalog"
)

func attachmentRules() []Rule {
	return []Rule{
		refuse("boot-disk", (*checker).bootDisk, refInstances, "The first disk, and no other, is the boot disk. It has something to boot from, on a type that boots."),
		refuse("disk-source", (*checker).diskSource, refInstances, "Each disk is either new or existing, and an existing one exists where the VM runs."),
		refuse("disk-name", (*checker).diskNames, refInstances, "Device names and disk names are well formed and differ. A VM's boot disk has the VM's name unless it is given one."),
		refuse("disk-series", (*checker).diskSeries, docMachines, "The machine takes each disk's type, and that many disks."),
		warn("disk-interface", (*checker).diskInterface, docMachines, "A durable disk asks for an interface that the series has."),
		refuse("disk-mode", (*checker).diskMode, docTroubleGroup, "A read-only disk is of a type that allows it and is not auto-deleted. VMs share a disk only to read it."),
		warn("disk-left-behind", (*checker).leftBehind, refInstances, "A group's new disks are auto-deleted or stateful, so that replaced VMs leave none behind."),
		refuse("local-ssd", (*checker).localSSD, docLocalSSD, "A local SSD is a blank, auto-deleted scratch disk of its fixed size, on an interface that the series has."),
		refuse("local-ssd-count", (*checker).localSSDCount, docLocalSSD, "The machine takes that number of local SSDs."),
	}
}

func (c *checker) bootDisk() {
	boot := slices.IndexFunc(c.attached, attachment.GetBoot)
	switch {
	case len(c.attached) == 0:
		c.at(disksField, "A VM needs a boot disk.")
		return
	case boot < 0:
		c.at(disksField+"[0].boot", "No disk is marked as the boot disk, which must be the first.").use("true")
		return
	case boot > 0:
		r := c.at(disksField, "The boot disk must come first.")
		if head, own := c.attached[0].path, c.attached[boot].path; r.wantsFix() {
			r.fix("Put it first", set(head, c.stated.Get(own)), set(own, c.stated.Get(head)))
		}
	}
	for _, a := range c.attached[boot+1:] {
		if a.GetBoot() {
			c.at(a.path+".boot", "A VM has one boot disk.").remove()
		}
	}
	a, d := c.attached[boot], c.attached[boot].disk
	switch {
	case plan.IsLocalSSD(a.AttachedDisk):
		c.at(a.path+".initializeParams.diskType", "A VM cannot boot from a local SSD.")
	case d == nil:
	case d.path != "" && !isPool(c) && d.GetSourceImage()+d.GetSourceSnapshot()+d.GetSourceDisk() == "":
		c.at(d.path+".sourceImage", "A new boot disk needs an image or a snapshot.")
	case d.kind.Boots == catalog.No:
		c.at(d.typeField, "A VM cannot boot from %s.", d.kind.Name).otherDiskType(d)
	}
}

func (c *checker) diskSource() {
	sources := seen[string]{}
	for _, a := range c.attached {
		field, link := a.path+".source", c.SourceLink(a.AttachedDisk)
		switch {
		case a.GetSource() == "" && a.InitializeParams == nil && !isPool(c):
			c.at(a.path, "Describe a new disk in initializeParams, or name an existing one in source.")
		case a.GetSource() == "":
		case a.InitializeParams != nil:
			c.at(field, "A disk is either new (initializeParams) or existing (source), not both.").remove()
		case sources.again(a.GetSource()):
			c.at(field, "This disk is already attached.").fix("Remove it", unset(a.path))
		case c.facts.Disks[link].Missing:
			c.at(field, "There is no disk %s in %s. To create it, describe it under disks.", link.Name, link.Location)
		case link.Location != "" && c.located() && plan.RegionOf(link.Location) != c.Region():
			c.at(field, "The disk is in %s, and the VM in %s.", link.Location, c.Location)
		}
		c.reachable(a, link)
	}
}

// reachable reports a disk that has no copy in a zone where the VM may run.
func (c *checker) reachable(a attachment, link plan.Link) {
	field, homes := a.path+".source", []string{link.Location}
	d := a.disk
	switch {
	case d != nil && len(d.GetReplicaZones()) > 0:
		homes = shortNames(d.GetReplicaZones())
		if d.path != "" {
			field = d.path + ".replicaZones"
		}
	case d != nil && d.path != "" && a.GetSource() != "":
		homes[0] = c.DiskLink(d.Disk).Location
	}
	zones := c.Zones()
	switch {
	case !plan.IsZone(homes[0]) || !c.located() || plan.RegionOf(homes[0]) != c.Region():
	case zones == nil && isGroup(c):
		c.at(field, "The disk is in %s, and Google may pick other zones for the group.", strings.Join(homes, " and ")).
			fix("Run where the disk is", set(groupZonesField, listOf(homes, `{"zone": %q}`)))
	case slices.ContainsFunc(zones, func(zone string) bool { return !slices.Contains(homes, zone) }):
		r := c.at(field, "The disk is in %s, and must be where the VM runs: %s.", strings.Join(homes, " and "), strings.Join(zones, ", "))
		if len(zones) == 1 && len(homes) == 2 && a.disk.path != "" {
			r.fix("Put a replica in "+zones[0], set(field+"[0]", zones[0]))
		}
	}
}

var deviceName = regexp.MustCompile(`^[\w.-]{1,63}$`)

func (c *checker) diskNames() {
	devices, names := seen[string]{}, seen[string]{}
	_, most := c.Size()
	if c.Kind == plan.KindVM {
		c.takenNames(names)
	}
	for i, a := range c.attached {
		device := a.GetDeviceName()
		switch {
		case device == "":
		case !deviceName.MatchString(device):
			c.dnsName(a.path+".deviceName", device, 63, "A device name")
		case devices.again(device):
			c.at(a.path+".deviceName", "Another disk has the device name %s.", device).use(fmt.Sprintf("disk-%d", i))
		}
		field, name := a.path+".initializeParams.diskName", a.GetInitializeParams().GetDiskName()
		switch {
		case name == "":
		case names.again(name):
			c.at(field, "Another disk is named %s.", plan.Quote(name)).remove()
		case most > 1 && dnsLabel.MatchString(name):
			c.doubt(field, "Every VM of the group would ask for a disk of this one name.").remove()
		default:
			c.dnsName(field, name, 63, "A disk's name")
		}
	}
}

// takenNames records the names that a VM's other disks have in its zone. A new boot disk with none takes the VM's.
func (c *checker) takenNames(names seen[string]) {
	implied := plan.Link{}
	if len(c.attached) > 0 && c.attached[0].InitializeParams != nil && c.attached[0].InitializeParams.DiskName == nil {
		implied, names[c.Name] = c.DiskLink(&computepb.Disk{Name: &c.Name}), true
	}
	const taken = "The boot disk takes the VM's name, %s, so no other disk can have it."
	nameBootDisk := func(r report) {
		r.fix("Name the boot disk "+c.Name+"-boot", set(disksField+"[0].initializeParams.diskName", c.Name+"-boot"))
	}
	for i, disk := range c.Disks {
		link := c.DiskLink(disk)
		if link == implied {
			nameBootDisk(c.at(plan.Item("disks", i)+".name", taken, c.Name))
		}
		names[link.Name] = names[link.Name] || link.Location == c.Location
	}
	for _, a := range c.attached {
		if !implied.IsZero() && c.SourceLink(a.AttachedDisk) == implied && c.OwnDisk(a.GetSource()) < 0 {
			nameBootDisk(c.at(a.path+".source", taken, c.Name))
		}
	}
}

func (c *checker) diskSeries() {
	m, most := c.machine, 128
	if m.SharedCore {
		most = 16
	}
	if len(c.attached)-c.localSSDs() > most {
		c.at(disksField, "%s takes at most %d disks.", m.Name, most)
	}
	for _, a := range c.attached {
		d := a.disk
		if d == nil || !d.known || !m.Known {
			continue
		}
		name, least := d.kind.Name, m.DiskMinVCPUs[d.kind.Name]
		switch {
		case slices.Contains(m.DisksOnRequest, name):
			c.doubt(d.typeField, "%s takes %s only if Google has enabled that for your account.", m.Title(), name).otherDiskType(d)
		case !slices.Contains(m.Disks, name):
			c.at(d.typeField, "%s does not take %s. It takes %s.", m.Name, name, plan.Either(m.Disks)).otherDiskType(d)
		case m.VCPUs > 0 && m.VCPUs < least:
			c.at(d.typeField, "On %s, %s needs at least %d vCPUs.", m.Title(), name, least).otherDiskType(d)
		case name == catalog.HyperdiskExtreme && m.IsCustom,
			name == catalog.HyperdiskThroughput && m.Metal && m.SeriesName != "c4d" && m.SeriesName != "a4x":
			c.at(d.typeField, "%s does not take %s.", m.Name, name).otherDiskType(d)
		case strings.HasPrefix(name, "pd-") && len(d.GetReplicaZones()) > 0 && m.RegionalDisks == catalog.No:
			c.at(d.typeField, "%s takes no regional Persistent Disk.", m.Title()).
				otherMachine(func(other *catalog.Machine) bool { return other.RegionalDisks == catalog.Yes })
		}
	}
}

func (c *checker) diskInterface() {
	if plan.Confidential(c.vm) != "" || !c.machine.Known {
		return
	}
	for _, a := range c.attached {
		if name := a.GetInterface(); name != "" && !plan.IsLocalSSD(a.AttachedDisk) && !slices.Contains(c.machine.Interfaces, name) {
			c.at(a.path+".interface", "%s attaches durable disks over %s.", c.machine.Title(), plan.Either(c.machine.Interfaces)).remove()
		}
	}
}

func (c *checker) diskMode() {
	_, most := c.Size()
	for _, a := range c.attached {
		field, d := a.path+".mode", a.disk
		manyWriters := d != nil && d.GetAccessMode() == "READ_WRITE_MANY"
		readOnly := a.GetMode() == "READ_ONLY"
		switch {
		case readOnly && (plan.IsLocalSSD(a.AttachedDisk) || d != nil && d.known && !d.kind.ReadOnly):
			c.at(field, "A disk of this type cannot be attached read-only.").remove()
		case readOnly && a.GetAutoDelete():
			c.at(a.path+".autoDelete", "A read-only disk cannot be deleted with the VM.").use("false")
		case readOnly && a.InitializeParams != nil && d.GetSourceImage()+d.GetSourceSnapshot() == "":
			c.doubt(field, "A blank disk that is read-only can never be formatted.").remove()
		case readOnly || a.GetSource() == "":
		case d != nil && d.GetAccessMode() == "READ_ONLY_MANY":
			c.at(field, "The disk's access mode allows only reading.")
		case isGroup(c) && !manyWriters:
			r := c.atIf(most > 1, field, "Only one VM at a time can write to an existing disk, so a second VM or a replacement cannot start.")
			if !a.GetBoot() && (d == nil || d.kind.ReadOnly) {
				r.fix("Attach it read-only", set(field, "READ_ONLY"), set(a.path+".autoDelete", "false"))
			}
		}
	}
	for i, spec := range c.Disks {
		if d := c.made[i]; spec.GetAccessMode() != "" && strings.HasPrefix(d.kind.Name, "pd-") {
			c.at(d.path+".accessMode", "Only Hyperdisk has an access mode.").remove()
		}
	}
}

func (c *checker) leftBehind() {
	kept := c.Group.GetStatefulPolicy().GetPreservedState().GetDisks()
	for i, a := range c.attached {
		if isGroup(c) && a.disk != nil && a.InitializeParams != nil && !a.GetAutoDelete() && a.GetMode() != "READ_ONLY" && kept[plan.DeviceName(a.GetDeviceName(), i)] == nil {
			c.at(a.path+".autoDelete", "Each VM that the group deletes leaves this disk behind, and it is still billed.").use("true")
		}
	}
}
