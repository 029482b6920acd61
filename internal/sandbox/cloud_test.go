package sandbox_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	compute "cloud.google.com/go/compute/apiv1"
	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"
	"google.golang.org/protobuf/encoding/protojson"

	"drover/internal/sandbox"
)

func TestGooglesClientMakesAGroupInSimulatedTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, ctx := newWorld(t, func(o *sandbox.Options) { o.Clock = nil }), t.Context()
		template := &pb.InstanceTemplate{}
		w.check(protojson.Unmarshal([]byte(templateJSON("v1", "app-v1")), template))
		op, err := dial(w, compute.NewRegionInstanceTemplatesRESTClient).Insert(ctx,
			&pb.InsertRegionInstanceTemplateRequest{Project: sandbox.Project, Region: "us-central1", InstanceTemplateResource: template})
		w.check(err)
		start := time.Now()
		done, err := dial(w, compute.NewRegionOperationsRESTClient).Wait(ctx,
			&pb.WaitRegionOperationRequest{Project: sandbox.Project, Region: "us-central1", Operation: op.Name()})
		w.check(err)
		equal(t, "time waited", time.Since(start), opDelay)

		groups := dial(w, compute.NewRegionInstanceGroupManagersRESTClient)
		op, err = groups.Insert(ctx, &pb.InsertRegionInstanceGroupManagerRequest{
			Project: sandbox.Project, Region: "us-central1",
			InstanceGroupManagerResource: &pb.InstanceGroupManager{Name: new("web"), TargetSize: new(int32(3)), InstanceTemplate: done.TargetLink},
		})
		w.check(err)
		w.check(op.Wait(ctx))
		time.Sleep(bootDelay)
		g, err := groups.Get(ctx, &pb.GetRegionInstanceGroupManagerRequest{Project: sandbox.Project, Region: "us-central1", InstanceGroupManager: "web"})
		w.check(err)
		equal(t, "idle VMs", g.CurrentActions.GetNone(), 3)
		equal(t, "id", g.GetId(), op.Proto().GetTargetId())
	})
}

func TestGooglesClientPagesAndReadsErrorsOverHTTP(t *testing.T) {
	w := newWorld(t, func(o *sandbox.Options) { o.Groups, o.VMs, o.PageSize = 20, 2, 3 })
	server := httptest.NewServer(w.Cloud)
	defer server.Close()
	groups, err := compute.NewInstanceGroupManagersRESTClient(t.Context(), option.WithEndpoint(server.URL), option.WithHTTPClient(server.Client()))
	w.check(err)
	stable := map[string]int{}
	for pair, err := range groups.AggregatedList(t.Context(), &pb.AggregatedListInstanceGroupManagersRequest{Project: sandbox.Project}).All() {
		w.check(err)
		for _, g := range pair.Value.InstanceGroupManagers {
			stable[g.GetName()] += int(g.CurrentActions.GetNone())
			equal(t, "idle VMs of "+g.GetName(), stable[g.GetName()], 2)
		}
	}
	equal(t, "groups", len(stable), 20)

	_, err = groups.Get(t.Context(), &pb.GetInstanceGroupManagerRequest{Project: sandbox.Project, Zone: "us-central1-a", InstanceGroupManager: "gone"})
	answer, ok := errors.AsType[*googleapi.Error](err)
	equal(t, "is Google's error", ok, true)
	equal(t, "reason", answer.Errors[0].Reason, "notFound")
}

func TestRequestIDIsHonoured(t *testing.T) {
	w := newWorld(t)
	const at = templates + "?requestId=0b5c1d2e-1111-4222-8333-444455556666"
	first := ask[pb.Operation](w, http.MethodPost, at, templateJSON("v1", "app-v1"))
	w.pass(opDelay)
	again := ask[pb.Operation](w, http.MethodPost, at, templateJSON("v1", "app-v1"))
	equal(t, "operation", again.GetName(), first.GetName())
	w.refuses(http.MethodPost, templates, templateJSON("v1", "app-v1"), "409 alreadyExists")
	w.refuses(http.MethodPost, templates+"?requestId=7", templateJSON("v2", "app-v1"), "valid UUID")
	w.pass(2 * time.Hour)
	equal(t, "an old operation", w.status(within(first.GetSelfLink())), http.StatusNotFound)
}

