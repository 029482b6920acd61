package runner

import (
	"context"
	"errors"
	"time"

	"drover/db"
	"drover/internal/job"
	"drover/internal/parallel"
)

const (
	sweepEvery = 5 * time.Second
	// relayEvery is how late a watcher may hear of a change that another server made.
	relayEvery       = 500 * time.Millisecond
	credentialsEvery = 15 * time.Second
	followEvery      = 15 * time.Second
	pruneEvery       = time.Hour
)

// repeat does a chore now and every so often, until ctx ends.
func (r *Runner) repeat(ctx context.Context, every time.Duration, name string, chore func(context.Context) error) {
	for ctx.Err() == nil {
		err := parallel.Survive(r.Log, func() error { return chore(ctx) })
		if err != nil && ctx.Err() == nil {
			r.Log.ErrorContext(ctx, name+" failed", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(every):
		}
	}
}

// sweep enqueues the jobs that have work to do and nobody doing it.
func (r *Runner) sweep(ctx context.Context) error {
	if ids, err := r.Store.Neglected(ctx); err != nil || len(ids) == 0 {
		return err
	}
	return r.Store.Write(ctx, func(tx *db.Tx) error {
		ids, err := tx.Neglected(ctx)
		for _, id := range ids {
			err = errors.Join(err, r.Enqueue(ctx, tx, id))
		}
		return err
	})
}

// resumeSignedIn resumes the jobs that paused for want of credentials, in each project where Google takes them again.
func (r *Runner) resumeSignedIn(ctx context.Context) error {
	paused, err := r.Store.Jobs(ctx, db.JobFilter{State: job.Paused, Limit: workers})
	mended := map[string]bool{}
	for _, j := range paused {
		if !j.SignedOut() {
			continue
		}
		if _, asked := mended[j.Key.Project]; !asked {
			mended[j.Key.Project] = r.Cloud.SignedIn(ctx, j.Key.Project)
		}
		if mended[j.Key.Project] {
			err = errors.Join(err, r.Store.Write(ctx, func(tx *db.Tx) error { return r.resume(ctx, tx, j.ID) }))
		}
	}
	return err
}

func (r *Runner) resume(ctx context.Context, tx *db.Tx, id string) error {
	j, err := tx.Job(ctx, id)
	if err != nil || j.State != job.Paused { // another server was quicker
		return err
	}
	return errors.Join(tx.Lock(ctx, id, j.Changes()), tx.SetState(ctx, id, job.Running, ""),
		tx.AddEvent(ctx, id, job.Info, "The credentials work again."), r.Enqueue(ctx, tx, id))
}

func (r *Runner) prune(ctx context.Context) error {
	return r.Store.Prune(ctx, time.Now().Add(-job.Retention))
}
