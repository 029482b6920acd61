package pool

import (
	"cmp"
	"slices"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"

	"drover/internal/plan"
	"drover/provision/steps"
)

// filledByGKE are the paths under nodePool to which GKE gives a value if a request has none.
var filledByGKE = []string{
	"locations", "version", "networkConfig", "networkConfig.podRange", "maxPodsConstraint", "upgradeSettings", "upgradeSettings.strategy",
	"autoscaling.locationPolicy",
	"config.machineType", "config.imageType", "config.diskType", "config.diskSizeGb", "config.serviceAccount", "config.shieldedInstanceConfig",
	"config.workloadMetadataConfig", "config.metadata.disable-legacy-endpoints", "config.kubeletConfig.maxParallelImagePulls",
	"config.kubeletConfig.insecureKubeletReadonlyPortEnabled", "config.loggingConfig",
}

func takeFilled(p, adopted *plan.Plan) {
	for _, name := range filledByGKE {
		if path := "nodePool." + name; !p.Has(path) && (p.NodePool.Autoscaling != nil || !strings.HasPrefix(name, "autoscaling.")) {
			_ = p.Set(path, adopted.Get(path)) // it came from a plan
		}
	}
}

// passOverGKEs takes the adopted plan's word for what GKE chooses or moves, and a state holds as if the user had chosen it.
func passOverGKEs(p, adopted *plan.Plan) {
	pool, live := p.NodePool, adopted.NodePool
	pool.Config.Labels = steps.WithoutGoogles(pool.Config.Labels, nil)
	pool.Config.Taints = slices.DeleteFunc(pool.Config.Taints, func(t *containerpb.NodeTaint) bool { return addedByGKE(t.GetKey(), t.GetValue()) })
	same := []string{"nodePool.networkConfig.subnetwork", "nodePool.networkConfig.podIpv4CidrBlock"}
	if cmp.Or(pool.Management, usualManagement()).AutoUpgrade && live.GetVersion() == "" {
		same = append(same, "nodePool.version")
	}
	if pool.Autoscaling != nil && live.Autoscaling != nil {
		same = append(same, poolSize)
	}
	// A state shows false for this where it is unset.
	if quota := "nodePool.config.kubeletConfig.cpuCfsQuota"; p.Get(quota) != "true" && adopted.Get(quota) != "true" {
		same = append(same, quota)
	}
	for _, path := range same {
		_ = p.Set(path, adopted.Get(path)) // it came from a plan
	}
}
