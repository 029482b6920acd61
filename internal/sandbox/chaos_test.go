package sandbox_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"pgregory.net/rapid"

	"drover/internal/sandbox"
)

// Calls here may be refused: the point is that no order of them wedges a group or leaks quota.
func TestGroupRecoversFromAnyHistory(t *testing.T) {
	faults := []sandbox.Fault{sandbox.StockOut("us-central1-a", ""), sandbox.SubnetFull("us-central1", "default"), sandbox.NoHealthCheckFirewall()}
	rapid.Check(t, func(t *rapid.T) {
		boot := rapid.SampledFrom([]time.Duration{0, bootDelay}).Draw(t, "boot")
		w := newWorld(t, func(o *sandbox.Options) { o.BootDelay = boot }).prepare()
		w.template("flaky", "app-flaky")
		w.template("bigger", "app-v1", "e2-small", "e2-standard-4")
		w.template("renamed", "app-v1", `"state"`, `"other"`)
		w.group(zonal, 3, healing)
		injected := map[sandbox.Fault]bool{}
		template := rapid.SampledFrom([]string{"v1", "v2", "broken", "flaky", "bigger", "renamed"})
		action := rapid.SampledFrom([]string{"NONE", "REFRESH", "RESTART", "REPLACE"})
		onVM := func(do func(*rapid.T, *pb.ManagedInstance)) func(*rapid.T) {
			return func(t *rapid.T) {
				if vms := w.vms(zonal); len(vms) > 0 {
					do(t, vms[rapid.IntRange(0, len(vms)-1).Draw(t, "vm")])
				}
			}
		}
		patch := func(body string) { w.send(http.MethodPatch, zonal, "{"+body+"}") }
		t.Repeat(map[string]func(*rapid.T){
			"wait":   func(t *rapid.T) { w.pass(time.Duration(rapid.IntRange(1, 20).Draw(t, "seconds")) * time.Second) },
			"resize": func(t *rapid.T) { patch(fmt.Sprintf(`"targetSize": %d`, rapid.IntRange(0, 5).Draw(t, "size"))) },
			"update": func(t *rapid.T) { patch(versionsJSON(template.Draw(t, "template"))) },
			"canary": func(t *rapid.T) { patch(canaryJSON(template.Draw(t, "template"), `"fixed": 2`)) },
			"policy": func(t *rapid.T) {
				patch(policyJSON(rapid.IntRange(0, 2).Draw(t, "surge"), rapid.IntRange(0, 2).Draw(t, "unavailable"),
					`, "minimalAction": "`+action.Draw(t, "action")+`"`))
			},
			"setting": func(t *rapid.T) {
				patch(rapid.SampledFrom([]string{
					`"updatePolicy": {"type": "OPPORTUNISTIC"}`, policyJSON(0, 1, `, "replacementMethod": "RECREATE"`),
					`"instanceLifecyclePolicy": {"forceUpdateOnRepair": "YES"}`, `"instanceLifecyclePolicy": {"defaultActionOnFailure": "DO_NOTHING"}`,
					`"autoHealingPolicies": []`, healing, `"allInstancesConfig": {"properties": {"metadata": {"a": "b"}}}`,
					`"statefulPolicy": {"preservedState": {"disks": {"state": {"autoDelete": "ON_PERMANENT_INSTANCE_DELETION"}}}}`,
				}).Draw(t, "setting"))
			},
			"fault": func(t *rapid.T) {
				f := rapid.SampledFrom(faults).Draw(t, "fault")
				if injected[f] = !injected[f]; injected[f] {
					w.check(w.Inject(f))
				} else {
					w.check(w.Lift(f))
				}
			},
			"through the group": onVM(func(t *rapid.T, vm *pb.ManagedInstance) {
				w.send(http.MethodPost, zonal+rapid.SampledFrom([]string{"/recreateInstances", "/deleteInstances"}).Draw(t, "verb"), instancesJSON(vm))
			}),
			"apply": onVM(func(t *rapid.T, vm *pb.ManagedInstance) {
				w.send(http.MethodPost, zonal+"/applyUpdatesToInstances", instancesJSON(vm, `"minimalAction": "`+action.Draw(t, "action")+`"`))
			}),
			"power": onVM(func(t *rapid.T, vm *pb.ManagedInstance) {
				w.send(http.MethodPost, within(vm.GetInstance())+rapid.SampledFrom([]string{"/stop", "/start", "/reset"}).Draw(t, "verb"), "")
			}),
			"delete": onVM(func(_ *rapid.T, vm *pb.ManagedInstance) { w.send(http.MethodDelete, within(vm.GetInstance()), "") }),
			"":       func(*rapid.T) { get[pb.InstanceList](w, zone+"/instances") },
		})

		for f, active := range injected {
			if active {
				w.check(w.Lift(f))
			}
		}
		w.pass(opDelay)
		w.template("final", "talos")
		w.patch(zonal, policyJSON(0, 1, `, "replacementMethod": "RECREATE", "minimalAction": "REPLACE"`), versionsJSON("final")+`, "targetSize": 4, `+healing)
		w.pass(10 * time.Minute)
		equal(t, "group", w.census(zonal, byTemplate)+" "+w.census(zonal, byState), "final:4 NONE/RUNNING/HEALTHY:4")
		w.must(http.MethodDelete, zonal, "")
		equal(t, "quota in use", fmt.Sprint(w.usage("CPUS"), w.usage("INSTANCES"), w.usage("DISKS_TOTAL_GB")), "0 0 0")
	})
}
