package selftest

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/fleet"
	"drover/internal/health"
	"drover/internal/job"
	"drover/internal/plan"
)

// These parts give the group a check that no VM can pass, the way that a job tries a changed one. They come last, since
// going back to the first check could take another ten minutes.

const (
	deadPort = 9999
	// verdictDelay allows for the failed probes that a check needs, once it has started, to reach a verdict.
	verdictDelay = 30 * time.Second
)

func (t *Test) switchCheck(ctx context.Context) error {
	before, err := t.settled(ctx)
	if err != nil {
		return err
	}
	t.Say("Switching to a health check that no VM passes, with repairs off. It may take ten minutes to start.")
	t.failingCheck = plan.Link{Project: t.Plan.Project, Collection: plan.HealthChecks, Name: t.Plan.Name + "-failing"}
	check := &computepb.HealthCheck{Name: &t.failingCheck.Name, Description: &t.Plan.Description,
		Type: new("TCP"), TcpHealthCheck: &computepb.TCPHealthCheck{Port: new(int32(deadPort))}}
	if err := t.call(ctx, job.Call{Verb: job.Insert, Target: t.failingCheck, Body: plan.Canonical(check)}); err != nil {
		return err
	}
	err = t.patch(ctx, fmt.Sprintf(`{"autoHealingPolicies": [{"healthCheck": %q, "initialDelaySec": %d}], "instanceLifecyclePolicy": {"onFailedHealthCheck": "DO_NOTHING"}}`,
		t.failingCheck, int(initialDelay.Seconds())))
	if err != nil {
		return t.blame(doNothingOnlyReports, err)
	}
	if err := t.awaitFirstVerdict(ctx); err != nil {
		return err
	}
	return t.watchForRepairs(ctx, before)
}

// failing returns the VMs that the new check has failed.
func (t *Test) failing(now reading) []fleet.VM {
	return now.where(func(vm fleet.VM) bool {
		state := vm.HealthBy(t.failingCheck)
		return state == "UNHEALTHY" || state == "TIMEOUT"
	})
}

func (t *Test) awaitFirstVerdict(ctx context.Context) error {
	began, passed := time.Now(), ""
	_, started, err := t.watch(ctx, health.Silence+verdictDelay, func(now reading) bool {
		for _, vm := range now.vms {
			if vm.HealthBy(t.failingCheck) == "HEALTHY" {
				passed = vm.Link.Name
			}
		}
		return len(t.failing(now)) > 0
	})
	if err != nil {
		return err
	}
	t.note(checkInheritsNothing, passed == "", "it called %s healthy", cmp.Or(passed, "no VM"))
	waited := plan.FormatDuration(time.Since(began).Round(time.Second))
	if !started {
		return t.require(checkStarts, false, "it had failed no VM after %s", waited)
	}
	t.note(checkStarts, true, "its first verdict came after %s", waited)
	return nil
}

// watchForRepairs outlasts the initial delay, after which autohealing would act.
func (t *Test) watchForRepairs(ctx context.Context, before reading) error {
	t.Say("Watching that the failing VMs are not repaired.")
	const limit = initialDelay + verdictDelay + quiet
	now, repaired, err := t.watch(ctx, limit, func(now reading) bool { return len(now.touched(before.vms)) > 0 })
	if err != nil {
		return err
	}
	if repaired {
		return t.require(doNothingOnlyReports, false, "%s", inWords(now.touched(before.vms)))
	}
	failing := len(t.failing(now))
	t.note(doNothingOnlyReports, failing == Size, "after %s, %d of %d were reported failing and none was repaired", plan.FormatDuration(limit), failing, Size)
	return nil
}

// deleteUnverified does what a rollback does to a broken canary.
func (t *Test) deleteUnverified(ctx context.Context) error {
	t.Say("Adding a VM that cannot pass the check, and deleting it.")
	if err := t.setScaling(ctx, "OFF"); err != nil {
		return err
	}
	before, err := t.read(ctx)
	if err != nil {
		return err
	}
	if err := t.resize(ctx, Size+1); err != nil {
		return err
	}
	now, err := t.await(ctx, "a third VM to run", func(now reading) bool { return len(now.where(fleet.VM.Running)) > Size })
	if err != nil {
		return err
	}
	canary := now.addedSince(before)[0]
	if err := t.deleteByName(ctx, canary); err != nil {
		return t.blame(deletesUnverified, err)
	}
	now, gone, err := t.watch(ctx, deadline, func(now reading) bool { return !now.has(canary) })
	if err != nil {
		return err
	}
	if !gone {
		t.note(deletesUnverified, false, "%s was still there after %s", canary.Link.Name, plan.FormatDuration(deadline))
		return nil
	}
	touched := now.touched(before.vms)
	t.note(deletesUnverified, len(touched) == 0, "%s went while %s, and %s", canary.Link.Name, canary.GetCurrentAction(), inWords(touched))
	return nil
}

// clearList takes the check away, as a job does when a group's first check fails its trial.
func (t *Test) clearList(ctx context.Context) error {
	if err := t.patch(ctx, `{"autoHealingPolicies": []}`); err != nil {
		return t.blame(emptyListClears, err)
	}
	now, err := t.read(ctx)
	if err != nil {
		return err
	}
	check := (&fleet.Group{Manager: now.manager}).HealthCheckLink()
	t.note(emptyListClears, check.IsZero(), "the group's health check is %s", cmp.Or(check.Name, "gone"))
	return nil
}
