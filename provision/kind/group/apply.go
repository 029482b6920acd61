package group

import (
	"cmp"
	"fmt"

	"drover/internal/job"
	"drover/internal/plan"
)

const autoscalerReason = "It sets the group's size from now on."

func (b *builder) apply() {
	link, template := b.Plan.Key().Group(), b.EnsureTemplate()
	switch {
	case b.Missing(link):
		b.createGroup(link, template, b.ensureHealthCheck(b.healthCheck()))
	case b.Owns(link):
		b.changeGroup(link, template)
	}
}

func (b *builder) createGroup(link plan.Link, template, check int) {
	b.Title = "Create " + link.Label()
	body := b.groupBody()
	body.TargetSize = cmp.Or(body.TargetSize, new(b.Plan.Autoscaling.GetMinNumReplicas()))
	last := b.Create(link, body, fmt.Sprintf("It makes %s from the template.", plan.Count(int(body.GetTargetSize()), "VM")), template, check)
	if b.Plan.Autoscaling != nil {
		last = cmp.Or(b.Ensure(b.autoscaler(), b.autoscalerBody(b.autoscaler()), autoscalerReason, last), last)
	}
	b.dropHealthChecks(nil, last)
	b.await(link, last)
}

func (b *builder) await(link plan.Link, after ...int) {
	await := &job.Await{Group: link, Deadline: *b.Plan.Rollout.Deadline, CheckHook: b.Plan.Rollout.CheckHook}
	if b.Plan.Autoscaling.GetMode() != "OFF" {
		await.AtLeast = int(b.Plan.Autoscaling.GetMinNumReplicas())
	}
	b.Add(job.Step{Title: "Wait for the VMs", Await: await,
		Reason: "Google's work on a group ends before its VMs exist. The job ends once they run and are healthy."}, after...)
}
