// Package provision holds Drover's use cases: check, preview, apply, destroy, and the commands to a job. Pages and the
// JSON API call the same ones, each with the actor who asks.
//
// A use case reads the cloud, has package decide list the steps, and stores them as a job for package runner. It fails
// with an *access.Denied where the actor lacks the role, with a *Refusal where the request is at fault, and with a
// *gcp.Error where Google is. What it returns to a viewer has its secrets hidden.
package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"

	"drover/db"
	"drover/internal/access"
	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/plan"
	"drover/provision/lookup"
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
	Log           *slog.Logger
	// ReadOnly refuses whatever would start or steer a job, and runs none.
	ReadOnly bool
}

// Service offers the use cases.
type Service struct {
	store    *db.Store
	cloud    *gcp.Client
	fleet    *fleet.Fleet
	lookup   *lookup.Cache
	runner   *runner.Runner
	projects []string
	hooks    []string
	readOnly bool
}

// New makes a service. Its jobs run while Run does.
func New(config Config) (*Service, error) {
	jobs, err := runner.New(runner.Config{Store: config.Store, Cloud: config.Cloud, Fleet: config.Fleet,
		Hooks: config.Hooks, HookTransport: config.HookTransport, Log: cmp.Or(config.Log, slog.Default())})
	if err != nil {
		return nil, err
	}
	s := &Service{store: config.Store, cloud: config.Cloud, fleet: config.Fleet, lookup: config.Lookup, runner: jobs, projects: config.Projects,
		readOnly: config.ReadOnly}
	for _, hook := range config.Hooks {
		s.hooks = append(s.hooks, hook.Name)
	}
	if len(s.hooks) > 0 {
		s.fleet.AskHooksWith(s.askCheckHook)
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
	return actor.Among(access.Viewer, s.projects)
}

// HookNames lists the hooks that a plan may name.
func (s *Service) HookNames(context.Context, access.Actor) []string { return slices.Clone(s.hooks) }

// RefusalKind says what is wrong with a request.
type RefusalKind string

// The kinds of refusal.
const (
	Invalid  RefusalKind = "invalid"
	NotFound RefusalKind = "not-found"
	// Conflict is another job in the way, or a plan that has been changed by someone else.
	Conflict RefusalKind = "conflict"
	// Stale is a preview that no longer holds.
	Stale RefusalKind = "stale"
	// Unconfirmed is a loss of data that nobody has agreed to.
	Unconfirmed RefusalKind = "unconfirmed"
	// StopNotAllowed is a change that would stop a running VM without leave.
	StopNotAllowed RefusalKind = "stop-not-allowed"
)

// Refusal is a request that was turned down with nothing changed. Its words are for the person who asked.
type Refusal struct {
	Kind     RefusalKind
	Message  string
	Findings plan.Findings
}

func (r *Refusal) Error() string { return r.Message }

func refuse(kind RefusalKind, format string, args ...any) *Refusal {
	return &Refusal{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// found turns a missing row into a refusal that names what was asked for.
func found(err error, what string) error {
	if errors.Is(err, db.ErrNotFound) {
		return refuse(NotFound, "There is no such %s.", what)
	}
	return err
}
