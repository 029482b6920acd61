package wizard

import (
	"net/http"
	"slices"

	"drover/db"
	"drover/handlers"
	"drover/handlers/wizard/steps"
	"drover/internal/access"
	"drover/internal/plan"
	"drover/views"
	view "drover/views/wizard"
)

// recentDrafts is how many drafts the start page shows. The list of plans has them all.
const recentDrafts = 3

func (z *Wizard) startPage(w http.ResponseWriter, r *http.Request) error {
	if err := handlers.Actor(r).NeedAnywhere(access.Operator); err != nil {
		return err
	}
	plans, err := z.service.Plans(r.Context(), handlers.Actor(r))
	if err != nil {
		return err
	}
	drafts, err := z.service.Drafts(r.Context(), handlers.Actor(r))
	if err != nil {
		return err
	}
	plans = slices.DeleteFunc(plans, func(saved db.Plan) bool { return !handlers.Actor(r).Is(access.Operator, saved.Key.Project) })
	start := view.Start{Presets: presets, Blanks: blanks(), Plans: plans, Drafts: drafts[:min(len(drafts), recentDrafts)]}
	return handlers.Render(w, r, http.StatusOK, view.StartPage(start))
}

func (z *Wizard) start(w http.ResponseWriter, r *http.Request) error {
	if err := handlers.ParseForm(r); err != nil {
		return err
	}
	p, err := presetPlan(r.PostForm.Get(view.PresetName))
	if err != nil {
		return err
	}
	if projects := z.projects(r); len(projects) > 0 {
		p.Project = projects[0]
	}
	return z.begin(w, r, p, "", 0)
}

func (z *Wizard) edit(w http.ResponseWriter, r *http.Request) error {
	newest, err := z.newest(r)
	if err != nil {
		return err
	}
	return z.begin(w, r, newest.Stated, newest.PlanID, newest.Number)
}

func (z *Wizard) newest(r *http.Request) (*db.Revision, error) {
	saved, err := z.service.Plan(r.Context(), handlers.Actor(r), r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	if err := handlers.Actor(r).Need(access.Operator, saved.Key.Project); err != nil {
		return nil, err
	}
	return z.service.Revision(r.Context(), handlers.Actor(r), saved.ID, saved.Revision)
}

// begin stores a draft and opens it. A saved plan opens at its review, from which each step is one link away.
func (z *Wizard) begin(w http.ResponseWriter, r *http.Request, p *plan.Plan, planID string, base int) error {
	draft, err := z.service.NewDraft(r.Context(), handlers.Actor(r), p, planID, base)
	if err != nil {
		return err
	}
	slug := steps.First
	if planID != "" {
		slug = steps.Review
	}
	return handlers.Redirect(w, r, view.StepURL(draft.ID, slug))
}

func (z *Wizard) draft(r *http.Request) (*db.Draft, error) {
	return z.service.Draft(r.Context(), handlers.Actor(r), r.PathValue("id"))
}

func (z *Wizard) resume(w http.ResponseWriter, r *http.Request) error {
	draft, err := z.draft(r)
	if err != nil {
		return err
	}
	slug := steps.Review
	for _, step := range slices.Backward(steps.Build(z.env(r, draft))) {
		if !visited(draft, step.Slug) {
			slug = step.Slug
		}
	}
	return handlers.Redirect(w, r, view.StepURL(draft.ID, slug))
}

func (z *Wizard) discard(w http.ResponseWriter, r *http.Request) error {
	if err := z.service.DeleteDraft(r.Context(), handlers.Actor(r), r.PathValue("id")); err != nil {
		return err
	}
	return handlers.Redirect(w, r, views.PlansSection.URL)
}

// visited reports whether the user has been through a step. The review shows them all.
func visited(draft *db.Draft, slug string) bool {
	return slices.Contains(draft.Visited, slug) || slices.Contains(draft.Visited, steps.Review)
}

func visit(draft *db.Draft, slug string) {
	if !visited(draft, slug) {
		draft.Visited = append(draft.Visited, slug)
	}
}

// projects lists those in which the user may write a plan.
func (z *Wizard) projects(r *http.Request) []string {
	actor := handlers.Actor(r)
	return actor.Among(access.Operator, z.service.Projects(r.Context(), actor))
}

func (z *Wizard) env(r *http.Request, draft *db.Draft) *steps.Env {
	return &steps.Env{
		Plan: draft.Plan.Frozen(), Saved: draft.PlanID != "", Cloud: z.lookups, Query: r.Form,
		Projects: z.projects(r), Hooks: z.service.HookNames(r.Context(), handlers.Actor(r)),
	}
}
