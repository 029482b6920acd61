package group

import (
	"cmp"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/steps"
)

func (c *change) dropAutoscaler() {
	link := c.autoscaler()
	if c.Plan.Autoscaling != nil || link.IsZero() || slices.ContainsFunc(c.Steps, func(step job.Step) bool { return step.Call != nil && step.Call.Target == link }) {
		return
	}
	step := c.Then(steps.Deletion(link, "The plan no longer has an autoscaler."))
	if !c.Owns(link) || c.scaler == nil {
		return
	}
	again := &computepb.Autoscaler{Name: &link.Name, Target: new(c.Link.String()), Description: c.scaler.Description,
		AutoscalingPolicy: proto.CloneOf(c.scaler.AutoscalingPolicy)}
	if c.Hold != nil && c.Hold.AutoscalerMode != "" {
		again.AutoscalingPolicy.Mode = &c.Hold.AutoscalerMode
	}
	step.Undo = &job.Undo{Title: "Create " + link.Label() + " again",
		Call: job.Call{Verb: job.Insert, Target: link, Body: plan.Canonical(again), Records: c.Ledger.Find(link).Applied}}
	c.scaler = nil
}

func (c *change) changeAutoscaler() {
	link := c.autoscaler()
	switch {
	case c.Plan.Autoscaling == nil || c.scaler == nil:
	case plan.LinkOf(c.scaler.GetSelfLink()) != link:
		c.Refuse("apply.foreign-autoscaler", "autoscaling",
			"The group has autoscaler %s, which this plan did not make, and can have only one.", c.scaler.GetName())
	case c.Owns(link):
		if step, differs := steps.PatchStep(link, steps.Applied(c.Ledger.Find(link), &computepb.Autoscaler{}), c.autoscalerBody(link)); differs {
			c.Last = c.changeBounds(step, c.live, c.scaler, c.Last)
			c.scaler = steps.Patched(c.scaler, step.Call.Body)
		}
	}
}

// addAutoscaler first deletes the VMs that are above the maximum, which the autoscaler would otherwise choose.
func (c *change) addAutoscaler(link plan.Link) {
	if policy := c.Plan.Autoscaling; cmp.Or(policy.GetMode(), "ON") == "ON" {
		size, most := int(c.live.GetTargetSize()), int(policy.GetMaxNumReplicas())
		c.warnOfScaleIn(min(size, most), int(policy.GetMinNumReplicas()))
		if most < size {
			c.Then(c.shrinking(c.live, most))
		}
	}
	c.Last = c.Create(link, c.autoscalerBody(link), autoscalerReason, c.Last)
}

func (b *builder) warnOfScaleIn(size, least int) {
	if least < size {
		b.Warn("apply.may-scale-in", "", "When the load is low, the autoscaler may now delete up to %s that serve, and leave %d.",
			plan.Count(max(0, min(size, b.Group.Counts().Serving)-least), "VM"), least)
	}
}

// changeBounds adds the steps that give an autoscaler new bounds with a patch, and returns the last. An autoscaler whose
// maximum is below the group's size would choose the VMs to delete, so it is kept from scaling in while Drover does that.
func (b *builder) changeBounds(patch job.Step, manager *computepb.InstanceGroupManager, scaler *computepb.Autoscaler, after int) int {
	was, is := scaler.GetAutoscalingPolicy(), steps.Patched(scaler, patch.Call.Body).GetAutoscalingPolicy()
	size, least, most := int(manager.GetTargetSize()), int(is.GetMinNumReplicas()), int(is.GetMaxNumReplicas())
	if cmp.Or(is.GetMode(), "ON") != "ON" {
		return b.Add(patch, after)
	}
	if least < int(was.GetMinNumReplicas()) || cmp.Or(was.GetMode(), "ON") != "ON" {
		b.warnOfScaleIn(min(size, most), least)
	}
	if size <= most {
		return b.Add(patch, after)
	}
	if cmp.Or(was.GetMode(), "ON") == "OFF" {
		return b.Add(patch, b.Add(b.shrinking(manager, most), after))
	}
	link := patch.Call.Target
	set := func(policy *computepb.AutoscalingPolicy) *job.Call {
		return &job.Call{Verb: job.Patch, Target: link, Body: plan.Canonical(&computepb.Autoscaler{Name: &link.Name, AutoscalingPolicy: policy})}
	}
	mode := func(mode string) *job.Call { return set(&computepb.AutoscalingPolicy{Mode: &mode}) }
	off := b.Add(job.Step{Title: "Turn " + link.Label() + " off", Reason: "It would choose the VMs to delete, healthy or not, and drain none.", Call: mode("OFF")}, after)
	last := b.Add(b.shrinking(manager, most), off)
	if own := cmp.Or(was.GetMode(), "ON"); own != "ON" { // it gets that mode back even if the shrink fails, and the new one only after it
		last = b.Add(job.Step{Title: "Change the bounds of " + link.Label(), Reason: "It would otherwise grow the group again.",
			Call: set(&computepb.AutoscalingPolicy{MinNumReplicas: is.MinNumReplicas, MaxNumReplicas: is.MaxNumReplicas})}, last)
		last = b.Add(job.Step{Title: "Set " + link.Label() + " to " + own + " again", Reason: "It was off only for the resize.", Call: mode(own), Undoes: off}, last)
		return b.Add(patch, last)
	}
	last = b.Add(patch, last)
	return b.Add(job.Step{Title: "Turn " + link.Label() + " on again", Reason: "It sets the group's size from here on.", Call: mode("ON"), Undoes: off}, last)
}
