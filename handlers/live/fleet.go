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
	v := view.NewFleet(overview, filter, p.searchVMs(r, overview, filter), owners.OfGroups(overview.Groups), jobs)
	v.Stale = explainStale(overview.Projects)
	return drawing{body: view.FleetBody(v), whole: func() templ.Component { return view.FleetPage(v) }}, nil
}

// explainStale says, for each project whose list is stale, why it is.
func explainStale(projects []fleet.ProjectStatus) map[string]views.Problem {
	problems := map[string]views.Problem{}
	for _, status := range projects {
		if fault := status.Fault(); fault != nil {
			problems[status.Project] = *problemOf(fault, status.Project)
		}
	}
	return problems
}
