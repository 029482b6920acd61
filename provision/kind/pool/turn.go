package pool

import (
	"context"
	"fmt"
	"slices"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"

	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/kind"
)

// Turn implements kind.Sender. A cluster takes one change at a time, and GKE has no request ids, so a call whose answer
// was lost is looked for among the pool's operations.
func (Kind) Turn(ctx context.Context, cloud *gcp.Client, call job.Call, unanswered *job.Attempt) (turn kind.Turn, err error) {
	all, err := cloud.ClusterOperations(ctx, call.Target.ClusterLink())
	if err != nil {
		return turn, err
	}
	own := slices.DeleteFunc(slices.Clone(all), func(operation gcp.ClusterOperation) bool { return operation.Pool != call.Target.Name })
	if call.Verb == job.CancelOperation { // which needs no turn
		if !slices.ContainsFunc(own, func(operation gcp.ClusterOperation) bool {
			return operation.Link.Name == call.Operation && operation.Cancellable
		}) {
			turn.Needless = "The upgrade is no longer going on."
		}
		return turn, nil
	}
	turn.Lock = call.Target.ClusterLink()
	if unanswered != nil {
		turn.Started = startedBy(unanswered, own)
	}
	if i := slices.IndexFunc(all, func(operation gcp.ClusterOperation) bool { return !operation.Done }); i >= 0 {
		turn.Busy = fmt.Sprintf("GKE's operation %s (%s)", all[i].Link.Name, all[i].What())
	}
	if len(own) > 0 {
		turn.Previous = own[0].Link
	}
	return turn, nil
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

// startSpan is how long after a call its operation may start, by Google's clock.
const startSpan = 3 * time.Minute

// startedBy looks among a pool's operations, newest first, for the one that an attempt started.
func startedBy(attempt *job.Attempt, operations []gcp.ClusterOperation) (found plan.Link) {
	for _, operation := range operations {
		if operation.Link == attempt.Previous {
			break
		}
		if slices.Contains(operationTypes[attempt.Call.Verb], operation.Type) && operation.Started.Before(attempt.SentAt.Add(startSpan)) {
			found = operation.Link
		}
	}
	return found
}
