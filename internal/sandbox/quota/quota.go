// Package quota counts what resources use, and refuses what exceeds a limit.
package quota

import (
	"net/http"
	"strings"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/sim"
	"drover/internal/sandbox/values"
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

// A Controller holds usage and limits, by region and metric.
type Controller struct {
	usage     map[string]float64
	limits    map[string]float64 // where not the default
	unmetered bool
}

// New adds the state of the package to world.
func New(world *sim.World) *Controller {
	return &Controller{usage: sim.KeepMap[float64](world, "Usage"), limits: sim.KeepMap[float64](world, "Limits")}
}

// A Demand is an amount of quota by metric.
type Demand map[string]float64

// Add adds more to the demand.
func (d Demand) Add(more Demand) {
	for metric, amount := range more {
		d[metric] += amount
	}
}

// keyOf takes a region or "global".
func keyOf(region, metric string) string { return region + "/" + metric }

func defaultLimits(region string) map[string]float64 {
	if region == link.Global {
		return globalLimits
	}
	return regionalLimits
}

func (c *Controller) limit(region, metric string) (limit float64, known bool) {
	if limit, ok := c.limits[keyOf(region, metric)]; ok {
		return limit, true
	}
	limit, known = defaultLimits(region)[metric]
	return limit, known
}

// Check checks a demand against the quota of a place: a zone, a region or "global".
func (c *Controller) Check(place string, d Demand) error {
	if c.unmetered {
		return nil
	}
	region := link.Region(place)
	for _, metric := range values.SortedKeys(d) {
		if limit, known := c.limit(region, metric); known && d[metric] > 0 && c.usage[keyOf(region, metric)]+d[metric] > limit {
			return exceeded(region, metric, limit)
		}
	}
	return nil
}

// Charge counts a demand as used, whatever the limits.
func (c *Controller) Charge(place string, d Demand) {
	for metric, amount := range d {
		c.usage[keyOf(link.Region(place), metric)] += amount
	}
}

// Refund gives back what was charged.
func (c *Controller) Refund(place string, d Demand) {
	for metric, amount := range d {
		c.usage[keyOf(link.Region(place), metric)] -= amount
	}
}

func exceeded(region, metric string, limit float64) *apierror.Error {
	where, per, dimensions := "in region "+region, "-per-project-region", map[string]string{"region": region}
	if region == link.Global {
		where, per, dimensions = "globally", "-per-project", map[string]string{link.Global: link.Global}
	}
	e := apierror.New(http.StatusForbidden, "quotaExceeded", "QUOTA_EXCEEDED", "Quota '%s' exceeded.  Limit: %.1f %s.", metric, limit, where)
	e.Details = []*pb.ErrorDetails{{QuotaInfo: &pb.QuotaExceededInfo{
		MetricName: new("compute.googleapis.com/" + strings.ToLower(metric)),
		LimitName:  new(strings.ReplaceAll(metric, "_", "-") + per), Limit: &limit, Dimensions: dimensions,
	}}}
	return e
}

// Show returns the quotas of a region or of "global".
func (c *Controller) Show(region string) (quotas []*pb.Quota) {
	for _, metric := range values.SortedKeys(defaultLimits(region)) {
		limit, _ := c.limit(region, metric)
		quotas = append(quotas, &pb.Quota{Metric: &metric, Limit: &limit, Usage: new(c.usage[keyOf(region, metric)])})
	}
	return quotas
}

// SetLimit sets the limit of a metric in a region or in "global".
func (c *Controller) SetLimit(region, metric string, limit float64) {
	c.limits[keyOf(region, metric)] = limit
}

// Grant runs build with no limits, and then raises each limit by what is in use.
func (c *Controller) Grant(build func() error) error {
	c.unmetered = true
	err := build()
	c.unmetered = false
	for key, used := range c.usage {
		region, metric, _ := strings.Cut(key, "/")
		if limit, known := c.limit(region, metric); known {
			c.limits[key] = limit + used
		}
	}
	return err
}
