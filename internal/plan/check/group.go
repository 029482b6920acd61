package check

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan"
)

const (
	updateField         = "group.updatePolicy"
	surgeField          = updateField + ".maxSurge"
	unavailableField    = updateField + ".maxUnavailable"
	redistributionField = updateField + ".instanceRedistributionType"
	statefulField       = "group.statefulPolicy.preservedState"
)

func groupRules() []Rule {
	return []Rule{
		refuse("base-instance-name", (*checker).baseName, refGroups, "The prefix of the VMs' names has at most 58 characters, and may end in `-###`."),
		refuse("group-size", (*checker).groupSize, docSize, "A group has up to 1,000 VMs in a zone or 2,000 in a region, or twice that with paginated lists."),
		refuse("group-zones", (*checker).groupZones, docShape, "Only a regional group has a distribution, over different zones of its region."),
		refuse("group-template", (*checker).groupTemplate, refGroups, "A template that the group names exists, and is global or in its region."),
		refuse("redistribution", (*checker).redistribution, docShape, "Only an evenly spread, stateless group with no time limit moves VMs between zones."),
		refuse("update-amount", (*checker).updateAmounts, docRollout, "Surge and unavailability are a number (0, or at least the zones) or, from 10 VMs, a percentage."),
		refuse("update-progress", (*checker).updateProgress, docRollout, "An update may either add a VM or take one down. Recreating adds none."),
		refuse("update-action", (*checker).updateAction, docRollout, "The least action of an update is no more than the most allowed."),
		refuse("stateful-update", (*checker).statefulUpdate, docStateful, "A stateful group recreates its VMs, and has no autoscaler."),
		refuse("stateful-state", (*checker).statefulState, docStateful, "The stateful disks and addresses are ones that the VMs have."),
		refuse("flexibility", (*checker).flexibility, docFlexibility, "A group with several machine types is regional, not evenly spread, and has no standby VMs or automatic updates. Its types exist, differ and suit the template."),
		refuse("repair-zone", (*checker).repairZone, docOtherZone, "A group that repairs VMs in another zone is regional, BALANCED or ANY, stateless, and updates on repair."),
		refuse("standby", (*checker).standby, refGroups, "The sizes and the delay of the standby pool are in range."),
		refuse("rollout", (*checker).rollout, "", "A rollout's steps grow, and its times are positive.").firm(),
		refuse(plan.RuleWindow, (*checker).window, "", "A rollout's window has two different times of day, and a known time zone.").firm(),
	}
}

var numberedName = regexp.MustCompile(`^[a-z][-a-z0-9]{0,51}-#{1,10}(\[[0-9]{1,10}\])?$`)

func (c *checker) baseName() {
	// Google adds a suffix, so the prefix may end in a hyphen.
	if group := c.stated.Group; group != nil && group.BaseInstanceName != nil && !numberedName.MatchString(group.GetBaseInstanceName()) {
		name := group.GetBaseInstanceName()
		if len(name) <= 58 {
			name = strings.TrimRight(name, "-")
		}
		c.dnsName("group.baseInstanceName", name, 58, "The prefix of the VMs' names")
	}
}

func (c *checker) maxGroupSize() int32 {
	most := int32(1000)
	if c.Regional() {
		most *= 2
	}
	if c.Group.GetListManagedInstancesResults() == "PAGINATED" {
		most *= 2
	}
	return most
}

func (c *checker) groupSize() {
	if c.stated.Group != nil {
		bound(c, "group.targetSize", c.stated.Group.TargetSize, 0, c.maxGroupSize(), "The size of this group")
	}
	if most := c.maxGroupSize(); c.Autoscaling.GetMaxNumReplicas() > most {
		c.doubt("autoscaling.maxNumReplicas", "This group cannot grow past %d VMs.", most).useNumber(int64(most))
	}
}

func (c *checker) groupZones() {
	switch {
	case c.Group.DistributionPolicy == nil || !c.located():
	case !c.Regional():
		c.at("group.distributionPolicy", "A group in one zone has no distribution over zones.").remove()
	default:
		c.zoneList(c.Zones(), func(i int) (string, string) {
			return plan.Item(groupZonesField, i), plan.Item(groupZonesField, i) + ".zone"
		})
	}
}

