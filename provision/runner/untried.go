package runner

import (
	"context"
	"slices"
	"time"

	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/job"
)

// A group that has no VM, or whose plan says mode: stage, takes an image without booting it. A stage of only such groups
// has shown nothing, and must not let the image through to a later one.

// mayBeUntried reports whether a later stage would boot the image although no rollout of this one has.
func (w *work) mayBeUntried() bool {
	boots := func(step job.Step) bool { return step.Number > w.Number && step.Stage != nil && step.Stage.WillBoot() }
	return w.Stage.Alone() && slices.ContainsFunc(w.job.Steps, boots)
}

// haltIfUntried puts all of a stage's groups in trouble, unless one of them has a VM that runs the image.
func (w *work) haltIfUntried(ctx context.Context, groups []*job.CampaignGroup) (halted bool, err error) {
	for _, group := range groups {
		runs, err := w.runsNewest(ctx, group)
		if runs || ctx.Err() != nil || databaseDown(err) || gcp.ClassOf(err).Passing() && !w.troubledFor(patience) {
			return false, err
		}
	}
	for _, group := range groups {
		group.State = job.GroupTroubled
		group.Status = "No VM of this stage runs the image, so the next stage would get it untried. Start one and retry, or leave the stage's groups out."
	}
	w.say(job.Error, "No VM of stage %s runs the image.", w.Stage.Name)
	return true, nil
}

// runsNewest reports whether any VM of a group runs on the template that the group is set to.
func (w *work) runsNewest(ctx context.Context, group *job.CampaignGroup) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	stored, err := w.Store.Plan(ctx, group.PlanID)
	if err != nil {
		return false, err
	}
	live, err := w.Fleet.Read(ctx, stored.Link, time.Now())
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(live.VMs, func(vm fleet.VM) bool { return vm.Serving() && vm.Intended() == live.Newest() }), nil
}
