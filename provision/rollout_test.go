package provision

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/sandbox"
	"drover/provision/request"
)

func (w *world) templateOf(p *plan.Plan) string {
	return must(w.Check(w.ctx, owner, p)).Resolved.TemplateLink().Name
}

func (w *world) vms(p *plan.Plan) []sandbox.VMState {
	return must(w.cloud.Snapshot(w.subject(p).Name)).VMs
}

func (w *world) vmsOn(p *plan.Plan) []sandbox.VMState {
	template := w.templateOf(p)
	return slices.DeleteFunc(w.vms(p), func(vm sandbox.VMState) bool { return vm.Template != template })
}

func (w *world) scalingMode(p *plan.Plan) string {
	return must(w.outside.Autoscaler(w.ctx, w.subject(p).In(plan.Autoscalers))).GetAutoscalingPolicy().GetMode()
}

// wantSettled holds that the group has one version, that every VM serves on it, and that no override is left.
func (w *world) wantSettled(p *plan.Plan) {
	w.t.Helper()
	group, template := w.group(p), w.templateOf(p)
	w.want(len(group.GetVersions()) == 1 && plan.ShortName(group.GetVersions()[0].GetInstanceTemplate()) == template,
		"the group has versions %v, want %s", group.GetVersions(), template)
	for _, vm := range w.vms(p) {
		w.want(vm.Template == template && vm.Serving, "%+v does not serve on %s", vm, template)
	}
	if p.Group.GetUpdatePolicy().GetType() == "" {
		w.want(group.GetUpdatePolicy().GetType() == "OPPORTUNISTIC", "the group was left %s", group.GetUpdatePolicy().GetType())
	}
	if p.Autoscaling != nil {
		w.want(w.scalingMode(p) == "ON", "the autoscaler was left %s", w.scalingMode(p))
	}
	w.want(must(w.store.Hold(w.ctx, w.subject(p))) == nil, "the group is still held")
}

// extremes is the worst that a group has passed through.
type extremes struct {
	mu                 sync.Mutex
	fewest, mostOnNext int
}

// watch follows a group from now on. The function that it returns gives the fewest VMs serving, and the most on a plan's template.
func (w *world) watch(next *plan.Plan) func() (fewest, mostOnNext int) {
	template := w.templateOf(next)
	seen := &extremes{fewest: must(w.cloud.Snapshot(next.Name)).Serving}
	w.cloud.Observe(func(now sandbox.Snapshot) {
		seen.mu.Lock()
		defer seen.mu.Unlock()
		on := 0
		for _, vm := range now.VMs {
			if vm.Template == template {
				on++
			}
		}
		seen.fewest, seen.mostOnNext = min(seen.fewest, now.Serving), max(seen.mostOnNext, on)
	})
	return func() (int, int) {
		must(w.cloud.Snapshot(next.Name))
		seen.mu.Lock()
		defer seen.mu.Unlock()
		return seen.fewest, seen.mostOnNext
	}
}

func inPhase(phase job.Phase) func(*job.Job) bool {
	return func(j *job.Job) bool { return j.Rollout().Phase == phase }
}

func regional(size string, edits ...string) *plan.Plan {
	return edited(webPlan("location", "us-central1", "group.targetSize", size), edits...)
}

func TestGoodRolloutSurgesAndPutsThePolicyBack(t *testing.T) {
	inWorld(t, func(w *world) {
		before := regional("12", "group.updatePolicy", "{type: PROACTIVE, minimalAction: REPLACE}")
		after := onImage(before, "app-v2")
		w.apply(before)
		policy, worst, impact := w.group(before).GetUpdatePolicy(), w.watch(after), w.preview(after).Impact
		w.want(slices.Equal(impact.Stages, []job.StageImpact{{VMs: 1, Fewest: 12}, {VMs: 3, Fewest: 12}, {VMs: 12, Fewest: 6}}), "stages %v", impact.Stages)
		w.apply(after)
		fewest, _ := worst()
		w.want(fewest == 12 && impact.FewestIfWell == 12, "%d VMs served, and the preview said %d", fewest, impact.FewestIfWell)
		w.wantSettled(after)
		w.want(proto.Equal(policy, w.group(after).GetUpdatePolicy()), "policy %v, was %v", w.group(after).GetUpdatePolicy(), policy)
	})
}

