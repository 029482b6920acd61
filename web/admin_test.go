package web_test

import (
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"drover/handlers/api"
	"drover/internal/access"
	"drover/internal/sandbox"
	"drover/web/webtest"
)

var hiddenField = regexp.MustCompile(`<input type="hidden" name="([^"]+)" value="([^"]*)"`)

// formAt returns the first value of each of a page's hidden fields, ready for more to be appended.
func formAt(v *webtest.Visitor, path string) string {
	form := url.Values{}
	for _, field := range slices.Backward(hiddenField.FindAllStringSubmatch(v.Get(path).Body, -1)) {
		form.Set(field[1], html.UnescapeString(field[2]))
	}
	return form.Encode()
}

func TestATokenIsMadeAndRevokedOnceByTwoClicks(t *testing.T) {
	t.Parallel()
	s, _ := startTeam(t)
	chief := member(s, "chief", sandbox.Project, access.Admin)
	form := formAt(chief, "/admin/tokens") + "&name=deploy&project=demo-project&role=viewer"
	chief.Post("/admin/tokens", form)
	second := chief.Post("/admin/tokens", form)
	token := s.Bearer(regexp.MustCompile(`drover_\w+`).FindString(second.Body))
	want(t, token.Get("/api/v1/me"), http.StatusOK, "token:deploy")

	revoke := "/admin/tokens/" + decoded[[]api.Token](t, chief.Get("/api/v1/tokens"))[0].ID + "/revoke"
	want(t, chief.Get(revoke), http.StatusOK, "Revoke the token deploy?")
	want(t, token.Get("/api/v1/me"), http.StatusOK)
	form = formAt(chief, revoke)
	for range 2 {
		want(t, chief.Post(revoke, form), http.StatusSeeOther)
	}
	want(t, token.Get("/api/v1/me"), http.StatusUnauthorized)
}

func TestAnAdminListsTheRolesThatPlansMayGrant(t *testing.T) {
	t.Parallel()
	s, _ := startTeam(t)
	const address = "/admin/policies/demo-project"
	one, other := member(s, "one", sandbox.Project, access.Admin), member(s, "other", sandbox.Project, access.Admin)
	first, second := formAt(one, "/admin/policies"), formAt(other, "/admin/policies")
	want(t, one.Post(address, first+"&roles=roles/logging.*"), http.StatusUnprocessableEntity, "is not a role")
	want(t, one.Post(address, first+"&roles=roles/logging.logWriter,roles/logging.logWriter"), http.StatusSeeOther)
	want(t, other.Post(address, second+"&roles=projects/demo-project/roles/runner"), http.StatusSeeOther)
	want(t, one.Get("/api/v1/policies/demo-project"), http.StatusOK, `"roles":["roles/logging.logWriter","projects/demo-project/roles/runner"]`)
	want(t, one.Get("/api/v1/audit?action=policy"), http.StatusOK, "These roles may be granted: roles/logging.logWriter.")
}

func TestSavingAPolicyKeepsWhatAnotherAdminHasSaved(t *testing.T) {
	t.Parallel()
	s, _ := startTeam(t)
	const address = "/admin/policies/demo-project"
	s.SetPolicy(sandbox.Project, access.Policy{Accounts: []string{"old@x.com", "kept@x.com"}})
	one, other := member(s, "one", sandbox.Project, access.Admin), member(s, "other", sandbox.Project, access.Admin)
	first, second := formAt(one, "/admin/policies"), formAt(other, "/admin/policies")
	want(t, one.Post(address, first+"&approval=true&accounts=kept@x.com+one@x.com"), http.StatusSeeOther)
	want(t, other.Post(address, second+"&accounts=nonsense"), http.StatusUnprocessableEntity, `name="seen-approval" value="false"`)
	want(t, other.Post(address, second+"&limit=true&accounts=old@x.com+kept@x.com+other@x.com"), http.StatusSeeOther)
	want(t, one.Get("/api/v1/policies/demo-project"), http.StatusOK, `{"approval":true,"limitAccounts":true,"accounts":["kept@x.com","one@x.com","other@x.com"],"roles":[]}`)

	want(t, other.Post(address, formAt(other, "/admin/policies")), http.StatusSeeOther)
	want(t, one.Get("/api/v1/policies/demo-project"), http.StatusOK, `{"approval":false,"limitAccounts":false,"accounts":[],"roles":[]}`)
}

