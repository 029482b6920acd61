package e2e

import (
	"net/http"
	"testing"

	"drover/e2e/browser"
	"drover/internal/job"
	"drover/internal/sandbox"
	"drover/views"
	"drover/web/webtest"
)

func TestAResizeButtonNeverHoldsAnEarlierValue(t *testing.T) {
	t.Parallel()
	server, google := onALine(t, shop)
	p := browser.Open(t, server.URL)
	p.Visit(shopPage + "/resize")
	p.Fill("size", "1")
	p.See("Resize group shop to 1")

	mend := google.hang(t)
	browser.Eval[bool](p, `tester.fill("size", "10")`)
	if browser.Eval[bool](p, `tester.click("Resize group shop to 1")`) {
		t.Fatal("the button for 1 can be pressed while the form says 10")
	}
	mend()
	p.Click("Resize group shop to 10")
	if started := server.Await(p.Path()[len("/jobs/"):], job.Succeeded); started.Title != "Resize group shop to 10" {
		t.Errorf("the job is %q", started.Title)
	}
}

func TestAPlansPageShowsEachState(t *testing.T) {
	slow(t)
	t.Parallel()
	s := webtest.Start(t, webtest.Options{})
	p := browser.Open(t, s.URL)
	const groups = "zones/us-central1-a/instanceGroupManagers/"
	look := func(planID, state, name string) {
		t.Helper()
		p.Visit(views.PlanURL(planID))
		p.See(state)
		p.Inspect("plan-" + name)
	}

	data := func(edits ...string) string {
		return webtest.Plan("data", "app-v1", append(edits, "instance.disks[1]", "{deviceName: state, initializeParams: {diskSizeGb: 10}}",
			"group.statefulPolicy.preservedState.disks.state.autoDelete", "NEVER", "group.targetSize", "1")...)
	}
	planID := s.Apply(data()).PlanID
	look(planID, "In place", "in-place")
	disks, err := s.Client.Disks(t.Context(), sandbox.Project, "us-central1-a")
	succeed(t, err)
	for _, disk := range disks {
		succeed(t, s.Cloud.Do(http.MethodPost, "zones/us-central1-a/disks/"+disk.GetName()+"/resize", `{"sizeGb": "20"}`))
	}
	succeed(t, s.Cloud.Do(http.MethodPatch, groups+"data", `{"description": "Changed by hand during an incident"}`))
	s.Save(data("instance.labels.tier", "gold"))
	look(planID, "Drifted", "drifted")
	p.Click("Review the drift")
	p.See("A disk cannot shrink.")
	p.Inspect("drift-unrestorable")
	p.Visit(views.RolloutURL(views.Pick{PlanID: planID}))
	p.See("Drift, which applying leaves as it is")
	p.Inspect("rollout-drift")

	s.Apply(webtest.Plan("web", "app-v1"))
	planID = s.Apply(webtest.Plan("web", "app-v2", "rollout.mode", "stage")).PlanID
	look(planID, "Mixed", "mixed")
	succeed(t, s.Cloud.Do(http.MethodDelete, groups+"web", ""))
	look(planID, "Gone", "gone")
	if p.See("Group · gone"); p.Shows("View the group") || p.Shows("Go back to this revision") {
		t.Error("the page leads to a group that is gone")
	}

	succeed(t, s.Cloud.FailNextOperation("instanceGroupManagers", "INVALID_FIELD_VALUE"))
	look(s.Await(s.Begin(webtest.Plan("half", "app-v1")).ID, job.Failed).PlanID, "Partly made", "partly-made")
	p.Visit("/plans")
	p.Inspect("plans-states")
}
