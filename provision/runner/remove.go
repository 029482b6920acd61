package runner

import (
	"cmp"
	"context"
	"time"

	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/rollout"
)

// remove does what the removal decides, until it ends.
func (w *work) remove(ctx context.Context) error {
	if w.handover != nil {
		w.relistBalancers(ctx, w.handover.joined)
	}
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
	command, err := w.Store.PendingCommand(ctx, w.job.ID)
	if err != nil {
		return 0, err
	}
	cancelled, pausing := ends(command) && !w.takesBack(), command == job.Pause && !w.takesBack()
	if pausing && len(r.Taken) == 0 {
		return 0, cmp.Or(w.save(ctx), errLater)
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
	case ctx.Err() != nil, databaseDown(err):
		return 0, cmp.Or(ctx.Err(), err)
	case class == gcp.NotFound && (r.Empties || w.job.Kind == job.Destroy):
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
	lack := w.heldBack(ctx, view.Live)
	if lack.grave {
		rollout.Abandon(r, job.Failed, lack.why, time.Now())
	}
	view.HeldBack = lack.why
	if pausing {
		view.HeldBack = "The job is pausing."
	}
	decision := rollout.Remove(r, view)
	w.takeIn(ctx, decision)
	switch {
	case decision.Call != nil:
		w.begin(*decision.Call)
		return 0, w.noteLeavers(ctx, view.Live)
	case decision.Snapshots != nil:
		pause, failure, err := w.advanceSnapshots(ctx, decision.Snapshots)
		if failure != nil {
			rollout.Abandon(r, job.Failed, w.snapshotFailure(decision.Snapshots, failure), time.Now())
		}
		return pause, err
	case decision.Hook != nil:
		return w.askDrainHook(ctx, *decision.Hook, func(answer rollout.Answer) rollout.Decision {
			return rollout.RemovalAnswered(r, *decision.Hook, answer, time.Now())
		})
	default:
		return pollAfter(r.Since), nil
	}
}
