package request

import (
	"context"
	"fmt"
	"slices"

	"drover/internal/access"
	"drover/internal/plan"
	"drover/internal/plan/check"
)

// Checked is a plan as it would be sent to Google, with what is wrong in it.
type Checked struct {
	Resolved *plan.Plan
	Derived  []plan.Derivation
	Findings plan.Findings
	Facts    *plan.Facts
	// Metrics holds the present value of each metric gate, for an operator.
	Metrics []MetricTrial
}

// Check resolves and checks a plan, which may be half filled in, against cached look-ups. It changes nothing.
func (e *Env) Check(ctx context.Context, actor access.Actor, stated *plan.Plan) (*Checked, error) {
	if err := actor.Need(access.Viewer, stated.Project); err != nil {
		return nil, err
	}
	history, err := e.historyOf(ctx, stated.Key())
	if err != nil {
		return nil, err
	}
	facts := e.Facts(ctx, stated, history.pins())
	facts.Running = history.running()
	resolved, derived := plan.Resolve(stated, facts)
	forbidden, err := e.forbidden(ctx, actor, resolved, facts)
	if err != nil {
		return nil, err
	}
	findings := append(e.Findings(stated, facts), stated.Locate(forbidden)...)
	trials := e.presentValues(ctx, actor, stated, findings)
	return &Checked{Resolved: resolved, Derived: derived, Findings: append(findings, trialFindings(stated, trials)...), Facts: facts, Metrics: trials}, nil
}

// Facts looks up what a plan's checks need. It asks Google nothing about a project that the server was not given.
func (e *Env) Facts(ctx context.Context, stated *plan.Plan, pins map[plan.Link]plan.Link) *plan.Facts {
	facts := &plan.Facts{Pins: pins}
	if slices.Contains(e.Projects, stated.Project) {
		facts = e.Lookup.Facts(ctx, stated, pins)
	}
	facts.Prices = e.Fleet.Prices().List
	return facts
}

// Findings adds what only this server knows to the plan's own findings.
func (e *Env) Findings(stated *plan.Plan, facts *plan.Facts) plan.Findings {
	var own plan.Findings
	if stated.Project != "" && !slices.Contains(e.Projects, stated.Project) {
		facts = nil
		own = append(own, plan.Finding{Rule: "server.project", Severity: plan.Error, Field: "project",
			Message: fmt.Sprintf("This server works in %s. Start it with --project for any other.", plan.Either(e.Projects))})
	}
	for _, hook := range [][2]string{{"rollout.drainHook", stated.Rollout.DrainHook}, {"rollout.checkHook", stated.Rollout.CheckHook}} {
		if hook[1] != "" && !slices.Contains(e.Hooks, hook[1]) {
			own = append(own, plan.Finding{Rule: "server.hook", Severity: plan.Error, Field: hook[0],
				Message: fmt.Sprintf("This server has no hook named %s. Its owner defines hooks with --hook.", plan.Quote(hook[1]))})
		}
	}
	own = append(own, e.unknownSources(stated)...)
	return append(stated.Locate(own), check.Check(stated, facts)...)
}
