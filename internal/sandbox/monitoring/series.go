package monitoring

import (
	"maps"
	"math"
	"path"
	"strconv"
	"strings"
	"time"

	"drover/internal/sandbox/compute/balancer"
	"drover/internal/sandbox/compute/image"
	"drover/internal/sandbox/compute/instance"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/values"
)

const (
	interval = time.Minute
	// The longest that Google hides a sample.
	cpuHidden      = 240 * time.Second
	globalHidden   = 210 * time.Second
	regionalHidden = 90 * time.Second

	cpuMetric = "compute_googleapis_com:instance_cpu_utilization"
	// Each VM that serves gets requestRate requests a second. An erring one fails errorShare of them, slowly.
	requestRate    = 10
	errorShare     = 0.2
	usualLatencyMs = 40
	errorLatencyMs = 2000
)

var latencyBucketsMs = []float64{25, 50, 100, 250, 500, 1000, 2500, math.Inf(1)}

type labels map[string]string

func (l labels) with(key, value string) labels {
	more := maps.Clone(l)
	more[key] = value
	return more
}

// A series is one metric of one resource. It has a sample on each minute after from, up to until.
type series struct {
	labels      labels
	from, until time.Time
	// counter is set if at gives the total so far.
	counter bool
	at      func(time.Time) float64
}

// samples returns the times of the samples in the window that ends at a moment, oldest first.
func (s series) samples(end time.Time, window time.Duration) (times []time.Time) {
	start := values.Later(end.Add(-window), s.from)
	for t := start.Truncate(interval).Add(interval); !t.After(end) && !t.After(s.until); t = t.Add(interval) {
		times = append(times, t)
	}
	return times
}

// series returns every series of a metric. One that the sandbox lacks has none.
func (c *Controller) series(metric string) (all []series) {
	if metric == cpuMetric {
		return values.Map(values.SortedKeys(c.instances.VMs), func(at string) series { return c.cpu(c.instances.VMs[at]) })
	}
	for _, backend := range c.balancers.Backends() {
		prefix, resource, hidden := flavourOf(backend)
		name, ofFlavour := strings.CutPrefix(metric, "loadbalancing_googleapis_com:"+prefix)
		if prefix == "" || !ofFlavour {
			continue
		}
		base := series{from: backend.Since, until: c.Now.Add(-hidden), counter: true, labels: labels{
			"monitored_resource": resource, "project_id": link.Project, "backend_target_name": backend.Service.GetName(),
			"backend_name": path.Base(backend.Group), "backend_scope": path.Base(link.Scope(backend.Group)),
		}}
		all = append(all, traffic(name, base, backend.VMs)...)
	}
	return all
}

// flavourOf returns what the names of a service's metrics begin with, or "" if it counts no requests.
func flavourOf(backend balancer.Backend) (prefix, resource string, hidden time.Duration) {
	switch scheme := backend.Service.GetLoadBalancingScheme(); {
	case scheme == "INTERNAL_MANAGED":
		return "https_internal_", "internal_http_lb_rule", regionalHidden
	case scheme == "EXTERNAL_MANAGED" && backend.Service.Region != nil:
		return "https_external_regional_", "http_external_regional_lb_rule", regionalHidden
	case backend.Service.Region == nil && (scheme == "EXTERNAL" || scheme == "EXTERNAL_MANAGED"):
		return "https_", "https_lb_rule", globalHidden
	default:
		return "", "", 0
	}
}

func (c *Controller) cpu(v *instance.VM) series {
	s := series{from: v.Running, until: c.Now.Add(-cpuHidden), labels: labels{
		"monitored_resource": "gce_instance", "project_id": link.Project, "zone": path.Base(link.Scope(v.Path)),
		"instance_name": path.Base(v.Path), "instance_id": strconv.FormatUint(v.ID, 10),
	}}
	if !v.Halting.IsZero() && v.Halting.Before(s.until) {
		s.until = v.Halting
	}
	s.at = func(t time.Time) float64 {
		switch {
		case t.Add(-interval).Before(v.Ready): // the sample's minute holds some of the boot
			return 1
		case v.Behaviour == image.Erring:
			return 0.95
		default:
			return 0.3
		}
	}
	return s
}

// traffic returns the series of one metric for one group in one service. As at Google, a class of response that has
// never occurred has none.
func traffic(name string, base series, vms []*instance.VM) (all []series) {
	add := func(label, value string, failed, succeeded bool) {
		s := base
		s.labels = base.labels.with(label, value)
		s.at = func(t time.Time) (total float64) {
			errors, others := requests(vms, base.from, t)
			return errors*float64(values.Count(failed)) + others*float64(values.Count(succeeded))
		}
		if s.at(s.until) > 0 || label == "le" {
			all = append(all, s)
		}
	}
	switch name {
	case "backend_request_count", "request_count":
		add("response_code_class", "200", false, true)
		add("response_code_class", "500", true, false)
	case "backend_latencies_bucket":
		for _, most := range latencyBucketsMs {
			add("le", strconv.FormatFloat(most, 'f', -1, 64), errorLatencyMs <= most, usualLatencyMs <= most)
		}
	}
	return all
}

// requests counts what some VMs have answered between two moments.
func requests(vms []*instance.VM, from, to time.Time) (errors, others float64) {
	for _, v := range vms {
		end := to
		for _, stop := range []time.Time{v.Halting, v.AppFails} {
			if !stop.IsZero() && stop.Before(end) {
				end = stop
			}
		}
		answered := requestRate * max(0, end.Sub(values.Later(from, v.Ready)).Seconds())
		failed := answered * errorShare * float64(values.Count(v.Behaviour == image.Erring))
		errors, others = errors+failed, others+answered-failed
	}
	return errors, others
}
