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

// patience is how long a person is kept waiting for Google when there is an older picture to show, and longPatience when
// there is none.
const (
	patience     = 2 * time.Second
	longPatience = 10 * time.Second
)

// Overview is every group of every configured project. It is shared, so nobody may change it.
type Overview struct {
	// Groups are in order of urgency, and then of name. Few of them are Detailed.
	Groups   []*Group
	Projects []ProjectStatus
}

// ProjectStatus says how well a project can be seen.
type ProjectStatus struct {
	Project string
	// ReadAt is when the last list that worked began. It is zero before the first.
	ReadAt time.Time
	// Err is why the last list failed, and RetryAt is when the next is due.
	Err     error
	RetryAt time.Time
	// Unreachable names the zones and regions that the last list left out. Their groups keep their older pictures.
	Unreachable []string
}

// Overview returns the picture of the whole fleet. If the watcher has been idling, it waits a moment for a new list.
func (f *Fleet) Overview(ctx context.Context) *Overview {
	f.mu.Lock()
	defer f.mu.Unlock()
	if wait := f.attend(); wait > 0 {
		changed, deadline := f.viewers.join(), time.After(wait)
		defer delete(f.viewers, changed)
		for waiting := true; waiting; {
			f.mu.Unlock()
			select {
			case <-changed:
			case <-deadline:
				waiting = false
			case <-ctx.Done():
				waiting = false
			}
			f.mu.Lock()
			waiting = waiting && f.attend() > 0
		}
	}
	if f.overview == nil {
		f.overview = f.survey()
	}
	return f.overview
}

// attend notes that somebody is looking, and returns how long they should wait for lists that are overdue.
func (f *Fleet) attend() (wait time.Duration) {
	idle := !f.attended()
	f.lookedAt = time.Now()
	for _, id := range f.watched {
		p := f.projects[id]
		if idle {
			p.wake.send()
		}
		switch age := time.Since(p.sight.ReadAt); {
		case p.sight.Err != nil || time.Now().Before(p.budget.heldUntil):
		case p.sight.ReadAt.IsZero():
			wait = longPatience
		case age > 2*p.listPace(true):
			wait = max(wait, patience)
		}
	}
	return wait
}

func (f *Fleet) survey() *Overview {
	overview := &Overview{}
	for _, id := range f.watched {
		p := f.projects[id]
		overview.Projects = append(overview.Projects, p.sight)
		for _, e := range p.groups {
			if e.picture != nil {
				overview.Groups = append(overview.Groups, e.picture)
			}
		}
	}
	slices.SortFunc(overview.Groups, func(a, b *Group) int {
		return cmp.Or(slices.Index(States, a.State)-slices.Index(States, b.State), cmp.Compare(a.Link.Name, b.Link.Name),
			cmp.Compare(a.Link.Project, b.Link.Project), cmp.Compare(a.Link.Location, b.Link.Location))
	})
	return overview
}

// WatchAll tells of every change to the Overview, until stop is called.
func (f *Fleet) WatchAll() (changed <-chan struct{}, stop func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.attend()
	s := f.viewers.join()
	return s, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.viewers, s)
	}
}

// Watch tells of every new picture of a group, and has it read often, until stop is called. The group need not exist yet.
func (f *Fleet) Watch(group plan.Link) (changed <-chan struct{}, stop func()) {
	if !f.Watches(group.Project) {
		return nil, func() {}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	p := f.project(group.Project)
	e := p.entry(group)
	s := e.viewers.join()
	p.wake.send()
	return s, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(e.viewers, s)
	}
}

// Watches reports whether a project is one of those configured.
func (f *Fleet) Watches(project string) bool { return slices.Contains(f.watched, project) }

// GroupStatus is the latest reading of a group, with the error of a later one that failed.
type GroupStatus struct {
	// Group is nil if the group is gone or has never been read, and Err then says which.
	Group *Group
	// Err is why the last reading failed. With it, Group is the last picture, which may lack the VMs.
	Err error
}

// GroupStatus returns a picture of a group with its VMs and surroundings. It reads the group if the picture is old and the
// budget allows, but does not keep a person waiting for long.
func (f *Fleet) GroupStatus(ctx context.Context, group plan.Link) GroupStatus {
	if !f.Watches(group.Project) {
		return GroupStatus{Err: errGone(group)}
	}
	f.mu.Lock()
	p := f.project(group.Project)
	e := p.entry(group)
	g, fl, wait := e.picture, e.flight, patience
	if g == nil || !g.Detailed() {
		wait = longPatience
	}
	// While a group is watched, keeping it fresh is the watcher's work.
	tended := g != nil && g.viewed && (f.running && len(e.viewers) > 0 && time.Since(g.VMsReadAt) < continuity ||
		e.seen == e.changes && time.Since(g.VMsReadAt) < viewedPace)
	barred := time.Now().Before(e.retry.until) || g != nil && p.budget.delay(forViewer) > 0
	lead := !tended && !barred && (fl == nil || !fl.viewed)
	if lead {
		fl = p.launch(e, forViewer)
	}
	f.mu.Unlock()

	if !tended && fl != nil {
		ctx, cancel := context.WithTimeout(ctx, wait)
		defer cancel()
		if lead {
			f.fly(ctx, p, e, fl)
		}
		select {
		case <-fl.done:
		case <-ctx.Done():
		}
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	view := GroupStatus{Group: e.picture, Err: e.err}
	if view.Group == nil && gcp.ClassOf(view.Err) == gcp.Invalid { // Google's word for a name or place that cannot exist
		view.Err = errGone(group)
	}
	if view.Err == nil && time.Now().Before(p.budget.heldUntil) {
		view.Err = errHeld
	}
	if view.Err == nil && (view.Group == nil || time.Since(view.Group.now()) > readTimeout) {
		view.Err = errUnanswered
	}
	return view
}

var (
	errHeld       = &gcp.Error{Class: gcp.RateLimited, Message: "Drover is waiting for Google's rate limit to refill"}
	errUnanswered = &gcp.Error{Class: gcp.Unreachable, Message: "Google has not answered yet"}
)

func errGone(link plan.Link) error {
	return &gcp.Error{Class: gcp.NotFound, Status: http.StatusNotFound,
		Message: "There is no " + plan.KindOf(link.Collection).Noun() + " " + link.Name + " in " + link.Project + ", " + cmp.Or(link.Location, "global") + "."}
}

// Serial returns up to the last limit bytes of a VM's serial console.
func (f *Fleet) Serial(ctx context.Context, vm plan.Link, limit int64) (string, error) {
	f.charge(vm.Project, forViewer, 1)
	return f.cloud.SerialOutput(ctx, vm, limit)
}

func (f *Fleet) charge(project string, who priority, calls int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.project(project).budget.charge(who, calls)
}
