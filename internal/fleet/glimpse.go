package fleet

import (
	"context"
	"maps"
	"time"

	"drover/internal/gcp"
	"drover/internal/plan"
)

// Single VMs, node pools and templates have no watcher. A look starts a reading if the last is too old, and all who look
// meanwhile share it. So they cost nothing while nobody looks, and no more for many viewers than for one.

const (
	// glimpseLife is how long a reading is kept after the last look at it.
	glimpseLife = 10 * time.Minute
	// glimpseTimeout bounds a reading, which may be a list of many pages.
	glimpseTimeout = 2 * time.Minute
)

// Status is the last reading of something that is read only while somebody looks. It is shared, so nobody may change it.
type Status[T any] struct {
	// Value is the zero T, and ReadAt the zero time, if it has never been read or is gone. Err then says which.
	Value  T
	ReadAt time.Time
	// Err is why the last reading failed.
	Err error
}

// glimpse is all that is kept about one such thing.
type glimpse[T any] struct {
	Status[T]
	lookedAt time.Time
	// changes is what the project's count stood at when the reading began, and pages how many pages it had.
	changes, pages int
	retry          backoff
	// flight is closed when the reading under way has landed. It is nil if there is none.
	flight chan struct{}
}

// cost is what a reading took.
type cost struct{ calls, pages int }

// glimpses are the readings of one kind. The link of a list has only a project.
type glimpses[T any] struct {
	pace time.Duration
	read func(context.Context, plan.Link) (T, cost, error)
	kept map[plan.Link]*glimpse[T]
}

func newGlimpses[T any](pace time.Duration, read func(context.Context, plan.Link) (T, cost, error)) *glimpses[T] {
	return &glimpses[T]{pace: pace, read: read, kept: map[plan.Link]*glimpse[T]{}}
}

// look returns the best that can be said of something just now. It does not keep a person waiting for long.
func (all *glimpses[T]) look(ctx context.Context, f *Fleet, link plan.Link) Status[T] {
	if !f.Watches(link.Project) {
		return Status[T]{Err: &gcp.Error{Class: gcp.NotFound, Message: "This server does not work in project " + link.Project + "."}}
	}
	f.mu.Lock()
	p, g := f.project(link.Project), all.glimpse(link)
	if g.flight == nil && all.due(p, g) {
		g.flight = make(chan struct{})
		// Others wait for this reading, so it goes on even if this browser leaves.
		go all.fly(context.WithoutCancel(ctx), f, g, link, p.changes)
	}
	flight, wait := g.flight, patience
	if g.ReadAt.IsZero() {
		wait = longPatience
	}
	f.mu.Unlock()

	if flight != nil {
		select {
		case <-flight:
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	seen := g.Status
	switch {
	case seen.Err != nil:
	case time.Now().Before(p.budget.heldUntil):
		seen.Err = errHeld
	case g.flight != nil && time.Since(g.ReadAt) > readTimeout+time.Duration(g.pages)*all.pace, g.ReadAt.IsZero():
		seen.Err = errUnanswered
	}
	return seen
}

func (all *glimpses[T]) glimpse(link plan.Link) *glimpse[T] {
	if all.kept[link] == nil {
		maps.DeleteFunc(all.kept, func(_ plan.Link, g *glimpse[T]) bool { return time.Since(g.lookedAt) > glimpseLife })
		all.kept[link] = &glimpse[T]{}
	}
	all.kept[link].lookedAt = time.Now()
	return all.kept[link]
}

// due spaces the readings of a long list by its pages. After a job's change it reads sooner, and a short one at once.
func (all *glimpses[T]) due(p *project, g *glimpse[T]) bool {
	now, changed := time.Now(), g.changes != p.changes
	switch {
	case now.Before(p.budget.heldUntil), now.Before(g.retry.until) && !changed:
		return false
	case g.ReadAt.IsZero():
		return true
	case p.budget.delay(forViewer) > 0:
		return false
	case changed:
		return now.Sub(g.ReadAt) >= time.Duration(g.pages-1)*all.pace/5
	default:
		return now.Sub(g.ReadAt) >= time.Duration(g.pages)*all.pace
	}
}

func (all *glimpses[T]) fly(ctx context.Context, f *Fleet, g *glimpse[T], link plan.Link, changes int) {
	ctx, cancel := context.WithTimeout(ctx, glimpseTimeout)
	defer cancel()
	began := time.Now()
	value, spent, err := all.read(ctx, link)

	f.mu.Lock()
	defer f.mu.Unlock()
	close(g.flight)
	g.flight, g.changes = nil, changes
	budget := &f.project(link.Project).budget
	budget.charge(forViewer, max(spent.calls, spent.pages))
	budget.heed(err)
	if err == nil {
		g.Status, g.pages, g.retry = Status[T]{Value: value, ReadAt: began}, max(spent.pages, 1), backoff{}
		return
	}
	g.Err = err
	g.retry.fail()
	// Invalid is Google's word for a name or place that cannot exist.
	if class := gcp.ClassOf(err); link.Name != "" && (class == gcp.NotFound || class == gcp.Invalid) {
		g.Status, g.retry.pause = Status[T]{Err: errGone(link)}, 0
	}
}
