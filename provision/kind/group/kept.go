package group

import (
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/collect"
	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/kind"
	"drover/provision/rollout"
	"drover/provision/steps"
)

// noteOf returns the note for a disk or an address that a member gives up. The plan's own disks need none, and nor do
// those that it only reads.
func (b *builder) noteOf(vm fleet.VM, held fleet.Holding) (job.Kept, bool) {
	held = b.completed(held)
	return job.Kept{Link: held.Link, Group: b.Group.Link, Member: vm.Link.Name, Entry: held.StateEntry},
		!held.Link.IsZero() && !held.ReadOnly && b.Ledger.Find(held.Link) == nil
}

// leftBehind lists the stateful disks and addresses that outlive some members.
func (b *builder) leftBehind(vms []fleet.VM) []job.Kept {
	return b.notesWhere(vms, func(held fleet.Holding) bool { return !held.Perishes })
}

func (b *builder) notesWhere(vms []fleet.VM, chosen func(fleet.Holding) bool) (notes []job.Kept) {
	for _, vm := range vms {
		for _, held := range vm.Holdings() {
			if note, known := b.noteOf(vm, held); known && chosen(held) {
				notes = append(notes, note)
			}
		}
	}
	return notes
}

// inherited returns the notes with which a member takes over what was kept of other groups. They would go on listing it,
// and could delete it while the member is made again.
func (b *builder) inherited(group plan.Link, member string, state *computepb.PreservedState) (notes []job.Kept) {
	for _, held := range fleet.HoldingsIn(state) {
		link := b.completed(held).Link
		if slices.ContainsFunc(b.OthersNotes, func(note job.Kept) bool { return note.Link == link }) {
			notes = append(notes, job.Kept{Link: link, Group: group, Member: member, Entry: held.StateEntry})
		}
	}
	return notes
}

// unused lists what is kept that nothing has taken, newest first.
func (b *builder) unused() []fleet.Kept {
	left := slices.DeleteFunc(slices.Clone(b.Left), func(kept fleet.Kept) bool { return !kept.User.IsZero() || b.Group != nil && b.Group.Holder(kept) != "" })
	slices.SortStableFunc(left, func(x, y fleet.Kept) int { return y.Since.Compare(x.Since) })
	return left
}

// stateWith returns a state that holds nothing but a kept disk or address, under the stateful policy's rule.
func (b *builder) stateWith(kept fleet.Kept) *computepb.PreservedState {
	rule, _ := policyRule(b.Plan.Group, kept.Entry)
	link, key := kept.Link.String(), kept.Entry.Key
	ip := map[string]*computepb.PreservedStatePreservedNetworkIp{
		key: {AutoDelete: steps.Optional(rule), IpAddress: &computepb.PreservedStatePreservedNetworkIpIpAddress{Address: &link}},
	}
	switch kept.Entry.Section {
	case plan.StateInternalIPs:
		return &computepb.PreservedState{InternalIPs: ip}
	case plan.StateExternalIPs:
		return &computepb.PreservedState{ExternalIPs: ip}
	default:
		return &computepb.PreservedState{Disks: map[string]*computepb.PreservedStatePreservedDisk{key: {Source: &link, AutoDelete: steps.Optional(rule)}}}
	}
}

// giveKept gives kept disks and addresses to a member, which joins unless the group has it.
func (b *builder) giveKept(action kind.Action) {
	if len(action.VMs) != 1 || !vmName.MatchString(action.VMs[0]) || len(action.Kept) == 0 {
		b.Refuse("action.vms", "vms", "Choose what to give, and name one member: up to 63 lower-case letters, digits and hyphens, starting with a letter.")
		return
	}
	name := action.VMs[0]
	vm, present := b.member(name)
	given := b.stateOfKept(action.Kept, vm)
	if b.Findings.HasErrors() {
		return
	}
	labels := collect.Map(action.Kept, plan.Link.Label)
	b.noteStatedEntries(name, given)
	if present {
		b.Title = "Give " + plan.Each(labels) + " to " + name
		b.chosen(action.VMs)
		b.refuseIfBehind(vm, rollout.PendingUpdate(b.Group.Manager, vm))
		step := b.reconfiguring(b.Group, []reconfiguration{b.reconfigure(vm, nil, given)})
		step.Title, step.Removal.SnapshotFirst = b.Title, false
		b.addSwap(step)
		return
	}
	b.checkJoining([]*computepb.PerInstanceConfig{{Name: &name}}, nil)
	step := b.joining(b.Group.Link, []*computepb.PerInstanceConfig{{Name: &name, PreservedState: plan.MergeState(b.statedState(name), nil, given)}})
	size := int(b.Group.Manager.GetTargetSize()) + 1
	b.Title, step.Reason = step.Title, fmt.Sprintf("It joins with %s, and the group grows to %d.", plan.Each(labels), size)
	if b.Plan.MemberIndex(name) < 0 && !b.Warned("action.plan-unchanged") {
		b.noteDrift(b.Group.Link)
	}
	b.awaitNewMember(size, b.Add(step))
}

