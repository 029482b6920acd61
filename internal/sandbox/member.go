package sandbox

import (
	"fmt"
	"path"
	"slices"
	"time"
)

// A member's currentAction.
const (
	none       = "NONE"
	creating   = "CREATING"
	recreating = "RECREATING"
	restarting = "RESTARTING"
	refreshing = "REFRESHING"
	verifying  = "VERIFYING"
	deleting   = "DELETING"
)

const maxRetryPause = time.Minute

// A member is a group's place for a VM, which may not exist.
//
// An action takes one boot delay. In its first quarter any old VM is STOPPING,
// in the second the new one is STAGING, and the rest is VERIFYING.
type member struct {
	Path    string
	Shape   string // what the VM is meant to be
	Version string `json:",omitempty"` // the name of its version
	Action  string
	Due     time.Time  `json:",omitzero"` // when the action's work is tried; zero once it is done
	Kept    belongings `json:",omitzero"` // while there is no VM
	Failure *apiError  `json:",omitempty"`
	Tries   int        `json:",omitempty"`

	Repair   repairCause `json:",omitempty"` // set while the action is a repair
	Failing  time.Time   `json:",omitzero"`  // since when it fails the group's check
	Unproven bool        `json:",omitempty"` // it has yet to pass a check that the group switched to
}

func (m *member) zone() string { return path.Base(scopeOf(m.Path)) }

func (c *Cloud) quarter() time.Duration { return c.opts.BootDelay / 4 }

// step does all that is due in a group, and schedules its next step.
func (c *Cloud) step(g *group) {
	for {
		moved := false
		for _, m := range g.Members {
			if at := c.nextMove(g, m); !at.IsZero() && !at.After(c.Now) {
				c.move(g, m)
				moved = true
			}
		}
		g.Members = slices.DeleteFunc(g.Members, func(m *member) bool { return m.Action == deleting && m.Due.IsZero() })
		c.observe(g)
		healed := c.autoheal(g)
		c.observe(g)
		if !c.reconcile(g) && !moved && !healed {
			break
		}
		c.observe(g)
	}
	if g.Deleting && len(g.Members) == 0 {
		c.bury(g)
	}
	for _, m := range g.Members {
		if v := c.VMs[m.Path]; v != nil {
			c.reserveAddresses(g, v)
		}
	}
	c.schedule(g, c.nextStep(g))
}

// nextStep returns the zero time if nothing will happen in the group by itself.
func (c *Cloud) nextStep(g *group) (next time.Time) {
	expect := func(moments ...time.Time) {
		for _, at := range moments {
			if at.After(c.Now) {
				next = sooner(next, at)
			}
		}
	}
	expect(g.SilentUntil)
	for _, m := range g.Members {
		next = sooner(next, c.nextMove(g, m))
		// The updater and observers must notice a change of health, repaired or not.
		if v := c.VMs[m.Path]; v != nil {
			expect(v.Ready, v.Sickened, c.healAt(g, m))
		}
	}
	return next
}

// nextMove returns the zero time if the member stays as it is.
func (c *Cloud) nextMove(g *group, m *member) time.Time {
	v := c.VMs[m.Path]
	switch {
	case !m.Due.IsZero():
		return m.Due
	case v == nil || !v.Halting.IsZero():
		if m.Action == none && !repairs(g) {
			return time.Time{}
		}
		return c.Now
	case m.Action != none && m.Action != verifying:
		return v.Running
	case m.Action == verifying && c.Now.Before(v.Ready):
		return v.Ready
	case m.Action == verifying && c.passes(g, v):
		return c.Now
	}
	return time.Time{}
}

// move does what [Cloud.nextMove] found due.
func (c *Cloud) move(g *group, m *member) {
	v := c.VMs[m.Path]
	switch {
	case !m.Due.IsZero():
		c.attempt(g, m)
	case v == nil || !v.Halting.IsZero():
		m.Action, m.Repair = none, ""
		if repairs(g) {
			c.repair(g, m, stoppedRunning)
		}
	case m.Action != verifying:
		m.Action = verifying
	default:
		m.Action, m.Repair = none, ""
	}
}

