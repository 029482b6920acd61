package web

import (
	"context"
	"io"
	"net/http"
	"time"

	"drover/handlers"
	"drover/internal/access"
	"drover/internal/inflight"
)

// readyTimeout is how long the database may take before the server counts as not ready.
const readyTimeout = 3 * time.Second

// probes answers /healthz and /readyz under any host name and with no sign-in. Google plays no part in either: while
// it is away, Drover is where people learn that.
func probes(config Config) func(http.Handler) http.Handler {
	// Anyone may ask, and the answer takes a write, so those who ask at the same time share one.
	var pings inflight.Group[bool]
	ping := func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, readyTimeout)
		defer cancel()
		_, err := pings.Join("", func() (bool, error) {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readyTimeout)
			defer cancel()
			return true, config.Store.Ping(ctx)
		}).Wait(ctx)
		return err
	}
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch r.URL.Path {
			case "/healthz":
			case "/readyz":
				if err := ping(r.Context()); err != nil {
					config.Log.WarnContext(r.Context(), "not ready", "error", err)
					http.Error(w, "the database cannot be used", http.StatusServiceUnavailable)
					return
				}
			default:
				next.ServeHTTP(w, r)
				return
			}
			_, _ = io.WriteString(w, "ok\n") // a prober that has gone needs no answer
		})
	}
}

// scrape serves the metrics, which name every project, to whoever may see them all.
func (s *Server) scrape(config Config) http.HandlerFunc {
	metrics := config.Metrics.Handler(config.Store, s.Fleet, config.Log)
	return handlers.Handle(func(w http.ResponseWriter, r *http.Request) error {
		if err := handlers.Actor(r).Need(access.Viewer, access.Everywhere); err != nil {
			return err
		}
		metrics.ServeHTTP(w, r)
		return nil
	})
}
