package sandbox_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"
)

func (w *world) configStatus() (statuses []string) {
	for _, config := range ask[pb.InstanceGroupManagersListPerInstanceConfigsResp](w, http.MethodPost, zonal+"/listPerInstanceConfigs", "").Items {
		statuses = append(statuses, config.GetStatus())
	}
	return statuses
}

func namedMember(t *testing.T) (w *world, member string) {
	w = newWorld(t).prepare()
	w.group(zonal, 0)
	w.must(http.MethodPost, zonal+"/createInstances", `{"instances": [{"name": "cp-1", "preservedState": {"metadata": {"id": "1"}}}]}`)
	w.pass(bootDelay)
	return w, instancesJSON(w.vms(zonal)[0])
}

func TestAConfigurationWaitsForAnUpdateWhichBringsTheTemplateToo(t *testing.T) {
	w, member := namedMember(t)
	want := func(status string) {
		t.Helper()
		equal(t, "status", strings.Join(w.configStatus(), " "), status)
	}
	want("EFFECTIVE")
	w.refuses(http.MethodPost, zonal+"/createInstances", `{"instances": [{"name": "cp-1"}]}`, "already exists")
	w.refuses(http.MethodPost, zonal+"/updatePerInstanceConfigs", `{"perInstanceConfigs": [{"name": "cp-9"}]}`, "not a member")
	w.refuses(http.MethodPost, zonal+"/updatePerInstanceConfigs", `{"perInstanceConfigs": [{"name": "cp-1", "fingerprint": "b2xk"}]}`, "ingerprint")

	w.must(http.MethodPost, zonal+"/patchPerInstanceConfigs", `{"perInstanceConfigs": [{"name": "cp-1", "preservedState": {"metadata": {"role": "a"}}}]}`)
	w.must(http.MethodPost, zonal+"/setInstanceTemplate", `{"instanceTemplate": "global/instanceTemplates/v2"}`)
	w.pass(bootDelay)
	want("UNAPPLIED")
	w.must(http.MethodPost, zonal+"/applyUpdatesToInstances", member)
	want("APPLYING")
	w.pass(bootDelay)
	want("EFFECTIVE")
	equal(t, "template", byTemplate(w.vms(zonal)[0]), "v2")
	equal(t, "keys", len(w.vms(zonal)[0].GetPreservedStateFromConfig().GetMetadata()), 2)

	w.must(http.MethodPost, zonal+"/deletePerInstanceConfigs", `{"names": ["cp-1"]}`)
	want("UNAPPLIED_DELETION")
	w.must(http.MethodPost, zonal+"/applyUpdatesToInstances", member)
	w.pass(bootDelay)
	want("")
}

func TestAMemberIsStoppedStartedAndAbandoned(t *testing.T) {
	w, member := namedMember(t)
	state := func() string {
		w.pass(2 * bootDelay)
		group := get[pb.InstanceGroupManager](w, zonal)
		return fmt.Sprint(group.GetTargetSize(), group.GetTargetStoppedSize(), len(w.vms(zonal)), " ", get[pb.Instance](w, "zones/us-central1-a/instances/cp-1").GetStatus())
	}
	w.must(http.MethodPost, zonal+"/stopInstances", member)
	equal(t, "stopped", state(), "0 1 1 TERMINATED")
	w.must(http.MethodPost, zonal+"/startInstances", member)
	equal(t, "started", state(), "1 0 1 RUNNING")
	w.must(http.MethodPost, zonal+"/abandonInstances", member)
	equal(t, "abandoned", state(), "0 0 0 RUNNING")
}

func TestADiskHasSixSnapshotsAnHourAndNoneServesBeforeItIsReady(t *testing.T) {
	w, _ := namedMember(t)
	snapshot := func(n int) string {
		return fmt.Sprintf(`{"name": "s%d", "sourceDisk": "zones/us-central1-a/disks/cp-1"}`, n)
	}
	for n := range 6 {
		w.must(http.MethodPost, "global/snapshots", snapshot(n))
	}
	const restored = `{"name": "restored", "sourceSnapshot": "global/snapshots/s5"}`
	equal(t, "status", get[pb.Snapshot](w, "global/snapshots/s5").GetStatus(), "CREATING")
	w.refuses(http.MethodPost, "zones/us-central1-a/disks", restored, "not ready")
	w.refuses(http.MethodPost, "global/snapshots", snapshot(6), "RESOURCE_OPERATION_RATE_EXCEEDED: ")
	w.pass(time.Hour)
	w.must(http.MethodPost, "global/snapshots", snapshot(6))
	w.must(http.MethodPost, "zones/us-central1-a/disks", restored)
}
