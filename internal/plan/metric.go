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