// attempt tries an action's work, and arranges the next try if it fails.
func (c *Cloud) attempt(g *group, m *member) {
	if c.opts.Readings.RetryTakesTemplate && m.Failure != nil && m.Action != deleting && c.VMs[m.Path] == nil {
		c.takeCurrentVersion(g, m)
	}
	m.Due = time.Time{}
	err := c.work(g, m)
	if err == nil {
		m.Failure, m.Tries = nil, 0
		return
	}
	c.retryLater(g, m, asAPIError(err))
	if m.Repair != "" && m.Failure.Code == zoneExhausted && changesZoneOnRepair(g.Spec) {
		c.relocate(g, m)
	}
}

// begin starts an action, in place of any that is under way.
func (c *Cloud) begin(m *member, action string) {
	v := c.VMs[m.Path]
	if v == nil && m.Action == creating && action != deleting {
		action = creating
	}
	if action != refreshing {
		c.halt(v, c.quarter())
	}
	m.Action, m.Due, m.Failure, m.Tries = action, c.Now.Add(c.quarter()), nil, 0
	m.Repair = ""
}

// work is the part of an action that changes the VM.
func (c *Cloud) work(g *group, m *member) error {
	v := c.VMs[m.Path]
	switch {
	case m.Action == deleting:
		c.dissolve(g, m)
		return nil
	case m.Action == refreshing && v != nil:
		m.Action = none
		return c.reshape(v, m.Shape)
	case m.Action == restarting && v != nil:
		c.halt(v, 0) // someone may have started it meanwhile
		if err := c.reshape(v, m.Shape); err != nil {
			return err
		}
		if err := c.findRoom(v, nil); err != nil {
			return err
		}
		c.boot(v, c.quarter())
		return nil
	}
	if v != nil {
		c.retire(g, m, v)
	}
	err := c.launch(&vm{Path: m.Path, Shape: m.Shape, Group: g.Path, belongings: m.Kept}, c.quarter())
	if err == nil {
		m.Kept = belongings{}
	}
	return err
}

// reshape gives a VM a new shape in place, attaching and detaching disks to match.
func (c *Cloud) reshape(v *vm, shapeKey string) error {
	next := *v
	if next.Shape = shapeKey; v.Own != nil {
		next.Disks = nil // its properties name every disk
	}
	for _, a := range v.Disks {
		c.detach(v, a.Disk)
	}
	attachments, fresh, err := c.layOutDisks(&next)
	if err == nil {
		for _, d := range fresh {
			c.addDisk(d)
		}
		for _, a := range v.Disks {
			if v.Own == nil && a.AutoDelete && !slices.ContainsFunc(attachments, func(b attachment) bool { return b.Disk == a.Disk }) {
				c.removeDisk(c.Disks[a.Disk])
			}
		}
		if v.Halting.IsZero() {
			c.refund(v.zone(), c.catalog.machineDemand(c.properties(v)))
			c.charge(v.zone(), c.catalog.machineDemand(c.properties(&next)))
		}
		v.Shape, v.Disks = shapeKey, attachments
	}
	for _, a := range v.Disks {
		c.Disks[a.Disk].Users = append(c.Disks[a.Disk].Users, v.Path)
	}
	return err
}

// retryLater records a failure. A group never gives up.
func (c *Cloud) retryLater(g *group, m *member, cause *apiError) {
	failure := *cause
	failure.Message = fmt.Sprintf("Instance '%s' creation failed: %s", path.Base(m.Path), cause.Message)
	if m.Action == none {
		m.Action = refreshing
	}
	m.Failure, m.Due = &failure, c.Now.Add(min(max(c.opts.BootDelay, time.Second)<<min(m.Tries, 6), maxRetryPause))
	m.Tries++
	c.Serial++
	g.Errors = append(g.Errors[max(0, len(g.Errors)+1-maxErrors):], attemptError{
		Serial: c.Serial, At: c.Now, VM: m.Path, Action: m.Action,
		Template: c.Shapes[m.Shape].Template, Version: m.Version, Code: failure.Code, Message: failure.Message,
	})
}
