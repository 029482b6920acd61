package provision

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/plan/cost"
	"drover/internal/sandbox"
	"drover/provision/kind"
	"drover/provision/request"
	"drover/provision/steps"
)

func (w *world) status(p *plan.Plan) job.PlanStatus {
	time.Sleep(time.Millisecond) // or the last reading would count as fresh
	return must(w.PlanStatus(w.ctx, owner, *must(w.store.PlanByKey(w.ctx, p.Key())), false))
}

func (w *world) wantState(p *plan.Plan, state job.PlanState) {
	w.t.Helper()
	status := w.status(p)
	w.want(status.State == state, "the plan is %+v, want %s", status, state)
}

// disagreement compares the sandbox with a resolved plan by none of the product's own means.
func (w *world) disagreement(p *plan.Plan) string {
	group, err := w.config.Cloud.Group(w.ctx, w.subject(p))
	if err != nil {
		return err.Error()
	}
	template := p.TemplateLink().Name
	if vms := w.vms(p); slices.ContainsFunc(vms, func(vm sandbox.VMState) bool { return vm.Template != template && vm.Action != "DELETING" }) {
		return fmt.Sprintf("the VMs are %+v", vms)
	}
	var port, least, most int32
	if policies := group.GetAutoHealingPolicies(); len(policies) > 0 && policies[0].GetHealthCheck() != "" {
		port = must(w.config.Cloud.HealthCheck(w.ctx, plan.LinkOf(policies[0].GetHealthCheck()))).GetHttpHealthCheck().GetPort()
	}
	size := group.GetTargetSize()
	if link := group.GetStatus().GetAutoscaler(); link != "" {
		policy := must(w.config.Cloud.Autoscaler(w.ctx, plan.LinkOf(link))).GetAutoscalingPolicy()
		least, most, size = policy.GetMinNumReplicas(), policy.GetMaxNumReplicas(), p.Group.GetTargetSize()
	}
	got := fmt.Sprint(len(group.GetVersions()), plan.ShortName(group.GetVersions()[0].GetInstanceTemplate()), size, port, least, most,
		len(group.GetNamedPorts()), group.GetAllInstancesConfig().GetProperties().GetMetadata())
	want := fmt.Sprint(1, template, p.Group.GetTargetSize(), p.HealthCheck.GetHttpHealthCheck().GetPort(), p.Autoscaling.GetMinNumReplicas(),
		p.Autoscaling.GetMaxNumReplicas(), len(p.Group.GetNamedPorts()), p.Group.GetAllInstancesConfig().GetProperties().GetMetadata())
	if got != want {
		return "the group has " + got + ", and the plan " + want
	}
	for _, disk := range w.stateDisks(p) {
		if fmt.Sprint(disk.GetSizeGb()) != p.Get(stateSize) {
			return fmt.Sprintf("%s has %d GB", disk.GetName(), disk.GetSizeGb())
		}
	}
	return ""
}

func TestAFailedRestoreLeavesTheDrift(t *testing.T) {
	for name, edit := range outsideEdits() {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.drifted(edit)
				link, before := edit.plan.Key().Group(), w.status(edit.plan).Drift
				w.wire.breakWith(refuseChanges)
				j := w.until(must(w.submitted(request.Settle{Link: link, Restore: []string{edit.field}}, consentToAll)), atRest)
				if j.State == job.Paused {
					w.command(j, job.Stop)
					j = w.until(j, func(j *job.Job) bool { return j.State.Ended() })
				}
				w.want(j.State != job.Succeeded, "the job succeeded")
				w.wire.breakWith(nil)
				after := w.status(edit.plan).Drift
				w.want(slices.Equal(after, before), "the drift was %+v, and is %+v", before, after)
				again, err := w.submitted(request.Retry{JobID: j.ID}, consentToAll)
				w.want(again != nil || err != nil, "a retry did nothing, and did not say so")
			})
		})
	}
}

