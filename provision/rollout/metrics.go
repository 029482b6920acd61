package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
)

// A metric gate judges a step's new VMs together, while they soak. Only a value can fail the step, and only a value from
// the end of the soak can pass it. Without one the step waits, and then pauses.

const (
	// A source is asked four times in a soak, within these limits. Cloud Monitoring has nothing new for a minute.
	shortestMetricGap = time.Second
	longestMetricGap  = 10 * time.Second
	monitoringGap     = 30 * time.Second
	mostPoints        = 120
)

// gateOnMetrics gives a rollout its metric gates, and a soak that is long enough for their data.
func gateOnMetrics(r *job.Rollout, gates []plan.MetricGate) {
	namesAreNew := r.Surge > 0 || r.Growth != nil
	for _, gate := range gates {
		r.Metrics = append(r.Metrics, job.MetricGate{MetricGate: gate, CountsAfter: gate.LeastSoak(namesAreNew)})
		r.Soak = max(r.Soak, gate.LeastSoak(namesAreNew))
	}
}

// DescribeMetrics adds a rollout's metric gates to its preview. The soak is the plan's own.
func DescribeMetrics(impact *job.Impact, r *job.Rollout, soak time.Duration) {
	for _, gate := range r.Metrics {
		impact.Gates = append(impact.Gates, fmt.Sprintf("Metric %s, %s", gate.Name, gate.Bounds()))
		if r.Soak > soak && gate.CountsAfter == r.Soak {
			impact.Notes = append(impact.Notes, fmt.Sprintf("Each step soaks for %s instead of %s, which is how long metric %s takes to show the new VMs alone.",
				span(r.Soak), span(soak), gate.Name))
			soak = r.Soak
		}
	}
}

// MetricQuestion is a gate's query with its names filled in.
type MetricQuestion struct {
	Gate job.MetricGate
	// New is empty if the query cannot be asked. Old is the same query about the old VMs, or empty if there is none.
	New, Old string
}

// MetricAnswer is what a gate's source said.
type MetricAnswer struct {
	Gate string
	// AskedAt is the moment from which the gate's lag was counted back.
	AskedAt  time.Time
	New, Old []float64
	// Err is why New is empty, unless the source simply had no data.
	Err error
}

// DueMetrics returns the gates whose sources should be asked now.
func DueMetrics(r *job.Rollout, now time.Time) (due []job.MetricGate) {
	if r.Phase != job.Soaking {
		return nil
	}
	for _, gate := range r.Metrics {
		gap := min(max(r.Soak/4, shortestMetricGap), longestMetricGap)
		if gate.Source == "" {
			gap = monitoringGap
		}
		last, verdictAt := r.Measured[gate.Name].Latest().At, verdictTime(r, gate)
		if now.Sub(last) >= gap || last.Before(verdictAt) && !now.Before(verdictAt) {
			due = append(due, gate)
		}
	}
	return due
}

// verdictTime is the earliest moment at which a gate's value can pass the step. Skipping a soak does not skip its data.
func verdictTime(r *job.Rollout, gate job.MetricGate) time.Time {
	stage := r.Stages[r.Stage]
	if stage.Skip {
		return stage.SoakFrom.Add(gate.CountsAfter)
	}
	return stage.SoakFrom.Add(r.Soak)
}

// QuestionOf fills in a gate's query. old is the reading of a growth's OldGroup, or nil.
func QuestionOf(r *job.Rollout, gate job.MetricGate, live, old *fleet.Group) MetricQuestion {
	all := vmsOf(live, nil)
	names := plan.QueryNames{Group: r.Group, NewVMs: namesOf(all.on(r.To)), OldVMs: namesOf(all.off(r.To))}
	if old != nil {
		names.OldVMs = namesOf(vmsOf(old, nil).members)
	}
	question := MetricQuestion{Gate: gate}
	comparesItself := gate.Query.Uses(plan.OldVMs)
	if len(names.NewVMs) > 0 && (!comparesItself || len(names.OldVMs) > 0) {
		question.New = gate.Query.Fill(names)
	}
	// The old VMs are asked about as if they were the new ones.
	asOld := gate.Query.Fill(plan.QueryNames{Group: cmp.Or(r.OldGroup, r.Group), NewVMs: names.OldVMs})
	if len(names.OldVMs) > 0 && !comparesItself && asOld != question.New {
		question.Old = asOld
	}
	return question
}

func namesOf(vms []fleet.VM) []string {
	names := make([]string, len(vms))
	for i, vm := range vms {
		names[i] = vm.Link.Name
	}
	return names
}

