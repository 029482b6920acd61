package web_test

import (
	"cmp"
	"errors"
	"html"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-chi/chi/v5"
	"golang.org/x/sync/errgroup"

	"drover/db"
	"drover/handlers/wizard/steps"
	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/sandbox"
	"drover/provision"
	"drover/provision/request"
	"drover/provision/team"
	"drover/views"
	"drover/web"
	"drover/web/webtest"
)

const (
	otherProject = "other-project"
	// walked names a group and its plan. Every metadata value of it holds the secret.
	walked = "payroll"
	secret = "hunter2"
	// consoleWord is on the serial console of a VM that fails to boot.
	consoleWord = "fatal"
)

func withSecret(image, value string, edits ...string) string {
	return webtest.Plan(walked, image, append(edits, "instance.metadata.items", `[{key: password, value: `+secret+value+`}]`,
		"group.allInstancesConfig.properties.metadata.token", secret)...)
}

func parsed(t *testing.T, document string) *plan.Plan {
	t.Helper()
	stated, findings := plan.Parse([]byte(document))
	if findings.HasErrors() {
		t.Fatal(findings)
	}
	return stated
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startTeam starts a server of two projects, at which people sign in.
func startTeam(t *testing.T) (*webtest.Server, *webtest.Provider) {
	provider := webtest.StartProvider(t)
	return webtest.Start(t, webtest.Options{Configure: func(config *web.Config) {
		provider.Configure(config)
		config.Projects = append(config.Projects, otherProject)
	}}), provider
}

// member lists somebody and signs them in.
func member(s *webtest.Server, name, project string, role access.Role) *webtest.Visitor {
	s.Grant(name+"@example.com", project, role)
	return s.SignIn(name + "@example.com")
}

// site is a server with one of everything that a route can name.
type site struct {
	*webtest.Server
	words *strings.Replacer
	// ids go by the word before {id} in a route.
	ids map[string]string
}

func newSite(t *testing.T) site {
	s, _ := startTeam(t)
	ctx := t.Context()
	first := s.Apply(withSecret("app-v1", "-old"))
	failed := s.Await(s.Begin(withSecret("app-broken", "-new", "rollout.deadline", "1s")).ID, job.RolledBack)
	if !strings.Contains(failed.Rollout().Failure.Serial, consoleWord) {
		t.Fatalf("the failed rollout saved the console %q", failed.Rollout().Failure.Serial)
	}
	check(t, s.Cloud.Do(http.MethodPatch, "zones/us-central1-a/instanceGroupManagers/"+walked,
		`{"allInstancesConfig": {"properties": {"metadata": {"token": "`+secret+`-drifted"}}}}`))
	s.Fleet.Changed(first.Key.Group())
	managed, err := s.Service.Drift(ctx, access.Owner, first.Key.Group())
	if err != nil || len(managed.Drift) != 1 {
		t.Fatalf("drift %v: %v", managed.Drift, err)
	}
	draft := &db.Draft{Plan: parsed(t, withSecret("app-v2", "-draft")), PlanID: first.PlanID, Base: 2}
	err = s.Service.AddDraft(ctx, access.Owner, draft)
	check(t, err)

	// The VM's metadata drifts, and its console holds consoleWord.
	hidden := `[{key: password, value: ` + secret + `}]`
	s.Apply(webtest.VM(walked, "app-broken", "instance.metadata.items", hidden))
	s.Apply(webtest.Pool(walked, "nodePool.config.metadata.password", secret))
	shape, err := s.Service.Lineage(ctx, access.Owner, s.Apply(webtest.VM(walked, "app-v1", "kind", "template", "instance.metadata.items", hidden)).PlanID)
	check(t, err)
	vm, err := s.Client.Instance(ctx, first.Key.VM())
	check(t, err)
	check(t, s.Cloud.Do(http.MethodPost, "zones/us-central1-a/instances/"+walked+"/setMetadata",
		`{"fingerprint": "`+vm.GetMetadata().GetFingerprint()+`", "items": [{"key": "password", "value": "`+secret+`-drifted"}]}`))

	// With approval on, what the walk is allowed to post starts no job.
	s.SetPolicy(sandbox.Project, access.Policy{Approval: true})
	later := parsed(t, withSecret("app-v1", "-asked"))
	later.Name += "-2"
	_, err = s.Service.Submit(ctx, access.Owner, request.Apply{Change: request.Change{Plan: later}}, request.Consent{})
	awaiting, ok := errors.AsType[*provision.Awaiting](err)
	if !ok {
		t.Fatalf("no request was filed: %v", err)
	}
	campaign, _ := plan.ParseCampaign([]byte(`{name: ` + walked + `, image: debian-12, stages: [{name: all, select: {names: ["*"]}}]}`))
	check(t, s.Store.Write(ctx, func(tx *db.Tx) error {
		return tx.SaveCampaign(ctx, &db.Campaign{Document: campaign, Projects: []string{sandbox.Project}})
	}))
	freeze, err := s.Team.Freeze(ctx, access.Owner, team.FreezeRequest{Project: sandbox.Project, From: "2999-01-01", Until: "2999-01-02", Reason: walked})
	check(t, err)
	s.NewToken(walked, sandbox.Project, access.Viewer)
	tokens, err := s.Team.Tokens(ctx, access.Owner)
	check(t, err)
	webhook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(webhook.Close)

	return site{Server: s,
		ids: map[string]string{"plans": first.PlanID, "jobs": failed.ID, "drafts": draft.ID, "approvals": awaiting.Approval.ID, "tokens": tokens[0].ID,
			"freezes": freeze.ID},
		words: strings.NewReplacer(template, views.LiveURL(shape.Current), "{cluster}", "demo",
			"{project}", sandbox.Project, "{location}", first.Key.Location, "{name}", walked, "{plan}", first.PlanID,
			"{vm}", s.Fleet.GroupStatus(ctx, first.Key.Group()).Group.VMs[0].Link.Name, "{revision}", "2", "{step}", steps.First, "{command}", "pause",
			"{drift}", managed.Drift[0].Field, "{webhook}", webhook.URL, "/*", "/drover.css"),
	}
}

func (s site) send(v *webtest.Visitor, route string) webtest.Response {
	method, path, _ := strings.Cut(route, " ")
	for noun, id := range s.ids {
		path = strings.Replace(path, noun+"/{id}", noun+"/"+id, 1)
	}
	return v.Send(method, s.words.Replace(path+"?"+rules[route].query), s.words.Replace(rules[route].body))
}

// routes lists the router's routes, reads first and what deletes the walk's things last.
func (s site) routes(t *testing.T) (routes []string) {
	check(t, chi.Walk(s.Handler.(chi.Routes), func(method, route string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		routes = append(routes, method+" "+route)
		return nil
	}))
	for _, route := range routes {
		if _, ok := rules[route]; !ok {
			t.Errorf("%s has no rule: add a line to rules_test.go", route)
		}
	}
	for route := range maps.Keys(rules) {
		if !slices.Contains(routes, route) {
			t.Errorf("%s has a rule and is no route", route)
		}
	}
	last := func(route string) int {
		return slices.IndexFunc([]string{"/reject", "/bypass", "/approve", "/delete", "/release"}, func(end string) bool { return strings.HasSuffix(route, end) })
	}
	slices.SortFunc(routes, func(a, b string) int { return cmp.Or(cmp.Compare(a[0], b[0]), last(a)-last(b), cmp.Compare(a, b)) })
	return slices.DeleteFunc(routes, func(route string) bool { return rules[route].rule == public })
}

// walker is somebody who tries every route.
type walker struct {
	name    string
	visitor *webtest.Visitor
	passes  []rule
	// blind lists what no answer to them may hold.
	blind []string
}

func TestEveryRouteKeepsItsRule(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	routes := s.routes(t)
	operates := []rule{signedIn, viewer, operator, anyOperator}
	walkers := []walker{
		{"another project's admin", member(s.Server, "outsider", otherProject, access.Admin), []rule{signedIn, anyOperator, anyAdmin}, []string{secret, walked}},
		{"a viewer", member(s.Server, "viewer", sandbox.Project, access.Viewer), []rule{signedIn, viewer}, []string{secret, consoleWord}},
		{"a viewer's token", s.Bearer(s.NewToken("reader", access.Everywhere, access.Viewer)), []rule{signedIn, viewer, serverViewer}, []string{secret, consoleWord}},
		{"an operator", member(s.Server, "operator", sandbox.Project, access.Operator), operates, nil},
		{"an admin", member(s.Server, "admin", sandbox.Project, access.Admin), append(operates, admin, anyAdmin), nil},
		{"the server's admin", member(s.Server, "root", access.Everywhere, access.Admin), append(operates, admin, anyAdmin, serverViewer, serverAdmin), nil},
	}
	// Refusals go first, while everything that they name still exists.
	s.walkRefused(t, routes, walkers)
	s.walkAllowed(t, routes, walkers)
}

// walkRefused sends every request that a rule forbids. None may change anything.
func (s site) walkRefused(t *testing.T, routes []string, walkers []walker) {
	nobody, crossSite := s.Stranger(), s.SignIn("root@example.com")
	crossSite.Header.Set("Origin", "https://elsewhere.example")
	crossSite.Header.Set("Sec-Fetch-Site", "cross-site")

	before := s.changes(t)
	for _, route := range routes {
		if got := s.send(nobody, route); got.Status != http.StatusUnauthorized && !strings.HasPrefix(got.Path, "/sign-in") {
			t.Errorf("%s as nobody: %d", route, got.Status)
		}
		if got := s.send(crossSite, route); strings.HasPrefix(route, "POST") && (got.Status != http.StatusForbidden || !strings.Contains(got.Body, "own pages")) {
			t.Errorf("%s from another site: %d", route, got.Status)
		}
		for _, w := range walkers {
			if !slices.Contains(w.passes, rules[route].rule) {
				if got := w.try(t, s, route); got.Status != http.StatusForbidden {
					t.Errorf("%s as %s: %d, not 403", route, w.name, got.Status)
				}
			}
		}
	}
	if after := s.changes(t); after != before {
		t.Errorf("refused requests added %d lines to the audit log", after-before)
	}
}

// batchOf is the same for routes that can be tried at once: the reads, and the forms that file a request about the group.
// A preview waits up to half a second for a fresh reading, which all who ask meanwhile share.
func batchOf(route string) string {
	switch {
	case strings.HasPrefix(route, "GET"):
		return "reads"
	case strings.HasPrefix(route, "POST "+group) && !strings.HasSuffix(route, "/release"):
		return "the group's forms"
	default:
		return route
	}
}

// walkAllowed sends every request that a rule allows, and notes where the secret shows.
func (s site) walkAllowed(t *testing.T, routes []string, walkers []walker) {
	var secretsShown sync.Map
	var batch errgroup.Group
	batch.SetLimit(32)
	for i, route := range routes {
		for _, w := range walkers {
			if slices.Contains(w.passes, rules[route].rule) {
				batch.Go(func() error {
					if strings.Contains(w.tryAllowed(t, s, route), secret) {
						secretsShown.Store(route, true)
					}
					return nil
				})
			}
		}
		if i == len(routes)-1 || batchOf(routes[i+1]) != batchOf(route) {
			check(t, batch.Wait())
		}
	}
	for _, route := range []string{"GET /plans/{id}/download", "GET /plans/{id}/revisions/{revision}", "GET " + group + "/drift", "GET " + single + "/drift", "GET /approvals/{id}"} {
		if _, shown := secretsShown.Load(route); !shown {
			t.Errorf("%s showed the secret to nobody, so hiding it proves nothing", route)
		}
	}
	for _, route := range []string{"GET /api/v1/audit", "GET /api/v1/jobs/{id}/events", "GET /api/v1/approvals"} {
		if _, shown := secretsShown.Load(route); shown {
			t.Errorf("%s holds the secret", route)
		}
	}
}

// changes counts the lines of the audit log, less those about refusals.
func (s site) changes(t *testing.T) int {
	entries, err := s.Team.AuditLog(t.Context(), access.Owner, db.AuditFilter{Limit: 10_000})
	check(t, err)
	return len(slices.DeleteFunc(entries, func(e access.Entry) bool { return e.Outcome == access.Refused }))
}

func (w walker) try(t *testing.T, s site, route string) webtest.Response {
	got := s.send(w.visitor, route)
	for _, word := range w.blind {
		if at := strings.Index(got.Body+got.Path, word); at >= 0 {
			t.Errorf("%s shows %s %q: %.200s", route, w.name, word, (got.Body + got.Path)[max(at-100, 0):])
		}
	}
	return got
}

// tryAllowed sends a request that the walker may make, and returns the answer's body.
func (w walker) tryAllowed(t *testing.T, s site, route string) string {
	got, read := w.try(t, s, route), strings.HasPrefix(route, "GET")
	if got.Status == http.StatusUnauthorized || got.Status == http.StatusForbidden || got.Status == http.StatusInternalServerError ||
		read && got.Status/100 == 4 && !strings.Contains(got.Body, otherProject) { // which the sandbox does not have
		t.Errorf("%s as %s: %d %.300s", route, w.name, got.Status, got.Body)
	}
	if read {
		w.followLinks(t, s, route, got.Body)
		wantFormsToActOnce(t, route, got.Body)
	}
	return got.Body
}

var leadsTo = regexp.MustCompile(`<(?:a [^>]*href|form (?:[^>]*method="(post)")?[^>]*action|button [^>]*formaction)="(/[^"?#]*)`)

// followLinks fails for a link or a button that would lead the walker to a refusal.
func (w walker) followLinks(t *testing.T, s site, route, page string) {
	for _, link := range leadsTo.FindAllStringSubmatch(page, -1) {
		method := strings.ToUpper(cmp.Or(link[1], http.MethodGet))
		target := method + " " + s.Handler.(chi.Routes).Find(chi.NewRouteContext(), method, html.UnescapeString(link[2]))
		// Their own project's pages and forms are theirs to use.
		theirs := w.name == "another project's admin" && !strings.Contains(link[2], sandbox.Project)
		if rule := rules[target].rule; rule != public && !slices.Contains(w.passes, rule) && !theirs {
			t.Errorf("%s offers %s the way to %s", route, w.name, target)
		}
	}
}

var postingForm = regexp.MustCompile(`(?s)<form [^>]*method="post".*?</form>`)

// wantFormsToActOnce fails for a form that lacks views.Once. One that htmx sends saves a draft, which may be done twice.
func wantFormsToActOnce(t *testing.T, route, page string) {
	for _, form := range postingForm.FindAllString(page, -1) {
		if !strings.Contains(form, `name="`+views.OnceField+`"`) && !strings.Contains(form, "hx-post") {
			t.Errorf("%s has a form that would act twice: %.200s", route, form)
		}
	}
}