func TestBadImageReachesOneVMAndIsRolledBack(t *testing.T) {
	for image, why := range map[string]string{"app-broken": "was not healthy within 60s", "app-flaky": "was healthy and then failed"} {
		t.Run(image, func(t *testing.T) {
			inWorld(t, func(w *world) {
				before := regional("6")
				w.apply(before)
				worst := w.watch(onImage(before, image))
				j := w.ends(w.begin(onImage(before, image)), job.RolledBack, why)
				fewest, reached := worst()
				w.want(fewest == 6 && reached == 1, "%d VMs served, and the image reached %d", fewest, reached)
				failure := j.Rollout().Failure
				w.want(strings.Contains(j.Outcome, failure.VM.Name) && failure.Serial != "", "the failure is %+v", failure)
				warning := w.preview(onImage(before, image)).Findings[0]
				w.want(warning.Rule == "apply.rolled-back" && strings.Contains(warning.Message, why), "a second try is told %v", warning)
				w.wantSettled(before)
			})
		})
	}
}

func TestStatefulGroupGoesOneVMAtATimeAndKeepsItsDisks(t *testing.T) {
	inWorld(t, func(w *world) {
		before := withState(regional("3", "rollout.steps", "[100%]"), "NEVER")
		after := onImage(before, "app-v2")
		w.apply(before)
		disks := func() (sources []string) {
			for _, vm := range must(w.outside.ManagedInstances(w.ctx, before.Key().Group())) {
				sources = append(sources, vm.GetName()+vm.GetPreservedStateFromPolicy().GetDisks()["state"].GetSource())
			}
			return sources
		}
		first, worst, impact := disks(), w.watch(after), w.preview(after).Impact
		w.want(impact.Fewest() == 2 && slices.Contains(impact.Survives, "Data disk state") && slices.Contains(impact.Lost, "Boot disks"), "impact %+v", impact)
		w.apply(after)
		fewest, _ := worst()
		w.want(fewest == 2 && slices.Equal(first, disks()), "%d VMs served; disks %v, were %v", fewest, disks(), first)
		w.wantSettled(after)
	})
}

func TestUnhealthyStatefulVMGoesFirst(t *testing.T) {
	inWorld(t, func(w *world) {
		before := withState(regional("3", "healthCheck", ""), "NEVER")
		after := onImage(before, "app-v2")
		w.apply(before)
		w.balance()
		sick := w.vms(before)[2].Name
		w.ok(w.cloud.SetHealth(sick, false))
		worst := w.watch(after)
		j := w.until(w.begin(after), inPhase(job.Soaking))
		w.want(w.vmsOn(after)[0].Name == sick, "%v went before %s", w.vmsOn(after), sick)
		w.ends(j, job.Succeeded)
		fewest, _ := worst()
		w.want(fewest == 2, "%d VMs served", fewest)
	})
}

func TestStatefulFailurePausesAndAbortRollsBack(t *testing.T) {
	inWorld(t, func(w *world) {
		before := withState(regional("3"), "NEVER")
		after := onImage(before, "app-broken")
		w.apply(before)
		j := w.ends(w.begin(after), job.Paused, "was not healthy")
		w.want(len(w.vmsOn(after)) == 1, "the image is on %v", w.vmsOn(after))
		w.command(j, job.Abort)
		w.ends(j, job.RolledBack, "was not healthy")
		w.wantSettled(before)
	})
}

func TestBackendServiceAloneGatesARollout(t *testing.T) {
	inWorld(t, func(w *world) {
		before := regional("6", "healthCheck", "")
		after := onImage(before, "app-broken")
		w.apply(before)
		w.balance()
		worst, impact := w.watch(after), w.preview(after).Impact
		w.want(slices.Equal(impact.Gates, []string{"Backend service front"}), "gates %v", impact.Gates)
		w.ends(w.begin(after), job.RolledBack, "backend service front")
		fewest, reached := worst()
		w.want(fewest == 6 && impact.Stages[0].Fewest == 6 && reached == 1, "%d VMs served, and the image reached %d", fewest, reached)
		w.wantSettled(before)
		w.apply(onImage(before, "app-v2"))
	})
}

