package decide

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/plan/catalog"
)

// ownDisk is a disk that the plan makes. Each has a line in the ledger, and so outlives a VM that is replaced.
type ownDisk struct {
	link plan.Link
	body *computepb.Disk
	// field is where the plan describes it.
	field string
	// slot is its place among a VM's disks if the VM's insert makes it, and otherwise -1.
	slot int
}

// disks lists the plan's own disks, and those that its single VM is made with.
func (in Input) disks() (all []ownDisk) {
	for i, disk := range in.Plan.Disks {
		all = append(all, ownDisk{link: in.Plan.DiskLink(disk), body: disk, field: plan.Item("disks", i), slot: -1})
	}
	if in.Plan.Kind != plan.KindVM {
		return all
	}
	var unnamed []*computepb.Disk
	var devices []string
	for i, attached := range in.Plan.Instance.GetDisks() {
		if attached.InitializeParams == nil || plan.IsLocalSSD(attached) {
			continue
		}
		body := in.diskOf(attached)
		if body.Name == nil && (attached.GetBoot() || i == 0) {
			body.Name = &in.Plan.Name
		} else if body.Name == nil {
			unnamed, devices = append(unnamed, body), append(devices, attached.GetDeviceName())
		}
		all = append(all, ownDisk{body: body, field: plan.Item("instance.disks", i), slot: i})
	}
	in.nameDisks(unnamed, devices, all)
	for i := range all {
		all[i].link = in.Plan.DiskLink(all[i].body)
	}
	return all
}

// diskOf returns the disk that an attachment's initializeParams describe.
func (in Input) diskOf(attached *computepb.AttachedDisk) *computepb.Disk {
	made := attached.InitializeParams
	disk := &computepb.Disk{
		Name: made.DiskName, Description: made.Description, SizeGb: cmp.Or(made.DiskSizeGb, attached.DiskSizeGb), Type: made.DiskType,
		SourceImage: made.SourceImage, SourceImageEncryptionKey: made.SourceImageEncryptionKey,
		SourceSnapshot: made.SourceSnapshot, SourceSnapshotEncryptionKey: made.SourceSnapshotEncryptionKey,
		DiskEncryptionKey: attached.DiskEncryptionKey, EnableConfidentialCompute: made.EnableConfidentialCompute,
		Architecture: made.Architecture, Licenses: made.Licenses, Labels: made.Labels, ResourcePolicies: made.ResourcePolicies,
		ProvisionedIops: made.ProvisionedIops, ProvisionedThroughput: made.ProvisionedThroughput,
		ReplicaZones: made.ReplicaZones, StoragePool: made.StoragePool,
	}
	if len(made.ResourceManagerTags) > 0 {
		disk.Params = &computepb.DiskParams{ResourceManagerTags: made.ResourceManagerTags}
	}
	if kind := plan.LinkOf(disk.GetType()); len(disk.ReplicaZones) > 0 && !kind.IsZero() {
		kind.Location = in.Plan.Region()
		disk.Type = new(kind.String())
	}
	return disk
}

// nameDisks names the data disks that the plan leaves unnamed VM-1, VM-2 and so on. A disk keeps its name through an
// edit: it is known again by its device name, or else by its settings, or else by its order.
func (in Input) nameDisks(unnamed []*computepb.Disk, devices []string, all []ownDisk) {
	prefix := strings.TrimRight(in.Plan.Name[:min(len(in.Plan.Name), 59)], "-") + "-"
	taken := func(name string) bool {
		return slices.ContainsFunc(all, func(disk ownDisk) bool { return disk.body.GetName() == name }) ||
			slices.ContainsFunc(in.Plan.Instance.GetDisks(), func(disk *computepb.AttachedDisk) bool { return plan.ShortName(disk.GetSource()) == name })
	}
	held := slices.DeleteFunc(in.Ledger.In(plan.Disks), func(line job.Resource) bool {
		_, err := strconv.Atoi(strings.TrimPrefix(line.Link.Name, prefix))
		return err != nil
	})
	slices.SortFunc(held, func(a, b job.Resource) int {
		return cmp.Or(cmp.Compare(len(a.Link.Name), len(b.Link.Name)), cmp.Compare(a.Link.Name, b.Link.Name))
	})
	vm := in.heldVM()
	device := func(line *job.Resource) string { return attachmentOf(vm, line.Link).GetDeviceName() }
	for _, same := range []func(int, *job.Resource) bool{
		func(i int, line *job.Resource) bool { return devices[i] != "" && devices[i] == device(line) },
		func(i int, line *job.Resource) bool {
			return proto.Equal(unnamed[i], without(applied(line, &computepb.Disk{}), "name"))
		},
		func(i int, line *job.Resource) bool { return devices[i] == "" || device(line) == "" },
	} {
		for i, disk := range unnamed {
			for _, line := range held {
				if disk.Name == nil && !taken(line.Link.Name) && same(i, &line) {
					disk.Name = &line.Link.Name
				}
			}
		}
	}
	for _, disk := range unnamed {
		for n := 1; disk.Name == nil; n++ {
			name := prefix + strconv.Itoa(n)
			if !taken(name) && !slices.ContainsFunc(held, func(line job.Resource) bool { return line.Link.Name == name }) {
				disk.Name = &name
			}
		}
	}
}

