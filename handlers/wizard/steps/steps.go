// Package steps declares the wizard: which steps a plan has, and the fields of each.
//
// Building a step reads nothing but the plan, so every step can be built for every request. Choices that come from the
// project are fetched later, and only for the step that is drawn.
package steps

import (
	"net/url"

	"drover/internal/plan"
	"drover/provision/lookup"
	"drover/provision/request"
	"drover/views/wizard/form"
)

// Env is what the steps are built from.
type Env struct {
	// Plan is the draft as stated. A page reads it hundreds of times, so it should be frozen.
	Plan   *plan.Plan
	Memory *form.Memory
	// Saved is set when the draft edits a saved plan, whose key must then stay as it is. Only a group's location may
	// change, and Moved is set while it has.
	Saved, Moved    bool
	Projects, Hooks []string
	// MetricsSources are the names that a metric gate may give.
	MetricsSources []string

	// The rest is needed only to look up choices.
	Cloud    *lookup.Cache
	Resolved *plan.Plan
	// Facts gain the images that are looked up, so that those can be tried.
	Facts *plan.Facts
	// Metrics holds the present value of each metric gate.
	Metrics []request.MetricTrial
	// Query holds the filters of a table.
	Query url.Values
}

// Step is one page of the wizard, filled from a plan.
type Step struct {
	// Slug is the step's part of the URL.
	Slug, Title, Lead string
	Form              *form.Group
}

// The first step, and the last, which has no form of its own.
const (
	First  = "basics"
	Review = "review"
)

// all holds every step. Kinds whose fields differ have an entry each, under one slug.
var all = []struct {
	slug, title, lead string
	applies           func(*plan.Plan) bool
	items             func(*Env) []form.Item
}{
	{First, "Basics", "What to make, and where.", func(*plan.Plan) bool { return true }, (*Env).basics},

	{"machine", "Machine", "The size of each VM, and the terms it runs on.", describesVMs, (*Env).machine},
	{"confidential", "Confidential computing", "Protect memory while it is in use, and check how each VM boots.", describesVMs, (*Env).confidential},
	{"disks", "Disks", "What each VM boots from, and where it keeps data.", describesVMs, (*Env).disks},
	{"network", "Network", "How each VM reaches others, and is reached.", describesVMs, (*Env).network},
	{"identity", "Identity and start-up", "Who each VM acts as, and what it does when it boots.", describesVMs, (*Env).identity},
	{"scale", "Scale and health", "How many VMs run, how a sick one is found, and how a change reaches them.", isGroup, (*Env).scale},
	{"schedules", "Schedules", "When disks are backed up, and when the VM runs.", hasSchedules, (*Env).schedules},

	{"machine", "Machine", "The size of each node, and the terms it runs on.", isPool, (*Env).nodeMachine},
	{"confidential", "Confidential computing", "Protect memory while it is in use, and keep workloads apart.", isPool, (*Env).nodeProtection},
	{"disks", "Disks", "What each node boots from, and its scratch space.", isPool, (*Env).nodeDisks},
	{"network", "Network", "Nodes join their cluster's network.", isPool, (*Env).nodeNetwork},
	{"identity", "Identity", "Who nodes and pods act as.", isPool, (*Env).nodeIdentity},
	{"kubernetes", "Kubernetes", "Which pods come to these nodes, and how they are run.", isPool, (*Env).kubernetes},
	{"scale", "Scale and upgrades", "How many nodes run, and how they are kept up to date.", isPool, (*Env).poolScale},
}

// Build returns the steps that the plan has, in order, without the review.
func Build(env *Env) []Step {
	var steps []Step
	for _, step := range all {
		if step.applies(env.Plan) {
			steps = append(steps, Step{Slug: step.slug, Title: step.title, Lead: step.lead, Form: env.filled(step.items(env))})
		}
	}
	return steps
}

// Builder returns what builds one step's form for any plan. The form is empty for a plan that lacks the step.
func Builder(env Env, slug string) func(*plan.Plan) *form.Group {
	return func(p *plan.Plan) *form.Group {
		env := env
		env.Plan = p.Frozen()
		for _, step := range all {
			if step.slug == slug && step.applies(p) {
				return env.filled(step.items(&env))
			}
		}
		return &form.Group{}
	}
}

func (e *Env) filled(items []form.Item) *form.Group {
	group := &form.Group{Items: items}
	group.Fill(e.Plan, e.Memory)
	return group
}

func isGroup(p *plan.Plan) bool { return p.Kind == plan.KindGroup }
func isVM(p *plan.Plan) bool    { return p.Kind == plan.KindVM }
func isPool(p *plan.Plan) bool  { return p.Kind == plan.KindNodePool }

// describesVMs is false for a group that names a template which the plan does not own.
func describesVMs(p *plan.Plan) bool {
	return !isPool(p) && (p.Instance != nil || p.Group.GetInstanceTemplate() == "")
}

func hasSchedules(p *plan.Plan) bool {
	return isVM(p) || describesVMs(p) && len(p.ResourcePolicies) > 0
}
