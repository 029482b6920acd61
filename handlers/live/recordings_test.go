package live_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"drover/internal/access"
	"drover/internal/plan"
	"drover/provision/request"
	"drover/web"
	"drover/web/webtest"
)

// recorded is a Google that answers with real recordings, byte for byte where a whole answer was recorded, and otherwise
// with one resource of a recorded list. It is keyed by the path from "projects/" on.
type recorded struct {
	t       *testing.T
	folder  string
	answers map[string][]byte
}

func (g *recorded) RoundTrip(request *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	isList := strings.HasPrefix(path.Base(request.URL.Path), "list") || strings.Contains(request.URL.Path, "/aggregated/")
	if request.Method != http.MethodGet && !isList {
		g.t.Errorf("Drover sent %s %s", request.Method, request.URL.Path)
	}
	body, found := g.answers[strings.TrimPrefix(request.URL.Path, "/compute/v1/")]
	if !found && isList && path.Base(request.URL.Path) != "listManagedInstances" { // nothing of that kind was recorded
		body = []byte("{}")
	} else if !found {
		reply.WriteHeader(http.StatusNotFound)
		body = g.unwrapped("real-template-404.json")
	}
	_, _ = reply.Write(body)
	return reply.Result(), nil
}

func (g *recorded) file(name string) []byte {
	text, err := os.ReadFile(filepath.Join(g.folder, name))
	if err != nil {
		g.t.Fatal(err)
	}
	g.index(text)
	return text
}

// unwrapped returns the body of a recording that also holds headers.
func (g *recorded) unwrapped(name string) []byte {
	text, _ := os.ReadFile(filepath.Join(g.folder, name))
	var exchange struct{ Body json.RawMessage }
	_ = json.Unmarshal(text, &exchange)
	return exchange.Body
}

// index serves every resource within a document under its own link.
func (g *recorded) index(document json.RawMessage) {
	var members map[string]json.RawMessage
	var items []json.RawMessage
	if json.Unmarshal(document, &members) == nil {
		if link := plan.LinkOf(strings.Trim(string(members["selfLink"]), `"`)); !link.IsZero() {
			g.answers[link.String()] = document
		}
		for _, member := range members {
			g.index(member)
		}
	} else if json.Unmarshal(document, &items) == nil {
		for _, item := range items {
			g.index(item)
		}
	}
}

// aggregate serves the items of a recorded list as the project's aggregated list.
func (g *recorded) aggregate(project, scope, collection, name string) {
	var list struct{ Items json.RawMessage }
	_ = json.Unmarshal(g.file(name), &list)
	g.answers["projects/"+project+"/aggregated/"+collection] = fmt.Appendf(nil, `{"items": {%q: {%q: %s}}}`, scope, collection, list.Items)
}

const (
	bridge         = "projects/gcpdiag-apigee1-aaaa/regions/us-central1/instanceGroupManagers/mig-bridge-manager-us-central1"
	bridgeTemplate = "mig-bridge-us-central1-20230501034633253400000001"
)

func startOnRecordings(t *testing.T) *webtest.Server {
	t.Helper()
	g := &recorded{t: t, folder: os.Getenv("DROVER_TEST_RECORDINGS"), answers: map[string][]byte{}}
	if g.folder == "" {
		t.Skip("DROVER_TEST_RECORDINGS does not name a folder of Google's recorded answers")
	}
	g.answers["projects/gcpdiag-gce1-aaaa/aggregated/instanceGroupManagers"] = g.file("real-migs-aggregated-stable.json")
	g.answers["projects/gcpdiag-gce5-aaaa/aggregated/instanceGroupManagers"] = g.file("real-migs-aggregated-unhealthy.json")
	g.aggregate("gcpdiag-apigee1-aaaa", "regions/us-central1", "instanceGroupManagers", "real-mig-regional-autoscaled.json")
	g.aggregate("gcpdiag-apigee1-aaaa", "global", "instanceTemplates", "real-templates-list.json")
	g.answers["projects/gcpdiag-gce1-aaaa/aggregated/instanceTemplates"] = fmt.Appendf(nil,
		`{"items": {"global": {"instanceTemplates": [%s]}}}`, g.unwrapped("real-template-get.json"))

	// Nothing was recorded of this group's autoscaler and VMs, so they are made up.
	g.answers["projects/gcpdiag-apigee1-aaaa/regions/us-central1/autoscalers/mig-autoscaler-us-central1"] = fmt.Appendf(nil, `{
		"id": "7", "name": "mig-autoscaler-us-central1", "target": %q, "status": "ACTIVE", "recommendedSize": 2,
		"selfLink": "projects/gcpdiag-apigee1-aaaa/regions/us-central1/autoscalers/mig-autoscaler-us-central1",
		"autoscalingPolicy": {"minNumReplicas": 2, "maxNumReplicas": 3, "coolDownPeriodSec": 90, "mode": "ON",
			"cpuUtilization": {"utilizationTarget": 0.75, "predictiveMethod": "NONE"}}}`, bridge)
	const vm = `{"instance": "projects/gcpdiag-apigee1-aaaa/zones/us-central1-%[1]s/instances/mig-bridge-us-central1-%[1]s", "currentAction": "NONE",
		"instanceStatus": "RUNNING", "version": {"instanceTemplate": "projects/gcpdiag-apigee1-aaaa/global/instanceTemplates/` + bridgeTemplate + `"}}`
	g.answers[bridge+"/listManagedInstances"] = fmt.Appendf(nil, `{"managedInstances": [%s, %s]}`, fmt.Sprintf(vm, "b"), fmt.Sprintf(vm, "c"))

	return webtest.Start(t, webtest.Options{
		Intercept: func(http.RoundTripper) http.RoundTripper { return g },
		Configure: func(config *web.Config) {
			config.Projects = []string{"gcpdiag-gce1-aaaa", "gcpdiag-gce5-aaaa", "gcpdiag-apigee1-aaaa"}
		},
	})
}

