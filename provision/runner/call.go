package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"drover/db"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
)

// requestMemory is how long Google is trusted to know a request id: the least time for which it keeps an operation.
const requestMemory = time.Hour

// call makes a step's one change, through any errors that may pass.
func (w *work) call(ctx context.Context) error {
	for {
		err := w.tryCall(ctx)
		class := gcp.ClassOf(err)
		if errors.Is(err, errCancelled) {
			w.end(job.StepSkipped, "Cancelled while it waited for its turn.")
			return nil
		}
		if errors.Is(err, errAbandoned) {
			w.noteDoubt(ctx, gcp.Unreachable)
			attempt := w.Attempt
			w.end(job.StepSkipped, err.Error())
			w.Abandoned, w.Attempt = true, attempt
			return nil
		}
		if ctx.Err() != nil || class == "" {
			return cmp.Or(ctx.Err(), err)
		}
		cancelled, readErr := w.cancelled(ctx)
		switch {
		case readErr != nil:
			return readErr
		case !class.Passing() && !w.accountTooNew(err) || w.troubledFor(patience):
			w.noteDoubt(ctx, class)
			w.fail(err)
			return nil
		case cancelled && !w.takesBack():
			w.noteDoubt(ctx, class)
			w.end(job.StepSkipped, "Cancelled: "+err.Error())
			return nil
		}
		if err := w.rest(ctx, w.trouble(err)); err != nil {
			return err
		}
	}
}

// accountTooNew reports whether an error may only mean that a part of Google does not know the job's new account yet.
func (w *work) accountTooNew(err error) bool {
	account := w.Call.NewAccount
	return account != "" && (strings.Contains(err.Error(), account) || w.Call.Target.Name == account && gcp.ClassOf(err) == gcp.NotFound)
}

// takesBack reports whether the step undoes another, and so goes on although the job is cancelled.
func (w *work) takesBack() bool { return w.Undoes != 0 || w.TakesBack != 0 }

// tryCall returns nil once the step has ended.
func (w *work) tryCall(ctx context.Context) error {
	if w.handover != nil && w.Attempt == nil {
		if err := w.checkHandover(ctx); err != nil {
			return err
		}
	}
	if w.Call.Promotes != nil {
		if may, err := w.mayPromote(ctx); !may {
			return err
		}
	}
	if w.Attempt == nil || w.inDoubt() {
		if err := w.prepare(ctx); err != nil || w.State != job.StepRunning {
			return err
		}
	}
	attempt, verb := w.Attempt, w.Call.Verb
	operation, err := w.follow(ctx)
	if err == nil && operation.Err != nil {
		return w.operationFailed(ctx, operation.Err)
	}
	class := gcp.ClassOf(err)
	lapsed := errors.Is(err, errForgotten) || class == gcp.Exists && time.Since(attempt.SentAt) > requestMemory
	switch {
	case verb == job.Insert && (lapsed || err == nil):
		return w.finishInsert(ctx, operation.TargetID, lapsed)
	case err == nil, achieved(verb, class), lapsed && harmfulTwice(verb):
		w.complete(ctx, 0, "")
		return nil
	case lapsed:
		w.Attempt = nil
		return w.tryCall(ctx)
	case class == gcp.Condition && w.Call.Was != nil:
		return w.refit(ctx, attempt.Call, err)
	case w.inDoubt() && class != "" && class != gcp.Unreachable:
		return w.refused(err)
	default:
		return err
	}
}

func harmfulTwice(verb job.Verb) bool {
	return verb == job.RecreateInstances || verb == job.DeleteInstances || verb == job.RollBackUpgrade
}

// achieved reports whether an error says that what the call was for is so.
func achieved(verb job.Verb, class gcp.Class) bool {
	return verb == job.Delete && class == gcp.NotFound || (verb == job.AddInstances || verb == job.InsertResizeRequest) && class == gcp.Exists
}

// refused takes back a try that Google has turned down. An earlier one may still be in doubt: a service account holds
// its name before it can be read.
func (w *work) refused(refusal error) error {
	w.Attempt.Tries--
	if w.Attempt.Tries == 0 {
		w.Attempt = nil
	} else if gcp.ClassOf(refusal) == gcp.Exists {
		return &gcp.Error{Class: gcp.NotReady, Message: "Google does not show the new " + w.Call.Target.Label() + " yet"}
	}
	return refusal
}

// operationFailed ends the attempt, since another try needs another request id.
func (w *work) operationFailed(ctx context.Context, cause error) error {
	attempt, class := w.Attempt, gcp.ClassOf(cause)
	switch {
	case attempt.Cancelled:
		w.end(job.StepSkipped, fmt.Sprintf("The change is cancelled, and a part of it may have been made. Apply again to finish it, or roll it back on the %s's page.",
			w.Call.Target.Collection.Noun()))
		w.say(job.Warning, "%s", w.Status)
		return nil
	case achieved(w.Call.Verb, class):
		w.complete(ctx, 0, "")
		return nil
	case class == gcp.Condition && w.Call.Was != nil:
		return w.refit(ctx, attempt.Call, cause)
	case w.Call.Verb == job.Insert && !gcp.Repeatable(*w.Call): // the name was free, so what the operation has left under it is ours
		if found, err := w.Cloud.Identify(ctx, w.Call.Target); err == nil {
			w.recordInsert(ctx, found.ID, time.Now())
			w.fail(cause)
			return nil
		} else if gcp.ClassOf(err) != gcp.NotFound {
			return err
		}
	}
	w.Attempt = nil
	return cause
}