// stateOfKept returns the state that holds some kept things, for a member that may be zero.
func (b *builder) stateOfKept(links []plan.Link, vm fleet.VM) *computepb.PreservedState {
	given, zones, unused := &computepb.PreservedState{}, b.Group.Zones(), b.unused()
	if vm.Link.Location != "" {
		zones = []string{vm.Link.Location}
	}
	for _, link := range links {
		i := slices.IndexFunc(unused, func(kept fleet.Kept) bool { return kept.Link == link })
		switch {
		case i < 0:
			b.Refuse("action.not-kept", "kept", "The %s is not kept from this group, or something uses it.", link.Label())
		case slices.Contains(plan.StateChanges(nil, given), unused[i].Entry):
			b.Refuse("action.not-kept", "kept", "A member has one %s, and two were chosen.", unused[i].Entry)
		case link.Zonal() && !slices.Contains(zones, link.Location):
			b.Refuse("action.not-kept", "kept", "The %s is in %s, and the member would be in %s.", link.Label(), link.Location, plan.Either(zones))
		default:
			given = withEntry(given, b.stateWith(unused[i]), unused[i].Entry)
			if link.Zonal() {
				zones = []string{link.Location}
			}
		}
	}
	return given
}

// offerKept offers the members that are about to be made what was kept of those with their names. As many other names as
// there is room for are offered too.
func (b *builder) offerKept(joins []*computepb.PerInstanceConfig, room int) {
	places, fix, taken := map[string]int{}, &plan.Fix{Label: "Use what was kept"}, map[string]bool{}
	for _, config := range joins {
		places[config.GetName()] = b.Plan.MemberIndex(config.GetName())
	}
	var offered []string
	next := len(b.Plan.PerInstanceConfigs)
	for _, kept := range b.unused() {
		_, covered := policyRule(b.Plan.Group, kept.Entry)
		_, stated := holdingAt(fleet.HoldingsIn(b.statedState(kept.Member)), kept.Entry)
		place, joining := places[kept.Member]
		if !covered || stated || taken[kept.Member+kept.Entry.String()] || !joining && (room <= 0 || b.Plan.MemberIndex(kept.Member) >= 0) {
			continue
		}
		if !joining {
			place, places[kept.Member], next, room = next, next, next+1, room-1
			fix.Edits = append(fix.Edits, plan.Edit{Path: plan.Item("perInstanceConfigs", place) + ".name", Value: kept.Member})
		}
		holder := &plan.Plan{PerInstanceConfigs: []*computepb.PerInstanceConfig{{PreservedState: b.stateWith(kept)}}}
		fix.Edits = append(fix.Edits, plan.Edit{Path: kept.Entry.Field(place), Value: holder.Get(kept.Entry.Field(0))})
		taken[kept.Member+kept.Entry.String()] = true
		offered = append(offered, fmt.Sprintf("%s as %s of %s", strings.TrimPrefix(kept.Link.String(), "projects/"+b.Plan.Project+"/"), kept.Entry, kept.Member))
	}
	if len(offered) > 0 {
		finding := steps.Warning("apply.kept-unused", "perInstanceConfigs", "The new members start empty, although this was kept from earlier ones: %s. "+
			"To use it, name it under perInstanceConfigs.", listed(offered))
		finding.Fix = fix
		b.Findings = append(b.Findings, finding)
	}
}
