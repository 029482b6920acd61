package vm

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/collect"
	"drover/internal/fleet"
	"drover/internal/plan"
	"drover/provision/steps"
)

// comparison is a VM's body in the ledger beside the cloud's.
type comparison struct {
	steps.Comparison[*computepb.Instance]
	in   *builder
	live *fleet.Single
}

// drift compares all that can change on a VM that exists: its settings, interfaces, disks, schedules and IAM bindings.
// Whether it runs is not drift, and nor is an ephemeral address.
func (b *builder) drift(live *fleet.Single) (drift steps.Drift) {
	c := comparison{in: b, live: live, Comparison: steps.Comparison[*computepb.Instance]{Drift: &drift, Link: live.Link,
		Mine: b.heldVM(), Theirs: statedVM(live.Instance), Root: "vm", Section: func(p *plan.Plan) *computepb.Instance { return p.VM }}}
	c.passOverDefaults()
	for _, name := range slices.Concat(vmUpdatedOff, vmUpdatedLive, []string{"scheduling", "deletionProtection", "resourcePolicies"}) {
		if steps.DiffersIn(c.Mine, c.Theirs, name) {
			c.compareSetting(name)
		}
	}
	if steps.DiffersIn(c.Mine, c.Theirs, "tags") {
		c.Add("tags.items", "instance.tags.items")
	}
	c.AddLabels("labels", "instance.labels", c.Mine.GetLabels(), live.GetLabels())
	c.compareMetadata()
	c.compareInterfaces()
	drift = append(drift, b.SupportDrift()...)
	c.compareAttachments()
	c.compareIAM()
	return drift
}

// attachedTo returns the disks and schedules of a reading.
func attachedTo(live *fleet.Single) map[plan.Link]proto.Message {
	all := map[plan.Link]proto.Message{}
	for link, disk := range live.Volumes {
		all[link] = disk
	}
	for link, schedule := range live.Schedules {
		all[link] = schedule
	}
	return all
}

// passOverDefaults spells the cloud's values as the ledger does where the two mean the same.
func (c comparison) passOverDefaults() {
	if s := c.Theirs.Scheduling; s.GetInstanceTerminationAction() == "STOP" && c.Mine.GetScheduling().GetInstanceTerminationAction() == "" {
		s.InstanceTerminationAction = nil
	}
	if mine, theirs := c.Mine.ServiceAccounts, c.Theirs.ServiceAccounts; len(mine) > 0 && len(theirs) > 0 &&
		mine[0].GetEmail() == "default" && strings.HasSuffix(theirs[0].GetEmail(), "-compute@developer.gserviceaccount.com") {
		theirs[0].Email = mine[0].Email
	}
	if len(c.Mine.GuestAccelerators) > 0 {
		c.Theirs.GuestAccelerators = steps.StatedForm(c.live.Instance).GuestAccelerators
	}
	if strings.EqualFold(cmp.Or(c.Mine.GetMinCpuPlatform(), "Automatic"), cmp.Or(c.Theirs.GetMinCpuPlatform(), "Automatic")) {
		c.Theirs.MinCpuPlatform = c.Mine.MinCpuPlatform
	}
}

func (c comparison) compareSetting(name string) {
	if slices.Contains(vmOwnFields, name) {
		c.Add(name, "vm."+name)
		return
	}
	switch one := c.Add(name, "instance."+name); name {
	case "machineType":
		one.Keep = func(p *plan.Plan) { p.Instance.MachineType = new(plan.ShortName(c.Theirs.GetMachineType())) }
	case "description":
		one.Keep = func(p *plan.Plan) { p.Description, p.Instance.Description = c.Theirs.GetDescription(), nil }
	}
}