func TestRolloutWithNoHealthPausesAfterOneVMUnlessToldNotTo(t *testing.T) {
	inWorld(t, func(w *world) {
		before := regional("6", "healthCheck", "", "rollout.steps", "[50%]")
		after := onImage(before, "app-v2")
		w.apply(before)
		j := w.ends(w.begin(after), job.Paused, "proves only")
		w.want(len(w.vmsOn(after)) == 1, "the image is on %v", w.vmsOn(after))
		w.command(j, job.Resume)
		w.ends(j, job.Succeeded)
		w.ends(must(w.applyChange(request.Change{Plan: before}, request.Consent{Unproven: true})), job.Succeeded)
	})
}

func TestShortagePausesAndResumeGoesOn(t *testing.T) {
	inWorld(t, func(w *world) {
		after := webPlan("instance.machineType", "n2-standard-2")
		w.apply(webPlan())
		w.ok(w.cloud.Inject(sandbox.StockOut("us-central1-a", "n2")))
		j := w.ends(w.begin(after), job.Paused, "ZONE_RESOURCE_POOL_EXHAUSTED")
		w.ok(w.cloud.Lift(sandbox.StockOut("us-central1-a", "n2")))
		w.command(j, job.Resume)
		w.ends(j, job.Succeeded)
		w.wantSettled(after)
	})
}

func TestOldVersionsErrorsDoNotBlockTheCure(t *testing.T) {
	inWorld(t, func(w *world) {
		w.ok(w.cloud.Inject(sandbox.StockOut("us-central1-a", "e2")))
		w.ends(w.begin(webPlan()), job.Failed, "deadline")
		w.apply(webPlan("instance.machineType", "n2-standard-2"))
		w.wantSettled(webPlan("instance.machineType", "n2-standard-2"))
	})
}

func TestBlindnessNeverRollsBackAndRestartsTheSoak(t *testing.T) {
	inWorld(t, func(w *world) {
		after := onImage(webPlan(), "app-v2")
		w.apply(webPlan())
		j := w.until(w.begin(after), inPhase(job.Soaking))
		w.ok(w.cloud.Inject(sandbox.Outage()))
		time.Sleep(5 * time.Minute)
		w.ok(w.cloud.Lift(sandbox.Outage()))
		w.until(j, func(j *job.Job) bool { return j.Rollout().Stage == 1 })
		w.want(strings.Contains(w.log(j), "the soak starts again"), "the soak was not repeated:\n%s", w.log(j))
		w.ok(w.cloud.Inject(sandbox.Outage()))
		w.ends(j, job.Paused, "could not read")
		w.ok(w.cloud.Lift(sandbox.Outage()))
		w.command(j, job.Resume)
		w.ends(j, job.Succeeded)
		w.wantSettled(after)
	})
}

func TestPausedRolloutHoldsStillAndLetsPeopleIn(t *testing.T) {
	inWorld(t, func(w *world) {
		before := autoscaled(webPlan("group.updatePolicy.type", "PROACTIVE", "autoscaling", "{}"))
		after := onImage(before, "app-v2")
		w.apply(before)
		j := w.until(w.begin(after), inPhase(job.Soaking))
		_, err := w.applyChange(request.Change{Plan: onImage(before, "talos")}, request.Consent{})
		w.wantRefusal(err, request.Conflict, "under way")
		w.command(j, job.Pause)
		w.ends(j, job.Paused)
		w.ok(w.cloud.SetLoad("web", 4))
		time.Sleep(time.Hour)
		w.want(len(w.vmsOn(after)) == 1 && len(w.vms(after)) == 4, "the group is %v", w.vms(after))
		w.want(w.group(after).GetUpdatePolicy().GetType() == "OPPORTUNISTIC" && w.scalingMode(after) == "ONLY_SCALE_OUT", "the group is not held")
		w.want(w.begin(after).ID == j.ID, "the paused revision was applied anew")

		w.apply(onImage(before, "talos"))
		w.ends(j, job.Stopped, "took its place")
		w.wantSettled(onImage(before, "talos"))
		w.want(w.group(after).GetUpdatePolicy().GetType() == "PROACTIVE", "the group's own policy was lost")
	})
}

