package instance

import (
	"path"
	"slices"
	"time"

	"drover/internal/sandbox/values"
)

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
