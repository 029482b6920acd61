package sandbox

import pb "cloud.google.com/go/compute/apiv1/computepb"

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
func repairs(g *group) bool {
	return g.Spec.InstanceLifecyclePolicy.GetDefaultActionOnFailure() != doNothing
}

func (c *Cloud) repair(g *group, m *member, cause repairCause) {
	if g.Spec.InstanceLifecyclePolicy.GetForceUpdateOnRepair() == "YES" {
		c.takeCurrentVersion(g, m)
	}
	c.begin(m, recreating)
	m.Repair = cause
}

// takeCurrentVersion decides that a member's next VM is made from what the group has now.
func (c *Cloud) takeCurrentVersion(g *group, m *member) {
	s := c.survey(g)
	s.assign(c, m, s.destination(c, m))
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
		return invalid(lifecycleField+".defaultActionOnFailure", doNothing, "Repairs cannot be turned off in a group with stopped or suspended instances.")
	case !changesZoneOnRepair(spec):
		return nil
	case policy.GetForceUpdateOnRepair() != "YES":
		return invalid(zoneField, "YES", "Repairs in another zone need forceUpdateOnRepair YES.")
	case shape != "BALANCED" && shape != "ANY":
		return invalid(zoneField, "YES", "Repairs in another zone need a regional group of target shape BALANCED or ANY.")
	case isStateful(spec):
		return invalid(zoneField, "YES", "A group with stateful configuration cannot be repaired in another zone.")
	}
	return nil
}
