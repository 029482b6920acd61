package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"drover/e2e/browser"
	"drover/internal/sandbox"
	"drover/views"
	"drover/web/webtest"
)

func TestPlanFromImportToDeletion(t *testing.T) {
	t.Parallel()
	s := webtest.Start(t, watchable)
	page := browser.Open(t, s.URL)
	page.Visit("/jobs")
	page.InspectVariant("jobs-empty")
	page.Visit("/plans")
	page.InspectVariant("plans-empty")
	page.Click("Import")
	page.InspectVariant("import")

	document := webtest.Plan("database", "app-v1",
		"instance.disks[1]", `{"deviceName": "state", "initializeParams": {"diskType": "pd-ssd", "diskSizeGb": "50"}}`,
		"group.statefulPolicy", `{"preservedState": {"disks": {"state": {"autoDelete": "ON_PERMANENT_INSTANCE_DELETION"}}}}`)
	misspelt := strings.Replace(document, "machineType", "machineTyp", 1)
	page.Fill("Plan, as YAML or JSON", misspelt)
	page.Click("Save and review")
	page.See("1 problem to fix", "Line 7", "machineType")
	if got := page.Value("text"); got != misspelt {
		t.Errorf("the text came back as:\n%s", got)
	}
	page.Click("Line 7")
	if line := browser.Eval[string](page, "getSelection().toString()"); line != "  machineTyp: e2-small" {
		t.Errorf("the finding's link selected %q", line)
	}
	page.Inspect("import-refused")

	file := filepath.Join(t.TempDir(), "database.yaml")
	if err := os.WriteFile(file, []byte(document), 0o600); err != nil {
		t.Fatal(err)
	}
	page.Upload("#field-file", file)
	page.Click("Save and review")
	page.InspectVariant("create-preview")
	page.Click("Create group database")
	page.See("View the group", "2 of 2 serving")
	page.InspectVariant("create-done")

	page.Click("Open the plan")
	page.Click("Roll out another template")
	page.See("In place")
	page.InspectVariant("templates")
	page.Click("database")
	page.Click("Revision 1")
	page.Inspect("revision")

	page.Click("database")
	page.Click("Destroy")
	page.Fill("confirm", "data")
	page.Click("Destroy database")
	page.See("Type the name exactly", "This data will be deleted")
	page.Inspect("destroy")
	page.Fill("confirm", "database")
	page.Click("Destroy database")
	page.Wait(`document.querySelector(".heading .badge").innerText.trim() === "Done"`)

	page.Click("Open the plan")
	page.Click("Delete the plan")
	page.Inspect("delete-plan")
	page.Click("Delete the plan")
	page.See("No plans yet")
}

func TestFailedJobSaysWhatExistsAndIsRetried(t *testing.T) {
	t.Parallel()
	s := webtest.Start(t, watchable)
	page := browser.Open(t, s.URL)
	s.Apply(webtest.Plan("web", "app-v1"))
	s.Save(webtest.Plan("web", "app-v2"))
	s.Save(webtest.Plan("cache", "app-v1", "location", "europe-west4"))
	s.Begin(webtest.Plan("gpu", "app-v1", "location", "us-central1-f", "instance.machineType", "a2-highgpu-1g"))
	denied := sandbox.MissingPermission("compute.instanceGroupManagers.create")
	page.Visit("/jobs")
	page.Click("Create group gpu")
	page.See("Stuck", "No capacity in us-central1-f", "ZONE_RESOURCE_POOL_EXHAUSTED")
	page.InspectVariant("job-stuck")

	if err := s.Cloud.Inject(denied); err != nil {
		t.Fatal(err)
	}
	page.Visit(views.JobURL(s.Begin(webtest.Plan("api", "app-v1")).ID))
	page.See("What exists now", "compute.instanceGroupManagers.create", "gcloud projects add-iam-policy-binding", "Edit the plan", "Destroy")
	page.Inspect("job-failed")
	failed := page.Path()
	page.Visit("/jobs")
	page.Inspect("jobs")
	page.Visit("/plans")
	page.Inspect("plans")

	if err := s.Cloud.Lift(denied); err != nil {
		t.Fatal(err)
	}
	page.Visit(failed)
	page.Click("Retry")
	page.See("View the group", "2 of 2 serving")
}

func TestSetUpFaultNamesItsRemedy(t *testing.T) {
	t.Parallel()
	s := webtest.Start(t, webtest.Options{})
	page := browser.Open(t, s.URL)
	page.Allow("status of 502")
	planID := s.Save(webtest.Plan("web", "app-v1"))
	if err := s.Cloud.Inject(sandbox.APIDisabled()); err != nil {
		t.Fatal(err)
	}
	page.Visit(views.RolloutURL(views.Pick{PlanID: planID}))
	page.See("gcloud services enable compute.googleapis.com --project demo-project")
	page.Inspect("api-disabled")
}
