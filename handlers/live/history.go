package live

import (
	"net/http"
	"time"

	"drover/db"
	"drover/handlers"
	"drover/internal/history"
	"drover/internal/plan"
	view "drover/views/live"
)

// showHistory answers for the fleet's history and for a group's. Neither asks Google, so both work in an outage and for
// a group that is gone.
func (p *Pages) showHistory(w http.ResponseWriter, r *http.Request) error {
	v := &view.History{Group: handlers.LinkOf(r), Query: r.URL.Query()}
	query, err := handlers.HistoryQueryOf(r)
	if err != nil {
		v.Refusal = err.Error()
		return handlers.Render(w, r, http.StatusUnprocessableEntity, view.HistoryPage(v))
	}
	v.Report, err = p.team.History(r.Context(), handlers.Actor(r), query)
	if err != nil {
		return err
	}
	for _, g := range p.fleet.LastOverview().Groups {
		if g.Link == v.Group {
			v.Unjudged = len(g.Sources()) == 0
		}
	}
	return handlers.Render(w, r, http.StatusOK, view.HistoryPage(v))
}

// lastDay is the part of a group's history that its own page shows.
func (p *Pages) lastDay(r *http.Request, group plan.Link) (history.Report, error) {
	const entries = 100
	now := time.Now()
	return p.team.History(r.Context(), handlers.Actor(r),
		history.Query{Groups: db.OneGroup(group), Period: db.Period{From: now.Add(-24 * time.Hour), To: now}, Limit: entries})
}
