package vm

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/steps"
)

// allDisks lists the plan's own disks, and after them those that the VM is made with.
func (b *builder) allDisks() []steps.Disk {
	all := b.Disks
	var unnamed []*computepb.Disk
	var devices []string
	for i, attached := range b.Plan.Instance.GetDisks() {
		if attached.InitializeParams == nil || plan.IsLocalSSD(attached) {
			continue
		}
		body := b.DiskOf(attached)
		if body.Name == nil && (attached.GetBoot() || i == 0) {
			body.Name = &b.Plan.Name
		} else if body.Name == nil {
			unnamed, devices = append(unnamed, body), append(devices, attached.GetDeviceName())
		}
		all = append(all, steps.Disk{Body: body, Field: plan.Item("instance.disks", i), Slot: i})
	}
	b.nameDisks(unnamed, devices, all)
	for i := range all {
		all[i].Link = b.Plan.DiskLink(all[i].Body)
	}
	return all
}

// nameDisks names the data disks that the plan leaves unnamed VM-1, VM-2 and so on. A disk keeps its name through an
// edit: it is known again by its device name, or else by its settings, or else by its order.
func (b *builder) nameDisks(unnamed []*computepb.Disk, devices []string, all []steps.Disk) {
	prefix := strings.TrimRight(b.Plan.Name[:min(len(b.Plan.Name), 59)], "-") + "-"
	taken := func(name string) bool {
		return slices.ContainsFunc(all, func(disk steps.Disk) bool { return disk.Body.GetName() == name }) ||
			slices.ContainsFunc(b.Plan.Instance.GetDisks(), func(disk *computepb.AttachedDisk) bool { return plan.ShortName(disk.GetSource()) == name })
	}
	held := slices.DeleteFunc(b.Ledger.In(plan.Disks), func(line job.Resource) bool {
		_, err := strconv.Atoi(strings.TrimPrefix(line.Link.Name, prefix))
		return err != nil
	})
	slices.SortFunc(held, func(a, b job.Resource) int {
		return cmp.Or(cmp.Compare(len(a.Link.Name), len(b.Link.Name)), cmp.Compare(a.Link.Name, b.Link.Name))
	})
	vm := b.heldVM()
	device := func(line *job.Resource) string { return attachmentOf(vm, line.Link).GetDeviceName() }
	for _, same := range []func(int, *job.Resource) bool{
		func(i int, line *job.Resource) bool { return devices[i] != "" && devices[i] == device(line) },
		func(i int, line *job.Resource) bool {
			return proto.Equal(unnamed[i], steps.Without(steps.Applied(line, &computepb.Disk{}), "name"))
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