func TestStoppedRolloutIsUndoneWithoutGates(t *testing.T) {
	inWorld(t, func(w *world) {
		before := regional("6", "rollout.soak", "1h")
		w.apply(before)
		j := w.until(w.begin(onImage(before, "app-v2")), inPhase(job.Soaking))
		w.command(j, job.SkipSoak)
		w.until(j, func(j *job.Job) bool { return j.Rollout().Stage == 1 && j.Rollout().Phase == job.Soaking })
		w.command(j, job.Stop)
		w.ends(j, job.Stopped, "2 of 7", "keeps 1 extra VM")
		back := w.apply(before)
		w.want(back.EndedAt.Sub(back.CreatedAt) < time.Minute, "going back was gated:\n%s", w.log(back))
		w.wantSettled(before)
	})
}

func TestOutsideTemplatePausesAndIsLeftAlone(t *testing.T) {
	inWorld(t, func(w *world) {
		after := onImage(webPlan(), "app-v2")
		w.apply(webPlan())
		w.ok(w.cloud.AddGroup(sandbox.GroupSpec{Name: "theirs"}))
		j := w.until(w.begin(after), inPhase(job.Soaking))
		w.edit(after, "POST", "/setInstanceTemplate", `{"instanceTemplate": "projects/demo-project/global/instanceTemplates/theirs"}`)
		w.ends(j, job.Paused, "Something else changed")
		w.want(plan.ShortName(w.group(after).GetInstanceTemplate()) == "theirs", "their template was reverted")
		_, err := w.applyChange(request.Change{Plan: onImage(after, "talos")}, request.Consent{})
		w.wantRefusal(err, request.Invalid, "Settle that first")
		w.command(j, job.Resume)
		w.ends(j, job.Succeeded)
		w.wantSettled(after)
	})
}

func TestAutoscalerNeitherShrinksACanaryAwayNorSpreadsIt(t *testing.T) {
	for name, edits := range map[string][]string{"updater": nil, "one by one": {"rollout.drainHook", "drain"}} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				before := edited(webPlan("autoscaling", "{minNumReplicas: 1, maxNumReplicas: 9}", "group.targetSize", "", "rollout.soak", "5m"), edits...)
				after := onImage(before, "app-v2")
				w.answerHooks(nil)
				w.apply(before)
				w.ok(w.cloud.SetLoad("web", 4))
				time.Sleep(time.Minute)
				j := w.until(w.begin(after), inPhase(job.Soaking))
				for _, load := range []int{1, 8} {
					w.ok(w.cloud.SetLoad("web", load))
					time.Sleep(time.Minute)
					w.want(len(w.vmsOn(after)) == 1 && len(w.vms(after)) >= 4, "at load %d the group is %v", load, w.vms(after))
				}
				w.ends(j, job.Succeeded)
				time.Sleep(time.Minute)
				w.wantSettled(after)
			})
		})
	}
}

func TestMetadataReplacesUnlessThePlanAsksForLess(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(webPlan())
		after := webPlan("instance.metadata.items[0]", "{key: user-data, value: new}")
		w.want(w.preview(after).Impact.Disruption == job.Replace, "impact %+v", w.preview(after).Impact)
		after = edited(after, "group.updatePolicy.minimalAction", "REFRESH")
		w.want(w.preview(after).Impact.Disruption == job.Refresh, "impact %+v", w.preview(after).Impact)
		ids := func() (all []uint64) {
			for _, vm := range must(w.outside.ManagedInstances(w.ctx, after.Key().Group())) {
				all = append(all, vm.GetId())
			}
			return all
		}
		first := ids()
		w.apply(after)
		w.want(slices.Equal(first, ids()), "a refresh replaced VMs")
		after = edited(after, "instance.machineType", "e2-medium")
		w.want(w.preview(after).Impact.Disruption == job.Restart, "impact %+v", w.preview(after).Impact)
		_, err := w.applyChange(request.Change{Plan: edited(after, "group.updatePolicy.mostDisruptiveAllowedAction", "REFRESH")}, request.Consent{})
		w.wantRefusal(err, request.Invalid, "needs RESTART")
		w.apply(after)
		w.wantSettled(after)
	})
}

func TestStageModeTouchesNoVMUntilAGatedRollout(t *testing.T) {
	inWorld(t, func(w *world) {
		before := webPlan("group.updatePolicy.type", "PROACTIVE")
		staged := edited(onImage(before, "app-v2"), "rollout.mode", "stage")
		w.apply(before)
		w.apply(staged)
		time.Sleep(time.Hour)
		w.want(len(w.vmsOn(before)) == 2 && plan.ShortName(w.group(staged).GetInstanceTemplate()) == w.templateOf(staged), "the group is %v", w.vms(before))
		w.wantNoChange(staged)
		w.apply(onImage(before, "app-v2"))
		w.wantSettled(onImage(before, "app-v2"))
		w.want(w.group(staged).GetUpdatePolicy().GetType() == "PROACTIVE", "the group's own policy was lost")
	})
}