func TestAProjectsAdminCannotShutOutTheAdminOfAllProjects(t *testing.T) {
	t.Parallel()
	s, _ := startTeam(t)
	const block = "subject=root@example.com&project=demo-project&role=blocked"
	local := member(s, "local", sandbox.Project, access.Admin)
	want(t, local.Post("/admin/people", block), http.StatusSeeOther) // before they are anybody
	root := member(s, "root", access.Everywhere, access.Admin)
	want(t, root.Get("/admin/people"), http.StatusOK, "Remove root@example.com from demo-project")
	want(t, root.Get("/admin/people/remove?"+block), http.StatusOK, "Remove the block on root@example.com in demo-project?")
	want(t, root.Post("/admin/people/remove", block), http.StatusSeeOther)
	want(t, local.Post("/admin/people", block), http.StatusUnprocessableEntity, "is an admin of all projects")
	want(t, s.Get("/api/v1/audit?action=grant"), http.StatusOK, "root@example.com was blocked.")

	s.Grant("root@example.com", sandbox.Project, access.Viewer)
	want(t, local.Get("/admin/people"), http.StatusOK, "By the role of root@example.com in all projects. This one gives viewer.")
}

func TestHalfAnAddressIsNoDomain(t *testing.T) {
	t.Parallel()
	s, _ := startTeam(t)
	for subject, good := range map[string]bool{
		"carol.smith": false, "corp.internal": false, "@corp.internal": true, "Example.com": true, "example.co.uk": true,
		"example.co.za": true, "team.github.io": true, "carol.smith@corp.internal": true,
	} {
		if _, err := s.Team.Grant(t.Context(), access.Owner, access.Grant{Subject: subject, Project: sandbox.Project, Role: access.Viewer}); (err == nil) != good {
			t.Errorf("%s: %v", subject, err)
		}
	}
}

func TestTwoTabsSignInSideBySide(t *testing.T) {
	t.Parallel()
	s, _ := startTeam(t)
	s.Grant("someone@example.com", sandbox.Project, access.Viewer)
	person := s.Stranger()
	for range 30 { // abandoned
		person.Get("/sign-in/start")
	}
	first, second := person.Callback("someone@example.com"), person.Callback("someone@example.com")
	want(t, person.Get(first), http.StatusSeeOther)
	want(t, person.Get(second), http.StatusSeeOther)
	want(t, person.Get("/api/v1/me"), http.StatusOK)
	address, err := url.Parse(s.URL)
	check(t, err)
	if cookies := person.Client.Jar.Cookies(address); len(cookies) > 8 {
		t.Errorf("the browser holds %d cookies", len(cookies))
	}
}

func TestFailedSignInsAreAuditedWithinALimit(t *testing.T) {
	t.Parallel()
	s, provider := startTeam(t)
	for range 40 {
		s.Bearer("a-guess").Get("/api/v1/me")
	}
	stranger := s.Stranger()
	stranger.Post("/sign-in", "token=a-guess")
	provider.Tamper(func(a *webtest.Answer) { a.Verified = false })
	stranger.Get(stranger.Callback("claimed@example.com"))

	log := s.Get("/api/v1/audit?action=sign-in&actor=" + access.Stranger)
	want(t, log, http.StatusOK, "A wrong owner's token", "wrong, expired or revoked", "that it has verified", "claimed@example.com")
	if lines := strings.Count(log.Body, "\n"); lines > 25 || strings.Contains(log.Body, "a-guess") {
		t.Errorf("the log has %d lines:\n%s", lines, log.Body)
	}
}
