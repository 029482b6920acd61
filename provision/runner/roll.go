package runner

import (
	"context"
	"time"

	"drover/db"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/provision/rollout"
)

const serialTail = 16 << 10

// roll does what the rollout decides, until it pauses or ends.
func (w *work) roll(ctx context.Context) error {
	if growth := w.Rollout.Growth; growth != nil {
		w.relistBalancers(ctx, growth.Joined)
	}
	for {
		pause, refusal, err := w.finishAttempt(ctx)
		if refusal != nil {
			w.takeIn(ctx, rollout.Refused(w.Rollout, refusal, time.Now()))
		}
		if err == nil && w.Attempt == nil && w.State == job.StepRunning && pause == 0 {
			pause, err = w.rollOnce(ctx)
		}
		if err != nil || w.State != job.StepRunning || w.SignedOut || w.Rollout.Phase == job.PhasePaused {
			return err
		}
		if err := w.rest(ctx, pause); err != nil {
			return err
		}
	}
}

// rollOnce takes any command, looks at the group and acts on one decision. It returns how long to wait before the next.
func (w *work) rollOnce(ctx context.Context) (time.Duration, error) {
	r := w.Rollout
	command, err := w.Store.PendingCommand(ctx, w.job.ID)
	if err != nil {
		return 0, err
	}
	if command != "" {
		w.also(func(tx *db.Tx) error { return tx.TakeCommand(ctx, w.job.ID, command) })
		w.takeIn(ctx, rollout.Obey(r, command, time.Now()))
	}
	if r.Phase == job.PhasePaused {
		return 0, nil
	}
	if pause := w.untilRolloutLooks(ctx); pause > 0 {
		return pause, nil
	}
	view, err := w.observe(ctx, r.Own.Autoscaler)
	class := gcp.ClassOf(err)
	switch {
	case ctx.Err() != nil:
		return 0, ctx.Err()
	case class == gcp.NotFound:
		w.also(func(tx *db.Tx) error { return tx.SetHold(ctx, r.Group, nil) })
		w.fail(err)
		return 0, nil
	case class == gcp.Credentials && r.Phase != job.Pausing && !r.Stop:
		w.fail(err)
		return 0, nil
	case err != nil:
		pause := w.trouble(err)
		w.takeIn(ctx, rollout.Blind(r, err, w.TroubleSince, time.Now()))
		return pause, nil
	}
	w.TroubleSince = time.Time{}
	if err := w.diagnose(ctx, view.Live.Problems(w.StartedAt)); err != nil {
		return 0, err
	}
	if view.Followed, err = w.followedSize(ctx); err != nil {
		return 0, err
	}
	if err := w.measure(ctx, &view); err != nil {
		return 0, err
	}
	if view.Closed, err = w.closed(ctx); err != nil {
		return 0, err
	}
	earlier, phase := r.Failure, r.Phase
	decision := rollout.Advance(r, view)
	if r.Failure != earlier && r.Failure != nil && !r.Failure.VM.IsZero() {
		// Now or never: the rollback deletes the VM.
		if r.Failure.Serial, err = w.Cloud.SerialOutput(ctx, r.Failure.VM, serialTail); err != nil {
			w.say(job.Info, "The serial console of %s could not be saved: %v", r.Failure.VM.Name, err)
		}
	}
	w.takeIn(ctx, decision)
	switch {
	case decision.Call != nil:
		w.begin(*decision.Call)
		return time.Duration(max(0, r.Writes-1)) * 250 * time.Millisecond, nil
	case decision.Snapshots != nil:
		pause, failure, err := w.advanceSnapshots(ctx, decision.Snapshots)
		if failure != nil {
			w.takeIn(ctx, rollout.SnapshotFailed(r, w.snapshotFailure(decision.Snapshots, failure), time.Now()))
		}
		return pause, err
	case decision.Hook != nil:
		return w.askDrainHook(ctx, *decision.Hook, func(answer rollout.Answer) rollout.Decision {
			return rollout.Answered(r, *decision.Hook, answer, time.Now())
		})
	case r.Phase != phase:
		return 0, nil
	default:
		return pollAfter(r.Since), nil
	}
}

// followedSize returns the size of the group that a growth follows, less what a rollout has added to it, or 0.
func (w *work) followedSize(ctx context.Context) (int, error) {
	growth := w.Rollout.Growth
	if growth == nil || growth.Follows.IsZero() {
		return 0, nil
	}
	followed, _ := w.Cloud.Group(ctx, growth.Follows) // without it, the size at the preview stands
	hold, err := w.Store.Hold(ctx, growth.Follows)
	if !hold.Of(followed.GetId()) {
		hold = nil
	}
	return hold.OwnSize(int(followed.GetTargetSize())), err
}

// keepHold stores what the group has yet to get back, before any call that changes it and whenever the rollout rests.
func (w *work) keepHold(ctx context.Context, decision rollout.Decision) {
	r := w.Rollout
	if decision.Call == nil && decision.End == "" {
		return
	}
	var hold *job.Hold
	if r.Holding {
		hold = new(r.Own)
	}
	w.also(func(tx *db.Tx) error { return tx.SetHold(ctx, r.Group, hold) })
}
