package check

import (
	"cmp"
	"fmt"
	"math"
	"net/netip"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
	"cloud.google.com/go/container/apiv1/containerpb"

	"drover/internal/plan"
	"drover/internal/plan/catalog"
)

func capacityRules() []Rule {
	return []Rule{
		warn("quota", (*checker).quota, docQuota, "Quota is left for the most VMs that the plan runs, counting the autoscaler's maximum and a rollout's surge.").cloud(),
		warn("subnet-space", (*checker).subnetSpace, docTroubleGroup, "The subnet's ranges are large enough for the same number of VMs.").cloud(),
	}
}

// peak returns the most VMs that the plan runs at once, the field that decides it, and the same in words.
func (c *checker) peak() (vms int, field, words string) {
	_, most := c.Size()
	var surge int
	policy := c.Group.GetUpdatePolicy()
	switch {
	case c.Kind == plan.KindTemplate:
		return 0, "", ""
	case c.Kind == plan.KindVM:
		return 1, machineField, "The VM needs"
	case isPool(c):
		field, surge = "nodePool.initialNodeCount", 1
		if settings := c.NodePool.GetUpgradeSettings(); settings != nil {
			surge = int(settings.GetMaxSurge())
			if settings.GetStrategy() == containerpb.NodePoolUpdateStrategy_BLUE_GREEN {
				surge = most
			}
		}
		if c.NodePool.GetAutoscaling().GetEnabled() {
			field = "nodePool.autoscaling"
		}
	default:
		field, surge = "group.targetSize", c.ZoneCount()
		if amount := policy.GetMaxSurge(); amount != nil {
			surge = int(amount.GetFixed()) + plan.Amount{Value: int(amount.GetPercent()), Percent: true}.Of(most)
		}
		if c.Autoscaling != nil {
			field = "autoscaling.maxNumReplicas"
		}
	}
	surge = min(surge, most)
	if surge <= 0 {
		return most, field, fmt.Sprintf("%d VMs need", most)
	}
	return most + surge, field, fmt.Sprintf("%d VMs, and %d more during a rollout, need", most, surge)
}

// gpuMetric turns a GPU model into the middle of its quota's name: nvidia-tesla-t4 counts against NVIDIA_T4_GPUS.
var gpuMetric = strings.NewReplacer("-TESLA", "", "-", "_")

// demand returns what one VM takes of each quota that a region or project may report.
func (c *checker) demand(vm *computepb.InstanceProperties) map[string]float64 {
	m := c.machine
	each := map[string]float64{"INSTANCES": 1, m.Quota: float64(m.VCPUs)}
	if !m.OwnGPUs {
		each["CPUS_ALL_REGIONS"] = float64(m.VCPUs)
	}
	g := gpus{m.GPU, int(math.Ceil(m.GPUs))}
	if configs := vm.GetGuestAccelerators(); len(configs) > 0 {
		g = gpusOf(configs[0])
	}
	each[gpuMetric.Replace(strings.ToUpper(g.model))+"_GPUS"], each["GPUS_ALL_REGIONS"] = float64(g.count), float64(g.count)
	for _, attached := range vm.GetDisks() {
		if plan.IsLocalSSD(attached) {
			each["LOCAL_SSD_TOTAL_GB"] += catalog.LocalSSDGB
		} else if attached.InitializeParams != nil {
			disk := plan.NewDisk(attached)
			kind, _ := catalog.DiskNamed(cmp.Or(plan.ShortName(disk.GetType()), catalog.PDStandard))
			each[kind.Quota] += float64(c.facts.DiskSize(c.Plan, disk)) * float64(max(1, len(disk.GetReplicaZones())))
		}
	}
	for _, nic := range vm.GetNetworkInterfaces() {
		each["IN_USE_ADDRESSES"] += float64(len(nic.GetAccessConfigs()))
	}
	return each
}

func (c *checker) quota() {
	vms, field, words := c.peak()
	vm := c.Properties(c.facts)
	if vm == nil || vms <= c.facts.Running {
		return
	}
	for _, quota := range c.needs(vm) {
		need, left := quota.Each*float64(vms), quota.Left+quota.Each*float64(c.facts.Running)
		if need > left {
			c.at(field, "%s %.0f of the quota %s, and %s has %.0f left for them.", words, need, quota.Metric, cmp.Or(quota.Region, "the project"), max(left, 0))
		}
	}
}

func (c *checker) subnetSpace() {
	vms, field, words := c.peak()
	size := func(bits int) int { return 1 << (32 - bits) }
	for _, nic := range c.Properties(c.facts).GetNetworkInterfaces() {
		subnet := c.subnetOf(nic)
		primary, _ := rangeOf(subnet, "")
		// Google keeps four addresses of the primary range.
		each, reserved, ranges := map[netip.Prefix]int{primary: 1}, map[netip.Prefix]int{primary: 4}, []netip.Prefix{primary}
		for _, alias := range nic.GetAliasIpRanges() {
			within, _ := rangeOf(subnet, alias.GetSubnetworkRangeName())
			if _, bits := aliasOf(alias.GetIpCidrRange()); bits >= 0 {
				if each[within] == 0 {
					ranges = append(ranges, within)
				}
				each[within] += size(bits)
			}
		}
		for _, within := range ranges {
			if within.Addr().Is4() && vms*each[within] > size(within.Bits())-reserved[within] {
				c.at(field, "%s %d addresses in %s of the subnet %s, which has %d.", words, vms*each[within], within, subnet.GetName(), size(within.Bits())-reserved[within])
			}
		}
	}
}
