package steps

import (
	"fmt"
	"slices"

	"drover/internal/collect"
	"drover/internal/job"
	"drover/internal/plan"
)

// Builder collects the steps and findings of a preview.
type Builder struct {
	Input
	Support
	// Subject is the group, VM or pool that the plan stands for.
	Subject     plan.Link
	Replacement *job.Replacement
	Title       string
	Steps       []job.Step
	Impact      *job.Impact
	Effect      *job.Effect
	Keeps       []string
	Findings    plan.Findings
	// Drift is how the cloud differs from the ledger now.
	Drift Drift
	// Behind says which VMs stay on another version.
	Behind string
	// NewAccount is the address of a service account that the steps create.
	NewAccount string
}

// NewBuilder returns a builder with no steps.
func NewBuilder(in Input) *Builder {
	return &Builder{Input: in, Support: supportOf(in.Plan), Subject: in.Ledger.Subject(in.Plan.Key())}
}

// Preview returns what has been collected. With an error among the findings it has no steps.
func (b *Builder) Preview() *job.Preview {
	preview := &job.Preview{Title: b.Title, Key: b.Plan.Key(), Subject: b.Subject, Findings: b.Findings}
	if b.Previous != nil {
		staying := b.Drift.Untouched(plan.Diff(b.Previous, b.Plan))
		staying = collect.Minus(staying, slices.Concat(staying.In(b.Restores), staying.EndedBy(b.Steps)))
		preview.Drift, preview.Behind = staying.Changes(), b.Behind
		preview.Before, preview.After = b.Drift.Over(b.Previous), staying.Over(b.Plan)
	}
	if !b.Findings.HasErrors() {
		preview.Steps, preview.Impact, preview.Effect, preview.Keeps = b.Steps, b.Impact, b.Effect, b.Keeps
		preview.Replacement = b.Replacement
	}
	return preview
}

// Add appends a step that follows others, and returns its number. 0 stands for a step that was not needed.
func (b *Builder) Add(step job.Step, after ...int) int {
	step.Number, step.State = len(b.Steps)+1, job.StepWaiting
	for _, number := range after {
		if number != 0 && !slices.Contains(step.Needs, number) {
			step.Needs = append(step.Needs, number)
		}
	}
	b.Steps = append(b.Steps, step)
	return step.Number
}

// Ends returns the steps so far that no other follows.
func (b *Builder) Ends() []int {
	var ends []int
	for _, step := range b.Steps {
		ends = append(collect.Minus(ends, step.Needs), step.Number)
	}
	return ends
}

// Refuse adds an error to the findings.
func (b *Builder) Refuse(rule, field, format string, args ...any) {
	b.Findings = append(b.Findings, plan.Finding{Rule: rule, Severity: plan.Error, Field: field, Message: fmt.Sprintf(format, args...)})
}

// Warn adds a warning to the findings.
func (b *Builder) Warn(rule, field, format string, args ...any) {
	b.Findings = append(b.Findings, Warning(rule, field, format, args...))
}

// Warned reports whether the findings have a rule already.
func (b *Builder) Warned(rule string) bool {
	return slices.ContainsFunc(b.Findings, func(finding plan.Finding) bool { return finding.Rule == rule })
}

// Warning returns a finding that stands in nothing's way.
func Warning(rule, field, format string, args ...any) plan.Finding {
	return plan.Finding{Rule: rule, Severity: plan.Warning, Field: field, Message: fmt.Sprintf(format, args...)}
}

// Creates reports whether one of the steps so far creates a resource.
func (b *Builder) Creates(link plan.Link) bool { return Inserts(b.Steps, link) }

// Inserts reports whether one of some steps creates a resource.
func Inserts(steps []job.Step, link plan.Link) bool {
	return slices.ContainsFunc(steps, func(step job.Step) bool {
		return step.Call != nil && step.Call.Verb == job.Insert && step.Call.Target == link
	})
}
