package sandbox_test

import (
	"fmt"
	"net/http"
	"path"
	"strings"
	"testing"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/sandbox"
)

const (
	silence = 10 * time.Minute
	front   = "global/backendServices/front"
)

func longSilence(o *sandbox.Options) { o.CheckSilence = silence }

func (w *world) healthCheck(name, settings string) {
	w.t.Helper()
	w.must(http.MethodPost, "global/healthChecks", fmt.Sprintf(`{"name": %q, "type": "HTTP", "httpHealthCheck": {%s}}`, name, settings))
}

func healingJSON(check string) string { return strings.Replace(healing, "/web", "/"+check, 1) }

func lifecycleJSON(fields string) string { return `"instanceLifecyclePolicy": {` + fields + `}` }

func (w *world) serving() int {
	w.t.Helper()
	truth, err := w.Snapshot("web")
	w.check(err)
	return truth.Serving
}

// balanced lists what the backend service front says of a zonal group's VMs.
func (w *world) balanced(group string) string {
	w.t.Helper()
	var states []string
	for _, status := range ask[pb.BackendServiceGroupHealth](w, http.MethodPost, front+"/getHealth", `{"group": "`+zone+`/instanceGroups/`+group+`"}`).HealthStatus {
		states = append(states, status.GetHealthState())
	}
	return strings.Join(states, " ")
}

func backendsJSON(groups ...string) string {
	for i, group := range groups {
		groups[i] = `{"group": "` + zone + `/instanceGroups/` + group + `"}`
	}
	return `"backends": [` + strings.Join(groups, ",") + `]`
}

func TestHealthFollowsThePort(t *testing.T) {
	for _, tc := range []struct{ image, settings, own, balancer string }{
		{"app-v1", `"port": 1234`, "HEALTHY", "HEALTHY"},
		{"app-v1", `"port": 9999`, "TIMEOUT", "UNHEALTHY"},
		{"app-80", ``, "HEALTHY", "HEALTHY"},
		{"app-80", `"port": 8080`, "TIMEOUT", "UNHEALTHY"},
		{"app-8080", ``, "TIMEOUT", "UNHEALTHY"},
		{"app-8080", `"portName": "http"`, "HEALTHY", "HEALTHY"},
		{"app-8080", `"portName": "http", "port": 80`, "TIMEOUT", "UNHEALTHY"},
		{"app-8080", `"portName": "http", "portSpecification": "USE_NAMED_PORT"`, "HEALTHY", "HEALTHY"},
		{"app-v1", `"portName": "absent", "portSpecification": "USE_NAMED_PORT"`, "TIMEOUT", "UNHEALTHY"},
		{"app-8080", `"portSpecification": "USE_SERVING_PORT"`, "TIMEOUT", "HEALTHY"},
	} {
		t.Run(tc.image+" "+tc.settings, func(t *testing.T) {
			w := newWorld(t)
			w.healthCheck("web", tc.settings)
			w.template("v1", tc.image)
			w.group(zonal, 1, healing, `"namedPorts": [{"name": "http", "port": 8080}]`)
			w.must(http.MethodPost, path.Dir(front), `{"name": "front", "healthChecks": ["global/healthChecks/web"], `+backendsJSON("web")+`}`)
			w.pass(bootDelay)
			equal(t, "own check", w.vms(zonal)[0].InstanceHealth[0].GetDetailedHealthState(), tc.own)
			equal(t, "balancer", w.balanced("web"), tc.balancer)
			equal(t, "serving", w.serving(), 1)
		})
	}
}

func TestGroupReactsWhenTheProbedPortMoves(t *testing.T) {
	for name, edit := range map[string][3]string{
		"check":      {http.MethodPatch, "global/healthChecks/web", `{"httpHealthCheck": {"port": 9999}}`},
		"named port": {http.MethodPost, zone + "/instanceGroups/web/setNamedPorts", `{"namedPorts": [{"name": "http", "port": 9999}]}`},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.healthCheck("web", `"portName": "http"`)
			w.template("v1", "app-v1")
			w.group(zonal, 1, healing, `"namedPorts": [{"name": "http", "port": 80}]`)
			w.pass(time.Hour)
			w.must(edit[0], edit[1], edit[2])
			w.pass(9 * time.Second)
			equal(t, "before the threshold", w.census(zonal, byState), "NONE/RUNNING/TIMEOUT:1")
			w.pass(time.Second)
			equal(t, "at the threshold", w.census(zonal, byState), "RECREATING/STOPPING/UNKNOWN:1")
		})
	}
}

