package live

import (
	"net/http"
	"time"

	"github.com/a-h/templ"

	"drover/db"
	"drover/handlers"
	"drover/internal/fleet"
	view "drover/views/live"
)

func (p *Pages) showFleet(w http.ResponseWriter, r *http.Request) error {
	v, err := p.fleetView(r, p.fleet.Overview(r.Context()))
	if err != nil {
		return err
	}
	return handlers.Render(w, r, http.StatusOK, view.FleetPage(v))
}

func (p *Pages) streamFleet(w http.ResponseWriter, r *http.Request) error {
	changed, stop := p.fleet.WatchAll()
	defer stop()
	return handlers.Serve(w, r, handlers.Feed{Changed: changed, Every: 5 * time.Second, Send: func(s *handlers.Stream) (bool, error) {
		overview := p.fleet.Overview(r.Context())
		return false, p.snapshots.send(s, r, source{overview: overview}, func(r *http.Request) (templ.Component, error) {
			v, err := p.fleetView(r, overview)
			return view.FleetBody(v), err
		})
	}})
}

func (p *Pages) fleetView(r *http.Request, overview *fleet.Overview) (*view.Fleet, error) {
	plans, err := p.service.Plans(r.Context(), handlers.Actor(r))
	if err != nil {
		return nil, err
	}
	jobs, err := p.service.Jobs(r.Context(), handlers.Actor(r), db.JobFilter{NotEnded: true})
	if err != nil {
		return nil, err
	}
	overview = handlers.Visible(r, overview)
	v := view.NewFleet(overview, view.FilterOf(r.URL.Query()), plans, jobs)
	for _, sight := range overview.Projects {
		if sight.Err != nil {
			v.Blind[sight.Project] = handlers.Explain(sight.Err, sight.Project).Problem
		}
	}
	return v, nil
}
