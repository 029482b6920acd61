package web_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"drover/handlers/api"
	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/sandbox"
	"drover/provision/team"
	"drover/web/webtest"
)

const webGroup = "/api/v1/groups/demo-project/us-central1-a/web"

// pair is a project that needs approval, with a group, and two of its operators.
type pair struct {
	*webtest.Server
	t             *testing.T
	planID        string
	asker, second *webtest.Visitor
}

func newPair(t *testing.T) pair {
	s, _ := startTeam(t)
	p := pair{Server: s, t: t, planID: s.Apply(webtest.Plan("web", "app-v1")).PlanID,
		asker: member(s, "asker", sandbox.Project, access.Operator), second: member(s, "second", sandbox.Project, access.Operator)}
	s.SetPolicy(sandbox.Project, access.Policy{Approval: true})
	return p
}

// ask posts a change that must wait, and returns the path of its request.
func (p pair) ask(v *webtest.Visitor, path, body string) string {
	p.t.Helper()
	got := v.Post(path, body)
	want(p.t, got, http.StatusConflict, `"code":"awaiting-approval"`)
	var failure api.Failure
	check(p.t, json.Unmarshal([]byte(got.Body), &failure))
	return "/api/v1/approvals/" + failure.Error.ApprovalID
}

func (p pair) approve(request string, ends job.State) *job.Job {
	p.t.Helper()
	return p.Await(decoded[api.Approval](p.t, p.second.Post(request+"/approve", "")).JobIDs[0], ends)
}

func (p pair) wantJobs(count int) {
	p.t.Helper()
	if jobs := decoded[[]api.Job](p.t, p.asker.Get("/api/v1/jobs")); len(jobs) != count {
		p.t.Fatalf("there are %d jobs, not %d", len(jobs), count)
	}
}

// audit returns the lines of the export that match a query, oldest first, each as its actor, action and outcome.
func (p pair) audit(query string) (lines []string, entries []api.AuditEntry) {
	p.t.Helper()
	for line := range strings.Lines(p.Get("/api/v1/audit?" + query).Body) {
		var e api.AuditEntry
		check(p.t, json.Unmarshal([]byte(line), &e))
		lines, entries = append(lines, strings.TrimSuffix(e.Actor, "@example.com")+" "+e.Action+" "+e.Outcome), append(entries, e)
	}
	slices.Reverse(lines)
	slices.Reverse(entries)
	return lines, entries
}

// listen starts a webhook, and returns its address and the texts that it is sent.
func listen(t *testing.T) (address string, heard <-chan string) {
	texts := make(chan string, 10)
	slack := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var message struct{ Text string }
		_ = json.NewDecoder(r.Body).Decode(&message) // which leaves it empty, and fails the test
		texts <- message.Text
	}))
	t.Cleanup(slack.Close)
	return slack.URL, texts
}

func TestApprovalStartsTheChangeOnceAndIsAuditedAndAnnounced(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	address, heard := listen(t)
	if _, err := p.Team.SetWebhook(t.Context(), access.Owner, team.WebhookRequest{Project: access.Everywhere, URL: address}); err != nil {
		t.Fatal(err)
	}

	change := webtest.Plan("web", "app-v2", "instance.metadata.items", "[{key: password, value: "+secret+"}]")
	request := p.ask(p.asker, "/api/v1/apply", change)
	if again := p.ask(p.asker, "/api/v1/apply", change); again != request {
		t.Errorf("asking twice filed two requests")
	}
	want(t, p.asker.Post(request+"/approve", ""), http.StatusForbidden, "needs a second person")
	want(t, p.Bearer(p.NewToken("robot", sandbox.Project, access.Admin)).Post(request+"/approve", ""), http.StatusForbidden, "not a token")
	p.wantJobs(1)

	done := p.approve(request, job.Succeeded)
	want(t, p.second.Post(request+"/approve", ""), http.StatusConflict, "approved this request already")
	p.wantJobs(2)
	want(t, p.asker.Get("/api/v1/jobs/"+done.ID+"/events"), http.StatusOK, "asked for by asker@example.com", "Approved by second@example.com")

	lines, entries := p.audit("name=web")
	if expected := []string{"owner save done", "owner apply started", "owner apply succeeded", "asker approval pending", "second approval approved",
		"asker save done", "asker apply started", "asker apply succeeded"}; !slices.Equal(lines, expected) {
		t.Fatalf("the audit log has %q", lines)
	}
	if last := entries[len(entries)-1]; last.Revision != 2 || last.JobID != done.ID || last.Project != sandbox.Project || last.Time.IsZero() {
		t.Errorf("the last line is %+v", last)
	}
	if lines, _ := p.audit("action=request&actor=Asker@example.com"); !slices.Equal(lines, []string{"asker request refused"}) {
		t.Errorf("the refusals are %q", lines)
	}
	if lines, _ := p.audit("until=2000-01-01"); lines != nil {
		t.Errorf("before 2000 there was %q", lines)
	}
	for _, word := range []string{"will announce", "awaits approval", "succeeded"} {
		if text := <-heard; !strings.Contains(text, word) || strings.Contains(text, secret) {
			t.Errorf("the webhook heard %q, not of %q", text, word)
		}
	}
}

func TestRequestLapsesWithItsRevisionOrItsPreview(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.Save(webtest.Plan("web", "app-v2"))
	newest := `[{"planId": "` + p.planID + `"}]`

	request := p.ask(p.asker, "/api/v1/rollouts", newest)
	p.Save(webtest.Plan("web", "app-broken"))
	want(t, p.second.Post(request+"/approve", ""), http.StatusConflict, "has lapsed", "saved revision 3")

	request = p.ask(p.asker, "/api/v1/rollouts", newest)
	check(t, p.Cloud.Do(http.MethodPost, "zones/us-central1-a/instanceGroupManagers/web/resize?size=5", ""))
	want(t, p.second.Post(request+"/approve", ""), http.StatusConflict, "has lapsed", "has gone from 2 to 5")
	want(t, p.asker.Get(request), http.StatusOK, `"state":"lapsed"`)
	p.wantJobs(1)
}

