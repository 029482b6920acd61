// Package disk simulates zonal and regional disks, and their snapshots.
package disk

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/catalog"
	"drover/internal/sandbox/compute"
	"drover/internal/sandbox/compute/image"
	"drover/internal/sandbox/compute/policy"
	"drover/internal/sandbox/fault"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/quota"
	"drover/internal/sandbox/rest"
	"drover/internal/sandbox/values"
)

// A Controller holds the disks and snapshots.
type Controller struct {
	*compute.API
	images   *image.Controller
	policies *policy.Controller

	ByPath    map[string]*Disk
	snapshots map[string]*snapshot
}

// New adds the routes and the state of the package to api.
func New(api *compute.API, images *image.Controller, policies *policy.Controller) *Controller {
	c := &Controller{API: api, images: images, policies: policies}
	c.ByPath = compute.ServeKept(c.API, "Disks", "disks", "disk", link.InZone|link.InRegion, c.show)
	c.Mutate("POST disks", compute.Inserting(c.API, c.insert))
	c.Mutate("PATCH disks/*", compute.Existing(c.API, c.ByPath, rest.WithBody(c.update)))
	c.Mutate("POST disks/*/resize", compute.Existing(c.API, c.ByPath, rest.WithBody(c.resize)))
	c.Mutate("POST disks/*/setLabels", compute.Existing(c.API, c.ByPath, rest.WithBody(c.setLabels)))
	c.Mutate("POST disks/*/addResourcePolicies", compute.Existing(c.API, c.ByPath, c.changePolicies))
	c.Mutate("POST disks/*/removeResourcePolicies", compute.Existing(c.API, c.ByPath, c.changePolicies))
	c.Mutate("DELETE disks/*", compute.Existing(c.API, c.ByPath, c.delete))
	c.AddUser("resourcePolicies", func(resource string) string {
		return values.FirstKey(c.ByPath, func(d *Disk) bool { return slices.Contains(d.Stated.GetResourcePolicies(), *link.To(resource)) })
	})

	c.snapshots = compute.ServeKept(c.API, "Snapshots", "snapshots", "snapshot", link.InGlobal, c.showSnapshot)
	c.Mutate("POST snapshots", compute.Inserting(c.API, c.insertSnapshot))
	c.Mutate("DELETE snapshots/*", compute.Deleting(c.API, c.snapshots))
	return c
}

// A Disk is a persistent disk. Its users are the VMs that it is attached to.
type Disk struct {
	Path    string
	ID      uint64
	Created time.Time
	Type    string
	SizeGB  int64
	Users   []string `json:",omitempty"`
	// Snapshotted holds the times of its latest snapshots.
	Snapshotted recent `json:",omitempty"`
	contents
	Stated *pb.Disk `json:",omitempty"` // the other fields; nil on most disks of a large fleet
}

// contents are what a disk takes from its image or snapshot.
type contents struct {
	Image        string          `json:",omitempty"`
	ImageSerial  uint64          `json:",omitempty"`
	Architecture string          `json:",omitempty"`
	Features     []string        `json:",omitempty"`
	Behaviour    image.Behaviour `json:",omitempty"`
	// Mark stands for the data, so that a test can tell whose a disk holds.
	Mark string `json:",omitempty"`
}

// Demand is the quota that the disk takes.
func (d *Disk) Demand() quota.Demand {
	copies := 1
	if link.ScopeKind(link.Scope(d.Path)) == link.InRegion {
		copies = 2
	}
	return quota.Demand{catalog.DiskTypes[d.Type].QuotaMetric: float64(d.SizeGB) * float64(copies)}
}

// Prepare checks the type, size and source of a disk, and fills them in.
func (c *Controller) Prepare(field string, params *pb.AttachedDiskInitializeParams) (*Disk, error) {
	d := &Disk{Type: path.Base(cmp.Or(params.GetDiskType(), "pd-standard"))}
	t, known := catalog.DiskTypes[d.Type]
	if !known {
		return nil, apierror.Invalid(field+".diskType", params.GetDiskType(), "The referenced diskType resource cannot be found.")
	}
	least := t.MinGB
	switch {
	case params.GetSourceImage() != "" && params.GetSourceSnapshot() != "":
		return nil, apierror.Invalid(field+".sourceSnapshot", params.GetSourceSnapshot(), "Cannot specify both an image and a snapshot.")
	case params.GetSourceImage() != "":
		i, err := c.images.FindUsable(field+".sourceImage", params.GetSourceImage())
		if err != nil {
			return nil, err
		}
		d.contents = contents{Image: i.Path(), ImageSerial: i.Serial, Architecture: i.Architecture, Features: i.Features, Behaviour: i.Behaviour}
		least = max(least, i.SizeGB)
		t.DefaultGB = least
	case params.GetSourceSnapshot() != "":
		source, err := c.Resolve(field+".sourceSnapshot", params.GetSourceSnapshot(), "snapshots")
		if err != nil {
			return nil, err
		}
		if c.statusOf(c.snapshots[source]) != ready {
			return nil, apierror.NotReady(source)
		}
		d.contents = c.snapshots[source].Contents
		least = max(least, c.snapshots[source].Spec.GetDiskSizeGb())
		t.DefaultGB = least
	}
	d.SizeGB = cmp.Or(params.GetDiskSizeGb(), t.DefaultGB)
	if d.SizeGB < least || d.SizeGB > t.MaxGB {
		return nil, apierror.Invalid(field+".diskSizeGb", d.SizeGB, "Disk size cannot be smaller than %d GB or larger than %d GB.", least, t.MaxGB)
	}
	return d, nil
}

