package sandbox_test

import (
	"fmt"
	"net/http"
	"path"
	"testing"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/sandbox"
)

const fallbacks = `"instanceFlexibilityPolicy": {"instanceSelections": {
	"a": {"rank": 2, "machineTypes": ["n2-standard-2"]}, "b": {"rank": 1, "machineTypes": ["e2-medium"]}}}`

func shapeJSON(shape string) string { return `"distributionPolicy": {"targetShape": "` + shape + `"}` }

func byMachine(vm *pb.ManagedInstance) string {
	return vm.GetPropertiesFromFlexibilityPolicy().GetMachineType()
}

func TestStockOutNamesTheZonesThatHaveRoom(t *testing.T) {
	w := newWorld(t).prepare()
	w.check(w.Inject(sandbox.StockOut("us-central1-a", "e2")))
	w.check(w.Inject(sandbox.StockOut("us-central1-c", "")))
	w.group(zonal, 1)
	info := w.vms(zonal)[0].GetLastAttempt().GetErrors().GetErrors()[0].GetErrorDetails()[0].GetErrorInfo()
	equal(t, "zones", info.GetMetadatas()["zonesAvailable"], "us-central1-b,us-central1-f")
}

func TestOnlySomeShapesRetryInAnotherZone(t *testing.T) {
	for shape, want := range map[string]string{"BALANCED": "NONE/RUNNING:3", "ANY": "NONE/RUNNING:3", "EVEN": "CREATING/:1 NONE/RUNNING:2", "ANY_SINGLE_ZONE": "CREATING/:3"} {
		w := newWorld(t).prepare()
		w.must(http.MethodPost, path.Dir(regional), groupJSON(3, stayPut, shapeJSON(shape)))
		w.check(w.Inject(sandbox.StockOut(byZone(w.vms(regional)[0]), "")))
		w.pass(time.Hour)
		equal(t, shape, w.census(regional, byState), want)
	}
}

func TestFlexibleGroupTakesTheLowestRankInStock(t *testing.T) {
	w := newWorld(t).prepare()
	w.group(regional, 2, stayPut, balancedShape, fallbacks)
	for _, zone := range []string{"a", "b", "c"} {
		w.check(w.Inject(sandbox.StockOut("us-central1-"+zone, "e2")))
	}
	w.must(http.MethodPost, regional+"/resize?size=3", "")
	w.pass(bootDelay)
	equal(t, "machines", w.census(regional, byMachine), "e2-medium:2 n2-standard-2:1")
	for _, vm := range w.vms(regional) {
		equal(t, "the VM's type", path.Base(get[pb.Instance](w, within(vm.GetInstance())).GetMachineType()), byMachine(vm))
	}
}

func TestFlexibilityHasRestrictions(t *testing.T) {
	w := newWorld(t).prepare()
	w.refuses(http.MethodPost, path.Dir(zonal), groupJSON(1, fallbacks), "needs a regional group")
	w.refuses(http.MethodPost, path.Dir(regional), groupJSON(3, fallbacks), "BALANCED, ANY")
	w.group(regional, 3, stayPut, balancedShape, fallbacks)
	w.refuses(http.MethodPatch, regional, `{"updatePolicy": {"type": "PROACTIVE"}}`, "automatic updates")
	w.refuses(http.MethodPatch, regional, "{"+canaryJSON("v2", `"fixed": 1`)+"}", "only one version")
}

func TestReservedMachinesOutlastAStockOut(t *testing.T) {
	w := newWorld(t).prepare()
	w.must(http.MethodPost, zone+"/reservations", `{"name": "held", "specificReservation": {"count": "2", "instanceProperties": {"machineType": "e2-small"}}}`)
	inUse := func() int64 {
		return get[pb.Reservation](w, zone+"/reservations/held").GetSpecificReservation().GetInUseCount()
	}
	w.check(w.Inject(sandbox.StockOut("us-central1-a", "")))
	w.group(zonal, 3)
	equal(t, "states", w.census(zonal, byState), "CREATING/:1 NONE/RUNNING:2")
	equal(t, "in use", inUse(), 2)
	w.must(http.MethodPost, zonal+"/resize?size=1", "")
	equal(t, "in use", inUse(), 1)
}