// watchMetrics records the look's answers, and reports whether the soak goes on.
func (m *machine) watchMetrics() bool {
	answers := m.Answers
	m.Answers = nil // a decision may come here twice
	var failure string
	for _, gate := range m.Metrics {
		i := slices.IndexFunc(answers, func(answer MetricAnswer) bool { return answer.Gate == gate.Name })
		if i < 0 {
			continue
		}
		point := m.record(gate, answers[i])
		if point.Early || point.New == nil || gate.Admits(*point.New) || failure != "" {
			continue
		}
		failure = fmt.Sprintf("Metric %s is %s, and must be %s.", gate.Name, plan.FormatMetric(*point.New), gate.Bounds())
		if point.Old != nil {
			failure += " For the old VMs it is " + plan.FormatMetric(*point.Old) + "."
		}
	}
	if failure != "" {
		m.fail(plan.Link{}, "%s", failure)
	}
	return failure == ""
}

func (m *machine) record(gate job.MetricGate, answer MetricAnswer) job.MetricPoint {
	point := job.MetricPoint{At: answer.AskedAt, New: gate.Worst(answer.New), Old: gate.Worst(answer.Old),
		Early: answer.AskedAt.Before(m.stage().SoakFrom.Add(gate.CountsAfter))}
	measured, why := m.Measured[gate.Name], ""
	switch {
	case answer.Err != nil:
		why = answer.Err.Error()
	case point.New == nil:
		why = gate.SourceLabel() + " has no data for the query"
	}
	if answer.Err != nil && why != measured.Why {
		m.say(job.Warning, "Metric %s has no value: %s.", gate.Name, why)
	}
	measured.Why, measured.Points = why, append(thinned(measured.Points), point)
	if m.Measured == nil {
		m.Measured = map[string]job.Measured{}
	}
	m.Measured[gate.Name] = measured
	return point
}

// thinned makes room for one more point, by dropping the one whose neighbours are closest in time.
func thinned(points []job.MetricPoint) []job.MetricPoint {
	if len(points) < mostPoints {
		return points
	}
	around := func(i int) time.Duration { return points[i+1].At.Sub(points[i-1].At) }
	closest := 1
	for i := 2; i < len(points)-1; i++ {
		if around(i) < around(closest) {
			closest = i
		}
	}
	return slices.Delete(points, closest, closest+1)
}

// metricsPass reports whether every gate has passed the step, now that the soak is over.
func (m *machine) metricsPass() bool {
	gates := slices.DeleteFunc(slices.Clone(m.Metrics), m.hasNothingToCompare)
	for _, gate := range gates {
		if !m.heardFrom(gate) {
			m.awaitMetric(gate)
			return false
		}
	}
	for _, gate := range m.Metrics {
		if m.hasNothingToCompare(gate) {
			m.say(job.Warning, "Metric %s compares with the old VMs, and none is left, so it does not judge this step.", gate.Name)
			continue
		}
		measured := m.Measured[gate.Name]
		measured.Passed = true
		m.Measured[gate.Name] = measured
		m.say(job.Info, "Metric %s is %s, and must be %s.", gate.Name, plan.FormatMetric(*measured.Latest().New), gate.Bounds())
	}
	return true
}

// hasNothingToCompare is true at the last step of an update in place, for a gate that has compared the versions before.
func (m *machine) hasNothingToCompare(gate job.MetricGate) bool {
	return m.Growth == nil && gate.Query.Uses(plan.OldVMs) && len(m.off(m.To)) == 0 && m.Measured[gate.Name].Passed
}

func (m *machine) heardFrom(gate job.MetricGate) bool {
	latest := m.Measured[gate.Name].Latest()
	return latest.New != nil && gate.Admits(*latest.New) && !latest.At.Before(verdictTime(m.Rollout, gate))
}

func (m *machine) awaitMetric(gate job.MetricGate) {
	measured, verdictAt := m.Measured[gate.Name], verdictTime(m.Rollout, gate)
	m.Status = fmt.Sprintf("Step %d: waiting for metric %s", m.Stage+1, gate.Name)
	if measured.Latest().At.Before(verdictAt) {
		return
	}
	m.Status += ": " + measured.Why
	if m.Now.Sub(m.stage().SoakFrom) > m.Soak+m.Deadline {
		m.pause("Metric %s has had no value for %s: %s.", gate.Name, span(m.Deadline), measured.Why)
	}
}
