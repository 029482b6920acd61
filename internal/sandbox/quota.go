package sandbox

import (
	"fmt"
	"maps"
	"net/http"
	"strings"

	pb "cloud.google.com/go/compute/apiv1/computepb"
)

var globalLimits = map[string]float64{
	"INSTANCE_TEMPLATES": 1000, "HEALTH_CHECKS": 1000, "BACKEND_SERVICES": 150,
}

// regionalLimits lacks rows for newer series and Hyperdisk, as regions.get does.
// Nothing counts against E2_CPUS, A2_CPUS or PREEMPTIBLE_CPUS.
var regionalLimits = map[string]float64{
	"CPUS": 24000, "N2_CPUS": 12000, "N2D_CPUS": 12000, "C2_CPUS": 6000, "C2D_CPUS": 6000, "C3_CPUS": 6000,
	"T2D_CPUS": 6000, "T2A_CPUS": 6000, "M1_CPUS": 2000, "M2_CPUS": 2000, "M3_CPUS": 2000,
	"E2_CPUS": 600, "A2_CPUS": 192, "PREEMPTIBLE_CPUS": 0,
	"NVIDIA_T4_GPUS": 64, "NVIDIA_P4_GPUS": 64, "NVIDIA_V100_GPUS": 64, "NVIDIA_L4_GPUS": 64,
	"NVIDIA_A100_GPUS": 64, "NVIDIA_A100_80GB_GPUS": 64,
	"DISKS_TOTAL_GB": 1024000, "SSD_TOTAL_GB": 512000, "LOCAL_SSD_TOTAL_GB": 9.223372036854776e18,
	"INSTANCES": 24000, "IN_USE_ADDRESSES": 4600, "INSTANCE_TEMPLATES": 1000,
	"INSTANCE_GROUP_MANAGERS": 1250, "REGIONAL_INSTANCE_GROUP_MANAGERS": 1250,
}

// A demand is an amount of quota by metric.
type demand map[string]float64

func (d demand) add(more demand) {
	for metric, amount := range more {
		d[metric] += amount
	}
}

// quotaKey takes a region or "global".
func quotaKey(region, metric string) string { return region + "/" + metric }

func defaultLimits(region string) map[string]float64 {
	if region == global {
		return globalLimits
	}
	return regionalLimits
}

func (c *Cloud) limit(region, metric string) (limit float64, known bool) {
	if limit, ok := c.Limits[quotaKey(region, metric)]; ok {
		return limit, true
	}
	limit, known = defaultLimits(region)[metric]
	return limit, known
}

// afford checks a demand against the quota of a place: a zone, a region or "global".
func (c *Cloud) afford(place string, d demand) error {
	if c.unmetered {
		return nil
	}
	region := regionOf(place)
	for _, metric := range sortedKeys(d) {
		if limit, known := c.limit(region, metric); known && d[metric] > 0 && c.Usage[quotaKey(region, metric)]+d[metric] > limit {
			return quotaExceeded(region, metric, limit)
		}
	}
	return nil
}

func (c *Cloud) charge(place string, d demand) {
	for metric, amount := range d {
		c.Usage[quotaKey(regionOf(place), metric)] += amount
	}
}

func (c *Cloud) refund(place string, d demand) {
	for metric, amount := range d {
		c.Usage[quotaKey(regionOf(place), metric)] -= amount
	}
}

func quotaExceeded(region, metric string, limit float64) *apiError {
	where, per, dimensions := "in region "+region, "-per-project-region", map[string]string{"region": region}
	if region == global {
		where, per, dimensions = "globally", "-per-project", map[string]string{global: global}
	}
	e := refusal(http.StatusForbidden, "quotaExceeded", "QUOTA_EXCEEDED", "Quota '%s' exceeded.  Limit: %.1f %s.", metric, limit, where)
	e.Details = []*pb.ErrorDetails{{QuotaInfo: &pb.QuotaExceededInfo{
		MetricName: new("compute.googleapis.com/" + strings.ToLower(metric)),
		LimitName:  new(strings.ReplaceAll(metric, "_", "-") + per), Limit: &limit, Dimensions: dimensions,
	}}}
	return e
}

func (c *Cloud) showQuotas(region string) (quotas []*pb.Quota) {
	for _, metric := range sortedKeys(defaultLimits(region)) {
		limit, _ := c.limit(region, metric)
		quotas = append(quotas, &pb.Quota{Metric: &metric, Limit: &limit, Usage: new(c.Usage[quotaKey(region, metric)])})
	}
	return quotas
}

// machineDemand is what a VM takes, its persistent disks aside.
func (cat *catalog) machineDemand(p *pb.InstanceProperties) demand {
	m, _ := cat.machine(p.GetMachineType())
	d := demand{"INSTANCES": 1, cat.series[seriesOf(m.name)].quota: float64(m.cpus), gpuMetric(m.gpu): float64(m.gpus)}
	if m.gpu == "" {
		for _, a := range p.GuestAccelerators {
			d[gpuMetric(a.GetAcceleratorType())] += float64(a.GetAcceleratorCount())
		}
	}
	for _, nic := range p.NetworkInterfaces {
		d["IN_USE_ADDRESSES"] += float64(len(nic.AccessConfigs))
	}
	for _, attached := range p.Disks {
		if isScratch(attached) {
			d["LOCAL_SSD_TOTAL_GB"] += float64(diskTypes["local-ssd"].usualGB)
		}
	}
	maps.DeleteFunc(d, func(metric string, amount float64) bool { return metric == "" || amount == 0 })
	return d
}

func gpuMetric(accelerator string) string {
	model := strings.TrimPrefix(strings.TrimPrefix(accelerator, "nvidia-"), "tesla-")
	return fmt.Sprintf("NVIDIA_%s_GPUS", strings.ToUpper(strings.ReplaceAll(model, "-", "_")))
}
