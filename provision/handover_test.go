package provision

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/kind"
	"drover/provision/request"
)

// unrepaired returns a group in two zones whose VMs stay down once they fail.
func unrepaired(edits ...string) *plan.Plan {
	return inZones(webPlan(append(edits, "group.instanceLifecyclePolicy.onFailedHealthCheck", "DO_NOTHING")...), "ab")
}

func (w *world) breakVMs(group plan.Link) {
	for _, vm := range must(w.cloud.Snapshot(group.Name)).VMs {
		w.ok(w.cloud.SetHealth(vm.Name, false))
	}
	time.Sleep(time.Minute)
}

// pauseAfterTheGates pauses a replacement whose new group has passed its last gate, and returns that group.
func (w *world) pauseAfterTheGates(j *job.Job) plan.Link {
	w.wire.breakWith(func(sent) fault {
		if now := must(w.store.Job(w.ctx, j.ID)); now.Promotion().State != job.StepWaiting {
			w.ok(w.Command(w.ctx, owner, j.ID, job.Pause))
		}
		return ""
	})
	defer w.wire.breakWith(nil)
	return w.ends(j, job.Paused).Promotion().Call.Target
}

func (w *world) resume(j *job.Job) *job.Job {
	w.command(j, job.Resume)
	return w.until(j, func(j *job.Job) bool { return j.State != job.Paused })
}

func (w *world) wantOldGroupWhole() {
	w.t.Helper()
	old, err := w.cloud.Snapshot("web")
	w.want(err == nil && old.Serving == 2, "%d VMs of the old group serve (%v)", old.Serving, err)
}

// wantTakingTraffic holds that group web has its two VMs, and its whole capacity in the service.
func (w *world) wantTakingTraffic() {
	w.t.Helper()
	w.wantOldGroupWhole()
	entry := w.backends()[0]
	w.want(plan.ShortName(entry.GetGroup()) == "web" && (entry.CapacityScaler == nil || entry.GetCapacityScaler() == 1), "its backend is %v", entry)
}

func TestTheOldGroupLosesNothingToASuccessorThatFailedDuringAPause(t *testing.T) {
	for name, mishap := range map[string]func(*world, plan.Link){
		"unhealthy": (*world).breakVMs,
		"by the check hook": func(w *world, next plan.Link) {
			w.answerHooks(func(call hookCall) int {
				if call.Group == next.Name {
					return http.StatusServiceUnavailable
				}
				return http.StatusOK
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				before := unrepaired("rollout.checkHook", "check")
				w.balanced(before)
				j := w.replace(inZones(before, "bc"))
				mishap(w, w.pauseAfterTheGates(j))
				w.resume(j)
				time.Sleep(30 * time.Second)
				w.wantTakingTraffic()
				w.ends(j, job.Failed, "Only 0 of the 2 VMs")
				w.wantTakingTraffic()
			})
		})
	}
}

func TestAGroupOutsideAnyServiceIsNotDeletedForASuccessorThatHasFailed(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(unrepaired())
		j := w.replace(inZones(unrepaired(), "bc"))
		w.breakVMs(w.pauseAfterTheGates(j))
		w.ends(w.resume(j), job.Failed, "Only 0 of the 2 VMs")
		w.wantOldGroupWhole()
	})
}

func TestTheOldGroupGetsItsTrafficBackIfTheSuccessorFailsWhileItIsDrained(t *testing.T) {
	inWorld(t, func(w *world) {
		before := unrepaired("rollout.drainHook", "drain")
		w.balanced(before)
		w.answerHooks(func(hookCall) int { return http.StatusAccepted })
		j := w.until(w.replace(inZones(before, "bc")), func(j *job.Job) bool {
			return slices.ContainsFunc(j.Steps, func(s job.Step) bool { return s.Removal != nil && s.State == job.StepRunning })
		})
		w.breakVMs(j.Promotion().Call.Target)
		w.ends(j, job.Failed)
		w.wantTakingTraffic()
	})
}

func TestNoOldVMGoesOnceTheSuccessorHasBeenDetached(t *testing.T) {
	inWorld(t, func(w *world) {
		w.balanced(unrepaired())
		j := w.replace(inZones(unrepaired(), "bc"))
		w.pauseAfterTheGates(j)
		service := must(w.outside.BackendService(w.ctx, front))
		service.Backends = service.Backends[:1]
		w.ok(w.cloud.Do(http.MethodPatch, "global/backendServices/front",
			string(plan.Canonical(&computepb.BackendService{Fingerprint: service.Fingerprint, Backends: service.Backends}))))
		w.ends(w.resume(j), job.Failed, "out of backend service front")
		w.wantTakingTraffic()
	})
}

func TestASuccessorGetsTheSizeThatTheOldGroupHasByThen(t *testing.T) {
	resize := kind.Action{Verb: job.ResizeGroup, Size: new(5)}
	t.Run("resized during a pause", func(t *testing.T) {
		inWorld(t, func(w *world) {
			before := inZones(webPlan(), "ab")
			w.balanced(before)
			j := w.until(w.replace(inZones(before, "bc")), inPhase(job.Soaking))
			w.command(j, job.Pause)
			w.ends(j, job.Paused)
			w.ends(w.actOn(before, resize), job.Succeeded)
			w.ends(w.resume(j), job.Succeeded)
			w.wantOnlyBackend(before, 5)
		})
	})
	t.Run("with its autoscaler off", func(t *testing.T) {
		inWorld(t, func(w *world) {
			before := inZones(webPlan("group.targetSize", "", "autoscaling", "{minNumReplicas: 2, maxNumReplicas: 9}"), "ab")
			w.balanced(before)
			w.ok(w.cloud.SetLoad("web", 5))
			time.Sleep(time.Minute)
			w.ok(w.cloud.Do(http.MethodPatch, "regions/us-central1/autoscalers?autoscaler=web", `{"name": "web", "autoscalingPolicy": {"mode": "OFF"}}`))
			time.Sleep(time.Minute)
			w.ends(w.replace(inZones(before, "bc")), job.Succeeded)
			w.wantOnlyBackend(before, 5)
		})
	})
}

