package e2e

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"drover/e2e/browser"
	"drover/internal/access"
	"drover/internal/sandbox"
	"drover/web/webtest"
)

// signInAs goes from the sign-in page through the provider's.
func signInAs(page *browser.Page, email string) {
	page.Click("Continue with")
	page.Fill("Email", email)
	page.Click("Go on")
}

func TestOnlyATrueAnswerOfTheProviderSignsIn(t *testing.T) {
	t.Parallel()
	provider := webtest.StartProvider(t)
	s := webtest.Start(t, webtest.Options{Configure: provider.Configure})
	s.Grant("example.com", sandbox.Project, access.Viewer)
	page := browser.Open(t, s.URL)
	page.Allow("status of 403")
	page.Allow("status of 502")

	page.Visit("/jobs")
	page.InspectVariant("sign-in-provider")
	const untrusted = "that it can trust"
	for _, refused := range []struct {
		wrong  string
		tamper func(*webtest.Answer)
		says   string
	}{
		{"state", func(a *webtest.Answer) { a.State = "another" }, "not started in this browser"},
		{"nonce", func(a *webtest.Answer) { a.Nonce = "another" }, untrusted},
		{"audience", func(a *webtest.Answer) { a.Audience = "another" }, untrusted},
		{"issuer", func(a *webtest.Answer) { a.Issuer += "/another" }, untrusted},
		{"key", func(a *webtest.Answer) { a.Key = webtest.NewKey() }, untrusted},
		{"expiry", func(a *webtest.Answer) { a.Expiry = 1 }, untrusted},
		{"verification", func(a *webtest.Answer) { a.Verified = false }, "that it has verified"},
		{"domain", func(a *webtest.Answer) { a.Email = "someone@example.com.example.org" }, "someone@example.com.example.org"},
	} {
		provider.Tamper(refused.tamper)
		signInAs(page, "someone@example.com")
		page.See("You were not signed in", refused.says)
		if refused.wrong == "domain" {
			page.InspectVariant("sign-in-provider-refused")
		}
		if page.Visit("/jobs"); !page.Shows("Continue with") {
			t.Fatalf("a wrong %s signed somebody in", refused.wrong)
		}
	}

	provider.Tamper(nil)
	for next, want := range map[string]string{"/jobs": "/jobs", provider.URL + "/authorize": "/", provider.URL[len("http:"):] + "/authorize": "/"} {
		page.Visit("/sign-in/start?next=" + url.QueryEscape(next))
		page.Fill("Email", "someone@example.com")
		page.Click("Go on")
		page.See("Sign out")
		if got := browser.Eval[string](page, "location.href"); got != s.URL+want {
			t.Errorf("with the return address %s, the browser ended at %s", next, got)
		}
		page.Click("Sign out")
	}
}

func TestAnAdminSetsUpATeamWhoseChangesNeedTwo(t *testing.T) {
	t.Parallel()
	provider := webtest.StartProvider(t)
	s := webtest.Start(t, webtest.Options{Configure: provider.Configure})
	planID := s.Save(webtest.Plan("web", "app-v1"))
	slack := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer slack.Close()
	page := browser.Open(t, s.URL)

	page.Visit("/sign-in#token=" + webtest.Token)
	page.Click("Admin")
	page.InspectVariant("admin-people-empty")
	page.Fill("Email address or domain", "not an address")
	page.Click("Give the role")
	page.InspectVariant("admin-people-refused")
	page.Fill("Email address or domain", "example.com")
	page.Click("Operator")
	page.Click("Give the role")
	page.See("Everyone at example.com")
	page.Inspect("admin-people")

	page.Click("API tokens")
	page.Fill("Name", "deploy")
	page.Click("Make the token")
	page.See("Copy the token deploy now")
	page.Inspect("admin-tokens")
	page.Click("Revoke deploy")
	page.InspectVariant("admin-revoke")
	page.Click("Revoke the token")
	page.See("No tokens yet")

	page.Click("Policies")
	page.Click("Require a second person")
	page.Click("Save the policy")
	page.See("The policy is saved")
	page.Inspect("admin-policies")

	page.Click("Webhooks")
	page.Fill("Address", slack.URL+"/secret-part")
	page.Click("Save and send a test")
	page.See(slack.URL)
	page.Inspect("admin-webhooks")
	if page.Shows("secret-part") {
		t.Error("the webhook's address is shown again")
	}
	page.Click("Change")
	page.Click("A job succeeds")
	page.Click("Save and send a test")
	page.See("Trouble, recoveries, failed jobs, approvals")
	page.InspectVariant("admin-webhooks-chosen")
	page.Click("Sign out")

	page.Visit("/rollouts/new?plan=" + planID)
	signInAs(page, "first@example.com")
	page.See("This will wait for approval")
	page.InspectVariant("rollout-guarded")
	page.Click("Create group")
	page.See("Waiting for a second person")
	page.InspectVariant("approval-own")
	page.Click("Sign out")

	signInAs(page, "second@example.com")
	page.Click("Approvals")
	page.Inspect("approvals")
	page.Click("Create group")
	page.Inspect("approval")
	page.Click("Approve and start")
	page.See("first@example.com", "VMs running and healthy: 2 of 2")

	// The owner's link works in a browser that is signed in as somebody else.
	page.Allow("status of 403")
	page.Visit("/sign-in?next=/admin/audit#token=" + webtest.Token)
	page.See("Export as JSON lines")
	page.Inspect("admin-audit")
	page.Fill("Who", "second@example.com")
	page.Click("Filter")
	page.See("Approved")
	if page.Shows("Started") {
		t.Error("the filter lets through what somebody else did")
	}
}
