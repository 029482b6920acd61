package provision

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/request"
)

const (
	projectRoot  = "/compute/v1/projects/demo-project/"
	zoneRoot     = projectRoot + "zones/us-central1-a/"
	appGroupPath = zoneRoot + "instanceGroups/app"
)

// changeOutside makes a call as another tool would, and waits for its operation.
func (w *world) changeOutside(method, path, body string) {
	w.t.Helper()
	w.call(method, path, body)
	time.Sleep(time.Minute)
}

func TestAPlanThatLacksOneOfItsResourcesIsNotInPlace(t *testing.T) {
	const account = "/v1/projects/demo-project/serviceAccounts/app-runner@demo-project.iam.gserviceaccount.com"
	for name, c := range map[string]struct {
		plan *plan.Plan
		path string
	}{
		"a group's account":  {webPlan("serviceAccount.accountId", "app-runner"), account},
		"a group's schedule": {webPlan("resourcePolicies[0]", dailySnapshots), projectRoot + "regions/us-central1/resourcePolicies/daily"},
		"a pool's account":   {poolPlan("serviceAccount.accountId", "app-runner"), account},
		"a VM's spare disk":  {vmPlan("disks[0]", "{name: shared, sizeGb: 30}"), zoneRoot + "disks/shared"},
		"a VM's group":       {fullVM(), appGroupPath},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				id := w.apply(c.plan).PlanID
				time.Sleep(2 * time.Minute)
				w.wantState(c.plan, job.InPlace)
				w.changeOutside(http.MethodDelete, c.path, "")
				status := w.status(c.plan)
				w.want(status.State == job.PartlyMade && strings.Contains(status.Detail, plan.ShortName(c.path)), "the plan is %+v", status)
				quick := must(w.PlanStatus(w.ctx, owner, *must(w.store.Plan(w.ctx, id)), true))
				w.want(quick.State != job.InPlace, "the list calls the plan in place")
				w.apply(c.plan)
				w.wantState(c.plan, job.InPlace)
			})
		})
	}
}

func TestWhatLiesAroundAVMDriftsToo(t *testing.T) {
	for field, edit := range map[string]struct{ path, body string }{
		"instanceGroup": {appGroupPath + "/removeInstances",
			`{"instances": [{"instance": "https://www.googleapis.com/compute/v1/projects/demo-project/zones/us-central1-a/instances/app"}]}`},
		"instanceGroup.namedPorts": {appGroupPath + "/setNamedPorts", `{"namedPorts": [{"name": "http", "port": 81}]}`},
		"disks[1].resourcePolicies": {zoneRoot + "disks/shared-spare/addResourcePolicies",
			`{"resourcePolicies": ["projects/demo-project/regions/us-central1/resourcePolicies/daily"]}`},
	} {
		for _, keep := range []bool{false, true} {
			if keep && field == "instanceGroup" {
				continue
			}
			t.Run(field, func(t *testing.T) {
				inWorld(t, func(w *world) {
					p := fullVM("disks[1]", "{name: shared-spare, sizeGb: 30}")
					w.apply(p)
					w.changeOutside(http.MethodPost, edit.path, edit.body)
					w.wantDrift(p.Key().VM(), field)
					settlement := request.Settle{Link: p.Key().VM(), Restore: []string{field}}
					if keep {
						settlement.Keep, settlement.Restore = settlement.Restore, nil
					}
					j := must(w.submitted(settlement, request.Consent{}))
					if w.want(keep == (j == nil), "settling started %+v", j); j != nil {
						w.ends(j, job.Succeeded)
					}
					w.wantState(p, job.InPlace)
				})
			})
		}
	}
}

func TestARevisionIsNotInPlaceOnceAFailedJobHasAppliedPartOfAnother(t *testing.T) {
	const viewers = `{roles/compute.osLogin: ["group:ops@example.com"]}`
	for name, c := range map[string]struct {
		before, after *plan.Plan
		refused       string
	}{
		"a VM's image":    {vmPlan(), onImage(vmPlan("iam", viewers), "app-v2"), "setIamPolicy"},
		"a VM's hostname": {vmPlan(), vmPlan("iam", viewers, "vm.hostname", "app.example.com"), "setIamPolicy"},
		"a pool's kubelet": {poolPlan(),
			poolPlan("nodePool.config.kubeletConfig.podPidsLimit", "2048", "nodePool.config.resourceLabels.team", "shop"), "resourceLabels"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				id := w.apply(c.before).PlanID
				w.wire.breakWith(func(call sent) fault {
					if strings.Contains(call.path+call.body, c.refused) {
						return refuseChanges(call)
					}
					return ""
				})
				w.ends(w.force(c.after), job.Failed)
				w.wire.breakWith(nil)
				w.wantState(c.before, job.Mixed)
				quick := must(w.PlanStatus(w.ctx, owner, *must(w.store.Plan(w.ctx, id)), true))
				w.want(quick.State != job.InPlace, "the list calls the plan in place")
				w.ends(w.force(c.before), job.Succeeded)
				w.wantState(c.before, job.InPlace)
			})
		})
	}
}

