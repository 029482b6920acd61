package live_test

import (
	"html"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"
	"testing"

	"drover/internal/job"
	"drover/internal/sandbox"
	"drover/web/webtest"
)

const (
	webPage = "/groups/demo-project/us-central1-a/web"
	webPath = "zones/us-central1-a/instanceGroupManagers/web"
)

var tags = regexp.MustCompile(`<[^>]*>`)

// textOf returns the words of a page.
func textOf(page string) string {
	return strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(page, " "))), " ")
}

func wantPage(t *testing.T, response webtest.Response, status int, texts ...string) (body string) {
	t.Helper()
	text := textOf(response.Body)
	if response.Status != status {
		t.Fatalf("%s answered %d, want %d: %s", response.Path, response.Status, status, text)
	}
	for _, want := range texts {
		if !strings.Contains(text, want) {
			t.Errorf("%s lacks %q: %s", response.Path, want, text)
		}
	}
	return response.Body
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startWith(t *testing.T, groups ...sandbox.GroupSpec) *webtest.Server {
	t.Helper()
	t.Parallel()
	return webtest.Start(t, webtest.Options{Groups: groups})
}

var listedName = regexp.MustCompile(`<tr id="group_[^"]*_([^"_]*)"`)

func TestTheAddressFiltersTheFleet(t *testing.T) {
	server := startWith(t,
		sandbox.GroupSpec{Name: "api", Location: "europe-west4", Size: 1, MachineType: "n2-standard-2"},
		sandbox.GroupSpec{Name: "gke-demo-pool-1a2b3c4d-grp", Size: 1})
	server.Apply(webtest.Plan("web", "app-v1"))
	for query, want := range map[string]string{
		"":                       "api gke-demo-pool-1a2b3c4d-grp web",
		"q=N2+europe":            "api",
		"region=us-central1":     "gke-demo-pool-1a2b3c4d-grp web",
		"owner=drover":           "web",
		"owner=others":           "api",
		"state=stable&owner=gke": "gke-demo-pool-1a2b3c4d-grp",
		"state=trouble":          "",
		"project=another":        "",
		"page=99":                "api gke-demo-pool-1a2b3c4d-grp web",
		"page=-x&q=web":          "web",
	} {
		var names []string
		for _, match := range listedName.FindAllStringSubmatch(wantPage(t, server.Get("/?"+query), http.StatusOK, "3 groups"), -1) {
			names = append(names, match[1])
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("?%s lists %q, want %q", query, got, want)
		}
	}
}

func TestWhatIsNotThereIsNotFound(t *testing.T) {
	server := startWith(t, sandbox.GroupSpec{Name: "web", Size: 1})
	for _, address := range []string{"/groups/demo-project/us-central1-a/nothing", "/groups/demo-project/us-central1-a/..%2Fdisks",
		"/groups/demo-project/nowhere/web", webPage + "/vms/nothing", webPage + "/drift", webPage + "/release"} {
		wantPage(t, server.Get(address), http.StatusNotFound)
	}
}

func TestUsersTextStaysText(t *testing.T) {
	const markup = `<img src=x onerror=alert(1)>`
	server := startWith(t, sandbox.GroupSpec{Name: "web", Size: 1, Description: markup})
	query := "?q=" + url.QueryEscape(markup)
	for _, address := range []string{webPage + query, "/" + query, webPage + "/adopt", webPage + "/delete?vm=" + url.QueryEscape(markup)} {
		if body := server.Get(address).Body; strings.Contains(body, "<img") || !strings.Contains(body, "&lt;img") {
			t.Errorf("%s does not hold the text, escaped", address)
		}
	}
}

func TestAResizeIsRefusedWithItsReason(t *testing.T) {
	server := startWith(t, sandbox.GroupSpec{Name: "web", Size: 2})
	wantPage(t, server.Post(webPage+"/resize?size=lots", nil), http.StatusUnprocessableEntity, "must be a whole number")
	wantPage(t, server.Post(webPage+"/resize?size=1001", nil), http.StatusUnprocessableEntity, "from 0 to 1000 VMs")
	wantPage(t, server.Post(webPage+"/resize?size=3", url.Values{"token": {"old"}}), http.StatusUnprocessableEntity, "has changed since that preview")
	if snapshot, _ := server.Cloud.Snapshot("web"); snapshot.Target != 2 {
		t.Errorf("the size is %d", snapshot.Target)
	}
}

func TestDeletingAVMWithDataNeedsTheNameTyped(t *testing.T) {
	server := startWith(t)
	server.Apply(webtest.Plan("web", "app-v1", "instance.disks[1]", "{deviceName: data, autoDelete: true, initializeParams: {diskSizeGb: 10}}"))
	snapshot, err := server.Cloud.Snapshot("web")
	must(t, err)
	address := webPage + "/delete?vm=" + snapshot.VMs[0].Name
	wantPage(t, server.Get(address), http.StatusOK, "Disk data", "Type web to accept", "lowers the target size from 2 to 1")
	wantPage(t, server.Post(address, url.Values{"confirm": {"wob"}}), http.StatusUnprocessableEntity, "type the name exactly")
	server.Await(path.Base(server.Post(address, url.Values{"confirm": {"web"}}).Path), job.Succeeded)
}

func TestAGroupsPageLeadsToItsPlanItsJobAndWhatWaits(t *testing.T) {
	server := startWith(t)
	applied := server.Apply(webtest.Plan("web", "app-v1"))
	server.Save(webtest.Plan("web", "app-v2"))
	body := wantPage(t, server.Get(webPage), http.StatusOK, "The plan was edited", "Create group web")
	for _, link := range []string{"/plans/" + applied.PlanID, "/jobs/" + applied.ID, "/rollouts/new?plan=" + applied.PlanID} {
		if !strings.Contains(body, `href="`+link) {
			t.Errorf("no link to %s", link)
		}
	}
	rolling := server.Begin(webtest.Plan("web", "app-v2", "rollout.soak", "1h"))
	if body := wantPage(t, server.Get(webPage), http.StatusOK, "Follow the job"); !strings.Contains(body, "/jobs/"+rolling.ID) {
		t.Error("no link to the running job")
	}
}
