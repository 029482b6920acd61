package provision

import (
	"context"
	"errors"

	"drover/db"
	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/request"
	"drover/provision/runner"
)

// jobTx is a transaction that starts and commands jobs.
type jobTx struct {
	*db.Tx
	runner *runner.Runner
	// added lists the jobs that it has stored, and touched those whose watchers are told once it commits.
	added, touched []*job.Job
}

func (s *Service) write(ctx context.Context, change func(*jobTx) error) error {
	tx := &jobTx{runner: s.runner}
	err := s.store.Write(ctx, func(inner *db.Tx) error {
		tx.Tx = inner
		return change(tx)
	})
	for _, j := range tx.touched {
		s.runner.Notify(j)
	}
	return err
}

// add stores a queued job.
func (tx *jobTx) add(ctx context.Context, j *job.Job) error {
	if err := tx.AddJob(ctx, j); err != nil {
		return err
	}
	tx.added = append(tx.added, j)
	return tx.AddEvent(ctx, j.ID, job.Info, j.Title+", asked for by "+j.Actor+".")
}

// start has a stored job run.
func (tx *jobTx) start(ctx context.Context, j *job.Job) error {
	err := tx.makeWay(ctx, j, j.Key)
	if step := j.Promotion(); err == nil && step != nil && !step.Call.Promotes.From.IsZero() {
		err = tx.makeWay(ctx, j, step.Call.Promotes.From)
	}
	if err == nil {
		err = tx.AuditJob(ctx, j, j.Actor, access.Deed(j.Kind), access.Started, j.Title)
	}
	if err == nil && j.Kind != job.Action {
		err = lapse(ctx, tx.Tx, j.Key, "Another job has started since: "+j.Title+".")
	}
	if err != nil {
		return err
	}
	if j.Kind == job.Campaign { // each of its groups waits by itself
		return errors.Join(runner.AnnounceStart(ctx, tx.Tx, j), tx.resume(ctx, j))
	}
	wait, err := tx.Wait(ctx, j)
	if err != nil {
		return err
	}
	if wait.IsZero() {
		return tx.resume(ctx, j)
	}
	tx.touched = append(tx.touched, j)
	return tx.Defer(ctx, j, wait)
}

// makeWay has a job take the place of those under a key that are paused or only wait for VMs. An action that leaves a
// group's versions alone takes only the place of another that is deferred, which could otherwise undo it later.
func (tx *jobTx) makeWay(ctx context.Context, j *job.Job, key plan.Key) error {
	others, err := tx.Jobs(ctx, db.JobFilter{Key: key, NotEnded: true, NotWaiting: true})
	for i := 0; i < len(others) && err == nil; i++ {
		other, why := &others[i], "A newer job took its place: "+j.Title+"."
		rivals := other.State.Active() && other.Kind != job.Action && j.Kind != job.Action
		switch {
		case other.ID == j.ID:
		case other.SignedOut(), rivals && len(other.Changes()) > 0:
			return request.Busy(other)
		case rivals:
			tx.touched = append(tx.touched, other)
			err = errors.Join(tx.AddEvent(ctx, other.ID, job.Info, why), tx.SetCommand(ctx, other.ID, job.Cancel))
		case other.State == job.Paused && (j.Kind != job.Action || j.Rollout() != nil || other.Kind == job.Action && other.Deferred() && !other.Begun()):
			err = tx.end(ctx, other, job.Stopped, why)
		}
	}
	return err
}

// displace is makeWay for a proposal that starts no job.
func (tx *jobTx) displace(ctx context.Context, p *request.Proposal) error {
	if p.Displaces == nil || len(p.Preview.Steps) > 0 {
		return nil
	}
	other, err := tx.Job(ctx, p.Displaces.ID)
	if err != nil {
		return err
	}
	if other.State != job.Paused || other.SignedOut() {
		return request.Busy(other)
	}
	return tx.end(ctx, other, job.Stopped, "A newer request took its place: "+p.Preview.Title+".")
}

// resume locks what a job has yet to change, and has it run.
func (tx *jobTx) resume(ctx context.Context, j *job.Job) error {
	err := tx.Lock(ctx, j.ID, j.Changes())
	if locked, ok := errors.AsType[*db.LockedError](err); ok {
		other, err := tx.Job(ctx, locked.JobID)
		if err != nil {
			return err
		}
		return request.Busy(other)
	}
	if err != nil {
		return err
	}
	tx.touched = append(tx.touched, j)
	return tx.runner.Enqueue(ctx, tx.Tx, j.ID)
}

func (tx *jobTx) end(ctx context.Context, j *job.Job, state job.State, outcome string) error {
	tx.touched = append(tx.touched, j)
	return runner.End(ctx, tx.Tx, j, state, outcome)
}
