package sandbox_test

import (
	"net/http"
	"testing"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/sandbox"
)

func (w *world) wantStuck(group, code, message string) {
	w.t.Helper()
	attempt := w.vms(group)[0].GetLastAttempt().GetErrors().GetErrors()
	equal(w.t, "errors of the last attempt", len(attempt), 1)
	equal(w.t, "code", attempt[0].GetCode(), code)
	contains(w.t, "message", attempt[0].GetMessage(), message)
	equal(w.t, "listed code", get[pb.InstanceGroupManagersListErrorsResponse](w, group+"/listErrors").Items[0].Error.GetCode(), code)
}

func TestFaultsShowOnlyInTheGroupAndPassWhenLifted(t *testing.T) {
	for _, tc := range []struct {
		fault         sandbox.Fault
		code, message string
	}{
		{sandbox.StockOut("us-central1-a", "e2"), "ZONE_RESOURCE_POOL_EXHAUSTED", "zones/us-central1-a' does not have enough"},
		{sandbox.SubnetFull("us-central1", "default"), "IP_SPACE_EXHAUSTED", "subnetworks/default"},
		{sandbox.OrgPolicy("compute.requireShieldedVm"), "CONDITION_NOT_MET", "constraints/compute.requireShieldedVm violated"},
		{sandbox.MissingAgentPermission("compute.images.useReadOnly"), "PERMISSIONS_ERROR", "for 'projects/demo-project/global/images/app-v1'"},
	} {
		t.Run(tc.fault.Kind, func(t *testing.T) {
			w := newWorld(t).prepare()
			w.check(w.Inject(tc.fault))
			w.group(zonal, 1)
			w.wantStuck(zonal, tc.code, tc.message)
			equal(t, "states", w.census(zonal, byState), "CREATING/:1")
			w.check(w.Lift(tc.fault))
			w.pass(bootDelay)
			equal(t, "states", w.census(zonal, byState), "NONE/RUNNING:1")
			equal(t, "last attempt", w.vms(zonal)[0].LastAttempt, nil)
		})
	}
}

func TestQuotaAdmitsWhatFits(t *testing.T) {
	w := newWorld(t).prepare()
	w.check(w.SetQuota("us-central1", "CPUS", 4))
	w.group(zonal, 3)
	equal(t, "states", w.census(zonal, byState), "CREATING/:1 NONE/RUNNING:2")
	for _, vm := range w.vms(zonal) {
		for _, failure := range vm.GetLastAttempt().GetErrors().GetErrors() {
			contains(t, "message", failure.GetMessage(), "Quota 'CPUS' exceeded.  Limit: 4.0 in region us-central1.")
			equal(t, "limit", failure.ErrorDetails[0].QuotaInfo.GetLimit(), 4)
		}
	}
}

func TestDeletedImageStopsNewVMs(t *testing.T) {
	w := newWorld(t).prepare()
	w.check(w.DeleteImage("app-v1"))
	w.group(zonal, 1)
	w.wantStuck(zonal, "RESOURCE_NOT_FOUND", "images/app-v1")
}

func TestUnsupportedConfidentialZoneLooksSoldOut(t *testing.T) {
	w := newWorld(t)
	w.template("v1", "constellation", "e2-small", "n2d-standard-2", `"labels": {}`,
		`"confidentialInstanceConfig": {"confidentialInstanceType": "SEV_SNP"}, "scheduling": {"onHostMaintenance": "TERMINATE"}`)
	const group = "zones/us-east1-b/instanceGroupManagers/web"
	w.group(group, 1)
	w.wantStuck(group, "ZONE_RESOURCE_POOL_EXHAUSTED", "us-east1-b")
}

func TestHeldDiskKeepsAStatefulVMDown(t *testing.T) {
	w := newWorld(t)
	w.check(w.AddGroup(sandbox.GroupSpec{Name: "web", Size: 1, Stateful: true}))
	vm := w.vms(zonal)[0]
	held := sandbox.DiskHeld(vm.GetName() + "-1")
	w.check(w.Inject(held))
	w.must(http.MethodPost, zonal+"/recreateInstances", instancesJSON(vm))
	w.pass(time.Minute)
	w.wantStuck(zonal, "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE", "already being used by")
	w.check(w.Lift(held))
	w.pass(bootDelay)
	equal(t, "disk", w.vms(zonal)[0].PreservedStateFromPolicy.Disks["state"].GetSource(), vm.PreservedStateFromPolicy.Disks["state"].GetSource())
}

