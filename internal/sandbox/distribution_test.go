package sandbox_test

import (
	"encoding/json"
	"net/http"
	"path"
	"testing"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"pgregory.net/rapid"

	"drover/internal/sandbox"
)

const (
	stayPut       = `"updatePolicy": {"instanceRedistributionType": "NONE"}`
	redistribute  = `"updatePolicy": {"instanceRedistributionType": "PROACTIVE"}`
	balancedShape = `"distributionPolicy": {"targetShape": "BALANCED"}`
	repairAway    = `"instanceLifecyclePolicy": {"forceUpdateOnRepair": "YES", "onRepair": {"allowChangingZone": "YES"}}`
)

// vmsIn returns the links of the regional group's VMs in one zone.
func (w *world) vmsIn(zone string) (links []string) {
	for _, vm := range w.vms(regional) {
		if byZone(vm) == zone {
			links = append(links, vm.GetInstance())
		}
	}
	return links
}

func (w *world) deleteVMs(links ...string) {
	w.t.Helper()
	body, err := json.Marshal(map[string][]string{"instances": links})
	w.check(err)
	w.must(http.MethodPost, regional+"/deleteInstances", string(body))
}

// This is the example in Google's guide "About regional MIGs".
func TestUnbalancingDeleteCostsVMsInOtherZones(t *testing.T) {
	w := newWorld(t).prepare()
	w.group(regional, 12)
	w.deleteVMs(w.vmsIn("us-central1-c")[:3]...)
	equal(t, "at once", w.census(regional, byState), "CREATING/:2 DELETING/STOPPING:5 NONE/RUNNING:7")
	w.pass(bootDelay)
	equal(t, "zones", w.census(regional, byZone), "us-central1-a:3 us-central1-b:3 us-central1-c:3")
}

func TestWithoutRedistributionOnlyResizingEvensOut(t *testing.T) {
	w := newWorld(t).prepare()
	w.group(regional, 9, stayPut)
	w.deleteVMs(w.vmsIn("us-central1-c")...)
	w.pass(time.Hour)
	equal(t, "zones", w.census(regional, byZone), "us-central1-a:3 us-central1-b:3")
	w.refuses(http.MethodPatch, regional, "{"+redistribute+"}", "distributed unevenly")

	w.must(http.MethodPost, regional+"/resize?size=7", "")
	w.pass(bootDelay)
	w.check(w.Preempt(w.vmsIn("us-central1-c")[0]))
	w.must(http.MethodPost, regional+"/resize?size=5", "")
	w.pass(bootDelay)
	equal(t, "zones", w.census(regional, byZone), "us-central1-a:2 us-central1-b:2 us-central1-c:1")
	w.must(http.MethodPatch, regional, "{"+redistribute+"}")
}

func TestAutoscaledGroupMayTurnRedistributionOff(t *testing.T) {
	w := newWorld(t)
	w.check(w.AddGroup(sandbox.GroupSpec{Name: "web", Location: "us-central1", Size: 3, MaxSize: 6}))
	w.must(http.MethodPatch, regional, "{"+stayPut+"}")
}

func TestSoldOutZoneHoldsUpOnlyItsOwnUpdate(t *testing.T) {
	w := newWorld(t).prepare()
	w.group(regional, 6, healing, stayPut, balancedShape)
	w.check(w.Inject(sandbox.StockOut("us-central1-a", "")))
	w.patch(regional, policyJSON(3, 0, ""), versionsJSON("v2"))
	w.pass(time.Hour)
	equal(t, "VMs", w.census(regional, func(vm *pb.ManagedInstance) string { return byZone(vm) + "/" + byTemplate(vm) }),
		"us-central1-a/v1:2 us-central1-a/v2:1 us-central1-b/v2:2 us-central1-c/v2:2")
	equal(t, "serving", w.serving(), 6)
}

func TestRepairInAnotherZoneHasConditions(t *testing.T) {
	w := newWorld(t).prepare()
	w.refuses(http.MethodPost, path.Dir(zonal), groupJSON(1, repairAway), "BALANCED or ANY")
	w.refuses(http.MethodPost, path.Dir(regional), groupJSON(3, repairAway), "BALANCED or ANY")
	w.refuses(http.MethodPost, path.Dir(regional), groupJSON(3, repairAway, stayPut, balancedShape, statefulPolicy), "stateful")
	w.group(regional, 3, repairAway, stayPut, balancedShape)
	for body, want := range map[string]string{
		lifecycleJSON(`"forceUpdateOnRepair": "NO"`):    "forceUpdateOnRepair",
		`"distributionPolicy": {"targetShape": "EVEN"}`: "BALANCED or ANY",
		statefulPolicy: "stateful",
	} {
		w.refuses(http.MethodPatch, regional, "{"+body+"}", want)
	}
}

