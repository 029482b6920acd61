package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"drover/db"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/parallel"
)

// errLater ends a step's share of a slice. The next slice takes the step up again.
var errLater = errors.New("the slice is over")

const (
	// leaseTerm is how long a dead server's jobs wait for another. A slice renews its lease every leaseBeat, and gives
	// up leaseMargin before it runs out, which allows for that much difference between servers' clocks.
	leaseTerm   = 20 * time.Second
	leaseBeat   = 4 * time.Second
	leaseMargin = 5 * time.Second
)

// slice is one turn at a job.
type slice struct {
	*Runner
	job   *job.Job
	lease string
	// over is closed when the slice should end. Waits end then, but a call in flight is seen through.
	over <-chan struct{}
}

// Slice runs one slice of a job, unless another worker has it, and reports whether the job needs more.
func (r *Runner) Slice(ctx context.Context, id string) (more bool, err error) {
	ctx = gcp.WithReason(gcp.InBackground(ctx), "drover-job-"+id)
	turn, cancel := context.WithTimeout(ctx, sliceLength)
	defer cancel()
	s, claimed := &slice{Runner: r, over: turn.Done()}, time.Now()
	if err = r.Store.Write(ctx, func(tx *db.Tx) error { return s.claim(ctx, tx, id) }); err == nil {
		r.Notify(s.job)
		more, err = s.run(ctx, claimed)
	}
	if errors.Is(err, db.ErrLeaseLost) {
		if s.job != nil {
			r.Log.WarnContext(ctx, "a job's lease was lost, and another worker goes on with it", "job", id)
		}
		return false, nil
	}
	return more, err
}

// runLeased runs the steps for as long as the lease can be kept. Renewals have stopped when it returns, so none can
// mistake the slice's own release for a loss.
func (s *slice) runLeased(ctx context.Context, claimed time.Time) error {
	ctx, fence := context.WithCancel(ctx)
	var heart parallel.WaitGroup
	var lost error
	heart.Go(func() {
		defer fence()
		lost = s.keepLease(ctx, claimed)
	})
	err := s.runSteps(ctx)
	fence()
	heart.Wait()
	return errors.Join(lost, err)
}

// keepLease renews the lease until ctx ends, or until it can no longer be sure of it.
func (s *slice) keepLease(ctx context.Context, renewed time.Time) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(leaseBeat):
		}
		began := time.Now()
		inTime, cancel := context.WithDeadline(ctx, renewed.Add(leaseTerm-leaseMargin))
		err := s.Store.Write(inTime, func(tx *db.Tx) error { return tx.Renew(inTime, s.job.ID, s.lease, leaseTerm) })
		cancel()
		if err != nil && ctx.Err() == nil {
			return fmt.Errorf("renewing the job's lease: %w", err)
		}
		renewed = began
	}
}

func (s *slice) claim(ctx context.Context, tx *db.Tx, id string) (err error) {
	if s.lease, err = tx.Claim(ctx, id, leaseTerm); err != nil {
		return err
	}
	if s.job, err = tx.Job(ctx, id); err != nil {
		return err
	}
	takesResume := func(step job.Step) bool {
		return (step.Rollout != nil || step.Stage != nil) && step.State == job.StepRunning
	}
	if s.job.Command == job.Resume && !slices.ContainsFunc(s.job.Steps, takesResume) {
		return tx.TakeCommand(ctx, id, job.Resume)
	}
	if s.job.State != job.Queued {
		return nil
	}
	s.job.State = job.Running
	return tx.SetState(ctx, id, job.Running, "")
}

// write commits a change if the lease is still this slice's.
func (s *slice) write(ctx context.Context, change func(*db.Tx) error) error {
	defer s.notify(s.job.ID)
	return s.Store.Write(ctx, func(tx *db.Tx) error {
		if err := tx.Renew(ctx, s.job.ID, s.lease, leaseTerm); err != nil {
			return err
		}
		return change(tx)
	})
}

