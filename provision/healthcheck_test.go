package provision

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/sandbox"
	"drover/provision/request"
)

const portField = "healthCheck.httpHealthCheck.port"

// vmIDs change when a VM is recreated under its name.
func (w *world) vmIDs(p *plan.Plan) (ids []uint64) {
	for _, vm := range must(w.outside.ManagedInstances(w.ctx, p.Key().Group())) {
		ids = append(ids, vm.GetId())
	}
	return ids
}

func TestCheckThatNoVMPassesRepairsNoneAndIsTakenBack(t *testing.T) {
	for name, before := range map[string]*plan.Plan{
		"changed": webPlan(), "first": webPlan("healthCheck", ""), "named": webPlan("healthCheck.name", "probe"),
		"stateful": withState(regional("3"), "NEVER"),
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.apply(before)
				ids, inventory := w.vmIDs(before), w.inventory()
				w.ends(w.begin(edited(before, "healthCheck.type", "HTTP", portField, "9999")), job.Failed, "no VM was repaired")
				time.Sleep(time.Hour)
				w.want(slices.Equal(w.vmIDs(before), ids), "VMs were recreated")
				w.want(slices.Equal(w.inventory(), inventory), "the cloud holds %v, want %v", w.inventory(), inventory)
				w.wantDrift(before.Key().Group())
				w.wantNoChange(before)
			})
		})
	}
}

func TestCheckThatTheVMsPassRepairsFromThenOn(t *testing.T) {
	for name, before := range map[string]*plan.Plan{"changed": webPlan(), "first": webPlan("healthCheck", ""), "named": webPlan("healthCheck.name", "probe")} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				after := edited(before, "healthCheck.type", "HTTP", portField, "8080")
				w.apply(before)
				ids := w.vmIDs(before)
				w.apply(after)
				w.want(slices.Equal(w.vmIDs(after), ids) && len(w.listed("global/healthChecks")) == 1, "the cloud holds %v", w.inventory())
				w.wantNoChange(after)
				w.ok(w.cloud.SetHealth(w.vms(after)[0].Name, false))
				time.Sleep(time.Hour)
				w.want(!slices.Equal(w.vmIDs(after), ids), "a VM that failed was not repaired")
			})
		})
	}
}

func TestCheckThatIsSilentPastTheDeadlineHasNotStarted(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		slow := usualCloud
		slow.CheckSilence = 9 * time.Minute
		w := newWorldWith(t, slow)
		first := w.apply(webPlan())
		w.want(strings.Contains(w.log(first), "has not started"), "the wait did not say why:\n%s", w.log(first))
		after := onImage(webPlan(portField, "8080"), "app-v2")
		worst := w.watch(after)
		w.apply(after)
		w.wantFloor(worst, 2)
		w.wantSettled(after)
	})
}

func TestRollbackReturnsTheWholeChange(t *testing.T) {
	for name, check := range map[string][]string{"probe": {portField, "8080"}, "timing": {"healthCheck.checkIntervalSec", "30"}} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				before := webPlan("group.targetSize", "4", "group.namedPorts", "[{name: http, port: 80}]")
				after := edited(onImage(before, "app-broken"), append(check, "group.targetSize", "2", "group.namedPorts", "[{name: admin, port: 81}]")...)
				w.apply(before)
				was, worst := w.group(before), w.watch(after)
				w.ends(w.begin(after), job.RolledBack)
				w.wantFloor(worst, 4)
				is := w.group(before)
				same := func(p *plan.Plan) string {
					return p.Get("group.namedPorts") + p.Get("group.autoHealingPolicies") + p.Get("group.targetSize")
				}
				w.want(same(&plan.Plan{Group: is}) == same(&plan.Plan{Group: was}), "the group is %v, and was %v", is, was)
				w.wantDrift(before.Key().Group())
				w.wantNoChange(before)
			})
		})
	}
}

func TestNamedPortCannotMoveUnderABalancer(t *testing.T) {
	inWorld(t, func(w *world) {
		before := webPlan("group.namedPorts", "[{name: http, port: 80}]")
		w.apply(before)
		w.balance()
		time.Sleep(time.Minute)
		_, err := w.applyChange(request.Change{Plan: edited(before, "group.namedPorts[0].port", "8080")}, request.Consent{})
		w.wantRefusal(err, request.ReplaceNotAllowed, "one number for all its VMs")
		w.apply(edited(before, "group.namedPorts[1]", "{name: next, port: 8080}"))
	})
}

func TestCheckChangeSurvivesEveryFault(t *testing.T) {
	breakEverywhere(t, applying(webPlan(), webPlan(portField, "8080")))
}

func TestUndoingAChangeSurvivesEveryFault(t *testing.T) {
	tr := applying(webPlan(), webPlan(portField, "9999", "rollout.deadline", "20s"))
	tr.ends, tr.verify = job.Failed, func(w *world) {
		time.Sleep(time.Minute) // the old check has to start again
		w.wantNoChange(webPlan())
		w.want(!slices.ContainsFunc(w.vms(webPlan()), func(vm sandbox.VMState) bool { return !vm.Serving }), "the group is %v", w.vms(webPlan()))
	}
	breakEverywhere(t, tr)
}
