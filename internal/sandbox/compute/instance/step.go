package instance

import (
	"cmp"
	"path"
	"slices"
	"time"

	"drover/internal/sandbox/link"
	"drover/internal/sandbox/values"
)

// Step does all that is due in a group, and schedules its next step.
func (c *Controller) Step(g *Group) {
	for {
		moved := false
		c.advanceRequests(g)
		for _, m := range g.Members {
			if at := c.nextMove(g, m); !at.IsZero() && !at.After(c.Now) {
				c.move(g, m)
				moved = true
			}
		}
		g.Members = slices.DeleteFunc(g.Members, func(m *Member) bool { return m.Action == deleting && m.Due.IsZero() })
		c.notifyObservers(g)
		healed := c.autoheal(g)
		c.notifyObservers(g)
		if !c.reconcile(g) && !moved && !healed {
			break
		}
		c.notifyObservers(g)
	}
	if g.Deleting && len(g.Members) == 0 {
		c.removeGroup(g)
		c.schedule(g, time.Time{})
		return
	}
	for _, m := range g.Members {
		if v := c.VMs[m.Path]; v != nil {
			c.reserveAddresses(g, m, v)
		}
	}
	c.schedule(g, c.nextStep(g))
}

// StepAll steps every group. VMs that were waiting to retry do so now.
func (c *Controller) StepAll() {
	for _, key := range values.SortedKeys(c.Groups) {
		g := c.Groups[key]
		for _, m := range g.Members {
			if m.Failure != nil {
				m.Due = c.Now
			}
		}
		c.Step(g)
	}
}

// nextStep returns the zero time if nothing will happen in the group by itself.
// It follows a step, so no member has a move that is due.
func (c *Controller) nextStep(g *Group) (next time.Time) {
	expect := func(moments ...time.Time) {
		for _, at := range moments {
			if at.After(c.Now) && (next.IsZero() || at.Before(next)) {
				next = at
			}
		}
	}
	expect(g.SilentUntil)
	for _, request := range g.Requests {
		expect(request.Due)
	}
	for _, m := range g.Members {
		expect(c.nextMove(g, m), m.Expires)
		// The updater and observers must notice a change of health, repaired or not.
		if v := c.VMs[m.Path]; v != nil {
			expect(v.Ready, v.AppFails, c.healAt(g, m))
		}
	}
	return next
}

// reconcile starts what brings a group nearer to its size and versions, and reports whether it started anything.
// A stage that acts makes the survey stale, so the stages after it wait for the next pass.
func (c *Controller) reconcile(g *Group) bool {
	c.autoscale(g)
	s := c.survey(g)
	return c.distribute(s) || c.shrink(s) || c.grow(s) || g.rolling() && !c.stalled(s) && c.roll(s)
}

func (g *Group) rolling() bool { return g.Spec.UpdatePolicy.GetType() == Proactive && !g.Deleting }

// shrink deletes the members that a zone has beyond its share and its surge, as when an update is stopped.
func (c *Controller) shrink(s *survey) (started bool) {
	g, excess := s.group, map[string]int{}
	for zone := range s.zones {
		excess[zone] = s.extra(zone)
		if g.rolling() {
			excess[zone] -= g.budget(zone).surge
		}
	}
	for _, m := range c.sheddingOrder(s) {
		if excess[m.zone()] > 0 {
			excess[m.zone()]--
			c.begin(m, deleting)
			started = true
		}
	}
	return started
}

// grow fills each zone's empty places, from the versions that lack the most members.
func (c *Controller) grow(s *survey) (started bool) {
	for _, zone := range s.group.zones() {
		missing := -s.extra(zone)
		if s.group.rolling() {
			missing = min(missing, s.room(zone))
		}
		for range missing {
			c.addMember(s, zone, s.claimVacancy())
			started = true
		}
	}
	return started
}

func (c *Controller) addMember(s *survey, zone string, t *target) *Member {
	g, m := s.group, &Member{Action: creating, Due: c.Now.Add(c.quarterBoot())}
	m.Substitute = g.rolling() && (len(s.surplus) > 0 || s.zones[zone].all > s.zones[zone].live)
	for m.Path == "" || g.member(m.Path) != nil || c.VMs[m.Path] != nil {
		m.Path = link.Join("zones", zone, "instances", g.Spec.GetBaseInstanceName()+"-"+c.NewSuffix())
	}
	s.assign(m, t)
	g.Members = append(g.Members, m)
	return m
}

// schedule moves the group's next step to at; the zero time cancels it.
func (c *Controller) schedule(g *Group, at time.Time) {
	if !at.IsZero() && !at.Equal(g.wake) {
		i, _ := slices.BinarySearchFunc(c.wakeups, at, func(w wakeup, at time.Time) int {
			return cmp.Or(w.at.Compare(at), cmp.Compare(w.group.Path, g.Path))
		})
		c.wakeups = slices.Insert(c.wakeups, i, wakeup{at, g})
	}
	g.wake = at
}

func (c *Controller) nextWakeup() (time.Time, func()) {
	if len(c.wakeups) == 0 {
		return time.Time{}, nil
	}
	return c.wakeups[0].at, c.wakeNext
}

func (c *Controller) wakeNext() {
	w := c.wakeups[0]
	c.wakeups = c.wakeups[1:]
	if w.group.wake.Equal(w.at) {
		w.group.wake = time.Time{}
		c.Step(w.group)
	}
}

// A wakeup is void once its group's wake time has moved.
type wakeup struct {
	at    time.Time
	group *Group
}

// A Snapshot is the truth about a group, whatever its health check can see.
type Snapshot struct {
	At            time.Time
	Group         string // its name
	InstanceGroup string // the path by which a backend service knows it
	Target        int
	Serving       int // VMs that run and whose application answers, unless they are being drained
	VMs           []VMState
}

// VMState is one VM of a [Snapshot]. It may not exist yet.
type VMState struct {
	Name, Zone string
	Template   string // the name of the template that it is meant to have
	Action     string
	Serving    bool
}

// Observe has see called with every state that any group passes through.
func (c *Controller) Observe(see func(Snapshot)) { c.observers = append(c.observers, see) }

// SnapshotOf returns a group's present state.
func (c *Controller) SnapshotOf(g *Group) Snapshot {
	s := Snapshot{At: c.Now, Group: g.Spec.GetName(), InstanceGroup: g.InstanceGroupPath(), Target: g.size()}
	for _, m := range g.Members {
		serving := c.VMs[m.Path].serves(c.Now) && !m.Draining
		s.Serving += values.Count(serving)
		s.VMs = append(s.VMs, VMState{path.Base(m.Path), m.zone(), path.Base(c.TemplateOf(m)), m.Action, serving})
	}
	return s
}

func (c *Controller) notifyObservers(g *Group) {
	if len(c.observers) == 0 {
		return
	}
	s := c.SnapshotOf(g)
	if s.Target == g.seen.Target && slices.Equal(s.VMs, g.seen.VMs) {
		return
	}
	g.seen = s
	for _, see := range c.observers {
		see(s)
	}
}
