package rollout

import (
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
)

// herd is a group's VMs, sorted by what a rollout makes of them.
type herd struct {
	manager *computepb.InstanceGroupManager
	size    int
	// members are meant to run, and are in order of name. Standby VMs are meant to be stopped or suspended, and leaving ones to go.
	members, standby []fleet.VM
	leaving          int
}

func herdOf(group *fleet.Group) herd {
	h := herd{manager: group.Manager, size: int(group.Manager.GetTargetSize())}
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

func (h herd) on(v job.Version) []fleet.VM {
	return where(h.members, func(vm fleet.VM) bool { return vm.Intended() == v })
}

func (h herd) off(v job.Version) []fleet.VM {
	return where(h.members, func(vm fleet.VM) bool { return vm.Intended() != v })
}

func (h herd) standbyOff(v job.Version) []fleet.VM {
	return where(h.standby, func(vm fleet.VM) bool { return vm.Intended() != v })
}

func (h herd) allOn(v job.Version) bool { return len(h.off(v))+len(h.standbyOff(v)) == 0 }

func (h herd) find(link plan.Link) (fleet.VM, bool) {
	i, found := slices.BinarySearchFunc(h.members, link.Name, func(vm fleet.VM, name string) int { return strings.Compare(vm.Link.Name, name) })
	if !found {
		return fleet.VM{}, false
	}
	return h.members[i], true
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
func AllOn(group *fleet.Group, v job.Version) bool { return herdOf(group).allOn(v) }

func zonesOf(manager *computepb.InstanceGroupManager) int {
	return max(1, len(manager.GetDistributionPolicy().GetZones()))
}
