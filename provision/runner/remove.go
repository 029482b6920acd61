package runner

import (
	"context"
	"time"

	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/rollout"
)

// remove does what the removal decides, until it ends.
func (w *work) remove(ctx context.Context) error {
	for {
		pause, refusal, err := w.finishAttempt(ctx)
		if refusal != nil {
			w.Remedy, w.Command = gcp.Explain(refusal, w.job.Key.Project)
			rollout.Abandon(w.Removal, job.Failed, refusal.Error(), time.Now())
		}
		if err == nil && w.Attempt == nil && pause == 0 {
			pause, err = w.removeOnce(ctx)
		}
		if err != nil || w.State != job.StepRunning || w.SignedOut {
			return err
		}
		if err := w.rest(ctx, pause); err != nil {
			return err
		}
	}
}

// removeOnce looks at the group and acts on one decision. It returns how long to wait before the next.
func (w *work) removeOnce(ctx context.Context) (time.Duration, error) {
	r := w.Removal
	cancelled, err := w.cancelled(ctx)
	if err != nil {
		return 0, err
	}
	if cancelled {
		rollout.Abandon(r, job.Cancelled, "Cancelled. The VMs that it had not come to are untouched.", time.Now())
	}
	if pause := w.untilLook(ctx, r.Group, false); pause > 0 && !cancelled {
		return pause, nil
	}
	view, err := w.observe(ctx, plan.Link{})
	class := gcp.ClassOf(err)
	switch {
	case ctx.Err() != nil:
		return 0, ctx.Err()
	case class == gcp.NotFound && w.job.Kind == job.Destroy:
		w.end(job.StepDone, "The group was gone already.")
		return 0, nil
	case err != nil && r.Result != "" && (len(r.Released) == 0 || w.troubledFor(callPatience)):
		w.takeIn(ctx, rollout.Decision{End: r.Result, Outcome: r.Reason})
		return 0, nil
	case err != nil && r.Result == "" && (!class.Passing() || w.troubledFor(patience)):
		w.fail(err)
		return 0, nil
	case err != nil:
		return w.trouble(err), nil
	}
	w.TroubleSince = time.Time{}
	if err := w.diagnose(ctx, view.Live.Problems(w.StartedAt)); err != nil {
		return 0, err
	}
	decision := rollout.Remove(r, view)
	w.takeIn(ctx, decision)
	switch {
	case decision.Call != nil:
		w.begin(*decision.Call)
		return 0, nil
	case decision.Hook != nil:
		return w.askDrainHook(ctx, *decision.Hook, func(answer rollout.Answer) rollout.Decision {
			return rollout.RemovalAnswered(r, *decision.Hook, answer, time.Now())
		})
	default:
		return pollAfter(r.Since), nil
	}
}
