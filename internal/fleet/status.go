package fleet

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"drover/internal/gcp"
	"drover/internal/plan"
)

// A person waits for Google for up to refreshWait when there is an older reading to show, and firstWait when there is none.
const (
	refreshWait = 2 * time.Second
	firstWait   = 10 * time.Second
)

// Overview is every group of every configured project. It is shared, so nobody may change it.
type Overview struct {
	// Groups are in order of urgency, and then of name. Few of them are Detailed.
	Groups   []*Group
	Projects []ProjectStatus
}

// ByLink indexes the overview's groups.
func (o *Overview) ByLink() map[plan.Link]*Group {
	groups := make(map[plan.Link]*Group, len(o.Groups))
	for _, g := range o.Groups {
		groups[g.Link] = g
	}
	return groups
}

// Project returns how the last list of a project's groups went.
func (o *Overview) Project(id string) ProjectStatus {
	for _, status := range o.Projects {
		if status.Project == id {
			return status
		}
	}
	return ProjectStatus{Project: id}
}

// ProjectStatus says how the last list of a project's groups went.
type ProjectStatus struct {
	Project string
	// ReadAt is when the last list that worked began. It is zero before the first.
	ReadAt time.Time
	// StaleAt is when that list stops counting as fresh.
	StaleAt time.Time
	// Err is why the last list failed.
	Err error
	// Unreachable names the zones and regions that the last list left out. Their groups keep their older readings.
	Unreachable []string
	// UnreadSince says, of each of those by its name, since when no list has had it. Under "" it says since when every list has failed.
	UnreadSince map[string]time.Time
}

// unread returns UnreadSince for a list that has not read some places.
func (s ProjectStatus) unread(places []string, at time.Time) map[string]time.Time {
	since := map[string]time.Time{}
	for _, place := range places {
		since[plan.ShortName(place)] = cmp.Or(s.UnreadSince[plan.ShortName(place)], at)
	}
	return since
}

// LeftOut reports whether the last list left out a zone or a region.
func (s ProjectStatus) LeftOut(location string) bool { return leftOut(s.Unreachable, location) }

func leftOut(unreachable []string, location string) bool {
	return slices.ContainsFunc(unreachable, func(scope string) bool { return plan.ShortName(scope) == location })
}

// Overview returns the reading of the whole fleet. If the watcher has been idling, it waits a moment for a new list.
func (f *Fleet) Overview(ctx context.Context) *Overview {
	f.mu.Lock()
	defer f.mu.Unlock()
	if wait := f.noteViewer(); wait > 0 {
		ctx, cancel := context.WithTimeout(ctx, wait)
		defer cancel()
		changed, _ := f.subscribe(f.viewers)
		defer delete(f.viewers, changed)
		for ctx.Err() == nil && f.noteViewer() > 0 {
			f.mu.Unlock()
			select {
			case <-changed:
			case <-ctx.Done():
			}
			f.mu.Lock()
		}
	}
	return f.currentOverview()
}

// noteViewer records that somebody is viewing the fleet, and returns how long they should wait for lists that are overdue.
func (f *Fleet) noteViewer() (wait time.Duration) {
	idle := !f.hasViewers()
	f.viewedAt = time.Now()
	for _, id := range f.watched {
		p := f.projects[id]
		if idle {
			p.wake.send()
		}
		if p.status.Err != nil || p.budget.held() {
			continue
		}
		age := time.Since(p.status.ReadAt)
		firstSurvey := p.surveyedAt.IsZero() && age < refreshWait // until it ends, every group is Unchecked
		if p.status.ReadAt.IsZero() {
			wait = firstWait
		} else if age > 2*p.listPace(true) || firstSurvey {
			wait = max(wait, refreshWait)
		}
	}
	return wait
}

// LastOverview returns the Overview as it stands. It does not count as a viewer, so the watcher keeps its pace.
func (f *Fleet) LastOverview() *Overview {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.currentOverview()
}

// currentOverview builds the overview anew only after a change.
func (f *Fleet) currentOverview() *Overview {
	if f.overview != nil {
		return f.overview
	}
	overview := &Overview{}
	for _, id := range f.watched {
		p := f.projects[id]
		overview.Projects = append(overview.Projects, p.status)
		for _, e := range p.groups {
			if e.latest != nil {
				overview.Groups = append(overview.Groups, e.latest)
			}
		}
	}
	slices.SortFunc(overview.Groups, func(a, b *Group) int {
		return cmp.Or(slices.Index(States, a.State)-slices.Index(States, b.State), cmp.Compare(a.Link.Name, b.Link.Name),
			cmp.Compare(a.Link.Project, b.Link.Project), cmp.Compare(a.Link.Location, b.Link.Location))
	})
	f.overview = overview
	return overview
}

