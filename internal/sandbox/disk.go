package sandbox

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"
)

type disk struct {
	Path    string
	ID      uint64
	Created time.Time
	Type    string
	SizeGB  int64
	Users   []string `json:",omitempty"`
	contents
	Stated *pb.Disk `json:",omitempty"` // the other fields; nil on most disks of a large fleet
}

// contents are what a disk takes from its image or snapshot.
type contents struct {
	Image        string    `json:",omitempty"`
	Architecture string    `json:",omitempty"`
	Features     []string  `json:",omitempty"`
	Behaviour    Behaviour `json:",omitempty"`
}

func (d *disk) demand() demand {
	copies := 1
	if scopeType(scopeOf(d.Path)) == inRegion {
		copies = 2
	}
	return demand{diskTypes[d.Type].quota: float64(d.SizeGB) * float64(copies)}
}

// designDisk checks the type, size and source of a disk, and fills them in.
func (c *Cloud) designDisk(field string, params *pb.AttachedDiskInitializeParams) (*disk, error) {
	d := &disk{Type: path.Base(cmp.Or(params.GetDiskType(), "pd-standard"))}
	t, known := diskTypes[d.Type]
	if !known {
		return nil, invalid(field+".diskType", params.GetDiskType(), "The referenced diskType resource cannot be found.")
	}
	least := t.minGB
	switch {
	case params.GetSourceImage() != "" && params.GetSourceSnapshot() != "":
		return nil, invalid(field+".sourceSnapshot", params.GetSourceSnapshot(), "Cannot specify both an image and a snapshot.")
	case params.GetSourceImage() != "":
		i, err := c.findImage(params.GetSourceImage())
		if err != nil {
			return nil, err
		}
		d.contents = contents{i.path(), i.Architecture, i.Features, i.Behaviour}
		least = max(least, i.SizeGB)
		t.usualGB = least
	case params.GetSourceSnapshot() != "":
		source, err := c.refer(field+".sourceSnapshot", params.GetSourceSnapshot(), "snapshots")
		if err != nil {
			return nil, err
		}
		d.contents = c.Snapshots[source].Contents
		least = max(least, c.Snapshots[source].Spec.GetDiskSizeGb())
		t.usualGB = least
	}
	if d.SizeGB = cmp.Or(params.GetDiskSizeGb(), t.usualGB); d.SizeGB < least || d.SizeGB > t.maxGB {
		return nil, invalid(field+".diskSizeGb", d.SizeGB, "Disk size cannot be smaller than %d GB or larger than %d GB.", least, t.maxGB)
	}
	return d, nil
}

// describe keeps what a VM's entry says of the disk beyond its design.
func (d *disk) describe(params *pb.AttachedDiskInitializeParams, key *pb.CustomerEncryptionKey) {
	stated := &pb.Disk{
		Description: params.Description, Labels: params.Labels, DiskEncryptionKey: key, SourceSnapshot: params.SourceSnapshot,
		ProvisionedIops: params.ProvisionedIops, ProvisionedThroughput: params.ProvisionedThroughput,
		ReplicaZones: params.ReplicaZones, ResourcePolicies: policyLinks(scopeOf(d.Path), params.ResourcePolicies),
	}
	if proto.Size(stated) > 0 {
		d.Stated = proto.CloneOf(stated)
	}
}

func (c *Cloud) addDisk(d *disk) {
	if d.ID == 0 {
		d.ID = c.newID()
	}
	d.Created = c.Now
	c.Disks[d.Path] = d
	c.charge(scopeOf(d.Path), d.demand())
}

func (c *Cloud) removeDisk(d *disk) {
	delete(c.Disks, d.Path)
	c.refund(scopeOf(d.Path), d.demand())
}

// users includes the VM that a [DiskHeld] fault stands for.
func (c *Cloud) users(d *disk) []string {
	if c.has(DiskHeld(path.Base(d.Path))) {
		return append(slices.Clone(d.Users), join(scopeOf(d.Path), "instances", "disk-holder"))
	}
	return d.Users
}

