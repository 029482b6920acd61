package sandbox_test

import (
	"fmt"
	"net/http"
	"net/url"
	"path"
	"testing"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/sandbox"
)

func TestOperationEndsBeforeTheVMsExist(t *testing.T) {
	w := newWorld(t).prepare()
	w.must(http.MethodPost, path.Dir(zonal), groupJSON(2, healing))
	for _, want := range []string{"CREATING/:2", "CREATING/STAGING/UNKNOWN:2", "VERIFYING/RUNNING/UNKNOWN:2", "VERIFYING/RUNNING/UNKNOWN:2"} {
		equal(t, "states", w.census(zonal, byState), want)
		equal(t, "stable", get[pb.InstanceGroupManager](w, zonal).Status.GetIsStable(), false)
		w.pass(bootDelay / 4)
	}
	equal(t, "states", w.census(zonal, byState), "NONE/RUNNING/HEALTHY:2")
	equal(t, "stable", get[pb.InstanceGroupManager](w, zonal).Status.GetIsStable(), true)
}

func TestRegionalGroupGainsGooglesDefaults(t *testing.T) {
	w := newWorld(t).prepare()
	w.group(regional, 6)
	g := get[pb.InstanceGroupManager](w, regional)
	p := g.UpdatePolicy
	equal(t, "policy", p.GetType()+" "+p.GetMinimalAction()+" "+p.GetReplacementMethod()+" "+p.GetInstanceRedistributionType(),
		"OPPORTUNISTIC REPLACE SUBSTITUTE PROACTIVE")
	equal(t, "surge", p.MaxSurge.GetCalculated(), 3)
	equal(t, "calculated size", g.Versions[0].TargetSize.GetCalculated(), 6)
	equal(t, "zero counter is present", g.CurrentActions.Deleting != nil, true)
	equal(t, "zones", w.census(regional, byZone), "us-central1-a:2 us-central1-b:2 us-central1-c:2")
}

func TestPatchMergesAndCannotSetNamedPorts(t *testing.T) {
	w := newWorld(t).prepare()
	w.group(zonal, 10, healing, statefulPolicy)
	const ports = `"namedPorts": [{"name": "http", "port": 8080}]`
	w.must(http.MethodPatch, zonal, `{"autoHealingPolicies": [{}], "statefulPolicy": {"preservedState": {"disks": {"state": null}}},
		"updatePolicy": {"maxSurge": {"percent": 25}}, `+ports+`}`)
	g := get[pb.InstanceGroupManager](w, zonal)
	equal(t, "removed", len(g.AutoHealingPolicies)+len(g.StatefulPolicy.PreservedState.Disks)+len(g.NamedPorts), 0)
	equal(t, "kept", len(g.StatefulPolicy.PreservedState.InternalIPs), 1)
	equal(t, "surge, rounded up", g.UpdatePolicy.MaxSurge.GetCalculated(), 3)

	w.must(http.MethodPost, zone+"/instanceGroups/web/setNamedPorts", "{"+ports+"}")
	equal(t, "port", get[pb.InstanceGroupManager](w, zonal).NamedPorts[0].GetPort(), 8080)
}

func TestDeleteInstancesLowersTheTargetSize(t *testing.T) {
	w := newWorld(t).prepare()
	w.group(zonal, 2)
	doomed := w.vms(zonal)[0]
	w.must(http.MethodPost, zonal+"/deleteInstances", instancesJSON(doomed))
	equal(t, "version while deleting", w.vms(zonal)[0].Version, nil)
	w.pass(bootDelay)
	equal(t, "states", w.census(zonal, byState), "NONE/RUNNING:1")
	w.refuses(http.MethodPost, zonal+"/deleteInstances", instancesJSON(doomed), "not a member")
}

func TestSkippedVMsBecomeWarnings(t *testing.T) {
	w := newWorld(t).prepare()
	w.group(zonal, 2)
	body := fmt.Sprintf(`{"instances": [%q, "%s/instances/stranger"]`, w.vms(zonal)[0].GetInstance(), zone)
	w.refuses(http.MethodPost, zonal+"/deleteInstances", body+"}", "not a member")

	op := ask[pb.Operation](w, http.MethodPost, zonal+"/deleteInstances", body+`, "skipInstancesOnValidationError": true}`)
	op = ask[pb.Operation](w, http.MethodPost, within(op.GetSelfLink())+"/wait", "")
	equal(t, "error", op.Error, nil)
	equal(t, "warnings", len(op.Warnings), 1)
	contains(t, "warning", op.Warnings[0].GetMessage(), "stranger")
	equal(t, "size", get[pb.InstanceGroupManager](w, zonal).GetTargetSize(), 1)
}

func TestWhatIsInUseCannotBeDeleted(t *testing.T) {
	w := newWorld(t).prepare()
	w.group(zonal, 2, healing)
	w.check(w.AddBackendService("front", "web"))
	w.must(http.MethodPost, zone+"/autoscalers", `{"name": "web", "target": "`+zonal+`", "autoscalingPolicy": {"maxNumReplicas": 3}}`)
	for _, user := range []string{zone + "/autoscalers/web", "global/backendServices/front"} {
		for _, used := range []string{zonal, templates + "/v1", "global/healthChecks/web"} {
			w.refuses(http.MethodDelete, used, "", "400 resourceInUseByAnotherResource")
		}
		w.must(http.MethodDelete, user, "")
	}
	for _, unused := range []string{zonal, templates + "/v1", "global/healthChecks/web"} {
		w.must(http.MethodDelete, unused, "")
	}
	equal(t, "quota in use", w.usage("CPUS")+w.usage("DISKS_TOTAL_GB")+w.usage("INSTANCE_GROUP_MANAGERS"), 0)
}