func TestAnAbortDeletesNoSuccessorThatCannotBeDrained(t *testing.T) {
	inWorld(t, func(w *world) {
		before := inZones(webPlan("rollout.drainHook", "drain"), "ab")
		w.balanced(before)
		w.answerHooks(func(hookCall) int { return http.StatusAccepted })
		j := w.until(w.replace(inZones(before, "bc")), func(j *job.Job) bool { return j.Rollout().Growth.Size == 2 && j.Rollout().Phase == job.Soaking })
		w.command(j, job.Abort)
		w.ends(j, job.RolledBack, "Left undone")
		w.want(len(w.groupNames()) == 2, "the groups are %v", w.groupNames())

		w.answerHooks(nil)
		w.apply(before)
		w.wantOnlyBackend(before, 2)
	})
}

func TestASuccessorInheritsNoOverrideOfAPausedRollout(t *testing.T) {
	inWorld(t, func(w *world) {
		before := inZones(webPlan("group.updatePolicy.type", "PROACTIVE", "autoscaling", "{minNumReplicas: 2, maxNumReplicas: 9}"), "ab")
		w.balanced(before)
		j := w.until(w.begin(onImage(before, "app-v2")), inPhase(job.Soaking))
		w.command(j, job.Pause)
		w.ends(j, job.Paused)
		after := inZones(onImage(before, "app-v2"), "bc")
		w.ends(w.replace(after), job.Succeeded)
		w.wantOnlyBackend(after, 2)
		w.wantState(after, job.InPlace)
		w.wantSettled(after)
		w.ok(w.release(w.planID(after)))
	})
}

func TestAPoolIsNotDeletedForASuccessorThatIsGone(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(poolPlan())
		j := w.replace(spotPool())
		next := w.pauseAfterTheGates(j)
		must(w.outside.Send(w.ctx, job.Call{Verb: job.Delete, Target: next}, ""))
		time.Sleep(10 * time.Minute)
		w.ends(w.resume(j), job.Failed)
		w.want(slices.Equal(w.poolNames(), []string{"batch"}), "the pools are %v", w.poolNames())
	})
}

func TestAnAbortBeforeTheGatesDrainsTheSuccessorAtOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		before := inZones(webPlan(), "ab")
		w.balanced(before)
		j := w.until(w.replace(inZones(before, "bc")), func(j *job.Job) bool { return j.Steps[2].State == job.StepRunning })
		w.command(j, job.Abort)
		j = w.ends(j, job.RolledBack)
		w.want(!strings.Contains(j.Outcome, "Left undone"), "%s", w.log(j))
		w.wantOnlyBackend(before, 2)
	})
}

func TestAPauseSeesThroughTheOldVMThatIsBeingDrained(t *testing.T) {
	inWorld(t, func(w *world) {
		before := inZones(webPlan("rollout.drainHook", "drain"), "ab")
		w.balanced(before)
		w.answerHooks(func(hookCall) int { return http.StatusAccepted })
		j := w.until(w.replace(inZones(before, "bc")), func(j *job.Job) bool {
			return slices.ContainsFunc(j.Steps, func(s job.Step) bool { return s.Removal != nil && len(s.Removal.Taken) > 0 })
		})
		w.command(j, job.Pause)
		w.answerHooks(nil)
		w.ends(j, job.Paused)
		w.ends(w.resume(j), job.Succeeded)
		w.wantOnlyBackend(before, 2)
	})
}

func TestAGroupIsNotEmptiedUnderAServiceThatItHasJoinedSinceThePreview(t *testing.T) {
	inWorld(t, func(w *world) {
		before := inZones(webPlan(), "ab")
		w.balanced(before)
		j := w.until(w.replace(inZones(before, "bc")), inPhase(job.Soaking))
		w.ok(w.cloud.AddBackendService("back", "web"))
		w.ends(j, job.Failed, "backend service back")
		w.wantTakingTraffic()
		w.ends(w.replace(inZones(before, "bc")), job.Succeeded)
	})
}

func TestASuccessorIsKeptIfTheOldPlanWasDestroyedDuringAPause(t *testing.T) {
	for name, released := range map[string]bool{"and kept": false, "and released": true} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				before := webPlan("backends", "[{service: front}]")
				after := edited(before, "location", "us-central1-b", "name", "next", "replaces", "us-central1-a/web")
				w.balanced(webPlan())
				old := w.apply(before).PlanID
				j := w.until(w.begin(after), inPhase(job.Soaking))
				w.command(j, job.Pause)
				w.ends(j, job.Paused)
				w.ends(must(w.submitted(request.Destroy{PlanID: old}, consentToAll)), job.Succeeded)
				if released {
					w.ok(w.release(old))
				}
				w.ends(w.resume(j), job.Succeeded)
				w.wantOnlyBackend(after, 2)
			})
		})
	}
}
