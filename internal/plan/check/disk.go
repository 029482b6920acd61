package check

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/collect"
	"drover/internal/plan"
	"drover/internal/plan/catalog"
)

const disksField = "instance.disks"

func diskRules() []Rule {
	return []Rule{
		refuse("disk-type", (*checker).diskType, docHyperdisk, "The disk type exists, in the plan's zones."),
		refuse("disk-size", (*checker).diskSize, refDisks, "The size is in its type's range, and no less than the image's."),
		refuse("disk-performance", (*checker).diskPerformance, docHyperdisk, "IOPS and throughput are set only on types that take them, within the range for the size."),
		refuse("disk-contents", (*checker).diskContents, refDisks, "A new disk starts from at most one image, snapshot or disk."),
		refuse("disk-location", (*checker).diskLocation, refDisks, "A disk has one zone, or replicas in two zones of the region and a type that allows them."),
		refuse("kms-key", (*checker).kmsKeys, refDisks, "A Cloud KMS key is named in full, and is global or in the disk's region. A disk in confidential mode has one."),
	}
}

// disk is a durable disk, wherever the plan describes it, or one that exists.
type disk struct {
	*computepb.Disk
	// path leads to the fields that both ways of describing a new disk spell alike. It is empty if the disk exists.
	path                           string
	typeField, sizeField, keyField string
	// kind has only a name if the catalogue lacks the type, which known says.
	kind  catalog.Disk
	known bool
	image plan.Link
}

func (c *checker) newDisk(spec *computepb.Disk, path, typeField, sizeField, keyField string) disk {
	d := disk{Disk: spec, path: path, typeField: typeField, sizeField: sizeField, keyField: keyField, image: c.ImageLink(spec.GetSourceImage())}
	name := cmp.Or(plan.ShortName(spec.GetType()), catalog.PDStandard)
	d.kind, d.known = catalog.DiskNamed(name)
	d.kind.Name = name
	return d
}

// attachment is an entry of a VM's disks.
type attachment struct {
	*computepb.AttachedDisk
	path string
	// disk is nil for a local SSD, and for an existing disk that was not found.
	disk *disk
}

func (c *checker) listDisks() {
	for path, spec := range entries("disks", c.Disks) {
		c.made = append(c.made, c.newDisk(spec, path, path+".type", path+".sizeGb", path+".diskEncryptionKey"))
	}
	own := map[string]disk{}
	for _, d := range c.made {
		own[d.GetName()], own[c.DiskLink(d.Disk).String()] = d, d
	}
	for i, attached := range c.vm.GetDisks() {
		a, params := attachment{AttachedDisk: attached, path: plan.Item(disksField, i)}, attached.GetInitializeParams()
		d, isOwn := own[attached.GetSource()]
		switch {
		case plan.IsLocalSSD(attached):
		case params != nil:
			path := a.path + ".initializeParams"
			a.disk = new(c.newDisk(plan.NewDisk(attached), path, path+".diskType", path+".diskSizeGb", a.path+".diskEncryptionKey"))
			c.made = append(c.made, *a.disk)
		case isOwn && attached.GetSource() != "":
			a.disk = &d
		default:
			if existing := c.facts.Disks[c.SourceLink(attached)]; existing.Found {
				a.disk = new(c.newDisk(existing.Value, "", a.path+".source", "", ""))
			}
		}
		c.attached = append(c.attached, a)
	}
}

// otherDiskType offers the type that suits the machine, for a disk that is yet to be made.
func (r report) otherDiskType(d *disk) {
	if r.wantsFix() && d.path != "" {
		r.use(r.c.machine.DiskType(plan.Confidential(r.c.vm)))
	}
}

func (c *checker) diskType() {
	names := collect.Map(catalog.Disks, func(kind catalog.Disk) string { return kind.Name })
	for _, d := range c.made {
		lacking := func(zone string) bool { return lacks(c.facts.Offers[zone].DiskTypes, d.kind.Name) }
		zones := c.candidateZones()
		listed := slices.ContainsFunc(zones, func(zone string) bool { return c.facts.Offers[zone].DiskTypes.Found })
		switch {
		case d.kind.Name == catalog.LocalSSD:
			c.at(d.typeField, "A local SSD is made with its VM. List it under instance.disks.")
		case d.known && d.kind.Name != catalog.HyperdiskHA:
			c.needInZones(d.typeField, d.kind.Name, lacking)
		case d.known:
		case !listed:
			c.doubt(d.typeField, "Drover's catalogue of %s has no disk type %s.", catalog.Date, plan.Quote(d.kind.Name)).suggest(d.kind.Name, names)
		case slices.ContainsFunc(zones, lacking):
			c.at(d.typeField, "There is no disk type %s in %s.", plan.Quote(d.kind.Name), c.Location).suggest(d.kind.Name, names)
		}
	}
}

