package api_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"drover/handlers/api"
	"drover/internal/job"
	"drover/internal/sandbox"
	"drover/web/webtest"
)

// call makes a request that must be answered with the given status, and with JSON that holds no null.
func call[T any](t *testing.T, s *webtest.Server, status int, method, path, body string) (answer T) {
	t.Helper()
	response := s.Do(s.Request(method, api.Prefix+path, body))
	if response.Status != status || response.Header.Get("Content-Type") != "application/json" || strings.Contains(response.Body, ":null") {
		t.Fatalf("%s %s: %d %s", method, path, response.Status, response.Body)
	}
	if err := json.Unmarshal([]byte(response.Body), &answer); err != nil {
		t.Fatalf("%s %s: %v in %s", method, path, err, response.Body)
	}
	return answer
}

func get[T any](t *testing.T, s *webtest.Server, path string) T {
	t.Helper()
	return call[T](t, s, http.StatusOK, http.MethodGet, path, "")
}

func post[T any](t *testing.T, s *webtest.Server, path, body string) T {
	t.Helper()
	return call[T](t, s, http.StatusOK, http.MethodPost, path, body)
}

func TestLifeOfAPlan(t *testing.T) {
	s := webtest.Start(t, webtest.Options{})
	document := webtest.Plan("web", "app-v1")
	if checked := post[api.Checked](t, s, "/check", document); len(checked.Derived) == 0 {
		t.Errorf("checked: %+v", checked)
	}
	preview := post[api.Preview](t, s, "/preview", document)
	if len(preview.Steps) != 4 || preview.Steps[0].Request.Method != "insert" || len(get[[]api.Plan](t, s, "/plans")) != 0 {
		t.Fatalf("previewed: %+v", preview)
	}
	created := post[api.Started](t, s, "/apply?token="+preview.Token, document).Jobs[0]
	s.Await(created.ID, job.Succeeded)
	if again := post[api.Started](t, s, "/apply", document); len(again.Jobs) != 0 {
		t.Errorf("applying again started %+v", again)
	}
	group := get[api.GroupDetail](t, s, "/groups/demo-project/us-central1-a/web")
	if group.PlanID != created.PlanID || group.Serving != 2 || len(group.VMs) != 2 || group.State != "stable" {
		t.Errorf("the group: %+v", group)
	}

	plan := "/plans/" + created.PlanID
	if saved := post[api.Plan](t, s, "/plans?base=1", webtest.Plan("web", "app-v2")); saved.Revision != 2 || saved.AppliedRevision != 1 {
		t.Errorf("saved: %+v", saved)
	}
	if detail := get[api.PlanDetail](t, s, plan); !detail.Edited || len(detail.Resources) != 3 {
		t.Errorf("the plan: %+v", detail)
	}
	rollout := fmt.Sprintf(`[{"planId": %q}]`, created.PlanID)
	if impact := post[[]api.Preview](t, s, "/rollouts/preview", rollout)[0].Impact; impact.Moves != 2 || impact.FewestServingIfWell != 2 {
		t.Errorf("the impact: %+v", impact)
	}
	rolled := post[api.Started](t, s, "/rollouts", rollout).Jobs[0]
	s.Await(rolled.ID, job.Succeeded)
	if stages := get[api.Job](t, s, "/jobs/"+rolled.ID).Rollout.Stages; stages[len(stages)-1].PassedAt.IsZero() {
		t.Errorf("the stages: %+v", stages)
	}
	if first := get[api.Revision](t, s, plan+"/revisions/1"); !strings.Contains(string(first.Stated), "app-v1") || len(get[[]api.Revision](t, s, plan+"/revisions")) != 2 {
		t.Errorf("revision 1: %s", first.Stated)
	}

	token := get[api.Preview](t, s, plan+"/destroy").Token
	s.Await(post[api.Started](t, s, plan+"/destroy?token="+token, "").Jobs[0].ID, job.Succeeded)
	if left := get[api.PlanDetail](t, s, plan).Resources; len(left) != 0 {
		t.Errorf("left: %v", left)
	}
	if jobs := get[[]api.Job](t, s, "/jobs?offset=1&limit=1"); len(jobs) != 1 || jobs[0].ID != rolled.ID {
		t.Errorf("the second newest job: %+v", jobs)
	}
}

