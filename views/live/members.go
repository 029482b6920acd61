package live

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"drover/internal/fleet"
	"drover/internal/plan"
	"drover/internal/plan/cost"
	"drover/views"
)

// snapshotsShown is how many snapshots a group's page shows unfolded, and mostSnapshots how many it shows at all.
const (
	snapshotsShown = 6
	mostSnapshots  = 200
)

func (v *Group) vmsTitle() string {
	if v.Stateful() {
		return "Members"
	}
	return "VMs"
}

// members is empty until they have been read.
func (v *Group) members() *fleet.Members { return cmp.Or(v.Members.Value, &fleet.Members{}) }

func (v *Group) hasDisks() bool {
	return slices.ContainsFunc(v.VMs, func(vm fleet.VM) bool { return len(vm.DataDisks()) > 0 })
}

// pending names a member's settings that have yet to take effect.
func (v *Group) pending(vm fleet.VM) string {
	configs := v.members().Configs
	switch {
	case configs.Applying(vm.Link.Name):
		return "Its settings are being applied"
	case configs.Unapplied(vm.Link.Name):
		return "Not in effect yet: " + cmp.Or(plan.NameEntries(configs.Pending(vm)), "its configuration")
	default:
		return ""
	}
}

func (v *Group) hasPending() bool {
	return slices.ContainsFunc(v.VMs, func(vm fleet.VM) bool { return v.members().Configs.Unapplied(vm.Link.Name) })
}

func deletionRule(held fleet.Holding) string {
	if held.Perishes {
		return "deleted with the member"
	}
	return "outlives the member"
}

func holdingsOf(vm fleet.VM, disks bool) []fleet.Holding {
	return slices.DeleteFunc(vm.Holdings(), func(held fleet.Holding) bool { return (held.Section == plan.StateDisks) != disks })
}

// diskFacts gives a disk's device and size, and what becomes of it.
func (v *Group) diskFacts(held fleet.Holding) string {
	facts := []string{held.Key}
	if disk := v.members().Disks[held.Link]; disk != nil {
		facts = append(facts, fmt.Sprintf("%d GB", disk.GetSizeGb()))
	}
	if held.ReadOnly {
		facts = append(facts, "read-only")
	}
	if held.Perishes {
		facts = append(facts, deletionRule(held))
	}
	return strings.Join(facts, " · ")
}

// lastSnapshot is empty where that is not known.
func (v *Group) lastSnapshot(vm fleet.VM, held fleet.Holding) string {
	newest, found := v.members().Snapshots.Of(vm.Link.Name, held.Key).Newest()
	switch {
	case found:
		return " · snapshot " + views.Ago(newest.Created, v.Now)
	case v.Members.Value == nil || v.members().SnapshotsErr != nil || held.ReadOnly:
		return ""
	default:
		return " · no snapshot"
	}
}

func snapshotState(s fleet.Snapshot) (views.Tone, string) {
	switch {
	case s.Ready():
		return views.OK, "Ready"
	case s.GetStatus() == "FAILED":
		return views.Bad, "Failed"
	default:
		return views.Busy, views.Word(s.GetStatus())
	}
}

// snapshotSize gives what is stored, which is only what has changed since the snapshot before, and the disk's size.
func snapshotSize(s fleet.Snapshot) string {
	if !s.Ready() {
		return "–"
	}
	return fmt.Sprintf("%.1f of %d GB", float64(s.GetStorageBytes())/(1<<30), s.GetDiskSizeGb())
}

func (v *Group) restoreURL(s fleet.Snapshot) string {
	if _, member := v.VM(s.Member); !member || !s.Ready() {
		return ""
	}
	return v.url("/restore?" + url.Values{"vm": {s.Member}, "snapshot": {s.GetName()}}.Encode())
}

func (v *Group) discardURL(s fleet.Snapshot) string {
	return v.url("/discard?" + url.Values{"item": {s.Link.String()}}.Encode())
}

func keptTotal(all []fleet.Kept) string {
	total, unknown := 0.0, ""
	for _, kept := range all {
		total += kept.Monthly.USD
		if !kept.Monthly.Known {
			unknown = ", plus items of unknown price"
		}
	}
	return cost.Dollars(total) + " a month" + unknown
}

// KeptOfGroup is what one group has left behind.
type KeptOfGroup struct {
	Group  plan.Link
	Exists bool
	Kept   []fleet.Kept
}

// withStop returns the address of the same action, with or without stopping the VMs.
func (a Action) withStop(stop bool) string {
	query := url.Values{"vm": a.VMs}
	if stop {
		query.Set("stop", "true")
	}
	return views.LiveURL(a.Link) + "/abandon?" + query.Encode()
}

// GiveURL returns the address of the action that gives the items to the member. app.js compares it with what is typed.
func (a Action) GiveURL() string {
	query := url.Values{"vm": a.VMs}
	for _, item := range a.Items {
		query.Add("item", item.String())
	}
	return views.LiveURL(a.Link) + "/give?" + query.Encode()
}
