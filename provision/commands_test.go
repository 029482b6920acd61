package provision

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"drover/db"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/sandbox"
	"drover/provision/kind"
	"drover/provision/request"
)

func TestAbortAndStopAreFinal(t *testing.T) {
	for command, state := range map[job.Command]job.State{job.Abort: job.RolledBack, job.Stop: job.Stopped} {
		t.Run(string(command), func(t *testing.T) {
			inWorld(t, func(w *world) {
				after := onImage(regional("6", "rollout.soak", "1h"), "app-v2")
				w.apply(regional("6"))
				worst := w.watch(after)
				j := w.until(w.begin(after), inPhase(job.Soaking))
				w.command(j, command)
				for range 2 { // before the job has acted on it, and after
					for _, later := range []job.Command{job.SkipSoak, job.Pause, job.Resume} {
						w.wantRefusal(w.Command(w.ctx, owner, j.ID, later), request.Conflict, "")
					}
					time.Sleep(2 * time.Second)
				}
				w.ends(j, state)
				_, reached := worst()
				w.want(reached == 1, "the image reached %d VMs", reached)
			})
		})
	}
}

func TestCancelEndsAJobWhoseOperationNeverDoes(t *testing.T) {
	inWorld(t, func(w *world) {
		w.ok(w.cloud.Inject(sandbox.StuckOperations()))
		j := w.begin(webPlan())
		time.Sleep(time.Minute)
		w.command(j, job.Cancel)
		asked := time.Now()
		j = w.ends(j, job.Cancelled, "may yet take effect")
		w.want(j.EndedAt.Sub(asked) < 15*time.Second, "it took %s", j.EndedAt.Sub(asked))
		w.ok(w.cloud.Lift(sandbox.StuckOperations()))
		time.Sleep(time.Minute)
		w.ends(must(w.submitted(request.Destroy{PlanID: j.PlanID}, request.Consent{})), job.Succeeded)
		w.want(len(w.inventory()) == 0, "left behind: %v", w.inventory())
	})
}

func TestOnlyAPlansLatestSetbackCanBeRetried(t *testing.T) {
	inWorld(t, func(w *world) {
		created := w.apply(webPlan())
		w.ok(w.cloud.FailNextOperation("instanceGroupManagers", "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE"))
		destruction := w.ends(must(w.submitted(request.Destroy{PlanID: created.PlanID}, request.Consent{})), job.Failed)
		rolledBack := w.ends(w.begin(onImage(webPlan(), "app-flaky")), job.RolledBack)
		w.apply(webPlan("group.targetSize", "3"))
		for old, words := range map[*job.Job]string{created: "succeeded", destruction: "Another job has come since", rolledBack: "Another job has come since"} {
			_, err := w.submitted(request.Retry{JobID: old.ID}, request.Consent{})
			w.wantRefusal(err, request.Conflict, words)
		}
	})
}

func TestPausedRolloutLeavesANamesakeGroupAlone(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(webPlan())
		j := w.until(w.begin(onImage(webPlan(), "app-v2")), inPhase(job.Soaking))
		w.command(j, job.Pause)
		w.ends(j, job.Paused)
		w.edit(webPlan(), "DELETE", "", "")
		time.Sleep(time.Minute)
		w.ok(w.cloud.AddGroup(sandbox.GroupSpec{Name: "web", Location: "us-central1-a", Size: 2}))
		w.wire.breakWith(nil)
		w.command(j, job.Resume)
		w.ends(j, job.Failed, "somebody else's")
		w.want(len(w.wire.changes()) == 0, "it sent %v", w.wire.changes())
	})
}

