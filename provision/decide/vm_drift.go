package decide

import (
	"cmp"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/plan"
)

// vmContrast is a VM's body in the ledger beside the cloud's.
type vmContrast struct {
	contrast[*computepb.Instance]
	live *fleet.Single
}

// VMDrift compares all that can change on a VM that exists: its settings, interfaces, disks, schedules and IAM bindings.
// Whether it runs is not drift, and nor is an ephemeral address.
func VMDrift(in Input, live *fleet.Single) *Deviations {
	c := vmContrast{live: live, contrast: contrast[*computepb.Instance]{Deviations: &Deviations{in: in}, link: live.Link,
		mine: in.heldVM(), theirs: statedVM(live.Instance), root: "vm", section: func(p *plan.Plan) *computepb.Instance { return p.VM }}}
	c.passOverDefaults()
	for _, name := range slices.Concat(vmUpdatedOff, vmUpdatedLive, []string{"scheduling", "deletionProtection", "resourcePolicies"}) {
		if matters(c.mine, c.theirs, name) {
			c.noteSetting(name)
		}
	}
	if matters(c.mine, c.theirs, "tags") {
		c.note("tags.items", "instance.tags.items")
	}
	c.noteLabels("labels", "instance.labels", c.mine.GetLabels(), live.GetLabels())
	c.noteMetadata()
	c.noteInterfaces()
	c.noteDisks()
	c.noteAttachments()
	c.noteSchedules()
	c.noteIAM()
	return c.Deviations
}

// passOverDefaults spells the cloud's values as the ledger does where the two mean the same.
func (c vmContrast) passOverDefaults() {
	if s := c.theirs.Scheduling; s.GetInstanceTerminationAction() == "STOP" && c.mine.GetScheduling().GetInstanceTerminationAction() == "" {
		s.InstanceTerminationAction = nil
	}
	if mine, theirs := c.mine.ServiceAccounts, c.theirs.ServiceAccounts; len(mine) > 0 && len(theirs) > 0 &&
		mine[0].GetEmail() == "default" && strings.HasSuffix(theirs[0].GetEmail(), "-compute@developer.gserviceaccount.com") {
		theirs[0].Email = mine[0].Email
	}
	if len(c.mine.GuestAccelerators) > 0 {
		c.theirs.GuestAccelerators = statedForm(c.live.Instance).GuestAccelerators
	}
	if strings.EqualFold(cmp.Or(c.mine.GetMinCpuPlatform(), "Automatic"), cmp.Or(c.theirs.GetMinCpuPlatform(), "Automatic")) {
		c.theirs.MinCpuPlatform = c.mine.MinCpuPlatform
	}
}

func (c vmContrast) noteSetting(name string) {
	if slices.Contains(vmOwnFields, name) {
		c.note(name, "vm."+name)
		return
	}
	switch one := c.note(name, "instance."+name); name {
	case "machineType":
		one.keep = func(p *plan.Plan) { p.Instance.MachineType = new(plan.ShortName(c.theirs.GetMachineType())) }
	case "description":
		one.keep = func(p *plan.Plan) { p.Description, p.Instance.Description = c.theirs.GetDescription(), nil }
	}
}

func (c vmContrast) noteMetadata() {
	mine, theirs := metadataMap(c.mine.GetMetadata()), metadataMap(c.theirs.GetMetadata())
	for _, key := range keysOf(mine, theirs) {
		change := plan.Change{Field: plan.Member("instance.metadata.items", key), Old: shownIn(mine, key), New: shownIn(theirs, key)}
		if change.Old == change.New {
			continue
		}
		take := func(metadata *computepb.Metadata) *computepb.Metadata {
			items := slices.DeleteFunc(metadata.GetItems(), func(item *computepb.Items) bool { return item.GetKey() == key })
			if value, present := theirs[key]; present {
				items = append(items, &computepb.Items{Key: &key, Value: &value})
			}
			if len(items) == 0 {
				return nil
			}
			return &computepb.Metadata{Items: items}
		}
		c.add(change, func(p *plan.Plan) { p.Instance.Metadata = take(p.Instance.Metadata) },
			func(vm *computepb.Instance) { vm.Metadata = take(vm.Metadata) })
	}
}

// add records a deviation that no one path stands for.
func (c vmContrast) add(change plan.Change, keep func(*plan.Plan), concede func(*computepb.Instance)) *deviation {
	c.all = append(c.all, deviation{Change: change, keep: keep, concede: func(in *Input, _ bool) {
		c.edit(in, func(vm *computepb.Instance) *computepb.Instance { concede(vm); return vm })
	}})
	return &c.all[len(c.all)-1]
}

