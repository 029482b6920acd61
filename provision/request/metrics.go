package request

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"drover/internal/access"
	"drover/internal/parallel"
	"drover/internal/plan"
	"drover/internal/promql"
	"drover/provision/lookup"
)

// trialWait is how long a check or a preview waits for the sources of a plan's metric gates.
const trialWait = 3 * time.Second

// MetricTrial is what a gate's source says of its query now.
type MetricTrial struct {
	// Asked is false for a gate that has an error already.
	Asked bool
	// Value is nil if there is no data, or Err is set.
	Value *float64
	Err   error
	// VMs is how many the query was asked about.
	VMs int
}

func metricPath(index int) string { return plan.Item("rollout.metrics", index) }

func (e *Env) unknownSources(stated *plan.Plan) (findings plan.Findings) {
	for i, gate := range stated.Rollout.Metrics {
		if gate.Source != "" && !slices.Contains(e.Metrics.Names(), gate.Source) {
			findings = append(findings, plan.Finding{Rule: "server.metrics-source", Severity: plan.Error, Field: metricPath(i) + ".source",
				Message: fmt.Sprintf("This server has no metrics source named %s. Its owner defines sources with --metrics-source. "+
					"Without a source, a gate asks Cloud Monitoring.", plan.Quote(gate.Source))})
		}
	}
	return findings
}

// presentValues asks each gate's query about the VMs that the plan's group has now. A query can read whatever its source
// holds, so only an operator's is asked.
func (e *Env) presentValues(ctx context.Context, actor access.Actor, stated *plan.Plan, findings plan.Findings) []MetricTrial {
	if len(stated.Rollout.Metrics) == 0 || !actor.Is(access.Operator, stated.Project) {
		return nil
	}
	names := plan.QueryNames{Group: stated.Key().Group()}
	if stored, err := e.Store.PlanByKey(ctx, stated.Key()); err == nil && stored.Owns && !stored.Link.IsZero() {
		names.Group = stored.Link
		waiting, cancel := lookup.Bounded(ctx)
		defer cancel()
		if group := e.Fleet.GroupStatus(waiting, stored.Link).Group; group != nil {
			for _, vm := range group.VMs {
				names.NewVMs = append(names.NewVMs, vm.Link.Name)
			}
		}
	}
	names.OldVMs = names.NewVMs
	return e.tryMetrics(ctx, stated, findings, names)
}

// tryMetrics asks the query of each gate that the findings have no error about.
func (e *Env) tryMetrics(ctx context.Context, stated *plan.Plan, findings plan.Findings, names plan.QueryNames) []MetricTrial {
	if !slices.Contains(e.Projects, stated.Project) {
		return nil
	}
	waiting, stop := lookup.Bounded(ctx)
	defer stop()
	waiting, cancel := context.WithTimeout(waiting, trialWait)
	defer cancel()
	trials := make([]MetricTrial, len(stated.Rollout.Metrics))
	var queries parallel.WaitGroup
	for i, gate := range stated.Rollout.Metrics[:min(len(trials), plan.MostMetricGates)] {
		if slices.ContainsFunc(findings, func(f plan.Finding) bool { return f.Severity == plan.Error && keepsFromAsking(f.Field, i) }) {
			continue
		}
		queries.Go(func() {
			values, err := e.Metrics.Recent(waiting, gate.Source, stated.Project, gate.Query.Fill(names), gate.Lag())
			if err != nil && errors.Is(err, waiting.Err()) {
				err = fmt.Errorf("%s has not answered yet", gate.SourceLabel())
			}
			trials[i] = MetricTrial{Asked: true, Value: gate.Worst(values), Err: err, VMs: len(names.NewVMs)}
		})
	}
	queries.Wait()
	return trials
}

// keepsFromAsking is false for a gate's name and bounds, which a person may want to choose by its value.
func keepsFromAsking(field string, index int) bool {
	key, ofGate := strings.CutPrefix(field, metricPath(index)+".")
	return ofGate && (key == "query" || key == "source" || key == "delay")
}

// trialFindings refuses a query that its source refuses, and warns of a source that cannot be asked.
func trialFindings(stated *plan.Plan, trials []MetricTrial) (findings plan.Findings) {
	for i, trial := range trials {
		if trial.Err == nil {
			continue
		}
		finding := plan.Finding{Rule: "server.metric-query", Severity: plan.Error, Field: metricPath(i) + ".query", Message: plan.Capitalize(trial.Err.Error()) + "."}
		if _, refused := errors.AsType[promql.QueryError](trial.Err); !refused {
			finding.Severity, finding.Message = plan.Warning, "No step of a rollout passes while this gate has no value. "+finding.Message
		}
		findings = append(findings, finding)
	}
	return stated.Locate(findings)
}