// KeepStated keeps what a VM's entry says of the disk beyond its design.
func (d *Disk) KeepStated(params *pb.AttachedDiskInitializeParams, key *pb.CustomerEncryptionKey) {
	stated := &pb.Disk{
		Description: params.Description, Labels: params.Labels, DiskEncryptionKey: key, SourceSnapshot: params.SourceSnapshot,
		ProvisionedIops: params.ProvisionedIops, ProvisionedThroughput: params.ProvisionedThroughput,
		ReplicaZones: params.ReplicaZones, ResourcePolicies: policy.Links(link.Scope(d.Path), params.ResourcePolicies),
	}
	if proto.Size(stated) > 0 {
		d.Stated = proto.CloneOf(stated)
	}
}

// Add stores a disk that [Controller.Prepare] returned, and charges its quota.
func (c *Controller) Add(d *Disk) {
	if d.ID == 0 {
		d.ID = c.NewID()
	}
	d.Created = c.Now
	c.ByPath[d.Path] = d
	c.Quota.Charge(link.Scope(d.Path), d.Demand())
}

// Drop deletes a disk, and refunds its quota.
func (c *Controller) Drop(d *Disk) {
	delete(c.ByPath, d.Path)
	c.Quota.Refund(link.Scope(d.Path), d.Demand())
}

// UsersOf includes the VM that a [fault.DiskHeld] fault stands for.
func (c *Controller) UsersOf(d *Disk) []string {
	if c.Faults.Has(fault.DiskHeld(path.Base(d.Path))) {
		return append(slices.Clone(d.Users), link.Join(link.Scope(d.Path), "instances", "disk-holder"))
	}
	return d.Users
}

func (c *Controller) show(d *Disk) *pb.Disk {
	out, scope := &pb.Disk{}, link.Scope(d.Path)
	proto.Merge(out, d.Stated)
	out.Kind, out.Id, out.Name, out.SelfLink = new("compute#disk"), &d.ID, new(path.Base(d.Path)), link.To(d.Path)
	out.CreationTimestamp, out.Status, out.SizeGb = values.Timestamp(d.Created), new("READY"), &d.SizeGB
	out.Type, out.LabelFingerprint = link.To(link.Join(scope, "diskTypes", d.Type)), values.Fingerprint(out.Labels)
	out.Architecture, out.GuestOsFeatures = values.Optional(d.Architecture), image.ShowFeatures(d.Features)
	out.Zone, out.Region = link.ZoneAndRegion(scope)
	values.Fill(&out.PhysicalBlockSizeBytes, 4096)
	if out.GetSourceSnapshot() != "" {
		out.SourceSnapshot = link.To(link.Path(out.GetSourceSnapshot()))
	} else if d.Image != "" {
		out.SourceImage, out.SourceImageId = nil, new(strconv.FormatUint(cmp.Or(d.ImageSerial, values.StableID(d.Image)), 10))
		if c.images.Exists(d.Image, d.ImageSerial) { // Google unsets the link once the image is deleted
			out.SourceImage = link.To(d.Image)
		}
	}
	if key := out.DiskEncryptionKey; key.GetKmsKeyName() != "" && !strings.Contains(key.GetKmsKeyName(), "/cryptoKeyVersions/") {
		key.KmsKeyName = new(key.GetKmsKeyName() + "/cryptoKeyVersions/1")
	}
	out.ReplicaZones = values.Map(out.ReplicaZones, func(zone string) string { return *link.To("zones/" + path.Base(zone)) })
	out.Users = values.Map(c.UsersOf(d), func(user string) string { return *link.To(user) })
	return out
}

