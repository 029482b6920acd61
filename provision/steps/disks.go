package steps

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/plan/catalog"
)

// Disk is a disk that the plan makes. Each has a line in the ledger, and so outlives a VM that is replaced.
type Disk struct {
	Link plan.Link
	Body *computepb.Disk
	// Field is where the plan describes it.
	Field string
	// Slot is its place among a VM's disks if the VM's insert makes it, and otherwise -1.
	Slot int
}

// The fields of a disk that Google changes in place, and those that are no reason to give up its data.
var (
	DiskSpeed  = []string{"provisionedIops", "provisionedThroughput"}
	DiskLive   = append([]string{"sizeGb", "labels", "resourcePolicies"}, DiskSpeed...)
	diskFrozen = []string{"description", "params"}
)

// RenewalReason says why a disk that exists can follow the plan only by being made anew, or returns "".
func (in Input) RenewalReason(disk Disk) string {
	if !in.Owns(disk.Link) {
		return ""
	}
	held, live := Applied(in.Ledger.Find(disk.Link), &computepb.Disk{}), in.LiveDisk(disk.Link)
	kind := func(disk *computepb.Disk) string { return cmp.Or(plan.ShortName(disk.GetType()), catalog.PDStandard) }
	fixed := slices.DeleteFunc(ChangedFields(held, disk.Body), func(name string) bool {
		return slices.Contains(DiskLive, name) || slices.Contains(diskFrozen, name) || AlreadySo(name, live, held, disk.Body) ||
			name == "type" && kind(live) == kind(disk.Body)
	})
	size := disk.Body.GetSizeGb()
	switch {
	case len(fixed) > 0:
		return "Google cannot change a disk's " + plan.Each(fixed) + "."
	case size != 0 && size != held.GetSizeGb() && size < live.GetSizeGb():
		return fmt.Sprintf("A disk cannot shrink, and this one has %d GB.", live.GetSizeGb())
	default:
		return ""
	}
}

// LiveDisk returns a disk as Google has it, or an empty one.
func (in Input) LiveDisk(link plan.Link) *computepb.Disk {
	disk, _ := in.Live[link].(*computepb.Disk)
	return cmp.Or(disk, &computepb.Disk{})
}

// DescribeDisk names a disk for a confirmation.
func (in Input) DescribeDisk(link plan.Link) string {
	return fmt.Sprintf("Disk %s (%d GB)", link.Name, in.LiveDisk(link).GetSizeGb())
}

// RefuseSharedDisk refuses to delete a disk that a VM of somebody else's uses.
func (b *Builder) RefuseSharedDisk(link plan.Link) {
	for _, user := range b.LiveDisk(link).GetUsers() {
		if vm := plan.LinkOf(user); !b.IsOwnVM(vm) {
			b.Refuse("apply.disk-in-use", "disks", "The %s cannot be deleted while %s uses it.", link.Label(), vm.Label())
		}
	}
}

// ensureDisks makes the missing disks and changes the others in place. It leaves to the VM those that its insert makes
// and those that must be detached to be renewed.
func (b *Builder) ensureDisks(after []int) (steps []int) {
	for _, disk := range b.Disks {
		why := b.RenewalReason(disk)
		switch {
		case b.Missing(disk.Link):
			if disk.Slot < 0 {
				steps = append(steps, b.Create(disk.Link, disk.Body, "It is made first, and attached by its name.", after...))
			}
		case why != "" && !b.RenewsDisks:
			b.Refuse("apply.disk-fixed", disk.Field, "%s Give the disk another name to have a new one made.", why)
		case why == "" && b.Owns(disk.Link):
			steps = append(steps, b.changeDisk(disk, after))
		}
	}
	return steps
}

func (b *Builder) changeDisk(disk Disk, after []int) int {
	e := NewEdit(b, disk.Link, disk.Body, after...)
	live := b.LiveDisk(disk.Link)
	for _, name := range diskFrozen {
		if e.Differs(name) && !AlreadySo(name, live, e.Held, e.Want) {
			b.Refuse("apply.disk-fixed", disk.Field, "Google cannot change the %s of %s. Put it back, or give the disk another name.", name, disk.Link.Label())
		}
	}
	ChangeDisk(&e, live)
	e.RecordRest()
	return e.Last
}

// ChangeDisk adds the steps for all that Google can change on a disk in use.
func ChangeDisk(e *Edit[*computepb.Disk], live *computepb.Disk) {
	if size := e.Want.GetSizeGb(); e.Differs("sizeGb") && size > live.GetSizeGb() {
		e.Change(job.Step{Title: fmt.Sprintf("Grow %s to %d GB", e.Link.Label(), size),
			Reason: fmt.Sprintf("It has %d GB. Its file system must be grown from inside the VM.", live.GetSizeGb()),
			Call:   &job.Call{Verb: job.Resize, Body: plan.Canonical(&computepb.DisksResizeRequest{SizeGb: &size})}}, "sizeGb")
	}
	if speed := slices.DeleteFunc(e.Changed(DiskSpeed...), func(name string) bool { return !plan.States(e.Want, name) }); len(speed) > 0 {
		body := Only(e.Want, speed...)
		body.Name = &e.Link.Name // which Google requires, although the address has it
		e.Change(job.Step{Call: &job.Call{Verb: job.Update, Params: job.Params{UpdateMask: strings.Join(speed, ",")}, Body: plan.Canonical(body)}}, speed...)
	}
	e.SetLabels()
	e.SetPolicies()
}

// DiskOf returns the disk that an attachment's initializeParams describe.
func (in Input) DiskOf(attached *computepb.AttachedDisk) *computepb.Disk {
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
