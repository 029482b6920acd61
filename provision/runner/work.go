package runner

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"time"

	"drover/db"
	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/job"
)

// patience is how long a step goes on through errors that may pass.
const patience = 10 * time.Minute

// work is one step during one slice.
type work struct {
	*slice
	job.Step
	// last is set for a wait that has no change left beside or after it.
	last bool
	// undone is set if a later step Undoes this one.
	undone bool
	// commitsLater is set if the job can still fail in a way that takes a part of it back.
	commitsLater bool
	// handover is set if the step takes from a group in favour of its successor.
	handover *handover

	// What has yet to be stored, and the step as it last was.
	events  []job.Event
	changes []func(*db.Tx) error
	stored  []byte
	// told holds the problems that the job's log has already.
	told map[string]bool
	// woken, if set, cuts a rest short.
	woken <-chan struct{}
	// bakedAt is when a bake last looked at its groups.
	bakedAt time.Time
}

// runGuarded turns a panic into the step's failure, so that it ends this job and not the server. The step goes back to
// what was last stored, since the panic may have left it half changed.
func (w *work) runGuarded(ctx context.Context) (err error) {
	defer func() {
		cause := recover()
		if cause == nil {
			return
		}
		w.Log.ErrorContext(ctx, "a step panicked", "job", w.job.ID, "step", w.Number, "panic", cause, "stack", string(debug.Stack()))
		if stored := (job.Step{}); json.Unmarshal(w.stored, &stored) == nil {
			w.Step = stored
		}
		w.events, w.changes, w.Optional = nil, nil, false
		summary, _, _ := strings.Cut(fmt.Sprint(cause), "\n") // a panic from another goroutine comes with its stack
		w.fail(fmt.Errorf("a fault in Drover stopped it, and the server's log has the details: %s", summary))
		err = w.save(ctx)
	}()
	return w.run(ctx)
}

func (w *work) run(ctx context.Context) error {
	if w.State == job.StepWaiting {
		w.State, w.StartedAt = job.StepRunning, time.Now()
		w.say(job.Info, "%s…", w.Title)
		w.noteLeaves(ctx)
	}
	cancelled, err := w.cancelled(ctx)
	if w.SignedOut && cancelled && w.Rollout == nil {
		w.end(job.StepSkipped, w.Status)
	} else if w.SignedOut {
		w.SignedOut, w.Status, w.Remedy, w.Command = false, "", "", ""
	}
	if err = cmp.Or(err, w.save(ctx)); err != nil || w.State != job.StepRunning {
		return err
	}
	switch {
	case w.Call != nil:
		err = w.call(ctx)
	case w.Await != nil && !w.Await.Account.IsZero():
		err = w.awaitAccount(ctx)
	case w.Await != nil:
		err = w.await(ctx)
	case w.Child != "":
		err = w.runChild(ctx)
	case w.Snapshot != nil:
		err = w.snapshot(ctx)
	case w.Stage != nil:
		err = w.runStage(ctx)
	case w.Removal != nil:
		err = w.remove(ctx)
	default:
		err = w.roll(ctx)
	}
	if err != nil {
		return err
	}
	return w.save(ctx)
}

func (w *work) say(level job.Level, format string, args ...any) {
	w.events = append(w.events, job.Event{Level: level, Message: fmt.Sprintf(format, args...)})
}

// report sets the step's status, and logs it if it is news.
func (w *work) report(status string) {
	if status != w.Status {
		w.say(job.Info, "%s", status)
	}
	w.Status, w.TroubleSince = status, time.Time{}
}

// also has a change committed with the step's next save.
func (w *work) also(change func(*db.Tx) error) { w.changes = append(w.changes, change) }

// save stores the step with its events and changes, all or nothing. It does nothing if there is no news.
func (w *work) save(ctx context.Context) error {
	body, err := json.Marshal(w.Step)
	if err != nil || bytes.Equal(body, w.stored) && len(w.events)+len(w.changes) == 0 {
		return err
	}
	events, changes := w.events, w.changes
	w.stored, w.events, w.changes = body, nil, nil
	return w.write(ctx, func(tx *db.Tx) error {
		for _, change := range changes {
			if err := change(tx); err != nil {
				return err
			}
		}
		for _, event := range events {
			if err := tx.AddEvent(ctx, w.job.ID, event.Level, event.Message); err != nil {
				return err
			}
		}
		return tx.SaveStep(ctx, w.job.ID, &w.Step)
	})
}

// rest saves the step and waits. It returns errLater if the slice ends first.
func (w *work) rest(ctx context.Context, pause time.Duration) error {
	if err := w.save(ctx); err != nil {
		return err
	}
	if w.isOver() {
		return errLater
	}
	select {
	case <-time.After(pause):
		return nil
	case <-w.woken:
		return nil
	case <-w.over:
		return errLater
	}
}

func (w *work) end(state job.StepState, status string) {
	w.State, w.Status, w.EndedAt, w.Attempt, w.TroubleSince = state, status, time.Now(), nil, time.Time{}
	for _, kept := range w.Leaves { // an earlier reading may show it in use
		w.Fleet.Changed(kept.Link)
	}
}

// fail ends the step, unless only credentials are wanting: it then stays as it is, and the job pauses.
func (w *work) fail(cause error) {
	if why, command := gcp.Explain(cause, w.job.Key.Project); why != "" {
		w.Remedy, w.Command = why, command
	}
	if gcp.ClassOf(cause) == gcp.Credentials {
		w.SignedOut, w.Status, w.TroubleSince = true, cause.Error(), time.Time{}
		return
	}
	w.end(job.StepFailed, cause.Error())
	if w.Optional {
		w.say(job.Warning, "%s was left undone: %v", w.Title, cause)
	} else {
		w.say(job.Error, "%s", strings.TrimSpace(fmt.Sprintf("%s: %s %s %s", w.Title, sentence(w.Status), w.Remedy, w.Command)))
	}
}

// databaseDown reports whether an error is an outage of the database. That ends the slice and never the job.
func databaseDown(err error) bool {
	_, down := errors.AsType[*db.UnavailableError](err)
	return down
}

// trouble notes an error that may pass, and returns how long to wait before trying again.
func (w *work) trouble(cause error) time.Duration {
	if w.TroubleSince.IsZero() {
		w.TroubleSince = time.Now()
		w.say(job.Warning, "%s Trying again.", sentence(cause.Error()))
	}
	w.Status = "Trying again: " + cause.Error()
	return min(max(time.Since(w.TroubleSince), 250*time.Millisecond), 15*time.Second)
}

func (w *work) troubledFor(limit time.Duration) bool {
	return !w.TroubleSince.IsZero() && time.Since(w.TroubleSince) > limit
}

// diagnose logs each of the group's problems, once in a job.
func (w *work) diagnose(ctx context.Context, problems []fleet.Problem) error {
	if w.told == nil && len(problems) > 0 {
		events, err := w.Store.Events(ctx, w.job.ID, 0)
		if err != nil {
			return err
		}
		w.told = map[string]bool{}
		for _, event := range events {
			w.told[event.Message] = true
		}
	}
	for _, problem := range problems {
		if line := problem.String(); !w.told[line] {
			w.told[line] = true
			w.say(job.Warning, "%s", line)
		}
	}
	return nil
}
