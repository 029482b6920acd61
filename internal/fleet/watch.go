package fleet

import (
	"context"
	"slices"
	"sync"
	"time"

	"drover/internal/parallel"
)

// These set how often the watcher reads.
const (
	// viewedPace is for a group that is on somebody's screen.
	viewedPace = 1500 * time.Millisecond
	// listPace is for each page of a project's list while somebody looks at the fleet, and idlePace for the list otherwise.
	listPace = 5 * time.Second
	idlePace = time.Minute
	// pollPace is for a group whose health shows only in a read of its VMs.
	pollPace = time.Minute
	// viewerMemory is how long the fleet counts as looked at after a request.
	viewerMemory = 2 * time.Minute
	// longStuck is how long a group in trouble must stay the same before even its viewers get a slower pace.
	longStuck = 5 * time.Minute
)

// watch starts each of a project's reads when it is due and can be afforded.
func (f *Fleet) watch(ctx context.Context, p *project) {
	var reads sync.WaitGroup
	defer reads.Wait()
	for {
		f.mu.Lock()
		next := min(f.startList(ctx, p, &reads), f.startSurvey(ctx, p, &reads), f.startProbes(ctx, p, &reads), f.startReads(ctx, p, &reads))
		f.mu.Unlock()
		select {
		case <-ctx.Done():
			return
		case <-p.wake:
		case <-time.After(next):
		}
	}
}

// hasViewers reports whether anybody is following the fleet as a whole.
func (f *Fleet) hasViewers() bool { return len(f.viewers) > 0 || time.Since(f.viewedAt) < viewerMemory }

func (p *project) listPace(hasViewers bool) time.Duration {
	pace := time.Duration(max(p.pages, 1)) * listPace
	if !hasViewers {
		return max(pace, idlePace)
	}
	return pace
}

// startList lists the project if that is due, and returns how long to wait before asking again.
func (f *Fleet) startList(ctx context.Context, p *project, reads *sync.WaitGroup) time.Duration {
	if p.listing {
		return idlePace
	}
	due := later(p.status.ReadAt.Add(p.listPace(f.hasViewers())), later(p.retry.until, p.budget.heldUntil))
	if wait := time.Until(due); wait > 0 {
		return wait
	}
	p.listing = true
	reads.Go(func() { f.list(ctx, p) })
	return idlePace
}

// startReads reads the groups that are due, the longest overdue first, and returns how long to wait before asking again.
func (f *Fleet) startReads(ctx context.Context, p *project, reads *sync.WaitGroup) time.Duration {
	type dueEntry struct {
		*entry
		due time.Time
	}
	var overdue []dueEntry
	next, now, hasViewers := idlePace, time.Now(), f.hasViewers()
	for _, e := range p.groups {
		due, wanted := e.due(hasViewers)
		if wanted && len(e.viewers) == 0 {
			due = later(due, p.followed[e.link].at.Add(followLife))
		}
		if wanted && due.After(now) {
			next = min(next, due.Sub(now))
		} else if wanted {
			overdue = append(overdue, dueEntry{e, due})
		}
	}
	slices.SortFunc(overdue, func(a, b dueEntry) int { return a.due.Compare(b.due) })
	for _, t := range overdue {
		who := forWatcher
		if len(t.viewers) > 0 {
			who = forViewer
		}
		if delay := p.budget.delay(who); delay > 0 {
			next = min(next, delay)
			continue
		}
		wait := f.startRead(ctx, p, t.entry, who, readOptions{})
		reads.Go(func() { _ = f.survive(func() { _, _ = wait() }) }) // the entry keeps the result
	}
	return next
}

// due returns when the watcher should read the group's VMs, if at all.
func (e *entry) due(hasViewers bool) (due time.Time, wanted bool) {
	g, viewed := e.latest, len(e.viewers) > 0
	switch {
	case e.pending != nil:
		return due, false
	case g == nil:
		wanted = viewed
	case viewed && (e.changesRead != e.changes || e.needsRead || !g.viewed):
		wanted = true
	case viewed:
		due, wanted = g.VMsReadAt.Add(g.viewedPace()), true
	case e.needsRead || e.changesRead != e.changes || e.suspect():
		// The job that changed the group is about to read it.
		due, wanted = g.VMsReadAt.Add(listPace), true
	case g.State == Changing || g.State == Troubled:
		// The longer a group has stayed as it is, the less a read is likely to show.
		pace := min(max(g.ReadAt.Sub(g.ChangedAt)/4, listPace), 2*time.Minute)
		if !hasViewers {
			pace = min(2*pace, 2*time.Minute)
		}
		if e.polled(g) {
			pace = min(pace, pollPace)
		}
		due, wanted = g.VMsReadAt.Add(pace), true
	case e.polled(g):
		due, wanted = g.VMsReadAt.Add(pollPace), true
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

// survive keeps a panic in one of the watcher's tasks from ending the server. The task must release the lock by defer.
func (f *Fleet) survive(task func()) error {
	return parallel.Survive(f.log, func() error { task(); return nil })
}
