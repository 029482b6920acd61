package check

import (
	"cmp"
	"regexp"
	"strings"

	"drover/internal/plan"
)

// A resource may also be named by its number.
var (
	resourceName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)
	projectName  = regexp.MustCompile(`^[a-z0-9][-a-z0-9.:]*$`)
)

const notAName = "%s cannot be the name of one of the %s. A name has only lower-case letters, digits and hyphens."

// link checks one link of the resolved plan, or the bare name that a template takes in its place.
func (c *checker) link(field, text string, collection plan.Collection, location string) {
	link, err := plan.ParseLink(text)
	switch {
	case text == "" || !c.located() || c.Project == "":
	case !strings.Contains(text, "/"):
		if collection != plan.MachineTypes && !resourceName.MatchString(text) { // machineType has more to say
			c.at(field, notAName, plan.Quote(text), collection)
		}
	case err != nil || link.Collection != collection || strings.Contains(strings.TrimPrefix(link.Name, "family/"), "/") || strings.ContainsAny(link.Name, " ?#%"):
		c.at(field, "%s is neither a name nor a link to one of the %s.", plan.Quote(text), collection)
	case collection != plan.MachineTypes && !resourceName.MatchString(cmp.Or(link.Family(), link.Name)):
		c.at(field, notAName, plan.Quote(cmp.Or(link.Family(), link.Name)), collection)
	case link.Project != c.Project && !projectName.MatchString(link.Project):
		c.at(field, "%s cannot be a project.", plan.Quote(link.Project))
	case location != "" && link.Location != location:
		c.at(field, "This is in %s, and must be in %s.", cmp.Or(link.Location, "no location"), location).use(link.Name)
	}
}

func (c *checker) links() {
	vm := c.Instance
	c.link(machineField, vm.GetMachineType(), plan.MachineTypes, c.Location)
	for i, gpu := range vm.GetGuestAccelerators() {
		c.link(plan.Item(gpusField, i)+".acceleratorType", gpu.GetAcceleratorType(), plan.AcceleratorTypes, c.Location)
	}
	for i, policy := range vm.GetResourcePolicies() {
		c.link(plan.Item("instance.resourcePolicies", i), policy, plan.ResourcePolicies, c.Region())
	}
	for path, nic := range c.nics() {
		c.link(path+".network", nic.GetNetwork(), plan.Networks, "")
		c.link(path+".subnetwork", nic.GetSubnetwork(), plan.Subnetworks, "")
		c.link(path+".networkAttachment", nic.GetNetworkAttachment(), plan.NetworkAttachments, c.Region())
	}
	for _, a := range c.attached {
		c.link(a.path+".source", a.GetSource(), plan.Disks, "")
	}
	for _, d := range c.made {
		home := c.DiskLink(d.Disk).Location
		if len(d.GetReplicaZones()) > 0 {
			home = ""
		}
		c.link(d.typeField, d.GetType(), plan.DiskTypes, home)
		c.link(d.path+".sourceImage", d.GetSourceImage(), plan.Images, "")
		c.link(d.path+".sourceSnapshot", d.GetSourceSnapshot(), plan.Snapshots, "")
		c.link(d.path+".sourceDisk", d.GetSourceDisk(), plan.Disks, "")
		for i, policy := range d.GetResourcePolicies() {
			c.link(plan.Item(d.path+".resourcePolicies", i), policy, plan.ResourcePolicies, c.Region())
		}
	}
	c.link("group.instanceTemplate", c.Group.GetInstanceTemplate(), plan.Templates, "")
	for i, policy := range c.stated.Group.GetAutoHealingPolicies() {
		if policy.HealthCheck != nil {
			c.link(plan.Item(healingField, i)+".healthCheck", c.Group.AutoHealingPolicies[i].GetHealthCheck(), plan.HealthChecks, "")
		}
	}
	for i, pool := range c.Group.GetTargetPools() {
		c.link(plan.Item("group.targetPools", i), pool, plan.TargetPools, c.Region())
	}
}
