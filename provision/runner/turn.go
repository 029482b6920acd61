package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"drover/db"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
)

// errCancelled ends a step that has given way to its job's Cancel.
var errCancelled = errors.New("the job was cancelled")

// takeTurn waits until the call may go out, and returns its target's newest operation where its kind needs that. If it
// finds the operation of a call whose answer was lost, it gives that to the attempt instead.
func (w *work) takeTurn(ctx context.Context) (previous plan.Link, err error) {
	for w.Call.Verb != job.Record {
		turn, err := w.Kinds.SenderOf(w.Call.Target).Turn(ctx, w.Cloud, *w.Call, w.Attempt)
		if err != nil {
			return previous, err
		}
		holder, err := w.lock(ctx, turn.Lock)
		if err != nil {
			return previous, err
		}
		if !turn.Started.IsZero() {
			w.Attempt.Operation = turn.Started
			return previous, nil
		}
		if w.Call.Verb != job.Insert { // the resource itself will show whether an insert arrived after all
			w.Attempt = nil
		}
		if turn.Needless != "" {
			w.complete(ctx, 0, turn.Needless)
		}
		obstacle := cmp.Or(holder, turn.Busy)
		if obstacle == "" {
			if !turn.Lock.IsZero() {
				w.Status = ""
			}
			return turn.Previous, nil
		}
		if err := w.standBy(ctx, fmt.Sprintf("Waiting for %s: %s takes one change at a time.", obstacle, turn.Lock.Label())); err != nil {
			return previous, err
		}
	}
	return previous, nil
}

// lock reserves a resource until the job ends, or names the job that has it.
func (w *work) lock(ctx context.Context, link plan.Link) (holder string, err error) {
	if link.IsZero() {
		return "", nil
	}
	err = w.write(ctx, func(tx *db.Tx) error { return tx.Lock(ctx, w.job.ID, []plan.Link{link}) })
	if locked, ok := errors.AsType[*db.LockedError](err); ok {
		return "job " + locked.JobID, nil
	}
	return "", err
}

func (w *work) standBy(ctx context.Context, status string) error {
	cancelled, err := w.cancelled(ctx)
	if err != nil {
		return err
	}
	if cancelled && !w.takesBack() {
		return errCancelled
	}
	w.report(status)
	return w.rest(ctx, pollAfter(w.StartedAt))
}

// completeIfGone ends the deletion of what is not there. An insert that a cancelled job stopped waiting for may yet make
// it, so that is waited for first.
func (w *work) completeIfGone(ctx context.Context) error {
	operation, err := w.abandonedInsert(ctx)
	if err != nil {
		return err
	}
	if !operation.IsZero() {
		polling, cancel := context.WithTimeout(ctx, operationGrace)
		defer cancel()
		status, err := w.Cloud.Wait(polling, operation)
		if !status.Done && gcp.ClassOf(err) != gcp.NotFound {
			return &gcp.Error{Class: gcp.NotReady, Message: "Google is still making " + w.Call.Target.Label() + " for a job that was cancelled"}
		}
		if _, err := w.Cloud.Identify(ctx, w.Call.Target); gcp.ClassOf(err) != gcp.NotFound {
			return cmp.Or(err, error(&gcp.Error{Class: gcp.NotReady, Message: "Google has just made " + w.Call.Target.Label()}))
		}
	}
	w.complete(ctx, 0, "It was gone already.")
	return nil
}

// abandonedInsert returns the operation that was making the step's target when its job gave up on it, or the zero link.
func (w *work) abandonedInsert(ctx context.Context) (operation plan.Link, err error) {
	ledger, err := w.Store.Ledger(ctx, w.job.PlanID)
	if line := ledger.Find(w.Call.Target); line == nil || line.GoogleID != 0 {
		return operation, err
	}
	abandoned, err := w.Store.AbandonedSteps(ctx, w.job.PlanID)
	for _, step := range abandoned {
		if step.Attempt != nil && step.Call.Verb == job.Insert && step.Call.Target == w.Call.Target {
			return step.Attempt.Operation, nil
		}
	}
	return operation, err
}
