package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"drover/db"
	"drover/internal/job"
)

// conclude ends or pauses the job, if its steps have come to that.
func (s *slice) conclude(ctx context.Context, tx *db.Tx) error {
	j := s.job
	command, err := tx.PendingCommand(ctx, j.ID)
	if err != nil {
		return err
	}
	if j.Kind == job.Campaign {
		return s.concludeCampaign(ctx, tx, command)
	}
	running := slices.DeleteFunc(slices.Clone(j.Steps), func(step job.Step) bool { return step.State != job.StepRunning })
	stop := halted(j)
	switch {
	case len(running) > 0 && !slices.ContainsFunc(running, func(step job.Step) bool { return !step.SignedOut }) && command == "":
		j.State = job.Paused
		return announce(ctx, tx, j.ID, job.Paused, sentence(running[0].Status)+" The job goes on by itself once Drover's credentials work.")
	case len(running) == 1 && running[0].Rollout != nil && running[0].Rollout.Phase == job.PhasePaused && command == "":
		if running[0].Rollout.Deferred {
			return s.deferRollout(ctx, tx)
		}
		j.State = job.Paused
		return announce(ctx, tx, j.ID, job.Paused, running[0].Rollout.Reason)
	case command == job.Pause && stop == nil && len(j.Changes()) > 0 && !slices.ContainsFunc(running, atWork):
		j.State = job.Paused
		return announce(ctx, tx, j.ID, job.Paused, "It was paused on request.")
	case len(running) > 0, slices.ContainsFunc(j.Steps, func(step job.Step) bool { return owed(j, step) }):
		return nil
	case !slices.ContainsFunc(j.Steps, func(step job.Step) bool { return !settled(step) }):
		return s.succeed(ctx, tx)
	case stop != nil, ends(command):
		return s.endEarly(ctx, tx, command)
	case command == job.Pause: // nothing is left to hold back
		return tx.TakeCommand(ctx, j.ID, command)
	default:
		return nil
	}
}

// atWork reports whether a running step must go on before its job can pause. Only a removal with no VM in hand need not.
func atWork(step job.Step) bool {
	return step.Removal == nil || step.Attempt != nil || len(step.Removal.Taken) > 0
}

// endEarly ends a job that cannot go on, once it has taken back what it must.
func (s *slice) endEarly(ctx context.Context, tx *db.Tx, command job.Command) error {
	if added, err := s.addUndoSteps(ctx, tx); added || err != nil {
		return err
	}
	stop, undone := halted(s.job), undoReport(s.job)
	switch {
	case stop != nil && stop.Rollout != nil && stop.Rollout.Result != "":
		return End(ctx, tx, s.job, stop.Rollout.Result, stop.Status+undone)
	case command == job.Abort:
		return End(ctx, tx, s.job, job.RolledBack, "Rolled back. It was aborted."+undone)
	case stop != nil && stop.State == job.StepFailed:
		return s.endHalfway(ctx, tx, job.Failed, fmt.Sprintf("%s failed: %s%s", stop.Title, sentence(stop.Status), undone))
	case stop != nil && stop.Abandoned:
		return s.endHalfway(ctx, tx, job.Cancelled, "Cancelled. "+sentence(stop.Status)+undone)
	default:
		return s.endHalfway(ctx, tx, job.Cancelled, "Cancelled."+undone)
	}
}

func (s *slice) succeed(ctx context.Context, tx *db.Tx) error {
	outcome := "Done."
	for _, step := range s.job.Steps {
		if step.Await != nil && !step.Await.Group.IsZero() && step.Await.Trial == nil || step.Rollout != nil {
			outcome = step.Status
		}
	}
	if s.job.Kind == job.Destroy {
		outcome = "Destroyed."
	}
	if s.job.Steps[0].Snapshot != nil {
		outcome = "The snapshots are ready."
	}
	for _, step := range s.job.Steps {
		if len(step.Keeps) > 0 {
			outcome = sentence(outcome) + " Google goes on billing for disks, addresses and snapshots. What is kept: " + strings.Join(step.Keeps, "; ") + "."
		}
	}
	if err := s.markInPlace(ctx, tx); err != nil {
		return err
	}
	return End(ctx, tx, s.job, job.Succeeded, outcome)
}

// markInPlace records which revision the cloud now follows: the job's own, or after a destruction none.
func (s *slice) markInPlace(ctx context.Context, tx *db.Tx) error {
	switch s.job.Kind {
	case job.Apply:
		return tx.SetApplied(ctx, s.job.PlanID, s.job.Revision)
	case job.Destroy:
		return tx.SetApplied(ctx, s.job.PlanID, 0)
	default:
		return nil
	}
}

// endHalfway says what exists.
func (s *slice) endHalfway(ctx context.Context, tx *db.Tx, state job.State, outcome string) error {
	if s.job.Kind != job.Apply && s.job.Kind != job.Destroy {
		return End(ctx, tx, s.job, state, outcome)
	}
	ledger, err := tx.Ledger(ctx, s.job.PlanID)
	if err != nil {
		return err
	}
	var names []string
	for _, line := range ledger {
		name := line.Link.Label()
		if line.GoogleID == 0 {
			name = "perhaps " + name
		}
		names = append(names, name)
	}
	if len(names) == 0 {
		return End(ctx, tx, s.job, state, outcome+" Nothing of this plan exists in the cloud.")
	}
	return End(ctx, tx, s.job, state, outcome+" What exists: "+strings.Join(names, ", ")+".")
}

// End ends a job that no worker is running, and skips the steps that it has not finished.
func End(ctx context.Context, tx *db.Tx, j *job.Job, state job.State, outcome string) error {
	for i := range j.Steps {
		if step := &j.Steps[i]; step.State == job.StepWaiting || step.State == job.StepRunning {
			step.State = job.StepSkipped
			if err := tx.SaveStep(ctx, j.ID, step); err != nil {
				return err
			}
		}
	}
	j.State = state
	if err := cancelWaitingChildren(ctx, tx, j); err != nil {
		return err
	}
	return announce(ctx, tx, j.ID, state, outcome)
}

func announce(ctx context.Context, tx *db.Tx, id string, state job.State, outcome string) error {
	level, message := job.Warning, outcome
	switch state {
	case job.Succeeded:
		level = job.Info
	case job.Failed, job.RolledBack:
		level = job.Error
	case job.Paused:
		message = "Paused. " + outcome
	default:
	}
	if err := tx.AddEvent(ctx, id, level, message); err != nil {
		return err
	}
	if err := record(ctx, tx, id, state, outcome); err != nil {
		return err
	}
	return tx.SetState(ctx, id, state, outcome)
}

func sentence(text string) string { return strings.TrimSuffix(text, ".") + "." }
