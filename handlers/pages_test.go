package handlers_test

import (
	"bytes"
	"fmt"
	"mime/multipart"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"
	"unicode/utf16"

	"drover/db"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/sandbox"
	"drover/views"
	"drover/web/webtest"
)

func want(t *testing.T, answer webtest.Response, status int, texts ...string) {
	t.Helper()
	if answer.Status != status {
		t.Fatalf("%s answered %d, not %d:\n%s", answer.Path, answer.Status, status, answer.Body)
	}
	for _, text := range texts {
		if !strings.Contains(answer.Body, text) {
			t.Fatalf("%s lacks %q:\n%s", answer.Path, text, answer.Body)
		}
	}
}

var hiddenToken = regexp.MustCompile(`name="(token[-0-9]*)" value="(\w+)"`)

// consentAt returns what the form of a preview would send.
func consentAt(t *testing.T, s *webtest.Server, path string) url.Values {
	t.Helper()
	form := url.Values{}
	for _, match := range hiddenToken.FindAllStringSubmatch(s.Get(path).Body, -1) {
		form.Set(match[1], match[2])
	}
	if len(form) == 0 {
		t.Fatalf("%s has no token", path)
	}
	return form
}

func jobsOf(t *testing.T, s *webtest.Server, planID string) []job.Job {
	t.Helper()
	jobs, err := s.Store.Jobs(t.Context(), db.JobFilter{PlanID: planID})
	if err != nil {
		t.Fatal(err)
	}
	return jobs
}

func TestClickOnAnOutdatedPreviewIsRefusedAndRedrawn(t *testing.T) {
	s := webtest.Start(t, webtest.Options{})
	planID := s.Apply(webtest.Plan("web", "app-v1")).PlanID
	s.Save(webtest.Plan("web", "app-v2"))
	preview := views.RolloutURL(views.Pick{PlanID: planID})

	seen := consentAt(t, s, preview)
	s.Save(webtest.Plan("web", "talos"))
	want(t, s.Post(preview, seen), http.StatusUnprocessableEntity, "Nothing was started", "talos")

	seen = consentAt(t, s, preview)
	if err := s.Cloud.Do(http.MethodPost, "zones/us-central1-a/instanceGroupManagers/web/resize?size=5", ""); err != nil {
		t.Fatal(err)
	}
	want(t, s.Post(preview, seen), http.StatusUnprocessableEntity, "Nothing was started", "of 5 VMs")
	if jobs := jobsOf(t, s, planID); len(jobs) != 1 {
		t.Errorf("there are %d jobs", len(jobs))
	}
}

func TestDoubleClickStartsOneRollout(t *testing.T) {
	s := webtest.Start(t, webtest.Options{})
	if err := s.Cloud.AddGroup(sandbox.GroupSpec{Name: "other", Size: 1, Image: "app-v2"}); err != nil {
		t.Fatal(err)
	}
	planID := s.Apply(webtest.Plan("web", "app-v1", "rollout.soak", "1h")).PlanID
	preview := views.RolloutURL(views.Pick{PlanID: planID, Template: plan.Link{Project: sandbox.Project, Collection: plan.Templates, Name: "other"}})
	want(t, s.Get(views.PlanURL(planID)+"/templates"), http.StatusOK, strings.ReplaceAll(preview, "&", "&amp;"))

	form, landed := consentAt(t, s, preview), make([]string, 2)
	var clicks sync.WaitGroup
	for i := range landed {
		clicks.Go(func() { landed[i] = s.Post(preview, form).Path })
	}
	clicks.Wait()
	jobs := jobsOf(t, s, planID)
	if len(jobs) != 2 || landed[0] != views.JobURL(jobs[0].ID) || landed[1] != landed[0] {
		t.Errorf("%d jobs; the clicks landed on %v", len(jobs), landed)
	}
}

