package selftest

import (
	"context"
	"slices"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/access"
	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
)

// Extra is an optional part of the test. It runs after the whole rollout, and leaves the group with Size serving VMs.
type Extra struct {
	Name, About string
	// Allow is the time to allow for it, and VMs the most that run meanwhile.
	Allow time.Duration
	VMs   int

	assumptions []Assumption
	run         func(*Test, context.Context) error
}

// Extras are all of the optional parts.
var Extras = []Extra{
	{"pause", "Pauses a rollout in flight", 15 * time.Minute, MostVMs, []Assumption{pauseHoldsStill}, (*Test).pauseInFlight},
	{"autoscaler", "Has the autoscaler add a VM and take one", 25 * time.Minute, Size + 1, []Assumption{scalesToBounds}, (*Test).moveBounds},
	{"repair", "Stops a VM, for the group to repair", 10 * time.Minute, Size, []Assumption{repairShows, repairKeepsVersion}, (*Test).repair},
	{"errors", "Makes a group whose VM cannot be made", 10 * time.Minute, Size, []Assumption{errorsNameTheVM}, (*Test).listErrors},
	{"stateful", "Replaces a VM with a stateful 10 GB disk", 15 * time.Minute, Size + 1, []Assumption{stateOutlastsVM}, (*Test).keepState},
}

func (t *Test) runExtras(ctx context.Context) error {
	for _, extra := range t.Extras {
		if err := extra.run(t, ctx); err != nil {
			return err
		}
	}
	return nil
}

func (t *Test) pauseInFlight(ctx context.Context) error {
	t.Say("Rolling out again, to pause while the first new VM is being made.")
	before, err := t.settled(ctx)
	if err != nil {
		return err
	}
	fewest, asked := Size, false
	j, err := t.apply(ctx, t.booting(": paused"), func(j *job.Job) error {
		now, err := t.read(ctx)
		if err != nil {
			return err
		}
		fewest = min(fewest, now.serving())
		if asked || len(now.addedSince(before)) == 0 || !j.State.Active() {
			return nil
		}
		asked = true
		return t.Service.Command(ctx, access.Owner, j.ID, job.Pause)
	})
	if err != nil {
		return err
	}
	if j.State != job.Paused || !asked {
		return t.require(pauseHoldsStill, false, "the job is %s: %s", j.State, j.Outcome)
	}
	paused, err := t.settled(ctx)
	if err != nil {
		return err
	}
	still, seen, err := t.stays(ctx, paused.target(), paused.vms)
	if err != nil {
		return err
	}
	if err := t.Service.Command(ctx, access.Owner, j.ID, job.Resume); err != nil {
		return err
	}
	if j, err = t.follow(ctx, j.ID, nil); err != nil {
		return err
	}
	t.note(pauseHoldsStill, still && fewest == Size && j.State == job.Succeeded, "at least %d of %d served, %s, and the resumed job is %s", fewest, Size, seen, j.State)
	return succeeded(j, nil)
}

// scaleInLimit allows for the ten minutes in which an autoscaler does not shrink a group that it has grown.
const scaleInLimit = 10*time.Minute + deadline

func (t *Test) moveBounds(ctx context.Context) error {
	t.Say("Raising the autoscaler's bounds, and lowering them. It may take ten minutes to scale in.")
	began := time.Now()
	for _, size := range []int32{Size + 1, Size} {
		if err := t.patchScaling(ctx, &computepb.AutoscalingPolicy{MinNumReplicas: &size, MaxNumReplicas: &size}); err != nil {
			return t.blame(scalesToBounds, err)
		}
		now, followed, err := t.watch(ctx, scaleInLimit, func(now reading) bool { return now.target() == int(size) })
		if err != nil {
			return err
		}
		if !followed {
			return t.require(scalesToBounds, false, "with both bounds at %d, the target size stayed %d", size, now.target())
		}
		if _, err := t.settled(ctx); err != nil {
			return err
		}
	}
	t.note(scalesToBounds, true, "it went to %d and back in %s", Size+1, plan.FormatDuration(time.Since(began).Round(time.Second)))
	return nil
}

// repair first stages a template, so that a repair has another version to take.
func (t *Test) repair(ctx context.Context) error {
	if err := t.stageScript(ctx, ": not for repairs"); err != nil {
		return err
	}
	before, err := t.settled(ctx)
	if err != nil {
		return err
	}
	vm := before.vms[0]
	t.Say("Stopping " + vm.Link.Name + ", for the group to repair.")
	if err := t.call(ctx, job.Call{Verb: job.StopVM, Target: vm.Link}); err != nil {
		return err
	}
	_, shown, err := t.watch(ctx, deadline, func(now reading) bool {
		return slices.ContainsFunc(now.vms, func(same fleet.VM) bool {
			return same.Link == vm.Link && (same.GetCurrentAction() == "RECREATING" || same.GetId() != vm.GetId())
		})
	})
	if err != nil {
		return err
	}
	if !shown {
		return t.require(repairShows, false, "%s showed neither within %s", vm.Link.Name, plan.FormatDuration(deadline))
	}
	t.note(repairShows, true, "%s showed it", vm.Link.Name)
	now, err := t.settled(ctx)
	if err != nil {
		return err
	}
	repaired, _ := now.find(vm.Link)
	t.note(repairKeepsVersion, repaired.Intended() == vm.Intended(), "it had %s, and has %s", vm.Intended().Template.Name, repaired.Intended().Template.Name)
	return nil
}
