package wizard

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/a-h/templ"

	"drover/db"
	"drover/handlers"
	"drover/handlers/wizard/steps"
	"drover/internal/plan"
	"drover/views"
	view "drover/views/wizard"
	"drover/views/wizard/form"
)

const outdated = "This draft was changed elsewhere, so some of your last changes were left out. The page now shows it as it is."

func (z *Wizard) stepPage(w http.ResponseWriter, r *http.Request) error {
	if err := handlers.ParseForm(r); err != nil {
		return err
	}
	draft, err := z.draft(r)
	if err != nil {
		return err
	}
	return z.drawStep(w, r, draft, form.Reading{}, "")
}

// answer writes what was changed on a step into the draft, and then moves on or draws the step again.
func (z *Wizard) answer(w http.ResponseWriter, r *http.Request) error {
	if err := handlers.ParseForm(r); err != nil {
		return err
	}
	draft, err := z.draft(r)
	if err != nil {
		return err
	}
	all := steps.Build(z.env(r, draft))
	current := stepIndex(all, r.PathValue("step"))
	if current < 0 {
		return handlers.Redirect(w, r, views.DraftURL(draft.ID))
	}
	reading, err := all[current].Form.Read(draft.Plan, r.PostForm)
	if err != nil {
		return handlers.BadRequest("That change cannot be made to this draft: " + err.Error())
	}
	notice := revise(draft, reading.Plan)
	if reading.Outdated {
		notice = outdated
	}
	if r.PostForm.Has(view.NextName) {
		visit(draft, all[current].Slug)
	}
	if err := z.service.SaveDraft(r.Context(), handlers.Actor(r), draft); err != nil {
		return err
	}
	if to := r.PostForm.Get(view.GoName); to != "" && reading.Whole() {
		return handlers.Redirect(w, r, view.StepURL(draft.ID, to))
	}
	return z.drawStep(w, r, draft, reading, notice)
}

// revise gives the draft its next plan. A fix may move or rename a saved plan, which makes it another plan; the notice
// then says so.
func revise(draft *db.Draft, next *plan.Plan) (notice string) {
	if draft.PlanID != "" && next.Key() != draft.Plan.Key() {
		notice = "This draft is now a new plan. " + draft.Plan.Name + " in " + draft.Plan.Location + " stays as it is."
		draft.PlanID, draft.Base = "", 0
	}
	draft.Plan = next
	return notice
}

// drawStep shows a step, unless the user asked for the next one and nothing here stands in the way.
func (z *Wizard) drawStep(w http.ResponseWriter, r *http.Request, draft *db.Draft, reading form.Reading, notice string) error {
	s, err := z.sit(r, draft)
	if err != nil {
		return err
	}
	current := stepIndex(s.steps, r.PathValue("step"))
	if current < 0 {
		// Which steps there are depends on the answers, so an old address may name one that has gone.
		return handlers.Redirect(w, r, views.DraftURL(draft.ID))
	}
	if current > 0 && !slices.Contains(s.env.Projects, draft.Plan.Project) {
		// The later steps ask Google about the project, which must be one of this server's.
		return handlers.Redirect(w, r, view.StepURL(draft.ID, steps.First))
	}
	s.place()
	step := s.steps[current]
	step.Form.ShowUnread(reading.Unread)
	next := r.PostForm.Get(view.NextName)
	if next != "" && reading.Whole() && !step.Form.Faulty() {
		return handlers.Redirect(w, r, view.StepURL(draft.ID, next))
	}

	page := s.page(current)
	if err := step.Form.LookUp(r.Context()); err != nil {
		page.Failure = &handlers.Report(r, err).Problem
	}
	page.Problems = s.try(step, page.Problems)
	page.Notice, page.Returning = notice, r.URL.Query().Has(view.ReturnName)
	if reading.Lands != "" {
		page.Focus = cmp.Or(step.Form.Focus(reading.Lands), view.NextName)
	}
	if pressed := next != "" || r.PostForm.Has(view.GoName) || r.PostForm.Has(form.ActionName) || r.PostForm.Has(form.FixName); pressed {
		page.Refused = len(reading.Unread) > 0 || next != "" && step.Form.Faulty()
	}
	return render(w, r, page, page.Step(step.Lead, step.Form))
}

func render(w http.ResponseWriter, r *http.Request, page *view.Page, component templ.Component) error {
	if page.Refused {
		return handlers.Render(w, r, http.StatusUnprocessableEntity, component)
	}
	return handlers.Render(w, r, http.StatusOK, component)
}
