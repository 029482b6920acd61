package provision

import (
	"testing"
	"time"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/kind"
)

func TestRevertingFindsTheFirstTryAfterOldJobsWerePruned(t *testing.T) {
	inWorld(t, func(w *world) {
		p := quorumPlan(2, "rollout.snapshot", "true")
		w.found(p)
		w.failedRollout(p, job.Paused)
		second := w.ends(w.begin(edited(onImage(p, "app-broken"), "instance.machineType", "e2-medium")), job.Paused)
		w.ok(w.store.Prune(w.ctx, time.Now()))
		w.ends(w.actOn(p, reverting(second)), job.Succeeded)
		w.wantData(p, "cp-1", "cp-2")
	})
}

func TestASecondTryAtGrowthWaitsForTheMemberThatTheFirstMade(t *testing.T) {
	inWorld(t, func(w *world) {
		sized := func(n int) *plan.Plan {
			return quorumPlan(n, "group.instanceLifecyclePolicy.onFailedHealthCheck", "DO_NOTHING")
		}
		w.found(sized(2))
		j := w.until(w.begin(sized(4)), func(*job.Job) bool { return w.cloud.SetHealth("cp-3", false) == nil })
		w.ends(j, job.Failed)
		w.ends(w.begin(sized(4)), job.Failed)
		w.wantMembers(sized(4), "cp-1", "cp-2", "cp-3")
		w.ok(w.cloud.SetHealth("cp-3", true))
		w.apply(sized(4))
		w.wantMembers(sized(4), "cp-1", "cp-2", "cp-3", "cp-4")
	})
}

func TestAResizeWaitsForTheMemberThatTheLastOneMade(t *testing.T) {
	inWorld(t, func(w *world) {
		p := quorumPlan(2)
		w.found(p)
		most := w.mostComing()
		w.until(w.actOn(p, kind.Action{Verb: job.ResizeGroup, Size: new(3)}), func(j *job.Job) bool { return j.Steps[0].State == job.StepDone })
		w.ends(w.actOn(p, kind.Action{Verb: job.ResizeGroup, Size: new(4)}), job.Succeeded)
		time.Sleep(time.Minute)
		w.want(most() == 1, "%d members were coming at once", most())
	})
}
