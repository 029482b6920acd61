package e2e

import (
	"testing"

	"drover/e2e/browser"
	"drover/web/webtest"
)

func TestSignInByFormAndByLink(t *testing.T) {
	t.Parallel()
	s := webtest.Start(t, webtest.Options{Configure: webtest.SignInRequired})
	page := browser.Open(t, s.URL)

	page.Visit("/jobs")
	page.InspectVariant("sign-in")
	page.Fill("Token", "a guess")
	page.Click("Sign in")
	page.See("That is not this server's token")
	page.Inspect("sign-in-refused")
	page.Fill("Token", webtest.Token)
	page.Click("Sign in")
	page.See("No jobs yet")
	if cookies := browser.Eval[string](page, "document.cookie"); cookies != "" {
		t.Errorf("a script can read the cookies %q", cookies)
	}

	page.Click("Sign out")
	page.Visit("/plans")
	page.See("Enter the token")

	page.Visit("/sign-in?next=/plans&from=terminal#token=" + webtest.Token)
	page.See("No plans yet")
	if address := browser.Eval[string](page, "location.href"); address != s.URL+"/plans" {
		t.Errorf("the address bar shows %s", address)
	}

	// Pasted into the sign-in page, the link changes only what follows the "#".
	page.Click("Sign out")
	browser.Eval[string](page, `location.href = "/sign-in#token=`+webtest.Token+`"`)
	page.See("Sign out")
}
