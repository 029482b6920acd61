package rollout

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/fleet"
	"drover/internal/health"
	"drover/internal/job"
	"drover/internal/plan"
)

// groupVMs is a group's VMs, sorted by what a step makes of them.
type groupVMs struct {
	manager *computepb.InstanceGroupManager
	// size is the group's own, and spare how far a rollout has raised its target size above that.
	size, spare int
	// members are meant to run, and are in order of name. Standby VMs are meant to be stopped or suspended, and leaving ones to go.
	members, standby []fleet.VM
	leaving          int
}

// vmsOf sorts a group's VMs. The hold may be nil.
func vmsOf(group *fleet.Group, hold *job.Hold) groupVMs {
	target := int(group.Manager.GetTargetSize())
	h := groupVMs{manager: group.Manager, size: hold.OwnSize(target)}
	h.spare = target - h.size
	for _, vm := range group.VMs {
		switch {
		case vm.Leaving():
			h.leaving++
		case vm.Standby():
			h.standby = append(h.standby, vm)
		default:
			h.members = append(h.members, vm)
		}
	}
	return h
}

func where(all []fleet.VM, keep func(fleet.VM) bool) []fleet.VM {
	return slices.DeleteFunc(slices.Clone(all), func(vm fleet.VM) bool { return !keep(vm) })
}

func proven(vm fleet.VM) bool { return vm.Report.Proven() }

func down(vm fleet.VM) bool { return vm.Report.Down() }

func notDown(vm fleet.VM) bool { return !vm.Report.Down() }

// worst returns the VM with the worst report. It is zero if all of them are proven.
func worst(among []fleet.VM) (vm fleet.VM, found bool) {
	for _, candidate := range among {
		if !proven(candidate) && candidate.Report.State > vm.Report.State {
			vm, found = candidate, true
		}
	}
	return vm, found
}

func (h groupVMs) on(v job.Version) []fleet.VM {
	return where(h.members, func(vm fleet.VM) bool { return vm.Intended() == v })
}

func (h groupVMs) off(v job.Version) []fleet.VM {
	return where(h.members, func(vm fleet.VM) bool { return vm.Intended() != v })
}

func (h groupVMs) standbyOff(v job.Version) []fleet.VM {
	return where(h.standby, func(vm fleet.VM) bool { return vm.Intended() != v })
}

func (h groupVMs) allOn(v job.Version) bool { return len(h.off(v))+len(h.standbyOff(v)) == 0 }

func (h groupVMs) serving() int { return len(where(h.members, fleet.VM.Serving)) }

// complete reports whether the list of VMs agrees with the target size. The two are read apart, and Google is slow to
// bring the first up to the second.
func (h groupVMs) complete() bool { return len(h.members) == h.size+h.spare }

func (h groupVMs) rising() bool {
	return slices.ContainsFunc(h.members, func(vm fleet.VM) bool { return vm.Report.State == health.NotUp || vm.Report.State == health.Unknown })
}

func (h groupVMs) find(link plan.Link) (fleet.VM, bool) {
	i, found := slices.BinarySearchFunc(h.members, link.Name, func(vm fleet.VM, name string) int { return strings.Compare(vm.Link.Name, name) })
	if !found {
		return fleet.VM{}, false
	}
	return h.members[i], true
}

// zoneCounts is how many VMs each of a group's zones has.
type zoneCounts map[string]int

func (h groupVMs) byZone(among []fleet.VM) zoneCounts {
	counts := zoneCounts{}
	for _, zone := range h.manager.GetDistributionPolicy().GetZones() {
		counts[plan.ShortName(zone.GetZone())] = 0
	}
	for _, vm := range among {
		if vm.Link.Location != "" {
			counts[vm.Link.Location]++
		}
	}
	return counts
}

// spread is how many more VMs the fullest zone has than the emptiest.
func (z zoneCounts) spread() int {
	counts := slices.Sorted(maps.Values(z))
	if len(counts) == 0 {
		return 0
	}
	return counts[len(counts)-1] - counts[0]
}

// spreadsEvenly reports whether the group is meant to have as many VMs in one zone as in another.
func (h groupVMs) spreadsEvenly() bool {
	return zonesOf(h.manager) > 1 && cmp.Or(h.manager.GetDistributionPolicy().GetTargetShape(), even) == even
}

// redistributes reports whether Google deletes VMs of its own choosing once the zones differ by two.
func (h groupVMs) redistributes() bool {
	return h.spreadsEvenly() && h.manager.GetUpdatePolicy().GetInstanceRedistributionType() == proactive
}

// leastMissed picks n of the candidates: those of the lowest rank first, and among them those of the fullest zones. In a
// group that redistributes, the zone counts before the rank.
func (h groupVMs) leastMissed(candidates []fleet.VM, n int, rank func(fleet.VM) int) (picked []fleet.VM) {
	counts, queues := h.byZone(h.members), map[string][]fleet.VM{}
	for _, vm := range slices.SortedStableFunc(slices.Values(candidates), func(a, b fleet.VM) int { return rank(a) - rank(b) }) {
		if vm.Link.Location != "" { // one that has no zone yet cannot be named in a call
			queues[vm.Link.Location] = append(queues[vm.Link.Location], vm)
		}
	}
	for len(picked) < n && len(queues) > 0 {
		zone := slices.MinFunc(slices.Sorted(maps.Keys(queues)), func(a, b string) int {
			byRank, byZone := rank(queues[a][0])-rank(queues[b][0]), counts[b]-counts[a]
			if h.redistributes() {
				return cmp.Or(byZone, byRank)
			}
			return cmp.Or(byRank, byZone)
		})
		picked, queues[zone] = append(picked, queues[zone][0]), queues[zone][1:]
		counts[zone]--
		if len(queues[zone]) == 0 {
			delete(queues, zone)
		}
	}
	return picked
}

// Versions returns the versions that a group is set to.
func Versions(manager *computepb.InstanceGroupManager) []job.Version {
	if len(manager.GetVersions()) == 0 {
		return []job.Version{{Template: plan.LinkOf(manager.GetInstanceTemplate())}}
	}
	var all []job.Version
	for _, v := range manager.GetVersions() {
		all = append(all, job.Version{Name: v.GetName(), Template: plan.LinkOf(v.GetInstanceTemplate())})
	}
	return all
}

// AllOn reports whether every VM of a group is on one version.
func AllOn(group *fleet.Group, v job.Version) bool { return vmsOf(group, nil).allOn(v) }

func zonesOf(manager *computepb.InstanceGroupManager) int {
	return max(1, len(manager.GetDistributionPolicy().GetZones()))
}
