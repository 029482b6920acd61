package group

import (
	"cmp"
	"maps"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/collect"
	"drover/internal/fleet"
	"drover/internal/plan"
)

// holding is a data disk or a stateful address of one VM.
type holding struct {
	plan.StateEntry
	// name is the disk's or the address's own, where known.
	name string
	// perishes is set if it is deleted with the VM.
	perishes bool
	// stateful is set if it survives when the VM is recreated.
	stateful bool
	// owned is set for one of the plan's own disks, whose fate the plan decides.
	owned bool
}

func (b *builder) holdings(vm fleet.VM) []holding {
	byEntry := map[plan.StateEntry]holding{}
	for i, disk := range b.Templates[plan.LinkOf(vm.GetVersion().GetInstanceTemplate())].GetDisks() {
		if !disk.GetBoot() && disk.GetType() != "SCRATCH" && disk.GetSource() == "" {
			entry := plan.StateEntry{Section: plan.StateDisks, Key: plan.DeviceName(disk.GetDeviceName(), i)}
			byEntry[entry] = holding{StateEntry: entry, name: "that of " + vm.Link.Name, perishes: disk.GetAutoDelete()}
		}
	}
	for _, held := range vm.Holdings() {
		byEntry[held.StateEntry] = holding{StateEntry: held.StateEntry, name: cmp.Or(held.Literal, held.Link.Name, "that of "+vm.Link.Name),
			perishes: held.Perishes, stateful: true, owned: b.Ledger.Find(held.Link) != nil}
	}
	return slices.Collect(maps.Values(byEntry))
}

// describe gives a line for each device, which names its disks or addresses on the VMs given.
func (b *builder) describe(vms []fleet.VM, chosen func(holding) bool) (lines []string) {
	names := map[string][]string{}
	for _, vm := range vms {
		for _, held := range b.holdings(vm) {
			if chosen(held) {
				names[held.String()] = append(names[held.String()], held.name)
			}
		}
	}
	for _, device := range slices.Sorted(maps.Keys(names)) {
		lines = append(lines, plan.Capitalize(device)+": "+listed(slices.Sorted(slices.Values(names[device]))))
	}
	return lines
}

// lostWith names the data disks and stateful addresses that are deleted with the VMs given.
func (b *builder) lostWith(vms []fleet.VM) []string {
	return b.describe(vms, func(held holding) bool { return held.perishes })
}

// leftBy names the disks and stateful addresses that outlive the VMs given.
func (b *builder) leftBy(vms []fleet.VM) []string {
	lines := b.describe(vms, func(held holding) bool { return !held.perishes && !held.owned })
	var names []string
	for _, vm := range vms {
		if slices.ContainsFunc(b.statelessDisks(vm), func(disk *computepb.AttachedDisk) bool { return disk.GetBoot() && !disk.GetAutoDelete() }) {
			names = append(names, "that of "+vm.Link.Name)
		}
	}
	if len(names) > 0 {
		lines = append(lines, "Boot disk: "+listed(slices.Sorted(slices.Values(names))))
	}
	return lines
}

// localDisks names the kinds of disk that are no data disks, and that are deleted with the VMs given.
func (b *builder) localDisks(vms []fleet.VM) []string {
	var kinds []string
	for _, vm := range vms {
		for _, disk := range b.statelessDisks(vm) {
			if disk.GetType() == "SCRATCH" {
				kinds = append(kinds, "Its local SSDs, with all that is on them")
			} else if disk.GetBoot() && disk.GetAutoDelete() {
				kinds = append(kinds, "Its boot disk, with all that is on it")
			}
		}
	}
	return collect.SortedSet(kinds)
}

// statelessDisks returns the disks that a VM's template makes for it, and that no stateful rule covers.
func (b *builder) statelessDisks(vm fleet.VM) (disks []*computepb.AttachedDisk) {
	for i, disk := range b.Templates[plan.LinkOf(vm.GetVersion().GetInstanceTemplate())].GetDisks() {
		name := plan.DeviceName(disk.GetDeviceName(), i)
		if disk.GetSource() == "" && vm.GetPreservedStateFromPolicy().GetDisks()[name] == nil && vm.GetPreservedStateFromConfig().GetDisks()[name] == nil {
			disks = append(disks, disk)
		}
	}
	return disks
}

// unprotected names what a new stateful policy protects less than the old.
func (c *change) unprotected(older, newer *computepb.StatefulPolicyPreservedState) []string {
	was, is := rules(older), rules(newer)
	return c.describe(c.groupByThen().VMs, func(held holding) bool {
		before, protected := was[held.StateEntry]
		after, still := is[held.StateEntry]
		return protected && (!still || after == plan.DeletedWithVM && before != plan.DeletedWithVM)
	})
}

// rules returns a stateful policy's autoDelete for each disk and address that it covers.
func rules(policy *computepb.StatefulPolicyPreservedState) map[plan.StateEntry]string {
	byEntry := map[plan.StateEntry]string{}
	for name, disk := range policy.GetDisks() {
		byEntry[plan.StateEntry{Section: plan.StateDisks, Key: name}] = disk.GetAutoDelete()
	}
	for name, ip := range policy.GetInternalIPs() {
		byEntry[plan.StateEntry{Section: plan.StateInternalIPs, Key: name}] = ip.GetAutoDelete()
	}
	for name, ip := range policy.GetExternalIPs() {
		byEntry[plan.StateEntry{Section: plan.StateExternalIPs, Key: name}] = ip.GetAutoDelete()
	}
	return byEntry
}

// strictest returns the stateful policy that protects whatever either does. A disk can be made stateful only once the
// group's template has it.
func strictest(older, newer *computepb.StatefulPolicy, devices []string) *computepb.StatefulPolicy {
	was, is := older.GetPreservedState(), newer.GetPreservedState()
	kept := &computepb.StatefulPolicyPreservedState{
		Disks:       stricter(was.GetDisks(), is.GetDisks()),
		InternalIPs: stricter(was.GetInternalIPs(), is.GetInternalIPs()),
		ExternalIPs: stricter(was.GetExternalIPs(), is.GetExternalIPs()),
	}
	maps.DeleteFunc(kept.Disks, func(name string, _ *computepb.StatefulPolicyPreservedStateDiskDevice) bool {
		return was.GetDisks()[name] == nil && !slices.Contains(devices, name)
	})
	if len(rules(kept)) == 0 {
		return older
	}
	return &computepb.StatefulPolicy{PreservedState: kept}
}

func stricter[Rule interface{ GetAutoDelete() string }](older, newer map[string]Rule) map[string]Rule {
	both := map[string]Rule{}
	maps.Copy(both, older)
	for name, rule := range newer {
		if _, had := older[name]; !had || rule.GetAutoDelete() != plan.DeletedWithVM {
			both[name] = rule
		}
	}
	return both
}
