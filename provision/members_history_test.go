package provision

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/kind"
	"drover/provision/request"
)

// These tests ask something of a group whose members have a past: a failed rollout, a restore or a deletion.

const stateRule = "group.statefulPolicy.preservedState.disks.state.autoDelete"

func reverting(j *job.Job) kind.Action { return kind.Action{Verb: job.RevertRollout, Job: j.ID} }

func TestRevertingASecondTryGivesBackTheDataFromBeforeTheFirst(t *testing.T) {
	inWorld(t, func(w *world) {
		p := quorumPlan(2, "rollout.snapshot", "true")
		w.found(p)
		w.failedRollout(p, job.Paused)
		second := w.ends(w.begin(edited(onImage(p, "app-broken"), "instance.machineType", "e2-medium")), job.Paused)
		w.ends(w.actOn(p, reverting(second)), job.Succeeded)
		w.wantData(p, "cp-1", "cp-2")
	})
}

func TestAnEndedRolloutDoesNotRevertALaterOne(t *testing.T) {
	inWorld(t, func(w *world) {
		p := quorumPlan(1, "rollout.snapshot", "true")
		w.found(p)
		first := w.failedRollout(edited(p, "rollout.onFailure", "rollback"), job.RolledBack)
		w.failedRollout(p, job.Paused)
		w.wantError(must(w.previewAction(webGroup, reverting(first))), "action.no-rollout")
	})
}

func TestARestoreSaysThatASnapshotIsOfAnEarlierGroup(t *testing.T) {
	inWorld(t, func(w *world) {
		p := quorumPlan(1, stateRule, plan.DeletedWithVM)
		id := w.found(p).PlanID
		w.snapshot(p)
		w.ends(must(w.submitted(request.Destroy{PlanID: id}, consentToAll)), job.Succeeded)
		w.apply(p)
		w.wantWarning(must(w.previewAction(webGroup, restoring("cp-1"))), "action.other-member")
	})
}

func TestARestoredDiskFollowsTheStatefulPolicy(t *testing.T) {
	inWorld(t, func(w *world) {
		p := edited(quorumPlan(1, stateRule, plan.DeletedWithVM), "perInstanceConfigs", "")
		w.found(p)
		name := w.vms(p)[0].Name
		w.snapshot(p)
		w.ends(w.actOn(p, restoring(name)), job.Succeeded)
		safe := edited(p, stateRule, plan.NeverDeleted)
		w.apply(safe)
		w.wantData(safe, name)
		w.wantState(safe, job.InPlace)
		w.wantNoChange(safe)
		loses := must(w.previewAction(webGroup, kind.Action{Verb: job.DeleteVMs, VMs: []string{name}})).Loses()
		w.want(len(loses) == 0, "deleting the member would lose %v", loses)
	})
}

func TestARenamedMemberLeavesTheDiskThatThePreviewKeeps(t *testing.T) {
	inWorld(t, func(w *world) {
		w.found(quorumPlan(1))
		after := quorumPlan(1, "perInstanceConfigs[0].name", "cp-2", stateRule, plan.DeletedWithVM)
		w.ends(w.consented(after), job.Succeeded, "cp-1-1")
		w.wantKept("cp-1-1")
		w.wantState(after, job.InPlace)
	})
}

func TestAShrinkLeavesTheDiskThatThePreviewKeeps(t *testing.T) {
	inWorld(t, func(w *world) {
		w.found(quorumPlan(2))
		w.ends(w.consented(quorumPlan(1, stateRule, plan.DeletedWithVM)), job.Succeeded, "cp-2-1")
		w.wantKept("cp-2-1")
	})
}

func TestARenamedMemberMayTakeOverItsDisk(t *testing.T) {
	inWorld(t, func(w *world) {
		w.found(quorumPlan(2))
		after := quorumPlan(2, "perInstanceConfigs[1]", "{name: cp-3, preservedState: {disks: {state: {source: cp-2-1}}}}")
		w.apply(after)
		w.wantData(after, "cp-1", "cp-2")
	})
}

