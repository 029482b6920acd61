package web_test

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"drover/db"
	"drover/handlers/api"
	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/sandbox"
	"drover/provision/team"
	"drover/views"
	"drover/web/webtest"
)

// imageLine refuses the look-ups of images while it is down.
type imageLine struct {
	next http.RoundTripper
	down atomic.Bool
}

func (l *imageLine) RoundTrip(r *http.Request) (*http.Response, error) {
	if l.down.Load() && strings.Contains(r.URL.Path, "/images/") {
		return nil, errors.New("no route")
	}
	return l.next.RoundTrip(r)
}

func pageOf(request string) string { return strings.TrimPrefix(request, api.Prefix) }

func TestARequestOutlastsAFailedLookUpAndLapsesWithItsImage(t *testing.T) {
	t.Parallel()
	line := &imageLine{}
	s := webtest.Start(t, webtest.Options{Intercept: func(next http.RoundTripper) http.RoundTripper { line.next = next; return line }})
	publish := func(name string) { check(t, s.Cloud.AddImage(name, "base", sandbox.Sound)) }
	publish("base-1")
	s.SetPolicy(sandbox.Project, access.Policy{Approval: true})
	page := pageOf(pair{Server: s, t: t}.ask(s.Bearer(webtest.Token), "/api/v1/apply", webtest.Plan("web", "family/base")))

	line.down.Store(true)
	want(t, s.Get(page), http.StatusOK, "Awaiting approval", "cannot be reached")
	line.down.Store(false)
	want(t, s.Get(page), http.StatusOK, "Awaiting approval", "e2-small</code>", "base-1</code>", "a month")
	publish("base-2")
	want(t, s.Get(page), http.StatusOK, "Lapsed", "web would now get the image base-2, not base-1.")
}

func TestTheApproverNeedsNoRoleInAProjectThatThePlanDrawsOn(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.Grant("asker@example.com", otherProject, access.Viewer)
	request := p.ask(p.asker, "/api/v1/apply", webtest.Plan("web", "app-v1", "instance.labels.a", "b",
		"instance.disks[0].diskEncryptionKey.kmsKeyName", "projects/other-project/locations/us-central1/keyRings/ring/cryptoKeys/key"))
	want(t, p.second.Get(pageOf(request)), http.StatusOK, "Approve and start")
	want(t, p.second.Post(request+"/approve", ""), http.StatusOK, `"state":"approved"`)
}

func TestARequestLapsesWithItsAuthor(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	token := p.Bearer(p.NewToken("deploy", sandbox.Project, access.Operator))
	p.Grant("example.org", sandbox.Project, access.Operator)
	ofToken, ofPerson := p.ask(token, webGroup+"/actions", resize), p.ask(p.asker, webGroup+"/actions", resize)
	ofDomain := p.ask(p.SignIn("someone@example.org"), webGroup+"/actions", resize)

	tokens, err := p.Team.Tokens(t.Context(), access.Owner)
	check(t, err)
	check(t, p.Team.RevokeToken(t.Context(), access.Owner, tokens[0].ID))
	want(t, p.second.Get(ofToken), http.StatusOK, `"state":"lapsed"`, "has been revoked")
	p.Grant("asker@example.com", sandbox.Project, access.Viewer)
	p.Grant("asker@example.com", sandbox.Project, access.Operator)
	want(t, p.second.Post(ofPerson+"/approve", ""), http.StatusConflict, "no longer an operator")
	if lines, _ := p.audit("actor=" + access.Drover); !slices.Equal(lines, []string{"drover approval lapsed", "drover approval lapsed"}) {
		t.Errorf("the audit log has %q", lines)
	}
	p.approve(ofDomain, job.Succeeded)
}

func TestPagesSayWhatWillWaitAndWhatIsWaiting(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	const waits = "This will wait for approval"
	group, plan := pageOf(webGroup), views.PlanURL(p.planID)
	want(t, p.asker.Get(plan+"/destroy"), http.StatusOK, waits)
	want(t, p.asker.Get(group+"/resize?size=3"), http.StatusOK, waits)
	request := p.ask(p.asker, webGroup+"/actions", resize)
	want(t, p.second.Get(pageOf(request)), http.StatusOK, "3 × <code>e2-small", "+$")
	for _, page := range []string{group, plan} {
		want(t, p.second.Get(page), http.StatusOK, "Awaiting approval: Resize group web to 3", pageOf(request))
	}

	p.approve(p.ask(p.asker, "/api/v1/apply", webtest.Plan("web", "app-v2")), job.Succeeded)
	want(t, p.asker.Get(views.RolloutURL(views.Pick{PlanID: p.planID, Revision: 1})), http.StatusOK, "This needs no approval")
}

func TestARejectionIsAnnounced(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	request := p.ask(p.asker, webGroup+"/actions", resize)
	address, heard := listen(t)
	_, err := p.Team.SetWebhook(t.Context(), access.Owner, team.WebhookRequest{Project: sandbox.Project, URL: address, Topics: []db.Topic{db.TopicApproval}})
	check(t, err)
	want(t, p.second.Post(request+"/reject", `{"reason": "Too dear."}`), http.StatusOK)
	<-heard // the greeting
	if text := <-heard; !strings.Contains(text, "second@example.com rejected") || !strings.Contains(text, "Too dear.") {
		t.Errorf("the webhook heard %q", text)
	}
}
