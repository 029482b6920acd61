package e2e

import (
	"path"
	"path/filepath"
	"testing"

	"drover/e2e/browser"
	"drover/internal/sandbox"
	"drover/web/webtest"
)

func TestTerraformComesInAndGoesOut(t *testing.T) {
	t.Parallel()
	s := webtest.Start(t, webtest.Options{Groups: []sandbox.GroupSpec{{Name: "web", Size: 2}}})
	page := browser.Open(t, s.URL)
	page.Visit("/plans/import")
	page.Fill("text", `resource "google_compute_instance" "web" {}`)
	page.Click("Save and review")
	page.See("only Terraform can evaluate", "terraform show -json tfplan > plan.json")
	page.InspectVariant("import-tf")

	page.Fill("text", webtest.TerraformState("web", 3))
	page.Click("Save and review")
	page.See("Exists in Google Cloud", "targetSize", "partner_metadata", "Drover does not manage this type")
	page.Inspect("import-exists")
	page.ClickOn(`input[value="amend"]`)
	page.ClickOn("form .button.primary")
	page.See("The plan was edited", "adopted")
	page.InspectVariant("import-adopted")
	page.Click("Preview the edit")
	page.Click("Request")
	page.See("POST https://compute.googleapis.com/compute/v1/projects/demo-project/zones/us-central1-a/instanceGroupManagers/web/resize?size=3")
	page.InspectVariant("preview-request")
	page.Click("Export as Terraform")
	page.See("2 resources to import", "ignore_changes")
	page.Inspect("export")

	file, err := filepath.Abs("../internal/plan/terraform/testdata/plan.json")
	if err != nil {
		t.Fatal(err)
	}
	page.Visit("/plans/import")
	page.Upload("#field-file", file)
	page.Click("Save and review")
	page.See("3 plans")
	page.InspectVariant("import-several")
	page.ClickOn(`input[name="choice0"][value="draft"]`)
	page.ClickOn(`input[name="choice1"][value="skip"]`)
	page.ClickOn(`input[name="choice2"][value="skip"]`)
	page.ClickOn("form .button.primary")
	page.See("New VM books")
	page.Visit(path.Dir(page.Path()) + "/review")
	page.InspectVariant("review-with-export")
	page.Click("Export as Terraform")
	page.See("Nothing to import", `resource "google_compute_disk" "ledger"`)
}
