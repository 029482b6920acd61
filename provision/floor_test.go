package provision

import (
	"net/http"
	"regexp"
	"slices"
	"testing"
	"time"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/sandbox"
	"drover/provision/kind"
	"drover/provision/request"
)

// booting waits until one of a group's VMs is on its way up on a plan's template.
func (w *world) booting(j *job.Job, next *plan.Plan) {
	w.t.Helper()
	w.until(j, func(*job.Job) bool {
		return slices.ContainsFunc(w.vmsOn(next), func(vm sandbox.VMState) bool { return !vm.Serving })
	})
}

func (w *world) wantFloor(worst func() (int, int), floor int) {
	w.t.Helper()
	time.Sleep(time.Minute) // what a job has set going is its doing too
	fewest, _ := worst()
	w.want(fewest == floor, "at worst %d VMs served, want %d", fewest, floor)
}

func (w *world) actOn(p *plan.Plan, action kind.Action) *job.Job {
	return must(w.submitAction(p.Key().Group(), action, consentToAll))
}

func namesOf(vms []sandbox.VMState) (names []string) {
	for _, vm := range vms {
		names = append(names, vm.Name)
	}
	return names
}

func TestNoCommandCostsAVMWhileNewOnesBoot(t *testing.T) {
	for command, state := range map[job.Command]job.State{job.Pause: job.Paused, job.Stop: job.Stopped, job.Abort: job.RolledBack} {
		t.Run(string(command), func(t *testing.T) {
			inWorld(t, func(w *world) {
				before := regional("6", "rollout.steps", "[50%]")
				after := onImage(before, "app-v2")
				w.apply(before)
				worst, j := w.watch(after), w.begin(after)
				w.booting(j, after)
				w.command(j, command)
				w.ends(j, state)
				w.wantFloor(worst, 6)
			})
		})
	}
}

func TestStopDeletesABrokenCanaryAndNoOtherVM(t *testing.T) {
	inWorld(t, func(w *world) {
		before := webPlan("group.targetSize", "3")
		after := onImage(before, "app-broken")
		w.apply(before)
		first, worst, j := namesOf(w.vms(before)), w.watch(after), w.begin(after)
		w.booting(j, after)
		time.Sleep(20 * time.Second)
		w.command(j, job.Stop)
		w.ends(j, job.Stopped)
		w.wantFloor(worst, 3)
		w.want(slices.Equal(namesOf(w.vms(before)), first), "the group is %v, and was %v", w.vms(before), first)
		w.wantSettled(before)
	})
}

func TestStockOutLeavesAGroupOfOneItsVM(t *testing.T) {
	inWorld(t, func(w *world) {
		before := webPlan("group.targetSize", "1")
		after := edited(before, "instance.machineType", "n2-standard-2")
		w.apply(before)
		w.ok(w.cloud.Inject(sandbox.StockOut("us-central1-a", "n2")))
		worst := w.watch(after)
		j := w.ends(w.begin(after), job.Paused, "ZONE_RESOURCE_POOL_EXHAUSTED")
		w.wantFloor(worst, 1)
		w.command(j, job.Abort)
		w.ends(j, job.RolledBack)
		w.wantFloor(worst, 1)
		w.wantSettled(before)
	})
}

func TestAnyOneSourceOfHealthKeepsAGroupOfOneServing(t *testing.T) {
	const pool = "[projects/demo-project/regions/us-central1/targetPools/pool]"
	for name, attach := range map[string]func(*world, *plan.Plan) *plan.Plan{
		"backend service front": func(w *world, p *plan.Plan) *plan.Plan { w.balance(); return p },
		"target pool pool": func(w *world, p *plan.Plan) *plan.Plan {
			w.ok(w.cloud.AddTargetPool("pool", "web", true))
			return edited(p, "group.targetPools", pool)
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				before := webPlan("group.targetSize", "1", "healthCheck", "")
				w.apply(before)
				after := onImage(attach(w, before), "app-broken")
				time.Sleep(time.Minute)
				worst := w.watch(after)
				w.ends(w.begin(after), job.RolledBack, name)
				w.wantFloor(worst, 1)
			})
		})
	}
}

var minimalAction = regexp.MustCompile(`"minimalAction":\s*"(\w+)"`)

func TestRefreshedUserDataIsProvenByABoot(t *testing.T) {
	inWorld(t, func(w *world) {
		before := webPlan("group.targetSize", "3", "group.updatePolicy.minimalAction", "REFRESH")
		w.apply(before)
		w.wire.breakWith(nil)
		w.apply(edited(before, "instance.metadata.items[0]", "{key: user-data, value: new}"))
		var actions []string
		for _, call := range w.wire.changes() {
			if plan.ShortName(call.path) == string(job.ApplyUpdates) {
				actions = append(actions, minimalAction.FindStringSubmatch(call.body)[1])
			}
		}
		w.want(slices.Equal(slices.Compact(actions), []string{"RESTART", "REFRESH"}), "the VMs got %v", actions)
	})
}

