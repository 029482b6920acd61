package steps

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/collect"
	"drover/internal/plan"
	"drover/views/wizard/form"
)

const membersPath = "perInstanceConfigs"

func (e *Env) members() form.Item {
	add := &form.Action{Name: "add:member", Label: "Name a member", Do: func(p *plan.Plan) error {
		return p.Set(plan.Item(membersPath, p.Len(membersPath))+".name", freeMemberName(p))
	}}
	return form.When(e.Plan.Autoscaling == nil || e.states(membersPath), fold(membersPath, "Named members",
		form.Note("A named member keeps its name, metadata, disks and addresses when its VM is replaced. Google names the rest."),
		e.list(membersPath, e.member, add)))
}

func freeMemberName(p *plan.Plan) string {
	for n := 0; ; n++ {
		if name := fmt.Sprint(cmp.Or(p.Name, "member"), "-", n); p.MemberIndex(name) < 0 {
			return name
		}
	}
}

func (e *Env) member(index int, path string) *form.Group {
	state := e.Plan.PerInstanceConfigs[index].GetPreservedState()
	var held []form.Item
	for _, device := range e.memberDevices(state) {
		entry := plan.StateEntry{Section: plan.StateDisks, Key: device}.Field(index)
		source := code(entry+".source", "Disk for "+device, "One that exists, as zones/ZONE/disks/NAME. Left empty, Google makes one.")
		source.As.Write = func(p *plan.Plan, path, text string) error { return setOrDrop(p, entry, path, text) }
		held = append(held, row(source, e.memberRule(entry)))
	}
	for i, nic := range e.Plan.Instance.GetNetworkInterfaces() {
		name := nicName(i)
		held = append(held, e.memberAddress(index, plan.StateInternalIPs, name, "Internal"),
			form.When(len(nic.GetAccessConfigs()) > 0 || state.GetExternalIPs()[name] != nil, e.memberAddress(index, plan.StateExternalIPs, name, "External")))
	}
	return card(path, fmt.Sprint("Member ", index+1),
		row(code(path+".name", "Name", "Its VM's name."), pairs(path+".preservedState.metadata", "Its own metadata", "node-id=1")),
		form.When(len(held) > 0, fold(path, "Its own disks and addresses", held...)))
}

// memberDevices lists the devices at which a member has a disk of its own, or can be given one.
func (e *Env) memberDevices(state *computepb.PreservedState) []string {
	devices := slices.Collect(maps.Keys(state.GetDisks()))
	for i, disk := range e.Plan.Instance.GetDisks() {
		if !disk.GetBoot() && !plan.IsLocalSSD(disk) {
			devices = append(devices, plan.DeviceName(disk.GetDeviceName(), i))
		}
	}
	return collect.SortedSet(devices)
}

func (e *Env) memberAddress(index int, section plan.StateSection, nic, label string) form.Item {
	entry := plan.StateEntry{Section: section, Key: nic}.Field(index)
	address := code(entry+".ipAddress", label+" address of "+nic, "A number, or the name of a reserved address.")
	address.As = form.Codec{
		Read: func(p *plan.Plan, path string) string { return cmp.Or(p.Get(path+".literal"), p.Get(path+".address")) },
		Write: func(p *plan.Plan, path, text string) error {
			key := ".address"
			if _, err := netip.ParseAddr(text); err == nil {
				key = ".literal"
			}
			return errors.Join(unset(p, path), setOrDrop(p, entry, path+key, text))
		},
	}
	return row(address, e.memberRule(entry))
}

// setOrDrop sets what an entry of a member's state cannot be without, or takes the whole entry away.
func setOrDrop(p *plan.Plan, entry, path, text string) error {
	if text == "" {
		return unset(p, entry)
	}
	return p.Set(path, text)
}

func (e *Env) memberRule(entry string) form.Item {
	return form.When(e.states(entry), oneOf(entry+".autoDelete", "When the member leaves", "",
		option(plan.NeverDeleted, "Keep it"), option(plan.DeletedWithVM, "Delete it")))
}

func (e *Env) memberSnapshots() form.Item {
	const take, keep = "rollout.snapshot", "rollout.keepSnapshots"
	count := number(keep, "Snapshots to keep", "of each disk", "Drover deletes older ones of its own, and no others.")
	count.Example = strconv.Itoa(plan.DefaultKeptSnapshots)
	return form.When(e.Plan.Stateful() || e.states(take) || e.states(keep),
		checkbox(take, "Snapshot each member first", "Its stateful disks are snapshotted just before a rollout takes it, so that its data can go back too."),
		count)
}

// moveMemberDisks follows a device's new name in every member that has a disk there.
func moveMemberDisks(p *plan.Plan, from, to string) (err error) {
	for i := range p.PerInstanceConfigs {
		at := func(device string) string { return plan.StateEntry{Section: plan.StateDisks, Key: device}.Field(i) }
		err = errors.Join(err, move(p, at(from), at(to)))
	}
	return err
}

// renameMembers gives a copy's members other names, and takes away the disks and addresses that are the original's.
func renameMembers(p *plan.Plan, rename func(string) string) {
	for _, config := range p.PerInstanceConfigs {
		config.Name = new(rename(config.GetName()))
		state := config.GetPreservedState()
		if state == nil {
			continue
		}
		state.InternalIPs, state.ExternalIPs = nil, nil
		for device, disk := range state.Disks {
			if own := p.OwnDisk(disk.GetSource()); own >= 0 {
				disk.Source = new(rename(p.Disks[own].GetName()))
			} else if disk.GetMode() != "READ_ONLY" {
				delete(state.Disks, device)
			}
		}
	}
}