func TestNewGroupWaitsOutItsChecksSilence(t *testing.T) {
	w := newWorld(t, longSilence).prepare()
	w.group(zonal, 2, healing)
	w.pass(silence - bootDelay - time.Second)
	equal(t, "while silent", w.census(zonal, byState), "VERIFYING/RUNNING/UNKNOWN:2")
	equal(t, "serving", w.serving(), 2)
	w.pass(time.Second)
	equal(t, "afterwards", w.census(zonal, byState), "NONE/RUNNING/HEALTHY:2")
}

func TestWrongCheckReachesEveryVMAFewAtATime(t *testing.T) {
	w := newWorld(t, longSilence)
	w.check(w.AddGroup(sandbox.GroupSpec{Name: "web", Location: "us-central1", Size: 12, Autohealing: true, Age: bootDelay}))
	equal(t, "as added", w.census(regional, byState), "NONE/RUNNING/HEALTHY:12")
	first, seen := w.vms(regional), w.watch()
	w.healthCheck("typo", `"port": 9999`)
	w.must(http.MethodPatch, regional, "{"+healingJSON("typo")+"}")
	w.pass(silence - time.Second)
	equal(t, "while silent", w.census(regional, byState), "NONE/RUNNING/UNKNOWN:12")
	w.pass(300 * time.Second)
	equal(t, "in the initial delay", w.census(regional, byState), "NONE/RUNNING/TIMEOUT:12")
	w.pass(time.Minute)
	equal(t, "two of each zone's four", w.census(regional, byState), "NONE/RUNNING/TIMEOUT:6 VERIFYING/RUNNING/TIMEOUT:6")
	w.pass(300 * time.Second)
	for i, vm := range w.vms(regional) {
		equal(t, "recreated", vm.GetId() != first[i].GetId(), true)
	}
	equal(t, "least serving", seen.leastServing, 6)
}

func TestSilenceDoesNotFreeTheUpdaterToTakeVMs(t *testing.T) {
	w := newWorld(t, longSilence).prepare()
	w.group(zonal, 3)
	seen := w.watch()
	w.patch(zonal, policyJSON(1, 0, ""), versionsJSON("v2")+","+healing)
	w.pass(silence - time.Second)
	equal(t, "while silent", w.census(zonal, byTemplate), "v1:3 v2:1")
	w.pass(time.Minute)
	equal(t, "afterwards", w.census(zonal, byTemplate), "v2:3")
	equal(t, "least serving", seen.leastServing, 3)
}

func TestLifecyclePolicyDecidesWhatIsRepaired(t *testing.T) {
	for _, tc := range []struct {
		onFailure, onFailedCheck string
		heals, restarts          bool
	}{
		{"REPAIR", "DEFAULT_ACTION", true, true},
		{"REPAIR", "REPAIR", true, true},
		{"REPAIR", "DO_NOTHING", false, true},
		{"DO_NOTHING", "DEFAULT_ACTION", false, false},
		{"DO_NOTHING", "REPAIR", true, false},
		{"DO_NOTHING", "DO_NOTHING", false, false},
	} {
		t.Run(tc.onFailure+" "+tc.onFailedCheck, func(t *testing.T) {
			w := newWorld(t).prepare()
			w.group(zonal, 2, healing, lifecycleJSON(fmt.Sprintf(`"defaultActionOnFailure": %q, "onFailedHealthCheck": %q`, tc.onFailure, tc.onFailedCheck)))
			before := w.vms(zonal)
			w.check(w.SetHealth(before[0].GetName(), false))
			w.check(w.Preempt(before[1].GetName()))
			w.pass(time.Minute)
			after := w.vms(zonal)
			equal(t, "unhealthy VM recreated", after[0].GetId() != before[0].GetId(), tc.heals)
			equal(t, "stopped VM recreated", after[1].GetId() != before[1].GetId(), tc.restarts)

			w.must(http.MethodPatch, zonal, "{"+lifecycleJSON(`"defaultActionOnFailure": "REPAIR", "onFailedHealthCheck": "DEFAULT_ACTION"`)+"}")
			w.pass(bootDelay)
			equal(t, "with repairs on", w.census(zonal, byState), "NONE/RUNNING/HEALTHY:2")
		})
	}
}

