package sandbox_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	compute "cloud.google.com/go/compute/apiv1"
	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/encoding/protojson"

	"drover/internal/sandbox"
)

const (
	app      = zone + "/instances/app"
	accounts = "/v1/projects/demo-project/serviceAccounts"
	robot    = "app-robot@demo-project.iam.gserviceaccount.com"
)

func instanceJSON(edits ...string) string {
	return strings.NewReplacer(edits...).Replace(`{"name": "app", "machineType": "zones/us-central1-a/machineTypes/e2-small", "labels": {},
		"disks": [{"boot": true, "autoDelete": true, "initializeParams": {"sourceImage": "projects/debian-cloud/global/images/family/debian-12"}}],
		"networkInterfaces": [{"network": "global/networks/default", "accessConfigs": [{}]}]}`)
}

func (w *world) instance(edits ...string) *pb.Instance {
	w.t.Helper()
	w.must(http.MethodPost, zone+"/instances", instanceJSON(edits...))
	return get[pb.Instance](w, app)
}

func TestInstanceComesBackAsGoogleShowsIt(t *testing.T) {
	w := newWorld(t)
	vm := w.instance()
	equal(t, "status", vm.GetStatus(), "RUNNING")
	equal(t, "initializeParams", vm.Disks[0].InitializeParams, nil)
	equal(t, "vTPM", vm.ShieldedInstanceConfig.GetEnableVtpm(), true)
	contains(t, "subnet", vm.NetworkInterfaces[0].GetSubnetwork(), region+"/subnetworks/default")
	contains(t, "boot image", get[pb.Disk](w, zone+"/disks/app").GetSourceImage(), "images/debian-12-")
	w.must(http.MethodDelete, app, "")
	equal(t, "boot disk", w.status(zone+"/disks/app"), http.StatusNotFound)
	equal(t, "quota in use", w.usage("CPUS")+w.usage("IN_USE_ADDRESSES"), 0)
}

func TestBadInstancesAreRefused(t *testing.T) {
	w := newWorld(t)
	for _, tc := range [][3]string{
		{"zones/us-central1-a/machineTypes/", "", "URL is malformed"},
		{"us-central1-a", "us-central1-b", "must be in"},
		{`"sourceImage"`, `"diskType": "pd-ssd", "sourceImage"`, "URL is malformed"},
		{"[{}]", `[{"natIP": "198.18.9.9"}]`, "was not found in this region"},
		{`"labels": {}`, `"hostname": "app"`, "fully qualified"},
	} {
		w.refuses(http.MethodPost, zone+"/instances", instanceJSON(tc[0], tc[1]), tc[2])
	}
	w.check(w.Inject(sandbox.StockOut("us-central1-a", "")))
	w.refuses(http.MethodPost, zone+"/instances", instanceJSON(), "ZONE_RESOURCE_POOL_EXHAUSTED")
	equal(t, "VM", w.status(app), http.StatusNotFound)
	equal(t, "boot disk", w.status(zone+"/disks/app"), http.StatusNotFound)
}

func TestSomeChangesNeedAStoppedVM(t *testing.T) {
	for _, tc := range [][4]string{
		{http.MethodPost, "setMachineType", `{"machineType": "zones/us-central1-a/machineTypes/e2-standard-4"}`, "e2-standard-4"},
		{http.MethodPost, "setServiceAccount", `{"email": "default"}`, "-compute@developer"},
		{http.MethodPost, "setMinCpuPlatform", `{"minCpuPlatform": "Intel Skylake"}`, "Skylake"},
		{http.MethodPost, "setScheduling", `{"provisioningModel": "SPOT"}`, "SPOT"},
		{http.MethodPatch, "updateDisplayDevice", `{"enableDisplay": true}`, `"enableDisplay":true`},
		{http.MethodPatch, "updateShieldedInstanceConfig", `{"enableSecureBoot": true}`, `"enableSecureBoot":true`},
	} {
		t.Run(tc[1], func(t *testing.T) {
			w := newWorld(t)
			w.instance()
			w.refuses(tc[0], app+"/"+tc[1], tc[2], "400 resourceNotReady")
			w.must(http.MethodPost, app+"/stop", "")
			equal(t, "ephemeral address", get[pb.Instance](w, app).NetworkInterfaces[0].AccessConfigs[0].GetNatIP(), "")
			w.must(tc[0], app+"/"+tc[1], tc[2])
			w.must(http.MethodPost, app+"/start", "")
			_, reply := w.send(http.MethodGet, app, "")
			contains(t, "VM", strings.ReplaceAll(string(reply), " ", ""), tc[3])
		})
	}
}

