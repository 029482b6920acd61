package instance

import (
	"fmt"
	"slices"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/compute/healthcheck"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/values"
)

const (
	doNothing      = "DO_NOTHING"
	lifecycleField = "resource.instanceLifecyclePolicy"
)

// A repairCause is why a group recreates a VM of its own accord.
type repairCause string

const (
	stoppedRunning repairCause = "stopped running"
	failedCheck    repairCause = "failed its check"
)

// repairs reports whether the group recreates VMs that stop or vanish.
func repairs(g *Group) bool {
	return g.Spec.InstanceLifecyclePolicy.GetDefaultActionOnFailure() != doNothing
}

func (c *Controller) repair(g *Group, m *Member, cause repairCause) {
	if g.Spec.InstanceLifecyclePolicy.GetForceUpdateOnRepair() == "YES" {
		c.takeCurrentVersion(g, m)
	}
	c.begin(m, recreating)
	m.Repair = cause
}

// takeCurrentVersion decides that a member's next VM is made from what the group has now.
func (c *Controller) takeCurrentVersion(g *Group, m *Member) {
	s := c.survey(g)
	s.assign(m, s.destination(m))
}

func changesZoneOnRepair(spec *pb.InstanceGroupManager) bool {
	return spec.InstanceLifecyclePolicy.GetOnRepair().GetAllowChangingZone() == "YES"
}

// checkRepairs refuses the settings that Google's guides "Turn off repairs in a MIG"
// and "Repair a VM in an alternate zone" rule out.
func checkRepairs(spec *pb.InstanceGroupManager) error {
	const zoneField = lifecycleField + ".onRepair.allowChangingZone"
	policy, shape := spec.InstanceLifecyclePolicy, targetShape(spec)
	switch {
	case policy.GetDefaultActionOnFailure() == doNothing && spec.GetTargetStoppedSize()+spec.GetTargetSuspendedSize() > 0:
		return apierror.Invalid(lifecycleField+".defaultActionOnFailure", doNothing, "Repairs cannot be turned off in a group with stopped or suspended instances.")
	case !changesZoneOnRepair(spec):
		return nil
	case policy.GetForceUpdateOnRepair() != "YES":
		return apierror.Invalid(zoneField, "YES", "Repairs in another zone need forceUpdateOnRepair YES.")
	case shape != "BALANCED" && shape != "ANY":
		return apierror.Invalid(zoneField, "YES", "Repairs in another zone need a regional group of target shape BALANCED or ANY.")
	case isStateful(spec):
		return apierror.Invalid(zoneField, "YES", "A group with stateful configuration cannot be repaired in another zone.")
	}
	return nil
}

// healingPercent is how much of a zone autohealing works on at once, rounded up.
const healingPercent = 30

// healing returns nil without autohealing.
func (g *Group) healing() *pb.InstanceGroupManagerAutoHealingPolicy {
	if len(g.Spec.AutoHealingPolicies) == 0 {
		return nil
	}
	return g.Spec.AutoHealingPolicies[0]
}

// healingCheck returns nil without autohealing.
func (c *Controller) healingCheck(g *Group) *pb.HealthCheck {
	return c.checks.ByPath[link.Path(g.healing().GetHealthCheck())]
}

// startCheck begins the silence of the check that a group has just been given.
func (c *Controller) startCheck(g *Group) {
	g.SilentUntil = c.EndOfSilence()
	for _, m := range g.Members {
		m.Unproven = true
	}
}

func (c *Controller) silent(g *Group) bool { return g.healing() != nil && c.Now.Before(g.SilentUntil) }

// health is what a group's own check makes of a VM.
func (c *Controller) health(g *Group, v *VM) string {
	if c.silent(g) {
		return healthcheck.Unknown
	}
	// Autohealing has no backend service to take a serving port from.
	return c.Probe(v, healthcheck.ProbedPort(c.healingCheck(g), g.Spec.NamedPorts, healthcheck.HTTPPort))
}

// passes reports whether the group finds nothing wrong with a VM.
func (c *Controller) passes(g *Group, v *VM) bool {
	return v != nil && v.Halting.IsZero() && (g.healing() == nil || c.health(g, v) == healthcheck.Healthy)
}

// noteHealth records since when a member has failed its check. The time is exact,
// because a group is stepped at every moment at which the verdict can change.
func (c *Controller) noteHealth(g *Group, m *Member) {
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
func heals(g *Group) bool {
	action := g.Spec.InstanceLifecyclePolicy.GetOnFailedHealthCheck()
	return action == "REPAIR" || action != doNothing && repairs(g)
}

// healAt says when autohealing gives up on a member; the zero time if it has no reason to.
// The initial delay protects only a VM that has yet to pass, and comes on top of a check's silence.
func (c *Controller) healAt(g *Group, m *Member) time.Time {
	if m.Failing.IsZero() || !m.Due.IsZero() || !heals(g) {
		return time.Time{}
	}
	check := c.healingCheck(g)
	at := m.Failing.Add(time.Duration(check.GetCheckIntervalSec()*check.GetUnhealthyThreshold()) * time.Second)
	if m.Action != None || m.Unproven {
		watched := values.Later(c.VMs[m.Path].Running, g.SilentUntil)
		at = values.Later(at, watched.Add(time.Duration(g.healing().GetInitialDelaySec())*time.Second))
	}
	return at
}

// autoheal starts the repairs that are due and that their zones have room for, and reports whether it started any.
// A repair holds its place until the new VM passes or is given up on too. Whoever has waited
// longest goes next, so the limit slows a wrong check but does not keep it from any VM.
func (c *Controller) autoheal(g *Group) (started bool) {
	var due []*Member
	size, working := map[string]int{}, map[string]int{}
	for _, m := range g.Members {
		c.noteHealth(g, m)
		size[m.zone()] += values.Count(m.Action != deleting)
		if at := c.healAt(g, m); !at.IsZero() && !at.After(c.Now) {
			due = append(due, m)
		} else if m.Repair == failedCheck {
			working[m.zone()]++
		}
	}
	slices.SortStableFunc(due, func(a, b *Member) int { return c.healAt(g, a).Compare(c.healAt(g, b)) })
	for _, m := range due {
		if working[m.zone()] >= values.PercentUp(size[m.zone()], healingPercent) {
			continue
		}
		working[m.zone()]++
		c.Operations.RecordSystemEvent("compute.instances.repair.recreateInstance", m.Path, c.VMs[m.Path].ID,
			fmt.Sprintf("Instance Group Manager '%s' initiated recreateInstance on instance '%s'. Reason: Instance eligible for autohealing: instance unhealthy.",
				link.Qualified(g.Path), link.Qualified(m.Path)))
		c.repair(g, m, failedCheck)
		started = true
	}
	return started
}

// stepGroupsOf has the groups that autoheal by a check react to a change of it.
func (c *Controller) stepGroupsOf(check *pb.HealthCheck) {
	for _, key := range values.SortedKeys(c.Groups) {
		if g := c.Groups[key]; c.healingCheck(g) == check {
			c.Step(g)
		}
	}
}
