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
	"drover/provision/request"
)

const (
	stateParams = "instance.disks[1].initializeParams"
	stateSize   = stateParams + ".diskSizeGb"
)

func (w *world) stateDisks(p *plan.Plan) (disks []*computepb.Disk) {
	for _, vm := range must(w.config.Fleet.Read(w.ctx, w.subject(p), time.Now())).VMs {
		if source := vm.GetPreservedStateFromPolicy().GetDisks()["state"].GetSource(); source != "" && vm.GetCurrentAction() != "DELETING" {
			disks = append(disks, must(w.config.Cloud.Disk(w.ctx, plan.LinkOf(source))))
		}
	}
	return disks
}

func withGrownState(p *plan.Plan) *plan.Plan {
	return edited(p, stateSize, "200", stateParams+".labels.tier", "gold", stateParams+".resourcePolicies", "[nightly]", "resourcePolicies",
		"[{name: nightly, snapshotSchedulePolicy: {schedule: {dailySchedule: {daysInCycle: 1, startTime: '04:00'}}}}]")
}

func (w *world) wantGrownState(p *plan.Plan) {
	w.t.Helper()
	disks := w.stateDisks(p)
	w.want(len(disks) == 2, "there are %d disks", len(disks))
	for _, disk := range disks {
		w.want(disk.GetSizeGb() == 200 && disk.GetLabels()["tier"] == "gold" && len(disk.GetResourcePolicies()) == 1, "the disk is %v", disk)
	}
	w.wantState(p, job.InPlace)
}

func TestStatefulDisksAreChangedWithNoVMReplaced(t *testing.T) {
	inWorld(t, func(w *world) {
		before := withState(webPlan(), "NEVER")
		id := w.apply(before).PlanID
		vms, first := w.vmIDs(before), plan.LinkOf(w.stateDisks(before)[0].GetSelfLink())
		w.ok(w.cloud.Do(http.MethodPost, "zones/us-central1-a/disks/"+first.Name+"/setLabels",
			`{"labels": {"owner": "them"}, "labelFingerprint": "`+w.stateDisks(before)[0].GetLabelFingerprint()+`"}`))
		time.Sleep(time.Minute)

		after := withGrownState(before)
		w.apply(after)
		w.want(slices.Equal(w.vmIDs(after), vms), "a VM was replaced")
		w.want(w.stateDisks(after)[0].GetLabels()["owner"] == "them", "another tool's label is gone")
		w.wantDrift(after.Key().Group(), stateParams+".labels")
		w.ends(must(w.submitted(request.Settle{Link: after.Key().Group(), Restore: []string{stateParams + ".labels"}}, consentToAll)), job.Succeeded)
		w.wantGrownState(after)
		w.wantNoChange(after)

		// The schedule stays with the disks that use it.
		w.ends(must(w.submitted(request.Destroy{PlanID: id}, consentToAll)), job.Succeeded)
	})
}

func TestADiskThatBecomesStatefulIsChangedToo(t *testing.T) {
	inWorld(t, func(w *world) {
		stateful := withState(webPlan(), "NEVER")
		w.apply(edited(stateful, "group.statefulPolicy", ""))
		w.apply(withGrownState(stateful))
		w.wantGrownState(stateful)
	})
}

func TestARetryFinishesTheChangeOfStatefulDisks(t *testing.T) {
	inWorld(t, func(w *world) {
		before := withState(webPlan(), "NEVER")
		w.apply(before)
		last := w.stateDisks(before)[1].GetName()
		w.wire.breakWith(func(call sent) fault {
			if strings.Contains(call.path, last) && strings.Contains(call.path, "/disks/") {
				return refuseChanges(call)
			}
			return ""
		})
		j := w.ends(w.begin(withGrownState(before)), job.Failed)
		w.wire.breakWith(nil)
		w.want(w.status(before).State != job.InPlace, "the first revision is called in place")
		w.ends(must(w.submitted(request.Retry{JobID: j.ID}, consentToAll)), job.Succeeded)
		w.wantGrownState(before)
	})
}

func TestWhatCannotReachAStatefulDiskIsSaidAndShown(t *testing.T) {
	for field, value := range map[string]string{stateSize: "20", stateParams + ".diskType": "pd-balanced"} {
		t.Run(field, func(t *testing.T) {
			inWorld(t, func(w *world) {
				before := edited(withState(webPlan(), "NEVER"), stateSize, "50", stateParams+".diskType", "pd-ssd")
				w.apply(before)
				after, link := edited(before, field, value), before.Key().Group()
				w.wantWarning(w.preview(after), "apply.stateful-disk-stays")
				w.apply(after)
				w.wantDrift(link, field)
				_, err := w.submitted(request.Settle{Link: link, Restore: []string{field}}, consentToAll)
				w.wantRefusal(err, request.Invalid, "cannot be restored")
				w.ends(must(w.submitted(request.Settle{Link: link, Keep: []string{field}}, consentToAll)), job.Succeeded)
				w.wantState(before, job.InPlace)
			})
		})
	}
}

func TestAStatefulBootDiskIsSaidToKeepItsImage(t *testing.T) {
	inWorld(t, func(w *world) {
		before := webPlan("instance.disks[0].deviceName", "boot", "group.statefulPolicy.preservedState.disks.boot.autoDelete", "NEVER")
		w.apply(before)
		w.wantState(before, job.InPlace)
		w.wantWarning(w.preview(onImage(before, "app-v2")), "apply.stateful-disk-stays")
	})
}

func TestAChangeOfStatefulDisksSurvivesEveryFault(t *testing.T) {
	before := withState(webPlan("rollout.soak", "2s"), "NEVER")
	tr := applying(before, withGrownState(before))
	tr.verify = func(w *world) { w.wantGrownState(before) }
	breakEverywhere(t, tr)
}
