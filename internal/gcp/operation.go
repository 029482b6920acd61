package gcp

import (
	"context"
	"fmt"
	"strings"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"
	"cloud.google.com/go/container/apiv1/containerpb"

	"drover/internal/plan"
)

// Operation is Google's work on one call.
type Operation struct {
	Link plan.Link
	Done bool
	// Err says why a finished operation failed. Done alone is not success.
	Err error
	// TargetID is the id of the resource that the call made or changed.
	TargetID uint64
	Warnings []string
	// Nodes and NodesDone are the progress of a GKE operation. Of those, only a node upgrade is Cancellable.
	Nodes, NodesDone int
	Cancellable      bool
}

// Polled reports whether Wait always answers at once for this operation.
func (o Operation) Polled() bool { return o.Link.Collection == plan.ClusterOperations }

// Progress says in a sentence how far the operation has come, or is empty.
func (o Operation) Progress() string {
	if o.Nodes == 0 {
		return ""
	}
	return fmt.Sprintf("Nodes done: %d of %d.", o.NodesDone, o.Nodes)
}

// operationAt reads an operation of the given location. Its link is built from its name, since the links that Google
// sends may spell the project as a number.
func operationAt(place plan.Link, reply *computepb.Operation) Operation {
	place.Collection, place.Name = plan.Operations, reply.GetName()
	operation := Operation{Link: place, Done: reply.GetStatus() == computepb.Operation_DONE, TargetID: reply.GetTargetId()}
	if operation.Done {
		operation.Err = operationError(reply)
	}
	for _, warning := range reply.GetWarnings() {
		operation.Warnings = append(operation.Warnings, warning.GetMessage())
	}
	return operation
}

// Wait is a long poll on an operation. Google may answer before the operation is done, so callers loop, with a pause.
// GKE always answers at once. Google forgets finished operations after an hour or more; the error is then NotFound.
func (c *Client) Wait(ctx context.Context, l plan.Link) (Operation, error) {
	if l.Collection == plan.ClusterOperations {
		reply, err := get(ctx, c.clusters.GetOperation, &containerpb.GetOperationRequest{Name: l.String()})
		return clusterOperationAt(l, reply), err
	}
	reply, err := read(ctx, func() (*computepb.Operation, error) {
		switch {
		case l.Zonal():
			return c.zoneOperations.Wait(ctx, &computepb.WaitZoneOperationRequest{Project: l.Project, Zone: l.Location, Operation: l.Name})
		case l.Regional():
			return c.regionOperations.Wait(ctx, &computepb.WaitRegionOperationRequest{Project: l.Project, Region: l.Location, Operation: l.Name})
		default:
			return c.globalOperations.Wait(ctx, &computepb.WaitGlobalOperationRequest{Project: l.Project, Operation: l.Name})
		}
	})
	if err != nil {
		return Operation{}, err
	}
	return operationAt(l, reply), nil
}

// ClusterOperation is an entry of a cluster's list of operations.
type ClusterOperation struct {
	Operation
	Type containerpb.Operation_Type
	// Pool is empty for work on the cluster as a whole.
	Pool    string
	Started time.Time
}

// What names the work in a few words, such as "upgrade nodes".
func (o ClusterOperation) What() string {
	return strings.ToLower(strings.ReplaceAll(o.Type.String(), "_", " "))
}

func clusterOperationAt(place plan.Link, reply *containerpb.Operation) Operation {
	operation := Operation{
		Link: plan.Link{Project: place.Project, Location: place.Location, Collection: plan.ClusterOperations, Name: reply.GetName()},
		Done: reply.GetStatus() == containerpb.Operation_DONE,
	}
	operation.Cancellable = reply.GetOperationType() == containerpb.Operation_UPGRADE_NODES &&
		!operation.Done && reply.GetStatus() != containerpb.Operation_ABORTING
	if operation.Done {
		operation.Err = clusterOperationError(reply)
	}
	for _, metric := range reply.GetProgress().GetMetrics() {
		switch metric.GetName() {
		case "NODES_TOTAL":
			operation.Nodes = int(metric.GetIntValue())
		case "NODES_DONE":
			operation.NodesDone = int(metric.GetIntValue())
		}
	}
	return operation
}

// Time reads one of Google's timestamps. An absent one is the zero time.
func Time(text string) time.Time {
	when, _ := time.Parse(time.RFC3339, text)
	return when
}