// attachable says why v cannot take a disk. Only readers can share one.
func (c *Cloud) attachable(diskPath string, v *vm, mode string) error {
	d := c.Disks[diskPath]
	if d == nil {
		return c.absent(diskPath)
	}
	inZone := func(zoneLink string) bool { return path.Base(zoneLink) == v.zone() }
	if !inZone(scopeOf(d.Path)) && !slices.ContainsFunc(d.Stated.GetReplicaZones(), inZone) {
		return invalid("resource.disks.source", qualified(diskPath), "The disk must be in the zone of the instance.")
	}
	for _, user := range c.users(d) {
		if mode != "READ_ONLY" || user == v.Path || !c.onlyReads(c.VMs[user], diskPath) {
			return inUse("disk", diskPath, user)
		}
	}
	return nil
}

func (c *Cloud) onlyReads(v *vm, diskPath string) bool {
	return v != nil && slices.ContainsFunc(c.properties(v).Disks, func(d *pb.AttachedDisk) bool {
		return v.disk(d.GetDeviceName()) == diskPath && d.GetMode() == "READ_ONLY"
	})
}

func (c *Cloud) showDisk(d *disk) *pb.Disk {
	out, scope := &pb.Disk{}, scopeOf(d.Path)
	proto.Merge(out, d.Stated)
	out.Kind, out.Id, out.Name, out.SelfLink = new("compute#disk"), &d.ID, new(path.Base(d.Path)), link(d.Path)
	out.CreationTimestamp, out.Status, out.SizeGb = stamp(d.Created), new("READY"), &d.SizeGB
	out.Type, out.LabelFingerprint = link(join(scope, "diskTypes", d.Type)), fingerprint(out.Labels)
	out.Architecture, out.GuestOsFeatures = optional(d.Architecture), showFeatures(d.Features)
	out.Zone, out.Region = placeLinks(scope)
	fill(&out.PhysicalBlockSizeBytes, 4096)
	if out.GetSourceSnapshot() != "" {
		out.SourceSnapshot = link(pathOf(out.GetSourceSnapshot()))
	} else if d.Image != "" {
		out.SourceImage, out.SourceImageId = link(d.Image), new(strconv.FormatUint(idOf(d.Image), 10))
	}
	if key := out.DiskEncryptionKey; key.GetKmsKeyName() != "" && !strings.Contains(key.GetKmsKeyName(), "/cryptoKeyVersions/") {
		key.KmsKeyName = new(key.GetKmsKeyName() + "/cryptoKeyVersions/1")
	}
	for i, zoneLink := range out.ReplicaZones {
		out.ReplicaZones[i] = *link("zones/" + path.Base(zoneLink))
	}
	for _, user := range c.users(d) {
		out.Users = append(out.Users, *link(user))
	}
	return out
}

func (c *Cloud) insertDisk(r *call) (change, error) {
	stated := &pb.Disk{}
	if err := c.decodeNew(r, stated); err != nil {
		return nil, err
	}
	if stated.GetType() != "" {
		if _, err := c.referWithin(r.Scope, "resource.type", stated.GetType(), "diskTypes"); err != nil {
			return nil, err
		}
	}
	d, err := c.designDisk("resource", &pb.AttachedDiskInitializeParams{
		DiskType: stated.Type, DiskSizeGb: stated.SizeGb, SourceSnapshot: stated.SourceSnapshot,
		SourceImage: cmp.Or(stated.SourceImage, optional(r.Query.Get("sourceImage"))),
	})
	if err != nil {
		return nil, err
	}
	err = cmp.Or(c.checkReplicas(r.Scope, stated.ReplicaZones), checkKey("resource", stated.DiskEncryptionKey),
		checkLabels("resource", stated.Labels), c.checkDiskPolicies(r.Scope, stated.ResourcePolicies))
	if err != nil {
		return nil, err
	}
	stated.Params, stated.Users, stated.ResourcePolicies = nil, nil, policyLinks(r.Scope, stated.ResourcePolicies)
	d.Path, d.ID, d.Stated = r.path(), r.NewID, stated
	return func() error {
		if err := c.afford(r.Scope, d.demand()); err != nil {
			return err
		}
		c.addDisk(d)
		return nil
	}, nil
}

