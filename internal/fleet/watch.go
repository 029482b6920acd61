package fleet

import (
	"context"
	"slices"
	"sync"
	"time"
)

// The watcher's paces.
const (
	// viewedPace is for a group that is on somebody's screen.
	viewedPace = 1500 * time.Millisecond
	// listPace is for each page of a project's list while somebody looks at the fleet, and idlePace for the list otherwise.
	listPace = 5 * time.Second
	idlePace = time.Minute
	// attention is how long the fleet counts as looked at after a request.
	attention = 2 * time.Minute
	// longStuck is how long a group in trouble must stay the same before even its viewers get a slower pace.
	longStuck = 5 * time.Minute
)

// watch starts each of a project's readings when it is due and can be afforded.
func (f *Fleet) watch(ctx context.Context, p *project) {
	var readings sync.WaitGroup
	defer readings.Wait()
	for {
		f.mu.Lock()
		next := min(f.startList(ctx, p, &readings), f.startReads(ctx, p, &readings))
		f.mu.Unlock()
		select {
		case <-ctx.Done():
			return
		case <-p.wake:
		case <-time.After(next):
		}
	}
}

// attended reports whether anybody is following the fleet as a whole.
func (f *Fleet) attended() bool { return len(f.viewers) > 0 || time.Since(f.lookedAt) < attention }

func (p *project) listPace(attended bool) time.Duration {
	pace := time.Duration(max(p.pages, 1)) * listPace
	if !attended {
		return max(pace, idlePace)
	}
	return pace
}

// startList lists the project if that is due, and returns how long to wait before asking again.
func (f *Fleet) startList(ctx context.Context, p *project, readings *sync.WaitGroup) time.Duration {
	if p.listing {
		return idlePace
	}
	due := later(p.sight.ReadAt.Add(p.listPace(f.attended())), later(p.retry.until, p.budget.heldUntil))
	if wait := time.Until(due); wait > 0 {
		return wait
	}
	p.listing = true
	readings.Go(func() { f.list(ctx, p) })
	return idlePace
}

// startReads reads the groups that are due, the longest overdue first, and returns how long to wait before asking again.
func (f *Fleet) startReads(ctx context.Context, p *project, readings *sync.WaitGroup) time.Duration {
	type turn struct {
		*entry
		due time.Time
	}
	var overdue []turn
	next, now, attended := idlePace, time.Now(), f.attended()
	for _, e := range p.groups {
		if due, wanted := e.due(attended); wanted && due.After(now) {
			next = min(next, due.Sub(now))
		} else if wanted {
			overdue = append(overdue, turn{e, due})
		}
	}
	slices.SortFunc(overdue, func(a, b turn) int { return a.due.Compare(b.due) })
	for _, t := range overdue {
		who := forNobody
		if len(t.viewers) > 0 {
			who = forViewer
		}
		if delay := p.budget.delay(who); delay > 0 {
			next = min(next, delay)
			continue
		}
		fl := p.launch(t.entry, who)
		readings.Go(func() { f.fly(ctx, p, t.entry, fl) })
	}
	return next
}

// due returns when the watcher should read the group's VMs, if at all.
func (e *entry) due(attended bool) (due time.Time, wanted bool) {
	g, viewed := e.picture, len(e.viewers) > 0
	switch {
	case e.flight != nil:
		return due, false
	case g == nil:
		wanted = viewed
	case viewed && (e.seen != e.changes || e.doubted || !g.viewed):
		wanted = true
	case viewed:
		due, wanted = g.VMsReadAt.Add(g.viewedPace()), true
	case e.doubted || e.seen != e.changes:
		// The job that changed the group is about to read it.
		due, wanted = g.VMsReadAt.Add(listPace), true
	case !g.Stable() || g.State == Troubled:
		// The longer a group has stayed as it is, the less a reading is likely to show.
		pace := min(max(g.ReadAt.Sub(g.ChangedAt)/4, listPace), 2*time.Minute)
		if !attended {
			pace = min(6*pace, 5*time.Minute)
		}
		due, wanted = g.VMsReadAt.Add(pace), true
	}
	return later(due, e.retry.until), wanted
}

// viewedPace is slower for a group that is large or has long been stuck.
func (g *Group) viewedPace() time.Duration {
	pace := viewedPace * time.Duration(1+len(g.VMs)/1001)
	if g.State == Troubled && g.ReadAt.Sub(g.ChangedAt) > longStuck {
		return 4 * pace
	}
	return pace
}
