package runner

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"

	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/parallel"
)

// errForgotten says that Google no longer knows an operation, so its target must be inspected.
var errForgotten = errors.New("the operation is too old for Google to remember")

// errAbandoned says that the step has stopped waiting for an operation.
var errAbandoned = errors.New("Drover has stopped waiting for Google's operation, which may yet take effect") //nolint:staticcheck // it starts with a name

// operationGrace is how long an operation may run before a person's command ends the wait for it.
const operationGrace = 10 * time.Second

// givesUp reports whether the wait for the attempt's operation should end. What a job must do before it can end, and
// what Google is cancelling, gets longer.
func (w *work) givesUp(ctx context.Context) bool {
	age := time.Since(w.Attempt.SentAt)
	if age < operationGrace {
		return false
	}
	command, err := w.Store.PendingCommand(ctx, w.job.ID)
	ending := err == nil && command != "" && command != job.SkipSoak
	r := w.Rollout
	switch {
	case w.takesBack():
		return age > patience
	case w.Attempt.Cancelled, w.undone:
		return ending && age > patience
	case r != nil && (r.Stop || r.Phase == job.Pausing):
		return age > callPatience
	case w.Guard() != nil:
		return ending || age > max(w.Guard().Deadline, patience)
	default: // a pause waits for the step to end
		return ends(command)
	}
}

// begin journals a call. Nothing is sent until follow has stored it.
func (w *work) begin(call job.Call) {
	w.Attempt = &job.Attempt{Call: call, RequestID: uuid.NewString(), SentAt: time.Now()}
}

// follow sends the journalled call, unless its operation is known, and waits for that to end. An error leaves the
// outcome open; how a finished operation failed is in its Err.
func (w *work) follow(ctx context.Context) (operation gcp.Operation, err error) {
	attempt := w.Attempt
	defer w.Fleet.Changed(attempt.Call.Target)
	if attempt.Operation.IsZero() {
		attempt.Tries++
		if err := w.save(ctx); err != nil {
			return operation, err
		}
		if operation, err = w.Cloud.Send(ctx, attempt.Call, attempt.RequestID); err != nil {
			return operation, err
		}
		attempt.Operation = operation.Link
	}
	for pause := time.Duration(0); !operation.Done; {
		if err := w.rest(ctx, pause); err != nil {
			return operation, err
		}
		asked := time.Now()
		if operation, err = w.wait(ctx); err != nil {
			return operation, err
		}
		pause = time.Second - time.Since(asked) // under load, Google answers a long poll at once
		if operation.Polled() && !operation.Done {
			if err := w.poll(ctx, operation); err != nil {
				return operation, err
			}
			pause = pollAfter(attempt.SentAt)
		}
		if !operation.Done && w.givesUp(ctx) {
			return operation, errAbandoned
		}
	}
	for _, warning := range operation.Warnings {
		w.say(job.Warning, "Google warns: %s", warning)
	}
	return operation, nil
}

// wait is a long poll that ends with the slice, or when the step gives up.
func (w *work) wait(ctx context.Context) (gcp.Operation, error) {
	polling, cancel := context.WithCancelCause(ctx)
	var watcher parallel.WaitGroup
	watcher.Go(func() {
		for polling.Err() == nil {
			select {
			case <-w.over:
				cancel(errLater)
			case <-polling.Done():
			case <-time.After(time.Second):
				if w.givesUp(ctx) {
					cancel(errAbandoned)
				}
			}
		}
	})
	wait := w.Cloud.Wait
	if w.Fleet.Following(w.Attempt.Call.Target).Crowded {
		wait = w.Cloud.WaitTogether
	}
	operation, err := wait(polling, w.Attempt.Operation)
	cancel(nil)
	watcher.Wait()
	switch {
	case err != nil && errors.Is(context.Cause(polling), errAbandoned):
		return operation, errAbandoned
	case err != nil && w.isOver():
		return operation, errLater
	case gcp.ClassOf(err) == gcp.NotFound:
		return operation, errForgotten
	default:
		return operation, err
	}
}

// poll reports an operation's progress, and passes the job's Cancel on to one that Google can cancel.
func (w *work) poll(ctx context.Context, operation gcp.Operation) error {
	if progress := operation.Progress(); progress != "" {
		w.report(progress)
	}
	cancelled, err := w.cancelled(ctx)
	if err != nil || !cancelled || !operation.Cancellable || w.Attempt.Cancelled {
		return err
	}
	_, err = w.Cloud.Send(ctx, job.Call{Verb: job.CancelOperation, Target: w.Attempt.Call.Target, Params: job.Params{Operation: operation.Link.Name}}, "")
	if gcp.ClassOf(err).Passing() {
		return err
	}
	if err == nil {
		w.say(job.Info, "Google is cancelling the operation. It finishes what it has begun.")
	} else {
		w.say(job.Warning, "Google would not cancel the operation: %s", sentence(err.Error()))
	}
	w.Attempt.Cancelled = true
	return nil
}
