package runner

import (
	"cmp"
	"context"
	"strings"
	"time"

	"drover/db"
	"drover/internal/gcp"
	"drover/internal/job"
)

// runChild starts the step's child once nothing is in its way, and waits until it has ended. Cancelling the parent leaves
// a child that has started alone.
func (w *work) runChild(ctx context.Context) error {
	changed, stop := w.Watch(w.Child)
	defer stop()
	w.woken = changed
	for {
		child, err := w.Store.Job(ctx, w.Child)
		if err != nil {
			return err
		}
		cancelled, err := w.cancelled(ctx)
		pause := pollAfter(w.StartedAt)
		switch {
		case err != nil:
			return err
		case child.State == job.Succeeded:
			w.end(job.StepDone, "")
		case child.State.Ended():
			w.end(job.StepFailed, "Its job ended "+strings.ReplaceAll(string(child.State), "-", " ")+", so no later one was started.")
		case cancelled:
			w.end(job.StepSkipped, "")
		case child.Waiting && child.ParentID == w.job.ID:
			pause, err = w.startChild(ctx, child)
		case child.State == job.Paused:
			w.report("Its job is paused. The later ones wait until it has succeeded.")
		default:
			w.Status = ""
		}
		if err != nil || w.State != job.StepRunning || w.SignedOut {
			return err
		}
		if err := w.rest(ctx, pause); err != nil {
			return err
		}
	}
}

func (w *work) startChild(ctx context.Context, child *job.Job) (pause time.Duration, err error) {
	obstacle, err := w.StartChild(ctx, child)
	switch {
	case ctx.Err() != nil, databaseDown(err):
		return 0, cmp.Or(ctx.Err(), err)
	case gcp.ClassOf(err).Passing() && !w.troubledFor(patience):
		return w.trouble(err), nil
	case err != nil:
		w.fail(err)
	case obstacle != "":
		w.report("Waiting to start. " + obstacle)
	}
	return pollAfter(w.StartedAt), nil
}

// cancelWaitingChildren ends the children of a job that has ended while they still waited: for their turn, for a window or
// for the end of a freeze.
func cancelWaitingChildren(ctx context.Context, tx *db.Tx, parent *job.Job) error {
	outcome := "Not started, because a job before it did not succeed."
	if parent.State == job.Cancelled {
		outcome = "Not started, because the job that it is a part of was cancelled."
	}
	for _, id := range parent.Children() {
		child, err := tx.Job(ctx, id)
		if err == nil && child.ParentID == parent.ID && (child.Waiting || child.Deferred() && !child.Begun()) {
			err = End(ctx, tx, child, job.Cancelled, outcome)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
