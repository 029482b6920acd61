package handlers_test

import (
	"html"
	"net/http"
	"net/url"
	"regexp"
	"testing"

	"drover/internal/sandbox"
	"drover/views"
	"drover/web/webtest"
)

var agreedField = regexp.MustCompile(`name="agreed" value="([^"]*)"`)

// agreeing returns the editor's form as it is sent from a page that asks a question.
func agreeing(page webtest.Response, text string) url.Values {
	return url.Values{"text": {text}, "base": {"1"}, views.AgreedName: {html.UnescapeString(agreedField.FindStringSubmatch(page.Body)[1])}}
}

func TestAPastedPlanReplacesItsNamesakeOnlyIfAsked(t *testing.T) {
	s := webtest.Start(t, webtest.Options{})
	s.Save(webtest.Plan("web", "app-v1"))
	mine := webtest.Plan("web", "talos")
	asked := s.Post("/plans/import", url.Values{"text": {mine}})
	want(t, asked, http.StatusUnprocessableEntity, "already a plan called web", "Save as revision 2", "images/talos")

	s.Save(webtest.Plan("web", "app-v2"))
	asked = s.Post("/plans/import", agreeing(asked, mine))
	want(t, asked, http.StatusUnprocessableEntity, "Save as revision 3")
	want(t, s.Post("/plans/import", agreeing(asked, mine)), http.StatusOK, "revision 3")
}

func TestAnotherLocationMakesASecondPlanOnlyIfAsked(t *testing.T) {
	s := webtest.Start(t, webtest.Options{})
	planID := s.Apply(webtest.Plan("web", "app-v1")).PlanID
	for address, zone := range map[string]string{views.PlanURL(planID) + "/edit": "us-central1-b", "/plans/import": "us-central1-c"} {
		moved := webtest.Plan("web", "app-v1", "location", zone)
		asked := s.Post(address, url.Values{"text": {moved}, "base": {"1"}})
		want(t, asked, http.StatusUnprocessableEntity, "second plan", "web in us-central1-a stays as it is")
		want(t, s.Post(address, agreeing(asked, moved)), http.StatusOK, "Create group web", "makes this a second group")
	}
}

func TestAnImageUpdateSaysThatItSetsASavedEditAside(t *testing.T) {
	s := webtest.Start(t, webtest.Options{})
	publish := func(name string) {
		t.Helper()
		if err := s.Cloud.AddImage(name, "base", sandbox.Sound); err != nil {
			t.Fatal(err)
		}
	}
	publish("base-1")
	planID := s.Apply(webtest.Plan("web", "family/base")).PlanID
	s.Save(webtest.Plan("web", "family/base", "group.targetSize", "5"))
	publish("base-2")
	want(t, s.Get(views.RolloutURL(views.Pick{PlanID: planID, UpdateImage: true})), http.StatusOK, "Revision 2 is a saved edit", "sets it aside")
}
