package e2e

import (
	"strings"
	"testing"
	"time"

	"drover/db"
	"drover/e2e/browser"
	"drover/internal/job"
	"drover/internal/sandbox"
	"drover/views"
	"drover/web/webtest"
)

// startBehind starts a server with two staging groups and one in production, whose family has a newer image.
func startBehind(t *testing.T, newer sandbox.Behaviour) *webtest.Server {
	t.Helper()
	s := webtest.Start(t, watchable)
	addImage(t, s, "base-v1", "base")
	var jobs []*job.Job
	for name, env := range map[string]string{"api-staging": "staging", "web-staging": "staging", "web-prod": "prod"} {
		jobs = append(jobs, s.Begin(webtest.Plan(name, "family/base", "instance.labels.env", env, "rollout.soak", "1s", "rollout.deadline", "4s")))
	}
	jobs = append(jobs, s.Begin(webtest.Plan("legacy", "app-v1", "instance.labels.env", "prod")))
	for _, j := range jobs {
		s.Await(j.ID, job.Succeeded)
	}
	if err := s.Cloud.AddImage("base-v2", "base", newer); err != nil {
		t.Fatal(err)
	}
	s.Restart() // which forgets the family's cached image
	return s
}

func badgeIs(word string) string {
	return `document.querySelector(".heading .badge")?.innerText.trim() === "` + word + `"`
}

func TestImagesPageLeadsToAFinishedCampaign(t *testing.T) {
	t.Parallel()
	s := startBehind(t, sandbox.Sound)
	page := browser.Open(t, s.URL)
	page.Allow("422")
	page.Visit(views.CampaignsPage.URL)
	page.InspectVariant("campaigns-empty")
	page.Click("See the images")
	page.Click("Update these")
	page.See("Stage 2")
	page.Fill("Bake", "soon")
	page.Click("Add a stage")
	page.Click("Remove Stage 3")
	page.Click("Preview the campaign")
	page.See(`"soon" is not a time`)
	page.Inspect("campaign-form")
	page.Fill("Bake", "3s")
	page.Click("Preview the campaign")
	page.See("the first alone", "not of the family base", "Quota at the peak")
	page.Inspect("campaign-preview")

	page.Click("Start the campaign")
	page.See("api-staging is done")
	page.See("web-staging is done")
	page.Wait(badgeIs("Awaits approval"))
	page.Inspect("campaign-board")
	page.Click("Approve the stage")
	page.See("3 groups on base-v2, and 1 left out")
	page.Click("All campaigns")
	page.See("update-base", "staging, then prod")
	page.InspectVariant("campaigns")
}

func TestBadImageHaltsACampaignAtOneVMOfOneGroup(t *testing.T) {
	t.Parallel()
	s := startBehind(t, sandbox.Broken)
	page := browser.Open(t, s.URL)
	page.Visit(views.ImagesSection.URL)
	page.Click("Update these")
	page.Click("Preview the campaign")
	page.Click("Start the campaign")
	page.Wait(badgeIs("Halted"))
	page.See("Halted in stage staging by api-staging", "Rolled back", "Retry", "Leave out and go on")
	page.Inspect("campaign-halted")

	jobs, err := s.Store.Jobs(t.Context(), db.JobFilter{})
	if err != nil {
		t.Fatal(err)
	}
	if child, r := jobs[0], jobs[0].Rollout(); child.ParentID != jobs[1].ID || r.Stages[0].VMs != 1 || !r.Stages[1].StartedAt.IsZero() {
		t.Errorf("the image got further than one VM of one group: %s, with the steps %+v", child.Title, r.Stages)
	}
	page.Click("Take all back")
	page.See("this only ends it")
	page.InspectVariant("campaign-take-back")
	page.Click("Take all back")
	page.Wait(badgeIs("Rolled back"))
}

func TestFreezeHoldsAJobUntilAnAdminGoesAhead(t *testing.T) {
	t.Parallel()
	s := webtest.Start(t, watchable)
	page := browser.Open(t, s.URL)
	page.Allow("422")
	page.Visit("/admin/freezes")
	page.Fill("Until", "Friday")
	page.Fill("Reason", "The <b>sale</b>")
	page.ClickOn(".card-foot button")
	page.See("is not a date")
	page.Fill("Until", time.Now().AddDate(0, 0, 2).Format(time.DateOnly))
	page.ClickOn(".card-foot button")
	page.See("In force", "The <b>sale</b>")
	page.InspectVariant("freezes")

	waiting := s.Begin(webtest.Plan("web", "app-v1"))
	page.Visit(views.JobURL(waiting.ID))
	page.See("Waiting until", "owner has frozen demo-project")
	page.InspectVariant("job-waiting")
	page.Click("Go ahead")
	page.Fill("Why it cannot wait", "We need the capacity")
	page.InspectVariant("job-go-ahead")
	page.Click("Go ahead now")
	page.See("went ahead without waiting: We need the capacity")
	if done := s.Await(waiting.ID, job.Succeeded); strings.Contains(done.Outcome, "Waiting") {
		t.Errorf("the job still says %q", done.Outcome)
	}
}
