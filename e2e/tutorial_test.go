package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"drover/cmd/server/demo"
	"drover/e2e/browser"
	"drover/web"
	"drover/web/webtest"
)

// TestTheTutorialsButtonsLeadThroughTheDemo also takes the screenshots that the pictures of the tutorial are cut from.
func TestTheTutorialsButtonsLeadThroughTheDemo(t *testing.T) {
	t.Parallel()
	slow(t)
	tutorial, err := os.ReadFile("../docs/tutorial.md")
	if err != nil {
		t.Fatal(err)
	}
	page := browser.Open(t, startDemo(t).URL)
	press := func(button string) {
		t.Helper()
		if !strings.Contains(string(tutorial), "**"+button+"**") {
			t.Errorf("the tutorial does not name the button %q", button)
		}
		page.Click(button)
	}

	page.Visit("/")
	page.See("gpu-training", "storefront")
	page.Inspect("tutorial-groups")
	press("Plans")
	press("Preview the edit")
	page.See("storefront-nightly-broken", "It starts with 1 VM")
	page.Inspect("tutorial-preview")

	press("Roll out group storefront")
	page.See("Moving VMs")
	page.Wait(`document.querySelector(".heading .badge").innerText.trim() === "Rolled back"`)
	page.See("failed its gate", "6 of 6 serving")
	page.Inspect("tutorial-rolled-back")

	press("Open the plan")
	press("Preview the update")
	press("Roll out group storefront")
	page.See("Step 1 passed")
	page.See("Every VM is on", "6 of 6 serving")
}

func startDemo(t *testing.T) *webtest.Server {
	t.Helper()
	world, err := demo.Open(t.Context(), filepath.Join(t.TempDir(), "demo"), nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := world.Close(); err != nil {
			t.Error(err)
		}
	})
	return webtest.Start(t, webtest.Options{Configure: func(config *web.Config) {
		config.Store, config.Cloud, config.Demo = world.Store, world.Cloud, true
	}})
}