func (c vmContrast) noteInterfaces() {
	mine, theirs := c.mine.NetworkInterfaces, c.theirs.NetworkInterfaces
	for i, nic := range theirs {
		if i < len(mine) {
			likeStated(nic, mine[i])
		} else {
			LiveVM{}.dropEphemeral(nic)
		}
	}
	if len(mine) != len(theirs) {
		c.note("networkInterfaces", "instance.networkInterfaces")
		return
	}
	for i := range mine {
		for _, name := range slices.Concat(nicPlace, nicOwnCall, []string{"stackType"}) {
			if path := plan.Item("networkInterfaces", i) + "." + name; matters(mine[i], theirs[i], name) {
				c.note(path, "instance."+path)
			}
		}
	}
}

// likeStated takes out of a live interface what Google chose because the plan left it open.
func likeStated(live, stated *computepb.NetworkInterface) {
	open := func(live **string, stated *string) {
		if stated == nil {
			*live = nil
		}
	}
	open(&live.Network, stated.Network)
	open(&live.Subnetwork, stated.Subnetwork)
	if open(&live.NetworkIP, stated.NetworkIP); strings.Contains(stated.GetNetworkIP(), "/") { // the link of an address
		live.NetworkIP = stated.NetworkIP
	}
	for _, access := range live.AccessConfigs {
		if len(stated.AccessConfigs) == 0 {
			access.NatIP = nil
			continue
		}
		access.Name = stated.AccessConfigs[0].Name
		open(&access.NatIP, stated.AccessConfigs[0].NatIP)
		open(&access.NetworkTier, stated.AccessConfigs[0].NetworkTier)
	}
	var ranges []*computepb.AliasIpRange
	for _, alias := range stated.AliasIpRanges {
		if at := slices.IndexFunc(live.AliasIpRanges, func(has *computepb.AliasIpRange) bool { return stands(has, alias) }); at >= 0 {
			ranges, live.AliasIpRanges = append(ranges, alias), slices.Delete(live.AliasIpRanges, at, at+1)
		}
	}
	live.AliasIpRanges = append(ranges, live.AliasIpRanges...)
}

// noteDisks compares the settings of the plan's own disks, as far as they are attached.
func (c vmContrast) noteDisks() {
	for _, own := range c.in.disks() {
		line, live := c.in.Ledger.Find(own.link), c.live.Volumes[own.link]
		if line == nil || live == nil || !line.Is(gcp.IdentityOf(live)) {
			continue
		}
		disk := contrast[*computepb.Disk]{Deviations: c.Deviations, link: own.link, mine: applied(line, &computepb.Disk{}), theirs: statedForm(live),
			root: "disks[0]", section: func(p *plan.Plan) *computepb.Disk { return p.Disks[0] }}
		field, size := own.field+".", "sizeGb"
		if own.slot >= 0 {
			field, size = own.field+".initializeParams.", "diskSizeGb"
		}
		if disk.mine.SizeGb != nil && matters(disk.mine, disk.theirs, "sizeGb") {
			disk.note("sizeGb", field+size)
		}
		for _, name := range append([]string{"resourcePolicies"}, diskSpeed...) {
			if matters(disk.mine, disk.theirs, name) && (name == "resourcePolicies" || plan.States(disk.mine, name)) {
				disk.note(name, field+name)
			}
		}
		disk.noteLabels("labels", field+"labels", disk.mine.GetLabels(), live.GetLabels())
	}
}

// noteAttachments comes after all else that has a path under instance.disks, and takes the last disk first, since
// keeping a disk detached moves those after it.
func (c vmContrast) noteAttachments() {
	planned := c.in.vmBody().Disks
	for slot, attached := range slices.Backward(planned) {
		link, field := plan.LinkOf(attached.GetSource()), plan.Item("instance.disks", slot)
		switch mine, theirs := attachmentOf(c.mine, link), attachmentOf(c.theirs, link); {
		case mine == nil:
		case theirs == nil:
			c.noteDetached(slot, link)
		case mine.GetAutoDelete() != theirs.GetAutoDelete():
			on := theirs.GetAutoDelete()
			c.add(plan.Change{Field: field + ".autoDelete", Old: string(marshal(!on)), New: string(marshal(on))},
				func(p *plan.Plan) { p.Instance.Disks[slot].AutoDelete = &on },
				func(vm *computepb.Instance) { attachmentOf(vm, link).AutoDelete = &on })
		}
	}
	for _, link := range minus(disksOf(c.theirs), disksOf(c.mine)) {
		if attached := attachmentOf(c.theirs, link); !attached.GetBoot() {
			c.add(plan.Change{Field: plan.Member("instance.disks", link.Name), New: link.String()},
				func(p *plan.Plan) { p.Instance.Disks = append(p.Instance.Disks, proto.CloneOf(attached)) },
				func(vm *computepb.Instance) { vm.Disks = append(vm.Disks, attached) })
		}
	}
}

