package gcp

import (
	"context"

	"cloud.google.com/go/compute/apiv1/computepb"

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
// Google forgets finished operations after an hour or more; the error is then NotFound.
func (c *Client) Wait(ctx context.Context, l plan.Link) (Operation, error) {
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
