package runner

import (
	"context"
	"slices"
	"strings"

	"drover/db"
	"drover/internal/job"
)

// A job that cannot go on takes its steps back, newest first, as far as the last one that Commits and is done.

// undoReason starts the reason of every step that takes another back.
const undoReason = "The change did not go through, so this takes back step: "

// final reports whether a step keeps those before it from being taken back. A rollout that was stopped with VMs on the
// new version does, since they may need those steps.
func final(step job.Step) bool {
	r := step.Rollout
	return step.Commits && step.State == job.StepDone || r != nil && r.Result == job.Stopped && (r.Holding || !r.Back)
}

// needsUndo is also true of a patch whose outcome is open. An insert that did not end well may have met somebody else's
// name, so a successor is deleted only if the ledger has it. A group that the job has made is emptied however far it has grown.
func needsUndo(j *job.Job, step job.Step, ledger job.Ledger) bool {
	switch {
	case step.Undo == nil:
		return false
	case step.Undo.Removal != nil:
		return slices.ContainsFunc(j.Steps, func(other job.Step) bool {
			return other.State == job.StepDone && other.Call != nil && other.Call.Verb == job.Insert && other.Call.Target == step.Undo.Removal.Group
		})
	case step.Call != nil && step.Call.Role == job.Successor:
		return ledger.Find(step.Call.Target) != nil
	default:
		return step.State == job.StepDone || !step.StartedAt.IsZero() && step.Call.Verb == job.Patch
	}
}

// addUndoSteps appends the steps that take a job back, and reports whether there were any.
func (s *slice) addUndoSteps(ctx context.Context, tx *db.Tx) (added bool, err error) {
	j := s.job
	ledger, err := tx.Ledger(ctx, j.PlanID)
	if err != nil {
		return false, err
	}
	for i := len(j.Steps) - 1; i >= 0 && !final(j.Steps[i]); i-- {
		step := j.Steps[i]
		if !needsUndo(j, step, ledger) {
			continue
		}
		undo := job.Step{Number: len(j.Steps) + 1, Title: step.Undo.Title, Reason: undoReason + step.Title + ".",
			Call: &step.Undo.Call, TakesBack: step.Number, State: job.StepWaiting}
		if step.Undo.Removal != nil {
			undo.Call, undo.Removal = nil, step.Undo.Removal
		}
		j.Steps[i].Undo, j.Steps, added = nil, append(j.Steps, undo), true
		if err := tx.SaveStep(ctx, j.ID, &j.Steps[i]); err != nil {
			return false, err
		}
		if err := tx.SaveStep(ctx, j.ID, &undo); err != nil {
			return false, err
		}
	}
	return added, nil
}

// undoReport names what could not be taken back, in a sentence that follows another.
func undoReport(j *job.Job) string {
	var failed []string
	for _, step := range j.Steps {
		switch {
		case step.TakesBack == 0, step.State == job.StepDone:
		case step.Status == "":
			failed = append(failed, step.Title)
		default:
			failed = append(failed, step.Title+" ("+strings.TrimSuffix(step.Status, ".")+")")
		}
	}
	if len(failed) == 0 {
		return ""
	}
	return " Left undone: " + strings.Join(failed, "; ") + ". Apply the earlier revision to finish that."
}