func TestGrowthGivesADeletedMembersPlaceToNoStranger(t *testing.T) {
	inWorld(t, func(w *world) {
		w.found(quorumPlan(2))
		w.ends(w.actOn(quorumPlan(2), kind.Action{Verb: job.DeleteVMs, VMs: []string{"cp-1"}}), job.Succeeded)
		drift := w.preview(quorumPlan(3)).Drift
		w.want(len(drift) == 0, "the preview says that %v stays", drift)
		w.apply(quorumPlan(3))
		w.wantMembers(quorumPlan(3), "cp-1", "cp-2", "cp-3")
		w.wantState(quorumPlan(3), job.InPlace)
	})
}

func TestAResizeGivesADeletedMembersPlaceToNoStranger(t *testing.T) {
	inWorld(t, func(w *world) {
		p := quorumPlan(2)
		w.found(p)
		w.ends(w.actOn(p, kind.Action{Verb: job.DeleteVMs, VMs: []string{"cp-1"}}), job.Succeeded)
		w.ends(w.actOn(p, kind.Action{Verb: job.ResizeGroup, Size: new(2)}), job.Succeeded)
		w.wantMembers(p, "cp-1", "cp-2")
		w.wantState(p, job.InPlace)
	})
}

func TestARenamedMemberLeavesAlthoughAnotherIsMissing(t *testing.T) {
	inWorld(t, func(w *world) {
		p := quorumPlan(2)
		w.found(p)
		w.ends(w.actOn(p, kind.Action{Verb: job.DeleteVMs, VMs: []string{"cp-1"}}), job.Succeeded)
		w.apply(quorumPlan(2, "perInstanceConfigs[1].name", "cp-3"))
		w.wantMembers(p, "cp-3")
	})
}

func TestAShrinkAfterARolloutKnowsWhatTheNewPolicyKeeps(t *testing.T) {
	inWorld(t, func(w *world) {
		w.found(quorumPlan(2, stateRule, plan.DeletedWithVM))
		after := onImage(quorumPlan(1), "app-v2")
		loses := w.preview(after).Loses()
		w.want(len(loses) == 0, "the preview says that %v is lost", loses)
		w.apply(after)
		w.wantKept("cp-2-1")
	})
}

func TestAShrinkListsADiskThatTheSameEditMadeStateful(t *testing.T) {
	inWorld(t, func(w *world) {
		logs := []string{"instance.disks[2]", "{deviceName: logs, autoDelete: true, initializeParams: {diskSizeGb: 10}}"}
		w.found(quorumPlan(2, logs...))
		after := edited(onImage(quorumPlan(1, logs...), "app-v2"), "group.statefulPolicy.preservedState.disks.logs.autoDelete", plan.NeverDeleted)
		w.ends(w.consented(after), job.Succeeded)
		disks := w.listed("zones/us-central1-a/disks")
		time.Sleep(time.Minute)
		kept := must(w.Kept(w.ctx, owner, webGroup))
		w.want(len(disks) == 3+len(kept), "of %v, only %d are listed as kept", disks, len(kept))
	})
}

func TestDataGoesBackAfterTheOldRevisionWasAppliedAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		p := quorumPlan(2, "rollout.snapshot", "true")
		w.found(p)
		j := w.failedRollout(p, job.Paused)
		w.apply(p)
		w.ends(w.actOn(p, reverting(j)), job.Succeeded)
		w.wantData(p, "cp-1", "cp-2")
	})
}

func TestARolloutOfAnEarlierGroupCannotBeReverted(t *testing.T) {
	inWorld(t, func(w *world) {
		p := quorumPlan(1, "rollout.snapshot", "true", "rollout.onFailure", "rollback", stateRule, plan.DeletedWithVM)
		w.found(p)
		j := w.failedRollout(p, job.RolledBack)
		w.ends(must(w.submitted(request.Destroy{PlanID: j.PlanID}, consentToAll)), job.Succeeded)
		w.apply(p)
		w.wantError(must(w.previewAction(webGroup, reverting(j))), "action.no-rollout")
	})
}