func TestKeepingOneFieldAfterAFailedRestoreOfAnotherTakesNoVM(t *testing.T) {
	inWorld(t, func(w *world) {
		p := webPlan()
		link := p.Key().Group()
		w.apply(p)
		w.edit(p, http.MethodPost, "/resize?size=5", "")
		w.edit(p, http.MethodPatch, "", `{"description": "theirs"}`)
		time.Sleep(time.Minute)
		w.wire.breakWith(refuseChanges)
		w.ends(must(w.submitted(request.Settle{Link: link, Restore: []string{"group.targetSize"}}, consentToAll)), job.Failed)
		w.wire.breakWith(nil)
		j := must(w.submitted(request.Settle{Link: link, Keep: []string{"group.description"}}, consentToAll))
		w.want(j == nil && len(w.vms(p)) == 5, "keeping started %v, and left %d VMs", j, len(w.vms(p)))
		w.wantDrift(link, "group.targetSize")
	})
}

func TestARolledBackRestoreOfTheTemplateLeavesTheDrift(t *testing.T) {
	inWorld(t, func(w *world) {
		edit := outsideEdits()["template"]
		w.drifted(edit)
		link := edit.plan.Key().Group()
		w.ends(must(w.submitAction(link, kind.Action{Verb: job.RecreateVMs, VMs: []string{w.vms(edit.plan)[0].Name}}, consentToAll)), job.Succeeded)
		j := must(w.submitted(request.Settle{Link: link, Restore: []string{steps.TemplateField}}, consentToAll))
		w.until(j, func(j *job.Job) bool { return j.Rollout().Holding })
		w.command(j, job.Abort)
		w.ends(j, job.RolledBack)
		w.wantDrift(link, steps.TemplateField)
	})
}

func TestRestoringOneBoundLeavesTheOtherAsDrift(t *testing.T) {
	const least, most = "autoscaling.minNumReplicas", "autoscaling.maxNumReplicas"
	inWorld(t, func(w *world) {
		p := autoscaled(webPlan())
		link := p.Key().Group()
		w.apply(p)
		w.ends(must(w.submitAction(link, kind.Action{Verb: job.ResizeGroup, Min: new(6), Max: new(9)}, consentToAll)), job.Succeeded)
		if j, err := w.submitted(request.Settle{Link: link, Restore: []string{most}}, consentToAll); err == nil {
			w.until(j, atRest) // a maximum of 4 is below the minimum of 6
		}
		w.wantDrift(link, most, least)
		w.want(len(w.vms(p)) == 6, "the group has %d VMs", len(w.vms(p)))
		w.ends(must(w.submitted(request.Settle{Link: link, Restore: []string{least, most}}, consentToAll)), job.Succeeded)
		w.wantState(p, job.InPlace)
	})
}

func TestAfterAStoppedRolloutTheLastRevisionCanBeRolledTo(t *testing.T) {
	for moved, state := range map[int]job.PlanState{1: job.Mixed, 2: job.Drifted} {
		t.Run(string(state), func(t *testing.T) {
			inWorld(t, func(w *world) {
				first := withState(webPlan("rollout.soak", "30s"), "NEVER")
				w.apply(first)
				w.wantState(first, job.InPlace)
				j := w.begin(onImage(first, "app-v2"))
				w.until(j, func(j *job.Job) bool { return j.Rollout().Stage == moved-1 && j.Rollout().Phase == job.Soaking })
				w.wantState(first, job.Changing)
				w.command(j, job.Stop)
				w.ends(j, job.Stopped)
				w.wantState(first, state)
				w.ends(must(w.applyChange(request.Change{PlanID: j.PlanID, Revision: 1}, consentToAll)), job.Succeeded)
				w.wantSettled(first)
				w.wantState(first, job.InPlace)
			})
		})
	}
}