func TestAutoscalerNeedsRepairs(t *testing.T) {
	w := newWorld(t).prepare()
	const autoscaler = `{"name": "web", "target": "` + zonal + `", "autoscalingPolicy": {"maxNumReplicas": 3, "mode": "OFF"}}`
	off := lifecycleJSON(`"defaultActionOnFailure": "DO_NOTHING"`)
	w.group(zonal, 1, off)
	w.refuses(http.MethodPost, zone+"/autoscalers", autoscaler, "repairs turned off")
	w.must(http.MethodPatch, zonal, "{"+lifecycleJSON(`"defaultActionOnFailure": "REPAIR"`)+"}")
	w.must(http.MethodPost, zone+"/autoscalers", autoscaler)
	w.refuses(http.MethodPatch, zonal, "{"+off+"}", "autoscaled")
	w.must(http.MethodPatch, zonal, "{"+lifecycleJSON(`"onFailedHealthCheck": "DO_NOTHING"`)+"}")
}

func TestBackendServiceIsSilentAboutWhatIsNew(t *testing.T) {
	w := newWorld(t, longSilence)
	for name, size := range map[string]int{"web": 1, "other": 1, "empty": 0} {
		w.check(w.AddGroup(sandbox.GroupSpec{Name: name, Size: size}))
	}
	w.check(w.AddBackendService("front", "web"))
	equal(t, "as added", w.balanced("web"), "HEALTHY")

	w.must(http.MethodPatch, front, "{"+backendsJSON("web", "other", "empty")+"}")
	w.pass(silence - time.Second)
	equal(t, "old group", w.balanced("web"), "HEALTHY")
	equal(t, "new group", w.balanced("other"), "")
	w.pass(time.Second)
	equal(t, "new group, later", w.balanced("other"), "HEALTHY")
	equal(t, "group without members", w.balanced("empty"), "")

	w.healthCheck("next", "")
	w.must(http.MethodPatch, front, `{"healthChecks": ["global/healthChecks/next"]}`)
	equal(t, "new check", w.balanced("web"), "")
	w.pass(silence)
	equal(t, "new check, later", w.balanced("web"), "HEALTHY")
}

func TestTargetPoolReportsOneVMACall(t *testing.T) {
	w := newWorld(t)
	const pools = region + "/targetPools"
	w.check(w.AddGroup(sandbox.GroupSpec{Name: "web", Size: 2}))
	w.check(w.AddTargetPool("checked", "web", true))
	w.check(w.AddTargetPool("blind", "web", false))
	vms := w.vms(zonal)
	w.check(w.SetHealth(vms[1].GetName(), false))
	about := func(vm *pb.ManagedInstance) string { return fmt.Sprintf(`{"instance": %q}`, vm.GetInstance()) }
	health := func(pool string, vm *pb.ManagedInstance) string {
		return ask[pb.TargetPoolInstanceHealth](w, http.MethodPost, pools+"/"+pool+"/getHealth", about(vm)).HealthStatus[0].GetHealthState()
	}
	equal(t, "members", len(get[pb.TargetPool](w, pools+"/checked").Instances), 2)
	equal(t, "serving VM", health("checked", vms[0]), "HEALTHY")
	equal(t, "sick VM", health("checked", vms[1]), "UNHEALTHY")
	equal(t, "without a check", health("blind", vms[0]), "UNHEALTHY")

	w.must(http.MethodPost, "global/httpHealthChecks", `{"name": "typo", "port": 9999}`)
	_, check := w.send(http.MethodGet, "global/httpHealthChecks/typo", "")
	contains(t, "legacy check", string(check), "9999")
	w.refuses(http.MethodPost, pools, `{"name": "typo", "healthChecks": ["global/healthChecks/typo"]}`, "400 invalid")
	w.must(http.MethodPost, pools, `{"name": "typo", "healthChecks": ["global/httpHealthChecks/typo"]}`)
	w.refuses(http.MethodPost, pools+"/typo/getHealth", about(vms[0]), "not a member")
	w.must(http.MethodPost, zonal+"/setTargetPools", `{"targetPools": ["`+pools+`/typo"]}`)
	equal(t, "wrong port", health("typo", vms[0]), "UNHEALTHY")

	w.refuses(http.MethodDelete, "global/httpHealthChecks/typo", "", "resourceInUseByAnotherResource")
	w.must(http.MethodDelete, pools+"/typo", "")
	w.must(http.MethodDelete, "global/httpHealthChecks/typo", "")
	equal(t, "pool that the group still names", w.status(pools+"/typo"), http.StatusNotFound)
}
