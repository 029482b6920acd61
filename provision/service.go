// Package provision holds Drover's use cases. Pages and the JSON API call the same ones, each with the actor who asks.
//
// Whatever changes a plan or the cloud is a request (package request), which Preview shows and Submit carries out. The
// rest are commands to jobs, verdicts on requests for approval, and queries. A use case fails with an *access.Denied where
// the actor lacks the role, with a *request.Refusal where the request is at fault, and with a *gcp.Error where Google
// is. What it returns to a viewer has its secrets hidden.
package provision

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"drover/db"
	"drover/internal/access"
	"drover/internal/collect"
	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/plan"
	"drover/internal/promql"
	"drover/provision/kind"
	"drover/provision/kind/group"
	"drover/provision/kind/pool"
	"drover/provision/kind/template"
	"drover/provision/kind/vm"
	"drover/provision/lookup"
	"drover/provision/request"
	"drover/provision/runner"
)

// Hook is an HTTP endpoint that plans may name.
type Hook = runner.Hook

// Config is what a Service needs.
type Config struct {
	Store  *db.Store
	Cloud  *gcp.Client
	Fleet  *fleet.Fleet
	Lookup *lookup.Cache
	// Projects are the only ones that plans may be applied in.
	Projects []string
	Hooks    []Hook
	// HookTransport replaces the network for hooks.
	HookTransport http.RoundTripper
	// MetricsSources are what metric gates may name, besides Cloud Monitoring.
	MetricsSources []promql.Source
	Log            *slog.Logger
	// ReadOnly refuses whatever would start or steer a job, and runs none.
	ReadOnly bool
}

// Kinds holds every kind of plan.
var Kinds = kind.Registry{
	plan.KindGroup: group.Kind{}, plan.KindTemplate: template.Kind{}, plan.KindVM: vm.Kind{}, plan.KindNodePool: pool.Kind{},
}

// Service offers the use cases.
type Service struct {
	env      *request.Env
	store    *db.Store
	runner   *runner.Runner
	readOnly bool
	// refusedAt has when each campaign was last refused in following its family. Only followFamilies uses it.
	refusedAt map[string]time.Time
}

// New makes a service. Its jobs run while Run does.
func New(config Config) (s *Service, err error) {
	s = &Service{store: config.Store, readOnly: config.ReadOnly, refusedAt: map[string]time.Time{}}
	metrics := promql.New(config.Cloud, config.MetricsSources)
	s.runner, err = runner.New(runner.Config{Store: config.Store, Cloud: config.Cloud, Fleet: config.Fleet, Kinds: Kinds, StartChild: s.startChild,
		AddChild: s.addChild, Follow: s.followFamilies,
		Hooks: config.Hooks, HookTransport: config.HookTransport, Metrics: metrics, Log: cmp.Or(config.Log, slog.Default())})
	if err != nil {
		return nil, err
	}
	reader := &kind.Reader{Cloud: config.Cloud, Fleet: config.Fleet, Store: config.Store, AskCheckHook: s.runner.AskCheckHook}
	s.env = &request.Env{Reader: reader, Kinds: Kinds, Lookup: config.Lookup, Metrics: metrics, Projects: config.Projects}
	s.env.Hooks = collect.Map(config.Hooks, func(hook Hook) string { return hook.Name })
	if len(config.Hooks) > 0 {
		config.Fleet.AskHooksWith(s.askCheckHook)
	}
	return s, nil
}

// Run runs jobs until ctx ends. It takes up those that an earlier process left unfinished.
func (s *Service) Run(ctx context.Context) error {
	if s.readOnly { // they wait for a server that may write
		<-ctx.Done()
		return nil
	}
	return s.runner.Run(ctx)
}

// Projects lists the projects that the actor may see.
func (s *Service) Projects(_ context.Context, actor access.Actor) []string {
	return actor.Among(access.Viewer, s.env.Projects)
}

// HookNames lists the hooks that a plan may name.
func (s *Service) HookNames(context.Context, access.Actor) []string { return slices.Clone(s.env.Hooks) }

// MetricsSources lists the names that a metric gate may give as its source.
func (s *Service) MetricsSources(context.Context, access.Actor) []string {
	return s.env.Metrics.Names()
}

// Check resolves and checks a plan, which may be half filled in, against cached look-ups. It changes nothing.
func (s *Service) Check(ctx context.Context, actor access.Actor, stated *plan.Plan) (*request.Checked, error) {
	return s.env.Check(ctx, actor, stated)
}
