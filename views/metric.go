package views

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"drover/internal/job"
	"drover/internal/plan"
)

// A metric chart's own units. It is stretched to its box.
const metricWidth, metricHeight = 1000, 100

// metricChart is one gate's values over time, as SVG paths that break where there was no value.
type metricChart struct {
	job.MetricGate
	job.Measured
	// low and high are the values at the chart's lower and upper edge.
	low, high float64
}

func metricChartsOf(j *job.Job) (charts []metricChart) {
	for _, step := range j.Steps {
		if step.Rollout == nil {
			continue
		}
		for _, gate := range step.Rollout.Metrics {
			chart := metricChart{MetricGate: gate, Measured: step.Rollout.Measured[gate.Name]}
			chart.scale()
			charts = append(charts, chart)
		}
	}
	return charts
}

// scale takes in zero, the bounds and every finite value, with some room beyond them.
func (c *metricChart) scale() {
	values := []*float64{c.Min, c.Max}
	for _, point := range c.Points {
		values = append(values, point.New, point.Old)
	}
	for _, value := range values {
		if value != nil && math.Abs(*value) < math.MaxFloat64/4 {
			c.low, c.high = min(c.low, *value), max(c.high, *value)
		}
	}
	const room = 1.2
	c.low, c.high = c.low*room, c.high*room
	if c.low == c.high {
		c.high = 1
	}
}

func (c metricChart) x(point job.MetricPoint) float64 {
	first, last := c.Points[0].At, c.Latest().At
	if !last.After(first) {
		return metricWidth / 2
	}
	return metricWidth * float64(point.At.Sub(first)) / float64(last.Sub(first))
}

func (c metricChart) y(value float64) float64 {
	return metricHeight * (c.high - min(max(value, c.low), c.high)) / (c.high - c.low)
}

// line joins the points that have a value. One that stands alone is drawn as a dot.
func (c metricChart) line(valueOf func(job.MetricPoint) *float64) string {
	var path strings.Builder
	joined := false
	for _, point := range c.Points {
		value := valueOf(point)
		if value != nil && joined {
			fmt.Fprintf(&path, "L%.1f %.1f", c.x(point), c.y(*value))
		} else if value != nil {
			fmt.Fprintf(&path, "M%.1f %.1fh0", c.x(point), c.y(*value))
		}
		joined = value != nil
	}
	return path.String()
}

func newValue(point job.MetricPoint) *float64 { return point.New }
func oldValue(point job.MetricPoint) *float64 { return point.Old }

// dots marks the new VMs' values that counted, either those within the bounds or those beyond.
func (c metricChart) dots(within bool) string {
	var path strings.Builder
	for _, point := range c.Points {
		if point.New != nil && !point.Early && c.Admits(*point.New) == within {
			fmt.Fprintf(&path, "M%.1f %.1fh0", c.x(point), c.y(*point.New))
		}
	}
	return path.String()
}

func (c metricChart) boundLines() string {
	var path strings.Builder
	for _, bound := range []*float64{c.Min, c.Max} {
		if bound != nil {
			fmt.Fprintf(&path, "M0 %.1fH%d", c.y(*bound), metricWidth)
		}
	}
	return path.String()
}

func (c metricChart) hasValues() bool {
	return slices.ContainsFunc(c.Points, func(p job.MetricPoint) bool { return p.New != nil || p.Old != nil })
}

// timeOf is the moment that a point's values are of.
func (c metricChart) timeOf(point job.MetricPoint) string {
	return point.At.Add(-c.Lag()).UTC().Format(time.TimeOnly)
}

func (c metricChart) state() (Tone, string) {
	switch latest := c.Latest(); {
	case latest.At.IsZero():
		return Idle, "Not asked"
	case latest.Early:
		return Idle, "Too early to count"
	case latest.New == nil:
		return Unknown, "No value"
	case c.Admits(*latest.New):
		return OK, "Within bounds"
	default:
		return Bad, "Out of bounds"
	}
}

// summary is the chart in words.
func (c metricChart) summary() string {
	latest := c.Latest()
	text := "It must be " + c.Bounds() + "."
	if latest.New != nil {
		text += " For the new VMs it was last " + plan.FormatMetric(*latest.New)
		if latest.Old != nil {
			text += ", and for the old " + plan.FormatMetric(*latest.Old)
		}
		text += "."
	} else if c.Why != "" {
		text += " " + plan.Capitalize(c.Why) + "."
	}
	if c.CountsAfter > 0 && (latest.Early || latest.At.IsZero()) {
		text += " Values count from " + Duration(c.CountsAfter) + " into each soak."
	}
	return text
}
