package wizard

import (
	"net/http"
	"slices"
	"time"

	"drover/handlers"
	"drover/handlers/wizard/steps"
	"drover/internal/plan"
	"drover/internal/plan/check"
	"drover/internal/plan/cost"
	"drover/provision/lookup"
	"drover/provision/request"
	view "drover/views/wizard"
	"drover/views/wizard/form"
)

// checkedDraft is a draft with its steps built and checked, as one request sees it.
type checkedDraft struct {
	draft *draft
	env   *steps.Env
	steps []steps.Step

	findings plan.Findings
	// unplaced are the findings about fields that no step shows.
	unplaced plan.Findings
}

// How long a page waits for Google before it is drawn with what is known. The look-ups go on, for the next one.
const (
	openWait = 8 * time.Second
	saveWait = 2 * time.Second
	// previewWait is for the review after a save. That needs many answers, and none from the cache.
	previewWait = 5 * time.Second
	// stalledWait is for a Google that has already kept a page waiting in vain.
	stalledWait = 300 * time.Millisecond
)

// withLookupWait returns a request whose look-ups do not keep a person waiting long.
func withLookupWait(r *http.Request, lookups *lookup.Cache) *http.Request {
	wait := openWait
	switch {
	case handlers.IsReread(r):
		return r
	case lookups.Stalled():
		wait = stalledWait
	case r.Method == http.MethodPost:
		wait = saveWait
	}
	return r.WithContext(lookup.Within(r.Context(), wait))
}

// check resolves and checks a draft's plan, and builds its steps.
func (z *Wizard) check(r *http.Request, draft *draft) (*checkedDraft, error) {
	checked, err := z.service.Check(r.Context(), handlers.Actor(r), draft.Plan)
	if err != nil {
		return nil, err
	}
	c := &checkedDraft{draft: draft, env: z.env(r, draft), findings: checked.Findings}
	c.env.Resolved, c.env.Facts, c.env.Metrics = checked.Resolved, checked.Facts, checked.Metrics
	c.steps = steps.Build(c.env)
	for _, step := range c.steps {
		step.Form.Explain(checked.Derived)
	}
	if draft.PlanID == "" && draft.Plan.Name != "" {
		// Any other failure to read is left for the review, which cannot do without the answer.
		if _, err := z.service.PlanByKey(r.Context(), handlers.Actor(r), draft.Plan.Key()); err == nil {
			c.findings = append(c.findings, plan.Finding{Severity: plan.Error, Field: "name",
				Message: "There is already a plan called " + draft.Plan.Name + " here. Choose another name, or edit that plan."})
		}
	}
	return c, nil
}

// addPreviewErrors adds the errors that only a preview finds, such as a change that Google cannot make to an existing
// group. If the preview takes too long, they first appear on the review.
func (z *Wizard) addPreviewErrors(r *http.Request, c *checkedDraft) {
	if c.draft.PlanID == "" || c.findings.HasErrors() {
		return
	}
	ctx, cancel := lookup.Bounded(lookup.Repeated(r.Context()))
	defer cancel()
	preview, err := z.service.Preview(ctx, handlers.Actor(r), request.Apply{Change: c.draft.asChange()})
	if err != nil {
		return
	}
	for _, finding := range preview.Findings {
		if finding.Severity == plan.Error && finding.Field != "" {
			c.findings = append(c.findings, finding)
		}
	}
}

// place hands the findings to the fields that they concern.
func (c *checkedDraft) place() {
	forms := make([]*form.Group, len(c.steps))
	for i, step := range c.steps {
		forms[i] = step.Form
	}
	c.unplaced = form.Place(forms, c.findings)
	for _, step := range c.steps {
		if !c.draft.visited(step.Slug) {
			step.Form.SpareUnanswered()
		}
	}
}

func stepIndex(all []steps.Step, slug string) int {
	return slices.IndexFunc(all, func(step steps.Step) bool { return step.Slug == slug })
}

// page returns what every step shows. The review is the step after the last.
func (c *checkedDraft) page(current int) *view.Page {
	page := &view.Page{
		DraftID: c.draft.ID, Plan: c.env.Plan, Memory: c.draft.Form, Editing: c.draft.PlanID != "", Orphaned: c.draft.Orphaned, Current: current,
		Summary: summary(c.draft.Plan, c.env.Resolved, c.env.Facts), Bill: cost.Estimate(c.env.Resolved, c.env.Facts),
	}
	for i, step := range c.steps {
		page.Tabs = append(page.Tabs, view.Tab{Slug: step.Slug, Title: step.Title, Done: c.draft.visited(step.Slug), Faulty: step.Form.Faulty()})
		if i == current {
			continue
		}
		for _, problem := range step.Form.Problems() {
			page.Problems = append(page.Problems, view.Problem{Finding: problem.Finding,
				Where: step.Title + ": " + problem.Label, URL: c.link(step, current) + "#" + problem.ID})
		}
	}
	page.Tabs = append(page.Tabs, view.Tab{Slug: steps.Review, Title: "Review"})
	for _, finding := range c.unplaced {
		page.Problems = append(page.Problems, view.Problem{Finding: finding})
	}
	return page
}

// link leads to a step and, from the review, straight back again.
func (c *checkedDraft) link(to steps.Step, from int) string {
	if from == len(c.steps) {
		return view.StepURL(c.draft.ID, to.Slug) + "?" + view.ReturnName
	}
	return view.StepURL(c.draft.ID, to.Slug)
}

// try marks the step's options that do not fit, and returns the problems elsewhere that none of its answers causes.
func (c *checkedDraft) try(step steps.Step, problems []view.Problem) []view.Problem {
	elsewhere := make(plan.Findings, len(problems))
	for i, problem := range problems {
		elsewhere[i] = problem.Finding
	}
	taken := step.Form.Try(c.env.Plan, c.conflicts, elsewhere)
	return slices.DeleteFunc(problems, func(problem view.Problem) bool { return form.Among(taken, problem.Finding) })
}

// conflicts returns a plan's errors, less those that only ask for a further answer.
func (c *checkedDraft) conflicts(p *plan.Plan) plan.Findings {
	var resolved *plan.Plan
	return slices.DeleteFunc(check.Errors(p, c.env.Facts), func(finding plan.Finding) bool {
		if p.Has(finding.Field) {
			return false
		}
		if resolved == nil {
			resolved, _ = plan.Resolve(p, c.env.Facts)
		}
		return !resolved.Has(finding.Field)
	})
}
