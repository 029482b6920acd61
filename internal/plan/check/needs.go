package check

import (
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan"
)

// Need is what one VM takes of a quota, and how much of that quota is unused.
type Need struct {
	// Region is empty for a quota of the whole project.
	Region, Metric string
	Each, Left     float64
}

// Needs returns the limited quotas that each VM of a plan counts against.
func Needs(p *plan.Plan, facts *plan.Facts) []Need {
	c := newChecker(p, facts)
	if vm := c.Properties(c.facts); vm != nil {
		return c.needs(vm)
	}
	return nil
}

func (c *checker) needs(vm *computepb.InstanceProperties) (needs []Need) {
	each, regional := c.demand(vm), c.facts.Region.Value.GetQuotas()
	// Spot VMs count against a quota of their own once a project has been granted one.
	for _, quota := range regional {
		ordinary, preemptible := strings.CutPrefix(quota.GetMetric(), "PREEMPTIBLE_")
		if ordinary == "CPUS" {
			ordinary = c.machine.Quota
		}
		if preemptible && c.Spot() && quota.GetLimit() > 0 && ordinary != "" {
			each[quota.GetMetric()], each[ordinary] = each[ordinary], 0
		}
	}
	for i, quota := range slices.Concat(regional, c.facts.Project.Value.GetQuotas()) {
		need := Need{Metric: quota.GetMetric(), Each: each[quota.GetMetric()], Left: quota.GetLimit() - quota.GetUsage()}
		if i < len(regional) {
			need.Region = c.Region()
		}
		if need.Each > 0 && quota.GetLimit() >= 0 {
			needs = append(needs, need)
		}
	}
	return needs
}