func TestLiveChangesNeedAFreshFingerprint(t *testing.T) {
	w := newWorld(t)
	vm := w.instance()
	for _, tc := range [][3]string{
		{http.MethodPost, "setLabels", fmt.Sprintf(`{"labels": {"a": "b"}, "labelFingerprint": %q}`, vm.GetLabelFingerprint())},
		{http.MethodPost, "setTags", fmt.Sprintf(`{"items": ["ssh"], "fingerprint": %q}`, vm.Tags.GetFingerprint())},
		{http.MethodPost, "setMetadata", fmt.Sprintf(`{"items": [{"key": "k", "value": "v"}], "fingerprint": %q}`, vm.Metadata.GetFingerprint())},
		{http.MethodPatch, "updateNetworkInterface?networkInterface=nic0",
			fmt.Sprintf(`{"aliasIpRanges": [{"ipCidrRange": "/28"}], "fingerprint": %q}`, vm.NetworkInterfaces[0].GetFingerprint())},
	} {
		w.must(tc[0], app+"/"+tc[1], tc[2])
		w.refuses(tc[0], app+"/"+tc[1], tc[2], "412 conditionNotMet")
	}
	after := get[pb.Instance](w, app)
	equal(t, "changes", after.Labels["a"]+after.Tags.Items[0]+after.Metadata.Items[0].GetValue(), "bsshv")
	equal(t, "address", after.NetworkInterfaces[0].AccessConfigs[0].GetNatIP(), vm.NetworkInterfaces[0].AccessConfigs[0].GetNatIP())
	equal(t, "last start", after.GetLastStartTimestamp(), vm.GetLastStartTimestamp())
}

func TestUpdateRestartsOnlyIfAllowed(t *testing.T) {
	w := newWorld(t)
	vm := w.instance()
	vm.MachineType = new(zone + "/machineTypes/e2-standard-8")
	w.refuses(http.MethodPut, app, protojson.Format(vm), "needs the action RESTART")
	_, err := dial(w, compute.NewInstancesRESTClient).Update(t.Context(), &pb.UpdateInstanceRequest{
		Project: sandbox.Project, Zone: "us-central1-a", Instance: "app", InstanceResource: vm, MostDisruptiveAllowedAction: new("RESTART"),
	})
	w.check(err)
	w.pass(opDelay)
	equal(t, "CPUs in use", w.usage("CPUS"), 8)

	vm = get[pb.Instance](w, app)
	vm.Hostname = new("app.example.internal")
	w.refuses(http.MethodPut, app, protojson.Format(vm), "cannot be changed")
}

func TestDeletionProtection(t *testing.T) {
	w := newWorld(t)
	w.instance(`"labels": {}`, `"deletionProtection": true`)
	w.refuses(http.MethodDelete, app, "", "protected against deletion")
	w.must(http.MethodPost, app+"/setDeletionProtection?deletionProtection=false", "")
	w.must(http.MethodDelete, app, "")
}

func TestDisksAttachGrowAndOutliveTheirVM(t *testing.T) {
	const data, daily = region + "/disks/data", region + "/resourcePolicies/daily"
	w := newWorld(t)
	w.instance()
	w.must(http.MethodPost, region+"/resourcePolicies", `{"name": "daily", "snapshotSchedulePolicy": {"schedule": {"dailySchedule": {"startTime": "04:00"}}}}`)
	w.refuses(http.MethodPost, region+"/disks", `{"name": "data"}`, "two zones")
	w.must(http.MethodPost, region+"/disks", `{"name": "data", "sizeGb": 200, "replicaZones": ["zones/us-central1-a", "zones/us-central1-b"]}`)
	w.must(http.MethodPost, data+"/addResourcePolicies", `{"resourcePolicies": ["`+daily+`"]}`)
	w.refuses(http.MethodDelete, daily, "", "resourceInUseByAnotherResource")

	w.must(http.MethodPost, app+"/attachDisk", `{"deviceName": "data", "autoDelete": true, "source": "`+data+`"}`)
	w.refuses(http.MethodDelete, data, "", "resourceInUseByAnotherResource")
	w.refuses(http.MethodPost, data+"/resize", `{"sizeGb": 100}`, "must be larger")
	w.must(http.MethodPost, data+"/resize", `{"sizeGb": 300}`)
	equal(t, "size", get[pb.Instance](w, app).Disks[1].GetDiskSizeGb(), 300)
	equal(t, "quota, counting two replicas", w.usage("DISKS_TOTAL_GB"), 610)

	w.must(http.MethodPost, "global/snapshots", `{"name": "backup", "sourceDisk": "`+data+`"}`)
	w.pass(time.Minute)
	w.must(http.MethodPost, zone+"/disks", `{"name": "copy", "sourceSnapshot": "global/snapshots/backup"}`)
	equal(t, "size of the copy", get[pb.Disk](w, zone+"/disks/copy").GetSizeGb(), 300)

	w.must(http.MethodPost, app+"/detachDisk?deviceName=data", "")
	w.must(http.MethodPost, app+"/setDiskAutoDelete?deviceName=persistent-disk-0&autoDelete=false", "")
	w.must(http.MethodDelete, app, "")
	w.must(http.MethodDelete, data, "")
	w.must(http.MethodDelete, zone+"/disks/app", "")
}

