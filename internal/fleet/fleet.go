// Package fleet keeps the latest readings of groups, single VMs, node pools and templates, which pages, the API and jobs
// share. A reading is what one read of Google found. It never changes once it is made, and it carries its age. When
// Google cannot be read, the last reading stays.
//
// One watcher for each project keeps the verdict on every group current, with or without viewers. It lists the groups,
// surveys the project for signs of trouble, probes the load balancers, and reads the VMs only of groups that need it.
// The other kinds are read on demand. The number of calls to Google does not depend on the number of viewers.
// Notifications carry no data and never block, so a slow reader holds up nobody.
package fleet

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/db"
	"drover/internal/gcp"
	"drover/internal/inflight"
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

// Fleet holds the latest readings of everything in the configured projects.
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
	// overview is nil once a reading has changed.
	overview *Overview
	viewers  subscribers
	viewedAt time.Time
	// pricing has the prices and the sizes of images. It is replaced, never changed. listed tells of each list of groups.
	pricing   *plan.Facts
	pricesErr error
	listed    signal

	singles       *readCache[*Single]
	pools         *readCache[*Pool]
	templates     *readCache[*Template]
	singleLists   *readCache[gcp.Aggregated[*Single]]
	poolLists     *readCache[gcp.Aggregated[*Pool]]
	templateLists *readCache[gcp.Aggregated[*Template]]
	hostLists     *readCache[gcp.Aggregated[Host]]
	imageLists    *readCache[gcp.Aggregated[Image]]
	vmTemplates   *readCache[[]plan.Link]
	members       *readCache[*Members]
	kept          *readCache[proto.Message]
}

// Resource is a *Group, a *Single, a *Pool or a *Template.
type Resource interface {
	// Identify returns the link and the identity of the resource that was read.
	Identify() (plan.Link, job.Identity)
	// ReadAtOf returns when the read of the subject, or of a resource that belongs to it, began.
	ReadAtOf(plan.Link) time.Time
}

// New makes a fleet without calling Google.
func New(config Config) *Fleet {
	f := &Fleet{
		cloud: config.Cloud, log: cmp.Or(config.Log, slog.New(slog.DiscardHandler)),
		watched:  slices.Compact(slices.Sorted(slices.Values(config.Projects))),
		history:  &history{store: config.Store, wake: newSignal(), unsigned: map[string][]unsigned{}},
		projects: map[string]*project{}, viewers: subscribers{},
		pricing: &plan.Facts{}, listed: newSignal(),
	}
	f.singles, f.singleLists = newReadCache(listPace, f.readSingle), newReadCache(2*listPace, f.listSingles)
	f.pools, f.poolLists = newReadCache(2*viewedPace, f.readPool), newReadCache(2*listPace, f.listPools)
	f.templates, f.templateLists = newReadCache(2*listPace, f.readTemplate), newReadCache(2*listPace, f.listTemplates)
	f.hostLists = newReadCache(2*listPace, f.listHosts)
	f.imageLists = newReadCache(imagesPace, f.listImages)
	f.vmTemplates = newReadCache(vmTemplatesPace, f.readVMTemplates)
	f.members, f.kept = newReadCache(listPace, f.readMembers), newReadCache(2*listPace, f.readKept)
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
		running.Go(func() { f.watch(gcp.InBackground(ctx), p) })
	}
	f.mu.Unlock()
	running.Go(func() { f.signHistory(ctx) })
	f.history.run(ctx, f.log)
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

	status  ProjectStatus
	listing bool
	pages   int
	retry   backoff

	// shapes holds the templates that groups use. One that could not be read has an empty Shape.
	shapes   map[plan.Link]Shape
	shapedAt time.Time

	services     serviceList
	serviceReads inflight.Latest[struct{}]
	// servicesChangedAt is when Drover last changed one of them.
	servicesChangedAt time.Time
	// zoneIncidents shares the lists of each zone's repairs and preemptions.
	zoneIncidents map[string]*inflight.Latest[[]*computepb.Operation]

	surveying             bool
	surveyedAt, surveyDue time.Time
	// unlisted says which of a survey's lists failed the last time.
	unlisted map[string]bool
	// probing counts the probes in flight.
	probing   int
	probesDue time.Time

	followed   map[plan.Link]look
	crowdLists inflight.Latest[map[plan.Link]*computepb.InstanceGroupManager]
}

