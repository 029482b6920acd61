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

// sitting is a draft with its steps built and checked, as one request sees it.
type sitting struct {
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

// impatient returns a request whose look-ups do not keep a person waiting long.
func impatient(r *http.Request, lookups *lookup.Cache) *http.Request {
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

func (z *Wizard) sit(r *http.Request, draft *draft) (*sitting, error) {
	checked, err := z.service.Check(r.Context(), handlers.Actor(r), draft.Plan)
	if err != nil {
		return nil, err
	}
	s := &sitting{draft: draft, env: z.env(r, draft), findings: checked.Findings}
	s.env.Resolved, s.env.Facts, s.env.Metrics = checked.Resolved, checked.Facts, checked.Metrics
	s.steps = steps.Build(s.env)
	for _, step := range s.steps {
		step.Form.Explain(checked.Derived)
	}
	if draft.PlanID == "" && draft.Plan.Name != "" {
		// Any other failure to read is left for the review, which cannot do without the answer.
		if _, err := z.service.PlanByKey(r.Context(), handlers.Actor(r), draft.Plan.Key()); err == nil {
			s.findings = append(s.findings, plan.Finding{Severity: plan.Error, Field: "name",
				Message: "There is already a plan called " + draft.Plan.Name + " here. Choose another name, or edit that plan."})
		}
	}
	return s, nil
}

// addImpossible adds the errors that come of what exists, such as a change that Google cannot make to it. They are those
// of the review's preview. If that cannot be had in time, it is left for the review.
func (z *Wizard) addImpossible(r *http.Request, s *sitting) {
	if s.draft.PlanID == "" || s.findings.HasErrors() {
		return
	}
	ctx, cancel := lookup.Bounded(lookup.Repeated(r.Context()))
	defer cancel()
	preview, err := z.service.Preview(ctx, handlers.Actor(r), request.Apply{Change: s.draft.asChange()})
	if err != nil {
		return
	}
	for _, finding := range preview.Findings {
		if finding.Severity == plan.Error && finding.Field != "" {
			s.findings = append(s.findings, finding)
		}
	}
}

// place hands the findings to the fields that they concern.
func (s *sitting) place() {
	forms := make([]*form.Group, len(s.steps))
	for i, step := range s.steps {
		forms[i] = step.Form
	}
	s.unplaced = form.Place(forms, s.findings)
	for _, step := range s.steps {
		if !s.draft.visited(step.Slug) {
			step.Form.SpareUnanswered()
		}
	}
}

func stepIndex(all []steps.Step, slug string) int {
	return slices.IndexFunc(all, func(step steps.Step) bool { return step.Slug == slug })
}

// page returns what every step shows. The review is the step after the last.
func (s *sitting) page(current int) *view.Page {
	page := &view.Page{
		DraftID: s.draft.ID, Plan: s.env.Plan, Memory: s.draft.Form, Editing: s.draft.PlanID != "", Orphaned: s.draft.Orphaned, Current: current,
		Summary: summary(s.draft.Plan, s.env.Resolved, s.env.Facts), Bill: cost.Estimate(s.env.Resolved, s.env.Facts),
	}
	for i, step := range s.steps {
		page.Tabs = append(page.Tabs, view.Tab{Slug: step.Slug, Title: step.Title, Done: s.draft.visited(step.Slug), Faulty: step.Form.Faulty()})
		if i == current {
			continue
		}
		for _, problem := range step.Form.Problems() {
			page.Problems = append(page.Problems, view.Problem{Finding: problem.Finding,
				Where: step.Title + ": " + problem.Label, URL: s.link(step, current) + "#" + problem.ID})
		}
	}
	page.Tabs = append(page.Tabs, view.Tab{Slug: steps.Review, Title: "Review"})
	for _, finding := range s.unplaced {
		page.Problems = append(page.Problems, view.Problem{Finding: finding})
	}
	return page
}

// link leads to a step and, from the review, straight back again.
func (s *sitting) link(to steps.Step, from int) string {
	if from == len(s.steps) {
		return view.StepURL(s.draft.ID, to.Slug) + "?" + view.ReturnName
	}
	return view.StepURL(s.draft.ID, to.Slug)
}

// try marks the step's options that do not fit, and returns the problems elsewhere that none of its answers causes.
func (s *sitting) try(step steps.Step, problems []view.Problem) []view.Problem {
	elsewhere := make(plan.Findings, len(problems))
	for i, problem := range problems {
		elsewhere[i] = problem.Finding
	}
	taken := step.Form.Try(s.env.Plan, s.conflicts, elsewhere)
	return slices.DeleteFunc(problems, func(problem view.Problem) bool { return form.Among(taken, problem.Finding) })
}

// conflicts returns a plan's errors, less those that only ask for a further answer.
func (s *sitting) conflicts(p *plan.Plan) plan.Findings {
	var resolved *plan.Plan
	return slices.DeleteFunc(check.Errors(p, s.env.Facts), func(finding plan.Finding) bool {
		if p.Has(finding.Field) {
			return false
		}
		if resolved == nil {
			resolved, _ = plan.Resolve(p, s.env.Facts)
		}
		return !resolved.Has(finding.Field)
	})
}
