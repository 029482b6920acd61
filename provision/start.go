package provision

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"drover/db"
	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/runner"
)

// Consent is what the person who starts a job has agreed to.
type Consent struct {
	// Token is that of the preview that they saw, or empty if they ask for whatever it takes.
	Token string
	// DataLoss allows the steps that delete or unprotect data.
	DataLoss bool
	// Stop allows a change to stop or replace a running VM.
	Stop bool
	// Unproven lets a rollout go past its first VM although nothing reports health.
	Unproven bool
	// verdict is set when a second person's approval makes the call again.
	verdict *verdict
}

// seal gives a preview its token. One with errors has no steps.
func seal(preview *job.Preview) {
	if preview.Findings.HasErrors() {
		preview.Steps, preview.Impact, preview.Effect = nil, nil, nil
	}
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(struct { // all of it is stored as JSON too
		Revision int
		Plan     *plan.Plan
		Steps    []job.Step
		Impact   *job.Impact
	}{preview.Revision, preview.Plan, preview.Steps, preview.Impact})
	preview.Token = hex.EncodeToString(hash.Sum(nil)[:16])
}

// covers refuses a preview that may not be carried out on this consent, and otherwise hands it the person's choices.
func (c Consent) covers(preview *job.Preview) error {
	switch loses := preview.Loses(); {
	case preview.Findings.HasErrors():
		return faulty(preview.Findings)
	case len(preview.Steps) > 0 && c.Token != "" && c.Token != preview.Token:
		return refuse(Stale, "The plan or the group has changed since that preview. Nothing was done; look at the new one.")
	case len(loses) > 0 && !c.DataLoss:
		return refuse(Unconfirmed, "This deletes or stops protecting data, and needs to be confirmed. %s.", strings.Join(loses, "; "))
	case preview.Stops() && !c.Stop:
		return refuse(StopNotAllowed, "This stops VM %s, and needs to be allowed.", preview.Key.Name)
	}
	for _, step := range preview.Steps {
		if step.Rollout != nil {
			step.Rollout.Unproven = c.Unproven
		}
	}
	return nil
}

func faulty(findings plan.Findings) *Refusal {
	first := findings[slices.IndexFunc(findings, func(f plan.Finding) bool { return f.Severity == plan.Error })]
	return &Refusal{Kind: Invalid, Message: "Nothing was changed. " + first.String(), Findings: findings}
}

func busy(other *job.Job) *Refusal {
	return refuse(Conflict, "Another job is under way: %s (%s). Wait for it, or cancel or pause it.", other.Title, other.ID)
}

// finding shows a refusal in a preview.
func (r *Refusal) finding() plan.Findings {
	return plan.Findings{{Rule: "apply." + string(r.Kind), Severity: plan.Error, Message: r.Message}}
}

// starter is a transaction that starts and commands jobs.
type starter struct {
	*db.Tx
	runner *runner.Runner
	// touched lists the jobs whose watchers are told once it commits.
	touched []string
	// ordered is set by begin, without which no job starts. started lists those that have.
	ordered bool
	started []string
}

func (s *Service) write(ctx context.Context, change func(*starter) error) error {
	tx := &starter{runner: s.runner}
	err := s.store.Write(ctx, func(inner *db.Tx) error {
		tx.Tx = inner
		return change(tx)
	})
	for _, id := range tx.touched {
		s.runner.Notify(id)
	}
	return err
}

// start stores a job, locks what it changes and enqueues it. It takes the place of a paused job on the same group,
// unless it is an action that leaves the group's versions alone.
func (tx *starter) start(ctx context.Context, j *job.Job) error {
	if !tx.ordered {
		return errors.New("a job was started without an order")
	}
	others, err := tx.Jobs(ctx, db.JobFilter{Key: j.Key, NotEnded: true})
	if err != nil {
		return err
	}
	for _, other := range others {
		switch {
		case other.SignedOut(), other.State.Active() && other.Kind != job.Action && j.Kind != job.Action:
			return busy(&other)
		case other.State == job.Paused && (j.Kind != job.Action || j.Rollout() != nil):
			if err := tx.end(ctx, &other, job.Stopped, "A newer job took its place: "+j.Title+"."); err != nil {
				return err
			}
		}
	}
	if err := tx.AddJob(ctx, j); err != nil {
		return err
	}
	if err := tx.AddEvent(ctx, j.ID, job.Info, j.Title+", asked for by "+j.Actor+"."); err != nil {
		return err
	}
	tx.started = append(tx.started, j.ID)
	err = tx.Audit(ctx, access.Entry{Actor: j.Actor, Deed: access.Deed(j.Kind), Outcome: access.Started, Key: j.Key, Revision: j.Revision, JobID: j.ID, Detail: j.Title})
	if err == nil && j.Kind != job.Action {
		err = lapse(ctx, tx.Tx, j.Key, "Another job has started since: "+j.Title+".")
	}
	if err != nil {
		return err
	}
	return tx.resume(ctx, j)
}

// resume locks what a job has yet to change, and has it run.
func (tx *starter) resume(ctx context.Context, j *job.Job) error {
	err := tx.Lock(ctx, j.ID, j.Changes())
	if locked, ok := errors.AsType[*db.LockedError](err); ok {
		other, err := tx.Job(ctx, locked.JobID)
		if err != nil {
			return err
		}
		return busy(other)
	}
	if err != nil || j.After != "" && j.State == job.Queued { // the sweep finds that one when its turn comes
		return err
	}
	return tx.runner.Enqueue(ctx, tx.Tx, j.ID)
}

func (tx *starter) end(ctx context.Context, j *job.Job, state job.State, outcome string) error {
	tx.touched = append(tx.touched, j.ID)
	return runner.End(ctx, tx.Tx, j, state, outcome)
}