func TestRepairLeavesASoldOutZoneOnlyIfAllowed(t *testing.T) {
	w := newWorld(t).prepare()
	w.group(regional, 3, stayPut, balancedShape)
	names := w.census(regional, byName)
	w.check(w.Inject(sandbox.StockOut("us-central1-a", "")))
	w.check(w.Preempt(w.vmsIn("us-central1-a")[0]))
	w.pass(time.Hour)
	equal(t, "states", w.census(regional, byState), "NONE/RUNNING:2 RECREATING/:1")

	w.must(http.MethodPatch, regional, "{"+repairAway+"}")
	w.pass(time.Hour)
	equal(t, "states", w.census(regional, byState), "NONE/RUNNING:3")
	equal(t, "zones", w.census(regional, byZone), "us-central1-b:2 us-central1-c:1")
	equal(t, "names", w.census(regional, byName), names)
}

// Calls here may be refused: the point is that no order of them, under any reading, wedges a group.
func TestRegionalGroupSettlesAfterAnyHistory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t, func(o *sandbox.Options) {
			o.BootDelay = rapid.SampledFrom([]time.Duration{0, bootDelay}).Draw(t, "boot")
			o.Readings = rapid.Make[sandbox.Readings]().Draw(t, "readings")
		}).prepare()
		w.group(regional, 6, healing)
		soldOut := sandbox.StockOut("us-central1-b", "")
		w.check(w.Inject(soldOut))
		patches := rapid.SampledFrom([]string{
			versionsJSON("v1"), versionsJSON("v2"), versionsJSON("broken"), canaryJSON("v2", `"fixed": 2`), canaryJSON("broken", `"percent": 50`),
			policyJSON(3, 0, ""), policyJSON(0, 3, ""), policyJSON(4, 4, `, "minimalAction": "NONE"`), `"updatePolicy": {"type": "OPPORTUNISTIC"}`,
			`"allInstancesConfig": {"properties": {"labels": {"a": "b"}}}`, `"allInstancesConfig": null`,
			`"targetSize": 0`, `"targetSize": 2`, `"targetSize": 7`, stayPut, redistribute, stayPut + "," + balancedShape + "," + repairAway,
			`"distributionPolicy": {"targetShape": "EVEN"}, "instanceLifecyclePolicy": null`,
		})
		onVM := func(do func(*pb.ManagedInstance)) func(*rapid.T) {
			return func(t *rapid.T) {
				if vms := w.vms(regional); len(vms) > 0 {
					do(vms[rapid.IntRange(0, len(vms)-1).Draw(t, "vm")])
				}
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"wait":   func(t *rapid.T) { w.pass(time.Duration(rapid.IntRange(1, 20).Draw(t, "seconds")) * time.Second) },
			"patch":  func(t *rapid.T) { w.try(http.MethodPatch, regional, "{"+patches.Draw(t, "patch")+"}") },
			"delete": onVM(func(vm *pb.ManagedInstance) { w.send(http.MethodPost, regional+"/deleteInstances", instancesJSON(vm)) }),
			"stop":   onVM(func(vm *pb.ManagedInstance) { w.send(http.MethodPost, within(vm.GetInstance())+"/stop", "") }),
		})

		w.check(w.Lift(soldOut))
		w.pass(opDelay)
		w.patch(regional, policyJSON(3, 0, `, "minimalAction": "REPLACE"`), versionsJSON("v2")+`, "targetSize": 5, `+lifecycleJSON(`"forceUpdateOnRepair": "YES"`))
		w.pass(time.Hour)
		equal(t, "group", w.census(regional, byTemplate)+" "+w.census(regional, byState), "v2:5 NONE/RUNNING/HEALTHY:5")
	})
}

func TestOnlyAnEvenGroupNeedsItsMachineInEveryZone(t *testing.T) {
	w := newWorld(t)
	w.template("v1", "app-v1", "e2-small", "g2-standard-4")
	spread := func(shape string) string {
		return groupJSON(2, `"updatePolicy": {"instanceRedistributionType": "NONE"}`,
			`"distributionPolicy": {"targetShape": "`+shape+`", "zones": [{"zone": "zones/us-central1-f"}, {"zone": "zones/us-central1-a"}]}`)
	}
	w.refuses(http.MethodPost, region+"/instanceGroupManagers", spread("EVEN"), "does not exist in zone")
	w.must(http.MethodPost, region+"/instanceGroupManagers", spread("BALANCED"))
	w.pass(bootDelay)
	equal(t, "zones", w.census(region+"/instanceGroupManagers/web", byZone), "us-central1-a:2")
}
