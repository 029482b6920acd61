package provision

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/sandbox"
	"drover/provision/kind"
	"drover/provision/request"
)

// quorumPlan returns a stateful group whose members are cp-1, cp-2 and so on, each with its number as node-id.
func quorumPlan(members int, edits ...string) *plan.Plan {
	p := withState(webPlan("group.targetSize", strconv.Itoa(members), "rollout.soak", "2s"), "NEVER")
	for i := range members {
		p = edited(p, plan.Item("perInstanceConfigs", i), fmt.Sprintf(`{name: cp-%d, preservedState: {metadata: {node-id: "%[1]d"}}}`, i+1))
	}
	return edited(p, edits...)
}

const secondsID = "perInstanceConfigs[1].preservedState.metadata.node-id"

// found applies a plan, and writes each member's name on its disk.
func (w *world) found(p *plan.Plan) *job.Job {
	w.t.Helper()
	j := w.apply(p)
	w.writeData(p, "")
	return j
}

func (w *world) writeData(p *plan.Plan, suffix string) {
	for _, vm := range w.vms(p) {
		w.ok(w.cloud.WriteData(vm.Name, "state", vm.Name+suffix))
	}
}

// wantData holds the members, in order of name, to the marks on their disks.
func (w *world) wantData(p *plan.Plan, want ...string) {
	w.t.Helper()
	var marks []string
	for _, name := range slices.Sorted(slices.Values(namesOf(w.vms(p)))) {
		marks = append(marks, must(w.cloud.ReadData(name, "state")))
	}
	w.want(slices.Equal(marks, want), "the members hold %q, want %q", marks, want)
}

func (w *world) instance(name string) *computepb.Instance {
	return must(w.outside.Instance(w.ctx, plan.Link{Project: sandbox.Project, Location: webGroup.Location, Collection: plan.Instances, Name: name}))
}

func (w *world) metadata(vm, key string) string {
	for _, item := range w.instance(vm).GetMetadata().GetItems() {
		if item.GetKey() == key {
			return item.GetValue()
		}
	}
	return ""
}

func (w *world) consented(p *plan.Plan) *job.Job {
	w.t.Helper()
	j, err := w.applyChange(request.Change{Plan: p}, consentToAll)
	w.ok(err)
	return j
}

func (w *world) wantError(preview *job.Preview, rule string) {
	w.t.Helper()
	w.want(preview.Findings.HasErrors() && hasRule(preview.Findings, rule), "want the error %s, got %v", rule, preview.Findings)
}

// mostComing returns the most members that were ever without service at once.
func (w *world) mostComing() func() int {
	var most atomic.Int32
	w.cloud.Observe(func(now sandbox.Snapshot) { most.Store(max(most.Load(), int32(len(now.VMs)-now.Serving))) })
	return func() int { return int(most.Load()) }
}

func TestNamedMembersKeepTheirSettingsThroughARollout(t *testing.T) {
	inWorld(t, func(w *world) {
		before := quorumPlan(3, "perInstanceConfigs[0].preservedState.internalIPs.nic0.ipAddress.literal", w.freeAddress())
		w.found(before)
		after := onImage(before, "app-v2")
		w.apply(after)
		w.wantData(after, "cp-1", "cp-2", "cp-3")
		w.want(w.metadata("cp-3", "node-id") == "3", "cp-3 lost its metadata")
		w.want(w.instance("cp-1").NetworkInterfaces[0].GetNetworkIP() == w.freeAddress(), "cp-1 lacks its address")
		w.wantState(after, job.InPlace)
		w.wantNoChange(after)
	})
}

func (w *world) freeAddress() string {
	subnet := must(w.outside.Subnetwork(w.ctx, plan.Link{Project: sandbox.Project, Location: "us-central1", Collection: plan.Subnetworks, Name: "default"}))
	return strings.Replace(subnet.GetIpCidrRange(), ".0.0/16", ".7.7", 1)
}

func TestChangingOneMemberTouchesNoOther(t *testing.T) {
	inWorld(t, func(w *world) {
		before := quorumPlan(3, "rollout.drainHook", "drain")
		w.found(before)
		ids, hooks, after := w.vmIDs(before), w.answerHooks(nil), edited(before, secondsID, "two")
		w.apply(after)
		w.want(w.metadata("cp-2", "node-id") == "two" && slices.Equal(w.vmIDs(after), ids), "the member was not refreshed in place")
		w.want(events(hooks()) == "drain returned" && hooks()[0].VM == "cp-2", "the hook heard %v", hooks())
		w.wantState(after, job.InPlace)

		unnamed := edited(after, "perInstanceConfigs[2]", "")
		w.apply(unnamed)
		w.want(w.metadata("cp-3", "node-id") == "", "the member kept settings that the plan no longer has")
		w.wantData(unnamed, "cp-1", "cp-2", "cp-3")
		w.wantState(unnamed, job.InPlace)
	})
}

