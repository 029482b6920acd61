// Package decide turns a plan, its ledger and what is in the cloud into steps, each with a reason. It does no I/O.
//
// A change is the difference between the plan and what the ledger says was last applied, never between the plan and
// the cloud: what others have changed stays as they left it.
package decide

import (
	"fmt"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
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
	// Found holds those of Interests that exist, and Live what Google says of them.
	Found map[plan.Link]job.Identity
	Live  map[plan.Link]proto.Message
	// UpgradeUnfinished is set while the last upgrade of a node pool is running, or was cancelled or failed. The pool may
	// then show settings that some of its nodes lack.
	UpgradeUnfinished bool
	// Group is nil unless a group has the plan's name. Autoscaler is the one that scales it, whoever made it.
	Group      *fleet.Group
	Autoscaler *computepb.Autoscaler
	// Templates holds the templates of TemplatesInUse that still exist.
	Templates map[plan.Link]*computepb.InstanceProperties
	// Services are the project's backend services.
	Services []*computepb.BackendService
	// Users maps a template or health check to the other groups that use it.
	Users map[plan.Link][]plan.Link
}

// Interests lists the resources whose existence a decision to apply depends on.
func (in Input) Interests() []plan.Link {
	wanted := append(in.support(), in.Template(), in.healthCheck(), in.standInCheck(), in.autoscaler())
	switch key := in.Plan.Key(); key.Kind {
	case plan.KindVM:
		wanted = append(wanted, key.VM())
	case plan.KindNodePool:
		wanted = append(wanted, key.Pool())
	}
	for _, line := range in.Ledger {
		if slices.Contains(supporting, line.Link.Collection) {
			wanted = append(wanted, line.Link)
		}
	}
	var links []plan.Link
	for _, link := range wanted {
		if !link.IsZero() && !slices.Contains(links, link) {
			links = append(links, link)
		}
	}
	return links
}

// backends returns the backend services that use the group.
func (in Input) backends() []*computepb.BackendService {
	return fleet.ServicesOf(in.Group.Link, in.Services)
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
		b.applyTemplate()
	case plan.KindVM:
		b.applyVM()
	case plan.KindNodePool:
		b.applyPool()
	}
	preview := b.result()
	if in.Plan.Kind == plan.KindTemplate {
		preview.Template = in.Template()
	}
	return preview
}

// builder collects a preview.
type builder struct {
	Input
	Title    string
	Steps    []job.Step
	Impact   *job.Impact
	Effect   *job.Effect
	Keeps    []string
	Findings plan.Findings
	// newAccount is the address of a service account that the steps create.
	newAccount string
}

func (b *builder) result() *job.Preview {
	preview := &job.Preview{Title: b.Title, Key: b.Plan.Key(), Findings: b.Findings}
	if !b.Findings.HasErrors() {
		preview.Steps, preview.Impact, preview.Effect, preview.Keeps = b.Steps, b.Impact, b.Effect, b.Keeps
	}
	return preview
}

// add appends a step that follows others, and returns its number. 0 stands for a step that was not needed.
func (b *builder) add(step job.Step, after ...int) int {
	step.Number, step.State = len(b.Steps)+1, job.StepWaiting
	for _, number := range after {
		if number != 0 && !slices.Contains(step.Needs, number) {
			step.Needs = append(step.Needs, number)
		}
	}
	b.Steps = append(b.Steps, step)
	return step.Number
}

// all returns the steps so far that no other follows.
func (b *builder) all() []int {
	var ends []int
	for _, step := range b.Steps {
		ends = append(minus(ends, step.Needs), step.Number)
	}
	return ends
}

func (b *builder) refuse(rule, field, format string, args ...any) {
	b.Findings = append(b.Findings, plan.Finding{Rule: rule, Severity: plan.Error, Field: field, Message: fmt.Sprintf(format, args...)})
}

func (b *builder) warn(rule, field, format string, args ...any) {
	b.Findings = append(b.Findings, warning(rule, field, format, args...))
}

func warning(rule, field, format string, args ...any) plan.Finding {
	return plan.Finding{Rule: rule, Severity: plan.Warning, Field: field, Message: fmt.Sprintf(format, args...)}
}

var nouns = map[plan.Collection]string{
	plan.Templates: "template", plan.HealthChecks: "health check", plan.Groups: "group", plan.Autoscalers: "autoscaler",
	plan.Instances: "VM", plan.InstanceGroups: "instance group", plan.Disks: "disk", plan.ResourcePolicies: "policy",
	plan.NodePools: "node pool", plan.ServiceAccounts: "service account", plan.BackendServices: "backend service",
}

// Name says what a resource is and what it is called: "group web".
func Name(link plan.Link) string { return nouns[link.Collection] + " " + link.Name }
