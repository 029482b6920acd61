package pool

import (
	"cmp"
	"slices"
	"strconv"

	"cloud.google.com/go/container/apiv1/containerpb"

	"drover/internal/fleet"
	"drover/internal/plan"
	"drover/provision/steps"
)

// statedPool returns a pool as someone could have sent it. Of the labels and taints that GKE adds, it keeps those that
// are among the stated ones, which may be nil.
func statedPool(live *containerpb.NodePool, stated *containerpb.NodeConfig) *containerpb.NodePool {
	pool := steps.Without(live, "name", "selfLink", "instanceGroupUrls", "status", "statusMessage", "conditions", "etag", "updateInfo", "podIpv4CidrSize")
	if pool.NetworkConfig != nil {
		pool.NetworkConfig = steps.Without(pool.NetworkConfig, "subnetwork", "podIpv4RangeUtilization", "networkTierConfig")
		if pool.NetworkConfig.PodRange != "" && !pool.NetworkConfig.CreatePodRange { // GKE fills in the block of a range that exists
			pool.NetworkConfig.PodIpv4CidrBlock = ""
		}
	}
	pool.Management = steps.Only(pool.GetManagement(), "autoRepair", "autoUpgrade")
	if !pool.GetAutoscaling().GetEnabled() {
		pool.Autoscaling = nil
	}
	node := steps.Without(cmp.Or(pool.Config, &containerpb.NodeConfig{}), "effectiveCgroupMode")
	// GKE says the boot disk's type and size twice.
	if node.BootDisk != nil && stated.GetBootDisk() == nil {
		node.BootDisk = steps.Without(node.BootDisk, "diskType", "sizeGb")
	}
	for _, name := range []string{"bootDisk", "windowsNodeConfig"} {
		if field := steps.FieldOf(node, name); steps.IsEmpty(node.ProtoReflect().Get(field).Message()) {
			node.ProtoReflect().Clear(field)
		}
	}
	node.Labels, node.ResourceLabels = steps.WithoutGoogles(node.Labels, stated.GetLabels()), steps.WithoutGoogles(node.ResourceLabels, stated.GetResourceLabels())
	node.Taints = slices.DeleteFunc(node.Taints, func(t *containerpb.NodeTaint) bool {
		return steps.SetByGoogle(t.GetKey()) && !slices.ContainsFunc(stated.GetTaints(), func(own *containerpb.NodeTaint) bool { return own.GetKey() == t.GetKey() })
	})
	pool.Config = node
	return pool
}

// planOf returns the plan that states a pool, with notes on what it has had to guess.
func planOf(live *fleet.Pool) (*plan.Plan, plan.Findings) {
	var notes plan.Findings
	p := steps.PlanFor(plan.KeyOf(live.Link))
	p.NodePool = statedPool(live.NodePool, nil)
	if p.NodePool.Management.AutoUpgrade {
		p.NodePool.Version = "" // GKE moves it on
	}
	if upgrade := live.Upgrade(); upgrade != nil && upgrade.Err != nil {
		notes = append(notes, steps.Warning("adopt.upgrade-unfinished", "nodePool", "The pool's last upgrade did not finish, so some nodes may lack what the plan states."))
	}
	size, sizes := live.GetInitialNodeCount(), live.Sizes()
	if p.NodePool.Autoscaling == nil && len(sizes) > 0 {
		size = slices.Max(sizes)
		if size != slices.Min(sizes) {
			notes = append(notes, steps.Warning("adopt.uneven", poolSize, "The zones have different numbers of nodes, and a plan has one for all. It states the largest, so the others show as drift."))
		}
	}
	_ = p.Set(poolSize, strconv.Itoa(int(size))) // which can state a zero
	return p, notes
}

const poolSize = "nodePool.initialNodeCount"
