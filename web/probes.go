package web

import (
	"context"
	"io"
	"net/http"
	"time"

	"drover/handlers"
	"drover/internal/access"
)

// readyTimeout is how long the database may take before the server counts as not ready.
const readyTimeout = 3 * time.Second

// probes answers /healthz and /readyz under any host name and with no sign-in. Google plays no part in either: while
// it is away, Drover is where people learn that.
func probes(config Config) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch r.URL.Path {
			case "/healthz":
			case "/readyz":
				ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
				defer cancel()
				if err := config.Store.Ping(ctx); err != nil {
					config.Log.WarnContext(ctx, "not ready", "error", err)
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