func (s *slice) run(ctx context.Context, claimed time.Time) (more bool, err error) {
	if s.job.State.Active() {
		if err := s.runLeased(ctx, claimed); err != nil {
			return false, errors.Join(err, s.abandon(context.WithoutCancel(ctx)))
		}
		err = s.write(ctx, func(tx *db.Tx) error {
			if err := s.conclude(ctx, tx); err != nil {
				return err
			}
			return tx.Release(ctx, s.job.ID, queueGrace)
		})
		s.Notify(s.job)
	}
	return err == nil && s.job.State.Active(), err
}

// abandon leaves the job to the sweep.
func (s *slice) abandon(ctx context.Context) error {
	return s.write(ctx, func(tx *db.Tx) error { return tx.Release(ctx, s.job.ID, 0) })
}

// runSteps returns when no step is in flight. Each works on a copy of its own.
func (s *slice) runSteps(ctx context.Context) (err error) {
	type result struct {
		step job.Step
		err  error
	}
	results, started, inFlight := make(chan result), map[int]bool{}, 0
	for {
		command, readErr := s.Store.PendingCommand(ctx, s.job.ID)
		cancelled := ends(command)
		err = errors.Join(err, readErr)
		mayStart := !cancelled && command != job.Pause && !s.isOver() && halted(s.job) == nil
		for _, step := range s.job.Steps {
			due := mayStart && ready(s.job, step) && step.TakesBack == 0 || (cancelled || halted(s.job) != nil) && inFlight == 0 && owed(s.job, step)
			if err == nil && !started[step.Number] && (step.State == job.StepRunning || due) {
				started[step.Number] = true
				inFlight++
				w := s.newWork(step)
				go func() {
					err := w.runGuarded(ctx)
					results <- result{w.Step, err}
				}()
			}
		}
		if inFlight == 0 {
			return err
		}
		done := <-results
		inFlight--
		s.job.Steps[done.step.Number-1] = done.step
		if !errors.Is(done.err, errLater) {
			err = errors.Join(err, done.err)
		}
	}
}

func (s *slice) newWork(step job.Step) *work {
	later := s.job.Steps[step.Number:]
	return &work{
		slice: s, Step: step, last: step.Await != nil && len(s.job.Changes()) == 0,
		undone:       slices.ContainsFunc(later, func(other job.Step) bool { return other.Undoes == step.Number }),
		commitsLater: slices.ContainsFunc(later, func(other job.Step) bool { return other.Commits }),
		handover:     handoverOf(s.job, step),
	}
}

func (s *slice) isOver() bool {
	select {
	case <-s.over:
		return true
	default:
		return false
	}
}

func (s *slice) cancelled(ctx context.Context) (bool, error) {
	command, err := s.Store.PendingCommand(ctx, s.job.ID)
	return ends(command), err
}

// ends reports whether a command has a job start no more steps of its own.
func ends(command job.Command) bool {
	return command == job.Cancel || command == job.Stop || command == job.Abort
}

// settled reports whether the steps that follow this one may go ahead.
func settled(step job.Step) bool {
	return step.State == job.StepDone || step.State == job.StepFailed && step.Optional
}

func ready(j *job.Job, step job.Step) bool {
	return step.State == job.StepWaiting && !slices.ContainsFunc(step.Needs, func(number int) bool { return !settled(j.Steps[number-1]) })
}

// owed reports whether a step must still undo an earlier one before a job that cannot go on may end. Nothing more is taken
// back once VMs could not be drained, since that would delete them with their group.
func owed(j *job.Job, step job.Step) bool {
	begun := step.Undoes != 0 && (j.Steps[step.Undoes-1].State == job.StepDone || j.Steps[step.Undoes-1].Abandoned)
	return step.State == job.StepWaiting && (begun || step.TakesBack != 0) &&
		!slices.ContainsFunc(j.Steps, func(other job.Step) bool {
			return other.State == job.StepRunning || other.TakesBack != 0 && other.Removal != nil && other.State == job.StepFailed
		})
}

// halted returns the step that has kept the job from going on, or nil.
func halted(j *job.Job) *job.Step {
	for i, step := range j.Steps {
		if step.State != job.StepWaiting && step.State != job.StepRunning && !settled(step) && step.TakesBack == 0 {
			return &j.Steps[i]
		}
	}
	return nil
}
