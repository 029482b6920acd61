// Package sandbox simulates the parts of Compute Engine, GKE and IAM that
// Drover uses, behind Google's own REST paths. It is as awkward as the real
// service: operations take time and can end with an error, a group's operation
// ends before its VMs exist, and failures to make VMs show only in the group.
//
// Nothing runs in the background. Each request or control first replays, in
// order, every event that fell due since the last one, so the same calls at the
// same times always give the same answers, also inside a testing/synctest
// bubble. docs/sandbox.md describes the world and the known gaps.
package sandbox

import (
	"container/heap"
	"errors"
	"sync"
	"time"
)

const (
	// Project is the only project of the simulated cloud, public images aside.
	Project = "demo-project"
	// ProjectNumber is the number of [Project].
	ProjectNumber = "123456789012"

	maxPageSize = 500
)

// Clock is the source of simulated time.
type Clock interface {
	Now() time.Time
	After(d time.Duration) <-chan time.Time
}

type systemClock struct{}

func (systemClock) Now() time.Time                         { return time.Now() }
func (systemClock) After(d time.Duration) <-chan time.Time { return time.After(d) }

// Options configure a [Cloud]. The zero value is an empty cloud with no delays.
type Options struct {
	// OpDelay is how long an operation runs. Its change takes effect at the end.
	OpDelay time.Duration
	// BootDelay is how long a new VM takes to serve. It is RUNNING at half time.
	BootDelay time.Duration
	// CheckSilence is how long a health check says nothing once a group or a
	// backend service begins to use it; 0 means one BootDelay.
	CheckSilence time.Duration
	// Readings choose among behaviours that Google's documents leave open.
	Readings Readings
	// Groups stable groups of VMs VMs each exist from the start, unless
	// StateFile already holds a state.
	Groups, VMs int
	// StateFile, if set, is read at the start and replaced atomically before any
	// change is acknowledged.
	StateFile string
	// Clock is package time if nil.
	Clock Clock
	// PageSize caps the pages of lists; 0 means Google's 500.
	PageSize int
}

// Cloud is a simulated Google Cloud. It is an [net/http.Handler], and safe
// for concurrent use.
type Cloud struct {
	opts      Options
	catalog   *catalog
	kinds     map[string]kind
	readers   map[string]reader
	mutations map[string]mutation
	endpoints map[string]endpoint

	mu sync.Mutex // guards all below; never held while waiting
	state
	unmetered bool // while seeding
	agenda    agenda
	observers []func(Snapshot)
}

// New returns a cloud in the state that opts describe.
func New(opts Options) (*Cloud, error) {
	if opts.OpDelay < 0 || opts.BootDelay < 0 || opts.CheckSilence < 0 || opts.Groups < 0 || opts.VMs < 0 || opts.PageSize < 0 {
		return nil, errors.New("sandbox delays and sizes cannot be negative")
	}
	if opts.Clock == nil {
		opts.Clock = systemClock{}
	}
	if opts.PageSize == 0 {
		opts.PageSize = maxPageSize
	}
	c := &Cloud{opts: opts, catalog: loadCatalog()}
	c.state = newState(c.catalog)
	c.kinds, c.readers, c.mutations, c.endpoints = c.kindTable(), c.readerTable(), c.mutationTable(), c.endpointTable()

	loaded, err := c.load()
	if err != nil {
		return nil, err
	}
	c.advance()
	if !loaded {
		if err := c.seed(); err != nil {
			return nil, err
		}
	}
	if err := c.save(); err != nil {
		return nil, err
	}
	return c, nil
}

// Close saves the state. The cloud holds nothing else that needs releasing.
func (c *Cloud) Close() error {
	return c.atOnce(func() error { return nil })
}

// advance replays operations and group events in time order up to the clock.
func (c *Cloud) advance() { c.advanceTo(c.opts.Clock.Now().Round(0)) }

func (c *Cloud) advanceTo(now time.Time) {
	for {
		at, happen := c.nextEvent()
		if at.IsZero() || at.After(now) {
			break
		}
		c.Now = later(c.Now, at)
		happen()
	}
	c.Now = later(c.Now, now)
	c.forgetOldOperations()
}

// nextEvent returns the zero time when nothing is scheduled.
func (c *Cloud) nextEvent() (at time.Time, happen func()) {
	if len(c.agenda) > 0 {
		at, happen = c.agenda[0].at, c.keepAppointment
	}
	if len(c.Queue) > 0 {
		if due := c.Operations[c.Queue[0]].Due; at.IsZero() || !due.After(at) {
			at, happen = due, c.runNextOperation
		}
	}
	if op := c.nextPoolOperation(); op != nil && (at.IsZero() || op.Wake.Before(at)) {
		at, happen = op.Wake, func() { c.tend(op) }
	}
	return at, happen
}

func (c *Cloud) keepAppointment() {
	if a := heap.Pop(&c.agenda).(appointment); a.group.wake.Equal(a.at) {
		a.group.wake = time.Time{}
		c.step(a.group)
	}
}

// schedule moves the group's next step to at; the zero time cancels it.
func (c *Cloud) schedule(g *group, at time.Time) {
	if !at.IsZero() && !at.Equal(g.wake) {
		heap.Push(&c.agenda, appointment{at, g})
	}
	g.wake = at
}

// An appointment is void once its group's wake time has moved.
type appointment struct {
	at    time.Time
	group *group
}

// agenda is a heap of appointments, earliest first.
type agenda []appointment

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(x any)   { *a = append(*a, x.(appointment)) }

func (a agenda) Less(i, j int) bool {
	if a[i].at.Equal(a[j].at) {
		return a[i].group.Path < a[j].group.Path
	}
	return a[i].at.Before(a[j].at)
}

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}
