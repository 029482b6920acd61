package handlers_test

import (
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"drover/internal/sandbox"
	"drover/views"
	"drover/web/webtest"
)

var importedField = regexp.MustCompile(`type="hidden" name="(plan|link)" value="([^"]*)"`)

// choosing returns the form of an import's page, with a choice for its first plan.
func choosing(page webtest.Response, choice views.ImportChoice) url.Values {
	form := url.Values{views.ImportChoiceName(0): {string(choice)}}
	for _, field := range importedField.FindAllStringSubmatch(page.Body, -1) {
		form.Add(field[1], html.UnescapeString(field[2]))
	}
	return form
}

func TestImportStoresNothingUntilItIsChosen(t *testing.T) {
	s := webtest.Start(t, webtest.Options{})
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(webtest.TerraformState("web", 2))
	page := upload(t, s, []byte(wide))
	want(t, page, http.StatusOK, "Save it as a new plan", "partner_metadata", "google_storage_bucket.")
	want(t, s.Post("/plans/import/keep", choosing(page, views.Skip)), http.StatusOK, "No plans yet")
	want(t, s.Post("/plans/import/keep", choosing(page, views.Adopt)), http.StatusUnprocessableEntity, "nothing in Google Cloud", "Save it as a new plan")
	want(t, s.Post("/plans/import/keep", choosing(page, views.Draft)), http.StatusOK, "New group web")
	want(t, s.Post("/plans/import/keep", choosing(page, views.Save)), http.StatusOK, "Create group web",
		"POST https://compute.googleapis.com/compute/v1/projects/demo-project/zones/us-central1-a/instanceGroupManagers\n")
	want(t, upload(t, s, []byte(wide)), http.StatusOK, "Save it as revision 2")
}

func TestImportThatCannotSeeTheCloudSaysSo(t *testing.T) {
	s := webtest.Start(t, webtest.Options{Groups: []sandbox.GroupSpec{{Name: "web", Size: 2}}})
	elsewhere := strings.ReplaceAll(webtest.TerraformState("web", 2), "demo-project", "far-project")
	want(t, s.Post("/plans/import", url.Values{"text": {elsewhere}}), http.StatusOK, "Needs fixing", "far-project")
	if err := s.Cloud.Inject(sandbox.MissingPermission("compute.instanceGroupManagers.get")); err != nil {
		t.Fatal(err)
	}
	want(t, s.Post("/plans/import", url.Values{"text": {webtest.TerraformState("web", 2)}}), http.StatusOK, "Not looked up", "compute.instanceGroupManagers.get")
}

func TestExportIsTextOnItsPageAndInItsFile(t *testing.T) {
	s := webtest.Start(t, webtest.Options{})
	applied := s.Apply(webtest.Plan("web", "app-v1", "instance.metadata.items", `[{key: motd, value: "<b>${USER}</b>"}]`))
	at := views.ExportURL(views.Pick{PlanID: applied.PlanID})
	want(t, s.Get(at), http.StatusOK, "&lt;b&gt;$${USER}", "3 resources to import")
	file := s.Get(at + "?download=true")
	want(t, file, http.StatusOK, `motd = "<b>$${USER}</b>"`)
	if got := file.Header.Get("Content-Disposition"); got != "attachment; filename=web.tf" {
		t.Errorf("the file is sent as %q", got)
	}

	const pending = "not the one in place"
	s.Save(webtest.Plan("web", "app-v2"))
	want(t, s.Get(at+"?download=true"), http.StatusOK, pending)
	if first := s.Get(views.ExportURL(views.Pick{PlanID: applied.PlanID, Revision: 1})); strings.Contains(first.Body, pending) {
		t.Error("the revision in place is said not to be")
	}
}