func (c comparison) compareMetadata() {
	mine, theirs := metadataMap(c.Mine.GetMetadata()), metadataMap(c.Theirs.GetMetadata())
	for _, key := range collect.KeysOf(mine, theirs) {
		change := plan.Change{Field: plan.Member("instance.metadata.items", key), Old: steps.ShownIn(mine, key), New: steps.ShownIn(theirs, key)}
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

// add is AddChange for a change to the ledger that is made in place.
func (c comparison) add(change plan.Change, keep func(*plan.Plan), record func(*computepb.Instance)) *steps.Difference {
	return c.AddChange(change, keep, func(vm *computepb.Instance) *computepb.Instance { record(vm); return vm })
}

func (c comparison) compareInterfaces() {
	mine, theirs := c.Mine.NetworkInterfaces, c.Theirs.NetworkInterfaces
	for i, nic := range theirs {
		if i < len(mine) {
			likeStated(nic, mine[i])
		} else {
			foundVM{}.dropEphemeral(nic)
		}
	}
	if len(mine) != len(theirs) {
		c.Add("networkInterfaces", "instance.networkInterfaces")
		return
	}
	for i := range mine {
		for _, name := range slices.Concat(nicPlace, nicOwnCall, []string{"stackType"}) {
			if path := plan.Item("networkInterfaces", i) + "." + name; steps.DiffersIn(mine[i], theirs[i], name) {
				c.Add(path, "instance."+path)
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
	open(&live.NetworkIP, stated.NetworkIP)
	if strings.Contains(stated.GetNetworkIP(), "/") { // the link of an address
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

// compareAttachments comes after all else that has a path under instance.disks, and takes the last disk first, since
// keeping a disk detached moves those after it.
func (c comparison) compareAttachments() {
	planned := c.in.vmBody().Disks
	for slot, attached := range slices.Backward(planned) {
		link := plan.LinkOf(attached.GetSource())
		mine, theirs := attachmentOf(c.Mine, link), attachmentOf(c.Theirs, link)
		switch {
		case mine == nil:
		case theirs == nil:
			c.compareDetached(slot, link)
		default:
			c.compareAttached(slot, mine, theirs)
		}
	}
	for _, link := range collect.Minus(disksOf(c.Theirs), disksOf(c.Mine)) {
		if attached := attachmentOf(c.Theirs, link); !attached.GetBoot() {
			c.add(plan.Change{Field: plan.Member("instance.disks", link.Name), New: link.String()},
				func(p *plan.Plan) { p.Instance.Disks = append(p.Instance.Disks, proto.CloneOf(attached)) },
				func(vm *computepb.Instance) { vm.Disks = append(vm.Disks, attached) })
		}
	}
}

// compareAttached compares how a disk is attached.
func (c comparison) compareAttached(slot int, mine, theirs *computepb.AttachedDisk) {
	link := plan.LinkOf(mine.GetSource())
	add := func(name, was, is string) *steps.Difference {
		return c.add(plan.Change{Field: plan.Item("instance.disks", slot) + "." + name, Old: was, New: is},
			func(p *plan.Plan) { steps.CopyFields(p.Instance.Disks[slot], theirs, name) },
			func(vm *computepb.Instance) { steps.CopyFields(attachmentOf(vm, link), theirs, name) })
	}
	if on := theirs.GetAutoDelete(); on != mine.GetAutoDelete() {
		theirs.AutoDelete = &on
		add("autoDelete", strconv.FormatBool(!on), strconv.FormatBool(on))
	}
	if was, is := cmp.Or(mine.GetMode(), "READ_WRITE"), cmp.Or(theirs.GetMode(), "READ_WRITE"); was != is {
		add("mode", was, is)
	}
	if mine.GetDeviceName() == "" || mine.GetDeviceName() == theirs.GetDeviceName() {
		return
	}
	// An unnamed disk is known by its device name. With the cloud's in the ledger, a restore would take it for another disk.
	one := add("deviceName", mine.GetDeviceName(), theirs.GetDeviceName())
	keep := one.Record
	one.Record = func(in *steps.Input, kept bool) {
		if kept {
			keep(in, kept)
			return
		}
		was := steps.Applied(in.Ledger.Find(c.Link), &computepb.Instance{})
		next := proto.CloneOf(was)
		attachmentOf(next, link).DeviceName = nil
		in.Amend(c.Link, steps.Records(was, next))
	}
}

// compareDetached records a disk that is no longer attached. A boot disk may have another in its place.
func (c comparison) compareDetached(slot int, link plan.Link) {
	var instead []*computepb.AttachedDisk
	change := plan.Change{Field: plan.Item("instance.disks", slot), Old: link.String()}
	if boot := slices.IndexFunc(c.Theirs.Disks, (*computepb.AttachedDisk).GetBoot); slot == 0 && boot >= 0 {
		instead, change.New = c.Theirs.Disks[boot:boot+1], c.Theirs.Disks[boot].GetSource()
	}
	one := c.add(change, func(p *plan.Plan) { p.Instance.Disks = slices.Replace(p.Instance.Disks, slot, slot+1, instead...) },
		func(vm *computepb.Instance) {
			at := slices.Index(vm.Disks, attachmentOf(vm, link))
			vm.Disks = slices.Replace(vm.Disks, at, at+1, instead...)
		})
	one.Lacks = link
	if slot == 0 && instead == nil {
		one.Unkeepable = "A plan needs a boot disk, and the VM has none."
	}
	// The plan lets go of a disk that it no longer describes. It would otherwise delete it.
	record, described := one.Record, c.in.Plan.Instance.Disks[slot].InitializeParams != nil
	one.Record = func(in *steps.Input, kept bool) {
		record(in, kept)
		if kept && described {
			in.Disown(link)
		}
	}
}

func (c comparison) compareIAM() {
	if c.live.Policy == nil {
		return
	}
	mine, theirs := c.in.heldNotes().IAM, RolesOf(c.live.Policy)
	members := func(of []string) string { return strings.Join(collect.SortedSet(of), ", ") }
	folded := func(of []string) string { return members(strings.Fields(strings.ToLower(strings.Join(of, " ")))) }
	for _, role := range collect.KeysOf(mine, theirs) {
		if folded(mine[role]) == folded(theirs[role]) { // IAM changes the case of addresses
			continue
		}
		c.Drift.Add(steps.Difference{
			Change: plan.Change{Field: plan.Member("iam", role), Old: members(mine[role]), New: members(theirs[role])},
			Of:     c.Link,
			Keep: func(p *plan.Plan) {
				p.IAM = steps.TakeKey(p.IAM, theirs, role)
				if len(p.IAM) == 0 {
					p.IAM = nil
				}
			},
			Record: func(in *steps.Input, _ bool) {
				held := newBuilder(*in).heldNotes()
				next := held
				next.IAM = steps.TakeKey(held.IAM, theirs, role)
				in.Amend(c.Link, held.recordsTo(next))
			},
		})
	}
}
