package handlers

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/a-h/templ"
)

const (
	// Heartbeat is the longest that a stream stays silent. app.js and the command line count on it.
	Heartbeat = 15 * time.Second
	// writeTimeout drops a reader that has stalled.
	writeTimeout = 30 * time.Second
)

// Feed says when a stream has something to send, and sends it.
type Feed struct {
	// Changed wakes the stream. Subscribe before calling Serve, so that no change is missed.
	Changed <-chan struct{}
	// Every also wakes it, to keep ages and durations fresh. The default is Heartbeat.
	Every time.Duration
	// Send runs once at the start and then at each waking. When it reports done, the stream ends with a "done" event.
	Send func(*Stream) (done bool, err error)
}

// Stream is an open response of server-sent events.
type Stream struct {
	w        http.ResponseWriter
	r        *http.Request
	started  bool
	broken   bool
	snapshot string
}

// Event is one server-sent event. htmx swaps in those that have no name.
type Event struct {
	// ID, if not zero, is what LastEventID returns after a reconnect.
	ID   int
	Name string
	Data string
}

type closingKey struct{}

// WithClosing returns a context whose streams end when closing is closed, since a server's shutdown waits for them.
func WithClosing(ctx context.Context, closing <-chan struct{}) context.Context {
	return context.WithValue(ctx, closingKey{}, closing)
}

// LastEventID returns the number of the last event that the client has: from its header on a reconnect, and otherwise
// from the "after" parameter, which closes the gap between drawing a page and connecting.
func LastEventID(r *http.Request) int {
	id, _ := strconv.Atoi(cmp.Or(r.Header.Get("Last-Event-ID"), r.URL.Query().Get("after")))
	return max(id, 0)
}

// Serve streams a feed until it is done, the client leaves or the server stops. An error before the first event is
// returned. A later one ends the stream, and the client reconnects.
func Serve(w http.ResponseWriter, r *http.Request, feed Feed) error {
	stream := &Stream{w: w, r: r}
	err := stream.follow(feed)
	if err == nil || !stream.started {
		return err
	}
	if !stream.broken {
		_ = Report(r, err) // for the log
	}
	return nil
}

func (s *Stream) follow(feed Feed) error {
	closing, _ := s.r.Context().Value(closingKey{}).(<-chan struct{})
	heartbeat, refresh := time.NewTicker(Heartbeat), time.NewTicker(cmp.Or(feed.Every, Heartbeat))
	defer heartbeat.Stop()
	defer refresh.Stop()
	for {
		done, err := feed.Send(s)
		if err != nil {
			return err
		}
		if done {
			return s.Send(Event{Name: "done"})
		}
		if !s.started {
			if err := s.Send(Event{Name: "heartbeat"}); err != nil {
				return err
			}
		}
		select {
		case <-feed.Changed:
		case <-refresh.C:
		case <-heartbeat.C:
			if err := s.Send(Event{Name: "heartbeat"}); err != nil {
				return err
			}
		case <-closing:
			return nil
		case <-s.r.Context().Done():
			return nil
		}
	}
}

// Snapshot sends the whole content of a views.Live region, unless it is the same as last time.
func (s *Stream) Snapshot(component templ.Component) error {
	html, err := templ.ToGoHTML(s.r.Context(), component)
	if err != nil || string(html) == s.snapshot {
		return err
	}
	s.snapshot = string(html)
	return s.Send(Event{Data: s.snapshot})
}

// Append adds a component to the end of the element with the given id, as the event with the given number.
func (s *Stream) Append(elementID string, number int, component templ.Component) error {
	html, err := templ.ToGoHTML(s.r.Context(), component)
	if err != nil {
		return err
	}
	return s.Send(Event{ID: number, Data: `<hx-partial hx-target="#` + elementID + `" hx-swap="beforeend">` + string(html) + `</hx-partial>`})
}

// dataLines starts a new data line at every line ending that the format knows, a lone carriage return among them.
var dataLines = strings.NewReplacer("\r\n", "\ndata: ", "\r", "\ndata: ", "\n", "\ndata: ")

// Send writes one event and flushes it.
func (s *Stream) Send(event Event) error {
	if !s.started {
		s.started = true
		s.w.Header().Set("Content-Type", "text/event-stream")
		s.w.Header().Set("X-Accel-Buffering", "no") // nginx buffers otherwise
	}
	var frame bytes.Buffer
	if event.ID != 0 {
		fmt.Fprintf(&frame, "id: %d\n", event.ID)
	}
	if event.Name != "" {
		fmt.Fprintf(&frame, "event: %s\n", event.Name)
	}
	fmt.Fprintf(&frame, "data: %s\n\n", dataLines.Replace(event.Data))

	controller := http.NewResponseController(s.w)
	_ = controller.SetWriteDeadline(time.Now().Add(writeTimeout)) // a test's recorder has no deadlines
	_, err := frame.WriteTo(s.w)
	if err := cmp.Or(err, controller.Flush()); err != nil {
		s.broken = true
		return fmt.Errorf("writing an event: %w", err)
	}
	return nil
}
