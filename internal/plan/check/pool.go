package check

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"

	"drover/internal/plan"
)

const nodeField = "nodePool.config"

func poolRules() []Rule {
	return []Rule{
		refuse("pool-cluster", (*checker).poolCluster, refPools, "The cluster exists, takes node pools, and allows the pool's version, upgrades and metadata server.").cloud(),
		refuse("pool-zones", (*checker).poolZones, refPools, "The pool's zones are different zones of the cluster's region."),
		refuse("pool-size", (*checker).poolSize, refPools, "Autoscaling limits are per zone or in total, with a maximum no lower than the minimum."),
		refuse("pool-pods", (*checker).poolPods, refPools, "A node runs from 8 to 512 pods."),
		refuse("pool-version", (*checker).poolVersion, refPools, "The version is written as GKE writes it."),
		refuse("pool-upgrade", (*checker).poolUpgrade, refPools, "Upgrade settings are those of one strategy, and let an upgrade move."),
		refuse("pool-placement", (*checker).poolPlacement, docCompactPool, "A compact pool is in one zone, on a series that allows it."),
		refuse("pool-queued", (*checker).queued, docQueued, "A pool with flex-start or queued provisioning scales from no nodes, and uses neither reservations nor Spot."),
		refuse("pool-tpu-topology", (*checker).tpuTopology, docTPUs, "Only a TPU slice over several nodes has a topology, and the pool has exactly its nodes, in one zone."),
		refuse("pool-network", (*checker).podNetwork, refPools, "The pool's subnet and pod range are well formed."),
	}
}

// ownField returns the plan's field for one that a rule names. For a node pool, a field of the instance section is
// moved to the one that it stands for, or is "" if a pool has no such choice.
func (c *checker) ownField(field string) string {
	if !isPool(c) || !strings.HasPrefix(field, "instance.") {
		return field
	}
	if field == tierField {
		return "nodePool.networkConfig.networkPerformanceConfig.totalEgressBandwidthTier"
	}
	node := c.NodePool.GetConfig()
	if field == disksField {
		switch {
		case node.GetEphemeralStorageLocalSsdConfig().GetLocalSsdCount() > 0:
			return nodeField + ".ephemeralStorageLocalSsdConfig.localSsdCount"
		case node.GetLocalNvmeSsdBlockConfig().GetLocalSsdCount() > 0:
			return nodeField + ".localNvmeSsdBlockConfig.localSsdCount"
		default:
			return nodeField + ".localSsdCount"
		}
	}
	const boot = disksField + "[0].initializeParams."
	diskType, diskSize := "diskType", "diskSizeGb"
	if node.GetBootDisk().GetDiskType() != "" {
		diskType = "bootDisk.diskType"
	}
	if node.GetBootDisk().GetSizeGb() != 0 {
		diskSize = "bootDisk.sizeGb"
	}
	for _, move := range [][2]string{
		{machineField, "machineType"}, {platformField, "minCpuPlatform"}, {featuresField, "advancedMachineFeatures"},
		{gpusField, "accelerators"}, {confidentialField, "confidentialNodes"}, {reservationField, "reservationAffinity"},
		{affinitiesField, "soleTenantConfig.nodeAffinities"}, {modelField, "spot"},
		{"instance.labels", "resourceLabels"}, {"instance.tags.items", "tags"},
		{accountsField + "[0].email", "serviceAccount"}, {accountsField + "[0].scopes", "oauthScopes"},
		{boot + "diskType", diskType}, {boot + "diskSizeGb", diskSize}, {boot + "provisioned", "bootDisk.provisioned"},
		{disksField + "[0].diskEncryptionKey.kmsKeyName", "bootDiskKmsKey"},
	} {
		if rest, ok := strings.CutPrefix(field, move[0]); ok {
			return nodeField + "." + move[1] + rest
		}
	}
	return ""
}

func (c *checker) poolCluster() {
	cluster, management := c.facts.Cluster, c.NodePool.GetManagement()
	switch {
	case cluster.Missing:
		c.at("cluster", "There is no cluster %s in %s.", c.Cluster, c.Location)
	case cluster.Value.GetAutopilot().GetEnabled():
		c.at("cluster", "%s is an Autopilot cluster, which manages its own nodes.", c.Cluster)
	case cluster.Value.GetReleaseChannel().GetChannel() != 0 && management != nil && !management.GetAutoUpgrade():
		c.at("nodePool.management.autoUpgrade", "The cluster is on a release channel, so its pools upgrade by themselves.").use("true")
	}
	if !cluster.Found {
		return
	}
	if c.NodePool.GetConfig().GetWorkloadMetadataConfig().GetMode() == containerpb.WorkloadMetadataConfig_GKE_METADATA &&
		cluster.Value.GetWorkloadIdentityConfig().GetWorkloadPool() == "" {
		c.at(nodeField+".workloadMetadataConfig.mode", "GKE's metadata server needs Workload Identity, which %s does not have.", c.Cluster).use("GCE_METADATA")
	}
	if master := cluster.Value.GetCurrentMasterVersion(); master != "" && slices.Compare(versionParts(c.NodePool.GetVersion()), versionParts(master)) > 0 {
		c.at("nodePool.version", "Nodes cannot be newer than the control plane, which runs %s.", master).use(master)
	}
}

var digits = regexp.MustCompile(`\d+`)

func versionParts(version string) (parts []int) {
	for _, text := range digits.FindAllString(version, 4) {
		n, _ := strconv.Atoi(text)
		parts = append(parts, n)
	}
	return parts
}

