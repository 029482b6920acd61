package live

import (
	"net/http"

	"drover/db"
	"drover/handlers"
	"drover/internal/fleet"
	"drover/views"
	view "drover/views/live"
)

func (p *Pages) watchFleet(*http.Request) (<-chan struct{}, func()) { return p.fleet.WatchAll() }

func (p *Pages) readFleet(r *http.Request) (any, drawer) {
	overview := p.fleet.Overview(r.Context())
	return overview, func(r *http.Request) (drawing, error) { return p.drawFleet(r, overview) }
}

func (p *Pages) drawFleet(r *http.Request, overview *fleet.Overview) (drawing, error) {
	plans, err := p.service.Plans(r.Context(), handlers.Actor(r))
	if err != nil {
		return drawing{}, err
	}
	jobs, err := p.service.Jobs(r.Context(), handlers.Actor(r), db.JobFilter{NotEnded: true})
	if err != nil {
		return drawing{}, err
	}
	overview = handlers.Visible(r, overview)
	filter := view.FilterOf(r.URL.Query())
	v := view.NewFleet(overview, filter, p.searchVMs(r, overview, filter), plans, jobs)
	v.Stale = explainStale(overview.Projects)
	return drawing{body: view.FleetBody(v), whole: view.FleetPage(v)}, nil
}

// explainStale says, for each project whose last list failed, why it did.
func explainStale(projects []fleet.ProjectStatus) map[string]views.Problem {
	problems := map[string]views.Problem{}
	for _, status := range projects {
		if status.Err != nil {
			problems[status.Project] = *problemOf(status.Err, status.Project)
		}
	}
	return problems
}
