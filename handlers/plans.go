package handlers

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"drover/db"
	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/views"
)

const (
	// offersWait is how long a page waits to hear of newer images. Plans must open while Google is away.
	offersWait = 2 * time.Second
	// revisionsShown is how many revisions a plan's page lists, and jobsShown how many jobs.
	revisionsShown = 10
	jobsShown      = 5
)

func (p *Pages) listPlans(w http.ResponseWriter, r *http.Request) error {
	page, err := pageOf(r, "/plans")
	if err != nil {
		return err
	}
	plans, err := p.service.Plans(r.Context(), Actor(r))
	if err != nil {
		return err
	}
	view := views.PlansView{Total: len(plans), Kept: p.countKept(r, plan.Link{}), Search: strings.TrimSpace(r.URL.Query().Get("q"))}
	plans = slices.DeleteFunc(plans, func(saved db.Plan) bool {
		return !strings.Contains(saved.Key.Name+" "+saved.Key.Location+" "+saved.Key.Project, strings.ToLower(view.Search))
	})
	plans, view.Pager = cut(page, plans[min(page.offset(), len(plans)):])
	if view.Rows, err = p.planRows(r, true, plans...); err != nil {
		return err
	}
	if view.Drafts, err = p.service.Drafts(r.Context(), Actor(r)); err != nil {
		return err
	}
	return Render(w, r, http.StatusOK, views.PlansPage(view))
}

// planRows finds each plan's state, its live job, and what is waiting for it. A list asks for quick states.
func (p *Pages) planRows(r *http.Request, quick bool, plans ...db.Plan) ([]views.PlanRow, error) {
	live, err := p.service.Jobs(r.Context(), Actor(r), db.JobFilter{NotEnded: true})
	if err != nil {
		return nil, err
	}
	rows := make([]views.PlanRow, len(plans))
	var asking errgroup.Group
	for i, saved := range plans {
		rows[i] = views.PlanRow{Plan: saved, Edited: saved.Revision != saved.Applied}
		if found := slices.IndexFunc(live, func(j job.Job) bool { return j.PlanID == saved.ID }); found >= 0 {
			rows[i].Live = &live[found]
		}
		asking.Go(func() error { rows[i].NewerImage = p.newerImage(r, saved.ID); return nil })
		asking.Go(func() (err error) {
			rows[i].Status, err = p.service.PlanStatus(r.Context(), Actor(r), saved, quick)
			return err
		})
	}
	return rows, asking.Wait()
}

// newerImage returns the image updates that a plan is offered, or none if that cannot be learnt quickly.
func (p *Pages) newerImage(r *http.Request, planID string) []plan.Change {
	ctx, cancel := context.WithTimeout(r.Context(), offersWait)
	defer cancel()
	offers, err := p.service.Offers(ctx, Actor(r), planID)
	if err != nil {
		return nil
	}
	return offers.NewerImage
}

// countKept counts what a group, or with the zero link any, has left behind, as far as that can be learnt quickly.
func (p *Pages) countKept(r *http.Request, group plan.Link) int {
	ctx, cancel := context.WithTimeout(r.Context(), offersWait)
	defer cancel()
	kept, _ := p.service.Kept(ctx, Actor(r), group) // the list's own page says what is wrong
	return len(kept)
}

// plan returns the plan that the address names.
func (p *Pages) plan(r *http.Request) (*db.Plan, error) {
	return p.service.Plan(r.Context(), Actor(r), r.PathValue("id"))
}

// planToChange is plan for a page that is of use only to an operator.
func (p *Pages) planToChange(r *http.Request) (*db.Plan, error) {
	saved, err := p.plan(r)
	if err != nil {
		return nil, err
	}
	return saved, Actor(r).Need(access.Operator, saved.Key.Project)
}

// history reads the revisions that are shown, the one before them, and the last try of each. Its cost does not depend on
// how many more there are.
func (p *Pages) history(r *http.Request, saved *db.Plan, status job.PlanStatus, newest, shown int) (h views.History, err error) {
	h = views.History{Plan: *saved, Status: status, Shown: shown}
	if h.Revisions, err = p.service.Revisions(r.Context(), Actor(r), saved.ID, db.SpanTo(newest, shown+1)); err != nil {
		return h, err
	}
	h.Jobs, err = p.service.LastTries(r.Context(), Actor(r), saved.ID, db.SpanTo(newest, shown))
	return h, err
}

