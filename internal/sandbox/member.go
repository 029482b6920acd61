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
		if !c.reconcile(g) && !moved {
			break
		}
		c.observe(g)
	}
	if g.Deleting && len(g.Members) == 0 {
		c.bury(g)
	}
	var next time.Time
	for _, m := range g.Members {
		next = sooner(next, c.nextMove(g, m))
		if v := c.VMs[m.Path]; v != nil {
			c.reserveAddresses(g, v)
			// The updater and observers must notice a change of health, repaired or not.
			for _, at := range []time.Time{v.Ready, v.Sickened} {
				if at.After(c.Now) {
					next = sooner(next, at)
				}
			}
		}
	}
	c.schedule(g, next)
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
	return c.healAt(g, m, v)
}

func repairs(g *group) bool {
	return g.Spec.InstanceLifecyclePolicy.GetDefaultActionOnFailure() != "DO_NOTHING"
}

// passes reports whether the group finds nothing wrong with a VM.
func (c *Cloud) passes(g *group, v *vm) bool {
	return v != nil && v.Halting.IsZero() && (g.healing() == nil || c.probe(v) == healthy)
}

// healAt says when autohealing gives up on a VM. The initial delay protects only one that has yet to pass.
func (c *Cloud) healAt(g *group, m *member, v *vm) time.Time {
	onFailedCheck := g.Spec.InstanceLifecyclePolicy.GetOnFailedHealthCheck()
	if c.passes(g, v) || onFailedCheck == "DO_NOTHING" || onFailedCheck != "REPAIR" && !repairs(g) {
		return time.Time{}
	}
	check := c.HealthChecks[pathOf(g.healing().GetHealthCheck())]
	at := later(v.Ready, v.Sickened).Add(time.Duration(check.GetCheckIntervalSec()*check.GetUnhealthyThreshold()) * time.Second)
	if m.Action == verifying {
		at = later(at, v.Running.Add(time.Duration(g.healing().GetInitialDelaySec())*time.Second))
	}
	return at
}

// move does what [Cloud.nextMove] found due.
func (c *Cloud) move(g *group, m *member) {
	v := c.VMs[m.Path]
	switch {
	case !m.Due.IsZero():
		m.Due = time.Time{}
		if err := c.work(g, m); err != nil {
			c.retryLater(g, m, asAPIError(err))
		} else {
			m.Failure, m.Tries = nil, 0
		}
	case v == nil || !v.Halting.IsZero():
		if m.Action = none; repairs(g) {
			c.repair(g, m)
		}
	case m.Action != none && m.Action != verifying:
		m.Action = verifying
	case c.passes(g, v):
		m.Action = none
	default:
		c.recordSystemEvent("compute.instances.repair.recreateInstance", v,
			fmt.Sprintf("Instance Group Manager '%s' initiated recreateInstance on instance '%s'. Reason: Instance eligible for autohealing: instance unhealthy.",
				qualified(g.Path), qualified(v.Path)))
		c.repair(g, m)
	}
}

func (c *Cloud) repair(g *group, m *member) {
	if g.Spec.InstanceLifecyclePolicy.GetForceUpdateOnRepair() == "YES" {
		s := c.survey(g)
		s.assign(c, m, s.destination(c, m))
	}
	c.begin(m, recreating)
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
