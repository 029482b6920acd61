package sandbox

import (
	"path"
	"slices"
	"time"
)

// A Snapshot is the truth about a group, whatever its health check can see.
type Snapshot struct {
	At      time.Time
	Group   string // its name
	Target  int
	Serving int // VMs that run and whose application answers
	VMs     []VMState
}

// VMState is one VM of a [Snapshot]. It may not exist yet.
type VMState struct {
	Name, Zone string
	Template   string // the name of the template that it is meant to have
	Action     string
	Serving    bool
}

// Observe has see called with every state that any group passes through from
// now on, however briefly. See runs under the cloud's lock and must not call it.
// The simulation is lazy: a state is reported at the next request or control.
func (c *Cloud) Observe(see func(Snapshot)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.advance()
	c.observers = append(c.observers, see)
}

// Snapshot returns a group's present state.
func (c *Cloud) Snapshot(groupName string) (Snapshot, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.advance()
	g, err := named(c.Groups, "group", groupName)
	if err != nil {
		return Snapshot{}, err
	}
	return c.picture(g), nil
}

func (c *Cloud) picture(g *group) Snapshot {
	s := Snapshot{At: c.Now, Group: g.Spec.GetName(), Target: g.size()}
	for _, m := range g.Members {
		serving := c.VMs[m.Path].serves(c.Now)
		s.Serving += count(serving)
		s.VMs = append(s.VMs, VMState{path.Base(m.Path), m.zone(), path.Base(c.Shapes[m.Shape].Template), m.Action, serving})
	}
	return s
}

func (c *Cloud) observe(g *group) {
	if len(c.observers) == 0 {
		return
	}
	s := c.picture(g)
	if s.Target == g.seen.Target && slices.Equal(s.VMs, g.seen.VMs) {
		return
	}
	g.seen = s
	for _, see := range c.observers {
		see(s)
	}
}