// addPast adds a plan's newest revision and latest jobs, and the revisions that the address asks for.
func (p *Pages) addPast(r *http.Request, view *views.PlanView) error {
	before, err := Number("before", r.URL.Query().Get("before"))
	if err != nil {
		return err
	}
	newest, shown := view.Revision, revisionsShown
	if before > 1 {
		newest, shown = min(before-1, newest), pageSize
	}
	if view.History, err = p.history(r, &view.Plan, view.Status, newest, shown); err != nil {
		return err
	}
	if view.Newest, err = p.service.Revision(r.Context(), Actor(r), view.ID, view.Revision); err != nil {
		return err
	}
	view.Jobs, err = p.service.Jobs(r.Context(), Actor(r), db.JobFilter{PlanID: view.ID, Limit: jobsShown})
	return err
}

func (p *Pages) showPlan(w http.ResponseWriter, r *http.Request) error {
	saved, err := p.plan(r)
	if err != nil {
		return err
	}
	rows, err := p.planRows(r, false, *saved)
	if err != nil {
		return err
	}
	view := views.PlanView{PlanRow: rows[0], Kept: p.countKept(r, saved.Link)}
	if saved.Applied > 0 || saved.Owns {
		if r, err = withStatus(r, view.Status); err != nil {
			return err
		}
	}
	if view.Awaiting, err = p.service.PendingFor(r.Context(), Actor(r), saved.Key); err != nil {
		return err
	}
	if err := p.addPast(r, &view); err != nil {
		return err
	}
	if view.Ledger, err = p.service.Ledger(r.Context(), Actor(r), saved.ID); err != nil {
		return err
	}
	if saved.Key.Kind.Info().Immutable {
		lineage, err := p.service.Lineage(r.Context(), Actor(r), saved.ID)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(r.Context(), offersWait)
		defer cancel()
		view.Template, view.Behind = lineage.Current, len(lineage.Behind(Visible(r, p.fleet.Overview(ctx))))
	}
	return Render(w, r, http.StatusOK, views.PlanPage(view))
}

// leadToTemplate leads to a page of a plan's current template, or to the plan's own if it has none.
func (p *Pages) leadToTemplate(subpage string) Func {
	return func(w http.ResponseWriter, r *http.Request) error {
		lineage, err := p.service.Lineage(r.Context(), Actor(r), r.PathValue("id"))
		if err != nil {
			return err
		}
		if lineage.Current.IsZero() {
			return Redirect(w, r, views.PlanURL(lineage.Plan.ID))
		}
		return Redirect(w, r, views.LiveURL(lineage.Current)+subpage)
	}
}

// revision returns the plan that the address names with one of its revisions, or the newest if the number is absent.
func (p *Pages) revision(r *http.Request, number string) (*db.Plan, *db.Revision, error) {
	n, err := Number("revision", number)
	if err != nil {
		return nil, nil, err
	}
	saved, err := p.plan(r)
	if err != nil {
		return nil, nil, err
	}
	revision, err := p.service.Revision(r.Context(), Actor(r), saved.ID, cmp.Or(n, saved.Revision))
	return saved, revision, err
}

func (p *Pages) showRevision(w http.ResponseWriter, r *http.Request) error {
	saved, revision, err := p.revision(r, r.PathValue("revision"))
	if err != nil {
		return err
	}
	status, err := p.service.PlanStatus(r.Context(), Actor(r), *saved, revision.Number != saved.Applied)
	if err != nil {
		return err
	}
	if revision.Number == saved.Applied {
		if r, err = withStatus(r, status); err != nil {
			return err
		}
	}
	history, err := p.history(r, saved, status, revision.Number, 1)
	if err != nil {
		return err
	}
	return Render(w, r, http.StatusOK, views.RevisionPage(history, revision))
}

func (p *Pages) downloadPlan(w http.ResponseWriter, r *http.Request) error {
	saved, revision, err := p.revision(r, r.URL.Query().Get("revision"))
	if err != nil {
		return err
	}
	return download(w, "application/yaml", saved.Key.Name+".yaml", revision.Stated.YAML())
}

func (p *Pages) listTemplates(w http.ResponseWriter, r *http.Request) error {
	saved, err := p.plan(r)
	if err != nil {
		return err
	}
	var current plan.Link
	if saved.Applied > 0 {
		applied, err := p.service.Revision(r.Context(), Actor(r), saved.ID, saved.Applied)
		if err != nil {
			return err
		}
		current = applied.Resolved.TemplateLink()
	}
	templates, err := p.service.Templates(r.Context(), Actor(r), saved.Key.Project)
	if err != nil {
		return err
	}
	return Render(w, r, http.StatusOK, views.TemplatesPage(*saved, views.TemplatesFor(saved.Key.Location, templates), current))
}
