package api

import (
	"time"

	"drover/internal/job"
)

// Metric is one of a rollout's metric gates, with what has been seen of it.
type Metric struct {
	Name  string   `json:"name"`
	Query string   `json:"query"`
	Min   *float64 `json:"min,omitempty"`
	Max   *float64 `json:"max,omitempty"`
	// Source is absent for Cloud Monitoring.
	Source string        `json:"source,omitempty"`
	Points []MetricPoint `json:"points"`
	// Why says why the newest point has no value.
	Why string `json:"why,omitempty"`
}

// MetricPoint is the value for the new VMs and for the old at one moment. Early is set if it came too soon in a soak to count.
type MetricPoint struct {
	Time  time.Time `json:"time"`
	New   *float64  `json:"new,omitempty"`
	Old   *float64  `json:"old,omitempty"`
	Early bool      `json:"early,omitempty"`
}

func metricsOf(r *job.Rollout) []Metric {
	return each(r.Metrics, func(gate job.MetricGate) Metric {
		measured := r.Measured[gate.Name]
		return Metric{Name: gate.Name, Query: string(gate.Query), Min: gate.Min, Max: gate.Max, Source: gate.Source, Why: measured.Why,
			Points: each(measured.Points, func(p job.MetricPoint) MetricPoint {
				return MetricPoint{Time: p.At.Add(-gate.Lag()).UTC(), New: p.New, Old: p.Old, Early: p.Early}
			})}
	})
}
