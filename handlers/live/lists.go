package live

import (
	"net/http"

	"drover/handlers"
	"drover/internal/fleet"
	"drover/internal/plan"
	view "drover/views/live"
)

// drawList makes a row of everything that some lists hold, and finds the plans of those on the page.
func drawList[T any](p *Pages, r *http.Request, collection plan.Collection, lists []handlers.Listed[T], rowOf func(T) view.Row) (drawing, error) {
	var rows []view.Row
	var projects []fleet.ProjectStatus
	for _, list := range lists {
		projects = append(projects, fleet.ProjectStatus{Project: list.Project, ReadAt: list.ReadAt, Unreachable: list.Value.Unreachable, Err: list.Err})
		for _, item := range list.Value.Items {
			rows = append(rows, rowOf(item))
		}
	}
	v := view.NewList(collection, view.FilterOf(r.URL.Query()), projects, rows)
	v.Stale = explainStale(projects)
	for i := range v.Rows {
		owner, err := p.service.Claimant(r.Context(), handlers.Actor(r), v.Rows[i].Link)
		if err != nil {
			return drawing{}, err
		}
		v.Rows[i].Plan = owner
	}
	return drawing{body: view.ListBody(v), whole: view.ListPage(v)}, nil
}

func (p *Pages) drawSingles(r *http.Request) (drawing, error) {
	return drawList(p, r, plan.Instances, handlers.Lists(r, p.service, p.fleet.Singles), view.SingleRow)
}

func (p *Pages) drawPools(r *http.Request) (drawing, error) {
	lists, groups := handlers.Lists(r, p.service, p.fleet.Pools), map[plan.Link]*fleet.Group{}
	for _, group := range p.fleet.Overview(r.Context()).Groups {
		groups[group.Link] = group
	}
	return drawList(p, r, plan.NodePools, lists, func(pool *fleet.Pool) view.Row { return view.PoolRow(pool, groups) })
}

func (p *Pages) drawTemplates(r *http.Request) (drawing, error) {
	lists, overview := handlers.Lists(r, p.service, p.fleet.Templates), handlers.Visible(r, p.fleet.Overview(r.Context()))
	current, err := p.service.CurrentTemplates(r.Context(), handlers.Actor(r))
	if err != nil {
		return drawing{}, err
	}
	users := overview.Users()
	return drawList(p, r, plan.Templates, lists, func(t *fleet.Template) view.Row {
		_, isCurrent := current[t.Link]
		return view.TemplateRow(t, users[t.Link], overview.Knows(t.Link.Project), isCurrent)
	})
}
