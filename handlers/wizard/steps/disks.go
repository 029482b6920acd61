package steps

import (
	"errors"
	"fmt"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/collect"
	"drover/internal/plan"
	"drover/views"
	"drover/views/wizard/form"
)

const disksPath = "instance.disks"

func (e *Env) disks() []form.Item {
	if e.Plan.Len(disksPath) == 0 {
		return form.Of(e.list(disksPath, e.disk, adder(disksPath, "Add a boot disk", `{"boot": true, "autoDelete": true}`)))
	}
	device := views.FreeName("data", collect.Map(e.Plan.Instance.GetDisks(), (*computepb.AttachedDisk).GetDeviceName))
	adders := []*form.Action{
		{Name: "add:data", Label: "Add a data disk", Do: func(p *plan.Plan) error {
			disk := plan.Item(disksPath, p.Len(disksPath))
			return errors.Join(p.Set(disk, `{"autoDelete": true, "initializeParams": {"diskSizeGb": "100"}}`),
				p.Set(disk+".deviceName", device), p.Set(disk+".initializeParams.diskType", bootDiskType(p)))
		}},
		adder(disksPath, "Add a local SSD", `{"autoDelete": true, "initializeParams": {"diskType": "local-ssd"}}`),
	}
	if isVM(e.Plan) {
		adders = append(adders, independentAdder(device), adder(disksPath, "Attach an existing disk", `{"mode": "READ_WRITE"}`))
	} else {
		adders = append(adders, adder(disksPath, "Attach an existing disk", `{"mode": "READ_ONLY"}`))
	}
	return form.Of(e.list(disksPath, e.disk, adders...), e.unattachedDisks())
}

// bootDiskType is the type that a new disk starts with, since the machine is known to take it.
func bootDiskType(p *plan.Plan) string { return p.Get(disksPath + "[0].initializeParams.diskType") }

// attachesExisting tells a disk whose source is yet to be chosen by its stated mode.
func attachesExisting(disk *computepb.AttachedDisk) bool {
	return disk.GetSource() != "" || disk.GetInitializeParams() == nil && disk.GetMode() != "" && !plan.IsLocalSSD(disk)
}

func (e *Env) disk(index int, path string) *form.Group {
	disk := e.Plan.Instance.GetDisks()[index]
	var (
		params    = path + ".initializeParams"
		kept      = keptDiskPath(index, disk.GetDeviceName())
		device    = deviceName(index, path)
		stateful  = form.When(isGroup(e.Plan), statefulDisk(index, path, kept))
		deletion  = deleteWithVM(path)
		connector = oneOf(path+".interface", "Interface", "", option("NVME", "NVMe"), option("SCSI", "SCSI"))
		mode      = oneOf(path+".mode", "Mode", "", option("READ_WRITE", "Read and write"), option("READ_ONLY", "Read only"))
		origin    = form.When(disk.GetBoot() && isVM(e.Plan), bootOrigin(index, path))
		own       = e.Plan.OwnDisk(disk.GetSource())
	)
	var result *form.Group
	switch {
	case plan.IsLocalSSD(disk):
		result = card(path, "local SSD", row(device, connector), number(params+".diskSizeGb", "Size", "GB", ""), form.When(e.states(kept), stateful))
		result.Hint = "Fast scratch space on the host. Its data is lost when the VM stops."
	case own >= 0 && attachmentOf(e.Plan, own) == index:
		result = card(path, "independent disk", origin, e.independentDisk(own, disk.GetBoot(), row(device, mode), stateful, deletion))
	case attachesExisting(disk):
		result = card(path, "existing disk", origin,
			&form.Field{Path: path + ".source", Label: "Disk", Control: form.Select, Lookup: e.existingDisks,
				Hint: "Several VMs can share a disk only if it is read-only."},
			row(device, mode), stateful, deletion,
			fold(path, "Interface and key", connector, kmsKey(path+".diskEncryptionKey.kmsKeyName")))
	case disk.GetBoot():
		result = card(path, "boot disk", origin, e.image(params, true), e.typeAndSize(params+".diskType", params+".diskSizeGb"), deletion,
			diskDetails(path, device, stateful, row(connector, mode)))
	default:
		result = card(path, "data disk", device, e.typeAndSize(params+".diskType", params+".diskSizeGb"), stateful, deletion,
			diskDetails(path, e.image(params, false), snapshot(params), row(connector, mode)))
	}
	result.Title = fmt.Sprintf("Disk %d: %s", index+1, result.Title)
	result.Remove.Do = func(p *plan.Plan) error { return removeDisk(p, index) }
	if index == 0 && disk.GetBoot() {
		result.Title, result.Remove = "Boot disk", nil
	}
	return result
}

