package live

import (
	"net/http"

	"github.com/a-h/templ"

	"drover/db"
	"drover/handlers"
	"drover/internal/fleet"
	"drover/internal/plan"
	"drover/views"
	view "drover/views/live"
)

func (p *Pages) watchFleet(*http.Request) (<-chan struct{}, func()) { return p.fleet.WatchAll() }

func (p *Pages) readFleet(r *http.Request) (any, drawer) {
	overview := p.fleet.Overview(r.Context())
	return overview, func(r *http.Request) (drawing, error) { return p.drawFleet(r, overview) }
}

func (p *Pages) drawFleet(r *http.Request, overview *fleet.Overview) (drawing, error) {
	owners, err := p.service.Owners(r.Context(), handlers.Actor(r), plan.Groups)
	if err != nil {
		return drawing{}, err
	}
	jobs, err := p.service.Jobs(r.Context(), handlers.Actor(r), db.JobFilter{NotEnded: true})
	if err != nil {
		return drawing{}, err
	}
	overview = handlers.Visible(r, overview)
	filter := view.FilterOf(r.URL.Query())
	v := view.NewFleet(projectsOf(overview.Projects), overview.Groups, filter, p.searchVMs(r, overview, filter), owners.OfGroups(overview.Groups), jobs)
	return drawing{body: view.FleetBody(v), whole: func() templ.Component { return view.FleetPage(v) }}, nil
}

// projectsOf adds to the projects of a list why each stale one is stale.
func projectsOf(statuses []fleet.ProjectStatus) view.Projects {
	projects := view.Projects{Statuses: statuses, Stale: map[string]views.Problem{}}
	for _, status := range statuses {
		if fault := status.Fault(); fault != nil {
			projects.Stale[status.Project] = *problemOf(fault, status.Project)
		}
	}
	return projects
}
