package e2e

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"drover/e2e/browser"
	"drover/web/webtest"
)

// typeInto types at the end of a control, and leaves the focus there.
func (f filler) typeInto(name, text string) {
	f.t.Helper()
	f.holds("(e => { e.focus(); e.setSelectionRange(e.value.length, e.value.length) })(%s)", element(control(name)))
	f.Keys(text)
}

// shows waits until a control holds a text, and the page says that the draft is saved.
func (f filler) shows(name, text string) {
	f.t.Helper()
	f.Wait(`tester.shows("Draft saved") && new FormData(document.querySelector("#step")).get("` + name + `") === "` + text + `"`)
}

func TestWizardKeepsWhatIsTypedAtAReloadOrBack(t *testing.T) {
	t.Parallel()
	f := startWizard(t, webtest.Start(t, webtest.Options{}), false, "Web tier")
	basics := f.Path()
	f.typeInto("description", "half a sent")
	f.See("Not saved yet")
	f.Visit(basics)
	f.shows("description", "half a sent")

	f.activate(element("#to-identity"), "")
	identity := f.Path()
	f.typeInto("instance.labels", "a=1\rb")
	f.holds("history.back()")
	f.See("What to make, and where.", "Line 2")
	f.Visit(identity)
	f.shows("instance.labels", `a=1\nb`)
	f.InspectVariant("wizard-unread")

	f.activate(element("#to-review"), "")
	f.unfold(element(control("yaml")))
	f.typeInto("yaml", `description: "open`)
	f.Visit(f.Path())
	f.See("a quote is opened", "Discard this YAML")
	f.InspectVariant("wizard-yaml-kept")

	f.Click("Discard draft")
	f.InspectVariant("wizard-discarded")
	f.Click("Undo")
	f.See("a quote is opened")
}

func TestWizardSendsAgainWhatDidNotArrive(t *testing.T) {
	t.Parallel()
	server := webtest.Start(t, webtest.Options{})
	f := startWizard(t, server, false, "Managed group")
	f.activate(element("#to-scale"), "")
	const cut = `(window.line = fetch, window.fetch = () => Promise.reject(new TypeError("no connection")))`
	f.Allow("no connection")
	f.holds(cut)
	f.set("autoscaling", "autoscaled", "healthCheck", "HTTP")
	f.See("Not saved yet", "cannot be reached")
	f.InspectVariant("wizard-unsaved")
	f.holds("navigator.sendBeacon = () => false")
	f.Visit(f.Path())
	f.shows("autoscaling", "autoscaled")
	f.shows("healthCheck", "HTTP")

	f.holds(cut)
	f.set("autoscaling.maxNumReplicas", "7")
	f.holds("window.fetch = window.line")
	f.shows("autoscaling.maxNumReplicas", "7")
}

func TestWizardKeepsAScriptThatIsTypedAfterSigningOut(t *testing.T) {
	t.Parallel()
	server := webtest.Start(t, webtest.Options{Configure: webtest.SignInRequired})
	f := filler{Page: browser.Open(t, server.URL), t: t}
	f.Allow("status of 401")
	f.Visit("/sign-in#token=" + webtest.Token)
	f.See("Sign out")
	f.begin("Managed group")
	f.activate(element("#to-identity"), "")
	f.holds(`fetch("/sign-out", {method: "POST"}).then(() => { window.signedOut = true })`)
	f.Wait("window.signedOut")
	f.holds(`tester.fill("Start-up script", "echo kept")`)
	f.Fill("Token", webtest.Token)
	f.Click("Sign in")
	f.See("Start-up script")
	f.shows("metadata:startup-script", "echo kept")
}

func TestWizardKeepsEachValueInItsCard(t *testing.T) {
	t.Parallel()
	const first, second = "instance.metadata.items[1]", "instance.metadata.items[2]"
	server := webtest.Start(t, webtest.Options{})
	f := startWizard(t, server, false, "Web tier")
	f.activate(element("#to-identity"), "")
	identity := f.Path()
	f.metadata(1, "one", "1")
	f.metadata(2, "user-data", "2")
	f.holds(`(tester.fill("Start-up script", ""), %s.focus())`, element(control(first+".value")))
	f.rest()
	f.typeInto(first+".value", "0")
	f.next("Scale and health")
	f.Visit(identity)
	f.shows(first+".value", "10")
	f.shows(second+".value", "2")

	if other := server.Post(identity, url.Values{"do": {"remove:" + first}}); other.Status != http.StatusOK {
		t.Fatalf("the other tab got status %d", other.Status)
	}
	f.set(first+".value", "too late")
	f.See("could not be placed", "too late")
	f.shows(second+".value", "2")
	f.InspectVariant("wizard-left-out")
}

func TestPagesSayWhatAnEditStandsOn(t *testing.T) {
	slow(t)
	t.Parallel()
	server := webtest.Start(t, webtest.Options{})
	stateful := []string{"location", "us-central1", "group.statefulPolicy.preservedState.internalIPs.nic0.autoDelete", "NEVER"}
	id := server.Apply(webtest.Plan("api", "app-v1", stateful...)).PlanID
	document := webtest.Plan("api", "app-v2", stateful...)
	server.Save(document)
	f := filler{Page: browser.Open(t, server.URL), t: t}
	edit := func() {
		f.Visit("/plans/" + id)
		f.Click("Edit")
	}
	edit()
	f.activate(element("#to-scale"), "")
	f.set("group.distributionPolicy.zones", "us-central1-a")
	f.See("zones cannot change")
	f.Inspect("wizard-impossible")
	edit()
	f.See("unfinished draft", "starts from revision 2")
	f.Inspect("wizard-resumed")
	f.Click("Start again from revision 1")
	f.Click("Save plan")
	f.holds("history.back()")
	f.See("has become the plan api")
	f.Inspect("wizard-submitted")

	f.Visit("/plans/" + id + "/edit")
	f.Fill("text", strings.Replace(document, "us-central1", "us-east1", 1))
	f.Click("Save and review")
	f.See("This would be a second plan")
	f.Inspect("editor-question")
}