func TestARolloutThatIsPausedAsItMovesAMemberRemembersIt(t *testing.T) {
	inWorld(t, func(w *world) {
		p := quorumPlan(2, "rollout.snapshot", "true")
		w.found(p)
		j := w.until(w.begin(onImage(p, "app-broken")), func(j *job.Job) bool {
			return slices.ContainsFunc(j.Rollout().Taken, func(taken job.Taken) bool { return !taken.SentAt.IsZero() })
		})
		w.command(j, job.Pause)
		moved := w.ends(j, job.Paused).Rollout().Moved
		w.want(len(moved) == 1, "the rollout remembers %v as moved, so its page offers no way back for the data", moved)
	})
}

func TestEveryJobThatTakesSnapshotsDeletesTheOldest(t *testing.T) {
	inWorld(t, func(w *world) {
		p := quorumPlan(1, "rollout.snapshot", "true", "rollout.keepSnapshots", "2")
		w.found(p)
		w.snapshot(p)
		w.snapshot(p)
		w.ends(w.actOn(p, kind.Action{Verb: job.RecreateVMs, VMs: []string{"cp-1"}}), job.Succeeded)
		w.wantSnapshots(2)
		const id = "perInstanceConfigs[0].preservedState.metadata.node-id"
		w.apply(edited(p, id, "one"))
		w.wantSnapshots(2)
		w.apply(edited(onImage(p, "app-v2"), id, "first")) // which takes the member twice
		w.wantSnapshots(2)
	})
}

func TestAStagedTemplateDoesNotLetSnapshotsPileUp(t *testing.T) {
	inWorld(t, func(w *world) {
		p := quorumPlan(1, "rollout.mode", "stage", "rollout.keepSnapshots", "1")
		w.found(p)
		w.apply(onImage(p, "app-v2"))
		w.snapshot(p)
		w.snapshot(p)
		w.wantSnapshots(1)
	})
}

func TestARestoredDiskThatOthersMadePerishIsDrift(t *testing.T) {
	inWorld(t, func(w *world) {
		p := quorumPlan(1)
		w.found(p)
		w.snapshot(p)
		w.ends(w.actOn(p, restoring("cp-1")), job.Succeeded)
		w.edit(p, http.MethodPost, "/patchPerInstanceConfigs", fmt.Sprintf(`{"perInstanceConfigs": [{"name": "cp-1", "preservedState": {"disks": {"state": {"source": %q, "autoDelete": %q}}}}]}`,
			w.instance("cp-1").Disks[1].GetSource(), plan.DeletedWithVM))
		const field = "perInstanceConfigs[0].preservedState.disks.state"
		w.wantDrift(webGroup, field)
		w.ends(must(w.submitted(request.Settle{Link: webGroup, Restore: []string{field}}, consentToAll)), job.Succeeded)
		w.wantData(p, "cp-1")
		w.wantState(p, job.InPlace)
	})
}

func TestTheOldRevisionTakesBackAMembersChangeThatDidNotFinish(t *testing.T) {
	inWorld(t, func(w *world) {
		p := quorumPlan(2, "rollout.soak", "1m")
		w.found(p)
		j := w.begin(edited(p, "perInstanceConfigs[0].preservedState.metadata.node-id", "one", secondsID, "two"))
		w.until(j, func(*job.Job) bool { return w.metadata("cp-1", "node-id") == "one" })
		w.command(j, job.Cancel)
		w.ends(j, job.Cancelled)
		w.apply(p)
		w.want(w.metadata("cp-1", "node-id") == "1", "the member keeps the setting of the revision that was given up")
		w.wantState(p, job.InPlace)
	})
}

func TestTheOldRevisionTakesBackAShrinkThatDidNotFinish(t *testing.T) {
	inWorld(t, func(w *world) {
		p := quorumPlan(3)
		w.found(p)
		j := w.until(w.begin(quorumPlan(1)), func(*job.Job) bool { return w.group(p).GetTargetSize() == 2 })
		w.command(j, job.Cancel)
		w.ends(j, job.Cancelled)
		time.Sleep(time.Minute)
		w.apply(p)
		w.wantMembers(p, "cp-1", "cp-2", "cp-3")
		w.wantState(p, job.InPlace)
	})
}

func (w *world) wantMembers(p *plan.Plan, want ...string) {
	w.t.Helper()
	names := slices.Sorted(slices.Values(namesOf(w.vms(p))))
	w.want(slices.Equal(names, want), "the members are %v, want %v", names, want)
}
