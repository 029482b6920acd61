package fleet

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan"
)

// flight is one reading of a group, which all who want it wait for.
type flight struct {
	began   time.Time
	changes int
	done    chan struct{}

	picture *Group
	err     error
	// abandoned is set when the one who was reading gave up, so that err says nothing about Google.
	abandoned bool
}

// Read returns a picture, VMs included, whose reading began at or after notBefore and after the last call of Changed.
// It is for jobs, which come first in the budget, and it works without Run. The error is gcp's.
func (f *Fleet) Read(ctx context.Context, group plan.Link, notBefore time.Time) (*Group, error) {
	for {
		f.mu.Lock()
		e := f.entry(group)
		if g := e.picture; g != nil && g.Detailed() && e.seen == e.changes && !g.VMsReadAt.Before(notBefore) {
			f.mu.Unlock()
			return g, nil
		}
		fl := e.flight
		if fl == nil || fl.changes != e.changes || fl.began.Before(notBefore) {
			fl = &flight{began: time.Now(), changes: e.changes, done: make(chan struct{})}
			e.flight = fl
			f.mu.Unlock()
			f.fly(ctx, e, fl)
			return fl.picture, fl.err
		}
		f.mu.Unlock()
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-fl.done:
			if !fl.abandoned {
				return fl.picture, fl.err
			}
		}
	}
}

func (f *Fleet) fly(ctx context.Context, e *entry, fl *flight) {
	defer close(fl.done)
	f.mu.Lock()
	before, withErrors := e.picture, fl.began.Sub(e.errorsAt) >= 5*time.Second
	f.mu.Unlock()

	g := &Group{Link: e.link, ReadAt: fl.began, VMsReadAt: fl.began}
	var members []*computepb.ManagedInstance
	var groupErr, membersErr error
	var reads sync.WaitGroup
	reads.Go(func() { g.Manager, groupErr = f.cloud.Group(ctx, e.link) })
	reads.Go(func() { members, membersErr = f.cloud.ManagedInstances(ctx, e.link) })
	if withErrors {
		reads.Go(func() { g.Errors, _ = f.cloud.GroupErrors(ctx, e.link) })
	} else if before != nil {
		g.Errors = before.Errors
	}
	reads.Wait()

	f.mu.Lock()
	defer f.mu.Unlock()
	if e.flight == fl {
		e.flight = nil
	}
	if fl.err = cmp.Or(groupErr, membersErr); fl.err != nil {
		fl.abandoned = ctx.Err() != nil
		return
	}
	for _, member := range members {
		g.VMs = append(g.VMs, VM{ManagedInstance: member, Link: plan.LinkOf(member.GetInstance()), Checked: !g.HealthCheckLink().IsZero()})
	}
	slices.SortFunc(g.VMs, func(a, b VM) int { return strings.Compare(a.Link.Name, b.Link.Name) })
	g.judge()
	fl.picture, e.picture, e.seen = g, g, fl.changes
	if withErrors {
		e.errorsAt = fl.began
	}
}
