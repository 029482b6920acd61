package e2e

import (
	"testing"

	"drover/e2e/browser"
	"drover/internal/sandbox"
	"drover/web/webtest"
)

func TestConnectionPageNamesWhatIsMissing(t *testing.T) {
	t.Parallel()
	s := webtest.Start(t, webtest.Options{})
	page := browser.Open(t, s.URL)
	inject := func(fault sandbox.Fault) {
		t.Helper()
		if err := s.Cloud.Inject(fault); err != nil {
			t.Fatal(err)
		}
	}
	page.Visit("/plans")
	page.Click("Connection")
	page.See("Ready", "All granted")
	page.InspectVariant("connection-ready")

	inject(sandbox.ServiceDisabled("container"))
	page.Click("Test again")
	page.See("Some features cannot work", "gcloud services enable container.googleapis.com --project demo-project")

	inject(sandbox.MissingPermission("compute.healthChecks.create"))
	inject(sandbox.MissingPermission("iam.serviceAccounts.actAs"))
	page.Click("Test again")
	page.See("2 permissions missing", "gcloud iam roles update drover", "gcloud iam roles create drover --project demo-project")
	page.Inspect("connection-lacking")

	inject(sandbox.ServiceDisabled("cloudresourcemanager"))
	page.Click("Test again")
	page.See("Not tested", "gcloud services enable cloudresourcemanager.googleapis.com")
	inject(sandbox.APIDisabled())
	page.Click("Test again")
	page.See("Not connected", "gcloud services enable compute.googleapis.com")
	page.InspectVariant("connection-off")
}
