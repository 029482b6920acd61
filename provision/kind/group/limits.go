package group

import (
	"slices"
	"strconv"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/collect"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/rollout"
)

// refuseForeignTemplate refuses a rollout over someone else's template.
func (c *change) refuseForeignTemplate(rolls bool) {
	for _, set := range rollout.Versions(c.live) {
		known := slices.ContainsFunc(rollout.Versions(c.Held), func(v job.Version) bool { return v.Template == set.Template })
		switch {
		case known, set.Template == c.Template(), c.Hold != nil && c.Ledger.Find(set.Template) != nil:
		case rolls:
			c.Refuse("apply.template-drift", "instance", "Something else has set the group's template to %s. "+
				"Settle that first, on the group's page: keep theirs, or restore yours.", set.Template.Name)
		default:
			c.Warn("apply.template-drift", "instance", "Something else has set the group's template to %s. Drover leaves it so.", set.Template.Name)
		}
	}
}

// refuseLostDevice refuses a template without a disk that is stateful now. Google would have the disk unprotected first,
// and a rollback could not bring back what a VM had lost by then.
func (c *change) refuseLostDevice() {
	next := c.properties()[c.Template()]
	for _, name := range statefulDevices(c.live) {
		if next != nil && !slices.Contains(deviceNames(next), name) {
			c.Refuse("apply.stateful-disk-dropped", "instance.disks", "Disk %s is stateful, and the new template lacks it, so a rollback could not bring it back. "+
				"Take it out of the stateful policy and apply that first, then remove the disk.", name)
		}
	}
}

func zoneNames(group *computepb.InstanceGroupManager) []string {
	zones := collect.Map(group.GetDistributionPolicy().GetZones(), (*computepb.DistributionPolicyZoneConfiguration).GetZone)
	return slices.Sorted(slices.Values(collect.Map(zones, plan.ShortName)))
}

// networkChange finds a network or a subnet that the new template changes.
func (c *change) networkChange() *obstacle {
	const rule, field, fixed = "apply.network-fixed", "instance.networkInterfaces", "A group's networks and subnets cannot change"
	have, want := c.current().GetNetworkInterfaces(), c.properties()[c.Template()].GetNetworkInterfaces()
	if have == nil || want == nil {
		return nil
	}
	if len(have) != len(want) {
		return &obstacle{rule, field, fixed + ", and this one has " + plan.Count(len(have), "interface") + "."}
	}
	for i := range have {
		for _, part := range [][3]string{
			{"network", have[i].GetNetwork(), want[i].GetNetwork()},
			{"subnetwork", have[i].GetSubnetwork(), want[i].GetSubnetwork()},
		} {
			// Either of the two may be left for Google to infer from the other.
			if was, is := plan.LinkOf(part[1]), plan.LinkOf(part[2]); !was.IsZero() && !is.IsZero() && was != is {
				return &obstacle{rule, plan.Member(plan.Item(field, i), part[0]), fixed + ", and this one is on " + was.Name + "."}
			}
		}
	}
	return nil
}

// newVMsOnly lists the settings that Google gives a VM only when it makes it, with what the VMs that exist keep.
var newVMsOnly = []struct{ field, keep string }{
	{"group.baseInstanceName", "their names"},
	{"group.instanceFlexibilityPolicy", "their machine types"},
	{"group.resourcePolicies", "their placement"},
}

// warnOfNewVMsOnly names the changes that will not reach the VMs that exist.
func (c *change) warnOfNewVMsOnly() {
	if c.Previous == nil || len(c.Group.VMs) == 0 {
		return
	}
	changes := plan.Diff(c.Previous, c.Plan)
	warn := func(field, keep string) {
		if slices.ContainsFunc(changes, func(change plan.Change) bool { return strings.HasPrefix(change.Field, field) }) {
			c.Warn("apply.new-vms-only", field, "Only VMs that are made later get this. The VMs that exist keep %s.", keep)
		}
	}
	if r := c.rollout(); r == nil || r.Surge == 0 || r.Staged {
		for _, setting := range newVMsOnly {
			warn(setting.field, setting.keep)
		}
	}
	if c.Want.GetUpdatePolicy().GetInstanceRedistributionType() == "NONE" {
		warn("group.distributionPolicy.targetShape", "their zones")
	}
	if !c.rollsConfig() {
		warn("group.allInstancesConfig", "their labels and metadata, since the plan's rollout is staged")
	}
	state := c.live.GetStatefulPolicy().GetPreservedState()
	for i := range c.Plan.Instance.GetNetworkInterfaces() {
		nic, field := "nic"+strconv.Itoa(i), plan.Item("instance.networkInterfaces", i)
		if state.GetInternalIPs()[nic] != nil {
			warn(field+".networkIP", "their stateful internal addresses")
		}
		if state.GetExternalIPs()[nic] != nil {
			warn(field+".accessConfigs", "their stateful external addresses")
		}
	}
}
