package provision

import (
	"slices"
	"strings"
	"testing"
	"time"

	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/sandbox"
	"drover/provision/kind"
	"drover/provision/request"
)

// act previews an action and carries it out on that preview.
func (w *world) act(action kind.Action) *job.Job {
	w.t.Helper()
	preview := must(w.previewAction(webGroup, action))
	started, err := w.submitAction(webGroup, action, request.Consent{Token: preview.Token})
	w.ok(err)
	w.want(started != nil, "%+v started no job", action)
	return started
}

func (w *world) picture() *fleet.Group {
	time.Sleep(time.Millisecond)
	return must(w.config.Fleet.Read(w.ctx, webGroup, time.Now()))
}

func TestResizingEndsOnceTheVMsServeAndLeavesThePlanAlone(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(webPlan())
		first := w.act(kind.Action{Verb: job.ResizeGroup, Size: new(4)})
		second := must(w.submitAction(webGroup, kind.Action{Verb: job.ResizeGroup, Size: new(4)}, request.Consent{}))
		w.want(second.ID == first.ID, "a second click started another job")
		w.ends(first, job.Succeeded)
		w.want(w.picture().Counts().Serving == 4, "the counts are %+v", w.picture().Counts())
		w.wantNoChange(webPlan())
		w.wantDrift(webGroup, "group.targetSize")
	})
}

func TestResizingAnAutoscaledGroupChangesItsBounds(t *testing.T) {
	inWorld(t, func(w *world) {
		w.foreign(sandbox.GroupSpec{Size: 2, MaxSize: 4})
		_, err := w.submitAction(webGroup, kind.Action{Verb: job.ResizeGroup, Size: new(3)}, request.Consent{})
		w.wantRefusal(err, request.Invalid, "between 2 and 4")
		_, err = w.submitAction(webGroup, kind.Action{Verb: job.ResizeGroup, Min: new(5)}, request.Consent{})
		w.wantRefusal(err, request.Invalid, "the maximum, which is 4")
		w.ends(w.act(kind.Action{Verb: job.ResizeGroup, Min: new(5), Max: new(8)}), job.Succeeded)
		w.want(w.picture().Counts().Serving == 5, "the counts are %+v", w.picture().Counts())
	})
}

func TestAnActionOnABrokenGroupDoesNotWaitForIt(t *testing.T) {
	inWorld(t, func(w *world) {
		w.foreign(sandbox.GroupSpec{Size: 3, Autohealing: true, Image: "app-broken"})
		start := time.Now()
		w.ends(w.act(kind.Action{Verb: job.ResizeGroup, Size: new(1)}), job.Succeeded)
		w.want(time.Since(start) < time.Minute, "the job took %v", time.Since(start))
	})
}

func TestOnlyTheChosenVMsAreRecreatedOrDeleted(t *testing.T) {
	inWorld(t, func(w *world) {
		w.foreign(sandbox.GroupSpec{Size: 3, Autohealing: true})
		before := w.picture().VMs
		w.ends(w.act(kind.Action{Verb: job.RecreateVMs, VMs: []string{before[0].Link.Name}}), job.Succeeded)
		w.ends(w.act(kind.Action{Verb: job.DeleteVMs, VMs: []string{before[1].Link.Name}}), job.Succeeded)
		after := w.picture()
		w.want(after.Counts().Target == 2 && len(after.VMs) == 2 && after.VMs[0].Link == before[0].Link &&
			after.VMs[0].GetId() != before[0].GetId() && after.VMs[1].GetId() == before[2].GetId(), "before %v, after %v", before, after.VMs)
		_, err := w.submitAction(webGroup, kind.Action{Verb: job.DeleteVMs, VMs: []string{before[1].Link.Name}}, request.Consent{})
		w.wantRefusal(err, request.Invalid, "no VM named")
	})
}

