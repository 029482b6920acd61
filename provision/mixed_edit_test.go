package provision

import (
	"net/http"
	"testing"
	"time"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/sandbox"
)

// In these tests one edit changes several things that bear on each other.

func TestAFailedShrinkLeavesTheAutoscalerInItsMode(t *testing.T) {
	inWorld(t, func(w *world) {
		before := webPlan("group.targetSize", "4", "rollout.drainHook", "drain", "autoscaling", "{mode: ONLY_SCALE_OUT, minNumReplicas: 1, maxNumReplicas: 9}")
		after := edited(before, "autoscaling.mode", "ON", "autoscaling.maxNumReplicas", "2", "group.targetSize", "")
		mode := func() string {
			return must(w.outside.Autoscaler(w.ctx, webGroup.In(plan.Autoscalers))).GetAutoscalingPolicy().GetMode()
		}
		w.apply(before)
		w.answerHooks(func(hookCall) int { return http.StatusAccepted })
		w.ends(w.begin(after), job.Failed)
		w.want(mode() == "ONLY_SCALE_OUT", "the autoscaler is %s", mode())

		w.answerHooks(nil)
		w.apply(after)
		w.want(mode() == "ON", "the autoscaler is %s", mode())
		w.wantState(after, job.InPlace)
	})
}

func TestALeaverKeepsWhatTheSameEditMakesStateful(t *testing.T) {
	const state = "group.statefulPolicy.preservedState."
	for name, edits := range map[string][]string{
		"an address": {state + "internalIPs.nic0.autoDelete", plan.NeverDeleted},
		"a new disk": {"instance.disks[2]", "{deviceName: logs, initializeParams: {diskSizeGb: 10}}", state + "disks.logs.autoDelete", plan.NeverDeleted},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				before := withState(webPlan(), plan.NeverDeleted)
				w.apply(before)
				w.ends(w.consented(edited(onImage(before, "app-v2"), append(edits, "group.targetSize", "1")...)), job.Succeeded)
				time.Sleep(time.Minute)
				kept := must(w.Kept(w.ctx, owner, webGroup))
				w.want(len(kept) == 2 && kept[0].Member == kept[1].Member && kept[0].Entry != kept[1].Entry, "what is kept is %+v", kept)
			})
		})
	}
}

func TestACheckIsTriedOnAStartingVMBeforeARollout(t *testing.T) {
	inWorld(t, func(w *world) {
		before := webPlan("group.targetSize", "1")
		w.apply(before)
		w.ok(w.cloud.Preempt(w.vms(before)[0].Name))
		time.Sleep(time.Second)
		w.ends(w.begin(onImage(edited(before, portField, "9999"), "app-v2")), job.Failed, "no VM was repaired")
	})
}

func TestATrialDoesNotWaitForVMsThatOnlyTheRolloutCanMake(t *testing.T) {
	inWorld(t, func(w *world) {
		w.publish("gone", sandbox.Sound)
		before := onImage(webPlan("group.targetSize", "1"), "gone")
		w.apply(before)
		w.ok(w.cloud.DeleteImage("gone"))
		w.ok(w.cloud.Preempt(w.vms(before)[0].Name))
		time.Sleep(time.Minute)
		w.ends(w.begin(onImage(edited(before, portField, "8080"), "app-v2")), job.Succeeded)
	})
}
