package runner

import (
	"cmp"
	"context"
	"errors"
	"time"

	"drover/db"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/provision/rollout"
)

const (
	// A call that has gone unanswered for callPatience is dropped, and the rollout decides afresh.
	callPatience = 30 * time.Second
	lookTimeout  = time.Minute
	serialTail   = 16 << 10
)

// roll does what the rollout decides, until it pauses or ends.
func (w *work) roll(ctx context.Context) error {
	for {
		pause, err := w.finishAttempt(ctx)
		if err == nil && w.Attempt == nil && w.State == job.StepRunning {
			pause, err = w.turn(ctx)
		}
		if err != nil || w.State != job.StepRunning || w.SignedOut || w.Rollout.Phase == job.Parked {
			return err
		}
		if err := w.rest(ctx, pause); err != nil {
			return err
		}
	}
}

// finishAttempt sees the call in flight through, if there is one. While it is still to be tried again, Attempt stays set.
func (w *work) finishAttempt(ctx context.Context) (pause time.Duration, err error) {
	attempt := w.Attempt
	if attempt == nil {
		return 0, nil
	}
	if !attempt.Call.Repeatable() && attempt.Tries > 0 && attempt.Operation.IsZero() {
		w.Attempt = nil // the VMs will show whether it arrived
		return 0, nil
	}
	operation, err := w.follow(ctx)
	switch class := gcp.ClassOf(cmp.Or(err, operation.Err)); {
	case ctx.Err() != nil:
		return 0, ctx.Err()
	case class == "" && err != nil && !errors.Is(err, errForgotten):
		return 0, err
	case class.Passing() && !w.troubledFor(callPatience):
		if pause = w.trouble(cmp.Or(err, operation.Err)); err == nil {
			w.begin(attempt.Call) // a failed operation is not run again under its request id
		}
		return pause, nil
	case class != "" && !class.Passing() && class != gcp.Condition && class != gcp.NotFound && class != gcp.Credentials:
		w.heed(ctx, rollout.Refused(w.Rollout, cmp.Or(err, operation.Err), time.Now()))
	}
	w.Attempt, w.TroubleSince = nil, time.Time{}
	return 0, nil
}

// turn takes any command, looks at the group and acts on one decision. It returns how long to wait before the next.
func (w *work) turn(ctx context.Context) (time.Duration, error) {
	r := w.Rollout
	command, err := w.Store.PendingCommand(ctx, w.job.ID)
	if err != nil {
		return 0, err
	}
	if command != "" {
		w.also(func(tx *db.Tx) error { return tx.TakeCommand(ctx, w.job.ID, command) })
		w.heed(ctx, rollout.Obey(r, command, time.Now()))
	}
	if r.Phase == job.Parked {
		return 0, nil
	}
	view, err := w.look(ctx)
	switch {
	case ctx.Err() != nil:
		return 0, ctx.Err()
	case gcp.ClassOf(err) == gcp.NotFound:
		w.also(func(tx *db.Tx) error { return tx.SetHold(ctx, r.Group, nil) })
		w.fail(err)
		return 0, nil
	case gcp.ClassOf(err) == gcp.Credentials && r.Phase != job.Parking && r.Phase != job.Stopping:
		w.fail(err)
		return 0, nil
	case err != nil:
		pause := w.trouble(err)
		w.heed(ctx, rollout.Blind(r, err, w.TroubleSince, time.Now()))
		return pause, nil
	}
	w.TroubleSince = time.Time{}
	if err := w.diagnose(ctx, view.Group.Problems(w.StartedAt)); err != nil {
		return 0, err
	}
	earlier := r.Failure
	decision := rollout.Advance(r, view)
	if r.Failure != earlier && r.Failure != nil && !r.Failure.VM.IsZero() {
		// Now or never: the rollback deletes the VM.
		if r.Failure.Serial, err = w.Cloud.SerialOutput(ctx, r.Failure.VM, serialTail); err != nil {
			w.say(job.Info, "The serial console of %s could not be saved: %v", r.Failure.VM.Name, err)
		}
	}
	w.heed(ctx, decision)
	switch {
	case decision.Call != nil:
		w.begin(*decision.Call)
		return time.Duration(max(0, r.Writes-1)) * 250 * time.Millisecond, nil
	case decision.Hook != nil:
		return w.askDrainHook(ctx, *decision.Hook)
	default:
		return pollAfter(r.Since), nil
	}
}

// heed takes in a decision, all but its call.
func (w *work) heed(ctx context.Context, decision rollout.Decision) {
	r := w.Rollout
	w.events, w.Status = append(w.events, decision.Events...), cmp.Or(decision.Outcome, decision.Status, w.Status)
	w.record(ctx, r.Group, decision.Records)
	if decision.Call != nil || decision.End != "" {
		hold := new(r.Own)
		if !r.Holding {
			hold = nil
		}
		w.also(func(tx *db.Tx) error { return tx.SetHold(ctx, r.Group, hold) })
	}
	switch decision.End {
	case job.Succeeded:
		w.also(func(tx *db.Tx) error { return w.markInPlace(ctx, tx) })
		w.end(job.StepDone, decision.Outcome)
	case job.RolledBack:
		w.end(job.StepFailed, decision.Outcome)
	case job.Stopped:
		w.end(job.StepSkipped, decision.Outcome)
	case job.Paused:
		w.TroubleSince = time.Time{}
	}
}

// look reads the group and all that judges its VMs. A judge that cannot be read is an Unknown report, not an error.
func (w *work) look(ctx context.Context) (view rollout.View, err error) {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	r := w.Rollout
	view = rollout.View{Began: time.Now(), Reports: rollout.Reports{}}
	if view.Group, err = w.Fleet.Read(ctx, r.Group, view.Began); err != nil {
		return view, err
	}
	if !r.Own.Autoscaler.IsZero() {
		if view.Autoscaler, err = w.Cloud.Autoscaler(ctx, r.Own.Autoscaler); err != nil && gcp.ClassOf(err) != gcp.NotFound {
			return view, err
		}
	}
	for _, service := range r.Backends {
		statuses, err := w.Cloud.BackendHealth(ctx, service, r.Group)
		view.Reports.AddBackend(service, view.Group, statuses, err)
	}
	if r.CheckHook != "" {
		w.askCheckHook(ctx, rollout.ToCheck(r, view.Group), view.Reports)
	}
	view.Now = time.Now()
	return view, nil
}
