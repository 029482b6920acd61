// Package fleet keeps the live picture of groups, single VMs, node pools and templates that pages, the API and jobs share.
//
// One watcher for each project lists its groups, and reads VMs only for groups that are changing or being looked at. What
// it costs Google does not depend on the number of viewers. Pictures never change once made, and carry their age; when
// Google cannot be read the last one stays. Notifications carry no data and never block, so a slow reader holds up nobody.
package fleet

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"drover/db"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
)

// Config is what a Fleet needs.
type Config struct {
	Cloud    *gcp.Client
	Projects []string
	// Store keeps the groups' history. Without one there is none.
	Store *db.Store
	Log   *slog.Logger
}

// Fleet is the live picture of every group in the configured projects.
type Fleet struct {
	cloud   *gcp.Client
	log     *slog.Logger
	watched []string
	history *history
	askHook HookAsker

	// mu guards all below, and every project and entry. It is never held across a call or a wait.
	mu       sync.Mutex
	running  bool
	projects map[string]*project
	// overview is nil once a picture has changed.
	overview *Overview
	viewers  audience
	lookedAt time.Time

	singles       *glimpses[*Single]
	pools         *glimpses[*Pool]
	templates     *glimpses[*Template]
	singleLists   *glimpses[gcp.Aggregated[*Single]]
	poolLists     *glimpses[gcp.Aggregated[*Pool]]
	templateLists *glimpses[gcp.Aggregated[*Template]]
}

// Resource is a *Group, a *Single, a *Pool or a *Template.
type Resource interface {
	// Identify says what it is a picture of.
	Identify() (plan.Link, job.Identity)
	// ReadAtOf returns when the reading of the subject, or of a resource that belongs to it, began.
	ReadAtOf(plan.Link) time.Time
}

// New makes a fleet without calling Google.
func New(config Config) *Fleet {
	f := &Fleet{
		cloud: config.Cloud, log: cmp.Or(config.Log, slog.New(slog.DiscardHandler)),
		watched: slices.Compact(slices.Sorted(slices.Values(config.Projects))),
		history: newHistory(config.Store), projects: map[string]*project{},
	}
	f.singles, f.singleLists = newGlimpses(listPace, f.readSingle), newGlimpses(2*listPace, f.listSingles)
	f.pools, f.poolLists = newGlimpses(2*viewedPace, f.readPool), newGlimpses(2*listPace, f.listPools)
	f.templates, f.templateLists = newGlimpses(2*listPace, f.readTemplate), newGlimpses(2*listPace, f.listTemplates)
	for _, id := range f.watched {
		f.project(id)
	}
	return f
}

// Run watches the projects until ctx ends.
func (f *Fleet) Run(ctx context.Context) error {
	var running sync.WaitGroup
	f.mu.Lock()
	f.running = true
	for _, id := range f.watched {
		p := f.projects[id]
		running.Go(func() { f.watch(ctx, p) })
	}
	f.mu.Unlock()
	f.history.keep(ctx, f.log)
	running.Wait()
	return nil
}

// project is all that is kept about one project.
type project struct {
	id     string
	groups map[plan.Link]*entry
	budget budget
	wake   signal
	// changes counts the calls of Changed for anything but a group.
	changes int

	sight   ProjectStatus
	listing bool
	pages   int
	retry   backoff

	// shapes holds the templates that groups use. One that could not be found has the zero Shape.
	shapes   map[plan.Link]Shape
	shapedAt time.Time

	// services has a lock of its own, which is held across a call.
	services services
}

// entry is all that is kept about one group.
type entry struct {
	link plan.Link
	// picture is nil before the first reading and once the group is gone.
	picture *Group
	// knownAt is when the newest reading began that found the group there or gone.
	knownAt time.Time
	// flight is the newest reading under way.
	flight *flight
	// changes counts the calls of Changed, and seen is what it stood at when the picture's reading began.
	changes, seen int
	// doubted is set when the project's list no longer agrees with the picture's VMs, or left the group out.
	doubted bool

	err   error
	retry backoff

	viewers   audience
	sampledAt time.Time
}

func (f *Fleet) project(id string) *project {
	if f.projects[id] == nil {
		f.projects[id] = &project{id: id, groups: map[plan.Link]*entry{}, wake: newSignal(), sight: ProjectStatus{Project: id},
			services: services{turn: make(chan struct{}, 1)}}
	}
	return f.projects[id]
}

func (p *project) entry(link plan.Link) *entry {
	if p.groups[link] == nil {
		p.groups[link] = &entry{link: link}
	}
	return p.groups[link]
}

// Changed says that a job has just changed a resource. No later Read of a group is answered with a picture from before,
// and the next look at anything else reads it again.
func (f *Fleet) Changed(link plan.Link) {
	f.mu.Lock()
	defer f.mu.Unlock()
	p := f.project(link.Project)
	if link.Collection != plan.Groups {
		p.changes++
		return
	}
	e := p.entry(link)
	e.changes++
	e.retry = backoff{}
	p.wake.send()
}

// publish makes g the group's picture, or with nil records that the group is gone.
func (f *Fleet) publish(e *entry, g *Group, at time.Time) {
	before := e.picture
	e.picture, e.knownAt = g, at
	if f.running {
		f.history.note(e, before, at)
	}
	f.overview = nil
	e.viewers.notify()
	if g == nil || before == nil || g.State != before.State || !g.ChangedAt.Equal(before.ChangedAt) {
		f.viewers.notify()
	}
}

// signal wakes one goroutine. Sending never blocks, and two signals may merge into one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// audience is those who wait for one thing to change.
type audience map[signal]bool

func (a *audience) join() signal {
	if *a == nil {
		*a = audience{}
	}
	s := newSignal()
	(*a)[s] = true
	return s
}

func (a audience) notify() {
	for s := range a {
		s.send()
	}
}