func TestRecordedGroupsAndTemplatesAreShownAsTheyAre(t *testing.T) {
	server := startOnRecordings(t)
	rows := strings.Split(wantPage(t, server.Get("/"), http.StatusOK, "4 groups with 7 VMs. One needs attention."), `<tr id="group_`)[1:]
	for i, want := range []string{
		"apache-mig-timeout gcpdiag-gce5-aaaa In trouble VMs do not pass the health check 0 of 2 serving us-central1-c",
		"gke-gke1-default-pool-35923fbc-grp GKE gcpdiag-gce1-aaaa Stable 1 of 1 running europe-west4-a",
		"mig gcpdiag-gce1-aaaa Stable 2 of 2 running europe-west4-a",
		"mig-bridge-manager-us-central1 gcpdiag-apigee1-aaaa Stable 2 of 2 running us-central1 3 zones e2-small autoscaled " + bridgeTemplate,
	} {
		if got := textOf("<" + rows[i]); !strings.HasPrefix(got, want) {
			t.Errorf("row %d reads %q, want %q", i+1, got, want)
		}
	}
	wantPage(t, server.Get("/groups/gcpdiag-gce5-aaaa/us-central1-c/apache-mig-timeout"), http.StatusOK,
		"In trouble", "none has passed the health check apache-health-check", "Verifying 2")
	wantPage(t, server.Get("/groups/gcpdiag-apigee1-aaaa/us-central1/mig-bridge-manager-us-central1"), http.StatusOK,
		"2 running", "family/centos-7", "apigee-subnetwork", "us-central1-b, c, f", "2 to 3 VMs", "CPU at 75%")
	wantPage(t, server.Get("/groups/gcpdiag-gce1-aaaa/europe-west4-a/mig/templates"), http.StatusOK, "custodian-instance-template f1-micro debian-9-stretch-v20190514")
}

func TestARecordedGroupIsAdoptedWithNoDrift(t *testing.T) {
	server := startOnRecordings(t)
	ctx, group := t.Context(), plan.LinkOf(bridge)
	preview, err := server.Service.Preview(ctx, access.Owner, request.Adopt{Link: group})
	if err != nil {
		t.Fatal(err)
	}
	if len(preview.Adoption.Unknown) > 0 || len(preview.Adoption.Takes) != 3 || preview.Adoption.Stated.Has("group.updatePolicy") ||
		slices.ContainsFunc(preview.Findings, func(f plan.Finding) bool { return strings.HasPrefix(f.Rule, "adopt.") }) {
		t.Errorf("unknown %v, findings %v, in\n%s", preview.Adoption.Unknown, preview.Findings, preview.Adoption.Stated.YAML())
	}
	const page = "/groups/gcpdiag-apigee1-aaaa/us-central1/mig-bridge-manager-us-central1"
	wantPage(t, server.Post(page+"/adopt", url.Values{}), http.StatusOK, "revision 1")
	wantPage(t, server.Get(page+"/drift"), http.StatusOK, "No drift")

	saved, findings := plan.Parse(preview.Adoption.Stated.YAML())
	if started, err := server.Service.Submit(ctx, access.Owner, request.Apply{Change: request.Change{Plan: saved}}, request.Consent{}); started.Job() != nil || err != nil || len(findings) > 0 {
		t.Errorf("applying the plan gave %+v, %v and %v", started, err, findings)
	}
}
