package provision

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"drover/internal/job"
	"drover/provision/kind"
	"drover/provision/request"
)

func TestAskingForWhatIsSoAlreadyEndsTheJobThatWaitsToChangeIt(t *testing.T) {
	resize := func(size int) request.Request {
		return request.Act{Target: webGroup, Action: kind.Action{Verb: job.ResizeGroup, Size: &size}}
	}
	unchanged := request.Apply{Change: request.Change{Plan: webPlan()}}
	rollOut := request.Apply{Change: request.Change{Plan: onImage(webPlan(), "app-v2")}}
	for name, c := range map[string]struct {
		first, second request.Request
		want          job.State
	}{
		"a file that is reverted":         {rollOut, unchanged, job.Stopped},
		"a resize that is taken back":     {resize(5), resize(2), job.Stopped},
		"an unchanged file and an action": {resize(5), unchanged, job.Paused},
		"an idle action and a rollout":    {rollOut, resize(2), job.Paused},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.apply(webPlan())
				w.freeze(time.Hour)
				waiting := must(w.submitted(c.first, request.Consent{}))
				findings := fmt.Sprint(must(w.Preview(w.ctx, owner, c.second)).Findings)
				w.want(must(w.submitted(c.second, request.Consent{})) == nil, "it started a job")
				w.ends(waiting, c.want)
				w.want(strings.Contains(findings, waiting.Title) == (c.want == job.Stopped), "the preview says %s", findings)
			})
		})
	}
}

func TestDestroyingAPlanEndsTheJobThatWaitsToMakeIt(t *testing.T) {
	inWorld(t, func(w *world) {
		w.freeze(time.Hour)
		waiting := w.begin(webPlan())
		must(w.submitted(request.Destroy{PlanID: waiting.PlanID}, request.Consent{}))
		w.ends(waiting, job.Stopped, "Destroy group web")
	})
}

func TestRolloutThatWaitedSuitsAGroupThatHasShrunk(t *testing.T) {
	inWorld(t, func(w *world) {
		before := webPlan("group.targetSize", "5", "rollout.window", windowIn(10*time.Minute, time.Hour))
		w.apply(before)
		next := onImage(before, "app-v2")
		j := w.ends(w.begin(next), job.Paused)
		w.ends(w.actOn(before, kind.Action{Verb: job.ResizeGroup, Size: new(2)}), job.Succeeded)
		w.waitOut(j)
		w.ends(j, job.Succeeded)
		w.want(len(w.vmsOn(next)) == 2, "the group is %v", w.vms(next))
	})
}

func TestGoingBackToTheDataFromBeforeDoesNotWait(t *testing.T) {
	inWorld(t, func(w *world) {
		p := quorumPlan(2, "rollout.snapshot", "true", "rollout.onFailure", "pause")
		w.found(p)
		failed := w.failedRollout(p, job.Paused)
		w.freeze(time.Hour)
		w.ends(w.actOn(p, kind.Action{Verb: job.RevertRollout, Job: failed.ID}), job.Succeeded)
	})
}

func TestTurningAPoolsUpgradeRoundDoesNotWait(t *testing.T) {
	inWorld(t, func(w *world) {
		link := poolPlan().Key().Pool()
		w.ok(w.cloud.AddNodePool("demo", "batch", 6))
		w.call(http.MethodPut, "/v1/"+link.String(), `{"machineType": "n2-standard-4"}`)
		w.freeze(time.Hour)
		for _, verb := range []job.ActionVerb{job.CancelNodeUpgrade, job.RollBackNodeUpgrade} {
			time.Sleep(10 * time.Second)
			w.ends(must(w.submitAction(link, kind.Action{Verb: verb}, request.Consent{})), job.Succeeded)
			time.Sleep(time.Minute)
		}
	})
}

func TestRollbackThatNeedsAConfirmationDoesNotWait(t *testing.T) {
	inWorld(t, func(w *world) {
		p := withState(webPlan("group.targetSize", "1", "rollout.soak", "2s"), "ON_PERMANENT_INSTANCE_DELETION")
		w.apply(p)
		back := request.Change{PlanID: w.apply(withState(p, "NEVER")).PlanID, Revision: 1}
		w.freeze(time.Hour)
		_, err := w.applyChange(back, request.Consent{})
		w.wantRefusal(err, request.Unconfirmed, "data")
		w.ends(must(w.applyChange(back, request.Consent{DataLoss: true})), job.Succeeded)
	})
}