func TestEveryKindOfChangeWaitsForApproval(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.approve(p.ask(p.asker, webGroup+"/actions", resize), job.Succeeded)
	p.approve(p.ask(p.asker, webGroup+"/actions", `{"action": "replace"}`), job.Succeeded)

	check(t, p.Cloud.Do(http.MethodPatch, "zones/us-central1-a/instanceGroupManagers/web", `{"allInstancesConfig": {"properties": {"labels": {"a": "b"}}}}`))
	field := decoded[api.Drift](t, p.asker.Get(webGroup+"/drift")).Fields[0].Field
	p.approve(p.ask(p.asker, webGroup+"/drift", `{"restore": ["`+field+`"]}`), job.Succeeded)

	check(t, p.Cloud.AddGroup(sandbox.GroupSpec{Name: "foreign", Location: "us-central1-a", Size: 1, Autohealing: true}))
	template := decoded[api.GroupDetail](t, p.asker.Get(webGroup)).Templates[0]
	adoption := p.ask(p.asker, "/api/v1/groups/demo-project/us-central1-a/foreign/adopt", `{"template": "`+template+`"}`)
	p.wantJobs(4)
	want(t, p.second.Post(adoption+"/approve", ""), http.StatusOK)
	p.wantJobs(5)
}

func TestDestroyingWaitsForApproval(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	request := p.ask(p.asker, "/api/v1/plans/"+p.planID+"/destroy", "")
	want(t, p.second.Post(request+"/reject", `{"reason": "It still serves."}`), http.StatusOK, `"state":"rejected"`, "It still serves.")
	request = p.ask(p.asker, "/api/v1/plans/"+p.planID+"/destroy", "")
	want(t, p.asker.Post(request+"/reject", "{}"), http.StatusOK, `"state":"withdrawn"`)
	want(t, p.second.Post(request+"/approve", ""), http.StatusConflict)
	p.wantJobs(1)
	p.approve(p.ask(p.asker, "/api/v1/plans/"+p.planID+"/destroy", ""), job.Succeeded)
}

func TestPausingAndRollingBackNeverWait(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	to := func(revision string) string { return `[{"planId": "` + p.planID + `", "revision": ` + revision + `}]` }
	p.approve(p.ask(p.asker, "/api/v1/apply", webtest.Plan("web", "app-v2")), job.Succeeded)
	p.approve(p.ask(p.asker, "/api/v1/apply", webtest.Plan("web", "app-v2", "instance.machineType", "e2-medium")), job.Succeeded)

	p.ask(p.asker, "/api/v1/rollouts", to("1")) // two revisions back is a change like another
	p.Await(decoded[api.Started](t, p.asker.Post("/api/v1/rollouts", to("2"))).Jobs[0].ID, job.Succeeded)
	p.ask(p.asker, "/api/v1/rollouts", to("3")) // and so is going forward again

	broken := webtest.Plan("web", "app-broken", "rollout.onFailure", "pause", "rollout.deadline", "1s")
	paused := p.approve(p.ask(p.asker, "/api/v1/apply", broken), job.Paused)
	want(t, p.asker.Post("/api/v1/jobs/"+paused.ID+"/stop", ""), http.StatusOK)
	p.Await(paused.ID, job.Stopped)
	p.approve(p.ask(p.asker, "/api/v1/apply", broken), job.Paused)
	p.Await(decoded[api.Started](t, p.asker.Post("/api/v1/rollouts", to("2"))).Jobs[0].ID, job.Succeeded)
}

func TestAdminBypassesApprovalOnlyWithAReason(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	chief := member(p.Server, "chief", sandbox.Project, access.Admin)
	token := p.Bearer(decoded[api.Token](t, chief.Post("/api/v1/tokens", `{"name": "deploy", "project": "demo-project", "role": "operator"}`)).Secret)
	request := p.ask(token, webGroup+"/actions", resize)
	want(t, chief.Post(request+"/approve", ""), http.StatusForbidden, "a token of yours")
	want(t, chief.Post(request+"/bypass", `{"reason": " "}`), http.StatusUnprocessableEntity)
	p.wantJobs(1)

	p.Await(decoded[api.Approval](t, chief.Post(request+"/bypass", `{"reason": "The shop is down."}`)).JobIDs[0], job.Succeeded)
	lines, entries := p.audit("action=approval")
	if !slices.Equal(lines, []string{"token:deploy approval pending", "chief approval bypassed"}) || !strings.Contains(entries[1].Detail, "The shop is down.") {
		t.Errorf("the audit log has %+v", entries)
	}
}

func TestAnOpenTabSaysThatThingsHaveChangedAndLetsNothingLapse(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	const resize = "zones/us-central1-a/instanceGroupManagers/web/resize?size="
	request := p.ask(p.asker, webGroup+"/actions", `{"action": "resize", "size": 3}`)
	reread := p.Request(http.MethodGet, strings.TrimPrefix(request, api.Prefix), "")
	reread.Header.Set("Drover-Reread", "true")
	check(t, p.Cloud.Do(http.MethodPost, resize+"5", ""))
	want(t, p.Do(reread), http.StatusOK, "approving starts nothing")
	want(t, p.second.Get(request), http.StatusOK, `"state":"pending"`)
}