func (c *Cloud) checkReplicas(scope string, zones []string) error {
	within := func(zoneLink string) bool {
		return slices.Contains(c.catalog.zonesOf(regionOf(scope)), path.Base(zoneLink))
	}
	if scopeType(scope) == inZone && len(zones) == 0 ||
		scopeType(scope) == inRegion && len(zones) == 2 && within(zones[0]) && within(zones[1]) && zones[0] != zones[1] {
		return nil
	}
	return invalid("resource.replicaZones", zones, "A regional disk needs two zones of its region, and a zonal disk none.")
}

func checkKey(field string, key *pb.CustomerEncryptionKey) error {
	if key.GetRawKey() != "" || key.GetRsaEncryptedKey() != "" {
		return invalid(field+".diskEncryptionKey", "", "Customer-supplied encryption keys are no longer supported.")
	}
	return nil
}

func (c *Cloud) deleteDisk(r *call, d *disk) (change, error) {
	if users := c.users(d); len(users) > 0 {
		return nil, inUse("disk", r.path(), users[0])
	}
	return certain(func() { c.removeDisk(d) }), nil
}

// stated returns a copy of the disk's other fields, to change.
func (d *disk) stated() *pb.Disk { return proto.CloneOf(cmp.Or(d.Stated, &pb.Disk{})) }

func (c *Cloud) changeDiskPolicies(r *call, d *disk) (change, error) {
	stated := d.stated()
	if err := editPolicies(r, &stated.ResourcePolicies); err != nil {
		return nil, err
	}
	return certain(func() { d.Stated = stated }), c.checkDiskPolicies(r.Scope, stated.ResourcePolicies)
}

func (c *Cloud) setDiskLabels(r *call, d *disk) (change, error) {
	request, stated := &pb.ZoneSetLabelsRequest{}, d.stated()
	if err := decode(r.Body, request); err != nil {
		return nil, err
	}
	return certain(func() { stated.Labels, d.Stated = request.Labels, stated }),
		cmp.Or(sameFingerprint(*fingerprint(stated.Labels), request.GetLabelFingerprint()), checkLabels("resource", request.Labels))
}

func (c *Cloud) resizeDisk(r *call, d *disk) (change, error) {
	request := &pb.DisksResizeRequest{}
	if err := decode(r.Body, request); err != nil {
		return nil, err
	}
	size := request.GetSizeGb()
	if size <= d.SizeGB || size > diskTypes[d.Type].maxGB {
		return nil, invalid("sizeGb", size, "New disk size must be larger than existing size '%d' GiB, and at most %d.", d.SizeGB, diskTypes[d.Type].maxGB)
	}
	growth := (&disk{Path: d.Path, Type: d.Type, SizeGB: size - d.SizeGB}).demand()
	return certain(func() {
		d.SizeGB = size
		c.charge(r.Scope, growth)
	}), c.afford(r.Scope, growth)
}

// updateDisk changes the provisioned performance, if paths or updateMask names it.
func (c *Cloud) updateDisk(r *call, d *disk) (change, error) {
	body, stated := &pb.Disk{}, d.stated()
	if err := decode(r.Body, body); err != nil {
		return nil, err
	}
	for field := range strings.SplitSeq(strings.Join(slices.Concat(r.Query["paths"], r.Query["updateMask"]), ","), ",") {
		switch field {
		case "provisionedIops", "provisioned_iops":
			stated.ProvisionedIops = body.ProvisionedIops
		case "provisionedThroughput", "provisioned_throughput":
			stated.ProvisionedThroughput = body.ProvisionedThroughput
		default:
			return nil, invalid("paths", field, "The sandbox updates only provisionedIops and provisionedThroughput.")
		}
	}
	if !strings.HasPrefix(d.Type, "hyperdisk-") && d.Type != "pd-extreme" {
		return nil, invalid("resource", r.Name, "The performance of a disk of type %s cannot be provisioned.", d.Type)
	}
	return certain(func() { d.Stated = stated }), nil
}
