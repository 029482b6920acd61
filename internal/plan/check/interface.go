package check

import (
	"iter"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan"
	"drover/internal/plan/catalog"
)

const (
	nicsField = "instance.networkInterfaces"
	tierField = "instance.networkPerformanceConfig.totalEgressBandwidthTier"
	gvnic     = "GVNIC"
	virtio    = "VIRTIO_NET"
	idpf      = "IDPF"
)

func interfaceRules() []Rule {
	return []Rule{
		refuse("nic-count", (*checker).nicCount, refInstances, "A VM has at least one network interface, and no more than its vCPUs allow."),
		refuse("nic-type", (*checker).nicType, docGVNIC, "The series has the type of interface."),
		refuse("nic-image", (*checker).nicImage, docGVNIC, "The boot image declares gVNIC where the VM uses it.").cloud(),
		refuse("nic-queues", (*checker).nicQueues, refInstances, "Queue counts fit the type of interface and the vCPUs."),
		refuse("tier-1", (*checker).tier1, docTier1, "Tier_1 networking has gVNIC, on a series and size that offer it."),
	}
}

func (c *checker) nics() iter.Seq2[string, *computepb.NetworkInterface] {
	return entries(nicsField, c.vm.GetNetworkInterfaces())
}

func (c *checker) nicCount() {
	m, count := c.machine, 0
	for path, nic := range c.nics() {
		bound(c, path+".vlan", nic.Vlan, 2, 255, "A VLAN")
		if nic.Vlan == nil {
			count++
		}
	}
	most := min(max(m.VCPUs, 2), 10)
	switch {
	case count == 0:
		c.at(nicsField, "A VM needs a network interface.").fix("Use the default network", set(nicsField, `[{"network": "default"}]`))
	case m.VCPUs > 0 && count > most:
		c.atIf(m.Known && m.GPUs == 0, nicsField, "%s takes at most %d network interfaces.", m.Name, most)
	}
}

func (c *checker) nicType() {
	m := c.machine
	for path, nic := range c.nics() {
		field, kind := path+".nicType", nic.GetNicType()
		switch {
		case !m.Known || kind == "" || kind == "UNSPECIFIED_NIC_TYPE":
		case !slices.Contains(m.NICs, kind):
			c.at(field, "%s has no %s interface. It has %s.", m.Title(), kind, plan.Either(m.NICs)).remove()
		case kind == idpf && !m.Metal:
			c.at(field, "IDPF is for bare-metal machines.").remove()
		case kind == gvnic && m.Metal:
			c.doubt(field, "A bare-metal machine uses IDPF.").remove()
		}
	}
}

func (c *checker) nicImage() {
	boot, m := c.bootImage(), c.machine
	switch {
	case m.Metal:
		if boot.lacks(idpf) {
			c.doubt(boot.field, "%s does not declare IDPF, which a bare-metal machine needs.", boot.name)
		}
	case !boot.lacks(gvnic):
	case m.Known && !slices.Contains(m.NICs, virtio), c.tiered():
		c.at(boot.field, "%s does not declare GVNIC, which this VM must use.", boot.name)
	default:
		for path, nic := range c.nics() {
			if nic.GetNicType() == gvnic {
				c.at(path+".nicType", "%s does not declare GVNIC.", boot.name).remove()
			}
		}
	}
}

func (c *checker) tiered() bool {
	return c.vm.GetNetworkPerformanceConfig().GetTotalEgressBandwidthTier() == "TIER_1"
}

func (c *checker) nicQueues() {
	total := 0
	for path, nic := range c.nics() {
		field, most := path+".queueCount", int32(32)
		if nic.GetNicType() == gvnic && slices.Contains(c.machine.NICs, virtio) && !c.tiered() {
			most = 16
		}
		bound(c, field, plan.NonZero(nic.GetQueueCount()), 1, most, "The number of queues")
		// Only with Tier_1 may a VM have more queues than vCPUs.
		total += int(nic.GetQueueCount())
		if nic.GetQueueCount() > 0 && total > c.machine.VCPUs && c.machine.VCPUs > 0 && !c.tiered() {
			c.at(field, "The interfaces have more queues than the %d vCPUs of %s.", c.machine.VCPUs, c.machine.Name).remove()
		}
	}
}

func (c *checker) tier1() {
	if !c.tiered() {
		return
	}
	m := c.machine
	switch {
	case !m.Known:
	case m.Tier1MinVCPUs == 0:
		// Google's pages disagree about N1 with GPUs.
		c.atIf(len(m.Attachable) == 0 || len(c.vm.GetGuestAccelerators()) == 0, tierField, "%s has no Tier_1 networking.", m.Title()).remove()
	case m.VCPUs > 0 && m.VCPUs < m.Tier1MinVCPUs:
		c.at(tierField, "Tier_1 networking starts at %d vCPUs here, and %s has %d.", m.Tier1MinVCPUs, m.Name, m.VCPUs).
			otherMachine(func(other *catalog.Machine) bool {
				return other.SeriesName == m.SeriesName && other.VCPUs >= other.Tier1MinVCPUs
			}).remove()
	}
	for path, nic := range c.nics() {
		if nic.GetNicType() == virtio {
			c.at(path+".nicType", "Tier_1 networking needs gVNIC.").use(gvnic)
		}
	}
}
