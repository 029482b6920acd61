package handlers_test

import (
	"html"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"testing"

	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/sandbox"
	"drover/views"
	"drover/views/campaigns"
	"drover/web/webtest"
)

const baseFamily = "projects/demo-project/global/images/family/base"

// startBehind starts a server with a group for each pair of a name and a label, whose family has a newer image.
func startBehind(t *testing.T, labels map[string]string) *webtest.Server {
	t.Helper()
	t.Parallel()
	s := webtest.Start(t, webtest.Options{})
	addImage := func(name string) {
		if err := s.Cloud.AddImage(name, "base", sandbox.Sound); err != nil {
			t.Fatal(err)
		}
	}
	addImage("base-v1")
	for name, label := range labels {
		s.Apply(webtest.Plan(name, "family/base", "group.targetSize", "1", "instance.labels", "{"+label+"}"))
	}
	addImage("base-v2")
	return s
}

// awaitJob waits until a job passes a test.
func awaitJob(t *testing.T, s *webtest.Server, id string, test func(*job.Job) bool) {
	t.Helper()
	changed, stop := s.Service.WatchJob(id)
	defer stop()
	for ; ; <-changed {
		j, err := s.Service.Job(t.Context(), access.Owner, id)
		if err != nil || j.State.Ended() {
			t.Fatalf("the job is %+v, error %v", j, err)
		}
		if test(j) {
			return
		}
	}
}

// addressOf returns where the button of a job's command posts.
func addressOf(t *testing.T, s *webtest.Server, id string, command job.Command) string {
	t.Helper()
	match := regexp.MustCompile(`id="command-` + string(command) + `"[^>]* action="([^"]*)"`).FindStringSubmatch(s.Get(views.JobURL(id)).Body)
	if match == nil {
		t.Fatalf("the job's page does not offer %s", command)
	}
	return html.UnescapeString(match[1])
}

func TestAPageThatShowsOneStageCannotApproveTheNext(t *testing.T) {
	s := startBehind(t, map[string]string{"first": "env: staging", "second": "env: prod"})
	form := campaigns.Form{Name: "patch", Image: baseFamily}
	for _, name := range []string{"first", "second"} {
		form.Stages = append(form.Stages, campaigns.StageForm{Name: name, Select: campaigns.SelectForm{Names: []string{name}}, Approval: true})
	}
	id := path.Base(s.Post(form.PreviewURL(), nil).Path)
	asks := func(name string) func(*job.Job) bool {
		return func(j *job.Job) bool {
			return j.Stage() != nil && j.Stage().Name == name && j.Stage().Asked && j.Command == ""
		}
	}
	awaitJob(t, s, id, asks("first"))
	approveFirst, cancel := addressOf(t, s, id, job.Approve), addressOf(t, s, id, job.Cancel)
	want(t, s.Post(approveFirst, nil), http.StatusOK)
	awaitJob(t, s, id, asks("second"))

	want(t, s.Post(approveFirst, nil), http.StatusConflict, "has moved on", "data-back")
	want(t, s.Post(cancel, nil), http.StatusOK)
	if second := s.Await(id, job.Cancelled).Steps[1].Stage; second.Approved {
		t.Error("the second stage was approved")
	}
}

func TestAPageThatShowsOneSoakCannotSkipTheNext(t *testing.T) {
	t.Parallel()
	s := webtest.Start(t, webtest.Options{})
	s.Apply(webtest.Plan("web", "app-v1"))
	id := s.Begin(webtest.Plan("web", "app-v2", "rollout", "{soak: 1h, steps: [1, 100%]}")).ID
	soaks := func(stage int) func(*job.Job) bool {
		return func(j *job.Job) bool { return j.Rollout().Phase == job.Soaking && j.Rollout().Stage == stage }
	}
	awaitJob(t, s, id, soaks(0))
	skipFirst := addressOf(t, s, id, job.SkipSoak)
	want(t, s.Post(skipFirst, nil), http.StatusOK)
	awaitJob(t, s, id, soaks(1))
	want(t, s.Post(skipFirst, nil), http.StatusConflict, "has moved on")
}

func TestASuggestedCampaignIsValidAndReplacesNoOther(t *testing.T) {
	s := startBehind(t, map[string]string{"test": "env: staging", "api": "env: prod", "web": "environment: prod"})
	other := campaigns.Form{Name: "update-base", Image: "projects/demo-project/global/images/base-v1",
		Stages: []campaigns.StageForm{{Name: "all", Select: campaigns.SelectForm{Names: []string{"*"}}}}}
	want(t, s.Post(other.PreviewURL(), nil), http.StatusOK, "update-base")

	suggested := url.Values{}
	for _, input := range regexp.MustCompile(`<input value="([^"]*)"[^>]* name="([^"]*)"`).FindAllStringSubmatch(s.Get(views.NewCampaignPath+"?image="+baseFamily).Body, -1) {
		suggested.Set(input[2], input[1])
	}
	if name := suggested.Get("name"); name == other.Name {
		t.Errorf("the suggested name is that of the stored campaign %s", name)
	}
	want(t, s.Get(campaigns.PreviewPath+"?"+suggested.Encode()), http.StatusOK, "3 groups")
}

func TestTheAuditLogGivesACampaignNoLocation(t *testing.T) {
	s := startBehind(t, map[string]string{"web": "env: prod"})
	s.Post(campaigns.Suggest(baseFamily, nil).PreviewURL(), nil)
	want(t, s.Get("/admin/audit?name=update-base"), http.StatusOK, `<span class="under">demo-project</span>`)
}