func TestPreemptionRestartsTheSoak(t *testing.T) {
	inWorld(t, func(w *world) {
		before := webPlan("instance.scheduling.provisioningModel", "SPOT")
		after := onImage(before, "app-v2")
		w.apply(before)
		j := w.until(w.begin(after), inPhase(job.Soaking))
		w.ok(w.cloud.Preempt(w.vmsOn(after)[0].Name))
		w.ends(j, job.Succeeded)
		w.want(strings.Contains(w.log(j), "The soak will start again"), "the soak went on:\n%s", w.log(j))
	})
}

func TestNewerImageIsOfferedAndNeverSlippedIn(t *testing.T) {
	inWorld(t, func(w *world) {
		w.ok(w.cloud.AddImage("shop-1", "shop", sandbox.Sound))
		p := onImage(webPlan(), "family/shop")
		id := w.apply(p).PlanID
		time.Sleep(time.Hour)
		w.ok(w.cloud.AddImage("shop-2", "shop", sandbox.Sound))
		w.wantNoChange(p)
		p = edited(p, "group.targetSize", "3")
		w.want(w.apply(p).Rollout() == nil, "a resize rolled the group")
		time.Sleep(time.Hour)
		offers := must(w.Offers(w.ctx, owner, id))
		w.want(len(offers.NewerImage) == 1 && plan.ShortName(offers.NewerImage[0].New) == "shop-2", "offers %+v", offers)

		w.ends(must(w.applyChange(request.Change{PlanID: id, UpdateImage: true}, request.Consent{})), job.Succeeded)
		w.want(len(must(w.Offers(w.ctx, owner, id)).NewerImage) == 0, "the update is still offered")
		w.wantNoChange(p)
		w.ends(must(w.applyChange(request.Change{PlanID: id, Revision: 2}, request.Consent{})), job.Succeeded)
		w.want(len(must(w.Offers(w.ctx, owner, id)).NewerImage) == 1, "the earlier revision did not bring its image back")
	})
}

func TestAnyExistingTemplateCanBeRolledOutAndIsNeverDeleted(t *testing.T) {
	inWorld(t, func(w *world) {
		id := w.apply(webPlan()).PlanID
		own := plan.LinkOf(w.group(webPlan()).GetInstanceTemplate())
		w.ok(w.cloud.AddGroup(sandbox.GroupSpec{Name: "theirs", Image: "app-v2"}))
		theirs := plan.Link{Project: sandbox.Project, Collection: plan.Templates, Name: "theirs"}
		for _, template := range []plan.Link{theirs, own, theirs} {
			w.ends(must(w.applyChange(request.Change{PlanID: id, Template: template}, request.Consent{})), job.Succeeded)
			w.want(w.vms(webPlan())[0].Template == template.Name, "the group is %v, want %s", w.vms(webPlan()), template.Name)
		}
		w.ends(must(w.submitted(request.Destroy{PlanID: id}, request.Consent{})), job.Succeeded)
		w.want(slices.Contains(w.inventory(), theirs.String()) && len(w.inventory()) == 2, "the cloud holds %v", w.inventory())
	})
}

func TestTemplatesArePrunedToTenAndNeverOneInUse(t *testing.T) {
	inWorld(t, func(w *world) {
		p := webPlan("group.targetSize", "0")
		w.apply(p)
		first := w.group(p).GetInstanceTemplate()
		w.ok(w.cloud.Do("POST", "zones/us-central1-b/instanceGroupManagers", string(plan.Canonical(&computepb.InstanceGroupManager{
			Name: new("borrower"), BaseInstanceName: new("borrower"), TargetSize: new(int32(0)), InstanceTemplate: &first}))))
		for label := range strings.SplitSeq("a b c d e f g h i j k l", " ") {
			w.apply(edited(p, "instance.labels.build", label))
		}
		left := must(w.outside.Templates(w.ctx, sandbox.Project)).Items
		w.want(len(left) == 11 && slices.Contains(w.inventory(), plan.LinkOf(first).String()), "%d templates are left: %v", len(left), w.inventory())
	})
}
