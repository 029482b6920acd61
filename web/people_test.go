package web_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"drover/handlers/api"
	"drover/internal/access"
	"drover/internal/sandbox"
	"drover/web"
	"drover/web/webtest"
)

func want(t *testing.T, got webtest.Response, status int, texts ...string) {
	t.Helper()
	if got.Status != status {
		t.Fatalf("status %d, not %d: %.600s", got.Status, status, got.Body)
	}
	for _, text := range texts {
		if !strings.Contains(got.Body, text) {
			t.Fatalf("no %q in %.1500s", text, got.Body)
		}
	}
}

func decoded[T any](t *testing.T, got webtest.Response) (value T) {
	t.Helper()
	want(t, got, http.StatusOK)
	check(t, json.Unmarshal([]byte(got.Body), &value))
	return value
}

// copyOf returns a visitor who has got hold of another's cookies.
func copyOf(t *testing.T, s *webtest.Server, v *webtest.Visitor) *webtest.Visitor {
	address, err := url.Parse(s.URL)
	check(t, err)
	twin := s.Stranger()
	twin.Client.Jar.SetCookies(address, v.Client.Jar.Cookies(address))
	return twin
}

func TestSessionOutlivesARestartAndEndsAtSignOut(t *testing.T) {
	t.Parallel()
	s, _ := startTeam(t)
	s.Grant("Example.com", sandbox.Project, access.Viewer)
	person := s.SignIn("Someone@Example.com")
	twin := copyOf(t, s, person)
	s.Restart()
	want(t, twin.Get("/api/v1/me"), http.StatusOK, `"name":"someone@example.com"`, `"demo-project":"viewer"`)
	want(t, person.Post("/sign-out", ""), http.StatusSeeOther)
	want(t, twin.Get("/api/v1/me"), http.StatusUnauthorized)
}

func TestRemovingAPersonEndsTheirSessionsStreamsAndTokens(t *testing.T) {
	t.Parallel()
	s, _ := startTeam(t)
	leaver := member(s, "leaver", sandbox.Project, access.Admin)
	token := s.Bearer(decoded[api.Token](t, leaver.Post("/api/v1/tokens", `{"name": "theirs", "project": "demo-project", "role": "admin"}`)).Secret)
	stream := leaver.Open(http.MethodGet, "/jobs/stream", "")
	defer stream.Body.Close()

	s.Grant("leaver@example.com", sandbox.Project, access.Viewer)
	want(t, token.Get("/api/v1/me"), http.StatusOK, `"demo-project":"viewer"`)
	check(t, s.Team.RemoveGrant(t.Context(), access.Owner, "leaver@example.com", sandbox.Project))
	_, err := io.Copy(io.Discard, stream.Body)
	check(t, err)

	s.Grant("leaver@example.com", sandbox.Project, access.Admin)
	want(t, leaver.Get("/api/v1/me"), http.StatusUnauthorized)
	want(t, token.Get("/api/v1/me"), http.StatusUnauthorized)
}

func TestCallbackWorksOnceAndOnlyInItsOwnBrowser(t *testing.T) {
	t.Parallel()
	s, _ := startTeam(t)
	s.Grant("someone@example.com", sandbox.Project, access.Viewer)
	person, other := s.Stranger(), s.Stranger()
	callback := person.Callback("someone@example.com")
	want(t, other.Get(callback), http.StatusForbidden, "not started in this browser")

	// Another browser's own attempt has the right state, but not the verifier that goes with this code.
	theirs, err := url.Parse(other.Callback("someone@example.com"))
	check(t, err)
	stolen, err := url.Parse(s.Stranger().Callback("someone@example.com"))
	check(t, err)
	want(t, other.Get("/sign-in/callback?code="+stolen.Query().Get("code")+"&state="+theirs.Query().Get("state")), http.StatusBadGateway)

	replayer := copyOf(t, s, person)
	want(t, person.Get(callback), http.StatusSeeOther)
	want(t, replayer.Get(callback), http.StatusBadGateway)
	for _, refused := range []*webtest.Visitor{other, replayer} {
		want(t, refused.Get("/api/v1/me"), http.StatusUnauthorized)
	}
}

func TestOwnerGetsInWhileTheProviderIsDown(t *testing.T) {
	t.Parallel()
	provider := webtest.StartProvider(t)
	s := webtest.Start(t, webtest.Options{Configure: func(config *web.Config) {
		provider.Configure(config)
		config.OpenID.Issuer += "/nothing-here"
	}})
	owner := s.Stranger()
	want(t, owner.Get("/sign-in/start"), http.StatusBadGateway, "You were not signed in")
	want(t, owner.Post("/sign-in", "token="+webtest.Token), http.StatusSeeOther)
	want(t, owner.Get("/api/v1/me"), http.StatusOK, `"name":"owner"`)
}