// removeDisk takes along what the plan says of the disk elsewhere.
func removeDisk(p *plan.Plan, index int) error {
	disk := p.Instance.GetDisks()[index]
	paths := []string{plan.Item(disksPath, index), keptDiskPath(index, disk.GetDeviceName())}
	if own := p.OwnDisk(disk.GetSource()); own >= 0 && attachmentOf(p, own) == index {
		paths = append(paths, plan.Item(ownDisksPath, own))
	}
	return unset(p, paths...)
}

func deleteWithVM(disk string) *form.Field {
	return &form.Field{Path: disk + ".autoDelete", Label: "Delete with the VM", Control: form.Checkbox, As: form.Flag("true", "false")}
}

func snapshot(owner string) *form.Field {
	return code(owner+".sourceSnapshot", "Snapshot", "To start from a snapshot instead, its name or link.")
}

func (e *Env) typeAndSize(typePath, sizePath string) form.Item {
	return row(
		&form.Field{Path: typePath, Label: "Type", Control: form.Select, Lookup: e.diskTypes, Tried: true, As: form.Short},
		number(sizePath, "Size", "GB", ""),
	)
}

func performance(owner string) form.Item {
	return row(
		number(owner+".provisionedIops", "Provisioned IOPS", "", ""),
		number(owner+".provisionedThroughput", "Provisioned throughput", "MiB/s", ""),
	)
}

func schedulesOf(owner string) *form.Field {
	return words(owner+".resourcePolicies", "Snapshot schedules", "", "The names of resource policies.")
}

func diskDetails(disk string, more ...form.Item) form.Item {
	params := disk + ".initializeParams"
	return fold(disk, "Performance, encryption, labels and more", append([]form.Item{
		performance(params),
		kmsKey(disk + ".diskEncryptionKey.kmsKeyName"),
		row(pairs(params+".labels", "Disk labels", "team=storage"), pairs(params+".resourceManagerTags", "Disk resource tags", resourceTagExample)),
		schedulesOf(params),
		code(params+".diskName", "Disk name", "Leave it empty if more than one VM is made from this."),
	}, more...)...)
}

// deviceName renames the disk in the stateful policy too, which knows disks by this name.
func deviceName(index int, disk string) *form.Field {
	field := code(disk+".deviceName", "Device name", "")
	field.As.Write = func(p *plan.Plan, path, name string) error {
		from, to := keptDiskPath(index, p.Get(path)), keptDiskPath(index, name)
		taken := func(disk *computepb.AttachedDisk) bool { return disk.GetDeviceName() == name }
		if name != "" && from != to && slices.ContainsFunc(p.Instance.GetDisks(), taken) {
			return fmt.Errorf("another disk has the device name %s", name)
		}
		members := moveMemberDisks(p, plan.DeviceName(p.Get(path), index), plan.DeviceName(name, index))
		return errors.Join(members, p.Set(path, name), move(p, from, to))
	}
	return field
}

func keptDiskPath(index int, device string) string {
	return plan.Member(preservedPath+".disks", plan.DeviceName(device, index))
}

// statefulDisk writes down the device name that the policy relies on, so that it survives the removal of another disk.
func statefulDisk(index int, disk, kept string) *form.Field {
	field := statefulField(kept, "Stateful", "A stateful disk keeps its data when its VM is repaired or updated.")
	field.Name = disk + ":stateful"
	field.As.Write = orUnset(func(p *plan.Plan, path, rule string) error {
		return errors.Join(keepRule.Write(p, path, rule), setDefault(p, disk+".deviceName", plan.DeviceName("", index)))
	})
	return field
}