func TestFailuresHaveACode(t *testing.T) {
	s := webtest.Start(t, webtest.Options{})
	done := s.Apply(webtest.Plan("web", "app-v1"))
	s.Save(webtest.Plan("web", "talos"))
	edited := webtest.Plan("web", "app-v2")
	for _, c := range []struct {
		route, body string
		status      int
		code        string
	}{
		{"GET /nothing", "", 404, "not-found"},
		{"GET /plans/x", "", 404, "not-found"},
		{"GET /plans/x/revisions", "", 404, "not-found"},
		{"GET /jobs/x/events", "", 404, "not-found"},
		{"GET /groups/demo-project/us-central1-a/x", "", 404, "not-found"},
		{"GET /groups/other-project/us-central1-a/web", "", 404, "not-found"},
		{"DELETE /plans", "", 405, "wrong-method"},
		{"GET /jobs?limit=1001", "", 400, "bad-request"},
		{"GET /jobs?live=perhaps", "", 400, "bad-request"},
		{"POST /apply?allowDataLoss=yes", edited, 400, "bad-request"},
		{"POST /rollouts", "[]", 400, "bad-request"},
		{"POST /rollouts", `[{"planId": "x", "revison": 1}]`, 400, "bad-request"},
		{"POST /rollouts", `[{"planId": "x", "template": "bare-name"}]`, 400, "bad-request"},
		{"POST /apply", "name: [", 422, "invalid"},
		{"POST /apply", webtest.Plan("web", "no-such-image"), 422, "invalid"},
		{"POST /apply", webtest.Plan("web", "app-v1", "rollout.drainHook", "undefined"), 422, "invalid"},
		{"POST /apply?token=old", edited, 409, "stale"},
		{"POST /plans?base=1", edited, 409, "conflict"},
		{"POST /jobs/" + done.ID + "/pause", "", 409, "conflict"},
	} {
		method, path, _ := strings.Cut(c.route, " ")
		got := call[api.Failure](t, s, c.status, method, path, c.body).Error
		if got.Code != c.code || got.Message == "" || (c.code == "invalid") != (len(got.Findings) > 0) {
			t.Errorf("%s: %+v", c.route, got)
		}
	}
}

func TestProjectThatCannotBeReadIsNotAnEmptyList(t *testing.T) {
	s := webtest.Start(t, webtest.Options{})
	if err := s.Cloud.Inject(sandbox.APIDisabled()); err != nil {
		t.Fatal(err)
	}
	s.Restart()
	got := call[api.Failure](t, s, http.StatusBadGateway, http.MethodGet, "/groups", "").Error
	if got.Code != "google-api-disabled" || got.Command != "gcloud services enable compute.googleapis.com --project demo-project" {
		t.Errorf("got %+v", got)
	}
}

func TestStreamGivesTheEventsOfTheListFromAnyPoint(t *testing.T) {
	s := webtest.Start(t, webtest.Options{})
	path := "/jobs/" + s.Begin(webtest.Plan("web", "app-v1")).ID + "/events"
	for _, after := range []int{0, 3} { // the first follows the job as it runs
		request := s.Request(http.MethodGet, api.Prefix+path, "")
		request.Header.Set("Accept", "text/event-stream")
		request.Header.Set("Last-Event-ID", fmt.Sprint(after))
		got := strings.ReplaceAll(s.Do(request).Body, "event: heartbeat\ndata: \n\n", "")

		var want strings.Builder
		for i, event := range get[[]json.RawMessage](t, s, fmt.Sprint(path, "?after=", after)) {
			fmt.Fprintf(&want, "id: %d\nevent: log\ndata: %s\n\n", after+i+1, event)
		}
		if want.Len() == 0 || got != want.String()+"event: done\ndata: \n\n" {
			t.Errorf("after %d, streamed:\n%s\nlisted:\n%s", after, got, &want)
		}
	}
}

// Scripts rely on these names, which a test that decodes into the API's own structs would not notice changing.
func TestNamesOnTheWire(t *testing.T) {
	s := webtest.Start(t, webtest.Options{})
	done := s.Apply(webtest.Plan("web", "app-v1"))
	for path, names := range map[string]string{
		"/server":                                "version demo projects hooks metricsSources",
		"/jobs/" + done.ID:                       "id action title project location kind name planId revision actor state outcome commands steps lastEvent createdAt endedAt",
		"/plans/" + done.PlanID:                  "id project location kind name revision appliedRevision updatedAt resources edited newerImage",
		"/plans/" + done.PlanID + "/revisions/1": "number actor createdAt stated resolved",
		"/plans/" + done.PlanID + "/destroy":     "title project location kind name planId findings derived changes steps loses keeps token",
		"/groups/demo-project/us-central1-a/web": "project location name state planId targetSize templates actions problems readAt running serving upToDate vms",
	} {
		fields := get[map[string]json.RawMessage](t, s, path)
		if missing := slices.DeleteFunc(strings.Fields(names), func(name string) bool { return fields[name] != nil }); len(missing) > 0 {
			t.Errorf("%s lacks %v", path, missing)
		}
	}
}

func TestMembersAreServedFromTheLastReadingWhileGoogleCannotBeRead(t *testing.T) {
	s := webtest.Start(t, webtest.Options{})
	group := s.Apply(webtest.Plan("web", "app-v1")).Key.Group()
	const path = "/groups/demo-project/us-central1-a/web/members"
	get[api.Members](t, s, path)
	must(t, s.Cloud.Inject(sandbox.APIDisabled()))
	s.Fleet.Changed(group)
	got := get[struct {
		Members []api.Member
		Stale   string
	}](t, s, path)
	if len(got.Members) != 2 || got.Stale == "" {
		t.Errorf("got %+v", got)
	}
}
