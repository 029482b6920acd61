package handlers

import (
	"context"
	"errors"
	"net/http"
	"time"

	"drover/internal/gcp"
	"drover/internal/job"
	"drover/provision/lookup"
	"drover/views"
)

// A page that asks Google each time that it is drawn, such as a preview, has no stream. freshness.js fetches it again
// instead, as it does a page that could not be drawn at all.

const (
	// firstWait is how long a person looks at an empty tab. The page that they then get waits for longer, unseen.
	firstWait = 10 * time.Second
	laterWait = 50 * time.Second
)

// Rereading makes a handler's page one that the browser reads again. A GET of its address must draw it, and change nothing.
func Rereading(handle Func) Func {
	return func(w http.ResponseWriter, r *http.Request) error {
		return Promptly(WithReading(r, &views.Reading{}), func(r *http.Request) error { return handle(w, r) })
	}
}

// WithReading returns a request whose page the browser reads again. The reading may be changed until the page is drawn.
func WithReading(r *http.Request, reading *views.Reading) *http.Request {
	ctx := r.Context()
	if IsReread(r) {
		ctx = lookup.Repeated(ctx)
	}
	frame := views.FrameOf(ctx)
	reading.BeganAt, reading.Posted = time.Now(), r.Method == http.MethodPost
	frame.Reading = reading
	return r.WithContext(views.WithFrame(ctx, frame))
}

// withStatus is WithReading for a page that shows a plan's state, and that opens even if Google could not be asked. One
// that is open already then gets an error, so that it keeps the state that it has and warns of its age.
func withStatus(r *http.Request, status job.PlanStatus) (*http.Request, error) {
	if status.Unread() && IsReread(r) {
		return r, NewFailure(http.StatusBadGateway, "google-"+string(gcp.Unreachable), "The plan's state cannot be read", status.Detail)
	}
	return WithReading(r, &views.Reading{Failed: status.Unread()}), nil
}

// Promptly runs a read of Google, which it gives up on if a person would otherwise wait long. It never cuts a POST short.
func Promptly(r *http.Request, read func(*http.Request) error) error {
	if r.Method == http.MethodPost {
		return read(r)
	}
	wait := firstWait
	if IsHTMX(r) {
		wait = laterWait
	}
	ctx, cancel := context.WithTimeout(r.Context(), wait)
	defer cancel()
	err := read(r.WithContext(ctx))
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return lookup.ErrUnanswered
	}
	return err
}

// IsReread reports whether an open page is asking for itself again. It keeps what it has if the answer is an error.
func IsReread(r *http.Request) bool { return r.Header.Get("Drover-Reread") != "" }

// withoutReading is for a page that has turned out to need nothing of Google.
func withoutReading(r *http.Request) *http.Request {
	frame := views.FrameOf(r.Context())
	frame.Reading = nil
	return r.WithContext(views.WithFrame(r.Context(), frame))
}