func TestBadTemplatesAreRefused(t *testing.T) {
	w := newWorld(t)
	for _, tc := range [][3]string{
		{`"labels"`, `"lables"`, "unknown field"},
		{`"v1"`, `"V1"`, "regex"},
		{"e2-small", "e2-tiny", "existing machine type"},
		{"e2-small", "zones/us-central1-a/machineTypes/e2-small", "INTERNAL_ERROR"},
		{"images/app-v1", "images/app-v9", "404 notFound"},
		{"networks/default", "networks/other", "404 notFound"},
		{`"20"`, `"1"`, "Disk size"},
		{`"labels": {}`, `"labels": {"Env": "x"}`, "Labels"},
		{`"labels": {}`, `"scheduling": {"provisioningModel": "SPOT", "onHostMaintenance": "MIGRATE"}`, "live migration"},
		{`"deviceName": "state"`, `"diskEncryptionKey": {"rawKey": "a2V5"}`, "no longer supported"},
		{`{"name"`, `[{"name"`, "Invalid JSON"},
	} {
		w.refuses(http.MethodPost, templates, templateJSON("v1", "app-v1", tc[0], tc[1]), tc[2])
	}
	w.refuses(http.MethodPost, templates, strings.Repeat(" ", 5<<20), "too large")
}

func TestNullInAListIsIgnored(t *testing.T) {
	w := newWorld(t)
	w.template("v1", "app-v1", `"labels": {}`, `"scheduling": {"nodeAffinities": [null]}, "description": "[null]"`)
	equal(t, "description", get[pb.InstanceTemplate](w, templates+"/v1").Properties.GetDescription(), "[null]")
}

func TestTemplateCanBeNamedByID(t *testing.T) {
	w := newWorld(t).prepare()
	id := get[pb.InstanceTemplate](w, templates+"/v2").GetId()
	equal(t, "name", get[pb.InstanceTemplate](w, fmt.Sprint(templates, "/", id)).GetName(), "v2")
	equal(t, "in another scope", w.status(fmt.Sprint(region, "/instanceTemplates/", id)), http.StatusNotFound)
	w.group(zonal, 1)
	w.must(http.MethodPatch, zonal, fmt.Sprintf(`{"versions": [{"instanceTemplate": "%s/%d"}]}`, templates, id))
	equal(t, "a group's template", within(get[pb.InstanceGroupManager](w, zonal).GetInstanceTemplate()), templates+"/v2")
}

func TestBatchAnswersEachPart(t *testing.T) {
	w := newWorld(t)
	var body strings.Builder
	for i, at := range []string{zone, templates + "/gone"} {
		fmt.Fprintf(&body, "--cut\r\nContent-ID: <%d>\r\n\r\nGET /compute/v1/projects/demo-project/%s HTTP/1.1\r\n\r\n", i, at)
	}
	req, res := httptest.NewRequest(http.MethodPost, "/batch/compute/v1", strings.NewReader(body.String()+"--cut--")), httptest.NewRecorder()
	req.Header.Set("Content-Type", "multipart/mixed; boundary=cut")
	w.ServeHTTP(res, req)
	first, second, _ := strings.Cut(res.Body.String(), "<response-1>")
	contains(t, "first answer", first, "200 OK")
	contains(t, "second answer", second, "404 Not Found")
	w.refuses(http.MethodPost, "/batch/compute/v1", "{}", "400 badRequest")
}

func TestPermissionTestLeavesOutWhatIsMissing(t *testing.T) {
	w := newWorld(t)
	w.check(w.Inject(sandbox.MissingPermission("compute.disks.create")))
	held := ask[pb.TestPermissionsResponse](w, http.MethodPost, "/v1/projects/demo-project:testIamPermissions",
		`{"permissions": ["compute.disks.create", "compute.disks.get"]}`)
	equal(t, "permissions", fmt.Sprint(held.Permissions), "[compute.disks.get]")
}