// The fields of a disk that Google changes in place, and those that are no reason to give up its data.
var (
	diskSpeed  = []string{"provisionedIops", "provisionedThroughput"}
	diskLive   = append([]string{"sizeGb", "labels", "resourcePolicies"}, diskSpeed...)
	diskFrozen = []string{"description", "params"}
)

// renewal says why a disk that exists can follow the plan only by being made anew, or returns "".
func (in Input) renewal(disk ownDisk) string {
	if !in.owns(disk.link) {
		return ""
	}
	held, live := applied(in.Ledger.Find(disk.link), &computepb.Disk{}), in.liveDisk(disk.link)
	kind := func(disk *computepb.Disk) string { return cmp.Or(plan.ShortName(disk.GetType()), catalog.PDStandard) }
	fixed := slices.DeleteFunc(changedFields(held, disk.body), func(name string) bool {
		return slices.Contains(diskLive, name) || slices.Contains(diskFrozen, name) || alreadySo(name, live, held, disk.body) ||
			name == "type" && kind(live) == kind(disk.body)
	})
	switch size := disk.body.GetSizeGb(); {
	case len(fixed) > 0:
		return "Google cannot change a disk's " + plan.Each(fixed) + "."
	case size != 0 && size != held.GetSizeGb() && size < live.GetSizeGb():
		return fmt.Sprintf("A disk cannot shrink, and this one has %d GB.", live.GetSizeGb())
	default:
		return ""
	}
}

func (in Input) liveDisk(link plan.Link) *computepb.Disk {
	disk, _ := in.Live[link].(*computepb.Disk)
	return cmp.Or(disk, &computepb.Disk{})
}

// describeDisk names a disk for a confirmation.
func (in Input) describeDisk(link plan.Link) string {
	return fmt.Sprintf("Disk %s (%d GB)", link.Name, in.liveDisk(link).GetSizeGb())
}

// refuseSharedDisk refuses to delete a disk that a single VM shares with another.
func (b *builder) refuseSharedDisk(link plan.Link) {
	for _, user := range b.liveDisk(link).GetUsers() {
		if vm := plan.LinkOf(user); b.Plan.Kind != plan.KindGroup && vm != b.Plan.Key().VM() {
			b.refuse("apply.disk-in-use", "disks", "The %s cannot be deleted while %s uses it.", Name(link), Name(vm))
		}
	}
}

// ensureDisks makes the missing disks and changes the others in place. It leaves to the VM those that its insert makes
// and those that must be detached to be renewed.
func (b *builder) ensureDisks(after []int) (steps []int) {
	for _, disk := range b.disks() {
		switch why := b.renewal(disk); {
		case b.missing(disk.link):
			if disk.slot < 0 {
				steps = append(steps, b.create(disk.link, disk.body, "It is made first, and attached by its name.", after...))
			}
		case why != "" && b.Plan.Kind != plan.KindVM:
			b.refuse("apply.disk-fixed", disk.field, "%s Give the disk another name to have a new one made.", why)
		case why == "" && b.owns(disk.link):
			steps = append(steps, b.changeDisk(disk, after))
		}
	}
	return steps
}

func (b *builder) changeDisk(disk ownDisk, after []int) int {
	e := &edit[*computepb.Disk]{builder: b, link: disk.link, held: applied(b.Ledger.Find(disk.link), &computepb.Disk{}), want: disk.body, after: after}
	live := b.liveDisk(disk.link)
	for _, name := range diskFrozen {
		if e.differs(name) && !alreadySo(name, live, e.held, e.want) {
			b.refuse("apply.disk-fixed", disk.field, "Google cannot change the %s of %s. Put it back, or give the disk another name.", name, Name(disk.link))
		}
	}
	if size := e.want.GetSizeGb(); e.differs("sizeGb") && size > live.GetSizeGb() {
		e.change(job.Step{Title: fmt.Sprintf("Grow %s to %d GB", Name(disk.link), size),
			Reason: fmt.Sprintf("It has %d GB. Its file system must be grown from inside the VM.", live.GetSizeGb()),
			Call:   &job.Call{Verb: job.Resize, Body: plan.Canonical(&computepb.DisksResizeRequest{SizeGb: &size})}}, "sizeGb")
	}
	if speed := slices.DeleteFunc(e.changed(diskSpeed...), func(name string) bool { return !plan.States(e.want, name) }); len(speed) > 0 {
		e.change(job.Step{Call: &job.Call{Verb: job.Update, Part: strings.Join(speed, ","), Body: plan.Canonical(only(e.want, speed...))}}, speed...)
	}
	e.setLabels()
	e.setPolicies()
	e.recordRest()
	return e.last
}