func TestVMOutlivesItsTemplate(t *testing.T) {
	w := newWorld(t).prepare()
	w.group(zonal, 1)
	w.must(http.MethodPatch, zonal, "{"+versionsJSON("v2")+"}")
	w.must(http.MethodDelete, templates+"/v1", "")
	w.check(w.Preempt(w.vms(zonal)[0].GetName()))
	w.pass(bootDelay)
	equal(t, "states", w.census(zonal, byState)+" "+w.census(zonal, byTemplate), "NONE/RUNNING:1 v1:1")
}

func TestAutoscalerOwnsTheSize(t *testing.T) {
	w := newWorld(t)
	w.check(w.AddGroup(sandbox.GroupSpec{Name: "web", Size: 2, MaxSize: 5}))
	size := func() int32 { return get[pb.InstanceGroupManager](w, zonal).GetTargetSize() }
	setMode := func(mode string) {
		w.must(http.MethodPatch, zone+"/autoscalers?autoscaler=web", `{"autoscalingPolicy": {"mode": "`+mode+`"}}`)
	}
	w.refuses(http.MethodPost, zonal+"/resize?size=3", "", "412 conditionNotMet")
	w.check(w.SetLoad("web", 9))
	equal(t, "size under load", size(), 5)
	equal(t, "detail", get[pb.Autoscaler](w, zone+"/autoscalers/web").StatusDetails[0].GetType(), "CAPPED_AT_MAX_NUM_REPLICAS")

	setMode("ONLY_SCALE_OUT")
	w.check(w.SetLoad("web", 0))
	equal(t, "size when only scaling out", size(), 5)
	setMode("OFF")
	w.must(http.MethodPost, zonal+"/resize?size=7", "")
	equal(t, "size when off", size(), 7)
	setMode("ON")
	equal(t, "size when idle", size(), 2)
}

func (w *world) systemEvents(operationType string) int {
	return len(get[pb.OperationList](w, zone+"/operations?filter="+url.QueryEscape(`(operationType = "`+operationType+`") OR (name = none)`)).Items)
}

func TestAutohealing(t *testing.T) {
	const repair = "compute.instances.repair.recreateInstance"
	t.Run("waits out the initial delay for a VM that never passed", func(t *testing.T) {
		w := newWorld(t)
		w.check(w.AddGroup(sandbox.GroupSpec{Name: "web", Size: 1, Image: "app-broken", Autohealing: true, Age: 300 * time.Second}))
		equal(t, "repairs", w.systemEvents(repair), 0)
		contains(t, "console", get[pb.SerialPortOutput](w, within(w.vms(zonal)[0].GetInstance())+"/serialPort?start=-200").GetContents(), "fatal")
		w.pass(bootDelay)
		equal(t, "repairs", w.systemEvents(repair), 1)
	})
	t.Run("loops on a VM that passes and then fails", func(t *testing.T) {
		w := newWorld(t)
		w.check(w.AddGroup(sandbox.GroupSpec{Name: "web", Size: 1, Image: "app-flaky", Autohealing: true, Age: bootDelay}))
		equal(t, "at first", w.census(zonal, byState), "NONE/RUNNING/HEALTHY:1")
		name := w.census(zonal, byName)
		w.pass(4 * time.Second)
		equal(t, "after four seconds", w.census(zonal, byState), "NONE/RUNNING/UNHEALTHY:1")
		w.pass(time.Minute)
		equal(t, "repairs", w.systemEvents(repair), 3)
		equal(t, "name", w.census(zonal, byName), name)
	})
	t.Run("can be turned off", func(t *testing.T) {
		w := newWorld(t).prepare()
		w.group(zonal, 2, healing, `"instanceLifecyclePolicy": {"defaultActionOnFailure": "DO_NOTHING"}`)
		w.check(w.SetHealth(w.vms(zonal)[0].GetName(), false))
		w.check(w.Preempt(w.vms(zonal)[1].GetName()))
		w.pass(time.Hour - time.Second)
		equal(t, "states", w.census(zonal, byState), "NONE/RUNNING/UNHEALTHY:1 NONE/TERMINATED/UNKNOWN:1")
		equal(t, "preemptions", w.systemEvents("compute.instances.preempted"), 1)
	})
}

func TestBackendServiceSeesWhatTheGroupCannot(t *testing.T) {
	w := newWorld(t)
	w.check(w.AddGroup(sandbox.GroupSpec{Name: "web", Size: 2}))
	w.check(w.AddBackendService("front", "web"))
	sick := w.vms(zonal)[0]
	w.check(w.SetHealth(sick.GetName(), false))
	equal(t, "states", w.census(zonal, byState), "NONE/RUNNING:2")
	health := ask[pb.BackendServiceGroupHealth](w, http.MethodPost, "global/backendServices/front/getHealth", `{"group": "`+zone+`/instanceGroups/web"}`)
	equal(t, "VMs", len(health.HealthStatus), 2)
	for _, status := range health.HealthStatus {
		equal(t, "unhealthy", status.GetHealthState() == "UNHEALTHY", status.GetInstance() == sick.GetInstance())
	}
}

func TestGroupDeletedWhileItsCheckIsSilentGoesOnlyOnce(t *testing.T) {
	w := newWorld(t, longSilence).prepare()
	w.group(zonal, 1, healing)
	w.must(http.MethodDelete, zonal, "")
	w.group(zonal, 1)
	w.pass(2 * time.Hour)
	equal(t, "its namesake", w.status(zonal), http.StatusOK)
	equal(t, "groups counted", w.usage("INSTANCE_GROUP_MANAGERS"), 1)
}
