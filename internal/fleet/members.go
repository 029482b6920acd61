package fleet

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/gcp"
	"drover/internal/parallel"
	"drover/internal/plan"
)

// Holding is a stateful disk or address of one member.
type Holding struct {
	plan.StateEntry
	// Link is zero for an address of which Google gives only the Literal.
	Link    plan.Link
	Literal string
	// Perishes is set if it is deleted with its member.
	Perishes, ReadOnly bool
}

// Name returns the disk's or the address's name, or else its number.
func (h Holding) Name() string { return cmp.Or(h.Link.Name, h.Literal) }

// Same reports whether two holdings are of one disk or address.
func (h Holding) Same(other Holding) bool {
	return !h.Link.IsZero() && h.Link == other.Link || h.Literal != "" && h.Literal == other.Literal
}

// HoldingsIn lists the disks and addresses of some states, in order. A later state outranks an earlier one.
func HoldingsIn(states ...*computepb.PreservedState) []Holding {
	byEntry := map[plan.StateEntry]Holding{}
	add := func(held Holding, rule string) {
		held.Perishes = rule == plan.DeletedWithVM
		byEntry[held.StateEntry] = held
	}
	addIPs := func(section plan.StateSection, ips map[string]*computepb.PreservedStatePreservedNetworkIp) {
		for nic, ip := range ips {
			add(Holding{StateEntry: plan.StateEntry{Section: section, Key: nic},
				Link: plan.LinkOf(ip.GetIpAddress().GetAddress()), Literal: ip.GetIpAddress().GetLiteral()}, ip.GetAutoDelete())
		}
	}
	for _, state := range states {
		for device, disk := range state.GetDisks() {
			add(Holding{StateEntry: plan.StateEntry{Section: plan.StateDisks, Key: device},
				Link: plan.LinkOf(disk.GetSource()), ReadOnly: disk.GetMode() == "READ_ONLY"}, disk.GetAutoDelete())
		}
		addIPs(plan.StateInternalIPs, state.GetInternalIPs())
		addIPs(plan.StateExternalIPs, state.GetExternalIPs())
	}
	return slices.SortedFunc(maps.Values(byEntry), func(a, b Holding) int { return strings.Compare(a.String(), b.String()) })
}

// Holdings lists the VM's stateful disks and addresses.
func (v VM) Holdings() []Holding {
	return HoldingsIn(v.GetPreservedStateFromPolicy(), v.GetPreservedStateFromConfig())
}

// DataDisks lists the stateful disks that the VM writes to.
func (v VM) DataDisks() []Holding {
	return slices.DeleteFunc(v.Holdings(), func(held Holding) bool { return held.Section != plan.StateDisks || held.ReadOnly || held.Link.IsZero() })
}

// dataDisks lists those of all the group's VMs.
func (g *Group) dataDisks() (links []plan.Link) {
	for _, vm := range g.VMs {
		for _, held := range vm.DataDisks() {
			links = append(links, held.Link)
		}
	}
	return links
}

// Configs are a group's per-instance configurations, by the name of their VM.
type Configs map[string]*computepb.PerInstanceConfig

// Exists reports whether a member has a configuration that has not been deleted.
func (c Configs) Exists(name string) bool {
	status := c[name].GetStatus()
	return c[name] != nil && status != "UNAPPLIED_DELETION" && status != "DELETING"
}

// State returns what a member has once its configuration is in effect, which may be nil.
func (c Configs) State(name string) *computepb.PreservedState {
	if !c.Exists(name) {
		return nil
	}
	return c[name].GetPreservedState()
}

// Unapplied reports whether a member's configuration waits for its next update.
func (c Configs) Unapplied(name string) bool {
	return strings.HasPrefix(c[name].GetStatus(), "UNAPPLIED")
}

// Applying reports whether the group is giving a member its configuration.
func (c Configs) Applying(name string) bool {
	return c[name].GetStatus() == "APPLYING" || c[name].GetStatus() == "DELETING"
}

// Pending lists the settings of a member that wait for its next update.
func (c Configs) Pending(vm VM) []plan.StateEntry {
	if !c.Unapplied(vm.Link.Name) {
		return nil
	}
	return plan.StateChanges(vm.GetPreservedStateFromConfig(), c.State(vm.Link.Name))
}

// Members is what only further reads tell of a stateful group's VMs.
type Members struct {
	Configs Configs
	// Disks are the members' data disks.
	Disks map[plan.Link]*computepb.Disk
	// Snapshots are newest first. SnapshotsErr says why they could not be listed.
	Snapshots    Snapshots
	SnapshotsErr error
}

// MembersStatus returns the latest reading of a stateful group's members.
func (f *Fleet) MembersStatus(ctx context.Context, group plan.Link) Status[*Members] {
	return f.members.get(ctx, f, group)
}

const (
	// disksPerPage makes the reading of a large group count as a long list, which is read less often.
	disksPerPage = 20
	readsAtOnce  = 16
)

func (f *Fleet) readMembers(ctx context.Context, link plan.Link) (*Members, cost, error) {
	group, err := f.Read(ctx, link, time.Now().Add(-viewedPace))
	if err != nil {
		return nil, cost{}, err
	}
	links := group.dataDisks()
	m, disks := &Members{Disks: map[plan.Link]*computepb.Disk{}}, make([]*computepb.Disk, len(links))
	var configsErr error
	var reads parallel.WaitGroup
	reads.Go(func() { m.Configs, configsErr = f.cloud.PerInstanceConfigs(ctx, link) })
	reads.Go(func() { m.Snapshots, m.SnapshotsErr = f.ReadSnapshots(ctx, group) })
	err = parallel.Each(ctx, links, readsAtOnce, func(ctx context.Context, i int, disk plan.Link) (err error) {
		disks[i], err = f.cloud.Disk(ctx, disk)
		if gcp.ClassOf(err) == gcp.NotFound {
			return nil
		}
		return err
	})
	reads.Wait()
	for i, disk := range links {
		m.Disks[disk] = disks[i]
	}
	const lists = 3
	return m, cost{calls: lists + len(links), pages: 1 + len(links)/disksPerPage}, cmp.Or(configsErr, err)
}
