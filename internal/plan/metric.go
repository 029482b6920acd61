package plan

import (
	"math"
	"strconv"
	"time"
)

// MetricGate is a PromQL query whose value must stay within bounds while a step soaks.
type MetricGate struct {
	Name  string   `json:"name"`
	Query Query    `json:"query"`
	Min   *float64 `json:"min,omitempty"`
	Max   *float64 `json:"max,omitempty"`
	// Source is a name that the server's owner has defined, never an address. Empty stands for Cloud Monitoring.
	Source string `json:"source,omitempty"`
	// Delay is how long the source takes to show a sample, if that is not the usual time.
	Delay *time.Duration `json:"delay,omitempty"`
}

// MostMetricGates is how many a plan may have.
const MostMetricGates = 10

const (
	// Cloud Monitoring samples every minute, and hides a sample for up to four.
	monitoringInterval = time.Minute
	monitoringDelay    = 4 * time.Minute
	// longestWarmUp keeps a query that compares with a long past from holding a soak for as long.
	longestWarmUp = 15 * time.Minute
)

// SourceLabel names the gate's source for people.
func (g MetricGate) SourceLabel() string {
	if g.Source == "" {
		return "Cloud Monitoring"
	}
	return "source " + g.Source
}

// Lag returns how far in the past the query is evaluated, so that the source has all its data.
func (g MetricGate) Lag() time.Duration {
	switch {
	case g.Delay != nil:
		return *g.Delay
	case g.Source == "":
		return monitoringDelay
	default:
		return 0
	}
}

// WarmUp returns how much of a soak the data must cover before a value is about the new version alone. Until then the
// query's range reaches back to what ran before, or in Cloud Monitoring, which also sees a VM boot, to that. namesAreNew
// says that no older VM has had the new ones' names.
func (g MetricGate) WarmUp(namesAreNew bool) time.Duration {
	reach := min(g.Query.Range(), longestWarmUp)
	switch {
	case g.Source == "":
		return max(reach, monitoringInterval)
	case namesAreNew && g.Query.Uses(NewVMs):
		return 0
	default:
		return reach
	}
}

// LeastSoak returns how long after a soak's start the gate can first have a value that counts.
func (g MetricGate) LeastSoak(namesAreNew bool) time.Duration { return g.Lag() + g.WarmUp(namesAreNew) }

// Admits reports whether a value is within the gate's bounds, which belong to them.
func (g MetricGate) Admits(value float64) bool {
	return (g.Min == nil || value >= *g.Min) && (g.Max == nil || value <= *g.Max)
}

// Worst returns the one of a query's values that decides: any that is out of bounds, or else the nearest to a bound.
// It returns nil if there are none.
func (g MetricGate) Worst(values []float64) (worst *float64) {
	room := func(value float64) float64 {
		left := math.Inf(1)
		if g.Max != nil {
			left = *g.Max - value
		}
		if g.Min != nil {
			left = min(left, value-*g.Min)
		}
		return left
	}
	for _, value := range values {
		if worst == nil || room(value) < room(*worst) {
			worst = &value
		}
	}
	return worst
}

// Bounds completes "The value must be ...".
func (g MetricGate) Bounds() string {
	switch {
	case g.Min != nil && g.Max != nil:
		return "from " + formatNumber(*g.Min) + " to " + formatNumber(*g.Max)
	case g.Min != nil:
		return "at least " + formatNumber(*g.Min)
	case g.Max != nil:
		return "at most " + formatNumber(*g.Max)
	default:
		return "any number"
	}
}

// FormatMetric writes a metric's value to four significant digits, or all those before its point. The largest number
// stands for infinity, which JSON cannot hold.
func FormatMetric(value float64) string {
	switch size := math.Abs(value); {
	case value == math.MaxFloat64:
		return "∞"
	case value == -math.MaxFloat64:
		return "-∞"
	case size >= 1000 && size < 1e15:
		return strconv.FormatFloat(value, 'f', 0, 64)
	default:
		return strconv.FormatFloat(value, 'g', 4, 64)
	}
}

func bindGate(g *MetricGate) binding {
	return bindObject("",
		bindText("name", &g.Name, textShape),
		bindText("query", &g.Query, textShape),
		bindNumber("min", &g.Min),
		bindNumber("max", &g.Max),
		bindText("source", &g.Source, textShape),
		bindDuration("delay", &g.Delay))
}

// ReadyGate is a gate on Cloud Monitoring that needs nothing installed on the VMs.
type ReadyGate struct {
	MetricGate
	// Title completes "a gate on ...". About says what the value is.
	Title, About string
}

const (
	// ofBackend picks a group's traffic at a global external Application Load Balancer. A metrics scope may span projects,
	// and two places may each have a group of one name.
	ofBackend       = `monitored_resource="https_lb_rule", project_id="{{project}}", backend_name="{{group}}", backend_scope=~"{{location}}(-[a-z])?"`
	backendRequests = "loadbalancing_googleapis_com:https_backend_request_count"
)

// ReadyGates returns the gates that the wizard offers.
func ReadyGates() []ReadyGate {
	return []ReadyGate{{
		Title: "the balancer's errors",
		About: "The share of requests that the group answers with a 5xx, from 0 to 1, at a global external Application Load Balancer.",
		MetricGate: MetricGate{Name: "errors", Max: new(0.01),
			Query: `(sum(rate(` + backendRequests + `{` + ofBackend + `, response_code_class="500"}[2m])) or vector(0))` + "\n" +
				`/ sum(rate(` + backendRequests + `{` + ofBackend + `}[2m]))`},
	}, {
		Title: "the balancer's latency",
		About: "The time within which the group answers 95% of requests, in milliseconds, at a global external Application Load Balancer.",
		MetricGate: MetricGate{Name: "latency", Max: new(500.0),
			Query: `histogram_quantile(0.95, sum by (le) (rate(loadbalancing_googleapis_com:https_backend_latencies_bucket{` + ofBackend + `}[2m])))`},
	}, {
		Title: "CPU",
		About: "How busy the new VMs are on average, from 0 to 1.",
		MetricGate: MetricGate{Name: "cpu", Max: new(0.8),
			Query: `avg(avg_over_time(compute_googleapis_com:instance_cpu_utilization{monitored_resource="gce_instance", project_id="{{project}}", instance_name=~"{{new_vms}}"}[2m]))`},
	}}
}
