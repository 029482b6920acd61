package instance

import (
	"fmt"
	"path"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/link"
)

// A member's currentAction.
const (
	None       = "NONE"
	creating   = "CREATING"
	recreating = "RECREATING"
	restarting = "RESTARTING"
	refreshing = "REFRESHING"
	verifying  = "VERIFYING"
	deleting   = "DELETING"
)

const maxRetryPause = time.Minute

// A Member is a group's place for a VM, which may not exist.
//
// An action takes one boot delay. In its first quarter any old VM is STOPPING,
// in the second the new one is STAGING, and the rest is VERIFYING.
type Member struct {
	Path      string
	Blueprint string `json:"Shape"`      // what the VM is meant to be
	Version   string `json:",omitempty"` // the name of its version
	Action    string
	// Config is its per-instance configuration, and State as much of one as has been applied.
	Config *pb.PerInstanceConfig `json:",omitempty"`
	State  *pb.PreservedState    `json:",omitempty"`

	Due     time.Time       `json:",omitzero"` // when the action's work is tried; zero once it is done
	Kept    vmResources     `json:",omitzero"` // while there is no VM
	Failure *apierror.Error `json:",omitempty"`
	Tries   int             `json:",omitempty"`

	Repair   repairCause `json:",omitempty"` // set while the action is a repair
	Failing  time.Time   `json:",omitzero"`  // since when it fails the group's check
	Unproven bool        `json:",omitempty"` // it has yet to pass a check that the group switched to

	Substitute bool      `json:",omitempty"` // the updater made it, so it stays in its zone
	Draining   bool      `json:",omitempty"` // its VM runs on until Due, and gets no new connections
	Request    string    `json:",omitempty"` // the resize request that it is for
	Queued     bool      `json:",omitempty"` // that request has yet to be granted
	Expires    time.Time `json:",omitzero"`  // when that request's run duration ends
}

func (m *Member) zone() string { return path.Base(link.Scope(m.Path)) }

// TemplateOf returns the path of the template that a member is meant to have.
func (c *Controller) TemplateOf(m *Member) string { return c.blueprints[m.Blueprint].Template }

func (c *Controller) quarterBoot() time.Duration { return c.BootDelay / 4 }

// nextMove returns the zero time if the member stays as it is.
func (c *Controller) nextMove(g *Group, m *Member) time.Time {
	v := c.VMs[m.Path]
	switch {
	case m.Queued:
		return time.Time{}
	case !m.Due.IsZero():
		return m.Due
	case v == nil || !v.Halting.IsZero():
		if m.Action == None && !repairs(g) {
			return time.Time{}
		}
		return c.Now
	case m.Action != None && m.Action != verifying:
		return v.Running
	case m.Action == verifying && c.Now.Before(v.Ready):
		return v.Ready
	case m.Action == verifying && c.passes(g, v):
		return c.Now
	}
	return time.Time{}
}

// move does what [Controller.nextMove] found due.
func (c *Controller) move(g *Group, m *Member) {
	v := c.VMs[m.Path]
	switch {
	case m.Draining:
		c.stop(v, c.quarterBoot())
		m.Draining, m.Due = false, c.Now.Add(c.quarterBoot())
	case !m.Due.IsZero():
		c.attempt(g, m)
	case v == nil || !v.Halting.IsZero():
		m.Action, m.Repair = None, ""
		if repairs(g) {
			c.repair(g, m, stoppedRunning)
		}
	case m.Action != verifying:
		m.Action = verifying
	default:
		m.Action, m.Repair = None, ""
	}
}

// attempt tries an action's work, and arranges the next try if it fails.
func (c *Controller) attempt(g *Group, m *Member) {
	if c.readings.RetryTakesTemplate && m.Failure != nil && m.Action != deleting && c.VMs[m.Path] == nil {
		c.takeCurrentVersion(g, m)
	}
	m.Due = time.Time{}
	err := c.work(g, m)
	if err == nil {
		m.Failure, m.Tries = nil, 0
		return
	}
	c.retryLater(g, m, apierror.From(err))
	if m.Failure.Code == apierror.ZoneExhausted && triesOtherZones(g, m) {
		c.relocate(g, m)
	}
}

// begin starts an action, in place of any that is under way.
func (c *Controller) begin(m *Member, action string) {
	v := c.VMs[m.Path]
	if v == nil && m.Action == creating && action != deleting {
		action = creating
	}
	m.Action, m.Due, m.Failure, m.Tries = action, c.Now.Add(c.quarterBoot()), nil, 0
	m.Repair, m.Draining, m.Queued = "", false, false
	if action == refreshing || v == nil || !v.Halting.IsZero() {
		return
	}
	if drain := c.DrainTime(c.Groups[v.Group].InstanceGroupPath()); drain > 0 {
		m.Draining, m.Due = true, c.Now.Add(drain)
		return
	}
	c.stop(v, c.quarterBoot())
}

// dismiss deletes a member, and takes its place from the group's size.
func (c *Controller) dismiss(g *Group, m *Member) {
	c.begin(m, deleting)
	g.vacate(m)
	g.Spec.TargetSize = new(int32(max(0, g.size()-1)))
}

// work is the part of an action that changes the VM.
func (c *Controller) work(g *Group, m *Member) error {
	v := c.VMs[m.Path]
	switch {
	case m.Action == deleting:
		c.deleteMember(g, m)
		return nil
	case m.Action == refreshing && v != nil:
		m.Action = None
		return c.applyBlueprint(v, m.Blueprint)
	case m.Action == restarting && v != nil:
		c.stop(v, 0) // someone may have started it meanwhile
		if err := c.applyBlueprint(v, m.Blueprint); err != nil {
			return err
		}
		if err := c.checkCapacity(v, nil); err != nil {
			return err
		}
		c.boot(v, c.quarterBoot())
		return nil
	}
	if v != nil {
		c.destroyKeepingState(g, m, v)
	}
	c.chooseMachine(g, m)
	if err := c.claimAddresses(m); err != nil {
		return err
	}
	err := c.createVM(&VM{Path: m.Path, Blueprint: m.Blueprint, Group: g.Path, vmResources: m.Kept}, c.quarterBoot())
	if err == nil {
		m.Kept = vmResources{}
	}
	return err
}

// retryLater records a failure. A group never gives up.
func (c *Controller) retryLater(g *Group, m *Member, cause *apierror.Error) {
	failure := *cause
	failure.Message = fmt.Sprintf("Instance '%s' creation failed: %s", path.Base(m.Path), cause.Message)
	if m.Action == None {
		m.Action = refreshing
	}
	m.Failure, m.Due = &failure, c.Now.Add(min(max(c.BootDelay, time.Second)<<min(m.Tries, 6), maxRetryPause))
	m.Tries++
	c.Serial++
	g.Errors = append(g.Errors[max(0, len(g.Errors)+1-maxErrors):], attemptError{
		Serial: c.Serial, At: c.Now, VM: m.Path, Action: m.Action,
		Template: c.TemplateOf(m), Version: m.Version, Code: failure.Code, Message: failure.Message,
	})
}
