package group

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/collect"
	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/kind"
	"drover/provision/steps"
)

// namedMembers are the members that a plan has named and put in place, each with its state as stated. The ledger keeps
// them in the group's body, under "perInstanceConfigs".
type namedMembers map[string]json.RawMessage

func (b *builder) heldMembers() namedMembers {
	return steps.NotesOf[groupNotes](b.Ledger.Find(b.Subject)).Members
}

func statedMembers(configs []*computepb.PerInstanceConfig) namedMembers {
	stated := namedMembers{}
	for _, config := range configs {
		stated[config.GetName()] = plan.Canonical(plan.PlainState(config.GetPreservedState()))
	}
	return stated
}

// state returns what was stated for a member, or nil if the plan has not put it in place.
func (m namedMembers) state(name string) *computepb.PreservedState {
	if held, named := m[name]; named {
		return steps.Decode(held, &computepb.PreservedState{})
	}
	return nil
}

// recordsFor returns the patch that gives the ledger a member with a state, or with nil takes it out.
func (m namedMembers) recordsFor(name string, state *computepb.PreservedState) json.RawMessage {
	patch := json.RawMessage("null")
	if state != nil {
		patch = steps.Records(cmp.Or(m.state(name), &computepb.PreservedState{}), state)
	}
	return steps.Marshal(groupNotes{Members: namedMembers{name: patch}})
}

// statedState returns what the plan states for a member, or nil if it does not name it.
func (b *builder) statedState(name string) *computepb.PreservedState {
	i := b.Plan.MemberIndex(name)
	if i < 0 {
		return nil
	}
	return plan.PlainState(b.Plan.PerInstanceConfigs[i].GetPreservedState())
}

func (b *builder) statesDisk(disk *computepb.Disk) bool {
	given := fleet.Holding{Link: plan.LinkOf(disk.GetSelfLink())}
	return slices.ContainsFunc(b.Plan.PerInstanceConfigs, func(config *computepb.PerInstanceConfig) bool {
		return slices.ContainsFunc(fleet.HoldingsIn(config.GetPreservedState()), given.Same)
	})
}

// edited reports whether the plan names a member anew, or says something else of it than when it was last applied.
func (b *builder) edited(held namedMembers, name string) bool {
	was, is := held.state(name), b.statedState(name)
	return (was == nil) != (is == nil) || len(plan.StateChanges(was, is)) > 0
}

// absentMembers lists the named members that are to be made, since the plan is new or says something new of them.
func (b *builder) absentMembers() []*computepb.PerInstanceConfig {
	held := b.heldMembers()
	return slices.DeleteFunc(slices.Clone(b.Plan.PerInstanceConfigs), func(config *computepb.PerInstanceConfig) bool {
		_, present := b.member(config.GetName())
		return present || b.Group != nil && !b.edited(held, config.GetName())
	})
}

// lostMembers lists the named members that have been deleted since they were applied. That is drift, and stays so until
// the group is to grow: their places then go to them, and not to members that Google names.
func (b *builder) lostMembers() []*computepb.PerInstanceConfig {
	return slices.DeleteFunc(collect.Minus(b.Plan.PerInstanceConfigs, b.absentMembers()), func(config *computepb.PerInstanceConfig) bool {
		_, present := b.member(config.GetName())
		return present
	})
}

// returning lists the lost members that come back when the group has room for some more.
func (b *builder) returning(room int) []*computepb.PerInstanceConfig {
	lost := b.lostMembers()
	return lost[:min(len(lost), max(0, room))]
}

func configNames(configs []*computepb.PerInstanceConfig) []string {
	return collect.Map(configs, (*computepb.PerInstanceConfig).GetName)
}

// plainMembers returns configurations in one spelling and one order.
func plainMembers(configs []*computepb.PerInstanceConfig) (plain []*computepb.PerInstanceConfig) {
	for _, config := range configs {
		one := &computepb.PerInstanceConfig{Name: config.Name}
		if state := plan.PlainState(config.GetPreservedState()); proto.Size(state) > 0 {
			one.PreservedState = state
		}
		plain = append(plain, one)
	}
	slices.SortFunc(plain, func(a, b *computepb.PerInstanceConfig) int { return strings.Compare(a.GetName(), b.GetName()) })
	return plain
}

