package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/a-h/templ"

	"drover/handlers"
	"drover/internal/gcp"
	view "drover/views/live"
)

const (
	// pollEvery is how often a stream draws a page that has no watcher. The fleet decides whether that asks Google.
	pollEvery = 2 * time.Second
	// redrawEvery is how often a stream draws a watched page without a change, since ages and jobs move on by themselves.
	redrawEvery = 3 * time.Second
	// drawingLife is how long the streams of one page share a drawing of the same reading.
	drawingLife = time.Second
)

// page describes a live page. Pages.show gives its first answer, and Pages.stream keeps its body up to date.
type page struct {
	// read returns what draws the page. It runs for every stream, while the drawing is shared, so it must be cheap. A
	// drawing is never shared between two versions, which must be comparable.
	read func(*http.Request) (version any, draw drawer)
	// watch subscribes to the page's changes. A page without it is polled.
	watch func(*http.Request) (changed <-chan struct{}, stop func())
}

// drawer draws a page. For a resource that does not exist, it returns gcp's error of class NotFound.
type drawer func(*http.Request) (drawing, error)

type drawing struct {
	// body is the part that changes.
	body templ.Component
	// whole puts the body in its page. Only the first answer calls it. It is nil for a resource with nothing but its body.
	whole func() templ.Component
	// gone is set if the body says that its subject is no more. Only a page that is already open shows it.
	gone error
}

// polled describes a page whose drawer does its own reading.
func polled(draw drawer) page {
	return page{read: func(*http.Request) (any, drawer) { return nil, draw }}
}

func (p *Pages) show(page page) handlers.Func {
	return func(w http.ResponseWriter, r *http.Request) error {
		_, draw := page.read(r)
		d, err := p.drawOrGone(r, draw, false)
		if err := cmp.Or(err, d.gone); err != nil {
			return err
		}
		if d.whole != nil {
			return handlers.Render(w, r, http.StatusOK, d.whole())
		}
		return handlers.Render(w, r, http.StatusOK, view.Page(handlers.LinkOf(r), view.VMFilterOf(r.URL.Query()), d.body, templ.NopComponent))
	}
}

func (p *Pages) stream(page page) handlers.Func {
	return func(w http.ResponseWriter, r *http.Request) error {
		feed := handlers.Feed{Every: pollEvery, Send: func(s *handlers.Stream) (bool, error) {
			html, err := p.sharedBody(r, page)
			if err != nil {
				return false, err
			}
			return false, s.Snapshot(templ.Raw(html))
		}}
		if page.watch != nil {
			changed, stop := page.watch(r)
			defer stop()
			feed.Changed, feed.Every = changed, redrawEvery
		}
		return handlers.Serve(w, r, feed)
	}
}

// sharedBody draws a page's body, unless another stream of the same address, actor and roles has just done so.
func (p *Pages) sharedBody(r *http.Request, page page) (string, error) {
	version, draw := page.read(r)
	key := fmt.Sprint(r.URL.RequestURI(), " ", handlers.Actor(r))
	// The drawing uses the request's route, which the router recycles, so the request must outlast it.
	return p.bodies.Get(context.WithoutCancel(r.Context()), key, version, func(ctx context.Context) (string, time.Time, error) {
		expires := time.Now().Add(drawingLife)
		d, err := p.drawOrGone(r.WithContext(ctx), draw, true)
		if _, googles := errors.AsType[*gcp.Error](err); googles && d.body == nil {
			link := handlers.LinkOf(r)
			d.body, err = view.Unread(link, *problemOf(err, link.Project)), nil
		}
		if err != nil {
			return "", expires, err
		}
		html, err := templ.ToGoHTML(ctx, d.body)
		return string(html), expires, err
	})
}

// drawOrGone says that a resource has been deleted, if its page is already open or a plan has lost it. For any other
// resource that does not exist, it returns the drawer's error.
func (p *Pages) drawOrGone(r *http.Request, draw drawer, open bool) (drawing, error) {
	link := handlers.LinkOf(r)
	d, err := draw(r)
	if link.Name == "" || gcp.ClassOf(err) != gcp.NotFound {
		return d, err
	}
	lostBy, lookupErr := p.service.Claimant(r.Context(), handlers.Actor(r), link)
	if lostBy == nil && !open {
		return d, err
	}
	return drawing{body: view.Gone(link, lostBy)}, lookupErr
}
