package check

import (
	"cmp"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan"
)

const (
	flexibilityField = "group.instanceFlexibilityPolicy"
	shapeField       = "group.distributionPolicy.targetShape"
	forceUpdateField = "group.instanceLifecyclePolicy.forceUpdateOnRepair"
)

func (c *checker) updatesOnRepair() bool {
	return c.Group.GetInstanceLifecyclePolicy().GetForceUpdateOnRepair() == "YES"
}

func (c *checker) flexibility() {
	selections := c.Group.GetInstanceFlexibilityPolicy().GetInstanceSelections()
	switch {
	case len(selections) == 0 || !c.located():
	case !c.Regional():
		c.at(flexibilityField, "Only a regional group has several machine types. It may be in a single zone.").remove()
	case !c.anyZoneWillDo():
		c.at(shapeField, "A group with several machine types cannot be evenly spread.").use("BALANCED")
	case c.Group.GetTargetStoppedSize()+c.Group.GetTargetSuspendedSize() > 0:
		c.at(flexibilityField, "A group with several machine types has no stopped or suspended VMs.").remove()
	case c.vm.GetScheduling().GetProvisioningModel() == flexStart:
		c.at(flexibilityField, "A group of Flex-start VMs has one machine type.").remove()
	case c.Group.GetUpdatePolicy().GetType() == "PROACTIVE":
		c.at(updateField+".type", "Google does not update a group with several machine types by itself.").remove()
	case c.Instance != nil && !slices.Contains(plan.SelectedMachines(c.Group), c.machine.Name):
		c.doubt(flexibilityField, "The selections override the template's machine type, so no new VM gets %s.", c.machine.Name)
	}
	listed := seen[string]{}
	for _, name := range sortedKeys(selections) {
		c.selection(plan.Member(flexibilityField+".instanceSelections", name), selections[name], listed)
	}
}

func (c *checker) selection(path string, selection *computepb.InstanceGroupManagerInstanceFlexibilityPolicyInstanceSelection, listed seen[string]) {
	if len(selection.GetMachineTypes()) == 0 {
		c.at(path+".machineTypes", "A selection needs at least one machine type.").fix("Remove the selection", unset(path))
	}
	if (selection.GetMinCpuPlatform() != "" || len(selection.GetDisks()) > 0) && !c.updatesOnRepair() {
		c.at(forceUpdateField, "A selection has its own disks or CPU platform only in a group that updates VMs on repair.").use("YES")
	}
	zones := c.candidateZones()
	for i, machineType := range selection.GetMachineTypes() {
		field, m := plan.Item(path+".machineTypes", i), c.facts.Machine(machineType)
		refused := slices.IndexFunc(c.made, func(d disk) bool {
			return d.known && !slices.Contains(m.Disks, d.kind.Name) && !slices.Contains(m.DisksOnRequest, d.kind.Name) && d.GetType() != ""
		})
		switch {
		case !m.IsCustom && !machineName.MatchString(m.Name):
			c.at(field, "%s is not a machine type. They are named like n2-standard-4.", plan.Quote(m.Name)).remove()
		case listed.again(m.Name):
			c.at(field, "%s is listed already, and a machine type is in one selection only.", m.Name).remove()
		case len(zones) > 0 && !slices.ContainsFunc(zones, func(zone string) bool { return !c.lacksMachine(zone, &m) }):
			c.atIf(m.Known, field, "%s is offered in none of the group's zones.", m.Name).remove()
		case !m.Known || selection.Disks != nil: // a selection with disks of its own brings its own image
		case c.machine.Known && m.Architecture != c.machine.Architecture:
			c.at(field, "%s is %s, and the template is for %s.", m.Name, m.Architecture, c.machine.Architecture).remove()
		case refused >= 0:
			c.at(field, "%s does not take %s. Give the selection disks of its own.", m.Name, c.made[refused].kind.Name).remove()
		}
	}
}

func (c *checker) repairZone() {
	const field = "group.instanceLifecyclePolicy.onRepair.allowChangingZone"
	shape := cmp.Or(c.Group.GetDistributionPolicy().GetTargetShape(), "EVEN")
	switch {
	case c.Group.GetInstanceLifecyclePolicy().GetOnRepair().GetAllowChangingZone() != "YES" || !c.located():
	case !c.Regional():
		c.at(field, "A group in one zone has no other zone to repair a VM in.").remove()
	case c.Stateful():
		c.at(field, "A stateful VM is repaired in its own zone.").remove()
	case shape != "BALANCED" && shape != "ANY":
		c.at(field, "A VM is repaired in another zone only with the shape BALANCED or ANY, not %s.", shape).fix("Use BALANCED", set(shapeField, "BALANCED"))
	case !c.updatesOnRepair():
		c.at(field, "A VM is repaired in another zone only in a group that updates VMs on repair.").fix("Update on repair", set(forceUpdateField, "YES"))
	}
}