func (c *checker) groupTemplate() {
	const field = "group.instanceTemplate"
	link := plan.LinkOf(c.Group.GetInstanceTemplate())
	switch {
	case link.Location != "" && link.Location != c.Region() && c.located():
		c.at(field, "A regional template works only in its region, and this one is in %s.", link.Location)
	case c.facts.Template.Missing:
		c.at(field, "There is no template %s.", link)
	}
}

func (c *checker) redistribution() {
	shape := cmp.Or(c.Group.GetDistributionPolicy().GetTargetShape(), "EVEN")
	kind, reason := c.Group.GetUpdatePolicy().GetInstanceRedistributionType(), c.MustStayPut()
	switch {
	case kind == "" || !c.located():
	case !c.Regional():
		c.atIf(kind == "PROACTIVE", redistributionField, "A group in one zone has no VMs to move between zones.").remove()
	case kind == "PROACTIVE" && reason != "":
		c.at(redistributionField, "%s", reason).use("NONE")
	case kind == "NONE" && reason == "" && shape == "EVEN" && c.Autoscaling != nil && cmp.Or(c.Autoscaling.GetMode(), "ON") == "ON":
		c.doubt(redistributionField, "Google documents NONE on an evenly spread group only for one that is not autoscaled.").remove()
	}
}

func (c *checker) updateAmounts() {
	c.updateAmount(surgeField, c.Group.GetUpdatePolicy().GetMaxSurge())
	c.updateAmount(unavailableField, c.Group.GetUpdatePolicy().GetMaxUnavailable())
}

func (c *checker) updateAmount(path string, amount *computepb.FixedOrPercent) {
	zones := c.ZoneCount()
	fixed := int(amount.GetFixed())
	switch {
	case amount == nil:
	case amount.Fixed != nil && amount.Percent != nil:
		c.at(path+".percent", "Give a fixed number or a percentage, not both.").remove()
	case fixed < 0:
		atLeast(c, path+".fixed", amount.Fixed, 0, "The number")
	case fixed > 0 && fixed < zones && c.Regional():
		c.at(path+".fixed", "In a group over %d zones, this is 0 or at least %[1]d.", zones).useNumber(int64(zones))
	case amount.GetPercent() != 0 && c.Group.GetTargetSize() < 10:
		c.at(path+".percent", "A percentage needs a group of at least 10 VMs.").
			fix(fmt.Sprintf("Use a fixed %d", zones), set(path+".fixed", fmt.Sprint(zones)), unset(path+".percent"))
	default:
		bound(c, path+".percent", amount.Percent, 0, 100, "A percentage")
	}
}

// isZero reports whether an amount is stated as nothing. Google's default is more.
func isZero(amount *computepb.FixedOrPercent) bool {
	return amount != nil && (amount.Fixed != nil || amount.Percent != nil) && amount.GetFixed() == 0 && amount.GetPercent() == 0
}

func (c *checker) updateProgress() {
	policy := c.Group.GetUpdatePolicy()
	recreates, one := policy.GetReplacementMethod() == "RECREATE", fmt.Sprintf(`{"fixed": %d}`, c.ZoneCount())
	switch {
	case recreates && !isZero(policy.GetMaxSurge()):
		c.at(surgeField, "A recreated VM keeps its name and cannot run beside the old one, so the surge must be 0.").
			fix("Use no surge", set(surgeField, `{"fixed": 0}`))
	case !isZero(policy.GetMaxSurge()) || !isZero(policy.GetMaxUnavailable()):
	case recreates || c.Stateful():
		c.at(unavailableField, "A VM is down while it is recreated, so at least one must be allowed to be.").
			fix("Allow one for each zone", set(unavailableField, one))
	default:
		c.at(surgeField, "With no surge and no VM unavailable, an update could never move.").
			fix("Surge by one for each zone", set(surgeField, one))
	}
}

func (c *checker) updateAction() {
	actions, policy := []string{"NONE", "REFRESH", "RESTART", "REPLACE"}, c.Group.GetUpdatePolicy()
	least, most := cmp.Or(policy.GetMinimalAction(), "REPLACE"), policy.GetMostDisruptiveAllowedAction()
	if allowed := slices.Index(actions, most); allowed >= 0 && allowed < slices.Index(actions, least) {
		c.atIf(policy.MinimalAction != nil, updateField+".mostDisruptiveAllowedAction", "Every update is at least a %s, which is more than this allows.", least).use(least)
	}
}

