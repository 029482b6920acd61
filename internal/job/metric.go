package job

import (
	"time"

	"drover/internal/plan"
)

// MetricGate is a plan's gate as one rollout applies it.
type MetricGate struct {
	plan.MetricGate
	// CountsAfter is how long after a soak's start the gate's values begin to pass or fail the step.
	CountsAfter time.Duration `json:"countsAfter,omitempty"`
}

// Measured is what a rollout has seen of one metric.
type Measured struct {
	// Points are oldest first. Those of a long rollout are thinned out, but the newest is always kept.
	Points []MetricPoint `json:"points,omitempty"`
	// Why says why the newest point has no value for the new VMs.
	Why string `json:"why,omitempty"`
	// Passed is set once the gate has passed a step.
	Passed bool `json:"passed,omitempty"`
}

// MetricPoint is one answer of a gate's source.
type MetricPoint struct {
	// At is when the question was asked. The values are of the gate's lag before that.
	At time.Time `json:"at"`
	// New and Old are the values for the new VMs and for the old, or nil.
	New *float64 `json:"new,omitempty"`
	Old *float64 `json:"old,omitempty"`
	// Early is set if the point came too soon in its soak to count.
	Early bool `json:"early,omitempty"`
}

// Latest returns the newest point, which is zero before the first.
func (m Measured) Latest() MetricPoint {
	if len(m.Points) == 0 {
		return MetricPoint{}
	}
	return m.Points[len(m.Points)-1]
}