func adoptedMembers(configs fleet.Configs) []*computepb.PerInstanceConfig {
	return plainMembers(slices.DeleteFunc(slices.Collect(maps.Values(configs)), func(config *computepb.PerInstanceConfig) bool {
		return !configs.Exists(config.GetName())
	}))
}

// Restate implements kind.Kind. A member that the file does not name keeps its configuration.
func (k Kind) Restate(ctx context.Context, r *kind.Reader, adopted, imported *plan.Plan) (*plan.Plan, plan.Findings, error) {
	p, notes, err := k.Base.Restate(ctx, r, adopted, imported)
	for _, config := range adopted.PerInstanceConfigs {
		if p.MemberIndex(config.GetName()) < 0 {
			p.PerInstanceConfigs = append(p.PerInstanceConfigs, proto.CloneOf(config))
			notes = append(notes, steps.Warning("adopt.member-kept", "perInstanceConfigs",
				"The file has no configuration for %s, and the group has. The plan keeps it.", config.GetName()))
		}
	}
	return p, notes, err
}

// Turn implements kind.Sender. Google refuses to make a member that exists, as one does after a call that it has forgotten.
func (Kind) Turn(ctx context.Context, cloud *gcp.Client, call job.Call, _ *job.Attempt) (kind.Turn, error) {
	if call.Verb != job.CreateInstances {
		return kind.Turn{}, nil
	}
	members, err := cloud.ManagedInstances(ctx, call.Target)
	for _, config := range steps.Decode(call.Body, &computepb.InstanceGroupManagersCreateInstancesRequest{}).GetInstances() {
		if !slices.ContainsFunc(members, func(vm *computepb.ManagedInstance) bool {
			return vm.GetName() == config.GetName() && !(fleet.VM{ManagedInstance: vm}).Leaving()
		}) {
			return kind.Turn{}, err
		}
	}
	return kind.Turn{Needless: "It is so already."}, err
}

// memberDrift compares the members' configurations with the ledger, entry by entry.
func (b *builder) memberDrift() (drift steps.Drift) {
	held := b.heldMembers()
	for place, config := range b.Plan.PerInstanceConfigs {
		name := config.GetName()
		mine := held.state(name)
		if mine == nil {
			continue
		}
		if _, present := b.member(name); !present {
			drift.Add(b.memberDifference(plan.Change{Field: plan.Item("perInstanceConfigs", place), Old: name}, name,
				func(*computepb.PreservedState) *computepb.PreservedState { return nil }))
			continue
		}
		theirs := plan.PlainState(b.Configs.State(name))
		for _, entry := range b.driftedEntries(mine, theirs) {
			drift.Add(b.entryDifference(name, place, entry, mine, theirs))
		}
	}
	for _, config := range adoptedMembers(b.Configs) {
		name, theirs := config.GetName(), plan.PlainState(config.GetPreservedState())
		if entries := b.driftedEntries(nil, theirs); held.state(name) == nil && b.Plan.MemberIndex(name) < 0 && len(entries) > 0 {
			drift.Add(b.memberDifference(plan.Change{Field: plan.Member("perInstanceConfigs", name), New: plan.NameEntries(entries)}, name,
				func(*computepb.PreservedState) *computepb.PreservedState { return theirs }))
		}
	}
	return drift
}

// driftedEntries passes over a disk or address that a restore has put into a configuration, under the stateful policy's rule.
func (b *builder) driftedEntries(mine, theirs *computepb.PreservedState) []plan.StateEntry {
	ruled := slices.Concat(ruledBy(theirs, b.Group.Manager), ruledBy(theirs, b.heldGroup()))
	return collect.Minus(plan.StateChanges(mine, theirs), collect.Minus(ruled, plan.StateChanges(nil, mine)))
}

// ruledBy lists the disks and addresses of a state that a group's stateful policy covers, and that have the policy's rule.
func ruledBy(state *computepb.PreservedState, group *computepb.InstanceGroupManager) (entries []plan.StateEntry) {
	for _, held := range fleet.HoldingsIn(state) {
		if rule, covered := policyRule(group, held.StateEntry); covered && held.Perishes == (rule == plan.DeletedWithVM) {
			entries = append(entries, held.StateEntry)
		}
	}
	return entries
}