func (c *checker) statefulUpdate() {
	if !c.Stateful() {
		return
	}
	if policy := c.Group.GetUpdatePolicy(); policy.GetReplacementMethod() != "RECREATE" {
		c.atIf(policy.GetType() == "PROACTIVE", updateField+".replacementMethod", "A stateful VM keeps its name and state only if it is recreated.").
			fix("Recreate, with no surge", set(updateField+".replacementMethod", "RECREATE"), unset(surgeField))
	}
	if c.Autoscaling != nil {
		c.at("autoscaling", "A stateful group cannot have an autoscaler.").
			fix("Use a fixed size", unset("autoscaling"), set("group.targetSize", fmt.Sprint(c.Group.GetTargetSize())))
	}
}

func (c *checker) statefulState() {
	vm, kept := c.Properties(c.facts), c.Group.GetStatefulPolicy().GetPreservedState()
	if vm == nil || !c.Stateful() {
		return
	}
	devices := map[string]*computepb.AttachedDisk{}
	for i, disk := range vm.GetDisks() {
		devices[plan.DeviceName(disk.GetDeviceName(), i)] = disk
	}
	for _, name := range sortedKeys(kept.GetDisks()) {
		field, disk := plan.Member(statefulField+".disks", name), devices[name]
		switch {
		case disk == nil:
			c.at(field, "No disk has the device name %s.", plan.Quote(name))
		case plan.IsLocalSSD(disk):
			c.at(field, "A local SSD ends with its VM, and cannot be stateful.").remove()
		case disk.GetMode() == "READ_ONLY" && kept.GetDisks()[name].GetAutoDelete() == "ON_PERMANENT_INSTANCE_DELETION":
			c.at(field+".autoDelete", "A read-only disk cannot be deleted with its VM.").use("NEVER")
		case disk.GetBoot():
			c.doubt(field, "A VM keeps a stateful boot disk when it is recreated, so a new image never reaches it.")
		}
	}
	nics := map[string]*computepb.NetworkInterface{}
	for i, nic := range vm.GetNetworkInterfaces() {
		nics[fmt.Sprintf("nic%d", i)] = nic
	}
	for _, name := range sortedKeys(kept.GetInternalIPs()) {
		if nics[name] == nil {
			c.at(plan.Member(statefulField+".internalIPs", name), "The VMs have no interface %s. The first is nic0.", plan.Quote(name))
		}
	}
	for _, name := range sortedKeys(kept.GetExternalIPs()) {
		if len(nics[name].GetAccessConfigs()) == 0 {
			c.atIf(nics[name] == nil, plan.Member(statefulField+".externalIPs", name), "The VMs have no interface %s with an external address.", plan.Quote(name))
		}
	}
}

func (c *checker) standby() {
	atLeast(c, "group.targetStoppedSize", c.Group.TargetStoppedSize, 0, "The number of stopped VMs")
	atLeast(c, "group.targetSuspendedSize", c.Group.TargetSuspendedSize, 0, "The number of suspended VMs")
	bound(c, "group.standbyPolicy.initialDelaySec", plan.NonZero(c.Group.GetStandbyPolicy().GetInitialDelaySec()), 0, 3600, "The delay, in seconds,")
	if vm := c.Properties(c.facts); c.Group.GetTargetSuspendedSize() > 0 && (plan.Confidential(vm) != "" || len(vm.GetGuestAccelerators()) > 0 || c.machine.GPUs > 0) {
		c.at("group.targetSuspendedSize", "A VM with a GPU or confidential computing cannot be suspended.").remove()
	}
}

func (c *checker) window() {
	for _, fault := range c.Rollout.Window.Check("rollout.window") {
		c.at(fault.Field, "%s", fault.Message)
	}
}

func (c *checker) rollout() {
	var last [2]int // the largest number, and the largest percentage, so far
	for i, step := range c.Rollout.Steps {
		field, before := plan.Item("rollout.steps", i), &last[0]
		if step.Percent {
			before = &last[1]
		}
		switch {
		case step.Value < 1 || step.Percent && step.Value > 100:
			c.at(field, "A step is at least 1 VM, or from 1%% to 100%%.").remove()
		case step.Value <= *before || last[1] == 100:
			c.at(field, "A step counts all the VMs updated so far, so each must be larger than the one before.").remove()
		default:
			*before = step.Value
		}
	}
	if *c.Rollout.Soak < 0 {
		c.at("rollout.soak", "The soak cannot be negative.").remove()
	}
	if *c.Rollout.Deadline <= 0 {
		c.at("rollout.deadline", "VMs need some time to become healthy.").remove()
	}
}
