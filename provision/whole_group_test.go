package provision

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"drover/internal/job"
	"drover/provision/kind"
	"drover/provision/request"
)

func TestNamingAPortForTheFirstTimeCannotMoveABalancerOffPort80(t *testing.T) {
	inWorld(t, func(w *world) {
		w.balanced(onImage(webPlan(), "app-80"))
		time.Sleep(time.Minute)
		_, err := w.applyChange(request.Change{Plan: onImage(webPlan("group.namedPorts", "[{name: http, port: 8080}]"), "app-v2")}, request.Consent{})
		w.wantRefusal(err, request.ReplaceNotAllowed, "one number for all its VMs")
		w.apply(onImage(webPlan("group.namedPorts", "[{name: http, port: 80}]"), "app-80"))
	})
}

func TestAPortCannotMoveUnderABalancerWhoseVerdictsCannotBeRead(t *testing.T) {
	inWorld(t, func(w *world) {
		before := webPlan("healthCheck", "", "group.namedPorts", "[{name: http, port: 80}]")
		w.balanced(before)
		w.wire.breakWith(func(call sent) fault {
			if strings.HasSuffix(call.path, "/getHealth") {
				return forbidden
			}
			return ""
		})
		time.Sleep(time.Minute)
		_, err := w.applyChange(request.Change{Plan: edited(before, "group.namedPorts[0].port", "8080")}, request.Consent{})
		w.wantRefusal(err, request.ReplaceNotAllowed, "one number for all its VMs")
	})
}

func TestACheckIsTriedOnAVMThatWasOnlyStartingAtThePreview(t *testing.T) {
	inWorld(t, func(w *world) {
		before := webPlan("group.targetSize", "1")
		w.apply(before)
		w.ok(w.cloud.Preempt(w.vms(before)[0].Name))
		time.Sleep(time.Second)
		w.ends(w.begin(edited(before, portField, "9999")), job.Failed, "no VM was repaired")
		time.Sleep(5 * time.Minute)
		w.want(w.vms(before)[0].Serving, "the group is %v", w.vms(before))
	})
}

func TestAddingAnAutoscalerSaysHowManyServingVMsMayGo(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(webPlan("group.targetSize", "4"))
		w.wantWarning(w.preview(webPlan("group.targetSize", "", "autoscaling", "{minNumReplicas: 1, maxNumReplicas: 9}")), "apply.may-scale-in")
	})
}

func TestACheckThatRepairsNothingIsStillTriedIfABalancerGoesByIt(t *testing.T) {
	inWorld(t, func(w *world) {
		before := webPlan("healthCheck.name", "shared", "group.instanceLifecyclePolicy.onFailedHealthCheck", "DO_NOTHING")
		w.balanced(before)
		fingerprint := must(w.outside.BackendService(w.ctx, front)).GetFingerprint()
		w.ok(w.cloud.Do(http.MethodPatch, "global/backendServices/front", `{"fingerprint": "`+fingerprint+`", "healthChecks": ["global/healthChecks/shared"]}`))
		time.Sleep(time.Minute)

		w.ends(w.begin(edited(before, portField, "9999")), job.Failed)
		verdict := must(w.outside.BackendHealth(w.ctx, front, before.Key().Group()))[0].GetHealthState()
		w.want(verdict == "HEALTHY", "the balancer says %s", verdict)

		after := edited(before, portField, "8080")
		w.apply(after)
		w.want(w.group(after).GetInstanceLifecyclePolicy().GetOnFailedHealthCheck() == "DO_NOTHING", "repairs were turned on")
		w.wantNoChange(after)
	})
}

func TestLoweringBoundsDuringAPausedRolloutLeavesNoVMToTheAutoscalerUnsaid(t *testing.T) {
	inWorld(t, func(w *world) {
		before := webPlan("group.targetSize", "", "autoscaling", "{minNumReplicas: 4, maxNumReplicas: 9}")
		w.apply(before)
		j := w.until(w.begin(onImage(before, "app-v2")), inPhase(job.Soaking))
		w.command(j, job.Pause)
		w.ends(j, job.Paused)

		_, err := w.submitAction(webGroup, kind.Action{Verb: job.ResizeGroup, Min: new(1), Max: new(2)}, request.Consent{})
		w.wantRefusal(err, request.Invalid, "would choose")
		w.wantWarning(must(w.previewAction(webGroup, kind.Action{Verb: job.ResizeGroup, Min: new(1)})), "apply.may-scale-in")
	})
}