// finishInsert learns from the resources themselves what an insert's operation did not say.
func (w *work) finishInsert(ctx context.Context, id uint64, lapsed bool) error {
	doubt := job.Resource{UpdatedAt: w.Attempt.SentAt}
	if id == 0 || lapsed {
		found, err := w.Cloud.Identify(ctx, w.Call.Target)
		switch {
		case lapsed && gcp.ClassOf(err) == gcp.NotFound:
			w.Attempt = nil
			return w.tryCall(ctx)
		case err != nil:
			return err
		case lapsed && !doubt.Is(found):
			return w.nameTaken()
		}
		id = found.ID
	}
	for _, made := range w.Call.Makes {
		found, err := w.Cloud.Identify(ctx, made.Link)
		if err != nil {
			return err
		}
		if doubt.Is(found) { // Google attaches an older disk that has the name, and makes none
			w.recordMade(ctx, made, found.ID, time.Now())
		}
	}
	w.complete(ctx, id, "")
	return nil
}

// complete ends the step and writes the ledger, in one transaction.
func (w *work) complete(ctx context.Context, id uint64, status string) {
	switch call := *w.Call; call.Verb {
	case job.Insert:
		w.recordInsert(ctx, id, time.Now())
	case job.Delete:
		w.Fleet.Deleted(ctx, call.Target)
		w.also(func(tx *db.Tx) error { return tx.Disown(ctx, w.job.PlanID, call.Target) })
		w.also(func(tx *db.Tx) error { return tx.ForgetKept(ctx, call.Target) })
	case job.SetProjectRoles:
		w.recordRoles(ctx, call.Records)
		w.auditRoles(ctx, status)
	default:
		if call.Promotes != nil {
			status = ""
			w.also(func(tx *db.Tx) error { return w.promote(ctx, tx, call) })
		}
		w.record(ctx, cmp.Or(call.RecordsIn, call.Target), call.Records)
	}
	w.end(job.StepDone, status)
	w.say(job.Info, "%s: %s", w.Title, cmp.Or(status, "done."))
}

// noteDoubt keeps track of what an insert may have made although Google never said so.
func (w *work) noteDoubt(ctx context.Context, last gcp.Class) {
	attempt := w.Attempt
	if attempt == nil || attempt.Call.Verb != job.Insert || last == gcp.Exists {
		return
	}
	if last == gcp.Unreachable || attempt.Tries > 1 || !attempt.Operation.IsZero() || w.inDoubt() {
		w.recordInsert(ctx, 0, attempt.SentAt)
		for _, made := range w.Call.Makes {
			w.recordMade(ctx, made, 0, attempt.SentAt)
		}
	}
}

// noteLeaves has what the step may leave behind noted before anything is sent, so that no crash can lose track of it.
func (w *work) noteLeaves(ctx context.Context) {
	for _, kept := range w.Leaves {
		kept.JobID, kept.Since = w.job.ID, time.Now()
		w.also(func(tx *db.Tx) error { return tx.Keep(ctx, kept) })
	}
}

func (w *work) recordInsert(ctx context.Context, id uint64, when time.Time) {
	if w.Call.Unowned {
		w.noteLeaves(ctx) // again, since a note stands only for what was made before it
		return
	}
	made := job.Byproduct{Link: w.Call.Target, Body: w.Call.Body}
	if w.Call.Records != nil {
		made.Body = w.Call.Records
	}
	w.recordMade(ctx, made, id, when)
}

func (w *work) recordMade(ctx context.Context, made job.Byproduct, id uint64, when time.Time) {
	line := job.Resource{Link: made.Link, GoogleID: id, Origin: job.Made, Role: w.Call.Role, Applied: made.Body, UpdatedAt: when}
	w.also(func(tx *db.Tx) error {
		if err := tx.SetHold(ctx, line.Link, nil); err != nil { // one left by an earlier group of this name
			return err
		}
		return tx.Record(ctx, w.job.PlanID, line)
	})
}

// record patches the body that the ledger holds for a resource, if the job's plan owns it.
func (w *work) record(ctx context.Context, link plan.Link, patch json.RawMessage) {
	if patch != nil {
		w.also(func(tx *db.Tx) error { return patchLedger(ctx, tx, w.job.PlanID, link, patch) })
	}
}

func patchLedger(ctx context.Context, tx *db.Tx, planID string, link plan.Link, patch json.RawMessage) error {
	ledger, err := tx.Ledger(ctx, planID)
	line := ledger.Find(link)
	if err != nil || line == nil {
		return err
	}
	if line.Applied, err = jsonpatch.MergePatch(line.Applied, patch); err != nil {
		return fmt.Errorf("recording a change to %s: %w", link, err)
	}
	if line.GoogleID != 0 { // without an id, the time is what identifies the resource
		line.UpdatedAt = time.Now()
	}
	return tx.Record(ctx, planID, *line)
}