func TestAMembersChangeNeverBringsAStagedTemplate(t *testing.T) {
	inWorld(t, func(w *world) {
		before := quorumPlan(2, "rollout.mode", "stage")
		w.found(before)
		w.ends(w.actOn(before, kind.Action{Verb: job.SnapshotMembers}), job.Succeeded)
		staged := onImage(before, "app-v2")
		w.wantError(w.preview(edited(staged, secondsID, "two")), "apply.member-behind")
		w.apply(staged)
		w.wantError(w.preview(edited(staged, secondsID, "two")), "apply.member-behind")
		w.wantError(must(w.previewAction(webGroup, restoring("cp-1"))), "apply.member-behind")
	})
}

func TestAMemberIsNotGivenWhatWouldKeepItDown(t *testing.T) {
	inWorld(t, func(w *world) {
		p := quorumPlan(2)
		w.found(p)
		const source = "perInstanceConfigs[0].preservedState.disks.state.source"
		w.wantError(w.preview(edited(p, source, "absent")), "apply.member-source")
		w.wantError(w.preview(edited(p, source, "cp-2-1")), "apply.member-source")
		w.ok(w.cloud.Do(http.MethodPost, "zones/us-central1-a/disks", `{"name": "spare"}`))
		_, err := w.applyChange(request.Change{Plan: edited(p, source, "spare")}, request.Consent{})
		w.wantRefusal(err, request.Unconfirmed, "cp-1-1 is detached and kept")
		w.ends(w.consented(edited(p, source, "spare")), job.Succeeded)
		w.wantData(p, "", "cp-2")
		w.wantKept("cp-1-1")
	})
}

func TestMembersJoinOneAtATimeAndTheSickAndNewestLeave(t *testing.T) {
	inWorld(t, func(w *world) {
		sized := func(n int) *plan.Plan {
			return withState(webPlan("location", "us-central1", "group.targetSize", strconv.Itoa(n), "rollout.soak", "2s",
				"group.instanceLifecyclePolicy.onFailedHealthCheck", "DO_NOTHING"), "NEVER")
		}
		w.found(sized(3))
		founders, most := namesOf(w.vms(sized(3))), w.mostComing()
		w.apply(sized(6))
		all := namesOf(w.vms(sized(6)))
		w.apply(onImage(sized(6), "app-v2")) // which makes every VM anew, in another order
		w.want(most() == 1, "%d members were away at once", most())

		w.ok(w.cloud.SetHealth(founders[1], false))
		time.Sleep(time.Minute)
		smaller := onImage(sized(3), "app-v2")
		reason := w.preview(smaller).Steps[0].Reason
		w.want(strings.Contains(reason, strings.Join([]string{founders[1], all[5], all[4]}, ", ")) && strings.Contains(reason, "Kept: Disk state"), "the preview says %q", reason)
		w.apply(smaller)
		w.want(slices.Equal(namesOf(w.vms(smaller)), []string{founders[0], founders[2], all[3]}), "of %v, %v are left", all, namesOf(w.vms(smaller)))
	})
}

func TestARenamedMemberJoinsBeforeTheOldOneLeaves(t *testing.T) {
	inWorld(t, func(w *world) {
		before := quorumPlan(3)
		w.found(before)
		after := edited(before, "perInstanceConfigs[0].name", "cp-4")
		worst := w.watch(after)
		w.apply(after)
		w.wantFloor(worst, 3)
		w.wantData(after, "cp-2", "cp-3", "")
		w.wantState(after, job.InPlace)
	})
}

func TestNamingMembersOfAFullGroupNeedsConsent(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(edited(quorumPlan(2), "perInstanceConfigs", ""))
		_, err := w.applyChange(request.Change{Plan: quorumPlan(2)}, request.Consent{})
		w.wantRefusal(err, request.Unconfirmed, "makes room for a named one")
	})
}

func TestMembersAreAdoptedAndTheirDriftSettled(t *testing.T) {
	inWorld(t, func(w *world) {
		p := quorumPlan(3)
		w.ok(w.release(w.found(p).PlanID))
		adopted := w.adopt(webGroup)
		w.want(adopted.Get("perInstanceConfigs") == p.Get("perInstanceConfigs"), "adopted %s", adopted.Get("perInstanceConfigs"))

		const added = "perInstanceConfigs[1].preservedState.metadata.theirs"
		w.edit(p, http.MethodPost, "/updatePerInstanceConfigs", `{"perInstanceConfigs": [{"name": "cp-2", "preservedState": {"metadata": {"node-id": "9", "theirs": "x"}}}]}`)
		w.wantDrift(webGroup, secondsID, added)
		w.wantState(p, job.Mixed)
		w.ends(must(w.submitted(request.Settle{Link: webGroup, Restore: []string{secondsID}, Keep: []string{added}}, consentToAll)), job.Succeeded)
		w.want(w.metadata("cp-2", "node-id") == "2" && w.metadata("cp-2", "theirs") == "x", "the member has %v", w.instance("cp-2").Metadata)
		w.wantState(p, job.InPlace)

		w.ends(w.actOn(p, kind.Action{Verb: job.DeleteVMs, VMs: []string{"cp-1"}}), job.Succeeded)
		w.wantDrift(webGroup, "group.targetSize", "perInstanceConfigs[0]")
		w.ends(must(w.submitted(request.Settle{Link: webGroup, Restore: []string{"group.targetSize", "perInstanceConfigs[0]"}}, consentToAll)), job.Succeeded)
		w.wantData(p, "", "cp-2", "cp-3")
		w.wantState(p, job.InPlace)
	})
}