func TestEachOfSeveralRolloutsNeedsItsOwnConsent(t *testing.T) {
	s := webtest.Start(t, webtest.Options{})
	stateful := []string{
		"instance.disks[1]", `{"deviceName": "state", "initializeParams": {"diskSizeGb": "10"}}`,
		"group.statefulPolicy", `{"preservedState": {"disks": {"state": {"autoDelete": "ON_PERMANENT_INSTANCE_DELETION"}}}}`,
	}
	s.Apply(webtest.Plan("data", "app-v1", stateful...))
	second := s.Save(webtest.Plan("data", "app-v1", append(stateful, "group.targetSize", "1")...))
	first := s.Save(webtest.Plan("web", "app-v1"))
	preview := views.RolloutURL(views.Pick{PlanID: first}, views.Pick{PlanID: second, Revision: 2})

	form := consentAt(t, s, preview)
	form.Set("confirm", "data")
	want(t, s.Post(preview, form), http.StatusUnprocessableEntity, "type the name exactly")
	if jobs := jobsOf(t, s, first); len(jobs) != 0 {
		t.Fatal("the first was started although the second was refused")
	}
	form.Set("confirm-1", "data")
	want(t, s.Post(preview, form), http.StatusOK, "Create group web")
	parent := jobsOf(t, s, second)[0].ParentID
	want(t, s.Get(views.JobURL(parent)), http.StatusOK, "Roll out 2 plans in order", "Create group web", "group data")
	want(t, s.Get(views.JobURL(jobsOf(t, s, first)[0].ID)), http.StatusOK, "Part of", "Roll out 2 plans in order")
}

func TestRetryOfAnOvertakenJobGoesThroughThePreview(t *testing.T) {
	s := webtest.Start(t, webtest.Options{})
	if err := s.Cloud.FailNextOperation("instanceGroupManagers", "INVALID_FIELD_VALUE"); err != nil {
		t.Fatal(err)
	}
	failed := s.Await(s.Begin(webtest.Plan("web", "app-v1")).ID, job.Failed)
	s.Apply(webtest.Plan("web", "app-v2"))
	answer := s.Post(views.JobURL(failed.ID)+"/retry", nil)
	if answer.Path != views.RolloutURL(views.Pick{PlanID: failed.PlanID, Revision: 1}) || len(jobsOf(t, s, failed.PlanID)) != 2 {
		t.Errorf("retrying led to %s", answer.Path)
	}
}

func TestJobStreamReplaysFromTheLastEventSeen(t *testing.T) {
	s := webtest.Start(t, webtest.Options{})
	done := s.Apply(webtest.Plan("web", "app-v1"))
	for _, c := range []struct {
		query, header string
		skipped       int
	}{{"", "", 0}, {"?after=2", "", 2}, {"?after=2", "5", 5}, {"?after=nonsense", "", 0}} {
		request := s.Request(http.MethodGet, views.JobURL(done.ID)+"/stream"+c.query, "")
		request.Header.Set("Last-Event-ID", c.header)
		answer := s.Do(request)
		want(t, answer, http.StatusOK, fmt.Sprintf("id: %d\n", done.LastEvent), "event: done")
		log, _, _ := strings.Cut(answer.Body, "</hx-partial>")
		if lines := strings.Count(log, "<li"); lines != done.LastEvent-c.skipped {
			t.Errorf("%+v: %d of %d lines", c, lines, done.LastEvent)
		}
	}
}

func TestUsersTextStaysText(t *testing.T) {
	s := webtest.Start(t, webtest.Options{})
	const markup = `</textarea></pre><script>alert(1)</script>"`
	planID := s.Apply(webtest.Plan("web", "app-v1", "description", markup)).PlanID
	s.Save(webtest.Plan("web", "app-v1", "description", markup, "instance.description", markup))
	for _, answer := range []webtest.Response{
		s.Get(views.PlanURL(planID)), s.Get(views.PlanURL(planID) + "/edit"), s.Get(views.PlanURL(planID) + "/revisions/2"),
		s.Get(views.RolloutURL(views.Pick{PlanID: planID})), s.Get("/plans?q=" + url.QueryEscape(markup)),
		s.Get("/rollouts/new?plan=x&template=" + url.QueryEscape(markup)), s.Post("/plans/import", url.Values{"text": {markup + ": 1"}}),
	} {
		if strings.Contains(answer.Body, "<script>alert") || !strings.Contains(answer.Body, "&lt;script&gt;alert") {
			t.Errorf("%s does not show the text as text", answer.Path)
		}
	}
}

func upload(t *testing.T, s *webtest.Server, content []byte) webtest.Response {
	t.Helper()
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	file, _ := form.CreateFormFile("file", "plan.yaml")
	_, _ = file.Write(content) // to a buffer
	_ = form.Close()
	request := s.Request(http.MethodPost, "/plans/import", body.String())
	request.Header.Set("Content-Type", form.FormDataContentType())
	return s.Do(request)
}

