package pool

import (
	"slices"
	"strconv"

	"drover/internal/fleet"
	"drover/internal/plan"
	"drover/provision/steps"
)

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