func TestHealthChecksTimeOutWithoutAFirewallRule(t *testing.T) {
	w := newWorld(t).prepare()
	w.check(w.Inject(sandbox.NoHealthCheckFirewall()))
	w.group(zonal, 2, healing)
	w.pass(time.Minute)
	equal(t, "states", w.census(zonal, byState), "VERIFYING/RUNNING/TIMEOUT:2")
	equal(t, "reached", get[pb.InstanceGroupManager](w, zonal).Status.VersionTarget.GetIsReached(), true)
	equal(t, "rule", w.status("global/firewalls/default-allow-health-checks"), http.StatusNotFound)
}

func TestErrorListKeepsTheLatest500(t *testing.T) {
	w := newWorld(t)
	w.check(w.AddGroup(sandbox.GroupSpec{Name: "gpu", Location: "us-central1-f", MachineType: "a2-highgpu-1g", Size: 2, Age: 24 * time.Hour}))
	page := get[pb.InstanceGroupManagersListErrorsResponse](w, "zones/us-central1-f/instanceGroupManagers/gpu/listErrors")
	equal(t, "errors", len(page.Items), 500)
	equal(t, "token", page.GetNextPageToken(), "")
	equal(t, "newest first", page.Items[0].GetTimestamp() > page.Items[499].GetTimestamp(), true)
}

func TestFaultsThatRefuseCalls(t *testing.T) {
	for fault, want := range map[sandbox.Fault]string{
		sandbox.APIDisabled():                "403 accessNotConfigured",
		sandbox.RateLimited():                "403 rateLimitExceeded",
		sandbox.Outage():                     "503 backendError",
		sandbox.Unreachable("us-central1-a"): "503 backendError",
		sandbox.MissingPermission("compute.instanceGroupManagers.create"): "403 forbidden: Required 'compute.instanceGroupManagers.create'",
	} {
		w := newWorld(t).prepare()
		w.check(w.Inject(fault))
		w.refuses(http.MethodPost, zone+"/instanceGroupManagers", groupJSON(1), want)
	}
}

func TestUnreachableZoneDropsOutOfAggregatedLists(t *testing.T) {
	w := newWorld(t)
	w.check(w.AddGroup(sandbox.GroupSpec{Name: "web"}))
	w.check(w.Inject(sandbox.Unreachable("us-central1-a")))
	all := get[pb.InstanceGroupManagerAggregatedList](w, "aggregated/instanceGroupManagers")
	equal(t, "unreachables", all.Unreachables[0], zone)
	equal(t, "groups", len(all.Items[zone].InstanceGroupManagers), 0)
	equal(t, "an empty scope", all.Items[region].Warning.GetCode(), "NO_RESULTS_ON_PAGE")
}

func TestOperationCanEndDoneWithAnError(t *testing.T) {
	w := newWorld(t)
	w.check(w.FailNextOperation("instanceTemplates", "INTERNAL_ERROR"))
	w.refuses(http.MethodPost, templates, templateJSON("v1", "app-v1"), "INTERNAL_ERROR")
	equal(t, "template", w.status(templates+"/v1"), http.StatusNotFound)
	w.template("v1", "app-v1")
}

func TestStuckOperationsRunWhenLifted(t *testing.T) {
	w := newWorld(t).prepare()
	w.group(zonal, 1)
	w.check(w.Inject(sandbox.StuckOperations()))
	wait := within(ask[pb.Operation](w, http.MethodPost, zonal+"/resize?size=2", "").GetSelfLink()) + "/wait"
	w.pass(24 * time.Hour)
	began := w.clock.now
	equal(t, "status", ask[pb.Operation](w, http.MethodPost, wait, "").GetStatus(), pb.Operation_RUNNING)
	equal(t, "time waited", w.clock.now.Sub(began), 2*time.Minute)
	equal(t, "VMs", len(w.vms(zonal)), 1)

	w.check(w.Lift(sandbox.StuckOperations()))
	equal(t, "status", ask[pb.Operation](w, http.MethodPost, wait, "").GetStatus(), pb.Operation_DONE)
	equal(t, "VMs", len(w.vms(zonal)), 2)
}