// underRules returns a copy of a state in which all that a group's stateful policy covers has the policy's rule.
func underRules(state *computepb.PreservedState, group *computepb.InstanceGroupManager) *computepb.PreservedState {
	state = plan.PlainState(state)
	set := func(autoDelete **string, section plan.StateSection, key string) {
		if rule, covered := policyRule(group, plan.StateEntry{Section: section, Key: key}); covered {
			*autoDelete = steps.Optional(rule)
		}
	}
	for device, disk := range state.Disks {
		set(&disk.AutoDelete, plan.StateDisks, device)
	}
	for nic, ip := range state.InternalIPs {
		set(&ip.AutoDelete, plan.StateInternalIPs, nic)
	}
	for nic, ip := range state.ExternalIPs {
		set(&ip.AutoDelete, plan.StateExternalIPs, nic)
	}
	return state
}

// policyRule returns what a group's stateful policy says of a disk or an address.
func policyRule(group *computepb.InstanceGroupManager, entry plan.StateEntry) (rule string, covered bool) {
	rule, covered = rules(group.GetStatefulPolicy().GetPreservedState())[entry]
	return rule, covered
}

func (b *builder) entryDifference(name string, place int, entry plan.StateEntry, mine, theirs *computepb.PreservedState) steps.Difference {
	shown := func(state *computepb.PreservedState) string {
		if entry.Section == plan.StateMetadata {
			return steps.ShownIn(state.Metadata, entry.Key)
		}
		return (&plan.Plan{PerInstanceConfigs: []*computepb.PerInstanceConfig{{PreservedState: state}}}).Get(entry.Field(0))
	}
	return b.memberDifference(plan.Change{Field: entry.Field(place), Old: shown(mine), New: shown(theirs)}, name,
		func(state *computepb.PreservedState) *computepb.PreservedState {
			return withEntry(state, theirs, entry)
		})
}

// withEntry returns a copy of a state with another's value of one entry, or its lack of one.
func withEntry(state, from *computepb.PreservedState, entry plan.StateEntry) *computepb.PreservedState {
	state = proto.CloneOf(cmp.Or(state, &computepb.PreservedState{}))
	switch entry.Section {
	case plan.StateMetadata:
		state.Metadata = steps.TakeKey(state.Metadata, from.Metadata, entry.Key)
	case plan.StateDisks:
		state.Disks = steps.TakeKey(state.Disks, from.Disks, entry.Key)
	case plan.StateInternalIPs:
		state.InternalIPs = steps.TakeKey(state.InternalIPs, from.InternalIPs, entry.Key)
	case plan.StateExternalIPs:
		state.ExternalIPs = steps.TakeKey(state.ExternalIPs, from.ExternalIPs, entry.Key)
	}
	return state
}

// memberDifference is settled by take, which gives a member's state the cloud's value. Nil stands for no such member.
func (b *builder) memberDifference(change plan.Change, name string, take func(*computepb.PreservedState) *computepb.PreservedState) steps.Difference {
	return steps.Difference{Change: change, NoSetting: true,
		Keep: func(p *plan.Plan) {
			if p.MemberIndex(name) < 0 {
				p.PerInstanceConfigs = append(p.PerInstanceConfigs, &computepb.PerInstanceConfig{Name: &name})
			}
			i := p.MemberIndex(name)
			p.Group = cmp.Or(p.Group, &computepb.InstanceGroupManager{})
			p.Group.TargetSize = cmp.Or(p.Group.TargetSize, b.Plan.Group.TargetSize) // or it would follow the number of names
			p.PerInstanceConfigs[i].PreservedState = take(p.PerInstanceConfigs[i].PreservedState)
			if p.PerInstanceConfigs[i].PreservedState == nil {
				p.PerInstanceConfigs = slices.Delete(p.PerInstanceConfigs, i, i+1)
			}
		},
		Record: func(in *steps.Input, _ bool) {
			now := steps.NotesOf[groupNotes](in.Ledger.Find(b.Subject)).Members
			in.Amend(b.Subject, now.recordsFor(name, take(now.state(name))))
		}}
}
