package plan

import (
	"cmp"
	"maps"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/collect"
)

// RankedSelections names the selections of a group's instance flexibility, the preferred first.
func RankedSelections(group *computepb.InstanceGroupManager) []string {
	selections := group.GetInstanceFlexibilityPolicy().GetInstanceSelections()
	return slices.SortedFunc(maps.Keys(selections), func(a, b string) int {
		return cmp.Or(cmp.Compare(selections[a].GetRank(), selections[b].GetRank()), cmp.Compare(a, b))
	})
}

// SelectedMachines lists the machine types that a group takes in place of its template's, the preferred first.
func SelectedMachines(group *computepb.InstanceGroupManager) (machines []string) {
	for _, name := range RankedSelections(group) {
		machines = append(machines, collect.Map(group.InstanceFlexibilityPolicy.InstanceSelections[name].GetMachineTypes(), ShortName)...)
	}
	return machines
}

// MayBeQueued reports whether Google takes resize requests for such VMs.
func MayBeQueued(vm *computepb.InstanceProperties) bool {
	model := vm.GetScheduling().GetProvisioningModel()
	return model == "FLEX_START" || model == "RESERVATION_BOUND"
}
