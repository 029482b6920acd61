package live

import (
	"context"
	"net/http"
	"time"

	"github.com/a-h/templ"

	"drover/db"
	"drover/handlers"
	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/plan"
	"drover/views"
	view "drover/views/live"
)

// careOf finds what Drover has to do with the subject of a picture. The fault, if any, is why the picture is old.
func (p *Pages) careOf(r *http.Request, picture fleet.Resource, fault error) (care view.Care, err error) {
	const jobs = 10
	ctx, actor := r.Context(), handlers.Actor(r)
	link, _ := picture.Identify()
	care.Blind = problemOf(fault, link.Project)
	managed, err := p.service.Managed(ctx, actor, picture)
	if err != nil {
		return care, err
	}
	care.Overrides = managed.Overrides
	key := plan.KeyOf(link)
	if managed.Plan != nil {
		key = managed.Plan.Key
	}
	if care.Jobs, err = p.service.Jobs(ctx, actor, db.JobFilter{Key: key, Limit: jobs}); err != nil || managed.Plan == nil {
		return care, err
	}
	// A look-up of a newer image must not hold up the page.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	offers, err := p.service.Offers(ctx, actor, managed.Plan.ID)
	care.Plan, care.Drifted, care.Edited, care.NewerImage = managed.Plan, len(managed.Drift), offers.Edited, offers.NewerImage
	return care, err
}

func problemOf(fault error, project string) *views.Problem {
	if fault == nil {
		return nil
	}
	return &handlers.Explain(fault, project).Problem
}

// drawer draws the part of a page that changes.
type drawer func(*http.Request) (templ.Component, error)

// lookPace is how often a stream looks at something that has no watcher. The fleet decides whether that reads it.
const lookPace = 2 * time.Second

// stream sends a drawing whenever it differs from the last.
func (p *Pages) stream(draw drawer) handlers.Func {
	return func(w http.ResponseWriter, r *http.Request) error {
		return handlers.Serve(w, r, handlers.Feed{Every: lookPace, Send: func(s *handlers.Stream) (bool, error) {
			return false, p.snapshots.send(s, r, source{}, draw)
		}})
	}
}

// orGone lets a page that is open say that its subject has been deleted.
func (p *Pages) orGone(draw drawer) drawer {
	return func(r *http.Request) (templ.Component, error) {
		body, err := draw(r)
		if gcp.ClassOf(err) != gcp.NotFound {
			return body, err
		}
		claimant, err := p.service.Claimant(r.Context(), handlers.Actor(r), handlers.LinkOf(r))
		return view.Gone(handlers.LinkOf(r), claimant), err
	}
}

// show answers with a page whose body is live. Below, if not nil, draws what follows that and stands still.
func (p *Pages) show(draw, below drawer) handlers.Func {
	return func(w http.ResponseWriter, r *http.Request) error {
		link, rest := handlers.LinkOf(r), templ.Component(templ.NopComponent)
		body, err := draw(r)
		if gcp.ClassOf(err) == gcp.NotFound { // what a plan has lost still has a page, which leads to the plan
			if claimant, _ := p.service.Claimant(r.Context(), handlers.Actor(r), link); claimant != nil {
				body, err = view.Gone(link, claimant), nil
			}
		} else if err == nil && below != nil {
			rest, err = below(r)
		}
		if err != nil {
			return err
		}
		return handlers.Render(w, r, http.StatusOK, view.Page(link, view.VMFilterOf(r.URL.Query()), body, rest))
	}
}
