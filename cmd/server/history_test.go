package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"drover/handlers/api"
	"drover/internal/access"
	"drover/internal/sandbox"
	"drover/web/webtest"
)

func printedJSON[T any](t *testing.T, p *process) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(p.stdout.String()), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestAGroupIsFoundByItsVMsLabelsAndImage(t *testing.T) {
	t.Parallel()
	s, sh := connected(t)
	s.Apply(webtest.Plan("web", "app-v1", "instance.labels.team", "shop"))
	s.Apply(webtest.VM("box", "app-broken"))
	vm := printedJSON[api.GroupDetail](t, sh.run(t, "status web --json", exitOK)).VMs[0]

	for _, word := range []string{vm.Name, vm.InternalIP, "us-central1-a/" + vm.Name, vm.Name + ".c.demo-project.internal"} {
		sh.run(t, "status "+word, exitOK, vm.Name+" is a VM of web", "gcloud compute ssh "+vm.Name+" --project=demo-project --zone=us-central1-a", "2 of 2 VMs serving")
	}
	for _, word := range []string{"team=shop", "team:shop", "app-v1", "projects/demo-project/global/images/app-v1"} {
		if groups := printedJSON[[]api.Group](t, sh.run(t, "status --json "+word, exitOK)); len(groups) != 1 {
			t.Errorf("%s finds %+v", word, groups)
		}
	}
	for _, word := range []string{"team=sho", "app-v", "10.9.9.9", vm.Name[1:]} {
		sh.run(t, "status "+word, exitFailed, "there is no")
	}
	sh.run(t, "serial "+vm.InternalIP, exitOK)
	sh.run(t, "serial box", exitOK, "fatal")
	sh.run(t, "serial web", exitFailed, "no VM has the name")
	sh.run(t, "history box", exitFailed, "single VM")
	viewer := shell{"DROVER_URL": s.URL, "DROVER_TOKEN": s.NewToken("reader", sandbox.Project, access.Viewer)}
	viewer.run(t, "serial box", exitFailed, "operator role")
}

func TestHistorySaysWhoDidWhatAlsoOnceTheGroupIsGone(t *testing.T) {
	t.Parallel()
	s, sh := connected(t)
	planID := s.Apply(webtest.Plan("web", "app-v1")).PlanID
	sh.run(t, "resize web --size 3", exitOK)
	sh.run(t, "silence web --for 40d", exitFailed, "The most is 30d")
	sh.run(t, "silence web --for soon", exitUsage)
	sh.run(t, "silence web --for 1h --reason maintenance", exitOK, "web is silenced until")
	sh.run(t, "status web", exitOK, "by owner. maintenance")
	sh.run(t, "alerts", exitOK, "no alerts", "web is silenced")
	if scraped := s.Get("/metrics").Body; !strings.Contains(scraped, `drover_group_silenced{location="us-central1-a",name="web",project="demo-project"} 1`) {
		t.Error("the metrics do not name the silenced group")
	}
	sh.run(t, "unsilence web", exitOK)
	sh.run(t, "history web", exitOK, "2 jobs", "The silence was ended", "maintenance", "Succeeded: Create group web")
	sh.run(t, "history", exitOK, "GROUP", "web")
	sh.run(t, "history web --until 1h", exitOK, "recorded nothing")
	sh.run(t, "history web --since yesterday", exitUsage, "not a length of time")
	sh.run(t, "history web --only nonsense", exitFailed, "no kind")
	sh.run(t, "history web --limit 1", exitOK, "only the newest 1")
	sh.run(t, "history api", exitFailed, "no group named")

	sh.run(t, "destroy --yes web", exitOK)
	s.Release(planID)
	entries := printedJSON[[]api.HistoryEntry](t, sh.run(t, "history web --json --only change", exitOK))
	newestFirst := slices.IsSortedFunc(entries, func(a, b api.HistoryEntry) int { return b.Time.Compare(a.Time) })
	if !newestFirst || !slices.ContainsFunc(entries, func(e api.HistoryEntry) bool { return e.Actor == "owner" && strings.Contains(e.Message, "Destroy") }) {
		t.Errorf("entries %+v", entries)
	}
}

func TestEachWebhookHearsOnlyItsEvents(t *testing.T) {
	t.Parallel()
	s, _ := connected(t)
	heard := make(chan string, 10)
	channel := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var body struct{ Text string }
		_ = json.NewDecoder(r.Body).Decode(&body)
		heard <- r.URL.Path + " " + body.Text
	}))
	defer channel.Close()
	post := func(path, body string, status int) {
		t.Helper()
		if got := s.Do(s.Request(http.MethodPost, "/api/v1/webhooks"+path, strings.ReplaceAll(body, "URL", channel.URL))); got.Status != status {
			t.Fatalf("%s: %d %s", body, got.Status, got.Body)
		}
	}
	post("", `{"project": "demo-project", "url": "URL/pager", "events": ["trouble"]}`, http.StatusOK)
	post("", `{"project": "demo-project", "url": "URL/chat"}`, http.StatusOK)
	post("", `{"project": "demo-project", "url": "URL/pager", "events": ["job-failed", "trouble"]}`, http.StatusOK)
	post("", `{"project": "demo-project", "url": "URL/pager", "events": []}`, http.StatusUnprocessableEntity)
	post("", `{"project": "demo-project", "url": "URL/pager", "events": ["everything"]}`, http.StatusUnprocessableEntity)
	post("", `{"id": "absent"}`, http.StatusNotFound)
	s.Apply(webtest.Plan("web", "app-v1"))
	var told []string
	for range 4 { // three greetings and the job
		if message := <-heard; strings.Contains(message, "Create group web") {
			told = append(told, message)
		}
	}
	hooks, err := s.Team.Webhooks(t.Context(), access.Owner)
	if err != nil || len(hooks) != 2 || len(hooks[0].Topics) != 2 || len(told) != 1 || !strings.HasPrefix(told[0], "/chat") {
		t.Fatalf("webhooks %+v told %q: %v", hooks, told, err)
	}
	post("/remove", `{"id": "`+hooks[0].ID+`"}`, http.StatusOK)
	post("/remove", `{"id": "`+hooks[0].ID+`"}`, http.StatusNotFound)
	post("/remove", `{"project": "demo-project"}`, http.StatusOK)
	post("/remove", `{"project": "demo-project"}`, http.StatusNotFound)
}
