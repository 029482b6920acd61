package group

import (
	"cmp"
	"fmt"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/steps"
)

const proactive = "PROACTIVE"

// change is the steps that bring an existing group in line with its plan.
type change struct {
	*builder
	steps.Edit[*computepb.InstanceGroupManager]
	// live and scaler are the cloud's, as they will be after the steps so far.
	live   *computepb.InstanceGroupManager
	scaler *computepb.Autoscaler
	// made lists the health checks that the steps so far create.
	made []plan.Link
	// gone names the members that they delete. tracksSize is set if the ledger follows the size as members come and go.
	gone       []string
	tracksSize bool
}

func (b *builder) newChange() *change {
	return &change{builder: b, Edit: steps.NewEdit(b.Builder, b.Subject, b.groupBody()), live: proto.CloneOf(b.Group.Manager), scaler: b.Autoscaler}
}

// changeGroup puts a rollout before all that takes capacity or data, and makes whatever must come before the rollout such
// that it can be taken back.
func (c *change) changeGroup(template int) {
	c.Title = "Change " + c.Link.Label()
	rolls, size := c.rolls(), c.newSize()
	c.refuseForeignTemplate(rolls)
	if rolls {
		c.refuseLostDevice()
	}
	c.setNamedPorts(c.withNewPorts())
	checkFirst := !rolls || !c.probesAsBefore()
	if checkFirst && c.changeHealthCheck() && !rolls {
		c.commit()
	}
	if rolls {
		c.dropAutoscaler()
		c.patch(c.beforeRollout(checkFirst))
		c.prune()
		c.roll(template)
		c.commit()
	}
	if !checkFirst && c.changeHealthCheck() {
		c.commit()
	}
	if c.changeKeptDisks() { // until then the last revision stays the applied one, so that a retry knows what to change
		c.commit()
	}
	c.warnOfNewVMsOnly()
	c.changeTheRest(size)
	held := membershipsOf(c.Ledger.Find(c.Link))
	last, joined := c.join(c.Link, held, c.Last)
	c.Last = c.leave(c.Link, held, last)
	for i := len(c.Steps) - 1; i >= 0 && !c.Steps[i].Commits; i-- {
		c.Steps[i].Undo = nil
	}
	rolledLast := c.Last != 0 && c.Steps[c.Last-1].Rollout != nil
	c.dropHealthChecks(c.made, c.Last)
	if _, _, ready := c.Group.Readiness(0); !rolledLast && (c.Last != 0 || !ready) || len(c.Ledger.Leftovers(c.Link)) > 0 {
		c.finish(c.Last, joined)
	}
}

// commit makes the steps so far final once the last is done.
func (c *change) commit() { c.Steps[c.Last-1].Commits = true }

func (c *change) changeTheRest(size *int32) {
	c.forgetSize()
	c.dropAutoscaler()
	c.changeAutoscaler()
	if c.stateful() {
		c.changeWithMembers(size)
	} else {
		c.changeWithSize(size)
	}
	if scaler := c.autoscaler(); c.Plan.Autoscaling != nil && c.Missing(scaler) {
		c.addAutoscaler(scaler)
	}
}

// changeWithSize shrinks the group before its settings change, so that the VMs go under those that were previewed.
func (c *change) changeWithSize(size *int32) {
	if size != nil && *size < c.live.GetTargetSize() {
		c.resize(*size)
		size = nil
	}
	c.changeSettings(c.Want.StatefulPolicy)
	if size != nil {
		c.resize(*size)
	}
}

// changeSettings gives the group the plan's settings, with the stateful policy given.
func (c *change) changeSettings(policy *computepb.StatefulPolicy) {
	next := c.inPlace()
	next.StatefulPolicy = policy
	c.patch(next)
	c.setNamedPorts(c.Want.NamedPorts)
}

// newSize returns the size to give the group, or nil if the plan did not change it or leaves it to an autoscaler.
func (c *change) newSize() *int32 {
	wasScaled := scaled(c.scaler.GetAutoscalingPolicy())
	size := c.Want.TargetSize
	switch {
	case size == nil, scaled(c.Plan.Autoscaling):
		return nil
	case wasScaled && c.Owns(c.autoscaler()) && *size != c.live.GetTargetSize():
		return size
	case c.Held.TargetSize != nil && *size == c.Held.GetTargetSize():
		return nil
	case wasScaled && !c.Owns(c.autoscaler()):
		c.Refuse("apply.foreign-autoscaler", "group.targetSize",
			"Autoscaler %s sets this group's size, and this plan did not make it. Change or delete that autoscaler instead.", c.scaler.GetName())
		return nil
	default:
		return size
	}
}

