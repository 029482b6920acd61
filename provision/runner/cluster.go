package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"

	"drover/db"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
)

// errCancelled ends a step that has given way to its job's Cancel.
var errCancelled = errors.New("the job was cancelled")

// takeTurn waits until neither another job nor GKE is at work on the pool's cluster, and returns the pool's newest
// operation. If it finds the operation of a call whose answer was lost, it gives that to the attempt instead.
func (w *work) takeTurn(ctx context.Context) (previous plan.Link, err error) {
	pool := w.Call.Target
	for {
		obstacle, err := w.lockCluster(ctx)
		if err != nil {
			return previous, err
		}
		all, err := w.Cloud.ClusterOperations(ctx, pool.ClusterLink())
		if err != nil {
			return previous, err
		}
		own := slices.DeleteFunc(slices.Clone(all), func(operation gcp.ClusterOperation) bool { return operation.Pool != pool.Name })
		if w.inDoubt() && w.recall(own) {
			return previous, nil
		}
		if w.Call.Verb != job.Insert { // the pool itself will show whether an insert arrived after all
			w.Attempt = nil
		}
		if w.Call.Verb == job.CancelUpgrade {
			if !slices.ContainsFunc(own, func(operation gcp.ClusterOperation) bool {
				return operation.Link.Name == w.Call.Part && operation.Cancellable
			}) {
				w.complete(ctx, 0, "The upgrade is no longer going on.")
			}
			return previous, nil
		}
		if i := slices.IndexFunc(all, func(operation gcp.ClusterOperation) bool { return !operation.Done }); i >= 0 && obstacle == "" {
			obstacle = fmt.Sprintf("GKE's operation %s (%s)", all[i].Link.Name, all[i].What())
		}
		if obstacle == "" {
			if w.Status = ""; len(own) > 0 {
				previous = own[0].Link
			}
			return previous, nil
		}
		if err := w.standBy(ctx, fmt.Sprintf("Waiting for %s: cluster %s takes one change at a time.", obstacle, pool.Cluster)); err != nil {
			return previous, err
		}
	}
}

// lockCluster reserves the cluster until the job ends, or names the job that has it. Cancelling needs no turn.
func (w *work) lockCluster(ctx context.Context) (holder string, err error) {
	if w.Call.Verb == job.CancelUpgrade {
		return "", nil
	}
	err = w.write(ctx, func(tx *db.Tx) error { return tx.Lock(ctx, w.job.ID, []plan.Link{w.Call.Target.ClusterLink()}) })
	if locked, ok := errors.AsType[*db.LockedError](err); ok {
		return "job " + locked.JobID, nil
	}
	return "", err
}

func (w *work) standBy(ctx context.Context, status string) error {
	if cancelled, err := w.cancelled(ctx); err != nil {
		return err
	} else if cancelled {
		return errCancelled
	}
	w.report(status)
	return w.rest(ctx, pollAfter(w.StartedAt))
}

// report sets the step's status, and logs it if it is news.
func (w *work) report(status string) {
	if status != w.Status {
		w.say(job.Info, "%s", status)
	}
	w.Status, w.TroubleSince = status, time.Time{}
}

// operationTypes are those that GKE starts for each call.
var operationTypes = map[job.Verb][]containerpb.Operation_Type{
	job.Insert:          {containerpb.Operation_CREATE_NODE_POOL},
	job.Delete:          {containerpb.Operation_DELETE_NODE_POOL},
	job.SetSize:         {containerpb.Operation_SET_NODE_POOL_SIZE},
	job.SetManagement:   {containerpb.Operation_SET_NODE_POOL_MANAGEMENT},
	job.SetAutoscaling:  {containerpb.Operation_UPDATE_CLUSTER},
	job.Update:          {containerpb.Operation_UPGRADE_NODES, containerpb.Operation_UPDATE_CLUSTER},
	job.RollBackUpgrade: {containerpb.Operation_UPGRADE_NODES},
}

// recallSpan is how long after a call its operation may start, by Google's clock.
const recallSpan = 3 * time.Minute

// recall looks among a pool's operations, newest first, for the one that the attempt started.
func (w *work) recall(operations []gcp.ClusterOperation) bool {
	attempt := w.Attempt
	for _, operation := range operations {
		if operation.Link == attempt.Previous {
			break
		}
		if slices.Contains(operationTypes[attempt.Call.Verb], operation.Type) && operation.Started.Before(attempt.SentAt.Add(recallSpan)) {
			attempt.Operation = operation.Link
		}
	}
	return !attempt.Operation.IsZero()
}

// attend reports a GKE operation's progress, and passes the job's Cancel on to a node upgrade. GKE cancels nothing else.
func (w *work) attend(ctx context.Context, operation gcp.Operation) error {
	if operation.Nodes > 0 {
		w.report(fmt.Sprintf("Nodes done: %d of %d.", operation.NodesDone, operation.Nodes))
	}
	cancelled, err := w.cancelled(ctx)
	if err != nil || !cancelled || !operation.Cancellable || w.Attempt.Cancelled {
		return err
	}
	switch err := w.Cloud.CancelUpgrade(ctx, operation.Link); {
	case err == nil:
		w.say(job.Info, "GKE is cancelling the upgrade. It finishes the nodes that it has begun.")
	case gcp.ClassOf(err).Passing():
		return err
	default:
		w.say(job.Warning, "GKE would not cancel the upgrade: %s", sentence(err.Error()))
	}
	w.Attempt.Cancelled = true
	return nil
}