// entry is all that is kept about one group.
type entry struct {
	link plan.Link
	// latest is nil before the first read, and once the group is gone.
	latest *Group
	// knownAt is the start of the newest read that found the group there or gone.
	knownAt time.Time
	// pending is the newest read in flight, or nil.
	pending *groupRead
	reads   inflight.Group[*Group]
	// changes counts the calls of Changed. changesRead is what it stood at when the read of latest began.
	changes, changesRead int
	changedAt            time.Time
	// needsRead is set when the project's list no longer agrees with the reading's VMs, or left the group out.
	needsRead bool
	// suspectedAt is when a survey or a probe found a sign of trouble that no read has looked into yet, or zero.
	suspectedAt time.Time
	// incidentAt is the time of the last repair or preemption that a survey has found.
	incidentAt time.Time
	// hooked says whether the group's plan had a check hook at hookedAt.
	hooked   bool
	hookedAt time.Time
	probing  bool
	probedAt time.Time
	// addresses holds what Addresses last found. The map is replaced, never changed.
	addresses map[incarnation]string

	err   error
	retry backoff

	viewers  subscribers
	recorded recorded
}

func (f *Fleet) project(id string) *project {
	if f.projects[id] == nil {
		f.projects[id] = &project{
			id: id, groups: map[plan.Link]*entry{}, wake: newSignal(), status: ProjectStatus{Project: id},
			budget: budget{quota: float64(f.cloud.RateQuota()) / time.Minute.Seconds()}, followed: map[plan.Link]look{},
			zoneIncidents: map[string]*inflight.Latest[[]*computepb.Operation]{}, unlisted: map[string]bool{},
		}
	}
	return f.projects[id]
}

func (p *project) entry(link plan.Link) *entry {
	if p.groups[link] == nil {
		p.groups[link] = &entry{link: link, viewers: subscribers{}}
	}
	return p.groups[link]
}

// Changed says that a job has just changed a resource. No later Read of a group is answered with older data,
// and anything else is read again when it is next asked for.
func (f *Fleet) Changed(link plan.Link) {
	f.mu.Lock()
	defer f.mu.Unlock()
	p := f.project(link.Project)
	if link.Collection == plan.BackendServices {
		p.servicesChangedAt = time.Now()
	}
	if link.Collection != plan.Groups {
		p.changes++
		return
	}
	e := p.entry(link)
	e.changes++
	e.changedAt, e.hookedAt, e.retry = time.Now(), time.Time{}, backoff{}
	p.wake.send()
}

// Deleted says that a job has just deleted a resource. A group is read at once, so that no list shows it after the job has ended.
func (f *Fleet) Deleted(ctx context.Context, link plan.Link) {
	if link.Collection == plan.Groups {
		ctx, cancel := context.WithTimeout(ctx, surroundingsTimeout)
		defer cancel()
		_, _ = f.Read(ctx, link, time.Now()) // the reading keeps the answer
	}
}

// publish makes g the group's reading, or with nil records that the group is gone.
func (f *Fleet) publish(e *entry, g *Group, at time.Time) {
	e.knownAt = at
	f.replace(e, g, at)
}

// revise publishes a new verdict on the reading that the group has.
func (f *Fleet) revise(e *entry, g *Group) { f.replace(e, g, time.Now()) }

func (f *Fleet) replace(e *entry, g *Group, at time.Time) {
	before := e.latest
	e.latest = g
	if f.running {
		f.history.record(e, before, at)
	}
	f.overview = nil
	e.viewers.notify()
	if g == nil || before == nil || g.State != before.State || !g.ChangedAt.Equal(before.ChangedAt) ||
		g.Unchecked != before.Unchecked || g.Counts() != before.Counts() {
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

// subscribers are those who wait for one thing to change.
type subscribers map[signal]bool

// subscribe needs the lock, and stop takes it.
func (f *Fleet) subscribe(to subscribers) (changed signal, stop func()) {
	changed = newSignal()
	to[changed] = true
	return changed, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(to, changed)
	}
}

func (all subscribers) notify() {
	for s := range all {
		s.send()
	}
}