func TestActionsThatLoseDataNameItAndNeedConsent(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(withState(webPlan(), "ON_PERMANENT_INSTANCE_DELETION"))
		vms := []string{w.picture().VMs[0].Link.Name}
		for _, action := range []kind.Action{{Verb: job.DeleteVMs, VMs: vms}, {Verb: job.ResizeGroup, Size: new(1)}} {
			_, err := w.submitAction(webGroup, action, request.Consent{})
			w.wantRefusal(err, request.Unconfirmed, "Disk state")
		}
		recreate := must(w.previewAction(webGroup, kind.Action{Verb: job.RecreateVMs, VMs: vms}))
		w.want(len(recreate.Loses()) == 0 && len(recreate.Keeps) == 1, "recreating loses %v and keeps %v", recreate.Loses(), recreate.Keeps)
	})
}

func TestRollingRestartAndReplaceReachEveryVMThroughTheGates(t *testing.T) {
	for _, verb := range []job.ActionVerb{job.RollingRestart, job.RollingReplace} {
		t.Run(string(verb), func(t *testing.T) {
			inWorld(t, func(w *world) {
				p := webPlan("group.targetSize", "4")
				w.apply(p)
				fewest := 4
				w.cloud.Observe(func(s sandbox.Snapshot) { fewest = min(fewest, s.Serving) })
				for range 2 {
					before := w.picture()
					ended := w.ends(w.act(kind.Action{Verb: verb}), job.Succeeded)
					w.want(len(ended.Rollout().Stages) > 1, "the rollout had no gate")
					for _, vm := range w.picture().VMs {
						same := slices.ContainsFunc(before.VMs, func(old fleet.VM) bool { return old.GetId() == vm.GetId() })
						w.want(vm.Serving() && vm.Intended() != before.Newest() && same == (verb == job.RollingRestart), "%v", vm)
					}
				}
				w.want(fewest == map[job.ActionVerb]int{job.RollingRestart: 3, job.RollingReplace: 4}[verb], "at one time %d VMs served", fewest)
				w.wantDrift(webGroup)
				w.wantNoChange(p)
			})
		})
	}
}

func TestUpdatingBringsAGroupThatIsNotManagedToItsOwnTemplate(t *testing.T) {
	inWorld(t, func(w *world) {
		w.foreign(sandbox.GroupSpec{Name: "other", Image: "app-v2"})
		w.foreign(sandbox.GroupSpec{Size: 2, Autohealing: true})
		w.want(must(w.submitAction(webGroup, kind.Action{Verb: job.UpdateVMs}, request.Consent{})) == nil, "there was nothing to update")
		edit := outsideEdits()["template"]
		w.ok(w.cloud.Do(edit.method, edit.path, edit.body))
		w.want(w.picture().State == fleet.Outdated, "the group is %s", w.picture().State)
		w.ends(w.act(kind.Action{Verb: job.UpdateVMs}), job.Succeeded)
		w.want(w.picture().Counts().UpToDate == 2 && w.picture().State == fleet.Steady, "the counts are %+v", w.picture().Counts())
	})
}

func TestActionsAreRefusedOnGKEsGroupsAndBesideARollout(t *testing.T) {
	inWorld(t, func(w *world) {
		resize := kind.Action{Verb: job.ResizeGroup, Size: new(3)}
		_, err := w.submitAction(w.foreign(sandbox.GroupSpec{Name: "gke-demo-pool-1a2b3c4d-grp", Size: 1}), resize, request.Consent{})
		w.wantRefusal(err, request.Invalid, "node pool")
		w.apply(webPlan())
		rolling := w.begin(onImage(webPlan(), "app-v2"))
		_, err = w.submitAction(webGroup, resize, request.Consent{})
		w.want(err != nil && strings.Contains(err.Error(), rolling.ID), "got %v", err)
	})
}

func TestRecreatingSurvivesEveryFault(t *testing.T) {
	breakEverywhere(t, trial{
		start: func(w *world) *job.Job {
			w.apply(webPlan())
			return w.act(kind.Action{Verb: job.RecreateVMs, VMs: []string{w.picture().VMs[0].Link.Name}})
		},
		ends:   job.Succeeded,
		verify: func(w *world) { w.want(w.picture().Counts().Serving == 2, "the counts are %+v", w.picture().Counts()) },
	})
}