func TestGatewaysNotFoundNeverMeansGone(t *testing.T) {
	inWorld(t, func(w *world) {
		blip := func() {
			until := time.Now().Add(3 * time.Second)
			w.wire.breakWith(func(sent) fault {
				if time.Now().Before(until) {
					return gatewayNotFound
				}
				return ""
			})
		}
		after := onImage(webPlan(), "app-v2")
		w.apply(webPlan())
		j := w.until(w.begin(after), inPhase(job.Soaking))
		blip()
		w.ends(j, job.Succeeded)
		w.wantSettled(after)

		j = must(w.submitted(request.Destroy{PlanID: j.PlanID}, request.Consent{}))
		blip()
		w.ends(j, job.Succeeded)
		w.want(len(w.inventory()) == 0, "left behind: %v", w.inventory())
	})
}

func TestPlanIsNotReleasedWhileItsGroupHasARolloutsSettings(t *testing.T) {
	inWorld(t, func(w *world) {
		before := autoscaled(webPlan("group.updatePolicy.type", "PROACTIVE"))
		w.apply(before)
		j := w.until(w.begin(onImage(before, "app-v2")), inPhase(job.Soaking))
		w.command(j, job.Stop)
		w.ends(j, job.Stopped)
		w.wantRefusal(w.release(j.PlanID), request.Conflict, "Update type OPPORTUNISTIC instead of PROACTIVE")
		w.apply(before)
		w.ok(w.release(j.PlanID))
		w.want(w.group(before).GetUpdatePolicy().GetType() == "PROACTIVE" && w.scalingMode(before) == "ON", "the group is %v", w.group(before))
	})
}

func TestGroupThatMayBeRepairedInAnotherZoneKeepsUpdatingOnRepair(t *testing.T) {
	inWorld(t, func(w *world) {
		before := repairedAnywhere(webPlan())
		w.apply(before)
		j := w.until(w.begin(onImage(before, "app-v2")), inPhase(job.Soaking))
		w.want(w.group(before).GetInstanceLifecyclePolicy().GetForceUpdateOnRepair() == "YES", "the group is %v", w.group(before))
		w.ends(j, job.Succeeded)
	})
}

func TestPanicFailsOnlyItsJob(t *testing.T) {
	inWorld(t, func(w *world) {
		before := webPlan("rollout.drainHook", "drain")
		w.apply(before)
		w.hooks = func(http.ResponseWriter, *http.Request) { panic("in the step's own goroutine") }
		w.ends(w.actOn(before, kind.Action{Verb: job.ResizeGroup, Size: new(1)}), job.Failed, "a fault in Drover")
		w.want(len(w.vms(before)) == 2, "the group is %v", w.vms(before))
		w.apply(webPlan("name", "other"))
	})
}

func TestLedgerThatCannotBeReadDecidesNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		id := w.apply(webPlan()).PlanID
		ledger := must(w.store.Ledger(w.ctx, id))
		line := ledger[slices.IndexFunc(ledger, func(line job.Resource) bool { return line.Link.Collection == plan.Groups })]
		line.Applied = []byte(`{"targetSize": "many"}`)
		w.ok(w.store.Write(w.ctx, func(tx *db.Tx) error { return tx.Record(w.ctx, id, line) }))
		_, applyErr := w.applyChange(request.Change{Plan: webPlan("group.targetSize", "3")}, request.Consent{})
		_, driftErr := w.Drift(w.ctx, owner, line.Link)
		for _, err := range []error{applyErr, driftErr} {
			w.want(err != nil && strings.Contains(err.Error(), "record of group web cannot be read"), "got %v", err)
		}
	})
}

func TestDestructionWaitsForAnInsertThatACancelledJobLeftRunning(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := newWorldWith(t, sandbox.Options{OpDelay: time.Minute})
		j := w.begin(webPlan())
		time.Sleep(5 * time.Second)
		w.command(j, job.Cancel)
		w.ends(j, job.Cancelled, "may yet take effect")
		w.ends(must(w.submitted(request.Destroy{PlanID: j.PlanID}, request.Consent{})), job.Succeeded)
		time.Sleep(time.Hour)
		w.want(len(w.inventory()) == 0, "left behind: %v", w.inventory())
	})
}
