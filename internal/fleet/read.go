package fleet

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/gcp"
	"drover/internal/inflight"
	"drover/internal/parallel"
	"drover/internal/plan"
)

const (
	// readTimeout bounds one read of a group.
	readTimeout = 30 * time.Second
	// coreCalls is what every read costs: the group and its VMs.
	coreCalls = 2
)

// groupRead is one read of a group, which all who want it wait for.
type groupRead struct {
	fleet *Fleet
	who   priority
	began time.Time
	// changes and before are the entry's count of changes and its reading when the read began.
	changes int
	before  *Group
	pricing *plan.Facts
	// viewed asks for the group's surroundings too. renew asks to read again those of them that a job can change.
	viewed, renew bool
	// suspect asks for what could explain a sign of trouble, and hooked for the check hook's word.
	suspect, hooked bool
	readOptions
	// join returns a share in the read. It needs the fleet's lock, and is only for the entry's pending read.
	join func() inflight.Call[*Group]

	// calls counts the calls beyond coreCalls.
	calls atomic.Int32
	parts parallel.WaitGroup
	// abandoned is set if the caller who started the read gave up, so that its error says nothing about Google.
	abandoned bool
}

// readOptions are those of Follow.
type readOptions struct{ crowded, withErrors bool }

// Read returns a reading, VMs included, that began at or after notBefore and after the last call of Changed.
// It is for jobs and previews, and it works without Run. The error is gcp's, or ctx's.
func (f *Fleet) Read(ctx context.Context, group plan.Link, notBefore time.Time) (*Group, error) {
	return f.readForJob(ctx, group, notBefore, readOptions{})
}

func (f *Fleet) readForJob(ctx context.Context, group plan.Link, notBefore time.Time, options readOptions) (*Group, error) {
	for {
		f.mu.Lock()
		p := f.project(group.Project)
		e := p.entry(group)
		if g := e.latest; g != nil && g.Detailed() && e.changesRead == e.changes && !g.VMsReadAt.Before(notBefore) {
			f.mu.Unlock()
			return g, nil
		}
		r := e.pending
		if r == nil || r.changes != e.changes || r.began.Before(notBefore) {
			wait := f.startRead(ctx, p, e, forJob, options)
			f.mu.Unlock()
			return wait()
		}
		call := r.join()
		f.mu.Unlock()
		g, err := call.Wait(ctx)
		if ctx.Err() != nil || !r.abandoned {
			return g, err
		}
	}
}

// startRead starts a read of the group, which stops when ctx ends. The caller holds the lock, and must call wait after
// releasing it.
func (f *Fleet) startRead(ctx context.Context, p *project, e *entry, who priority, options readOptions) (wait func() (*Group, error)) {
	if who == forViewer {
		ctx = gcp.InForeground(ctx)
	}
	p.budget.charge(who, coreCalls)
	r := &groupRead{
		fleet: f, who: who, began: time.Now(), changes: e.changes, before: e.latest, pricing: f.pricing,
		viewed: who == forViewer || len(e.viewers) > 0, renew: e.changesRead != e.changes,
		suspect: e.suspect(), hooked: e.hooked, readOptions: options,
	}
	r.join = func() inflight.Call[*Group] {
		return e.reads.Join(e.link.Name, func() (*Group, error) { return f.readAndPublish(ctx, p, e, r) })
	}
	e.reads.Forget(e.link.Name)
	e.pending = r
	call := r.join()
	// A read that runs out of time may still publish what it has, so its owner waits to the end.
	return func() (*Group, error) { return call.Wait(context.WithoutCancel(ctx)) }
}

// readAndPublish reads the group, and publishes what it finds unless a later read has got there first.
func (f *Fleet) readAndPublish(ctx context.Context, p *project, e *entry, r *groupRead) (*Group, error) {
	var g *Group
	var gone bool
	err := parallel.Survive(f.log, func() (err error) {
		g, gone, err = r.read(ctx, e.link)
		return err
	})

	f.mu.Lock()
	defer f.mu.Unlock()
	defer p.wake.send()
	r.abandoned = err != nil && ctx.Err() != nil
	if e.pending == r {
		e.pending = nil
	}
	p.budget.charge(r.who, int(r.calls.Load()))
	p.budget.holdIfRateLimited(err)
	if g != nil {
		if g.Template == nil {
			g.Shape = p.shapes[g.Newest().Template]
		}
		g.pricing = f.pricing
		g.estimate()
	}
	if r.abandoned || r.began.Before(e.knownAt) || r.changes < e.changesRead {
		return g, err
	}
	e.err = err
	if err == nil {
		e.changesRead, e.needsRead, e.retry = r.changes, false, backoff{}
		if r.suspect && !e.suspectedAt.After(r.began) {
			e.suspectedAt = time.Time{}
		}
		e.hooked = e.hooked || g.hook != nil
		f.publish(e, g, r.began)
		return g, nil
	}
	e.retry.fail()
	if gone {
		f.publish(e, nil, r.began)
	}
	e.viewers.notify()
	return nil, err
}

// read makes a new reading. Gone is set when the group itself was not found.
func (r *groupRead) read(ctx context.Context, link plan.Link) (g *Group, gone bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()

	var manager *computepb.InstanceGroupManager
	var members []*computepb.ManagedInstance
	var groupErr, membersErr error
	var reads parallel.WaitGroup
	reads.Go(func() { manager, groupErr = r.readManager(ctx, link) })
	reads.Go(func() { members, membersErr = r.fleet.cloud.ManagedInstances(ctx, link) })
	reads.Wait()
	if err := cmp.Or(groupErr, membersErr); err != nil {
		return nil, gcp.ClassOf(groupErr) == gcp.NotFound, err
	}
	if manager.GetListManagedInstancesResults() == "PAGINATED" {
		r.calls.Add(int32(pages(len(members)) - 1))
	}

	g = nextReading(r.before, link, manager, r.began)
	g.VMsReadAt, g.pricing = r.began, r.pricing
	g.setVMs(members, sameGroup(r.before, manager))
	r.readSources(ctx, g, members)
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil, false, ctx.Err()
	}
	r.readSurroundings(gcp.InForeground(ctx), g)
	g.judgeVMs()
	g.trackVMs()
	g.Unchecked = slices.ContainsFunc(g.sources, unreadable)
	g.judge()
	return g, false, nil
}

func (r *groupRead) readManager(ctx context.Context, link plan.Link) (*computepb.InstanceGroupManager, error) {
	if r.crowded {
		if manager := r.fleet.listedManager(ctx, link); manager != nil {
			return manager, nil
		}
	}
	return r.fleet.cloud.Group(ctx, link)
}

// sameGroup returns the reading if it is of this very group, and not of an earlier one with its name.
func sameGroup(reading *Group, manager *computepb.InstanceGroupManager) *Group {
	if reading == nil || reading.Manager.GetId() != manager.GetId() {
		return nil
	}
	return reading
}

// nextReading starts a reading of a group as a copy of the one before, which may be nil.
func nextReading(before *Group, link plan.Link, manager *computepb.InstanceGroupManager, at time.Time) *Group {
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
