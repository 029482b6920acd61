package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"drover/db"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/decide"
)

// requestMemory is how long Google is trusted to know a request id: the least time for which it keeps an operation.
const requestMemory = time.Hour

// call makes a step's one change, through any errors that may pass.
func (w *work) call(ctx context.Context) error {
	for {
		err := w.tryCall(ctx)
		class := gcp.ClassOf(err)
		if ctx.Err() != nil || class == "" {
			return cmp.Or(ctx.Err(), err)
		}
		cancelled, readErr := w.cancelled(ctx)
		switch {
		case readErr != nil:
			return readErr
		case !class.Passing() || w.troubledFor(patience):
			w.noteDoubt(ctx, class)
			w.fail(err)
			return nil
		case cancelled:
			w.noteDoubt(ctx, class)
			w.end(job.StepSkipped, "Cancelled: "+err.Error())
			return nil
		}
		if err := w.rest(ctx, w.trouble(err)); err != nil {
			return err
		}
	}
}

// tryCall returns nil once the step is done.
func (w *work) tryCall(ctx context.Context) error {
	verb := w.Call.Verb
	if w.Attempt == nil {
		if err := w.verifyTarget(ctx); verb == job.Delete && gcp.ClassOf(err) == gcp.NotFound {
			w.complete(ctx, 0, "It was gone already.")
			return nil
		} else if err != nil {
			return err
		}
		w.begin(*w.Call)
	}
	operation, err := w.follow(ctx)
	if err == nil && operation.Err != nil {
		err, w.Attempt = operation.Err, nil // another try needs another request id
	}
	lapsed := errors.Is(err, errForgotten) ||
		gcp.ClassOf(err) == gcp.Exists && w.Attempt != nil && time.Since(w.Attempt.SentAt) > requestMemory
	switch {
	case verb == job.Insert && (lapsed || err == nil && operation.TargetID == 0):
		return w.inspectInsert(ctx, lapsed)
	case lapsed && verb != job.RecreateInstances && verb != job.DeleteInstances:
		w.Attempt = nil // the other verbs do no harm twice
		return w.tryCall(ctx)
	case err == nil, lapsed, verb == job.Delete && gcp.ClassOf(err) == gcp.NotFound:
		w.complete(ctx, operation.TargetID, "")
		return nil
	default:
		return err
	}
}

// verifyTarget makes sure that a resource in the ledger has not been replaced by another of its name. One that has is
// as good as not found.
func (w *work) verifyTarget(ctx context.Context) error {
	ledger, err := w.Store.Ledger(ctx, w.job.PlanID)
	line := ledger.Find(w.Call.Target)
	if err != nil || line == nil || w.Call.Verb == job.Insert {
		return err
	}
	found, err := w.Cloud.Identify(ctx, line.Link)
	if err == nil && !line.Is(found) {
		return &gcp.Error{Class: gcp.NotFound, Message: fmt.Sprintf("The %s that exists now is not the one that this plan owns", decide.Name(line.Link))}
	}
	return err
}

// inspectInsert learns from the resource itself what an insert's operation did not say.
func (w *work) inspectInsert(ctx context.Context, inDoubt bool) error {
	found, err := w.Cloud.Identify(ctx, w.Call.Target)
	doubt := job.Resource{UpdatedAt: w.Attempt.SentAt}
	switch {
	case inDoubt && gcp.ClassOf(err) == gcp.NotFound:
		w.Attempt = nil
		return w.tryCall(ctx)
	case err != nil:
		return err
	case inDoubt && !doubt.Is(found):
		return &gcp.Error{Class: gcp.Exists, Message: fmt.Sprintf("Something else has made %s", decide.Name(w.Call.Target))}
	}
	w.complete(ctx, found.ID, "")
	return nil
}

// complete ends the step and writes the ledger, in one transaction.
func (w *work) complete(ctx context.Context, id uint64, status string) {
	switch call := *w.Call; call.Verb {
	case job.Insert:
		w.recordInsert(ctx, id, time.Now())
	case job.Delete:
		w.also(func(tx *db.Tx) error { return tx.Disown(ctx, w.job.PlanID, call.Target) })
	default:
		w.record(ctx, call.Target, call.Records)
	}
	w.end(job.StepDone, status)
	w.say(job.Info, "%s: %s", w.Title, cmp.Or(status, "done."))
}

// noteDoubt keeps track of a resource that an insert may have made although Google never said so.
func (w *work) noteDoubt(ctx context.Context, last gcp.Class) {
	attempt := w.Attempt
	if attempt == nil || attempt.Call.Verb != job.Insert || last == gcp.Exists {
		return
	}
	if last == gcp.Unreachable || attempt.Tries > 1 || !attempt.Operation.IsZero() {
		w.recordInsert(ctx, 0, attempt.SentAt)
	}
}

func (w *work) recordInsert(ctx context.Context, id uint64, when time.Time) {
	line := job.Resource{Link: w.Call.Target, GoogleID: id, Origin: job.Made, Applied: w.Call.Body, UpdatedAt: when}
	w.also(func(tx *db.Tx) error {
		if err := tx.SetHold(ctx, line.Link, nil); err != nil { // one left by an earlier group of this name
			return err
		}
		return tx.Record(ctx, w.job.PlanID, line)
	})
}

// record patches the body that the ledger holds for a resource, if the job's plan owns it.
func (w *work) record(ctx context.Context, link plan.Link, patch json.RawMessage) {
	if patch == nil {
		return
	}
	w.also(func(tx *db.Tx) error {
		ledger, err := tx.Ledger(ctx, w.job.PlanID)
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
		return tx.Record(ctx, w.job.PlanID, *line)
	})
}
