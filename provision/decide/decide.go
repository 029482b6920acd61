// Package decide turns a plan, its ledger and what is in the cloud into steps, each with a reason. It does no I/O.
//
// A change is the difference between the plan and what the ledger says was last applied, never between the plan and
// the cloud: what others have changed stays as they left it.
package decide

import (
	"fmt"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/rollout"
)

// Input is all that a decision rests on.
type Input struct {
	// Plan is resolved.
	Plan   *plan.Plan
	Ledger job.Ledger
	// Hold is what an unfinished rollout has yet to put back, or nil.
	Hold *job.Hold
	Observed
}

// Observed is what was read from the cloud.
type Observed struct {
	// Found holds those of Interests that exist.
	Found map[plan.Link]job.Identity
	// Group is nil unless a group has the plan's name. Autoscaler is the one that scales it, whoever made it.
	Group      *fleet.Group
	Autoscaler *computepb.Autoscaler
	// Templates holds the templates of TemplatesInUse that still exist.
	Templates map[plan.Link]*computepb.InstanceProperties
	// Backends are the backend services that use the group, and Reports what they say of its VMs.
	Backends []plan.Link
	Reports  rollout.Reports
	// Users maps a template or health check to the other groups that use it.
	Users map[plan.Link][]plan.Link
}

// Interests lists the resources whose existence a decision to apply depends on.
func (in Input) Interests() []plan.Link {
	var links []plan.Link
	for _, link := range []plan.Link{in.Template(), in.healthCheck(), in.autoscaler()} {
		if !link.IsZero() {
			links = append(links, link)
		}
	}
	return links
}

// owns reports whether the resource exists and is the one in the ledger.
func (in Input) owns(link plan.Link) bool {
	found, exists := in.Found[link]
	line := in.Ledger.Find(link)
	return exists && line != nil && line.Is(found)
}

// Apply lists the steps that put the plan in place. With an error among the findings there are none.
func Apply(in Input) *job.Preview {
	b := &builder{Input: in}
	switch in.Plan.Kind {
	case plan.KindGroup:
		b.applyGroup()
	case plan.KindTemplate:
		b.Title = "Create template " + in.Plan.Name
		b.ensureTemplate()
	default:
		b.refuse("apply.kind", "kind", "Drover checks plans of kind %s, but applies only groups and templates.", in.Plan.Kind)
	}
	return b.result()
}

// builder collects a preview.
type builder struct {
	Input
	Title    string
	Steps    []job.Step
	Impact   *job.Impact
	Keeps    []string
	Findings plan.Findings
}

func (b *builder) result() *job.Preview {
	preview := &job.Preview{Title: b.Title, Key: b.Plan.Key(), Findings: b.Findings}
	if !b.Findings.HasErrors() {
		preview.Steps, preview.Impact, preview.Keeps = b.Steps, b.Impact, b.Keeps
	}
	return preview
}

// add appends a step that follows others, and returns its number. 0 stands for a step that was not needed.
func (b *builder) add(step job.Step, after ...int) int {
	step.Number, step.State = len(b.Steps)+1, job.StepWaiting
	for _, number := range after {
		if number != 0 {
			step.Needs = append(step.Needs, number)
		}
	}
	b.Steps = append(b.Steps, step)
	return step.Number
}

func (b *builder) refuse(rule, field, format string, args ...any) {
	b.Findings = append(b.Findings, plan.Finding{Rule: rule, Severity: plan.Error, Field: field, Message: fmt.Sprintf(format, args...)})
}

func (b *builder) warn(rule, field, format string, args ...any) {
	b.Findings = append(b.Findings, plan.Finding{Rule: rule, Severity: plan.Warning, Field: field, Message: fmt.Sprintf(format, args...)})
}

var nouns = map[plan.Collection]string{
	plan.Templates: "template", plan.HealthChecks: "health check", plan.Groups: "group", plan.Autoscalers: "autoscaler",
}

// Name says what a resource is and what it is called: "group web".
func Name(link plan.Link) string { return nouns[link.Collection] + " " + link.Name }

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
