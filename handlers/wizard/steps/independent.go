package steps

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/collect"
	"drover/internal/plan"
	"drover/views"
	"drover/views/wizard/form"
)

// ownDisksPath lists the disks that the plan makes as resources of their own. An attachment names one as its source,
// and the two are drawn as one card.
const ownDisksPath = "disks"

// attachmentOf returns where one of the plan's own disks is first attached, or -1.
func attachmentOf(p *plan.Plan, own int) int {
	return slices.IndexFunc(p.Instance.GetDisks(), func(disk *computepb.AttachedDisk) bool { return p.OwnDisk(disk.GetSource()) == own })
}

func freeDiskName(p *plan.Plan, device string) string {
	return views.FreeName(cmp.Or(p.Name, "vm")+"-"+device, collect.Map(p.Disks, (*computepb.Disk).GetName))
}

func independentAdder(device string) *form.Action {
	return &form.Action{Name: "add:" + ownDisksPath, Label: "Add an independent disk", Do: func(p *plan.Plan) error {
		name, own, attached := freeDiskName(p, device), plan.Item(ownDisksPath, len(p.Disks)), plan.Item(disksPath, p.Len(disksPath))
		return errors.Join(p.Set(own+".name", name), p.Set(own+".sizeGb", "100"), p.Set(own+".type", bootDiskType(p)),
			p.Set(attached+".source", name), p.Set(attached+".deviceName", device))
	}}
}

func (e *Env) independentDisk(index int, boot bool, attachment ...form.Item) form.Item {
	path := plan.Item(ownDisksPath, index)
	name := code(path+".name", "Disk name", "It is a resource of its own, and outlives a replaced VM.")
	name.As.Write = func(p *plan.Plan, _, name string) error {
		taken := slices.Index(collect.Map(p.Disks, (*computepb.Disk).GetName), name)
		switch {
		case name == "":
			return errors.New("give the disk a name")
		case taken >= 0 && taken != index:
			return fmt.Errorf("another disk is called %s", name)
		}
		return renameOwnDisk(p, index, name)
	}
	return together(
		name,
		form.When(boot, e.image(path, true)),
		e.typeAndSize(path+".type", path+".sizeGb"),
		together(attachment...),
		fold(path, "Contents, replicas, encryption, labels and more",
			form.When(!boot, e.image(path, false)),
			snapshot(path),
			words(path+".replicaZones", "Replica zones", "", "Two zones, the VM's among them, make it a regional disk."),
			performance(path),
			kmsKey(path+".diskEncryptionKey.kmsKeyName"),
			row(pairs(path+".labels", "Disk labels", "team=storage"), pairs(path+".params.resourceManagerTags", "Disk resource tags", resourceTagExample)),
			schedulesOf(path),
		),
	)
}

func renameOwnDisk(p *plan.Plan, index int, name string) error {
	var err error
	for i, attached := range p.Instance.GetDisks() {
		if p.OwnDisk(attached.GetSource()) == index {
			err = errors.Join(err, p.Set(plan.Item(disksPath, i)+".source", name))
		}
	}
	return errors.Join(err, p.Set(plan.Item(ownDisksPath, index)+".name", name))
}

func (e *Env) unattachedDisks() form.Item {
	return form.When(len(e.Plan.Disks) > 0, e.list(ownDisksPath, func(index int, path string) *form.Group {
		if attachmentOf(e.Plan, index) >= 0 {
			return nil
		}
		return card(path, "Not attached: "+e.Plan.Disks[index].GetName(), e.independentDisk(index, false))
	}))
}

// The origins of a VM's boot disk, besides being made with the VM.
const (
	independent = "independent"
	existing    = "existing"
)

// ownDiskFields pairs the settings of a disk that is made with its VM with those of an independent one.
var ownDiskFields = [][2]string{
	{".initializeParams.sourceImage", ".sourceImage"},
	{".initializeParams.sourceSnapshot", ".sourceSnapshot"},
	{".initializeParams.diskType", ".type"},
	{".initializeParams.diskSizeGb", ".sizeGb"},
	{".initializeParams.provisionedIops", ".provisionedIops"},
	{".initializeParams.provisionedThroughput", ".provisionedThroughput"},
	{".initializeParams.labels", ".labels"},
	{".initializeParams.resourceManagerTags", ".params.resourceManagerTags"},
	{".initializeParams.resourcePolicies", ".resourcePolicies"},
	{".diskEncryptionKey", ".diskEncryptionKey"},
}

func bootOrigin(index int, disk string) *form.Field {
	read := func(p *plan.Plan, _ string) string {
		attached := p.Instance.GetDisks()[index]
		switch {
		case p.OwnDisk(attached.GetSource()) >= 0:
			return independent
		case attachesExisting(attached):
			return existing
		}
		return ""
	}
	write := func(p *plan.Plan, _, origin string) error {
		err := makeWithVM(p, index, disk)
		switch origin {
		case independent:
			name, own := freeDiskName(p, "boot"), plan.Item(ownDisksPath, len(p.Disks))
			err = errors.Join(err, p.Set(own+".name", name), p.Set(disk+".source", name))
			for _, field := range ownDiskFields {
				err = errors.Join(err, move(p, disk+field[0], own+field[1]))
			}
		case existing:
			err = errors.Join(err, p.Set(disk+".mode", "READ_WRITE"))
		default:
			return err
		}
		return errors.Join(err, unset(p, disk+".initializeParams"), p.Set(disk+".autoDelete", "false"))
	}
	return &form.Field{Path: disk + ".boot", Label: "Boots from", Control: form.Select, As: form.Codec{Read: read, Write: write}, Choices: []form.Choice{
		{Label: "A new disk, made with the VM"},
		option(independent, "A new, independent disk"),
		option(existing, "An existing disk, as it is"),
	}}
}

// makeWithVM turns an attached disk into one that is made with its VM, keeping an independent disk's settings.
func makeWithVM(p *plan.Plan, index int, disk string) (err error) {
	if own := p.OwnDisk(p.Instance.GetDisks()[index].GetSource()); own >= 0 {
		for _, field := range ownDiskFields {
			err = errors.Join(err, move(p, plan.Item(ownDisksPath, own)+field[1], disk+field[0]))
		}
		err = errors.Join(err, unset(p, plan.Item(ownDisksPath, own)))
	}
	return errors.Join(err, unset(p, disk+".source", disk+".mode"))
}

// RenameOwn renames the disks and resource policies that a plan makes, and every mention of them.
func RenameOwn(p *plan.Plan, rename func(string) string) (err error) {
	renameMembers(p, rename)
	for i, attached := range p.Instance.GetDisks() {
		if own := p.OwnDisk(attached.GetSource()); own >= 0 {
			err = errors.Join(err, p.Set(plan.Item(disksPath, i)+".source", rename(p.Disks[own].GetName())))
		}
		if name := attached.GetInitializeParams().GetDiskName(); name != "" {
			err = errors.Join(err, p.Set(plan.Item(disksPath, i)+".initializeParams.diskName", rename(name)))
		}
	}
	for _, disk := range p.Disks {
		disk.Name = new(rename(disk.GetName()))
	}
	for i, name := range collect.Map(p.ResourcePolicies, (*computepb.ResourcePolicy).GetName) {
		err = errors.Join(err, replacePolicy(p, name, rename(name)), p.Set(plan.Item(policiesPath, i)+".name", rename(name)))
	}
	return err
}