func TestResizeRequestWaitsForAllItsVMs(t *testing.T) {
	const requests, noRepairs = zonal + "/resizeRequests", `"instanceLifecyclePolicy": {"defaultActionOnFailure": "DO_NOTHING"}`
	w := newWorld(t)
	w.template("v1", "app-v1", `"e2-small"`, `"g2-standard-4", "scheduling": {"provisioningModel": "FLEX_START", "onHostMaintenance": "TERMINATE",
		"instanceTerminationAction": "DELETE", "maxRunDuration": {"seconds": "3600"}}`)
	w.group(zonal, 0)
	request := func(name string, seconds int) string {
		return fmt.Sprintf(`{"name": %q, "resizeBy": 2, "requestedRunDuration": {"seconds": "%d"}}`, name, seconds)
	}
	state := func(name string) string {
		return get[pb.InstanceGroupManagerResizeRequest](w, requests+"/"+name).GetState()
	}
	w.refuses(http.MethodPost, requests, request("one", 7200), "repairs")
	w.must(http.MethodPatch, zonal, "{"+noRepairs+"}")
	w.refuses(http.MethodPost, requests, request("one", 60), "10 minutes")

	soldOut := sandbox.StockOut("us-central1-a", "g2")
	w.check(w.Inject(soldOut))
	w.must(http.MethodPost, requests, request("one", 7200))
	w.must(http.MethodPost, requests, request("two", 7200))
	w.pass(time.Hour)
	equal(t, "waiting", state("one")+" "+w.census(zonal, byState), "ACCEPTED CREATING/:4")
	w.refuses(http.MethodPost, zonal+"/resize?size=1", "", "is accepted")
	w.refuses(http.MethodDelete, requests+"/two", "", "cancelled first")
	w.must(http.MethodPost, requests+"/two/cancel", "")

	w.check(w.Lift(soldOut))
	w.pass(time.Hour)
	equal(t, "granted", state("one")+" "+state("two")+" "+w.census(zonal, byState), "SUCCEEDED CANCELLED NONE/RUNNING:2")
	w.refuses(http.MethodPost, requests+"/one/cancel", "", "Only an accepted")
	w.refuses(http.MethodPost, zonal+"/recreateInstances", instancesJSON(w.vms(zonal)[0]), "cannot be updated")
	w.pass(2 * time.Hour)
	equal(t, "size afterwards", get[pb.InstanceGroupManager](w, zonal).GetTargetSize(), 0)
	equal(t, "listed", len(get[pb.InstanceGroupManagerResizeRequestsListResponse](w, requests).Items), 2)
}

func TestCapacityAdviceIsForSpotOnly(t *testing.T) {
	const advice = region + "/advice/capacity"
	w := newWorld(t)
	body := func(model, zone string) string {
		return fmt.Sprintf(`{"size": 2, "instanceProperties": {"scheduling": {"provisioningModel": %q}},
			"instanceFlexibilityPolicy": {"instanceSelections": {"a": {"machineTypes": ["a2-highgpu-1g"]}}},
			"distributionPolicy": {"targetShape": "ANY", "zones": [{"zone": "zones/%s"}]}}`, model, zone)
	}
	for zone, want := range map[string]float64{"us-central1-a": 0.9, "us-central1-f": 0.1} {
		equal(t, zone, ask[pb.CapacityAdviceResponse](w, http.MethodPost, advice, body("SPOT", zone)).Recommendations[0].GetScores().GetObtainability(), want)
	}
	w.refuses(http.MethodPost, advice, body("STANDARD", "us-central1-a"), "Only SPOT")
	w.check(w.Inject(sandbox.MissingPermission("compute.advice.capacity")))
	w.refuses(http.MethodPost, advice, body("SPOT", "us-central1-a"), "403")
}

func serviceJSON(name, fields, backend string) string {
	return fmt.Sprintf(`{"name": %q, "healthChecks": ["global/healthChecks/web"], %s "backends": [{%s "group": "%s/instanceGroups/web"}]}`, name, fields, backend, region)
}

func TestBackendRules(t *testing.T) {
	const global, local, internal = "global/backendServices", region + "/backendServices", `"loadBalancingScheme": "INTERNAL", "protocol": "TCP",`
	w := newWorld(t).prepare()
	w.group(regional, 3)
	for _, c := range [][4]string{
		{global, "", `"capacityScaler": 0,`, "above 0"},
		{global, "", `"capacityScaler": 0.05,`, "between 0.1 and 1"},
		{global, "", `"balancingMode": "RATE",`, "maxRatePerInstance"},
		{global, "", `"balancingMode": "RATE", "maxRate": 10,`, "not a total"},
		{local, internal, `"balancingMode": "UTILIZATION",`, "must be CONNECTION"},
		{local, internal, `"balancingMode": "CONNECTION", "capacityScaler": 1,`, "no capacity scaler"},
		{"regions/us-east1/backendServices", internal, `"balancingMode": "CONNECTION",`, "in the region"},
	} {
		w.refuses(http.MethodPost, c[0], serviceJSON("front", c[1], c[2]), c[3])
	}
	w.must(http.MethodPost, local, serviceJSON("inner", internal, `"balancingMode": "CONNECTION",`))
	w.refuses(http.MethodPost, global, serviceJSON("front", "", ""), "incompatible")
	w.must(http.MethodPost, global, serviceJSON("front", "", `"balancingMode": "RATE", "maxRatePerInstance": 10,`))
	w.refuses(http.MethodDelete, regional, "", "already being used")
}

func TestBackendDrainsBeforeItsVMsStop(t *testing.T) {
	w := newWorld(t).prepare()
	w.group(regional, 1, healing)
	w.must(http.MethodPost, "global/backendServices", serviceJSON("front", `"connectionDraining": {"drainingTimeoutSec": 300},`, ""))
	w.must(http.MethodPost, regional+"/resize?size=0", "")
	w.pass(299 * time.Second)
	equal(t, "draining", w.census(regional, byState), "DELETING/RUNNING/DRAINING:1")
	equal(t, "serving", w.serving(), 0)
	w.pass(bootDelay)
	equal(t, "afterwards", w.census(regional, byState), "")
}