// noteDetached records a disk that is no longer attached. A boot disk may have another in its place.
func (c vmContrast) noteDetached(slot int, link plan.Link) {
	var instead []*computepb.AttachedDisk
	change := plan.Change{Field: plan.Item("instance.disks", slot), Old: link.String()}
	if boot := slices.IndexFunc(c.theirs.Disks, (*computepb.AttachedDisk).GetBoot); slot == 0 && boot >= 0 {
		instead, change.New = c.theirs.Disks[boot:boot+1], c.theirs.Disks[boot].GetSource()
	}
	one := c.add(change, func(p *plan.Plan) { p.Instance.Disks = slices.Replace(p.Instance.Disks, slot, slot+1, instead...) },
		func(vm *computepb.Instance) {
			at := slices.Index(vm.Disks, attachmentOf(vm, link))
			vm.Disks = slices.Replace(vm.Disks, at, at+1, instead...)
		})
	if slot == 0 && instead == nil {
		one.unkeepable = "A plan needs a boot disk, and the VM has none."
	}
	// The plan lets go of a disk that it no longer describes. It would otherwise delete it.
	concede, described := one.concede, c.in.Plan.Instance.Disks[slot].InitializeParams != nil
	one.concede = func(in *Input, kept bool) {
		if concede(in, kept); kept && described {
			in.disown(link)
		}
	}
}

// scheduleParts are the paths within a resource policy that are kept or restored as a whole.
var scheduleParts = []string{
	"description", "snapshotSchedulePolicy.schedule", "snapshotSchedulePolicy.retentionPolicy", "snapshotSchedulePolicy.snapshotProperties",
	"instanceSchedulePolicy",
}

// noteSchedules compares the settings of the plan's own schedules, as far as the VM or a disk of it has them.
func (c vmContrast) noteSchedules() {
	for i, own := range c.in.Plan.ResourcePolicies {
		link := c.in.policyLink(own)
		line, live := c.in.Ledger.Find(link), c.live.Schedules[link]
		if line == nil || live == nil || !line.Is(gcp.IdentityOf(live)) {
			continue
		}
		schedule := contrast[*computepb.ResourcePolicy]{Deviations: c.Deviations, link: link, mine: applied(line, &computepb.ResourcePolicy{}), theirs: statedForm(live),
			root: "resourcePolicies[0]", section: func(p *plan.Plan) *computepb.ResourcePolicy { return p.ResourcePolicies[0] }}
		changes := meaningful(plainForm(schedule.mine), plainForm(schedule.theirs))
		for _, part := range scheduleParts {
			if slices.ContainsFunc(changes, func(change plan.Change) bool { return strings.HasPrefix(change.Field, schedule.root+"."+part) }) {
				schedule.note(part, plan.Item("resourcePolicies", i)+"."+part)
			}
		}
	}
}

func (c vmContrast) noteIAM() {
	if c.live.Policy == nil {
		return
	}
	mine, theirs := c.in.heldNotes().IAM, RolesOf(c.live.Policy)
	members := func(of []string) string { return strings.Join(slices.Compact(slices.Sorted(slices.Values(of))), ", ") }
	folded := func(of []string) string { return members(strings.Fields(strings.ToLower(strings.Join(of, " ")))) }
	for _, role := range keysOf(mine, theirs) {
		if folded(mine[role]) == folded(theirs[role]) { // IAM changes the case of addresses
			continue
		}
		c.all = append(c.all, deviation{
			Change: plan.Change{Field: plan.Member("iam", role), Old: members(mine[role]), New: members(theirs[role])},
			keep: func(p *plan.Plan) {
				if p.IAM = takeKey(p.IAM, theirs, role); len(p.IAM) == 0 {
					p.IAM = nil
				}
			},
			concede: func(in *Input, _ bool) {
				held := in.heldNotes()
				next := held
				next.IAM = takeKey(held.IAM, theirs, role)
				in.amend(c.link, held.recordsTo(next))
			},
		})
	}
}