func TestLookUps(t *testing.T) {
	w := newWorld(t)
	ubuntu := get[pb.Image](w, "/compute/v1/projects/ubuntu-os-cloud/global/images/family/ubuntu-2404-lts-amd64")
	contains(t, "name", ubuntu.GetName(), "ubuntu-2404-")
	contains(t, "features", fmt.Sprint(ubuntu.GuestOsFeatures), "SEV_LIVE_MIGRATABLE_V2")
	w.check(w.AddImage("shop-1", "shop", sandbox.Sound))
	w.check(w.AddImage("shop-2", "shop", sandbox.Sound))
	equal(t, "newest of a family", get[pb.Image](w, "global/images/family/shop").GetName(), "shop-2")
	equal(t, "secondary range", get[pb.Subnetwork](w, region+"/subnetworks/default").SecondaryIpRanges[0].GetRangeName(), "pods")
	equal(t, "custom machine", get[pb.MachineType](w, zone+"/machineTypes/n2-custom-4-8192").GetMemoryMb(), 8192)
	equal(t, "filtered", len(get[pb.MachineTypeList](w, zone+"/machineTypes?filter=name+eq+e2-(micro|small)").Items), 2)
	equal(t, "another project", w.status("/compute/v1/projects/other/zones"), http.StatusNotFound)
	equal(t, "an unknown zone", w.status("zones/mars-north1-a/machineTypes"), http.StatusBadRequest)
}

func TestRestartContinuesWhereItStopped(t *testing.T) {
	file := filepath.Join(t.TempDir(), "state.json")
	w := newWorld(t, func(o *sandbox.Options) { o.StateFile = file }).prepare()
	w.group(regional, 6, healing)
	w.patch(regional, policyJSON(3, 0, ""), versionsJSON("v2"))
	w.pass(bootDelay / 2)
	pending := ask[pb.Operation](w, http.MethodPost, regional+"/resize?size=9", "")

	revived := newWorld(t, func(o *sandbox.Options) { o.StateFile, o.Clock, o.Groups = file, w.clock, 5 })
	w.pass(time.Minute)
	equal(t, "operation", get[pb.Operation](revived, within(pending.GetSelfLink())).GetStatus(), pb.Operation_DONE)
	equal(t, "templates", revived.census(regional, byTemplate), "v2:9")
	equal(t, "VMs, beside a cloud that never stopped", revived.census(regional, byID), w.census(regional, byID))
	equal(t, "seeded again", revived.status(zone+"/instanceGroupManagers/group-0001"), http.StatusNotFound)
}

// Release 4966eb7 saved the file while a group of three had a surge VM on its way in each zone.
func TestStateOfAnEarlierReleaseOpens(t *testing.T) {
	saved, err := os.ReadFile("testdata/surging-4966eb7.json")
	if err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "state.json")
	if err := os.WriteFile(file, saved, 0o600); err != nil {
		t.Fatal(err)
	}
	w := newWorld(t, longSilence, func(o *sandbox.Options) { o.StateFile = file })
	equal(t, "as saved", w.census(regional, byState), "CREATING/:3 NONE/RUNNING/HEALTHY:3")
	seen := w.watch()
	w.pass(time.Minute)
	equal(t, "templates", w.census(regional, byTemplate), "v2:3")
	equal(t, "least serving", seen.leastServing, 3)
	health := ask[pb.BackendServiceGroupHealth](w, http.MethodPost, front+"/getHealth", `{"group": "`+region+`/instanceGroups/web"}`)
	equal(t, "VMs that the balancer reports", len(health.HealthStatus), 3)
	equal(t, "newer image", w.status("global/images/app-8080"), http.StatusOK)
	w.check(w.AddTargetPool("pool", "web", true))
}

func TestForeignStateFileIsRefusedAndKept(t *testing.T) {
	for _, text := range []string{"SQLite format 3", `{"name": "web"}`} {
		file := filepath.Join(t.TempDir(), "state.json")
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := sandbox.New(sandbox.Options{StateFile: file})
		contains(t, "error", fmt.Sprint(err), "is not a sandbox state file")
		kept, _ := os.ReadFile(file)
		equal(t, "file", string(kept), text)
	}
}

func BenchmarkSeed1000GroupsOf20(b *testing.B) {
	for b.Loop() {
		newWorld(b, func(o *sandbox.Options) { o.Groups, o.VMs = 1000, 20 })
	}
}

func BenchmarkAggregatedPageOf500Groups(b *testing.B) {
	w := newWorld(b, func(o *sandbox.Options) { o.Groups, o.VMs = 1000, 20 })
	for b.Loop() {
		equal(b, "status", w.status("aggregated/instanceGroupManagers"), http.StatusOK)
	}
}
