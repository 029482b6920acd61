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
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"drover/internal/fleet"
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
}

func (r *Runner) hook(name string) (Hook, bool) {
	i := slices.IndexFunc(r.Hooks, func(hook Hook) bool { return hook.Name == name })
	if i < 0 {
		return Hook{}, false
	}
	return r.Hooks[i], true
}

// post calls a hook. It returns the status, or 0 if there was no answer, and a clause that says what was answered.
func (w *work) post(ctx context.Context, name string, event rollout.HookEvent, vm plan.Link) (status int, said string) {
	hook, defined := w.hook(name)
	if !defined {
		return 0, "the server no longer defines it"
	}
	group := w.Rollout.Group
	body, _ := json.Marshal(hookRequest{event, w.job.ID, group.Project, group.Location, group.Name, vm.Location, vm.Name}) // all text
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, hook.URL, bytes.NewReader(body))
	if err != nil {
		return 0, "its address is not valid"
	}
	request.Header.Set("Content-Type", "application/json")
	client := http.Client{Transport: w.HookTransport, Timeout: hookRequestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return 0, fmt.Sprintf("it gave no answer (%v)", cause(err))
	}
	defer response.Body.Close()
	said = fmt.Sprintf("it answered %d", response.StatusCode)
	if text, _ := io.ReadAll(io.LimitReader(response.Body, 200)); len(bytes.TrimSpace(text)) > 0 {
		said += fmt.Sprintf(" %q", strings.TrimSpace(string(text)))
	}
	return response.StatusCode, said
}

// cause leaves out the address, which may hold a secret.
func cause(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}

func agreed(status int) bool { return status == http.StatusOK || status == http.StatusNoContent }

func (w *work) askDrainHook(ctx context.Context, call rollout.HookCall) (pause time.Duration, err error) {
	if err := w.save(ctx); err != nil {
		return 0, err
	}
	name := w.Rollout.DrainHook
	status, said := w.post(ctx, name, call.Event, call.VM)
	for try := 1; call.Event == rollout.Aborted && !agreed(status) && try < abortTries; try++ {
		if err := w.rest(ctx, time.Second); err != nil && !errors.Is(err, errLater) {
			return 0, err
		}
		status, said = w.post(ctx, name, call.Event, call.VM)
	}
	if ctx.Err() != nil {
		return 0, ctx.Err()
	}
	hook, _ := w.hook(name)
	answer := rollout.Answer{Done: agreed(status), Why: said, Timeout: cmp.Or(hook.Timeout, defaultHookTimeout)}
	w.heed(ctx, rollout.Answered(w.Rollout, call, answer, time.Now()))
	if answer.Done {
		return 0, nil
	}
	return hookRetry, nil
}

func (w *work) askCheckHook(ctx context.Context, vms []fleet.VM, reports rollout.Reports) {
	name, found := w.Rollout.CheckHook, make([]rollout.Report, len(vms))
	var checks errgroup.Group
	checks.SetLimit(checksAtOnce)
	for i, vm := range vms {
		checks.Go(func() error {
			switch status, said := w.post(ctx, name, rollout.Check, vm.Link); {
			case status == http.StatusServiceUnavailable:
				found[i] = rollout.Report{Health: rollout.Unhealthy, Why: fmt.Sprintf("hook %s finds it unhealthy: %s", name, said)}
			case !agreed(status):
				found[i] = rollout.Report{Health: rollout.Unknown, Why: fmt.Sprintf("hook %s gave no verdict: %s", name, said)}
			}
			return nil
		})
	}
	_ = checks.Wait() // a check has no error but its report
	for i, vm := range vms {
		reports.Add(vm.Link.Name, found[i])
	}
}