func (c *Controller) insert(r *rest.Call, stated *pb.Disk) (compute.Change, error) {
	if stated.GetType() != "" {
		if _, err := c.ResolveWithin(r.Scope, "resource.type", stated.GetType(), "diskTypes"); err != nil {
			return nil, err
		}
	}
	d, err := c.Prepare("resource", &pb.AttachedDiskInitializeParams{
		DiskType: stated.Type, DiskSizeGb: stated.SizeGb, SourceSnapshot: stated.SourceSnapshot,
		SourceImage: cmp.Or(stated.SourceImage, values.Optional(r.Query.Get("sourceImage"))),
	})
	if err != nil {
		return nil, err
	}
	err = cmp.Or(c.checkReplicas(r.Scope, stated.ReplicaZones), CheckKey("resource", stated.DiskEncryptionKey),
		rest.CheckLabels("resource", stated.Labels), c.policies.CheckForDisk(r.Scope, stated.ResourcePolicies))
	if err != nil {
		return nil, err
	}
	stated.Params, stated.Users, stated.ResourcePolicies = nil, nil, policy.Links(r.Scope, stated.ResourcePolicies)
	d.Path, d.ID, d.Stated = r.Path(), r.NewID, stated
	return func() error {
		if err := c.Quota.Check(r.Scope, d.Demand()); err != nil {
			return err
		}
		if err := c.countRestore(stated.GetSourceSnapshot(), r.Scope); err != nil {
			return err
		}
		c.Add(d)
		return nil
	}, nil
}

func (c *Controller) checkReplicas(scope string, zones []string) error {
	within := func(zoneLink string) bool {
		return slices.Contains(c.Catalog.ZonesOf(link.Region(scope)), path.Base(zoneLink))
	}
	if link.ScopeKind(scope) == link.InZone && len(zones) == 0 ||
		link.ScopeKind(scope) == link.InRegion && len(zones) == 2 && within(zones[0]) && within(zones[1]) && zones[0] != zones[1] {
		return nil
	}
	return apierror.Invalid("resource.replicaZones", zones, "A regional disk needs two zones of its region, and a zonal disk none.")
}

// CheckKey refuses a customer-supplied encryption key.
func CheckKey(field string, key *pb.CustomerEncryptionKey) error {
	if key.GetRawKey() != "" || key.GetRsaEncryptedKey() != "" {
		return apierror.Invalid(field+".diskEncryptionKey", "", "Customer-supplied encryption keys are no longer supported.")
	}
	return nil
}

func (c *Controller) delete(r *rest.Call, d *Disk) (compute.Change, error) {
	if users := c.UsersOf(d); len(users) > 0 {
		return nil, apierror.InUse("disk", r.Path(), users[0])
	}
	return compute.Infallible(func() { c.Drop(d) }), nil
}

// stated returns a copy of the disk's other fields, to change.
func (d *Disk) stated() *pb.Disk { return proto.CloneOf(cmp.Or(d.Stated, &pb.Disk{})) }

func (c *Controller) changePolicies(r *rest.Call, d *Disk) (compute.Change, error) {
	stated := d.stated()
	if err := policy.Edit(r, &stated.ResourcePolicies); err != nil {
		return nil, err
	}
	return compute.Infallible(func() { d.Stated = stated }), c.policies.CheckForDisk(r.Scope, stated.ResourcePolicies)
}

func (c *Controller) setLabels(_ *rest.Call, d *Disk, request *pb.ZoneSetLabelsRequest) (compute.Change, error) {
	stated := d.stated()
	return compute.Infallible(func() { stated.Labels, d.Stated = request.Labels, stated }),
		cmp.Or(rest.CheckFingerprint(*values.Fingerprint(stated.Labels), request.GetLabelFingerprint()), rest.CheckLabels("resource", request.Labels))
}

func (c *Controller) resize(r *rest.Call, d *Disk, request *pb.DisksResizeRequest) (compute.Change, error) {
	size := request.GetSizeGb()
	if size <= d.SizeGB || size > catalog.DiskTypes[d.Type].MaxGB {
		return nil, apierror.Invalid("sizeGb", size, "New disk size must be larger than existing size '%d' GiB, and at most %d.", d.SizeGB, catalog.DiskTypes[d.Type].MaxGB)
	}
	growth := (&Disk{Path: d.Path, Type: d.Type, SizeGB: size - d.SizeGB}).Demand()
	return compute.Infallible(func() {
		d.SizeGB = size
		c.Quota.Charge(r.Scope, growth)
	}), c.Quota.Check(r.Scope, growth)
}

// update changes the provisioned performance, if paths or updateMask names it.
func (c *Controller) update(r *rest.Call, d *Disk, body *pb.Disk) (compute.Change, error) {
	if body.GetName() == "" {
		return nil, apierror.Required("resource.name")
	}
	stated := d.stated()
	for field := range strings.SplitSeq(strings.Join(slices.Concat(r.Query["paths"], r.Query["updateMask"]), ","), ",") {
		switch field {
		case "provisionedIops", "provisioned_iops":
			stated.ProvisionedIops = body.ProvisionedIops
		case "provisionedThroughput", "provisioned_throughput":
			stated.ProvisionedThroughput = body.ProvisionedThroughput
		default:
			return nil, apierror.Invalid("paths", field, "The sandbox updates only provisionedIops and provisionedThroughput.")
		}
	}
	if !strings.HasPrefix(d.Type, "hyperdisk-") && d.Type != "pd-extreme" {
		return nil, apierror.Invalid("resource", r.Name, "The performance of a disk of type %s cannot be provisioned.", d.Type)
	}
	return compute.Infallible(func() { d.Stated = stated }), nil
}
