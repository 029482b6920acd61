package live

import (
	"net/http"

	"github.com/a-h/templ"

	"drover/handlers"
	"drover/internal/fleet"
	"drover/internal/plan"
	view "drover/views/live"
)

// list describes the list of one kind.
type list[T fleet.Resource] struct {
	collection plan.Collection
	projects   []handlers.Listed[T]
	// groups is set if the rows also tell of groups.
	groups *fleet.Overview
	// identified, if set, adds what a list's reading lacks to be told from a namesake.
	identified func(T) T
	row        func(item T, managed bool) view.Row
}

// drawList makes a row of everything that the projects' lists hold.
func drawList[T fleet.Resource](p *Pages, r *http.Request, l list[T]) (drawing, error) {
	owners, err := p.service.Owners(r.Context(), handlers.Actor(r), l.collection)
	if err != nil {
		return drawing{}, err
	}
	var rows []view.Row
	var projects []fleet.ProjectStatus
	for _, listed := range l.projects {
		projects = append(projects, l.status(listed))
		for _, item := range listed.Value.Items {
			if l.identified != nil {
				item = l.identified(item)
			}
			managed := owners.PlanID(item) != ""
			row := l.row(item, managed)
			row.Managed = managed
			rows = append(rows, row)
		}
	}
	v := view.NewList(projectsOf(projects), l.collection, view.FilterOf(r.URL.Query()), rows)
	return drawing{body: view.ListBody(v), whole: func() templ.Component { return view.ListPage(v) }}, nil
}

func projectStatusOf[T any](listed handlers.Listed[T]) fleet.ProjectStatus {
	return fleet.ProjectStatus{Project: listed.Project, ReadAt: listed.ReadAt, StaleAt: listed.StaleAt, Unreachable: listed.Value.Unreachable, Err: listed.Err}
}

// status says how old a project's rows are. They are stale too if what they tell of groups is.
func (l list[T]) status(listed handlers.Listed[T]) fleet.ProjectStatus {
	status := projectStatusOf(listed)
	if l.groups == nil || status.Err != nil || len(listed.Value.Items) == 0 {
		return status
	}
	if groups := l.groups.Project(listed.Project); !groups.ReadAt.IsZero() && groups.Fault() != nil {
		status.ReadAt, status.Err = groups.ReadAt, groups.Fault()
	}
	return status
}

func (p *Pages) drawSingles(r *http.Request) (drawing, error) {
	return drawList(p, r, list[*fleet.Single]{
		collection: plan.Instances, projects: handlers.Lists(r, p.service, p.fleet.Singles),
		row: func(vm *fleet.Single, _ bool) view.Row { return view.SingleRow(vm) },
	})
}

func (p *Pages) drawPools(r *http.Request) (drawing, error) {
	projects, overview := handlers.Lists(r, p.service, p.fleet.Pools), p.fleet.Overview(r.Context())
	groups := overview.ByLink()
	return drawList(p, r, list[*fleet.Pool]{
		collection: plan.NodePools, projects: projects, groups: overview,
		identified: func(pool *fleet.Pool) *fleet.Pool { return pool.WithListedGroups(groups) },
		row:        func(pool *fleet.Pool, _ bool) view.Row { return view.PoolRow(pool, groups) },
	})
}

func (p *Pages) drawTemplates(r *http.Request) (drawing, error) {
	projects, overview := handlers.Lists(r, p.service, p.fleet.Templates), handlers.Visible(r, p.fleet.Overview(r.Context()))
	current, err := p.service.CurrentTemplates(r.Context(), handlers.Actor(r))
	if err != nil {
		return drawing{}, err
	}
	use := p.fleet.TemplateUse(r.Context(), overview)
	return drawList(p, r, list[*fleet.Template]{
		collection: plan.Templates, projects: projects, groups: overview,
		row: func(t *fleet.Template, managed bool) view.Row {
			_, isCurrent := current[t.Link]
			return view.TemplateRow(t, use.Users[t.Link], use.Knows(t.Link.Project), isCurrent && managed)
		},
	})
}
