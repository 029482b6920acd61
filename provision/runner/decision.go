package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"drover/db"
	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/rollout"
)

// Rollouts and removals go round one loop: look at the group, take in what package rollout decides, and make its call.

const (
	// A call that has gone unanswered for callPatience is dropped, and the step decides afresh.
	callPatience = 30 * time.Second
	lookTimeout  = time.Minute
	// restoringReuse is how old a reading may be for putting a group's own settings back.
	restoringReuse = 5 * time.Second
)

// observe reads the step's group, all that judges its VMs, and its autoscaler if one is named. A source of health that
// cannot be read is no error.
func (w *work) observe(ctx context.Context, autoscaler plan.Link) (view rollout.Observation, err error) {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	guard := w.Guard()
	if len(guard.Members) > 0 { // first, so that no VM is seen as it was before settings that count as applied
		if view.Configs, err = w.Cloud.PerInstanceConfigs(ctx, guard.Group); err != nil {
			return view, err
		}
	}
	view.Began = time.Now()
	if w.Rollout != nil && w.Rollout.Phase == job.Restoring { // it takes no VM, so the look that led to it will do
		view.Began = view.Began.Add(-restoringReuse)
	}
	if view.Live, err = w.Fleet.Follow(ctx, guard.Group, view.Began, w.heedsErrors()); err != nil {
		return view, err
	}
	if err := w.checkIdentity(ctx, view.Live); err != nil {
		return view, err
	}
	if !autoscaler.IsZero() && autoscaler == view.Live.AutoscalerLink() {
		if view.Autoscaler, err = w.Cloud.Autoscaler(ctx, autoscaler); err != nil && gcp.ClassOf(err) != gcp.NotFound {
			return view, err
		}
	}
	view.Live = view.Live.WithHook(w.askCheckHook(ctx, guard.CheckHook, w.job.ID, view.Live, w.Rollout))
	view.Now = time.Now()
	return view, nil
}

// checkIdentity takes a group that somebody has made again under the same name for one that is gone.
func (w *work) checkIdentity(ctx context.Context, group *fleet.Group) error {
	guard, found := w.Guard(), gcp.IdentityOf(group.Manager)
	if guard.GroupID == 0 {
		ledger, err := w.Store.Ledger(ctx, w.job.PlanID)
		if err != nil {
			return err
		}
		if line := ledger.Find(group.Link); line == nil || line.Is(found) {
			guard.GroupID = found.ID
		}
	}
	if guard.GroupID == found.ID {
		return nil
	}
	return &gcp.Error{Class: gcp.NotFound,
		Message: fmt.Sprintf("The %s has been deleted, and the one that has its name now is somebody else's", group.Link.Label())}
}

// takeIn takes in a decision, all but its call.
func (w *work) takeIn(ctx context.Context, decision rollout.Decision) {
	w.events, w.Status = append(w.events, decision.Events...), cmp.Or(decision.Outcome, decision.Status, w.Status)
	w.record(ctx, w.Guard().Group, decision.Records)
	if w.Rollout != nil {
		w.keepHold(ctx, decision)
	}
	switch decision.End {
	case job.Succeeded:
		if w.Rollout != nil && !w.commitsLater {
			w.also(func(tx *db.Tx) error { return w.markInPlace(ctx, tx) })
		}
		w.end(job.StepDone, decision.Outcome)
	case job.RolledBack, job.Failed:
		w.end(job.StepFailed, decision.Outcome)
	case job.Stopped, job.Cancelled:
		w.end(job.StepSkipped, decision.Outcome)
	case job.Paused:
		w.TroubleSince = time.Time{}
	default:
	}
}

// overtakenBy reports whether a pending command makes the step decide afresh. A removal takes no command off the job, and
// must still make its calls while it pauses, or takes back what was aborted.
func (w *work) overtakenBy(command job.Command) bool {
	if w.Removal != nil {
		return ends(command) && !w.takesBack()
	}
	return command != "" && command != job.SkipSoak
}

// finishAttempt sees the call in flight through, if there is one. While it is still to be tried again, Attempt stays
// set. A refusal is Google's for good.
func (w *work) finishAttempt(ctx context.Context) (pause time.Duration, refusal, err error) {
	attempt := w.Attempt
	if attempt == nil {
		return 0, nil, nil
	}
	if attempt.Operation.IsZero() {
		command, err := w.Store.PendingCommand(ctx, w.job.ID)
		if err != nil {
			return 0, nil, err
		}
		// What was decided before an interruption or a command may no longer be safe. The VMs show whether a try arrived.
		inDoubt := attempt.Tries > 0 && !gcp.Repeatable(attempt.Call)
		if inDoubt || w.overtakenBy(command) || time.Since(attempt.SentAt) > callPatience {
			w.Attempt = nil
			return 0, nil, nil
		}
	}
	operation, err := w.follow(ctx)
	failure := cmp.Or(err, operation.Err)
	class := gcp.ClassOf(failure)
	switch {
	case ctx.Err() != nil:
		return 0, nil, ctx.Err()
	case errors.Is(err, errAbandoned):
		w.say(job.Warning, "%s", sentence(err.Error()))
		if command, readErr := w.Store.PendingCommand(ctx, w.job.ID); readErr == nil && command == "" {
			refusal = err
		}
	case class == "" && err != nil && !errors.Is(err, errForgotten):
		return 0, nil, err
	case class.Passing() && !w.troubledFor(callPatience):
		if pause = w.trouble(failure); err == nil {
			w.begin(attempt.Call) // a failed operation is not run again under its request id
			w.Attempt.SentAt = attempt.SentAt
		}
		return pause, nil, nil
	case class.Passing(), class == gcp.Condition, class == gcp.NotFound, class == gcp.Credentials:
		pause = 250 * time.Millisecond
	case class != "":
		refusal = failure
	}
	w.Attempt, w.TroubleSince = nil, time.Time{}
	return pause, refusal, nil
}