func TestStatefulMembersAreRecreatedOneAtATimeAndNotBesideOneThatIsDown(t *testing.T) {
	inWorld(t, func(w *world) {
		p := withState(regional("3", "healthCheck", ""), "NEVER")
		w.apply(p)
		w.balance()
		time.Sleep(time.Minute)
		names, worst := namesOf(w.vms(p)), w.watch(p)
		w.ends(w.actOn(p, kind.Action{Verb: job.RecreateVMs, VMs: names}), job.Succeeded)
		w.wantFloor(worst, 2)

		w.ok(w.cloud.SetHealth(names[0], false))
		time.Sleep(time.Minute)
		for _, verb := range []job.ActionVerb{job.RecreateVMs, job.DeleteVMs} {
			_, err := w.submitAction(p.Key().Group(), kind.Action{Verb: verb, VMs: names[1:2]}, consentToAll)
			w.wantRefusal(err, request.Invalid, "could cost the quorum")
		}
	})
}

func TestEveryWayOfTakingVMsDrainsThemFirst(t *testing.T) {
	p := webPlan("group.targetSize", "3", "rollout.drainHook", "drain")
	for name, way := range map[string]struct {
		start func(*world) *job.Job
		takes int
	}{
		"recreate": {func(w *world) *job.Job {
			return w.actOn(p, kind.Action{Verb: job.RecreateVMs, VMs: namesOf(w.vms(p))[:2]})
		}, 2},
		"delete": {func(w *world) *job.Job {
			return w.actOn(p, kind.Action{Verb: job.DeleteVMs, VMs: namesOf(w.vms(p))[:1]})
		}, 1},
		"resize":  {func(w *world) *job.Job { return w.actOn(p, kind.Action{Verb: job.ResizeGroup, Size: new(1)}) }, 2},
		"apply":   {func(w *world) *job.Job { return w.begin(edited(p, "group.targetSize", "2")) }, 1},
		"destroy": {func(w *world) *job.Job { return must(w.submitted(request.Destroy{PlanID: w.planID(p)}, consentToAll)) }, 3},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.apply(p)
				drained := 0
				w.answerHooks(func(call hookCall) int {
					whole := slices.ContainsFunc(w.vms(p), func(vm sandbox.VMState) bool { return vm.Name == call.VM && vm.Serving })
					if call.Event == "drain" && whole {
						drained++
					}
					return http.StatusOK
				})
				w.ends(way.start(w), job.Succeeded)
				w.want(drained == way.takes, "%d VMs were drained while they served, want %d", drained, way.takes)
			})
		})
	}
}

func TestShrinkingTakesAVMThatIsDownFirst(t *testing.T) {
	inWorld(t, func(w *world) {
		p := webPlan("group.targetSize", "3", "healthCheck", "")
		w.apply(p)
		w.balance()
		w.ok(w.cloud.SetHealth(w.vms(p)[1].Name, false))
		time.Sleep(time.Minute)
		worst := w.watch(p)
		w.apply(edited(p, "group.targetSize", "2"))
		w.wantFloor(worst, 2)
	})
}

func TestPreviewsSayHowManyServingVMsGo(t *testing.T) {
	inWorld(t, func(w *world) {
		p, scaled := webPlan("group.targetSize", "3"), webPlan("name", "scaled", "autoscaling", "{minNumReplicas: 3, maxNumReplicas: 4}")
		w.apply(p)
		w.apply(scaled)
		for want, preview := range map[string]*job.Preview{
			"3 VMs deleted, of which 3 serve now.": must(w.previewAction(p.Key().Group(), kind.Action{Verb: job.ResizeGroup, Size: new(0)})),
			"2 VMs deleted, of which 2 serve now.": must(w.previewAction(scaled.Key().Group(), kind.Action{Verb: job.ResizeGroup, Min: new(1), Max: new(1)})),
		} {
			w.want(preview.Impact.Summary == want, "%s says %q, want %q", preview.Title, preview.Impact.Summary, want)
		}
		impact := must(w.Preview(w.ctx, owner, request.Destroy{PlanID: w.planID(p)})).Impact
		w.want(impact.Serving == 3 && impact.Fewest() == 0, "destroying says %+v", impact)
	})
}

func TestAGroupOfOneWithNoSourceOfHealthKeepsItsOldVMUntilAPersonHasLooked(t *testing.T) {
	inWorld(t, func(w *world) {
		p := webPlan("group.targetSize", "1", "healthCheck", "")
		w.apply(p)
		old := w.vms(p)[0].Name
		j := w.ends(must(w.applyChange(request.Change{Plan: onImage(p, "app-v2")}, request.Consent{})), job.Paused, "Nothing reports")
		w.want(slices.ContainsFunc(w.vms(p), func(vm sandbox.VMState) bool { return vm.Name == old && vm.Serving }), "the old VM is gone: %v", w.vms(p))
		w.command(j, job.Resume)
		w.ends(j, job.Succeeded)
		w.wantSettled(onImage(p, "app-v2"))
	})
}
