package fleet

import (
	"context"
	"maps"
	"time"

	"drover/internal/gcp"
	"drover/internal/inflight"
	"drover/internal/plan"
)

const (
	// cacheLife is how long a reading is kept after it was last asked for.
	cacheLife = 10 * time.Minute
	// cacheTimeout bounds a read, which may be a list of many pages.
	cacheTimeout = 2 * time.Minute
)

// Status is the latest reading of something that has no watcher. It is shared, so nobody may change it.
type Status[T any] struct {
	// Value is the zero T, and ReadAt the zero time, if it has never been read or is gone. Err then says which.
	Value  T
	ReadAt time.Time
	// StaleAt is when the reading stops counting as fresh.
	StaleAt time.Time
	// Err is why the last read failed, or says that the reading is stale.
	Err error
}

// readCache holds the readings of a kind that has no watcher. A request starts a read if the last one is too old, and
// all who ask meanwhile share it. So the kind costs nothing with no viewers, and no more for many than for one.
type readCache[T any] struct {
	pace time.Duration
	read func(context.Context, plan.Link) (T, cost, error)
	// entries are guarded by the fleet's lock. The link of a list has only a project.
	entries map[plan.Link]*cachedRead[T]
}

// cachedRead is all that is kept about one resource or list.
type cachedRead[T any] struct {
	Status[T]
	viewedAt time.Time
	// changes is what the project's count stood at when the read began, and pages is how many pages it had.
	changes, pages int
	retry          backoff
	pending        bool
	reads          inflight.Group[T]
}

// cost is what a read took.
type cost struct{ calls, pages int }

func newReadCache[T any](pace time.Duration, read func(context.Context, plan.Link) (T, cost, error)) *readCache[T] {
	return &readCache[T]{pace: pace, read: read, entries: map[plan.Link]*cachedRead[T]{}}
}

// get returns the latest reading of a link. If a newer one is due, it waits a short while for that.
func (c *readCache[T]) get(ctx context.Context, f *Fleet, link plan.Link) Status[T] {
	if !f.Watches(link.Project) {
		return Status[T]{Err: &gcp.Error{Class: gcp.NotFound, Message: "This server does not work in project " + link.Project + "."}}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	p, e := f.project(link.Project), c.entry(link)
	if e.pending || c.due(p, e) {
		c.refresh(ctx, f, e, link)
	}
	status := e.Status
	if status.Err == nil && p.budget.held() {
		status.Err = errHeld
	}
	if status.Err == nil && time.Now().After(status.StaleAt) {
		status.Err = errUnanswered
	}
	return status
}

func (c *readCache[T]) entry(link plan.Link) *cachedRead[T] {
	if c.entries[link] == nil {
		maps.DeleteFunc(c.entries, func(_ plan.Link, e *cachedRead[T]) bool { return time.Since(e.viewedAt) > cacheLife })
		c.entries[link] = &cachedRead[T]{}
	}
	c.entries[link].viewedAt = time.Now()
	return c.entries[link]
}

// due spaces the reads of a long list by its pages. After a job's change it is read sooner, and a short one at once.
func (c *readCache[T]) due(p *project, e *cachedRead[T]) bool {
	changed := e.changes != p.changes
	switch {
	case p.budget.held(), time.Now().Before(e.retry.until) && !changed:
		return false
	case e.ReadAt.IsZero():
		return true
	case p.budget.delay(forViewer) > 0:
		return false
	case changed:
		return time.Since(e.ReadAt) >= time.Duration(e.pages-1)*c.pace/5
	default:
		return time.Since(e.ReadAt) >= time.Duration(e.pages)*c.pace
	}
}

// refresh starts or joins a read, and waits a short while for it. The caller holds the lock, which is released during
// the wait. The read goes on if the caller leaves, since others may be waiting for it.
func (c *readCache[T]) refresh(ctx context.Context, f *Fleet, e *cachedRead[T], link plan.Link) {
	changes := f.project(link.Project).changes
	if !e.pending {
		e.reads.Forget(link.Name) // a read that has stored its result may not have returned yet
	}
	e.pending = true
	call := e.reads.Join(link.Name, func() (T, error) { return c.readAndStore(context.WithoutCancel(ctx), f, e, link, changes) })
	timeout := refreshWait
	if e.ReadAt.IsZero() {
		timeout = firstWait
	}
	f.mu.Unlock()
	defer f.mu.Lock()
	waiting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	_, _ = call.Wait(waiting) // the entry keeps the result
}

func (c *readCache[T]) readAndStore(ctx context.Context, f *Fleet, e *cachedRead[T], link plan.Link, changes int) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, cacheTimeout)
	defer cancel()
	began := time.Now()
	value, spent, err := c.read(ctx, link)

	f.mu.Lock()
	defer f.mu.Unlock()
	e.pending, e.changes = false, changes
	budget := &f.project(link.Project).budget
	budget.charge(forViewer, max(spent.calls, spent.pages))
	budget.holdIfRateLimited(err)
	if err == nil {
		e.Status, e.pages, e.retry = Status[T]{Value: value, ReadAt: began}, max(spent.pages, 1), backoff{}
		e.StaleAt = staleAfter(time.Duration(e.pages) * c.pace)
		return value, nil
	}
	e.Err = err
	e.retry.fail()
	// Invalid is Google's word for a name or place that cannot exist.
	if class := gcp.ClassOf(err); link.Name != "" && (class == gcp.NotFound || class == gcp.Invalid) {
		e.Status, e.retry.pause = Status[T]{Err: errGone(link)}, 0
	}
	return value, err
}