func TestWaitingSettingsAreAppliedOnRequest(t *testing.T) {
	inWorld(t, func(w *world) {
		p := quorumPlan(2)
		w.found(p)
		w.edit(p, http.MethodPost, "/patchPerInstanceConfigs", `{"perInstanceConfigs": [{"name": "cp-2", "preservedState": {"metadata": {"theirs": "x"}}}]}`)
		time.Sleep(time.Second)
		w.wantWarning(w.preview(onImage(p, "app-v2")), "apply.member-pending")
		w.ends(w.actOn(p, kind.Action{Verb: job.UpdateVMs}), job.Succeeded)
		w.want(w.metadata("cp-2", "theirs") == "x", "the setting is not in effect")
	})
}

func TestAMemberIsTakenOutToBeExamined(t *testing.T) {
	inWorld(t, func(w *world) {
		p := quorumPlan(3, "group.instanceLifecyclePolicy.onFailedHealthCheck", "DO_NOTHING")
		w.found(p)
		w.ok(w.cloud.SetHealth("cp-2", false))
		time.Sleep(time.Minute)
		for _, verb := range []job.ActionVerb{job.AbandonVMs, job.RecreateEmpty} {
			w.wantError(must(w.previewAction(webGroup, kind.Action{Verb: verb, VMs: []string{"cp-1"}})), "action.quorum")
		}
		w.ends(w.actOn(p, kind.Action{Verb: job.AbandonVMs, VMs: []string{"cp-2"}, Stop: true}), job.Succeeded)
		w.wantData(p, "cp-1", "cp-3")
		w.want(w.instance("cp-2").GetStatus() == "TERMINATED" && must(w.cloud.ReadData("cp-2", "state")) == "cp-2", "the VM is not stopped with its data")
		w.wantError(must(w.Preview(w.ctx, owner, request.Settle{Link: webGroup, Restore: []string{"perInstanceConfigs[1]"}})), "apply.member-name-taken")
		w.wantError(must(w.Preview(w.ctx, owner, request.Discard{Group: webGroup, Items: w.wantKept("cp-2-1")})), "action.in-use")
	})
}

func TestFoundingSurvivesEveryFault(t *testing.T) { breakEverywhere(t, applying(quorumPlan(2))) }

// changingMembers is the trial of a plan applied to a group with data, of which never more than one member is away.
func changingMembers(before, after *plan.Plan, data ...string) trial {
	return onMembers(before, func(w *world) *job.Job { return w.consented(after) }, func(w *world) {
		w.wantData(after, data...)
		w.wantState(after, job.InPlace)
		w.wantNoChange(after)
	})
}

func onMembers(p *plan.Plan, start func(*world) *job.Job, verify func(*world)) trial {
	var away sync.Map
	return trial{ends: job.Succeeded,
		start: func(w *world) *job.Job {
			w.found(p)
			away.Store(w, w.mostComing())
			return start(w)
		},
		verify: func(w *world) {
			verify(w)
			most, _ := away.LoadAndDelete(w)
			w.want(most.(func() int)() <= 1, "more than one member was away at once")
		}}
}

func TestGrowingSurvivesEveryFault(t *testing.T) {
	breakEverywhere(t, changingMembers(quorumPlan(1), quorumPlan(2), "cp-1", ""))
}

func TestRenamingAMemberSurvivesEveryFault(t *testing.T) {
	breakEverywhere(t, changingMembers(quorumPlan(2), quorumPlan(2, "perInstanceConfigs[1].name", "cp-3"), "cp-1", ""))
}

func TestChangingMembersSurvivesEveryFault(t *testing.T) {
	after := quorumPlan(2, secondsID, "two", "perInstanceConfigs[0]", "")
	breakEverywhere(t, changingMembers(quorumPlan(2), after, "cp-1", "cp-2"))
}

func TestTakingAMemberOutSurvivesEveryFault(t *testing.T) {
	p := quorumPlan(2)
	breakEverywhere(t, onMembers(p,
		func(w *world) *job.Job {
			return w.actOn(p, kind.Action{Verb: job.AbandonVMs, VMs: []string{"cp-2"}, Stop: true})
		},
		func(w *world) {
			w.wantData(p, "cp-1")
			w.want(w.instance("cp-2").GetStatus() == "TERMINATED", "the VM runs")
		}))
}
