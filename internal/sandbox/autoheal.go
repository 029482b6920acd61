package sandbox

import (
	"fmt"
	"slices"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"
)

// healingPercent is how much of a zone autohealing works on at once, rounded up.
const healingPercent = 30

// healing returns nil without autohealing.
func (g *group) healing() *pb.InstanceGroupManagerAutoHealingPolicy {
	if len(g.Spec.AutoHealingPolicies) == 0 {
		return nil
	}
	return g.Spec.AutoHealingPolicies[0]
}

// healingCheck returns nil without autohealing.
func (c *Cloud) healingCheck(g *group) *pb.HealthCheck {
	return c.HealthChecks[pathOf(g.healing().GetHealthCheck())]
}

// startCheck begins the silence of the check that a group has just been given.
func (c *Cloud) startCheck(g *group) {
	g.SilentUntil = c.endOfSilence()
	for _, m := range g.Members {
		m.Unproven = true
	}
}

func (c *Cloud) silent(g *group) bool { return g.healing() != nil && c.Now.Before(g.SilentUntil) }

// health is what a group's own check makes of a VM.
func (c *Cloud) health(g *group, v *vm) string {
	if c.silent(g) {
		return unknown
	}
	// Autohealing has no backend service to take a serving port from.
	return c.probe(v, probedPort(c.healingCheck(g), g.Spec.NamedPorts, httpPort))
}

// passes reports whether the group finds nothing wrong with a VM.
func (c *Cloud) passes(g *group, v *vm) bool {
	return v != nil && v.Halting.IsZero() && (g.healing() == nil || c.health(g, v) == healthy)
}

// noteHealth records since when a member has failed its check. The time is exact,
// because a group is stepped at every moment at which the verdict can change.
func (c *Cloud) noteHealth(g *group, m *member) {
	v := c.VMs[m.Path]
	switch {
	case c.passes(g, v):
		m.Failing, m.Unproven = time.Time{}, false
	case v == nil || !v.Halting.IsZero() || c.Now.Before(v.Ready) || c.silent(g):
		m.Failing = time.Time{}
	case m.Failing.IsZero():
		m.Failing = c.Now
	}
}

// heals reports whether the group recreates VMs that fail their check.
func heals(g *group) bool {
	action := g.Spec.InstanceLifecyclePolicy.GetOnFailedHealthCheck()
	return action == "REPAIR" || action != doNothing && repairs(g)
}

// healAt says when autohealing gives up on a member; the zero time if it has no reason to.
// The initial delay protects only a VM that has yet to pass, and comes on top of a check's silence.
func (c *Cloud) healAt(g *group, m *member) time.Time {
	if m.Failing.IsZero() || !m.Due.IsZero() || !heals(g) {
		return time.Time{}
	}
	check := c.healingCheck(g)
	at := m.Failing.Add(time.Duration(check.GetCheckIntervalSec()*check.GetUnhealthyThreshold()) * time.Second)
	if m.Action != none || m.Unproven {
		watched := later(c.VMs[m.Path].Running, g.SilentUntil)
		at = later(at, watched.Add(time.Duration(g.healing().GetInitialDelaySec())*time.Second))
	}
	return at
}

// autoheal starts the repairs that are due and that their zones have room for, and reports whether it started any.
// A repair holds its place until the new VM passes or is given up on too. Whoever has waited
// longest goes next, so the limit slows a wrong check but does not keep it from any VM.
func (c *Cloud) autoheal(g *group) (started bool) {
	var due []*member
	size, working := map[string]int{}, map[string]int{}
	for _, m := range g.Members {
		c.noteHealth(g, m)
		size[m.zone()] += count(m.Action != deleting)
		if at := c.healAt(g, m); !at.IsZero() && !at.After(c.Now) {
			due = append(due, m)
		} else if m.Repair == failedCheck {
			working[m.zone()]++
		}
	}
	slices.SortStableFunc(due, func(a, b *member) int { return c.healAt(g, a).Compare(c.healAt(g, b)) })
	for _, m := range due {
		if working[m.zone()] >= percentUp(size[m.zone()], healingPercent) {
			continue
		}
		working[m.zone()]++
		c.recordSystemEvent("compute.instances.repair.recreateInstance", c.VMs[m.Path],
			fmt.Sprintf("Instance Group Manager '%s' initiated recreateInstance on instance '%s'. Reason: Instance eligible for autohealing: instance unhealthy.",
				qualified(g.Path), qualified(m.Path)))
		c.repair(g, m, failedCheck)
		started = true
	}
	return started
}
