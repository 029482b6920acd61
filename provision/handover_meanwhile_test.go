package provision

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"drover/internal/job"
)

// drainingOldGroup replaces a balanced group, and returns once the old one waits for a drain hook that does not finish.
func (w *world) drainingOldGroup() *job.Job {
	before := unrepaired("rollout.drainHook", "drain", "rollout.deadline", "30m")
	w.balanced(before)
	w.answerHooks(func(hookCall) int { return http.StatusAccepted })
	return w.until(w.replace(inZones(before, "bc")), func(j *job.Job) bool {
		return slices.ContainsFunc(j.Steps, func(s job.Step) bool { return s.Removal != nil && len(s.Removal.Taken) > 0 })
	})
}

func TestTrafficReturnsAtOnceFromASuccessorThatDiesDuringALongDrain(t *testing.T) {
	inWorld(t, func(w *world) {
		j := w.drainingOldGroup()
		w.breakVMs(j.Promotion().Call.Target)
		w.wantTakingTraffic()
		w.ends(j, job.Failed, "Only 0 of the 2 VMs")
	})
}

func TestADrainOutlastsOneSickVMOfTheSuccessor(t *testing.T) {
	inWorld(t, func(w *world) {
		j := w.drainingOldGroup()
		sick := must(w.cloud.Snapshot(j.Promotion().Call.Target.Name)).VMs[0].Name
		w.ok(w.cloud.SetHealth(sick, false))
		time.Sleep(time.Minute)
		w.ok(w.cloud.SetHealth(sick, true))
		w.answerHooks(nil)
		w.ends(j, job.Succeeded)
	})
}

func TestAGroupIsNotEmptiedUnderATargetPoolThatItHasJoinedSinceThePreview(t *testing.T) {
	inWorld(t, func(w *world) {
		before := inZones(webPlan(), "ab")
		w.apply(before)
		j := w.until(w.replace(inZones(before, "bc")), inPhase(job.Soaking))
		w.ok(w.cloud.AddTargetPool("pool", "web", false))
		w.ends(j, job.Failed, "target pool pool")
		w.wantOldGroupWhole()
		w.ends(w.replace(inZones(before, "bc")), job.Succeeded)
		w.want(len(w.group(before).GetTargetPools()) == 1, "the new group is in no pool")
	})
}

func TestAReplacementMayLeaveATargetPoolThatThePlanDrops(t *testing.T) {
	inWorld(t, func(w *world) {
		before := inZones(webPlan(), "ab")
		w.apply(before)
		w.ok(w.cloud.AddTargetPool("pool", "web", false))
		w.apply(edited(before, "group.targetPools", "[projects/demo-project/regions/us-central1/targetPools/pool]"))
		w.ends(w.replace(inZones(before, "bc")), job.Succeeded)
		w.want(len(w.group(before).GetTargetPools()) == 0, "the new group is in the pool")
	})
}