// WatchAll tells of every change to the Overview, until stop is called.
func (f *Fleet) WatchAll() (changed <-chan struct{}, stop func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.noteViewer()
	return f.subscribe(f.viewers)
}

// Watch tells of every new reading of a group, and has it read often, until stop is called. The group need not exist yet.
func (f *Fleet) Watch(group plan.Link) (changed <-chan struct{}, stop func()) {
	if !f.Watches(group.Project) {
		return nil, func() {}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	p := f.project(group.Project)
	p.wake.send()
	return f.subscribe(p.entry(group).viewers)
}

// Watches reports whether a project is one of those configured.
func (f *Fleet) Watches(project string) bool { return slices.Contains(f.watched, project) }

// GroupStatus is the latest reading of a group, with the error of a later one that failed.
type GroupStatus struct {
	// Group is nil if the group is gone or has never been read, and Err then says which.
	Group *Group
	// Err is why the last read failed. With it, Group is the last reading, which may lack the VMs.
	Err error
}

// GroupStatus returns a reading of a group with its VMs and surroundings. It reads the group if the reading is old and the
// budget allows, but does not keep a person waiting for long.
func (f *Fleet) GroupStatus(ctx context.Context, group plan.Link) GroupStatus {
	if !f.Watches(group.Project) {
		return GroupStatus{Err: errGone(group)}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	p := f.project(group.Project)
	e := p.entry(group)
	if !f.isFresh(e) {
		f.refresh(ctx, p, e)
	}
	status := GroupStatus{Group: e.latest, Err: e.err}
	if status.Group == nil && gcp.ClassOf(status.Err) == gcp.Invalid { // Google's word for a name or place that cannot exist
		status.Err = errGone(group)
	}
	if status.Err == nil && p.budget.held() {
		status.Err = errHeld
	}
	if status.Err == nil && (status.Group == nil || status.Group.stale()) {
		status.Err = errUnanswered
	}
	return status
}

// isFresh reports whether a page can show the group's latest reading as it is. While the group has viewers, keeping
// it fresh is the watcher's work.
func (f *Fleet) isFresh(e *entry) bool {
	if e.latest == nil || !e.latest.viewed {
		return false
	}
	age, watched := time.Since(e.latest.VMsReadAt), f.running && len(e.viewers) > 0
	return watched && age < longestGap || e.changesRead == e.changes && age < viewedPace
}

// refresh waits a short while for a read of the group, which it starts if it must and may. The caller holds the lock,
// which is released during the wait.
func (f *Fleet) refresh(ctx context.Context, p *project, e *entry) {
	timeout := refreshWait
	if e.latest == nil || !e.latest.Detailed() {
		timeout = firstWait
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	var wait func() (*Group, error)
	throttled := time.Now().Before(e.retry.until) || e.latest != nil && p.budget.delay(forViewer) > 0
	switch {
	case !throttled && (e.pending == nil || !e.pending.viewed):
		wait = f.startRead(ctx, p, e, forViewer, readOptions{})
	case e.pending != nil:
		call := e.pending.join()
		wait = func() (*Group, error) { return call.Wait(ctx) }
	default:
		return
	}
	f.mu.Unlock()
	defer f.mu.Lock()
	_, _ = wait() // the entry keeps the result
}

var (
	errHeld       = &gcp.Error{Class: gcp.RateLimited, Message: "Drover is waiting for Google's rate limit to refill"}
	errUnanswered = &gcp.Error{Class: gcp.Unreachable, Message: "Google has not answered yet"}
)

func errGone(link plan.Link) error {
	return &gcp.Error{Class: gcp.NotFound, Status: http.StatusNotFound,
		Message: "There is no " + link.Label() + " in " + link.Project + ", " + cmp.Or(link.Location, "global") + "."}
}

// Serial returns up to the last limit bytes of a VM's serial console.
func (f *Fleet) Serial(ctx context.Context, vm plan.Link, limit int64) (string, error) {
	f.mu.Lock()
	f.project(vm.Project).budget.charge(forViewer, 1)
	f.mu.Unlock()
	return f.cloud.SerialOutput(ctx, vm, limit)
}
