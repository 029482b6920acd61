package plan

import (
	"cmp"
	"maps"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/collect"
)

// The rules for when a stateful disk or address is deleted.
const (
	NeverDeleted  = "NEVER"
	DeletedWithVM = "ON_PERMANENT_INSTANCE_DELETION"
)

// DefaultKeptSnapshots is how many of its own snapshots Drover keeps of each disk, unless the plan says.
const DefaultKeptSnapshots = 7

// Snapshots reports whether a member's stateful disks are snapshotted just before it is taken.
func (r Rollout) Snapshots() bool { return r.Snapshot != nil && *r.Snapshot }

// KeptSnapshots is how many of its own snapshots Drover keeps of each disk.
func (r Rollout) KeptSnapshots() int { return *cmp.Or(r.KeepSnapshots, new(DefaultKeptSnapshots)) }

// MemberIndex returns the place of a named member in perInstanceConfigs, or -1.
func (p *Plan) MemberIndex(name string) int {
	return slices.IndexFunc(p.PerInstanceConfigs, func(config *computepb.PerInstanceConfig) bool { return config.GetName() == name })
}

// PreservedIPs lists a state's internal and external addresses.
func PreservedIPs(state *computepb.PreservedState) []*computepb.PreservedStatePreservedNetworkIp {
	return slices.AppendSeq(slices.Collect(maps.Values(state.GetInternalIPs())), maps.Values(state.GetExternalIPs()))
}

func (r *resolver) resolveMembers() {
	if named := len(r.PerInstanceConfigs); named > 0 {
		derive(r, "group.targetSize", &r.Group.TargetSize, int32(named), "The group has the members that the plan names.")
	}
	for _, config := range r.PerInstanceConfigs {
		for _, disk := range config.GetPreservedState().GetDisks() {
			rewrite(disk.Source, func(text string) string {
				if own := r.OwnDisk(text); own >= 0 {
					return r.DiskLink(r.Disks[own]).String()
				}
				return r.linkTo(r.Location, Disks)(text)
			})
		}
		for _, ip := range PreservedIPs(config.PreservedState) {
			if ip.IpAddress != nil {
				rewrite(ip.IpAddress.Address, r.linkTo(r.Region(), Addresses))
			}
		}
	}
}

// PlainState returns a copy of a member's state with partial links and without Google's defaults, so that two which mean
// the same are equal. It is never nil.
func PlainState(state *computepb.PreservedState) *computepb.PreservedState {
	plain := &computepb.PreservedState{}
	proto.Merge(plain, state)
	partial := func(text string) string { return cmp.Or(LinkOf(text).String(), text) }
	for _, disk := range plain.Disks {
		rewrite(disk.Source, partial)
		disk.Mode, disk.AutoDelete = unless(disk.Mode, "READ_WRITE"), unless(disk.AutoDelete, NeverDeleted)
	}
	for _, ip := range PreservedIPs(plain) {
		ip.AutoDelete = unless(ip.AutoDelete, NeverDeleted)
		if ip.IpAddress != nil {
			rewrite(ip.IpAddress.Address, partial)
		}
	}
	return plain
}

func unless(field *string, usual string) *string {
	if field == nil || *field == usual {
		return nil
	}
	return NonZero(*field)
}

// MergeState changes in a member's state what differs between two others, and leaves the rest as it is. So a disk that
// a restore has put in stays, unless the newer state names another source than the older.
func MergeState(live, was, is *computepb.PreservedState) *computepb.PreservedState {
	live, was, is = PlainState(live), PlainState(was), PlainState(is)
	for device, disk := range is.Disks {
		older, held := was.Disks[device], live.Disks[device]
		if older != nil && held != nil && older.GetSource() == disk.GetSource() {
			older.Source, disk.Source = held.Source, held.Source
		}
	}
	return &computepb.PreservedState{
		Metadata:    collect.Merge(live.Metadata, was.Metadata, is.Metadata, sameText),
		Disks:       collect.Merge(live.Disks, was.Disks, is.Disks, sameMessage),
		InternalIPs: collect.Merge(live.InternalIPs, was.InternalIPs, is.InternalIPs, sameMessage),
		ExternalIPs: collect.Merge(live.ExternalIPs, was.ExternalIPs, is.ExternalIPs, sameMessage),
	}
}

func sameText(a, b string) bool                { return a == b }
func sameMessage[M proto.Message](a, b M) bool { return proto.Equal(a, b) }

// SameIP reports whether two stateful addresses are one, under one rule. Google may give both the link and the number of
// an address that was stated by either.
func SameIP(a, b *computepb.PreservedStatePreservedNetworkIp) bool {
	x, y := a.GetIpAddress(), b.GetIpAddress()
	one := x.GetLiteral() != "" && x.GetLiteral() == y.GetLiteral() || x.GetAddress() != "" && LinkOf(x.GetAddress()) == LinkOf(y.GetAddress())
	return one && cmp.Or(a.GetAutoDelete(), NeverDeleted) == cmp.Or(b.GetAutoDelete(), NeverDeleted)
}

// StateChanges lists the entries in which two states of a member differ.
func StateChanges(older, newer *computepb.PreservedState) []StateEntry {
	older, newer = PlainState(older), PlainState(newer)
	return slices.Concat(
		changedEntries(StateMetadata, older.Metadata, newer.Metadata, sameText),
		changedEntries(StateDisks, older.Disks, newer.Disks, sameMessage),
		changedEntries(StateInternalIPs, older.InternalIPs, newer.InternalIPs, SameIP),
		changedEntries(StateExternalIPs, older.ExternalIPs, newer.ExternalIPs, SameIP))
}

// StateSection is one of the maps of a member's state.
type StateSection string

// The sections, under Google's names.
const (
	StateMetadata    StateSection = "metadata"
	StateDisks       StateSection = "disks"
	StateInternalIPs StateSection = "internalIPs"
	StateExternalIPs StateSection = "externalIPs"
)

var stateNouns = map[StateSection]string{
	StateMetadata: "metadata", StateDisks: "disk", StateInternalIPs: "internal address", StateExternalIPs: "external address",
}

// StateEntry is a metadata item, a disk or an address in the state of a member.
type StateEntry struct {
	Section StateSection `json:"section"`
	// Key is a metadata key, a device name or an interface.
	Key string `json:"key"`
}

// String names the entry within a sentence, and never its value: "disk data".
func (c StateEntry) String() string { return stateNouns[c.Section] + " " + c.Key }

// Field returns the entry's path in the member at a place in perInstanceConfigs.
func (c StateEntry) Field(place int) string {
	return Member(Item("perInstanceConfigs", place)+".preservedState."+string(c.Section), c.Key)
}

// NameEntries lists entries in words.
func NameEntries(changes []StateEntry) string {
	return Each(collect.Map(changes, StateEntry.String))
}

func changedEntries[V any](section StateSection, older, newer map[string]V, same func(a, b V) bool) (changes []StateEntry) {
	for _, key := range collect.KeysOf(older, newer) {
		was, had := older[key]
		is, has := newer[key]
		if had != has || !same(was, is) {
			changes = append(changes, StateEntry{section, key})
		}
	}
	return changes
}