func TestSettlingOneFieldMakesNothingAgainThatWasDeleted(t *testing.T) {
	inWorld(t, func(w *world) {
		const description = "group.description"
		edit := outsideEdits()["autoscaler gone"]
		w.drifted(edit)
		w.edit(edit.plan, http.MethodPatch, "", `{"description": "theirs"}`)
		time.Sleep(time.Minute)
		_, err := w.submitted(request.Settle{Link: webGroup, Keep: []string{description}}, consentToAll)
		w.wantRefusal(err, request.Invalid, "autoscaler web")
		j := must(w.submitted(request.Settle{Link: webGroup, Keep: []string{description, edit.field}}, consentToAll))
		w.want(j == nil, "keeping both started %+v", j)
		w.wantState(edit.plan, job.InPlace)
	})
}

func TestAPreviewSaysWhichDriftANewVMLoses(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(vmPlan())
		w.changeOutside(http.MethodPost, zoneRoot+"instances/app/setLabels", `{"labels": {"owner": "them"}, "labelFingerprint": "`+w.vm().GetLabelFingerprint()+`"}`)
		w.changeOutside(http.MethodPost, zoneRoot+"disks/app-1/resize", `{"sizeGb": "40"}`)
		p := vmPlan("vm.hostname", "app.example.com")
		preview := w.preview(p)
		w.ends(w.force(p), job.Succeeded)
		var left []plan.Change
		for _, one := range w.status(p).Drift {
			left = append(left, one.Change)
		}
		w.want(len(left) == 1 && slices.Equal(preview.Drift, left), "the preview had %+v stay, and %+v did", preview.Drift, left)
		w.wantWarning(preview, "apply.drift-lost")
	})
}

func TestAPreviewDoesNotSayThatADiskWhichItMakesAgainStaysAway(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(vmPlan())
		w.changeOutside(http.MethodPost, zoneRoot+"instances/app/detachDisk?deviceName=data", "")
		w.changeOutside(http.MethodDelete, zoneRoot+"disks/app-1", "")
		preview := w.preview(vmPlan())
		w.apply(vmPlan())
		w.wantState(vmPlan(), job.InPlace)
		w.want(len(preview.Drift) == 0, "the preview had %+v stay", preview.Drift)
	})
}

func TestEveryEditThatCannotReachAStatefulDiskIsSaid(t *testing.T) {
	for field, c := range map[string]struct {
		was, is string
		drifts  bool
	}{
		stateParams + ".description":         {is: "The data", drifts: true},
		stateParams + ".replicaZones":        {is: "[us-central1-a, us-central1-b]", drifts: true},
		stateParams + ".diskType":            {was: "pd-ssd"},
		stateParams + ".resourceManagerTags": {is: `{"tagKeys/1": "tagValues/2"}`},
		stateParams + ".licenses":            {is: "[projects/demo-project/global/licenses/paid]"},
		"instance.disks[1].guestOsFeatures":  {is: "[{type: GVNIC}]"},
	} {
		t.Run(field, func(t *testing.T) {
			inWorld(t, func(w *world) {
				before := edited(withState(webPlan("group.targetSize", "1"), "NEVER"), stateSize, "200", field, c.was)
				w.apply(before)
				after := edited(before, field, c.is)
				w.wantWarning(w.preview(after), "apply.stateful-disk-stays")
				if !c.drifts {
					return
				}
				w.apply(after)
				w.wantDrift(webGroup, field)
				fresh := edited(after, "name", "fresh")
				w.apply(fresh)
				w.wantState(fresh, job.InPlace)
			})
		})
	}
}

func TestAnEditThatNothingWillGetIsSaid(t *testing.T) {
	template := webPlan("kind", "template", "group", "", "healthCheck", "", "rollout", "")
	for rule, plans := range map[string][2]*plan.Plan{
		"apply.description-stays": {template, edited(template, "description", "The shop")},
		"apply.disk-stays":        {vmPlan(), vmPlan("instance.disks[0].guestOsFeatures", "[{type: GVNIC}]")},
	} {
		t.Run(rule, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.apply(plans[0])
				w.wantWarning(w.preview(plans[1]), rule)
			})
		})
	}
}

func TestADiskThatIsAttachedInAnotherWayHasDrifted(t *testing.T) {
	const disk = "instance.disks[1]."
	for field, attachment := range map[string]string{disk + "deviceName": `"deviceName": "other"`, disk + "mode": `"deviceName": "data", "mode": "READ_ONLY"`} {
		t.Run(field, func(t *testing.T) {
			inWorld(t, func(w *world) {
				p, label := vmPlan(disk+"autoDelete", "false"), disk+"initializeParams.labels.owner"
				w.apply(p)
				data := w.disk("app-1")
				w.editVM("detachDisk?deviceName=data", "")
				w.editVM("attachDisk", `{"source": "`+data.GetSelfLink()+`", `+attachment+`}`)
				w.changeOutside(http.MethodPost, zoneRoot+"disks/app-1/setLabels", `{"labels": {"owner": "them"}, "labelFingerprint": "`+data.GetLabelFingerprint()+`"}`)
				w.wantDrift(p.Key().VM(), label, field)
				kept := must(w.Preview(w.ctx, owner, request.Settle{Link: p.Key().VM(), Keep: []string{label, field}}))
				w.want(len(kept.Steps) == 0 && !kept.Findings.HasErrors(), "keeping takes %+v, with %v", kept.Steps, kept.Findings)
				w.ends(must(w.submitted(request.Settle{Link: p.Key().VM(), Restore: []string{label, field}}, request.Consent{})), job.Succeeded)
				w.wantState(p, job.InPlace)
				w.want(w.disk("app-1").GetId() == data.GetId(), "the disk was made anew")
			})
		})
	}
}