// forgetSize takes a size that the group has left out of the ledger if the plan gives none, so that stating it later is a change.
func (c *change) forgetSize() {
	if c.Want.TargetSize != nil || c.Held.TargetSize == nil || c.Held.GetTargetSize() == c.live.GetTargetSize() {
		return
	}
	next := steps.Without(c.Held, "targetSize")
	c.Then(job.Step{Title: fmt.Sprintf("Leave %s at %s", c.Link.Label(), plan.Count(int(c.live.GetTargetSize()), "VM")), Reason: "The plan states no size.",
		Call: &job.Call{Verb: job.Record, Target: c.Link, Records: steps.Records(c.Held, next)}})
	c.Held = next
}

func (c *change) resize(size int32) {
	next := proto.CloneOf(c.Held)
	next.TargetSize = &size
	if size < c.live.GetTargetSize() {
		c.Then(c.shrinking(c.live, int(size))).Removal.Records = steps.Records(c.Held, next)
	} else {
		reason := fmt.Sprintf("It has %s now.", plan.Count(int(c.live.GetTargetSize()), "VM"))
		c.Then(growing(c.Link, int(size), reason)).Call.Records = steps.Records(c.Held, next)
	}
	c.Held, c.live.TargetSize = next, &size
}

// inPlace returns the group's next body, changed in all that a patch may change.
func (c *change) inPlace() *computepb.InstanceGroupManager {
	next := proto.CloneOf(c.Want)
	next.Versions, next.InstanceTemplate, next.TargetSize, next.NamedPorts = c.Held.Versions, c.Held.InstanceTemplate, c.Held.TargetSize, c.Held.NamedPorts
	if zones := c.Held.GetDistributionPolicy().GetZones(); zones != nil || next.DistributionPolicy != nil {
		next.DistributionPolicy = cmp.Or(next.DistributionPolicy, &computepb.DistributionPolicy{})
		next.DistributionPolicy.Zones = zones
	}
	if c.Plan.Rollout.Mode == plan.ModeStage && (c.rolls() || c.Hold != nil) && c.keepUpdateType(next) && !c.Warned("apply.type-withheld") {
		c.Warn("apply.type-withheld", "group.updatePolicy.type", "The update type stays as it is until every VM is on the staged template.")
	}
	return next
}

// keepUpdateType reports whether it had to. A proactive group would roll by itself while its VMs are on two versions.
// One that gets several machine types must stop being proactive in the same patch.
func (c *change) keepUpdateType(next *computepb.InstanceGroupManager) bool {
	if next.GetUpdatePolicy().GetType() == c.Held.GetUpdatePolicy().GetType() || len(plan.SelectedMachines(next)) > 0 {
		return false
	}
	next.UpdatePolicy = cmp.Or(next.UpdatePolicy, &computepb.InstanceGroupManagerUpdatePolicy{})
	next.UpdatePolicy.Type = steps.Optional(c.Held.GetUpdatePolicy().GetType())
	return true
}

// beforeRollout returns the group's body with the changes that new VMs may need, and that take neither capacity nor data.
func (c *change) beforeRollout(withCheck bool) *computepb.InstanceGroupManager {
	next := c.inPlace()
	if !withCheck {
		next.AutoHealingPolicies[0].HealthCheck = c.Held.GetAutoHealingPolicies()[0].HealthCheck
	}
	c.keepUpdateType(next)
	next.TargetPools, next.AllInstancesConfig = c.Held.TargetPools, c.Held.AllInstancesConfig
	next.TargetStoppedSize, next.TargetSuspendedSize = c.Held.TargetStoppedSize, c.Held.TargetSuspendedSize
	next.StatefulPolicy = strictest(c.Held.GetStatefulPolicy(), next.GetStatefulPolicy(), deviceNames(c.current()))
	if !proto.Equal(next.StatefulPolicy, c.Want.GetStatefulPolicy()) && len(rules(c.Held.GetStatefulPolicy().GetPreservedState())) > 0 {
		next.UpdatePolicy, next.DistributionPolicy = c.Held.UpdatePolicy, c.Held.DistributionPolicy // a stateful group allows few others
	}
	if policy := next.UpdatePolicy; policy.GetMaxSurge().GetPercent()+policy.GetMaxUnavailable().GetPercent() > 0 && c.live.GetTargetSize() < leastForPercent {
		next.UpdatePolicy = c.Held.UpdatePolicy
	}
	return next
}

// leastForPercent is the smallest group whose update policy may be in per cent.
const leastForPercent = 10

func (c *change) patch(next *computepb.InstanceGroupManager) {
	step, differs := steps.PatchStep(c.Link, c.Held, next)
	if !differs {
		return
	}
	after := steps.Patched(c.live, step.Call.Body)
	step.Loses = c.unprotected(c.live.GetStatefulPolicy().GetPreservedState(), after.GetStatefulPolicy().GetPreservedState())
	step.Undo = steps.UndoPatch(c.Link, c.live, step.Call.Body, steps.Records(next, c.Held))
	c.Then(step)
	c.Held, c.live = next, after
}
