package runner

import (
	"context"
	"errors"
	"time"

	"drover/db"
	"drover/internal/job"
)

// deferredEvery is how late a job may go on after its window has opened.
const deferredEvery = 2 * time.Second

// ResumeDeferred has the jobs go on whose wait is over, and tells the others if theirs has changed.
func (r *Runner) ResumeDeferred(ctx context.Context) error {
	deferred, err := r.Store.Deferred(ctx)
	for _, j := range deferred {
		wait, readErr := r.Store.Wait(ctx, &j)
		if err = errors.Join(err, readErr); readErr != nil || !wait.IsZero() && wait.String() == j.Outcome {
			continue
		}
		err = errors.Join(err, r.Store.Write(ctx, func(tx *db.Tx) error { return r.Reconsider(ctx, tx, j.ID) }))
		r.Notify(&j)
	}
	return err
}

// Reconsider has a deferred job go on if it need wait no longer, and nothing else holds what it changes.
func (r *Runner) Reconsider(ctx context.Context, tx *db.Tx, id string) error {
	j, err := tx.Job(ctx, id)
	if err != nil || !j.Deferred() { // another server was quicker
		return err
	}
	wait, err := tx.Wait(ctx, j)
	if err != nil {
		return err
	}
	if !wait.IsZero() {
		return tx.Defer(ctx, j, wait)
	}
	if woken, err := r.wake(ctx, tx, j); !woken {
		return err
	}
	if j.Begun() {
		err = tx.SetCommand(ctx, id, job.Resume)
	}
	return errors.Join(err, tx.AddEvent(ctx, id, job.Info, "The wait is over."))
}

// wake has a paused job run, unless another has locked what it changes.
func (r *Runner) wake(ctx context.Context, tx *db.Tx, j *job.Job) (woken bool, err error) {
	err = tx.Lock(ctx, j.ID, j.Changes())
	if _, locked := errors.AsType[*db.LockedError](err); locked {
		return false, tx.Unlock(ctx, j.ID)
	}
	if err == nil {
		err = errors.Join(tx.SetState(ctx, j.ID, job.Running, ""), r.Enqueue(ctx, tx, j.ID))
	}
	return err == nil, err
}

// deferRollout pauses a job whose rollout has come to rest before a step that may not begin. If it may by now, the job goes on.
func (s *slice) deferRollout(ctx context.Context, tx *db.Tx) error {
	wait, err := tx.Wait(ctx, s.job)
	if err != nil {
		return err
	}
	if wait.IsZero() {
		return tx.SetCommand(ctx, s.job.ID, job.Resume)
	}
	return tx.Defer(ctx, s.job, wait)
}

// closed reports whether the step's rollout may not begin another of its steps now.
func (w *work) closed(ctx context.Context) (bool, error) {
	if w.Rollout.Back {
		return false, nil
	}
	wait, err := w.Store.Wait(ctx, w.job)
	return !wait.IsZero(), err
}
