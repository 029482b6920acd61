package check

import (
	"cmp"
	"slices"
	"strings"

	"drover/internal/collect"
	"drover/internal/plan"
	"drover/internal/plan/catalog"
)

const (
	confidentialField = "instance.confidentialInstanceConfig"
	shieldedField     = "instance.shieldedInstanceConfig"
)

func confidentialRules() []Rule {
	return []Rule{
		refuse("confidential-machine", (*checker).confidentialMachine, docConfidential, "The machine type and its CPU run the confidential technology."),
		refuse("confidential-zone", (*checker).confidentialZone, docConfidential, "The zones offer the technology on that machine."),
		refuse("confidential-image", (*checker).confidentialImage, docConfidential, "The boot image declares the technology, and live migration if that is asked for.").cloud(),
		warn("confidential-disk", (*checker).confidentialDisks, docConfidential, "A Confidential VM has at most 40 disks, on NVMe, of types that its technology takes."),
		warn("confidential-network", (*checker).confidentialNetwork, docConfidential, "A Confidential VM uses gVNIC, with no more queues than its technology takes."),
		refuse("shielded-image", (*checker).shieldedImage, refInstances, "Shielded VM settings, even all off, need a UEFI image.").cloud(),
		warn("shielded-integrity", (*checker).integrity, refInstances, "Integrity monitoring has the vTPM that it reads."),
	}
}

// technologies are those that the catalogue knows.
var technologies = []string{catalog.SEV, catalog.SEVSNP, catalog.TDX}

func (c *checker) confidentialMachine() {
	m, technology := c.machine, plan.Confidential(c.vm)
	name, terms := plan.TechnologyName(technology), m.Runs(technology)
	if !m.Known || !slices.Contains(technologies, technology) {
		return
	}
	if terms != nil {
		if platform := c.vm.GetMinCpuPlatform(); platform != "" && !strings.EqualFold(platform, terms.Platform) &&
			slices.Contains(m.Platforms, platform) {
			c.atIf(technology == catalog.SEVSNP || c.migrates(), platformField, "%s on %s needs %s.", name, m.Title(), terms.Platform).use(terms.Platform)
		}
		return
	}
	if c.vm.GetConfidentialInstanceConfig().GetConfidentialInstanceType() != technology && m.Runs(catalog.TDX) != nil {
		c.at(confidentialField, "With no type, confidential computing means SEV, and %s runs TDX.", m.Name).
			fix("Use TDX", set(confidentialField+".confidentialInstanceType", catalog.TDX))
		return
	}
	zones := c.Zones()
	c.at(machineField, "%s does not run %s.", m.Name, name).otherMachine(func(other *catalog.Machine) bool {
		terms := other.Runs(technology)
		return terms != nil && !slices.ContainsFunc(zones, func(zone string) bool { return !terms.In(zone) })
	}).otherMachine(func(other *catalog.Machine) bool { return other.Runs(technology) != nil })
}

func (c *checker) migrates() bool { return c.vm.GetScheduling().GetOnHostMaintenance() == "MIGRATE" }

func (c *checker) confidentialZone() {
	technology := plan.Confidential(c.vm)
	terms := c.machine.Runs(technology)
	if terms == nil || terms.Zones == nil || !c.located() {
		return
	}
	what, field := plan.TechnologyName(technology)+" on "+c.machine.Title(), "location"
	if slices.ContainsFunc(terms.Zones, func(zone string) bool { return plan.RegionOf(zone) == c.Region() }) {
		if len(c.Group.GetDistributionPolicy().GetZones())+len(c.NodePool.GetLocations()) > 0 {
			field = confidentialField + ".confidentialInstanceType"
		}
		if !c.picksUnfitZones(what, terms.In) {
			c.needInZones(field, what, func(zone string) bool { return !terms.In(zone) })
		}
		return
	}
	regions := slices.Compact(collect.Map(terms.Zones, plan.RegionOf))
	r := c.at(field, "%s is not offered in %s. It is in %s.", what, c.Region(), strings.Join(regions, ", "))
	// A region whose name starts alike is on the same continent.
	continent, _, _ := strings.Cut(c.Location, "-")
	near := terms.Zones[max(0, slices.IndexFunc(terms.Zones, func(zone string) bool { return strings.HasPrefix(zone, continent) }))]
	switch {
	case isPool(c):
	case !c.Regional():
		r.fix("Move to "+near, set("location", near))
	case isGroup(c):
		zones := slices.DeleteFunc(slices.Clone(terms.Zones), func(zone string) bool { return plan.RegionOf(zone) != plan.RegionOf(near) })
		r.fix("Move to "+plan.RegionOf(near), set("location", plan.RegionOf(near)), set(groupZonesField, listOf(zones, `{"zone": %q}`)))
	default:
		r.fix("Move to "+plan.RegionOf(near), set("location", plan.RegionOf(near)))
	}
}

