package gcp

import (
	"context"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	compute "cloud.google.com/go/compute/apiv1"
	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/inflight"
	"drover/internal/plan"
)

const (
	// pollGap is the time between two lists of the awaited operations.
	pollGap = time.Second
	// namesPerList keeps a list's address short.
	namesPerList = 50
	// pollLength is how long an operation is asked for in lists. A longer one is cheaper in a long poll of its own.
	pollLength = 10 * time.Second
	// pollRest is how long lists are left alone after one has failed.
	pollRest = time.Minute
)

// awaited holds the operations of one project that callers of WaitTogether are waiting for.
type awaited struct {
	lists inflight.Latest[map[string]*computepb.Operation]

	mu       sync.Mutex
	names    map[string]bool
	failedAt time.Time
}

// WaitTogether is Wait for a time when many operations are in flight. It learns of the end up to a second later, from
// one list that all its callers share. Whatever that list cannot tell is left to Wait.
func (c *Client) WaitTogether(ctx context.Context, l plan.Link) (Operation, error) {
	if l.Collection == plan.Operations {
		all, _ := c.awaited.LoadOrStore(l.Project, &awaited{names: map[string]bool{}})
		if reply := all.(*awaited).untilDone(ctx, c, l); reply != nil {
			return operationAt(l, reply), nil
		}
	}
	return c.Wait(ctx, l)
}

// untilDone returns the operation once it is done, or nil if the lists have not shown that.
func (a *awaited) untilDone(ctx context.Context, c *Client, l plan.Link) *computepb.Operation {
	a.mu.Lock()
	resting := time.Since(a.failedAt) < pollRest
	a.names[l.Name] = true
	a.mu.Unlock()
	defer func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		delete(a.names, l.Name)
	}()
	for began := time.Now(); !resting && time.Since(began) < pollLength; {
		found, err := a.lists.Get(ctx, inflight.Freshness{Gap: pollGap}, func(ctx context.Context) (map[string]*computepb.Operation, error) {
			return a.list(InForeground(ctx), c, l.Project)
		})
		if err != nil || found[l.Name] == nil {
			return nil
		}
		if found[l.Name].GetStatus() == computepb.Operation_DONE {
			return found[l.Name]
		}
	}
	return nil
}

func (a *awaited) list(ctx context.Context, c *Client, project string) (map[string]*computepb.Operation, error) {
	a.mu.Lock()
	names := slices.Sorted(maps.Keys(a.names))
	a.mu.Unlock()
	found := map[string]*computepb.Operation{}
	for some := range slices.Chunk(names, namesPerList) {
		listed, err := c.operations(ctx, project, "name eq ("+strings.Join(some, "|")+")")
		if err != nil {
			a.mu.Lock()
			if ctx.Err() == nil {
				a.failedAt = time.Now()
			}
			a.mu.Unlock()
			return nil, err
		}
		for _, operation := range listed.Items {
			found[operation.GetName()] = operation
		}
	}
	return found, nil
}

// operations lists those of a project's operations, in every place, that match a filter.
func (c *Client) operations(ctx context.Context, project, filter string) (Aggregated[*computepb.Operation], error) {
	return aggregate(ctx, (*computepb.OperationsScopedList).GetOperations, func() (iter.Seq2[compute.OperationsScopedListPair, error], *any) {
		it := c.globalOperations.AggregatedList(ctx, &computepb.AggregatedListGlobalOperationsRequest{Project: project, Filter: &filter})
		return it.All(), &it.Response
	})
}
