// Package web is Drover's HTTP server: it joins the store, the cloud and the use cases to their routes, and guards them.
//
// Only the probes, the static files and the sign-in pages answer someone who is not signed in.
package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/sync/errgroup"

	"drover/db"
	"drover/handlers"
	"drover/internal/alert"
	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/metrics"
	"drover/internal/promql"
	"drover/provision"
	"drover/provision/lookup"
	"drover/provision/team"
)

// shutdownWait is how long requests in flight get to finish.
const shutdownWait = 5 * time.Second

// Config is what a Server needs.
type Config struct {
	Store    *db.Store
	Cloud    *gcp.Client
	Projects []string
	Hooks    []provision.Hook
	// MetricsSources are what metric gates may name, besides Cloud Monitoring.
	MetricsSources []promql.Source
	Log            *slog.Logger
	Version        string
	// Metrics is nil if nothing else, such as the client of the cloud, counts in them.
	Metrics *metrics.Metrics

	// Token is the owner's token. Open lets everyone in without it.
	Token string
	Open  bool
	// OpenID lets people sign in as themselves.
	OpenID OpenID
	// ReadOnly refuses every change to the cloud, in the use cases and again in Cloud.
	ReadOnly bool
	// Demo puts a banner on every page.
	Demo bool
	// BaseURL, if not nil, is where browsers reach the server. Hosts are any other names that it goes by.
	BaseURL *url.URL
	Hosts   []string
	// Origin is where the links in messages lead if there is no BaseURL.
	Origin string
}

// Server is all of a running Drover.
type Server struct {
	Service *provision.Service
	Fleet   *fleet.Fleet
	Team    *team.Team
	Handler http.Handler

	courier team.Courier
	monitor alert.Monitor
}

// New makes a server without calling Google.
func New(ctx context.Context, config Config) (*Server, error) {
	if config.Token == "" && !config.Open {
		return nil, errors.New("the owner's token is empty")
	}
	if config.Metrics == nil {
		config.Metrics = metrics.New(config.Version)
	}
	s := &Server{Fleet: fleet.New(fleet.Config{Store: config.Store, Cloud: config.Cloud, Projects: config.Projects, Log: config.Log})}
	s.Team, s.courier = team.New(config.Store, config.Projects), team.Courier{Store: config.Store, Log: cmp.Or(config.Log, slog.Default())}
	s.monitor = alert.Monitor{Store: config.Store, Overview: s.Fleet.LastOverview, Log: s.courier.Log}
	s.courier.Origin = config.Origin
	if base := config.BaseURL; base != nil {
		s.courier.Origin = base.Scheme + "://" + base.Host
	}
	if config.ReadOnly {
		config.Cloud.RefuseWrites()
	}
	lookups := lookup.New(config.Cloud)
	secret, _, err := config.Store.Secret(ctx, "session-key")
	if err != nil {
		return nil, err
	}
	s.Service, err = provision.New(provision.Config{
		Store: config.Store, Cloud: config.Cloud, Fleet: s.Fleet, Lookup: lookups, Projects: config.Projects, Hooks: config.Hooks, Log: config.Log,
		ReadOnly: config.ReadOnly, MetricsSources: config.MetricsSources,
	})
	if err != nil {
		return nil, err
	}
	s.Handler, err = s.routes(config, secret, lookups)
	return s, err
}

// Work runs jobs, watches the fleet and its prices, raises alerts and delivers notifications until ctx ends.
func (s *Server) Work(ctx context.Context) error {
	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error { return s.Fleet.Run(ctx) })
	parts.Go(func() error { s.Fleet.WatchPrices(ctx); return nil })
	parts.Go(func() error { return s.Service.Run(ctx) })
	parts.Go(func() error { s.monitor.Run(ctx); return nil })
	parts.Go(func() error { s.courier.Run(ctx); return nil })
	return parts.Wait()
}

// Run works and answers requests until ctx ends, or until either fails.
func (s *Server) Run(ctx context.Context, listener net.Listener) error {
	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error { return s.Work(ctx) })
	parts.Go(func() error { return Serve(ctx, listener, s.Handler) })
	return parts.Wait()
}

// Serve answers requests until ctx ends. It then ends the event streams, and gives other requests a moment to finish.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Handler: handler,
		// There is no write timeout, since streams never end. They set a deadline for each write.
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		BaseContext: func(net.Listener) context.Context {
			return handlers.WithClosing(context.WithoutCancel(ctx), ctx.Done())
		},
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return fmt.Errorf("serving: %w", err)
	case <-ctx.Done():
	}
	defer func() { <-failed }() // only then is the address free
	waiting, stop := context.WithTimeout(context.WithoutCancel(ctx), shutdownWait)
	defer stop()
	if server.Shutdown(waiting) != nil {
		return server.Close()
	}
	return nil
}