func (c *checker) poolZones() {
	c.zoneList(c.NodePool.GetLocations(), func(i int) (string, string) {
		return plan.Item("nodePool.locations", i), plan.Item("nodePool.locations", i)
	})
}

func (c *checker) poolSize() {
	const path = "nodePool.autoscaling."
	bound(c, "nodePool.initialNodeCount", new(c.NodePool.GetInitialNodeCount()), 0, 1000, "The number of nodes in each zone")
	scaling := c.NodePool.GetAutoscaling()
	minField, maxField, least, most := path+"minNodeCount", path+"maxNodeCount", scaling.GetMinNodeCount(), scaling.GetMaxNodeCount()
	if scaling.GetTotalMinNodeCount() != 0 || scaling.GetTotalMaxNodeCount() != 0 {
		if least != 0 || most != 0 {
			c.at(path+"totalMaxNodeCount", "Limits are for each zone or for the whole pool, not both.").
				fix("Keep the limits for each zone", unset(path+"totalMinNodeCount"), unset(path+"totalMaxNodeCount"))
			return
		}
		minField, maxField, least, most = path+"totalMinNodeCount", path+"totalMaxNodeCount", scaling.GetTotalMinNodeCount(), scaling.GetTotalMaxNodeCount()
	}
	switch {
	case !scaling.GetEnabled():
	case least < 0:
		atLeast(c, minField, &least, 0, "The minimum")
	case most < 1:
		atLeast(c, maxField, &most, max(least, 1), "The maximum of an autoscaled pool")
	case least > most:
		c.minAboveMax(minField, maxField, least, most)
	}
}

func (c *checker) poolPods() {
	bound(c, "nodePool.maxPodsConstraint.maxPodsPerNode", plan.NonZero(c.NodePool.GetMaxPodsConstraint().GetMaxPodsPerNode()), 8, 512, "The most pods on a node")
}

var gkeVersion = regexp.MustCompile(`^(|-|latest|\d+\.\d+(\.\d+(-gke\.\d+)?)?)$`)

func (c *checker) poolVersion() {
	if version := c.NodePool.GetVersion(); !gkeVersion.MatchString(version) {
		r := c.at("nodePool.version", "Write the version as 1.34, 1.34.2, 1.34.2-gke.1000 or latest.")
		if bare := strings.TrimPrefix(version, "v"); gkeVersion.MatchString(bare) {
			r.use(bare)
		}
	}
}

func (c *checker) poolUpgrade() {
	const path = "nodePool.upgradeSettings."
	settings := c.NodePool.GetUpgradeSettings()
	surge, unavailable := settings.GetMaxSurge(), settings.GetMaxUnavailable()
	strategy := settings.GetStrategy()
	switch {
	case settings == nil:
	case strategy == containerpb.NodePoolUpdateStrategy_BLUE_GREEN:
		if surge != 0 || unavailable != 0 {
			c.at(path+"maxSurge", "A blue-green upgrade takes no surge settings.").fix("Remove them", unset(path+"maxSurge"), unset(path+"maxUnavailable"))
		}
		c.blueGreen(path+"blueGreenSettings", settings.GetBlueGreenSettings())
	case settings.BlueGreenSettings != nil:
		c.at(path+"blueGreenSettings", "These settings need the strategy BLUE_GREEN.").remove()
	case surge < 0 || unavailable < 0:
		atLeast(c, path+"maxSurge", &surge, 0, "The surge")
		atLeast(c, path+"maxUnavailable", &unavailable, 0, "The number of unavailable nodes")
	case surge == 0 && unavailable == 0 && (plan.States(settings, "maxSurge") || plan.States(settings, "maxUnavailable")) &&
		strategy != containerpb.NodePoolUpdateStrategy_SHORT_LIVED:
		c.at(path+"maxSurge", "With no surge and no node unavailable, an upgrade could never move.").use("1")
	}
}

func (c *checker) blueGreen(path string, settings *containerpb.BlueGreenSettings) {
	if settings.GetAutoscaledRolloutPolicy() != nil && !c.NodePool.GetAutoscaling().GetEnabled() {
		c.at(path+".autoscaledRolloutPolicy", "An autoscaled blue-green upgrade needs a pool with autoscaling.").remove()
	}
	policy := settings.GetStandardRolloutPolicy()
	switch size := policy.GetUpdateBatchSize().(type) {
	case *containerpb.BlueGreenSettings_StandardRolloutPolicy_BatchPercentage:
		c.fraction(path+".standardRolloutPolicy.batchPercentage", float64(size.BatchPercentage), "Despite its name, the batch size")
	case *containerpb.BlueGreenSettings_StandardRolloutPolicy_BatchNodeCount:
		atLeast(c, path+".standardRolloutPolicy.batchNodeCount", &size.BatchNodeCount, 1, "The batch size")
	}
	if soak := settings.GetNodePoolSoakDuration().AsDuration(); soak < 0 || soak > 7*24*time.Hour {
		c.at(path+".nodePoolSoakDuration", "A pool soaks for at most seven days.").remove()
	}
}

func (c *checker) poolPlacement() {
	if c.NodePool.GetPlacementPolicy().GetType() != containerpb.NodePool_PlacementPolicy_COMPACT {
		return
	}
	c.compactMachine()
	if c.ZoneCount() > 1 && c.located() {
		r := c.at("nodePool.locations", "A compactly placed pool runs in one zone.")
		if zone := cmp.Or(c.candidateZones()...); zone != "" {
			r.fix("Run in "+zone, set("nodePool.locations", listOf([]string{zone}, "%q")))
		}
	}
}
