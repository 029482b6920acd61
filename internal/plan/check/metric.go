package check

import (
	"cmp"
	"slices"
	"strings"

	"drover/internal/collect"
	"drover/internal/plan"
)

const docBalancerMetrics = "https://docs.cloud.google.com/load-balancing/docs/https/https-logging-monitoring"

func metricRules() []Rule {
	return []Rule{
		refuse("metric-gate", (*checker).metricGates, "", "A plan has at most 10 metric gates, each with a name of its own and a bound that a value can meet.").firm(),
		refuse("metric-query", (*checker).metricQueries, "", "A gate has a query, whose placeholders are known and stand inside quotes.").firm(),
		warn("metric-canary", (*checker).metricCanaries, docBalancerMetrics, "A gate can tell the new VMs from the old. One on a load balancer's metrics needs `mode: replace` for that."),
		warn("metric-soak", (*checker).metricSoak, "", "The rollout has soaks, and a stated soak is long enough for its gates' data."),
	}
}

func metricField(index int, key string) string {
	return plan.Item("rollout.metrics", index) + "." + key
}

func (c *checker) metricGates() {
	if len(c.Rollout.Metrics) > plan.MostMetricGates {
		c.at(plan.Item("rollout.metrics", plan.MostMetricGates), "A plan has at most %d metric gates.", plan.MostMetricGates)
	}
	names := seen[string]{}
	for i, gate := range c.Rollout.Metrics {
		switch {
		case gate.Name == "":
			c.at(metricField(i, "name"), "Name the gate, for the job's log and its chart.")
		case names.again(gate.Name):
			c.at(metricField(i, "name"), "An earlier gate is also called %s.", plan.Quote(gate.Name))
		default:
			c.dnsName(metricField(i, "name"), gate.Name, 63, "A gate's name")
		}
		if gate.Min == nil && gate.Max == nil {
			c.at(metricField(i, "max"), "Give the gate a max, a min or both.")
		}
		if gate.Min != nil && gate.Max != nil && *gate.Min > *gate.Max {
			c.at(metricField(i, "min"), "The min is above the max, so no value could pass.").remove()
		}
		if gate.Lag() < 0 {
			c.at(metricField(i, "delay"), "The delay cannot be negative.").remove()
		}
	}
}

func (c *checker) metricQueries() {
	known := collect.Map(plan.Placeholders, plan.Placeholder.String)
	for i, gate := range c.Rollout.Metrics {
		field, code := metricField(i, "query"), gate.Query.Code()
		switch {
		case strings.TrimSpace(code) == "":
			c.at(field, "Write the gate's query, in PromQL.")
		case strings.ContainsAny(code, "\"'`"):
			c.at(field, "A quote in the query is never closed.")
		case strings.Contains(code, "{{"):
			c.at(field, `A placeholder stands inside a label's quotes, as in vm=~"%s".`, plan.NewVMs)
		}
		for _, use := range gate.Query.Placeholders() {
			if !slices.Contains(plan.Placeholders, use.Placeholder) {
				c.at(field, "%s is not a placeholder. Use %s.", plan.Quote(use.Placeholder.String()), plan.Either(known))
			} else if !use.AsPattern && (use.Placeholder == plan.NewVMs || use.Placeholder == plan.OldVMs) {
				c.at(field, "%s stands for several names, so match it with =~ and not with =.", use.Placeholder)
			}
		}
	}
}

func (c *checker) metricCanaries() {
	replacing := c.Rollout.Mode == plan.ModeReplace || c.Replaces != ""
	for i, gate := range c.Rollout.Metrics {
		field := metricField(i, "query")
		ofBalancer := strings.Contains(string(gate.Query), "loadbalancing_googleapis_com:")
		switch {
		case gate.Query == "", gate.Query.Uses(plan.NewVMs) && !ofBalancer, gate.Query.Uses(plan.GroupName) && replacing:
		case ofBalancer && !replacing:
			found := c.at(field, "A load balancer's metrics stop at the group, so the old VMs would hide the faults of the first new ones. "+
				"This gate needs the rollout mode replace, which gives the new VMs a group of their own.")
			if !c.Stateful() {
				found.fix("Use the mode replace", set("rollout.mode", string(plan.ModeReplace)))
			}
		case replacing:
			c.at(field, "The query has neither %s nor %s, so it judges the old group together with the new.", plan.GroupName, plan.NewVMs)
		default:
			c.at(field, "The query does not have %s, so it judges the old VMs together with the new.", plan.NewVMs)
		}
	}
}

func (c *checker) metricSoak() {
	if c.Rollout.Mode == plan.ModeStage {
		c.at("rollout.mode", "The mode stage moves no VM, so the metric gates are never asked.").remove()
		return
	}
	slowest := slices.MaxFunc(c.Rollout.Metrics, func(a, b plan.MetricGate) int { return cmp.Compare(a.LeastSoak(true), b.LeastSoak(true)) })
	if soak := c.stated.Rollout.Soak; soak != nil && *soak >= 0 && *soak < slowest.LeastSoak(true) {
		least := plan.FormatDuration(slowest.LeastSoak(true))
		c.at("rollout.soak", "Each step will soak for %s, which is how long gate %s takes to have data.", least, plan.Quote(slowest.Name)).use(least)
	}
}