// picksUnfitZones refuses a new, evenly spread group whose zones are left to Google, where only some offer its technology.
// Google picks them without regard to it, and a group's zones never change, so the VMs of one zone might never start.
func (c *checker) picksUnfitZones(what string, offers func(zone string) bool) bool {
	if !isGroup(c) || c.Zones() != nil || c.facts.Running > 0 || cmp.Or(c.Group.GetDistributionPolicy().GetTargetShape(), "EVEN") != "EVEN" {
		return false
	}
	without := slices.DeleteFunc(c.regionZones(), offers)
	with := slices.DeleteFunc(c.regionZones(), func(zone string) bool { return !offers(zone) || c.lacksMachine(zone, c.machine) })
	if len(with) == 0 || len(without) == 0 {
		return false
	}
	with = with[:min(len(with), plan.DefaultZones)]
	c.at(confidentialField+".confidentialInstanceType", "%s is not offered in %s, which Google may pick for the group. Name the zones.", what, plan.Either(without)).
		fix("Run in "+strings.Join(with, ", "), set(groupZonesField, listOf(with, `{"zone": %q}`)))
	return true
}

// capableImage is a public family that declares every technology.
const capableImage = "projects/ubuntu-os-cloud/global/images/family/ubuntu-2404-lts-amd64"

func (c *checker) confidentialImage() {
	technology := plan.Confidential(c.vm)
	boot := c.bootImage()
	switch {
	case !slices.Contains(technologies, technology):
	case boot.lacks(technology + "_CAPABLE"):
		r := c.at(boot.field, "%s does not declare %s_CAPABLE, so it cannot boot with %s.", boot.name, technology, plan.TechnologyName(technology))
		if boot.chosen {
			r.fix("Use Ubuntu 24.04", set(boot.field, capableImage))
		}
	case technology == catalog.SEV && c.migrates() && boot.lacks("SEV_LIVE_MIGRATABLE_V2"):
		c.at(boot.field, "%s does not declare SEV_LIVE_MIGRATABLE_V2, so it cannot live-migrate with SEV.", boot.name).
			fix("Terminate on maintenance", set(maintenanceField, "TERMINATE"))
	}
}

func (c *checker) confidentialDisks() {
	technology := plan.Confidential(c.vm)
	if technology == "" {
		return
	}
	if len(c.attached) > 40 {
		c.at(disksField, "A Confidential VM has at most 40 disks.")
	}
	for _, a := range c.attached {
		if a.GetInterface() == "SCSI" {
			c.at(a.path+".interface", "Google documents only NVMe for a Confidential VM's disks.").use("NVME")
		}
		if d := a.disk; d != nil && slices.Contains(c.machine.Disks, d.kind.Name) && !c.machine.Runs(technology).Takes(d.kind.Name) {
			c.at(d.typeField, "Google does not support %s with %s on %s.", d.kind.Name, plan.TechnologyName(technology), c.machine.Title()).
				otherDiskType(d)
		}
	}
}

func (c *checker) confidentialNetwork() {
	technology := plan.Confidential(c.vm)
	terms := c.machine.Runs(technology)
	for path, nic := range c.nics() {
		if technology != "" && nic.GetNicType() == virtio {
			c.at(path+".nicType", "Google documents only gVNIC for a Confidential VM.").use(gvnic)
		}
		if terms != nil && terms.MaxQueues > 0 && int(nic.GetQueueCount()) > terms.MaxQueues {
			c.at(path+".queueCount", "%s on %s takes at most %d queues.", plan.TechnologyName(technology), c.machine.Title(), terms.MaxQueues).
				useNumber(int64(terms.MaxQueues))
		}
	}
}

func (c *checker) shieldedImage() {
	config, boot := c.vm.GetShieldedInstanceConfig(), c.bootImage()
	if config == nil || !boot.lacks("UEFI_COMPATIBLE") {
		return
	}
	field := shieldedField
	if config.GetEnableSecureBoot() || config.GetEnableVtpm() || config.GetEnableIntegrityMonitoring() {
		field = boot.field
	}
	c.at(field, "%s does not boot with UEFI, so the VM can have no Shielded VM settings, not even ones that are off.", boot.name).
		fix("Remove the Shielded VM settings", unset(shieldedField))
}

func (c *checker) integrity() {
	if config := c.vm.GetShieldedInstanceConfig(); config.GetEnableIntegrityMonitoring() && config.EnableVtpm != nil && !config.GetEnableVtpm() {
		c.at(shieldedField+".enableVtpm", "Integrity monitoring reads the vTPM, and does nothing while that is off.").use("true")
	}
}