func TestViewersDownloadCannotOverwriteASecret(t *testing.T) {
	t.Parallel()
	s, _ := startTeam(t)
	id := s.Save(withSecret("app-v1", ""))
	download := member(s, "viewer", sandbox.Project, access.Viewer).Get("/plans/" + id + "/download")
	want(t, download, http.StatusOK, "password", "(hidden ")
	want(t, s.Bearer(webtest.Token).Post("/api/v1/apply", download.Body), http.StatusUnprocessableEntity, `"rule":"server.hidden"`)
}

func TestPlansAttachOnlyListedServiceAccounts(t *testing.T) {
	t.Parallel()
	s, _ := startTeam(t)
	owner := s.Bearer(webtest.Token)
	attaching := func(email string, edits ...string) string {
		return webtest.Plan("web", "app-v1", append(edits, "instance.serviceAccounts", "[{email: "+email+", scopes: [cloud-platform]}]")...)
	}
	const listed, unlisted = "app-web@demo-project.iam.gserviceaccount.com", "root@demo-project.iam.gserviceaccount.com"
	s.Apply(attaching(unlisted, "name", "powerful"))
	templates, err := s.Service.Templates(t.Context(), access.Owner, sandbox.Project)
	check(t, err)
	want(t, owner.Post("/api/v1/policies/demo-project", `{"limitAccounts": true, "accounts": [" App-*@demo-project.iam.gserviceaccount.com"]}`), http.StatusOK)

	for name, document := range map[string]string{
		"an unlisted account":  attaching(unlisted),
		"the rule ignored":     attaching(unlisted, "ignore", "[server.account]"),
		"the default account":  attaching("default"),
		"an account it makes":  webtest.Plan("web", "app-v1", "serviceAccount.accountId", "something-else"),
		"an existing template": webtest.Plan("web", "app-v1", "instance", "", "group.instanceTemplate", templates[0].GetSelfLink()),
		"a pool with none":     "{version: 1, kind: nodepool, name: pool, project: demo-project, location: us-central1-a, cluster: demo, nodePool: {initialNodeCount: 1}}",
	} {
		t.Run(name, func(t *testing.T) {
			want(t, owner.Post("/api/v1/check", document), http.StatusOK, `"rule":"server.account","severity":"error"`)
			want(t, owner.Post("/api/v1/plans", document), http.StatusUnprocessableEntity, `"rule":"server.account"`)
			want(t, owner.Post("/api/v1/apply", document), http.StatusUnprocessableEntity, `"rule":"server.account"`)
		})
	}
	s.Apply(attaching(listed))
	s.Save(webtest.Plan("plain", "app-v1"))
}

func TestPlanCannotReachIntoAProjectWithoutARole(t *testing.T) {
	t.Parallel()
	s, _ := startTeam(t)
	person := member(s, "operator", sandbox.Project, access.Operator)
	image := webtest.Plan("web", "app-v1", "instance.disks[0].initializeParams.sourceImage", "projects/other-project/global/images/theirs")
	snapshot := webtest.Plan("web", "app-v1", "instance.disks[1].initializeParams.sourceSnapshot", "projects/other-project/global/snapshots/data")
	want(t, person.Post("/api/v1/apply", image), http.StatusUnprocessableEntity, "need the viewer role there")
	s.Grant("operator@example.com", otherProject, access.Viewer)
	if got := person.Post("/api/v1/check", image); strings.Contains(got.Body, "server.role") {
		t.Errorf("a viewer there may not use its image: %s", got.Body)
	}
	want(t, person.Post("/api/v1/apply", snapshot), http.StatusUnprocessableEntity, "need the operator role there")
}

func TestReadOnlyServerPreviewsAndChangesNothing(t *testing.T) {
	t.Parallel()
	var config *web.Config
	s := webtest.Start(t, webtest.Options{Configure: func(c *web.Config) { config = c }})
	done := s.Apply(webtest.Plan("web", "app-v1"))
	config.ReadOnly = true
	s.Restart()
	owner, changed := s.Bearer(webtest.Token), webtest.Plan("web", "app-v2")

	want(t, owner.Get("/groups/demo-project/us-central1-a/web"), http.StatusOK, "This server is read-only")
	want(t, owner.Post("/api/v1/preview", changed), http.StatusOK, `"impact"`)
	want(t, owner.Post("/api/v1/plans", changed), http.StatusOK)
	for path, body := range map[string]string{
		"/apply": changed, "/plans/" + done.PlanID + "/destroy": "", "/jobs/" + done.ID + "/cancel": "",
		"/groups/demo-project/us-central1-a/web/actions": resize,
	} {
		want(t, owner.Post("/api/v1"+path, body), http.StatusForbidden, "read-only")
	}
	if jobs := decoded[[]api.Job](t, owner.Get("/api/v1/jobs")); len(jobs) != 1 {
		t.Errorf("there are %d jobs", len(jobs))
	}
}
