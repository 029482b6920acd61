package live

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/a-h/templ"

	"drover/handlers"
	"drover/internal/fleet"
)

// snapshotLife is how long a drawing stands for a picture that has not changed. Ages and jobs move on by themselves.
const snapshotLife = time.Second

// snapshots lets all the streams of one page share one drawing of each update.
type snapshots struct {
	mu    sync.Mutex
	drawn map[reader]*snapshot
}

// reader is all that a drawing depends on, besides its source.
type reader struct {
	address string
	// actor is written out with their roles.
	actor string
}

// source is the picture that a drawing shows. It is zero for a page that looks for its own.
type source struct {
	overview *fleet.Overview
	view     fleet.GroupStatus
}

type snapshot struct {
	source source
	at     time.Time
	done   chan struct{}
	html   string
	err    error
}

// send sends the drawing of a source, which draw makes unless another stream has just done so.
func (c *snapshots) send(stream *handlers.Stream, r *http.Request, from source, draw drawer) error {
	who, old := reader{r.URL.RequestURI(), fmt.Sprint(handlers.Actor(r))}, func(_ reader, s *snapshot) bool { return time.Since(s.at) >= snapshotLife }
	c.mu.Lock()
	s := c.drawn[who]
	mine := s == nil || s.source != from || old(who, s)
	if mine {
		if maps.DeleteFunc(c.drawn, old); c.drawn == nil {
			c.drawn = map[reader]*snapshot{}
		}
		s = &snapshot{source: from, at: time.Now(), done: make(chan struct{})}
		c.drawn[who] = s
	}
	c.mu.Unlock()

	if mine {
		// Others wait for this drawing, so it goes on even if this browser leaves.
		s.draw(r.WithContext(context.WithoutCancel(r.Context())), draw)
	}
	if <-s.done; s.err != nil {
		return s.err
	}
	return stream.Snapshot(templ.Raw(s.html))
}

func (s *snapshot) draw(r *http.Request, draw drawer) {
	defer close(s.done)
	component, err := draw(r)
	if s.err = err; err == nil {
		html, err := templ.ToGoHTML(r.Context(), component)
		s.html, s.err = string(html), err
	}
}
