package group

import (
	"cmp"

	"drover/internal/job"
	"drover/internal/plan"
)

const autoscalerReason = "It sets the group's size from now on."

func (b *builder) apply() {
	template := b.EnsureTemplate()
	switch {
	case b.Missing(b.Subject) && !b.TakesOver.IsZero():
		b.Refuse("apply.replaces-gone", "replaces", "The %s no longer exists. Destroy its plan, so that this one makes a group of its own.", b.Subject.Label())
	case b.Missing(b.Subject):
		b.createGroup(b.Subject, template, b.ensureHealthCheck(b.healthCheck()))
	case b.Owns(b.Subject):
		c := b.newChange()
		if why := c.obstacle(); why != nil {
			c.replace(why, template)
		} else {
			c.changeGroup(template)
		}
	}
	b.DropRoles(b.Plan.Rollout.Mode == plan.ModeStage)
}

func (b *builder) createGroup(link plan.Link, template, check int) {
	b.Title = "Create " + link.Label()
	body := b.groupBody()
	if body.TargetSize == nil && b.Plan.Autoscaling != nil {
		body.TargetSize = new(plan.MinReplicas(b.Plan.Autoscaling))
	}
	last := b.insertGroup(link, body, template, check)
	if link != b.Plan.Key().Group() {
		b.Steps[last-1].Call.Role = job.Current
	}
	if b.Plan.Stateful() {
		last = b.addFounders(link, body, last)
	}
	if b.Plan.Autoscaling != nil {
		last = cmp.Or(b.Ensure(b.autoscaler(), b.autoscalerBody(b.autoscaler()), autoscalerReason, last), last)
	}
	b.dropHealthChecks(nil, last)
	last, joined := b.join(link, nil, last)
	b.finish(last, joined)
}

// finish waits until the group serves, by the services that it has joined too, and then deletes any leftovers.
func (b *builder) finish(last int, joined []string) {
	last = b.await(b.Subject, last)
	b.Steps[last-1].Await.Joined = joined
	b.retireLeftovers(b.Subject, last)
}

func (b *builder) await(link plan.Link, after ...int) int {
	await := &job.Await{Group: link, Deadline: *b.Plan.Rollout.Deadline, CheckHook: b.Plan.Rollout.CheckHook}
	if b.Plan.Autoscaling.GetMode() != "OFF" {
		await.AtLeast = int(b.Plan.Autoscaling.GetMinNumReplicas())
	}
	return b.Add(job.Step{Title: "Wait for the VMs", Await: await,
		Reason: "Google's work on a group ends before its VMs exist. The job goes on once they run and are healthy."}, after...)
}
