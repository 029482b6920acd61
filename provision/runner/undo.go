package runner

import (
	"context"
	"slices"
	"strings"

	"drover/db"
	"drover/internal/job"
)

// A job that does not get as far as the step that Commits it takes its earlier steps back, newest first.

// undoReason starts the reason of every step that takes another back.
const undoReason = "The change did not go through, so this takes back step: "

// mustUndo reports whether a job that cannot go on is to leave the cloud as it found it. One whose rollout was stopped
// with VMs on the new version is not.
func mustUndo(j *job.Job) bool {
	return !slices.ContainsFunc(j.Steps, func(step job.Step) bool {
		r := step.Rollout
		return step.Commits && step.State == job.StepDone || r != nil && r.Result == job.Stopped && (r.Holding || !r.Back)
	})
}

// addUndoSteps appends the steps that take a job back, and reports whether there were any. A call whose outcome is open
// is taken back too, unless it is an insert, whose name may be somebody else's.
func (s *slice) addUndoSteps(ctx context.Context, tx *db.Tx) (added bool, err error) {
	j := s.job
	if !mustUndo(j) {
		return false, nil
	}
	for i := len(j.Steps) - 1; i >= 0; i-- {
		step := j.Steps[i]
		if step.Undo == nil || step.StartedAt.IsZero() || step.State != job.StepDone && step.Call.Verb != job.Patch {
			continue
		}
		undo := job.Step{Number: len(j.Steps) + 1, Title: step.Undo.Title, Reason: undoReason + step.Title + ".",
			Call: &step.Undo.Call, TakesBack: step.Number, State: job.StepWaiting}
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
		if step.TakesBack != 0 && step.State != job.StepDone {
			failed = append(failed, step.Title+" ("+strings.TrimSuffix(step.Status, ".")+")")
		}
	}
	if len(failed) == 0 {
		return ""
	}
	return " Left undone: " + strings.Join(failed, "; ") + ". Apply the earlier revision to finish that."
}
