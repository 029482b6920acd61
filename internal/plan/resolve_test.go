package plan_test

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan"
)

func TestWhatFollowsFromAChoiceIsDerived(t *testing.T) {
	const scheduling, node = "instance.scheduling.", "nodePool.config."
	spot := []string{scheduling + "preemptible=true", scheduling + "automaticRestart=false", scheduling + "onHostMaintenance=TERMINATE"}
	natType := "instance.networkInterfaces[0].accessConfigs[0].type=ONE_TO_ONE_NAT"
	for name, want := range map[string][]string{
		"constell-control-plane": {
			scheduling + "onHostMaintenance=TERMINATE", "instance.minCpuPlatform=AMD Milan",
			"group.updatePolicy.replacementMethod=RECREATE", "group.updatePolicy.maxSurge.fixed=0", "rollout.onFailure=pause",
		},
		"constell-worker": nil,
		"slurm-gpu": append(spot[:3:3], "instance.disks[1].type=SCRATCH", "instance.disks[1].interface=NVME",
			"instance.disks[1].initializeParams.diskSizeGb=375", natType),
		"slurm-hpc":     {"instance.networkInterfaces[0].nicType=GVNIC"},
		"talos-web-mig": {natType},
		"app": {
			"instance.serviceAccounts[0].email=tf-vm-app@demo-project.iam.gserviceaccount.com",
			"instanceGroup.network=projects/demo-project/global/networks/default",
		},
		"app-tpl": spot,
		"sandbox": {node + "serviceAccount=tf-gke-sandbox@demo-project.iam.gserviceaccount.com", node + "oauthScopes=cloud-platform"},
		"win": {
			node + "oauthScopes=devstorage.read_only, logging.write, monitoring, monitoring.write",
			node + "taints[0]=node.kubernetes.io/os=windows:NoSchedule",
		},
		"gpu": nil,
	} {
		text, err := os.ReadFile("testdata/scenarios/" + name + ".yaml")
		must(t, err)
		_, derived := plan.Resolve(parse(t, string(text)), nil)
		var got []string
		for _, d := range derived {
			got = append(got, d.Field+"="+d.Value)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestNamesTakeTheFormThatGoogleWants(t *testing.T) {
	const (
		image   = "instance.disks[0].initializeParams.sourceImage"
		nic     = "instance.networkInterfaces[0]"
		project = "projects/demo-project/"
		host    = "https://www.googleapis.com/compute/v1/"
	)
	for _, tt := range []struct {
		want  string
		edits []string
	}{
		{"e2-small", []string{"instance.machineType=" + host + project + "zones/us-central1-a/machineTypes/e2-small"}},
		{project + "zones/us-central1-a/machineTypes/e2-small", []string{"kind=vm", "instance.machineType=e2-small"}},
		{project + "global/networks/default", []string{nic + ".network=global/networks/default"}},
		{project + "regions/us-central1/subnetworks/default", []string{nic + ".subnetwork=default"}},
		{"projects/host/global/networks/shared", []string{nic + ".subnetwork=projects/host/regions/us-central1/subnetworks/a", nic + ".network=shared"}},
		{"projects/debian-cloud/global/images/family/debian-12", []string{image + "=debian-12"}},
		{"projects/debian-cloud/global/images/family/debian-12", []string{image + "=debian-cloud/debian-12"}},
		{"projects/other/global/images/app-v1", []string{image + "=other/app-v1"}},
		{"projects/other/global/images/family/app", []string{image + "=other/family/app"}},
		{project + "global/images/family/app", []string{image + "=family/app"}},
		{project + "global/images/app-v1", []string{image + "=app-v1"}},
		{"data", []string{"instance.disks[1].source=zones/us-central1-a/disks/data"}},
		{project + "regions/us-central1/disks/data", []string{"disks=[{name: data, replicaZones: [us-central1-a, us-central1-b]}]", "instance.disks[1].source=data"}},
		{plan.ScopePrefix + "devstorage.read_only", []string{"instance.serviceAccounts[0].scopes[0]=storage-ro"}},
	} {
		resolved, _ := plan.Resolve(parse(t, clean, tt.edits...), nil)
		path, _, _ := strings.Cut(tt.edits[len(tt.edits)-1], "=")
		if got := resolved.Get(path); got != tt.want {
			t.Errorf("%q: got %s, want %s", tt.edits, got, tt.want)
		}
	}
}

func TestAFamilyStaysOnItsPin(t *testing.T) {
	stated := parse(t, clean)
	family := stated.Images()[0]
	newest := func(name string) *plan.Facts {
		return &plan.Facts{Images: map[plan.Link]plan.Answer[*computepb.Image]{family: plan.Found(&computepb.Image{Name: &name})}}
	}
	first, _ := plan.Resolve(stated, newest("debian-12-v1"))
	later := newest("debian-12-v2")
	updated, _ := plan.Resolve(stated, later)
	later.Pins = plan.Pins(stated, first)
	kept, _ := plan.Resolve(stated, later)
	if got := updated.Images()[0].Name; got != "debian-12-v2" || updated.TemplateLink() == first.TemplateLink() {
		t.Errorf("with no pin, got %s in %s", got, updated.TemplateLink())
	}
	if kept.TemplateLink() != first.TemplateLink() || !maps.Equal(plan.Pins(stated, kept), later.Pins) {
		t.Errorf("with a pin, the plan changed by %v", plan.Diff(first, kept))
	}
}

func TestATemplateIsNamedByKeyAndContent(t *testing.T) {
	link := func(edits ...string) plan.Link {
		resolved, _ := plan.Resolve(parse(t, clean, append([]string{"instance.tags.items=[a, b]"}, edits...)...), nil)
		return resolved.TemplateLink()
	}
	for edit, same := range map[string]bool{
		"instance.tags.items=[b, a]": true, "group.targetSize=9": true, "description=x": true,
		"instance.machineType=e2-medium": false, "location=us-central1-b": false, "templateScope=regional": false,
	} {
		if got := link(edit) == link(); got != same {
			t.Errorf("%s: the same template is %v, want %v", edit, got, same)
		}
	}
	if name := link("name=" + strings.Repeat("a", 63)).Name; len(name) != 63 {
		t.Errorf("%s has %d characters", name, len(name))
	}
	if got := link("instance=", "group.instanceTemplate=theirs").String(); got != "projects/demo-project/global/instanceTemplates/theirs" {
		t.Errorf("a named template is %s", got)
	}
}
