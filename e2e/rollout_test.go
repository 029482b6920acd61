package e2e

import (
	"testing"
	"time"

	"drover/e2e/browser"
	"drover/internal/job"
	"drover/internal/sandbox"
	"drover/views"
	"drover/web/webtest"
)

// watchable is a cloud slow enough that a page sees VMs on their way.
var watchable = webtest.Options{Sandbox: sandbox.Options{OpDelay: 50 * time.Millisecond, BootDelay: 400 * time.Millisecond}}

func addImage(t *testing.T, s *webtest.Server, name, family string) {
	t.Helper()
	if err := s.Cloud.AddImage(name, family, sandbox.Sound); err != nil {
		t.Fatal(err)
	}
}

func TestOneClickRollsBackABrokenImageAndFinishesAGoodOne(t *testing.T) {
	t.Parallel()
	s := webtest.Start(t, watchable)
	page := browser.Open(t, s.URL)
	settings := []string{"location", "us-central1", "group.targetSize", "6", "rollout.soak", "1s", "rollout.deadline", "4s"}
	addImage(t, s, "shop-v1", "shop")
	planID := s.Apply(webtest.Plan("shop", "family/shop", settings...)).PlanID
	s.Save(webtest.Plan("shop", "app-broken", settings...))
	addImage(t, s, "shop-v2", "shop")
	s.Restart() // which forgets the family's cached image

	page.Visit(views.PlanURL(planID))
	page.See("Update available", "The plan was edited")
	page.Inspect("plan-with-offers")
	page.Click("Preview the edit")
	page.See("shop-v1", "app-broken", "It starts with 1 VM", "Difference")
	page.Inspect("rollout-preview")

	page.Click("Roll out group shop")
	page.See("Moving VMs")
	page.Wait(`document.querySelector(".heading .badge").innerText.trim() === "Rolled back"`)
	page.See("failed its gate", "fatal:", "Never started", "6 of 6 serving")
	page.InspectVariant("rollout-rolled-back")

	page.Click("Open the plan")
	page.Click("Preview the update")
	page.See("shop-v1", "shop-v2")
	page.Click("Roll out group shop")
	page.See("View the group", "Every VM is on", "6 of 6 serving")
	page.Wait(`!tester.shows("Freeze view")`)
	page.InspectVariant("rollout-done")

	page.Click("Open the plan")
	page.InspectVariant("plan-with-history")
	page.Click("Roll back to this revision")
	page.See("shop revision 1", "shop-v2")
}

func TestRolloutIsSteeredFromItsPageAndItsLogSurvivesARestart(t *testing.T) {
	t.Parallel()
	s := webtest.Start(t, watchable)
	page := browser.Open(t, s.URL)
	page.Allow("net::ERR_") // while the server is down
	settings := []string{"location", "us-central1", "group.targetSize", "6", "rollout.soak", "2m"}
	s.Apply(webtest.Plan("web", "app-v1", settings...))
	rolling := s.Begin(webtest.Plan("web", "app-v2", settings...))

	page.Visit(views.JobURL(rolling.ID))
	page.See("Soaking,")
	page.Click("Skip the soak")
	page.See("Step 1 passed", "healthy on 2 VMs")
	page.Inspect("rollout-soaking")
	page.Click("Pause")
	page.See("Resume")
	page.InspectVariant("rollout-paused")
	page.Click("Resume")
	page.See("Soaking,")

	s.Restart()
	s.Post(views.JobURL(rolling.ID)+"/abort", nil)
	ended := s.Await(rolling.ID, job.RolledBack)
	page.Wait(`document.querySelector(".heading .badge").innerText.trim() === "Rolled back"`)
	if lines := browser.Eval[int](page, `document.querySelectorAll("#log li").length`); lines != ended.LastEvent {
		t.Errorf("the log shows %d lines for %d events", lines, ended.LastEvent)
	}
}

func TestSeveralGroupsRollInTheChosenOrder(t *testing.T) {
	t.Parallel()
	s := webtest.Start(t, webtest.Options{})
	page := browser.Open(t, s.URL)
	page.Visit("/rollouts/new")
	page.InspectVariant("rollout-no-plans")
	for _, name := range []string{"control-plane", "workers"} {
		s.Apply(webtest.Plan(name, "app-v1"))
		s.Save(webtest.Plan(name, "app-v2", "instance.machineType", "e2-medium", "rollout.soak", "2s"))
	}

	page.Visit("/plans")
	page.Click("Roll out in order")
	page.InspectVariant("rollout-first-pick")
	page.Fill("First plan", "workers (us-central1-a)")
	page.Click("Add to the preview")
	page.Click("Then roll out another")
	page.Click("Add to the preview")
	page.Click("Move earlier: control-plane")
	page.See("1. Roll out group control-plane", "2. Roll out group workers")
	page.InspectVariant("rollout-ordered")

	page.Click("Roll out 2 plans in order")
	page.See("Roll out group control-plane")
	page.Click("Roll out 2 plans in order")
	page.See("Roll out group control-plane", "Roll out group workers", "Waiting for the job before it")
	page.Inspect("job-parent")
	page.Click("Roll out group control-plane")
	page.Click("Next: workers")
	page.See("Roll out group workers", "Part of", "Every VM is on")
	page.Click("Roll out 2 plans in order")
	page.See("Done.")
	page.InspectVariant("job-parent-done")
}
