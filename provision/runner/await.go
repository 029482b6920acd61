package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"drover/db"
	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/health"
	"drover/internal/job"
	"drover/internal/plan"
)

// await waits until the group's VMs serve, and says why while they do not.
func (w *work) await(ctx context.Context) error {
	w.relistBalancers(ctx, w.Await.Joined)
	if w.last && w.Await.Trial == nil { // people may mend the group while the job only watches it
		w.also(func(tx *db.Tx) error { return tx.Unlock(ctx, w.job.ID) })
		w.also(func(tx *db.Tx) error { return w.markInPlace(ctx, tx) })
	}
	for {
		if cancelled, err := w.cancelled(ctx); err != nil {
			return err
		} else if cancelled {
			w.end(job.StepSkipped, w.Status)
			return nil
		}
		pause, err := w.awaitOnce(ctx)
		if err != nil || w.State != job.StepRunning || w.SignedOut {
			return err
		}
		if err := w.rest(ctx, pause); err != nil {
			return err
		}
	}
}

// awaitOnce looks at the group if that is due, and returns how long to wait before asking again.
func (w *work) awaitOnce(ctx context.Context) (time.Duration, error) {
	if pause := w.untilLook(ctx, w.Await.Group, w.Await.Trial == nil); pause > 0 {
		return pause, nil
	}
	group, err := w.Fleet.Follow(ctx, w.Await.Group, time.Now(), false)
	switch {
	case ctx.Err() != nil:
		return 0, ctx.Err()
	case err == nil:
		return pollAfter(w.StartedAt), w.judge(ctx, group)
	case w.overdue() || !gcp.ClassOf(err).Passing():
		w.fail(err)
		return 0, nil
	default:
		return w.trouble(err), nil
	}
}

// relistBalancers has the next look go by the services that the group has just joined.
func (w *work) relistBalancers(ctx context.Context, joined []string) {
	if len(joined) > 0 {
		_, _ = w.Fleet.BackendServices(ctx, w.job.Key.Project) // the look finds a failure too
	}
}

// unheard names one of the balancers that has yet to judge a group that has VMs, or returns "".
func unheard(group *fleet.Group, balancers []string) string {
	for _, name := range balancers {
		if len(group.VMs) > 0 && !slices.ContainsFunc(group.Sources(), func(source health.Source) bool { return source.Name == name && !source.Silent() }) {
			return name
		}
	}
	return ""
}

// heardOf reports whether every source that speaks has passed a VM.
func heardOf(group *fleet.Group, vm fleet.VM) bool {
	return health.Judge(vm.ManagedInstance, vm.Link.Name, health.Speaking(group.Sources())).Proven()
}

func (w *work) overdue() bool {
	return time.Since(w.StartedAt) > w.Await.Deadline && time.Since(w.Await.SilentAt) > w.Await.Deadline
}

// silentSource names a source of health that has yet to judge any of the VMs that run, or returns "".
func (w *work) silentSource(group *fleet.Group) string {
	running := slices.DeleteFunc(slices.Clone(group.VMs), func(vm fleet.VM) bool { return !vm.Running() })
	if trial := w.Await.Trial; trial != nil {
		if slices.ContainsFunc(running, func(vm fleet.VM) bool { return cmp.Or(vm.HealthBy(trial.Check), "UNKNOWN") != "UNKNOWN" }) {
			return ""
		}
		return "the new health check"
	}
	if sources := health.Speaking(group.Sources()); len(running) > 0 && len(sources) > 0 && sources[0].Silent() {
		return sources[0].Name
	}
	if i := slices.IndexFunc(group.Sources(), health.Source.Silent); len(running) > 0 && i == 0 && !group.HealthCheckLink().IsZero() {
		return health.AutohealingName // the group keeps a new VM VERIFYING, whatever the other sources say
	}
	return ""
}

func (w *work) judge(ctx context.Context, group *fleet.Group) error {
	silent := w.silentSource(group)
	if silent != "" && time.Since(w.StartedAt) < health.Silence {
		w.Await.SilentAt = time.Now().Truncate(time.Second)
	}
	overdue := w.overdue()
	if w.Await.Trial != nil {
		w.judgeTrial(group, overdue)
		return nil
	}
	group = group.WithHook(w.askCheckHook(ctx, w.Await.CheckHook, w.job.ID, group, nil))
	serving, wanted, ready := group.Readiness(w.Await.AtLeast)
	excused := 0
	for _, name := range w.Await.Excused {
		if vm, found := group.VM(name); found && !vm.Serving() && !vm.Leaving() {
			excused++
		}
	}
	ready = ready || excused > 0 && serving+excused >= wanted
	if silent == "" && time.Since(w.StartedAt) < health.Silence {
		if silent = unheard(group, w.Await.Joined); silent != "" {
			ready, w.Await.SilentAt = false, time.Now().Truncate(time.Second)
		}
	}
	if len(w.Await.Joined) > 0 && slices.ContainsFunc(group.VMs, func(vm fleet.VM) bool { return vm.Serving() && !heardOf(group, vm) }) {
		ready = false
	}
	good := "running"
	if len(group.Sources()) > 0 {
		good = "running and healthy"
	}
	status := fmt.Sprintf("VMs %s: %d of %d.", good, serving, wanted)
	if ready {
		w.end(job.StepDone, status)
		return nil
	}
	if silent != "" {
		status += " So far " + silent + " has not started, which can take ten minutes."
	}
	problems := group.Problems(time.Time{})
	if err := w.diagnose(ctx, problems); err != nil {
		return err
	}
	w.TroubleSince, w.Remedy, w.Command = time.Time{}, "", ""
	if len(problems) > 0 {
		status, w.Remedy, w.Command = status+" "+problems[0].Cause, problems[0].Next, problems[0].Command
	} else if status != w.Status {
		w.say(job.Info, "%s", status)
	}
	w.Status = status
	if overdue {
		if i := slices.IndexFunc(group.VMs, func(vm fleet.VM) bool { return !vm.Serving() && vm.Running() }); i >= 0 && len(problems) == 0 {
			status += fmt.Sprintf(" %s does not serve: %s.", group.VMs[i].Link.Name, group.VMs[i].Report.Why)
		}
		w.end(job.StepFailed, strings.TrimSpace(fmt.Sprintf("The deadline of %s has passed. %s", plan.FormatDuration(w.Await.Deadline), status)))
	}
	return nil
}

// steadyReads is how many reads in a row must find a new service account, since Google's replicas learn of it one by one.
const steadyReads = 3

// awaitAccount waits until a new service account can be read. Until then Google answers 404 or 403.
func (w *work) awaitAccount(ctx context.Context) error {
	for found := 0; ; {
		cancelled, err := w.cancelled(ctx)
		if err != nil {
			return err
		}
		found++
		if _, err = w.Cloud.Identify(ctx, w.Await.Account); err != nil {
			found = 0
		}
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case found == steadyReads:
			w.end(job.StepDone, "")
			return nil
		case cancelled:
			w.end(job.StepSkipped, "")
			return nil
		case err != nil && time.Since(w.StartedAt) > w.Await.Deadline:
			w.fail(err)
			return nil
		}
		if err := w.rest(ctx, pollAfter(w.StartedAt)); err != nil {
			return err
		}
	}
}
