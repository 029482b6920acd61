package live

import (
	"net/http"

	"github.com/a-h/templ"

	"drover/handlers"
	"drover/internal/fleet"
	"drover/internal/plan"
	view "drover/views/live"
)

// lister makes the view of one list.
type lister func(*http.Request) (*view.List, error)

func (list lister) show(w http.ResponseWriter, r *http.Request) error {
	v, err := list(r)
	if err != nil {
		return err
	}
	return handlers.Render(w, r, http.StatusOK, view.ListPage(v))
}

func (list lister) draw(r *http.Request) (templ.Component, error) {
	v, err := list(r)
	return view.ListBody(v), err
}

// listOf makes a row of everything that some lists hold, and finds the plans of those on the page.
func listOf[T any](p *Pages, r *http.Request, collection plan.Collection, lists []handlers.Listed[T], rowOf func(T) view.Row) (*view.List, error) {
	var rows []view.Row
	var sights []view.Sight
	for _, list := range lists {
		sights = append(sights, view.Sight{Project: list.Project, ReadAt: list.ReadAt, Unreachable: list.Value.Unreachable, Blind: problemOf(list.Err, list.Project)})
		for _, item := range list.Value.Items {
			rows = append(rows, rowOf(item))
		}
	}
	v := view.NewList(collection, view.FilterOf(r.URL.Query()), sights, rows)
	for i := range v.Rows {
		var err error
		if v.Rows[i].Plan, err = p.service.Claimant(r.Context(), handlers.Actor(r), v.Rows[i].Link); err != nil {
			return nil, err
		}
	}
	return v, nil
}

func (p *Pages) listSingles(r *http.Request) (*view.List, error) {
	return listOf(p, r, plan.Instances, handlers.Lists(r, p.service, p.fleet.Singles), view.SingleRow)
}

func (p *Pages) listPools(r *http.Request) (*view.List, error) {
	lists, groups := handlers.Lists(r, p.service, p.fleet.Pools), map[plan.Link]*fleet.Group{}
	for _, group := range p.fleet.Overview(r.Context()).Groups {
		groups[group.Link] = group
	}
	return listOf(p, r, plan.NodePools, lists, func(pool *fleet.Pool) view.Row { return view.PoolRow(pool, groups) })
}

func (p *Pages) listAllTemplates(r *http.Request) (*view.List, error) {
	lists, overview := handlers.Lists(r, p.service, p.fleet.Templates), handlers.Visible(r, p.fleet.Overview(r.Context()))
	current, err := p.service.CurrentTemplates(r.Context(), handlers.Actor(r))
	if err != nil {
		return nil, err
	}
	users := overview.Users()
	return listOf(p, r, plan.Templates, lists, func(t *fleet.Template) view.Row {
		_, isCurrent := current[t.Link]
		return view.TemplateRow(t, users[t.Link], overview.Knows(t.Link.Project), isCurrent)
	})
}
