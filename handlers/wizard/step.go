package wizard

import (
	"cmp"
	"net/http"
	"slices"

	"drover/db"
	"drover/handlers"
	"drover/handlers/wizard/steps"
	"drover/views"
	view "drover/views/wizard"
)

func (z *Wizard) stepPage(w http.ResponseWriter, r *http.Request) error {
	if err := handlers.ParseForm(r); err != nil { // A table's filters are in the query.
		return err
	}
	d, err := z.draft(r)
	if err != nil {
		return err
	}
	if d.State != db.DraftOpen {
		return z.drawClosed(w, r, d)
	}
	return z.drawStep(w, r, d, "", "")
}

// answer writes what was changed on a step into the draft, and then moves on or draws the step again.
func (z *Wizard) answer(w http.ResponseWriter, r *http.Request) error {
	var lands, notice string
	d, err := z.change(r, func(d *draft) (err error) {
		slug := r.PathValue("step")
		if r.PostForm.Has(view.NextName) && stepIndex(steps.Build(z.env(r, d)), slug) >= 0 {
			d.visit(slug)
		}
		lands, notice, err = d.read(r, steps.Builder(*z.env(r, d), slug))
		return err
	})
	if err != nil {
		return err
	}
	if done, err := answered(w, r, d); done {
		return err
	}
	if to := r.PostForm.Get(view.GoName); to != "" {
		return handlers.Redirect(w, r, view.StepURL(d.ID, to))
	}
	return z.drawStep(w, r, d, lands, notice)
}

// drawStep shows a step, unless the user asked for the next one and nothing here stands in the way. It lands on the
// field at a path, if one is given.
func (z *Wizard) drawStep(w http.ResponseWriter, r *http.Request, d *draft, lands, notice string) error {
	r = withLookupWait(r, z.lookups)
	c, err := z.check(r, d)
	if err != nil {
		return err
	}
	current := stepIndex(c.steps, r.PathValue("step"))
	if current < 0 {
		// Which steps there are depends on the answers, so an old address may name one that has gone.
		return handlers.Redirect(w, r, views.DraftURL(d.ID))
	}
	if current > 0 && !slices.Contains(c.env.Projects, d.Plan.Project) {
		// The later steps ask Google about the project, which must be one of this server's.
		return handlers.Redirect(w, r, view.StepURL(d.ID, steps.First))
	}
	step := c.steps[current]
	unlisted := step.Form.LookUp(r.Context())
	z.addPreviewErrors(r, c)
	c.place()
	next := r.PostForm.Get(view.NextName)
	if next != "" && !step.Form.Faulty() {
		return handlers.Redirect(w, r, view.StepURL(d.ID, next))
	}

	page := c.page(current)
	if unlisted != nil {
		page.Failure = &handlers.Report(r, unlisted).Problem
	}
	page.Problems = c.try(step, page.Problems)
	page.Notice, page.Returning, page.Refused = notice, r.URL.Query().Has(view.ReturnName), next != ""
	if lands != "" {
		page.Focus = cmp.Or(step.Form.Focus(lands), view.NextName)
	}
	return handlers.Render(w, r, handlers.FormStatus(page.Refused), page.Step(step.Lead, step.Form))
}
