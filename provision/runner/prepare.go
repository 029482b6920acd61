package runner

import (
	"bytes"
	"context"
	"fmt"

	"drover/internal/gcp"
	"drover/internal/job"
	"drover/provision/steps"
)

// inDoubt reports whether a call that Google would not know again may have reached it.
func (w *work) inDoubt() bool {
	a := w.Attempt
	return a != nil && !gcp.Repeatable(a.Call) && a.Tries > 0 && a.Operation.IsZero()
}

// prepare reads the step's target and journals the call to send. It ends the step instead if none is needed.
func (w *work) prepare(ctx context.Context) error {
	previous, err := w.takeTurn(ctx)
	if err != nil || w.State != job.StepRunning || w.Attempt != nil && !w.inDoubt() {
		return err
	}
	call, needed := *w.Call, true
	if call.Verb == job.Insert {
		err = w.claimName(ctx)
	} else {
		call, needed, err = w.fit(ctx)
	}
	switch {
	case w.Call.Verb == job.Delete && gcp.ClassOf(err) == gcp.NotFound:
		return w.completeIfGone(ctx)
	case err != nil, w.State != job.StepRunning:
		return err
	case !needed:
		w.complete(ctx, 0, "It is so already.")
	case w.inDoubt():
		w.Attempt.Call = call
	default:
		w.begin(call)
		w.Attempt.Previous = previous
		w.recordRoles(ctx, call.RecordsFirst)
	}
	return nil
}

// claimName makes sure that the name of an insert without a request id is free. What holds it after a lost answer is
// therefore the step's own work.
func (w *work) claimName(ctx context.Context) error {
	if gcp.Repeatable(*w.Call) {
		return nil
	}
	switch found, err := w.Cloud.Identify(ctx, w.Call.Target); {
	case gcp.ClassOf(err) == gcp.NotFound:
		return nil
	case err != nil:
		return err
	case w.inDoubt():
		w.complete(ctx, found.ID, "")
		return nil
	default:
		return w.nameTaken()
	}
}

func (w *work) nameTaken() error {
	return &gcp.Error{Class: gcp.Exists, Message: fmt.Sprintf("Something else has made %s", w.Call.Target.Label())}
}

// fit returns the step's call as it suits the target now. A resource in the ledger that another of its name has replaced
// is as good as not found.
func (w *work) fit(ctx context.Context) (call job.Call, needed bool, err error) {
	call = *w.Call
	ledger, err := w.Store.Ledger(ctx, w.job.PlanID)
	if err != nil {
		return call, false, err
	}
	reading, reply := gcp.Verbatim(ctx)
	current, found, err := w.Cloud.Read(reading, call.Target)
	if line := ledger.Find(call.Target); err == nil && line != nil && !line.Is(found) {
		err = &gcp.Error{Class: gcp.NotFound, Message: fmt.Sprintf("The %s that exists now is not the one that this plan owns", line.Link.Label())}
	}
	if err == nil && call.TargetID != 0 && call.TargetID != found.ID {
		err = &gcp.Error{Class: gcp.NotFound, Message: fmt.Sprintf("The %s that exists now is not the one that was previewed", call.Target.Label())}
	}
	if err == nil && call.Verb == job.SetIAMPolicy {
		current, err = w.Cloud.Policy(ctx, call.Target)
	}
	if err != nil {
		return call, false, err
	}
	if call.Verb == job.SetProjectRoles {
		policy, err := w.Cloud.ProjectPolicy(ctx, call.Target.Project)
		if err != nil {
			return call, false, err
		}
		if w.Undo != nil {
			w.Undo = steps.SpareOthersGrants(w.Undo, ledger, policy)
		}
		needed = steps.FitRoles(&call, policy)
		return call, needed, nil
	}
	needed = call.Verb != job.Record && w.Kinds.SenderOf(call.Target).Fit(&call, current, reply())
	return call, needed, nil
}

// refit follows the refusal of a fingerprint or an etag. Google refuses an organisation policy's breach in the same
// way, so the call is tried again only if a fresh read makes it another.
func (w *work) refit(ctx context.Context, refused job.Call, refusal error) error {
	w.Attempt = nil
	if err := w.prepare(ctx); err != nil || w.State != job.StepRunning {
		return err
	}
	if bytes.Equal(w.Attempt.Call.Body, refused.Body) {
		return refusal
	}
	return &gcp.Error{Class: gcp.NotReady, Message: "Someone else changed " + refused.Target.Label() + " meanwhile"}
}