func TestAPlanWhoseGroupIsMissingIsNotInPlace(t *testing.T) {
	inWorld(t, func(w *world) {
		p := webPlan()
		w.wire.breakWith(func(call sent) fault {
			if strings.Contains(call.path, "instanceGroupManagers") {
				return refuseChanges(call)
			}
			return ""
		})
		w.ends(w.begin(p), job.Failed)
		w.wantState(p, job.PartlyMade)

		w.wire.breakWith(nil)
		id := w.apply(p).PlanID
		w.wire.breakWith(func(call sent) fault {
			if strings.Contains(call.path, "instanceTemplates") {
				return refuseChanges(call)
			}
			return ""
		})
		w.ends(must(w.submitted(request.Destroy{PlanID: id}, consentToAll)), job.Failed)
		w.wantState(p, job.Gone)

		w.wire.breakWith(nil)
		w.apply(p)
		w.edit(p, http.MethodDelete, "", "")
		time.Sleep(time.Minute)
		w.wantState(p, job.Gone)
		w.ends(must(w.submitted(request.Destroy{PlanID: id}, consentToAll)), job.Succeeded)
		w.wantState(p, job.NotApplied)
	})
}

func TestAPlanIsUnconfirmedWhileGoogleIsAway(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(webPlan())
		w.ok(w.cloud.Inject(sandbox.Outage()))
		status := w.status(webPlan())
		w.want(status.State == job.Unconfirmed && status.Detail != "", "the plan is %+v", status)
	})
}

func TestPreviewsAndExportsGoByTheSizeThatTheGroupHas(t *testing.T) {
	inWorld(t, func(w *world) {
		p := webPlan()
		id := w.apply(p).PlanID
		w.edit(p, http.MethodPost, "/resize?size=6", "")
		time.Sleep(time.Minute)
		want := []plan.Change{{Field: "group.targetSize", Old: "2", New: "6"}}
		for _, preview := range []*job.Preview{w.preview(p), w.preview(onImage(p, "app-v2"))} {
			w.want(slices.Equal(preview.Drift, want), "the preview's drift is %+v", preview.Drift)
			w.want(cost.Estimate(preview.After, preview.Facts).Most == 6, "the estimate is not for 6 VMs")
		}
		resized := w.preview(edited(p, "group.targetSize", "3"))
		w.want(len(resized.Drift) == 0 && resized.Before.Get("group.targetSize") == "6" && resized.After.Get("group.targetSize") == "3", "a resize has drift %+v", resized.Drift)

		file := must(w.Export(w.ctx, owner, request.Change{PlanID: id}))
		w.want(strings.Contains(strings.Join(strings.Fields(file.Text), " "), "target_size = 6") && len(file.Drift) == 1 && !file.Pending, "the export is\n%s", file.Text)
	})
}

func TestASettingForAllInstancesReachesTheVMsThatExist(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(webPlan())
		p := webPlan("group.allInstancesConfig.properties.labels.team", "shop")
		w.apply(p)
		for _, vm := range w.vms(p) {
			instance := must(w.config.Cloud.Instance(w.ctx, plan.Link{Project: p.Project, Location: p.Location, Collection: plan.Instances, Name: vm.Name}))
			w.want(instance.GetLabels()["team"] == "shop", "%s has the labels %v", vm.Name, instance.GetLabels())
		}
		w.wantState(p, job.InPlace)
		w.wantWarning(w.preview(edited(p, "group.baseInstanceName", "shop")), "apply.new-vms-only")
	})
}

func (w *world) wantWarning(preview *job.Preview, rule string) {
	w.t.Helper()
	w.want(slices.ContainsFunc(preview.Findings, func(f plan.Finding) bool { return f.Rule == rule }), "the findings are %v, want %s", preview.Findings, rule)
}

func TestADestroyedGroupHasLeftTheListWhenItsJobEnds(t *testing.T) {
	inWorld(t, func(w *world) {
		id := w.apply(webPlan()).PlanID
		w.want(len(w.config.Fleet.LastOverview().Groups) == 1, "the group is not listed")
		w.ends(must(w.submitted(request.Destroy{PlanID: id}, request.Consent{})), job.Succeeded)
		w.want(len(w.config.Fleet.LastOverview().Groups) == 0, "the group is still listed")
	})
}
