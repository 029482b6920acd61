package fleet

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/gcp"
	"drover/internal/plan"
)

const (
	// readTimeout bounds one reading of a group.
	readTimeout = 30 * time.Second
	// coreCalls is what every reading costs: the group and its VMs.
	coreCalls = 2
)

// flight is one reading of a group, which all who want it wait for.
type flight struct {
	who     priority
	began   time.Time
	changes int
	before  *Group
	// viewed asks for the group's surroundings too, and renew for a new reading of those that a job can change.
	viewed, renew bool
	done          chan struct{}

	picture *Group
	err     error
	// abandoned is set when the one who was reading gave up, so that err says nothing about Google.
	abandoned bool
}

// Read returns a picture, VMs included, whose reading began at or after notBefore and after the last call of Changed.
// It is for jobs, which come first in the budget, and it works without Run. The error is gcp's, or ctx's.
func (f *Fleet) Read(ctx context.Context, group plan.Link, notBefore time.Time) (*Group, error) {
	for {
		f.mu.Lock()
		p := f.project(group.Project)
		e := p.entry(group)
		if g := e.picture; g != nil && g.Detailed() && e.seen == e.changes && !g.VMsReadAt.Before(notBefore) {
			f.mu.Unlock()
			return g, nil
		}
		fl, delay := e.flight, p.budget.delay(forJob)
		joined := fl != nil && fl.changes == e.changes && !fl.began.Before(notBefore)
		if !joined && delay == 0 {
			fl = p.launch(e, forJob)
			f.mu.Unlock()
			f.fly(ctx, p, e, fl)
			return fl.picture, fl.err
		}
		f.mu.Unlock()

		var landed <-chan struct{}
		var afforded <-chan time.Time
		if joined {
			landed = fl.done
		} else {
			afforded = time.After(delay)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-afforded:
		case <-landed:
			if !fl.abandoned {
				return fl.picture, fl.err
			}
		}
	}
}

// launch books a reading, which the caller must then fly.
func (p *project) launch(e *entry, who priority) *flight {
	p.budget.charge(who, coreCalls)
	e.flight = &flight{
		who: who, began: time.Now(), changes: e.changes, before: e.picture, done: make(chan struct{}),
		viewed: who == forViewer || len(e.viewers) > 0, renew: e.seen != e.changes,
	}
	return e.flight
}

// fly reads the group, and publishes what it finds unless a later reading has got there first.
func (f *Fleet) fly(ctx context.Context, p *project, e *entry, fl *flight) {
	r := &reading{fleet: f, cloud: f.cloud, flight: fl}
	g, gone, err := r.read(ctx, e.link)

	f.mu.Lock()
	defer f.mu.Unlock()
	defer close(fl.done)
	defer p.wake.send()
	fl.picture, fl.err, fl.abandoned = g, err, err != nil && ctx.Err() != nil
	if e.flight == fl {
		e.flight = nil
	}
	p.budget.charge(fl.who, int(r.calls.Load()))
	p.budget.heed(err)
	if g != nil && g.Template == nil {
		g.Shape = p.shapes[g.Newest().Template]
	}
	if fl.abandoned || fl.began.Before(e.knownAt) || fl.changes < e.seen {
		return
	}
	if e.err = err; err == nil {
		e.seen, e.doubted, e.retry = fl.changes, false, backoff{}
		f.publish(e, g, fl.began)
		return
	}
	e.retry.fail()
	if gone {
		f.publish(e, nil, fl.began)
	}
	e.viewers.notify()
}

// read makes a new picture. Gone is set when the group itself was not found.
func (r *reading) read(ctx context.Context, link plan.Link) (g *Group, gone bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()

	var manager *computepb.InstanceGroupManager
	var members []*computepb.ManagedInstance
	var groupErr, membersErr error
	var reads sync.WaitGroup
	reads.Go(func() { manager, groupErr = r.cloud.Group(ctx, link) })
	reads.Go(func() { members, membersErr = r.cloud.ManagedInstances(ctx, link) })
	reads.Wait()
	if err := cmp.Or(groupErr, membersErr); err != nil {
		return nil, gcp.ClassOf(groupErr) == gcp.NotFound, err
	}
	if manager.GetListManagedInstancesResults() == "PAGINATED" {
		r.calls.Add(int32(pages(len(members)) - 1))
	}

	g = follow(r.before, link, manager, r.began)
	g.VMsReadAt = r.began
	g.setVMs(members, sameGroup(r.before, manager))
	if r.readSources(ctx, g, members); errors.Is(ctx.Err(), context.Canceled) {
		return nil, false, ctx.Err()
	}
	r.surround(ctx, g)
	g.judgeVMs()
	g.judge()
	return g, false, nil
}

// sameGroup returns the picture if it is of this very group, and not of an earlier one with its name.
func sameGroup(picture *Group, manager *computepb.InstanceGroupManager) *Group {
	if picture == nil || picture.Manager.GetId() != manager.GetId() {
		return nil
	}
	return picture
}

// follow starts the next picture of a group as a copy of the one before, which may be nil.
func follow(before *Group, link plan.Link, manager *computepb.InstanceGroupManager, at time.Time) *Group {
	g := &Group{Link: link}
	if sameGroup(before, manager) != nil {
		*g = *before
	}
	if !proto.Equal(g.Manager, manager) {
		g.Manager, g.ChangedAt = manager, at
	}
	g.ReadAt = at
	if g.Stable() {
		g.StableAt, g.UnstableAt = at, time.Time{}
	} else if g.UnstableAt.IsZero() {
		g.UnstableAt = at
	}
	return g
}
