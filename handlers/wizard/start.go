package wizard

import (
	"net/http"
	"slices"

	"drover/db"
	"drover/handlers"
	"drover/handlers/wizard/steps"
	"drover/internal/access"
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
	p, err := presetPlan(r.PostForm.Get(view.PresetName))
	if err != nil {
		return err
	}
	if projects := z.projects(r); len(projects) > 0 {
		p.Project = projects[0]
	}
	return z.begin(w, r, &db.Draft{Plan: p}, steps.First, "")
}

// begin stores a new draft, and opens it at a step. The query may be empty.
func (z *Wizard) begin(w http.ResponseWriter, r *http.Request, draft *db.Draft, slug, query string) error {
	if err := z.service.AddDraft(r.Context(), handlers.Actor(r), draft); err != nil {
		return err
	}
	return handlers.Redirect(w, r, view.StepURL(draft.ID, slug)+query)
}

// projects lists those in which the user may write a plan.
func (z *Wizard) projects(r *http.Request) []string {
	actor := handlers.Actor(r)
	return actor.Among(access.Operator, z.service.Projects(r.Context(), actor))
}

func (z *Wizard) env(r *http.Request, d *draft) *steps.Env {
	return &steps.Env{
		Plan: d.Plan.Frozen(), Memory: &d.Form, Saved: d.PlanID != "", Moved: d.Moved != nil, Cloud: z.lookups, Query: r.Form,
		Projects: z.projects(r), Hooks: z.service.HookNames(r.Context(), handlers.Actor(r)),
		MetricsSources: z.service.MetricsSources(r.Context(), handlers.Actor(r)),
	}
}
