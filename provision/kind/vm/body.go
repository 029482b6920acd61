package vm

import (
	"cmp"
	"encoding/json"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"
	jsonpatch "github.com/evanphx/json-patch/v5"
	"google.golang.org/protobuf/proto"

	"drover/internal/collect"
	"drover/internal/plan"
	"drover/provision/steps"
)

// vmNotes is what the ledger keeps in a VM's body beside Google's fields. It ends with the VM, as these things do.
type vmNotes struct {
	IAM map[string][]string `json:"iam,omitempty"`
	// MemberOf is the unmanaged group that the VM has been added to.
	MemberOf plan.Link `json:"memberOf,omitzero"`
	// Interrupted is set while a change has the VM stopped. It is the start of the run that the change ended, which
	// tells that stop from any later one.
	Interrupted string `json:"interrupted,omitempty"`
}

func (n vmNotes) recordsTo(next vmNotes) json.RawMessage {
	patch, _ := jsonpatch.CreateMergePatch(steps.Marshal(n), steps.Marshal(next)) // both are objects
	return patch
}

func (b *builder) heldNotes() vmNotes {
	return steps.NotesOf[vmNotes](b.Ledger.Find(b.Plan.Key().VM()))
}

// heldVM returns the ledger's body of the plan's VM, which is empty if there is none.
func (b *builder) heldVM() *computepb.Instance {
	return steps.Applied(b.Ledger.Find(b.Plan.Key().VM()), &computepb.Instance{})
}

func (b *builder) liveVM() *computepb.Instance {
	vm, _ := b.Live[b.Plan.Key().VM()].(*computepb.Instance)
	return vm
}

// vmBody returns the plan's VM as the ledger keeps it: every persistent disk is attached by its link, and has its
// settings in a line of its own.
func (b *builder) vmBody() *computepb.Instance {
	p := b.Plan
	vm := cmp.Or(proto.CloneOf(p.VM), &computepb.Instance{})
	// All but one of a template's fields are a VM's too, under the same names.
	proto.Merge(vm, steps.Decode(plan.Canonical(p.Instance), &computepb.Instance{}))
	if tags := p.Instance.GetResourceManagerTags(); len(tags) > 0 {
		vm.Params = cmp.Or(vm.Params, &computepb.InstanceParams{})
		vm.Params.ResourceManagerTags = tags
	}
	vm.Name, vm.Description = &p.Name, cmp.Or(vm.Description, steps.Optional(p.Description))
	for _, disk := range b.Disks {
		if disk.Slot >= 0 {
			vm.Disks[disk.Slot] = steps.Without(vm.Disks[disk.Slot], "initializeParams", "diskSizeGb", "diskEncryptionKey")
			vm.Disks[disk.Slot].Source = new(disk.Link.String())
		}
	}
	return vm
}

func disksOf(vm *computepb.Instance) []plan.Link {
	return slices.DeleteFunc(steps.LinksOf(collect.Map(vm.GetDisks(), (*computepb.AttachedDisk).GetSource)), plan.Link.IsZero)
}

// attachmentOf returns how a disk is attached to a VM, or nil.
func attachmentOf(vm *computepb.Instance, disk plan.Link) *computepb.AttachedDisk {
	attached, _ := collect.Find(vm.GetDisks(), func(attached *computepb.AttachedDisk) bool {
		return !disk.IsZero() && plan.LinkOf(attached.GetSource()) == disk
	})
	return attached
}

// Stopped reports whether a VM is off.
func Stopped(vm *computepb.Instance) bool {
	return vm.GetStatus() == "TERMINATED" || vm.GetStatus() == "STOPPED"
}