func TestUploadAsWindowsSavesItDownloadsClean(t *testing.T) {
	s := webtest.Start(t, webtest.Options{})
	clean := webtest.Plan("web", "app-v1", "description", "Zürich")
	windows := "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n")
	var wide []byte
	for _, unit := range utf16.Encode([]rune(windows)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, content := range [][]byte{[]byte(windows), wide} {
		answer := upload(t, s, content)
		want(t, answer, http.StatusOK, "Create group web", "revision 1")
		file := s.Get(views.PlanURL(strings.TrimPrefix(answer.Path, "/rollouts/new?plan=")) + "/download")
		if file.Body != clean || file.Header.Get("Content-Disposition") != "attachment; filename=web.yaml" {
			t.Errorf("downloaded %v:\n%s", file.Header, file.Body)
		}
	}
	want(t, upload(t, s, nil), http.StatusUnprocessableEntity, "empty")
	want(t, upload(t, s, bytes.Repeat([]byte("#"), plan.MaxSize+1)), http.StatusUnprocessableEntity, "2 MiB")
}

func TestEditFromAnOlderRevisionIsKeptAndAskedAbout(t *testing.T) {
	s := webtest.Start(t, webtest.Options{})
	planID := s.Save(webtest.Plan("web", "app-v1"))
	s.Save(webtest.Plan("web", "app-v2"))
	s.Save(webtest.Plan("taken", "app-v1"))
	edit, mine := views.PlanURL(planID)+"/edit", webtest.Plan("web", "talos")

	want(t, s.Post(edit, url.Values{"text": {mine}, "base": {"1"}}), http.StatusUnprocessableEntity,
		"Someone saved revision 2", "images/talos", `name="base" value="2"`)
	want(t, s.Post(edit, url.Values{"text": {mine}, "base": {"2"}}), http.StatusOK, "revision 3")
	want(t, s.Post(edit, url.Values{"text": {webtest.Plan("taken", "talos")}, "base": {"3"}}), http.StatusUnprocessableEntity,
		"There is a plan named taken")
}

func TestPlanThatOwnsSomethingIsNotDeleted(t *testing.T) {
	s := webtest.Start(t, webtest.Options{})
	address := views.PlanURL(s.Apply(webtest.Plan("web", "app-v1")).PlanID)
	want(t, s.Post(address+"/delete", nil), http.StatusOK, "Type web to confirm")
	if err := s.Cloud.AddBackendService("front", "web"); err != nil {
		t.Fatal(err)
	}
	want(t, s.Post(address+"/destroy", url.Values{"confirm": {"web"}}), http.StatusUnprocessableEntity, "Nothing was started", "front")
}

func TestPlanListIsPagedAndSearched(t *testing.T) {
	s := webtest.Start(t, webtest.Options{})
	for i := range 52 {
		s.Save(webtest.Plan(fmt.Sprintf("web-%02d", i), "app-v1"))
	}
	for path, rows := range map[string]int{"/plans": 50, "/plans?page=2": 2, "/plans?page=9": 0, "/plans?q=WEB-1": 10} {
		if got := strings.Count(s.Get(path).Body, "Review and create"); got != rows {
			t.Errorf("%s has %d rows, not %d", path, got, rows)
		}
	}
	want(t, s.Get("/plans"), http.StatusOK, `href="/plans?page=2"`)
	want(t, s.Get("/plans?page=-1"), http.StatusBadRequest, "whole number")
}

func TestPlansOpenWhileGoogleRefuses(t *testing.T) {
	s := webtest.Start(t, webtest.Options{})
	planID := s.Apply(webtest.Plan("web", "app-v1")).PlanID
	if err := s.Cloud.Inject(sandbox.MissingPermission("compute.instanceTemplates.list")); err != nil {
		t.Fatal(err)
	}
	want(t, s.Get(views.PlanURL(planID)), http.StatusOK, "Revision 1")
	want(t, s.Get(views.PlanURL(planID)+"/templates"), http.StatusBadGateway,
		"compute.instanceTemplates.list", "gcloud projects add-iam-policy-binding demo-project")
}
