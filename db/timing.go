package db

import (
	"context"
	"database/sql"
	"time"

	"drover/internal/job"
)

// Freezes lists the freezes that have not ended, by their start.
func (r Reads) Freezes(ctx context.Context) ([]job.Freeze, error) {
	return all(ctx, r, func(rows *sql.Rows) (f job.Freeze, err error) {
		err = rows.Scan(&f.ID, &f.Project, instant{&f.From}, instant{&f.Until}, &f.Reason, &f.Actor)
		return f, err
	}, `select id, project, starts_at, ends_at, reason, actor from freezes where ends_at > $1 order by starts_at, id`, now())
}

// AddFreeze stores a freeze, fills in its ID, and drops those that have ended.
func (tx *Tx) AddFreeze(ctx context.Context, f *job.Freeze) error {
	if err := tx.exec(ctx, `delete from freezes where ends_at <= $1`, now()); err != nil {
		return err
	}
	f.ID = newID()
	return tx.exec(ctx, `insert into freezes (id, project, starts_at, ends_at, reason, actor) values ($1, $2, $3, $4, $5, $6)`,
		f.ID, f.Project, f.From.UnixMilli(), f.Until.UnixMilli(), f.Reason, f.Actor)
}

// DeleteFreeze lifts a freeze.
func (tx *Tx) DeleteFreeze(ctx context.Context, id string) error {
	return tx.change(ctx, `delete from freezes where id = $1`, id)
}

// Wait returns how long a job must wait from now before it begins anything, by its timing as it is stored.
func (r Reads) Wait(ctx context.Context, j *job.Job) (job.Wait, error) {
	timing, err := one(ctx, r, scanJSON[job.Timing], `select timing from jobs where id = $1`, j.ID)
	if err != nil {
		return job.Wait{}, err
	}
	freezes, err := r.Freezes(ctx)
	return timing.Wait(time.Now(), j.Key.Project, freezes), err
}

// SetTiming stores a job's timing.
func (tx *Tx) SetTiming(ctx context.Context, j *job.Job) error {
	return tx.change(ctx, `update jobs set timing = $2 where id = $1`, j.ID, asJSON(&j.Timing))
}

// Defer pauses a job until its wait is over, and says so in its log.
func (tx *Tx) Defer(ctx context.Context, j *job.Job, wait job.Wait) error {
	j.State, j.Outcome, j.WaitsUntil = job.Paused, wait.String(), wait.Until
	if err := tx.AddEvent(ctx, j.ID, job.Info, j.Outcome); err != nil {
		return err
	}
	if err := tx.SetState(ctx, j.ID, j.State, j.Outcome); err != nil {
		return err
	}
	return tx.change(ctx, `update jobs set waits_until = $2 where id = $1`, j.ID, wait.Until.UnixMilli())
}

// Deferred lists the jobs that wait for a window or the end of a freeze, oldest first. The children of a paused job are
// left out, since they must not go on before it does.
func (r Reads) Deferred(ctx context.Context) ([]job.Job, error) {
	return r.jobs(ctx, `where ended_at = 0 and waits_until > 0
		and parent_id not in (select id from jobs where ended_at = 0 and state = 'paused') order by id`)
}
