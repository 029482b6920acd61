package steps

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"drover/internal/collect"
	"drover/internal/plan"
	"drover/views"
	"drover/views/wizard/form"
)

const metricsPath = "rollout.metrics"

func (e *Env) metricGates() form.Item {
	var adders []*form.Action
	for _, ready := range plan.ReadyGates() {
		adders = append(adders, gateAdder("Gate on "+ready.Title, ready.MetricGate))
	}
	adders = append(adders, gateAdder("Gate on your own query", plan.MetricGate{Name: "metric"}))
	return section("Metric gates", "A version can pass its health checks and still serve errors. A step passes only while each metric stays within its bounds.",
		e.list(metricsPath, e.metricGate, adders...))
}

func gateAdder(label string, gate plan.MetricGate) *form.Action {
	return &form.Action{Name: "add:" + metricsPath + ":" + gate.Name, Label: label, Do: func(p *plan.Plan) error {
		named := gate
		named.Name = views.FreeName(gate.Name, collect.Map(p.Rollout.Metrics, func(g plan.MetricGate) string { return g.Name }))
		element, err := json.Marshal(named)
		return cmp.Or(err, p.Set(plan.Item(metricsPath, len(p.Rollout.Metrics)), string(element)))
	}}
}

func (e *Env) metricGate(index int, path string) *form.Group {
	gate := e.Plan.Rollout.Metrics[index]
	source := &form.Field{Path: path + ".source", Label: "Source", Control: form.Select, Choices: options([]form.Choice{{Label: "Cloud Monitoring"}}, e.MetricsSources)}
	result := card(path, fmt.Sprintf("Metric gate %d", index+1),
		row(code(path+".name", "Name", ""), source),
		&form.Field{Path: path + ".query", Label: "Query", Control: form.Lines, Tall: true, Example: `sum(rate(http_errors_total{vm=~"{{new_vms}}"}[2m]))`,
			Hint: "PromQL. Inside quotes, Drover fills in {{new_vms}}, {{old_vms}}, {{group}}, {{location}} and {{project}}."},
		form.When(e.presentValue(index, gate) != "", form.Note(e.presentValue(index, gate))),
		row(code(path+".max", "Highest value that passes", ""), code(path+".min", "Lowest value that passes (optional)", "")),
		&form.Field{Path: path + ".delay", Label: "Delay (optional)", Example: plan.FormatDuration(plan.MetricGate{Source: gate.Source}.Lag()), Hint: delayHint(gate)},
	)
	ready := plan.ReadyGates()
	if i := slices.IndexFunc(ready, func(r plan.ReadyGate) bool { return r.Query == gate.Query }); i >= 0 {
		result.Hint = ready[i].About
	}
	return result
}

func delayHint(gate plan.MetricGate) string {
	hint := "How long the source takes to show a sample."
	if least := gate.LeastSoak(true); least > 0 {
		hint += " With this gate, each step soaks for at least " + plan.FormatDuration(least) + "."
	}
	return hint
}

// presentValue says what a gate's query gives now. A source that fails is a finding at the query instead.
func (e *Env) presentValue(index int, gate plan.MetricGate) string {
	if index >= len(e.Metrics) || !e.Metrics[index].Asked || e.Metrics[index].Err != nil {
		return ""
	}
	trial := e.Metrics[index]
	switch {
	case trial.Value == nil && trial.VMs == 0:
		return "Present value: none, since the group has no VMs yet. " + plan.Capitalize(gate.SourceLabel()) + " takes the query."
	case trial.Value == nil:
		return "Present value: none. " + plan.Capitalize(gate.SourceLabel()) + " has no data for this query, and no step passes without data."
	case !gate.Admits(*trial.Value):
		return "Present value: " + plan.FormatMetric(*trial.Value) + ", which is out of bounds already and would fail a step."
	default:
		return "Present value: " + plan.FormatMetric(*trial.Value) + "."
	}
}
