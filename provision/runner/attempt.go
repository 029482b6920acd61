package runner

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"

	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
)

// errForgotten says that Google no longer knows an operation, so its target must be inspected.
var errForgotten = errors.New("the operation is too old for Google to remember")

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
		if operation.Link.Collection == plan.ClusterOperations && !operation.Done {
			if err := w.attend(ctx, operation); err != nil {
				return operation, err
			}
			pause = pollAfter(attempt.SentAt)
		}
	}
	for _, warning := range operation.Warnings {
		w.say(job.Warning, "Google warns: %s", warning)
	}
	return operation, nil
}

// wait is a long poll that ends with the slice.
func (w *work) wait(ctx context.Context) (gcp.Operation, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-w.over:
			cancel()
		case <-ctx.Done():
		}
	}()
	operation, err := w.Cloud.Wait(ctx, w.Attempt.Operation)
	switch {
	case err != nil && w.isOver():
		return operation, errLater
	case gcp.ClassOf(err) == gcp.NotFound:
		return operation, errForgotten
	default:
		return operation, err
	}
}
