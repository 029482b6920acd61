package web

import (
	"context"
	"net/http"
	"slices"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	"drover/handlers"
	"drover/handlers/admin"
	"drover/handlers/api"
	"drover/handlers/campaigns"
	"drover/handlers/live"
	"drover/handlers/wizard"
	"drover/provision/lookup"
	"drover/static"
	"drover/views"
)

func (s *Server) routes(config Config, secret string, lookups *lookup.Cache) (http.Handler, error) {
	hosts := config.Hosts
	if base := config.BaseURL; base != nil {
		hosts = slices.Concat(hosts, []string{base.Hostname()})
	}
	gate := newGate(config, secret, s.Team)
	ownPages, err := sameOrigin(config.BaseURL)
	if err != nil {
		return nil, err
	}

	r := chi.NewRouter()
	r.Use(secureHeaders, probes(config), config.Metrics.Requests(routeOf), recovering)
	r.Use(inFrame(views.Frame{Demo: config.Demo, Projects: config.Projects, ReadOnly: config.ReadOnly}))
	r.Use(knownHosts(hosts), ownPages, guard(limitBody), middleware.GetHead)
	r.Get(static.Prefix+"*", static.Serve)
	r.Get("/sign-in", handlers.Handle(gate.signInPage))
	r.Post("/sign-in", handlers.Handle(gate.signIn))
	r.Get("/sign-in/start", handlers.Handle(gate.leaveForProvider))
	r.Get(callbackPath, handlers.Handle(gate.returnFromProvider))
	r.Post("/sign-out", handlers.Handle(gate.signOut))

	r.Group(func(r chi.Router) {
		r.Use(gate.require, guard(viewersOnly), s.withApprovals, actingOnce())
		r.Get("/metrics", s.scrape(config))
		handlers.New(s.Service, s.Fleet).Routes(r)
		live.New(s.Fleet, s.Service, s.Team).Routes(r)
		wizard.New(s.Service, lookups).Routes(r)
		campaigns.New(s.Service).Routes(r)
		admin.New(s.Team, gate.provider != nil).Routes(r)
		r.Route(api.Prefix, func(r chi.Router) {
			routes := api.NewRouter(r.With(guard(viewersOnly)), config.Version) // only now are this router's path values known
			api.New(s.Service, s.Team, s.Fleet, config.Version, config.Demo).Routes(routes)
		})
		// These come last, so that the routers mounted above inherit them.
		r.NotFound(func(w http.ResponseWriter, r *http.Request) {
			fail(w, r, handlers.NotFound("There is nothing at this address."))
		})
		r.MethodNotAllowed(func(w http.ResponseWriter, r *http.Request) {
			fail(w, r, handlers.NewFailure(http.StatusMethodNotAllowed, "wrong-method", "Not that way", "This address does not take "+r.Method+"."))
		})
	})
	return r, nil
}

// routeOf returns the pattern that a request has matched, or "".
func routeOf(ctx context.Context) string { return chi.RouteContext(ctx).RoutePattern() }

// withApprovals tells a page's frame where approval is needed, and how much is waiting. If that cannot be read, the
// page's own reads say why.
func (s *Server) withApprovals(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if ctx, frame := r.Context(), views.FrameOf(r.Context()); !isAPI(r) {
			pending, _ := s.Service.PendingApprovals(ctx, handlers.Actor(r))
			frame.Guarded, _ = s.Service.Guarded(ctx, handlers.Actor(r))
			frame.Awaiting = len(pending)
			r = r.WithContext(views.WithFrame(ctx, frame))
		}
		next.ServeHTTP(w, r)
	})
}

func inFrame(frame views.Frame) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			next.ServeHTTP(w, r.WithContext(views.WithFrame(r.Context(), frame)))
		})
	}
}
