package runner

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"drover/internal/fleet"
	"drover/internal/health"
	"drover/internal/job"
	"drover/internal/parallel"
	"drover/internal/plan"
	"drover/provision/rollout"
)

// Hook is an HTTP endpoint that the server's owner has given a name. A plan can name one, and never an address.
type Hook struct {
	Name string
	URL  string
	// Timeout is how long it may go on answering "not yet" about one VM. It is 15 minutes if unset.
	Timeout time.Duration
}

const (
	defaultHookTimeout = 15 * time.Minute
	hookRequestTimeout = 10 * time.Second
	hookRetry          = 2 * time.Second
	checksAtOnce       = 8
	// abortTries is how often a hook is told that a VM was let go. It must not hold up a rollback for long.
	abortTries = 3
)

// hookRequest is the body that docs/rollouts.md describes.
type hookRequest struct {
	Event    rollout.HookEvent `json:"event"`
	Job      string            `json:"job"`
	Project  string            `json:"project"`
	Location string            `json:"location"`
	Group    string            `json:"group"`
	Zone     string            `json:"zone"`
	VM       string            `json:"vm"`
	*checkedVM
}

// checkedVM is what only the check hook is told. New is set if the VM runs the version that a rollout is bringing.
type checkedVM struct {
	Address  string `json:"address"`
	Template string `json:"template"`
	New      bool   `json:"new"`
}

func hookRequestOf(jobID string, group plan.Link, call rollout.HookCall) hookRequest {
	return hookRequest{Event: call.Event, Job: jobID, Project: group.Project, Location: group.Location, Group: group.Name, Zone: call.VM.Location, VM: call.VM.Name}
}

func (r *Runner) hook(name string) (Hook, bool) {
	i := slices.IndexFunc(r.Hooks, func(hook Hook) bool { return hook.Name == name })
	if i < 0 {
		return Hook{}, false
	}
	return r.Hooks[i], true
}

// post calls a hook. It returns the status, or 0 if there was no answer, and a clause that says what was answered.
func (r *Runner) post(ctx context.Context, name string, message hookRequest) (status int, said string) {
	hook, defined := r.hook(name)
	if !defined {
		return 0, "the server no longer defines it"
	}
	body, _ := json.Marshal(message) // text and a boolean always marshal
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, hook.URL, bytes.NewReader(body))
	if err != nil {
		return 0, "its address is not valid"
	}
	request.Header.Set("Content-Type", "application/json")
	client := http.Client{Transport: r.HookTransport, Timeout: hookRequestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil { // a *url.Error, whose address may hold a secret
		return 0, fmt.Sprintf("it gave no answer (%v)", errors.Unwrap(err))
	}
	defer response.Body.Close()
	said = fmt.Sprintf("it answered %d", response.StatusCode)
	if text, _ := io.ReadAll(io.LimitReader(response.Body, 200)); len(bytes.TrimSpace(text)) > 0 {
		said += fmt.Sprintf(" %q", strings.TrimSpace(string(text)))
	}
	return response.StatusCode, said
}

func agreed(status int) bool { return status == http.StatusOK || status == http.StatusNoContent }

// askDrainHook makes one call, and has its answer decided on.
func (w *work) askDrainHook(ctx context.Context, call rollout.HookCall, answered func(rollout.Answer) rollout.Decision) (pause time.Duration, err error) {
	if err := w.save(ctx); err != nil {
		return 0, err
	}
	name, message := w.Guard().DrainHook, hookRequestOf(w.job.ID, w.Guard().Group, call)
	status, said := w.post(ctx, name, message)
	for try := 1; call.Event == rollout.Aborted && !agreed(status) && try < abortTries; try++ {
		if err := w.rest(ctx, time.Second); err != nil && !errors.Is(err, errLater) {
			return 0, err
		}
		status, said = w.post(ctx, name, message)
	}
	if ctx.Err() != nil {
		return 0, ctx.Err()
	}
	hook, _ := w.hook(name)
	answer := rollout.Answer{Done: agreed(status), Why: said, Timeout: cmp.Or(hook.Timeout, defaultHookTimeout)}
	w.takeIn(ctx, answered(answer))
	if answer.Done {
		return 0, nil
	}
	return hookRetry, nil
}

// AskCheckHook returns what a check hook says of a group's running VMs, or nil if no hook is named. It is for pages and previews.
func (r *Runner) AskCheckHook(ctx context.Context, name string, group *fleet.Group) *health.Source {
	return r.askCheckHook(ctx, name, "", group, nil)
}

// askCheckHook is AskCheckHook for a job, whose rollout may be nil. It does not ask about a VM whose address cannot be read,
// since the hook might fail the VM for that.
func (r *Runner) askCheckHook(ctx context.Context, name, jobID string, group *fleet.Group, rolling *job.Rollout) *health.Source {
	if name == "" {
		return nil
	}
	addresses := r.Fleet.Addresses(ctx, group)
	said := make([]health.Report, len(group.VMs))
	_ = parallel.Each(ctx, group.VMs, checksAtOnce, func(ctx context.Context, i int, vm fleet.VM) error { // a check has no error but its report
		if !vm.Idle() || !vm.Running() {
			return nil
		}
		address, known := addresses[vm.Link.Name]
		if !known {
			said[i] = health.Report{State: health.Unknown, Why: fmt.Sprintf("its address cannot be read, so hook %s was not asked", name)}
			return nil
		}
		message := hookRequestOf(jobID, group.Link, rollout.HookCall{Event: rollout.Check, VM: vm.Link})
		message.checkedVM = &checkedVM{Address: address, Template: vm.Intended().Template.Name, New: rolling != nil && vm.Intended() == rolling.To}
		status, answer := r.post(ctx, name, message)
		switch {
		case agreed(status):
			said[i] = health.Report{State: health.Healthy}
		case status == http.StatusServiceUnavailable:
			said[i] = health.Report{State: health.Unhealthy, Why: fmt.Sprintf("hook %s finds it unhealthy: %s", name, answer)}
		default:
			said[i] = health.Report{State: health.Unknown, Why: fmt.Sprintf("hook %s gave no verdict: %s", name, answer)}
		}
		return nil
	})
	source := &health.Source{Name: "check hook " + name, Verdicts: map[string]health.Report{}}
	for i, vm := range group.VMs {
		source.Verdicts[vm.Link.Name] = cmp.Or(said[i], health.Report{State: health.Unknown})
	}
	return source
}