func (c *checker) diskSize() {
	for _, d := range c.made {
		if d.SizeGb == nil || isPool(c) && d.GetSizeGb() < leastNodeDiskGB {
			continue
		}
		size, sizes, image := d.GetSizeGb(), d.kind.SizeGB, c.facts.ImageSize(d.image)
		if d.kind.Name == catalog.PDStandard && len(d.GetReplicaZones()) > 0 {
			sizes.Least = 200
		}
		switch {
		case size < image:
			c.at(d.sizeField, "The image %s needs %d GB.", plan.ShortName(d.image.Name), image).useNumber(max(image, sizes.Least))
		case d.known && !sizes.Holds(size):
			c.at(d.sizeField, "This disk of type %s must have from %d to %d GB.", d.kind.Name, sizes.Least, sizes.Most).useNumber(max(image, sizes.Clamp(size)))
		default:
			atLeast(c, d.sizeField, d.SizeGb, 1, "A disk's size in GB")
		}
	}
}

func (c *checker) diskPerformance() {
	for _, d := range c.made {
		if !d.known || d.ProvisionedIops == nil && d.ProvisionedThroughput == nil {
			continue
		}
		size := d.kind.SizeGB.Clamp(cmp.Or(c.facts.DiskSize(c.Plan, d.Disk), d.kind.SizeGB.Most))
		iops := d.kind.IOPS(size)
		c.provisioned(d.path+".provisionedIops", d.GetProvisionedIops(), iops, "IOPS", &d)
		given := d.GetProvisionedIops()
		if given != 0 {
			given = iops.Clamp(given)
		}
		c.provisioned(d.path+".provisionedThroughput", d.GetProvisionedThroughput(), d.kind.Throughput(size, given), "MiB/s", &d)
	}
}

func (c *checker) provisioned(field string, value int64, allowed catalog.Range, unit string, d *disk) {
	switch {
	case value == 0 || allowed.Holds(value):
	case allowed == catalog.Range{}:
		c.at(field, "The %s of %s cannot be set.", unit, d.kind.Name).remove()
	case unit == "IOPS":
		c.at(field, "At this size, %s takes from %d to %d IOPS.", d.kind.Name, allowed.Least, allowed.Most).useNumber(allowed.Clamp(value))
	default:
		c.at(field, "At this size and IOPS, %s takes from %d to %d MiB/s.", d.kind.Name, allowed.Least, allowed.Most).useNumber(allowed.Clamp(value))
	}
}

func (c *checker) diskContents() {
	for _, d := range c.made {
		switch {
		case d.GetSourceImage() != "" && d.GetSourceSnapshot() != "":
			c.at(d.path+".sourceSnapshot", "A disk starts from an image or a snapshot, not both.").remove()
		case d.GetSourceDisk() != "" && d.GetSourceImage()+d.GetSourceSnapshot() != "":
			c.at(d.path+".sourceDisk", "A copy of a disk cannot also start from an image or a snapshot.").remove()
		}
	}
}

func (c *checker) diskLocation() {
	for i, d := range c.made {
		field, replicas := d.path+".replicaZones", shortNames(d.GetReplicaZones())
		switch {
		case !c.located():
		case len(replicas) == 0 && d.kind.Name == catalog.HyperdiskHA:
			c.atIf(!isGroup(c), field, "%s is regional, and needs two replica zones.", d.kind.Name)
		case len(replicas) == 0:
			if i < len(c.Disks) && !c.DiskLink(d.Disk).Zonal() {
				c.at(d.path+".zone", "In a regional plan, a disk needs a zone or two replica zones.").use(first(c.candidateZones()))
			}
		case len(replicas) != 2 || replicas[0] == replicas[1]:
			c.at(field, "A regional disk has replicas in exactly two zones.")
		case slices.ContainsFunc(replicas, func(zone string) bool { return !plan.IsZone(zone) || plan.RegionOf(zone) != c.Region() }):
			c.at(field, "Both replicas must be in zones of %s.", c.Region())
		case d.known && !d.kind.Regional:
			c.at(d.typeField, "%s cannot be regional.", d.kind.Name).fix("Make the disk zonal", unset(field))
		}
	}
}

func shortNames(links []string) []string { return collect.Map(links, plan.ShortName) }

var kmsKey = regexp.MustCompile(`(?:^|/)projects/[\w.:-]+/locations/([\w-]+)/keyRings/[\w-]+/cryptoKeys/[\w-]+(?:/cryptoKeyVersions/\d+)?$`)

func (c *checker) kmsKeys() {
	for _, d := range c.made {
		// The value is never quoted: someone may have pasted key material in place of a key's name.
		field, name := d.keyField+".kmsKeyName", d.GetDiskEncryptionKey().GetKmsKeyName()
		parts := kmsKey.FindStringSubmatch(name)
		switch {
		case d.GetEnableConfidentialCompute() && d.kind.Name != catalog.HyperdiskBalanced:
			c.at(d.path+".enableConfidentialCompute", "Only hyperdisk-balanced has a confidential mode.").remove()
		case d.GetEnableConfidentialCompute() && name == "":
			c.at(field, "A disk in confidential mode needs a Cloud HSM key.")
		case name == "":
		case parts == nil:
			c.at(field, "Name the key as projects/PROJECT/locations/LOCATION/keyRings/RING/cryptoKeys/KEY.")
		case c.located() && strings.Contains(parts[1], "-") && plan.RegionOf(parts[1]) != c.Region():
			c.at(field, "The key is in %s. A disk in %s needs one that is there, multi-regional or global.", plan.Quote(parts[1]), c.Region())
		}
	}
}
