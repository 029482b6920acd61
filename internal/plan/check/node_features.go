package check

import (
	"cmp"
	"slices"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"

	"drover/internal/plan"
	"drover/internal/plan/catalog"
)

// queued checks pools that wait for capacity: those with queued provisioning, flex-start or both.
func (c *checker) queued() {
	const scalingField = "nodePool.autoscaling"
	pool, node := c.NodePool, c.NodePool.GetConfig()
	queued, what := pool.GetQueuedProvisioning().GetEnabled(), "A flex-start pool"
	if queued {
		what = "A pool with queued provisioning"
	} else if !node.GetFlexStart() {
		return
	}
	if node.GetReservationAffinity().GetConsumeReservationType() != containerpb.ReservationAffinity_NO_RESERVATION {
		c.at(reservationField, "%s must say that it uses no reservation.", what).
			fix("Use no reservation", set(reservationField, "{consumeReservationType: NO_RESERVATION}"))
	}
	if c.Spot() {
		c.at(modelField, "%s cannot be Spot or preemptible.", what).fix("Remove it", unset(nodeField+".spot"), unset(nodeField+".preemptible"))
	}
	if queued && node.GetFlexStart() && c.machine.TPU() != nil {
		c.at("nodePool.queuedProvisioning", "A flex-start pool of TPUs takes no queued provisioning.").remove()
	}
	scaling := pool.GetAutoscaling()
	switch {
	case !scaling.GetEnabled():
		c.atIf(queued, scalingField, "%s gets its nodes from the autoscaler, so it needs autoscaling limits.", what)
	case pool.GetInitialNodeCount() > 0:
		c.doubt("nodePool.initialNodeCount", "%s starts with no nodes.", what).use("0")
	case scaling.GetMinNodeCount()+scaling.GetTotalMinNodeCount() > 0:
		c.doubt(scalingField, "%s scales down to no nodes.", what).
			fix("Remove the minimum", unset(scalingField+".minNodeCount"), unset(scalingField+".totalMinNodeCount"))
	case scaling.GetLocationPolicy() == containerpb.NodePoolAutoscaling_BALANCED:
		c.doubt(scalingField+".locationPolicy", "%s takes nodes in any zone that has them.", what).use("ANY")
	}
	if management := pool.GetManagement(); management == nil || management.GetAutoRepair() {
		c.doubt("nodePool.management.autoRepair", "%s should have auto-repair off, as Google's guide has it.", what).
			fix("Turn it off", set("nodePool.management", "{autoRepair: false, autoUpgrade: true}"))
	}
}

func (c *checker) nodeRunTime() {
	node := c.NodePool.GetConfig()
	least, most := int64(30), int64(120*day)
	if node.GetFlexStart() {
		least, most = 600, 7*day
	}
	if limit := node.GetMaxRunDuration(); limit != nil && (limit.GetSeconds() < least || limit.GetSeconds() > most) {
		c.at(nodeField+".maxRunDuration", "These nodes run for at least %d seconds and at most %d days.", least, most/day).remove()
	}
}

func (c *checker) hugePages() {
	const path = nodeField + ".linuxNodeConfig.hugepages"
	m, pages := c.machine, c.NodePool.GetConfig().GetLinuxNodeConfig().GetHugepages()
	small, large := int(pages.GetHugepageSize2M()), int(pages.GetHugepageSize1G())
	percent := 60
	if m.MemoryMB >= 30<<10 {
		percent = 80
	}
	switch total := 2*small + 1024*large; {
	case small < 0 || large < 0:
		c.at(path, "A number of huge pages cannot be negative.").remove()
	case large > 0 && m.Known && !m.GigabytePages:
		// Google's list has lagged behind its GPU machines before.
		c.atIf(!m.OwnGPUs, path+".hugepageSize1g", "GKE gives no huge pages of 1 GB on %s.", m.Title()).
			otherMachine(func(other *catalog.Machine) bool { return other.GigabytePages }).remove()
	case m.MemoryMB > 0 && total*100 > m.MemoryMB*percent:
		c.at(path, "Huge pages take at most %d%% of the memory of %s, which is %d MB. These take %d.", percent, m.Name, m.MemoryMB*percent/100, total)
	}
}

func (c *checker) nodeStorage() {
	node, boot := c.NodePool.GetConfig(), c.attached[0].disk
	needsHyperdisk := func(what string) {
		c.at(boot.typeField, "%s needs a boot disk of the type %s.", what, catalog.HyperdiskBalanced)
	}
	other := boot.kind.Name != catalog.HyperdiskBalanced && c.machine.Known
	switch {
	case node.GetEnableConfidentialStorage() && other:
		needsHyperdisk("Confidential storage")
	case node.GetEnableConfidentialStorage() && node.GetBootDiskKmsKey() == "":
		c.at(nodeField+".bootDiskKmsKey", "Confidential storage needs a Cloud HSM key.")
	case len(node.GetStoragePools()) > 0 && other:
		needsHyperdisk("A storage pool")
	}
	streams := node.GetGcfsConfig()
	if streams.GetEnabled() && strings.HasPrefix(c.imageType(), "WINDOWS") {
		c.at(nodeField+".gcfsConfig", "Windows nodes have no image streaming.").remove()
	}
	if len(node.GetSecondaryBootDisks()) > 0 && streams != nil && !streams.GetEnabled() {
		c.at(nodeField+".gcfsConfig.enabled", "A secondary boot disk needs image streaming.").use("true")
	}
}

func (c *checker) cgroups() {
	version := versionParts(cmp.Or(c.NodePool.GetVersion(), c.facts.Cluster.Value.GetCurrentMasterVersion()))
	if c.NodePool.GetConfig().GetLinuxNodeConfig().GetCgroupMode() == containerpb.LinuxNodeConfig_CGROUP_MODE_V1 && slices.Compare(version, []int{1, 35}) >= 0 {
		c.at(nodeField+".linuxNodeConfig.cgroupMode", "GKE has no cgroup v1 from version 1.35 on.").remove()
	}
}

func (c *checker) podNetwork() {
	const path = "nodePool.networkConfig."
	network := c.NodePool.GetNetworkConfig()
	for _, named := range [][2]string{{"subnetwork", plan.ShortName(network.GetSubnetwork())}, {"podRange", network.GetPodRange()}} {
		if named[1] != "" && !dnsLabel.MatchString(named[1]) {
			c.at(path+named[0], "%s cannot be the name of a subnet or a range.", plan.Quote(named[1]))
		}
	}
	block := network.GetPodIpv4CidrBlock()
	if _, bits := aliasOf(block); block != "" && bits < 0 {
		c.at(path+"podIpv4CidrBlock", "Write the range as a length such as /14, or as 10.96.0.0/14.")
	} else if block != "" && !network.GetCreatePodRange() && network.GetPodRange() == "" {
		c.doubt(path+"podIpv4CidrBlock", "GKE uses this only with createPodRange.").fix("Create the range", set(path+"createPodRange", "true"))
	}
}