func TestStaticAddressStaysWithAStoppedVM(t *testing.T) {
	w := newWorld(t)
	w.instance()
	w.must(http.MethodPost, region+"/addresses", `{"name": "front"}`)
	ip := get[pb.Address](w, region+"/addresses/front").GetAddress()
	w.must(http.MethodPost, app+"/deleteAccessConfig?networkInterface=nic0&accessConfig=external-nat", "")
	w.must(http.MethodPost, app+"/addAccessConfig?networkInterface=nic0", `{"natIP": "`+ip+`"}`)
	w.must(http.MethodPost, app+"/stop", "")
	equal(t, "address", get[pb.Instance](w, app).NetworkInterfaces[0].AccessConfigs[0].GetNatIP(), ip)
	w.refuses(http.MethodDelete, region+"/addresses/front", "", "resourceInUseByAnotherResource")
}

func TestUnmanagedGroupLosesADeletedVM(t *testing.T) {
	const group, members = zone + "/instanceGroups/app", `{"instances": [{"instance": "` + app + `"}]}`
	w := newWorld(t)
	w.instance()
	w.must(http.MethodPost, zone+"/instanceGroups", `{"name": "app"}`)
	w.must(http.MethodPost, group+"/addInstances", members)
	w.refuses(http.MethodPost, group+"/addInstances", members, "400 memberAlreadyExists")
	equal(t, "members", len(ask[pb.InstanceGroupsListInstances](w, http.MethodPost, group+"/listInstances", "{}").Items), 1)
	w.must(http.MethodDelete, app, "")
	equal(t, "size", get[pb.InstanceGroup](w, group).GetSize(), 0)
}

func TestGroupRecreatesAVMDeletedBehindItsBack(t *testing.T) {
	w := newWorld(t)
	w.check(w.AddGroup(sandbox.GroupSpec{Name: "web", Size: 1, Stateful: true}))
	vm := w.vms(zonal)[0]
	w.must(http.MethodDelete, within(vm.GetInstance()), "")
	equal(t, "states", w.census(zonal, byState), "RECREATING/:1")
	w.pass(bootDelay)
	equal(t, "disk", w.vms(zonal)[0].PreservedStateFromPolicy.Disks["state"].GetSource(), vm.PreservedStateFromPolicy.Disks["state"].GetSource())
}

func TestIAMPolicyIsGuardedByItsEtag(t *testing.T) {
	w := newWorld(t)
	w.instance()
	body := fmt.Sprintf(`{"policy": {"etag": %q, "bindings": [{"role": "roles/compute.osLogin", "members": ["group:ops@example.com"]}]}}`,
		get[pb.Policy](w, app+"/getIamPolicy").GetEtag())
	ask[pb.Policy](w, http.MethodPost, app+"/setIamPolicy", body)
	w.refuses(http.MethodPost, app+"/setIamPolicy", body, "409 aborted")
	equal(t, "member", get[pb.Policy](w, app+"/getIamPolicy").Bindings[0].Members[0], "group:ops@example.com")
}

func TestNewServiceAccountIsUnusableForAWhile(t *testing.T) {
	w := newWorld(t)
	const create = `{"accountId": "app-robot", "serviceAccount": {"displayName": "App"}}`
	status, _ := w.send(http.MethodPost, accounts, create)
	equal(t, "creation", status, http.StatusOK)
	w.refuses(http.MethodPost, accounts, create, "409 alreadyExists")
	equal(t, "a read at once", w.status(accounts+"/"+robot), http.StatusNotFound)
	vm := instanceJSON(`"labels": {}`, `"serviceAccounts": [{"email": "`+robot+`"}]`)
	w.refuses(http.MethodPost, zone+"/instances", vm, "EXTERNAL_RESOURCE_NOT_FOUND")

	w.pass(2 * bootDelay)
	equal(t, "a later read", w.status(accounts+"/"+robot), http.StatusOK)
	w.must(http.MethodPost, zone+"/instances", vm)
	w.send(http.MethodDelete, accounts+"/"+robot, "")
	equal(t, "a read after deletion", w.status(accounts+"/"+robot), http.StatusNotFound)
}

func TestDiskSettingsChangeInPlace(t *testing.T) {
	const fast = zone + "/disks/fast"
	w := newWorld(t)
	w.must(http.MethodPost, zone+"/disks", `{"name": "fast", "type": "zones/us-central1-a/diskTypes/hyperdisk-balanced", "provisionedIops": 3000}`)
	w.refuses(http.MethodPatch, fast+"?paths=provisionedIops", `{"provisionedIops": 6000}`, "required")
	w.must(http.MethodPatch, fast+"?paths=provisionedIops", `{"name": "fast", "provisionedIops": 6000}`)
	labels := fmt.Sprintf(`{"labels": {"a": "b"}, "labelFingerprint": %q}`, get[pb.Disk](w, fast).GetLabelFingerprint())
	w.must(http.MethodPost, fast+"/setLabels", labels)
	w.refuses(http.MethodPost, fast+"/setLabels", labels, "412 conditionNotMet")
	d := get[pb.Disk](w, fast)
	equal(t, "settings", fmt.Sprint(d.GetProvisionedIops(), d.Labels["a"]), "6000b")
}
