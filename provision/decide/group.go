package decide

import (
	"cmp"
	"fmt"

	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
)

const autoscalerReason = "It sets the group's size from now on."

func (b *builder) applyGroup() {
	link, template := b.Plan.Key().Group(), b.ensureTemplate()
	switch {
	case b.missing(link):
		b.createGroup(link, template, b.ensure(b.healthCheck(), healthCheckReason))
	case b.owns(link):
		b.changeGroup(link, template)
	}
}

func (b *builder) createGroup(link plan.Link, template, check int) {
	b.Title = "Create " + Name(link)
	body := b.groupBody()
	body.TargetSize = cmp.Or(body.TargetSize, new(b.Plan.Autoscaling.GetMinNumReplicas()))
	last := b.create(link, body, fmt.Sprintf("It makes %s from the template.", plan.Count(int(body.GetTargetSize()), "VM")), template, check)
	if b.Plan.Autoscaling != nil {
		last = cmp.Or(b.ensure(b.autoscaler(), autoscalerReason, last), last)
	}
	b.dropHealthChecks(nil, last)
	b.await(link, last)
}

func (b *builder) await(link plan.Link, after ...int) {
	await := &job.Await{Group: link, Deadline: *b.Plan.Rollout.Deadline, CheckHook: b.Plan.Rollout.CheckHook}
	if b.Plan.Autoscaling.GetMode() != "OFF" {
		await.AtLeast = int(b.Plan.Autoscaling.GetMinNumReplicas())
	}
	b.add(job.Step{Title: "Wait for the VMs", Await: await,
		Reason: "Google's work on a group ends before its VMs exist. The job ends once they run and are healthy."}, after...)
}

// Readiness counts the VMs that serve and those that should. A group is ready when the two meet and no VM is on its
// way out.
func Readiness(group *fleet.Group, atLeast int) (serving, wanted int, ready bool) {
	leaving := false
	for _, vm := range group.VMs {
		if vm.Serving() {
			serving++
		}
		leaving = leaving || vm.GetCurrentAction() == "DELETING"
	}
	wanted = max(atLeast, int(group.Manager.GetTargetSize()))
	return serving, wanted, serving >= wanted && !leaving
}
