package wizard_test

import (
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"drover/db"
	"drover/internal/access"
	"drover/internal/job"
	"drover/provision/request"
	"drover/views/wizard/formtest"
	"drover/web/webtest"
)

func TestTextThatCannotBeReadIsKeptUntilItIsMended(t *testing.T) {
	t.Parallel()
	const labels = "a=1\r\n<b>\r\nc=3"
	server := start(t)
	b := begin(t, server, "web").visit("identity").press("Back", "instance.labels", labels).at("/network").want(ok, "1 problem on other steps")
	server.Restart()
	b.visit("review").want(ok, "Line 2").press("Save plan").want(refused, "Line 2")
	b = b.visit("identity").press("Continue").want(refused, "Line 2")
	if got := b.Values.Get("instance.labels"); got != labels || strings.Contains(b.Body, "<b>") {
		t.Errorf("the box holds %q, or the text became markup", got)
	}
	b.press("Continue", "instance.labels", "").at("/scale").visit("review").press("Save plan").at("/plans/")
}

func TestYAMLThatIsRefusedIsKeptAndNeverUndoesLaterAnswersUnasked(t *testing.T) {
	t.Parallel()
	b := begin(t, start(t), "web").visit("review")
	mended := strings.Replace(b.Values.Get("yaml"), "e2-standard-2", "e2-small", 1)
	broken := strings.Replace(mended, "machineType", "machineTyp", 1)
	b.send("yaml", broken, "go", "scale").at("/scale").send("rollout.soak", "2m")
	if b = b.visit("review").want(ok, "Line 7"); b.Values.Get("yaml") != broken {
		t.Errorf("the editor holds %s", b.Values.Get("yaml"))
	}
	b = b.press("Create").want(refused).send("yaml", mended).want(refused, "changed elsewhere").send().states("rollout.soak", "2m")
	b = b.press("Replace those changes").want(ok).states("rollout.soak", "", "instance.machineType", "e2-small")
	if b = b.send("yaml", broken).press("Discard this YAML").want(ok); b.Values.Get("yaml") != mended {
		t.Errorf("the editor holds %s", b.Values.Get("yaml"))
	}
}

func TestAnAnswerWhoseFieldHasGoneIsShownUntilItIsDismissed(t *testing.T) {
	t.Parallel()
	b := begin(t, start(t), "web")
	old := b.visit("scale")
	b.send("kind", "template")
	b = old.send("rollout.soak", "17m").want(ok, "1 answer could not be placed", "17m").visit("review").want(ok, "17m")
	if b = b.press("Dismiss"); strings.Contains(b.Text, "could not be placed") {
		t.Error("the notice stays")
	}
}

func TestPostsAtTheSameMomentKeepEachOthersAnswers(t *testing.T) {
	t.Parallel()
	b := begin(t, start(t), "web").visit("scale")
	names := []string{"checkIntervalSec", "timeoutSec", "healthyThreshold", "unhealthyThreshold"}
	var posts sync.WaitGroup
	for _, name := range names {
		posts.Go(func() { b.send("healthCheck."+name, "7", "quiet", "") })
	}
	posts.Wait()
	for _, name := range names {
		b.states("healthCheck."+name, "7")
	}
}

func TestDiscardingCanBeUndone(t *testing.T) {
	t.Parallel()
	server := start(t)
	b := begin(t, server, "web").visit("scale")
	open(t, server, server.Post("/drafts/"+b.draftID()+"/delete", nil)).want(ok, "Draft discarded", "Undo")
	b.send("rollout.soak", "2m").want(ok, "Draft discarded")
	if strings.Contains(server.Get("/plans").Body, b.draftID()) {
		t.Error("a discarded draft is listed")
	}
	open(t, server, server.Post("/drafts/"+b.draftID()+"/restore", nil)).at("/basics").states("rollout.soak", "2m")
}

func TestADraftThatWasCreatedLeadsToItsPlanAndJob(t *testing.T) {
	t.Parallel()
	server := start(t)
	b := begin(t, server, "hpc").visit("review")
	started := b.press("Create").at("/jobs/").Path
	b.press("Create").at(started)
	for _, step := range []string{"", "review", "machine"} {
		b.visit(step).want(ok, "has become the plan", "Follow its job")
	}
	open(t, server, server.Post("/drafts/"+b.draftID()+"/restore", nil)).want(ok, "has become the plan").states("instance", "")
}

func TestTheDraftOfADeletedPlanMakesANewOne(t *testing.T) {
	t.Parallel()
	server := start(t)
	id := server.Save(webtest.Plan("api", "app-v1"))
	b := edit(t, server, id).visit("scale").send("group.targetSize", "5")
	server.Post("/plans/"+id+"/delete", nil)
	b.visit("").want(ok, "has been deleted", "New group api").states("group.targetSize", "5").press("Create").at("/jobs/")
}

func TestEditCarriesOnWithAnUnfinishedDraft(t *testing.T) {
	t.Parallel()
	server := start(t)
	id := server.Save(webtest.Plan("api", "app-v1"))
	edit(t, server, id)
	server.Save(webtest.Plan("api", "app-v1", "group.targetSize", "4"))
	edit(t, server, id).states("group.targetSize", "4").visit("scale").send("group.targetSize", "5")
	edit(t, server, id).want(ok, "unfinished draft").states("group.targetSize", "5").press("Start again").want(ok, "Bring it back").states("group.targetSize", "4")
	if drafts, err := server.Service.Drafts(t.Context(), access.Owner); err != nil || len(drafts) != 1 {
		t.Errorf("there are %d drafts, error %v", len(drafts), err)
	}
}

func TestEditSaysWhichRevisionItStartsFrom(t *testing.T) {
	t.Parallel()
	server := start(t)
	id := server.Apply(webtest.Plan("api", "app-v1")).PlanID
	server.Apply(webtest.Plan("api", "app-v1", "group.targetSize", "3"))
	back, err := server.Service.Submit(t.Context(), access.Owner, request.Apply{Change: request.Change{PlanID: id, Revision: 1}}, request.Consent{})
	if err != nil {
		t.Fatal(err)
	}
	server.Await(back.Job().ID, job.Succeeded)
	open(t, server, server.Get("/plans/"+id+"/edit")).want(ok, "Revision 2 was rolled back", "targetSize: 2")
	b := edit(t, server, id).want(ok, "starts from revision 1", "Revision 2 was rolled back").states("group.targetSize", "2")
	b = b.press("Start again from revision 2").want(ok, "brings its changes back").states("group.targetSize", "3")
	b.visit("scale").press("Review", "group.targetSize", "4").press("Save plan")
	edit(t, server, id).want(ok, "starts from revision 3", "makes its changes too")
}

func TestAChangeThatCannotBeMadeIsShownAtItsField(t *testing.T) {
	t.Parallel()
	server := start(t)
	id := server.Apply(webtest.Plan("api", "app-v1", "location", "us-central1", "group.statefulPolicy.preservedState.internalIPs.nic0.autoDelete", "NEVER")).PlanID
	b := edit(t, server, id).visit("scale").send("group.distributionPolicy.zones", "us-central1-a").want(ok, "zones cannot change")
	b.press("Review").want(refused, "Zones: A group's zones cannot change")
}

func TestFollowingTheFixesEndsInAGroupThatWorks(t *testing.T) {
	t.Parallel()
	server := start(t)
	isFix := func(b formtest.Button) bool { return b.Name == "fix" }
	for i, technology := range []string{"SEV", "SEV_SNP", "TDX"} {
		b := begin(t, server, "web").send("name", "web-"+strconv.Itoa(i)).visit("confidential").send("instance.confidentialInstanceConfig", technology)
		for tries := 0; tries < 8 && slices.ContainsFunc(b.Buttons, isFix); tries++ {
			b = b.send("fix", b.Buttons[slices.IndexFunc(b.Buttons, isFix)].Value)
		}
		if b = b.visit("review"); strings.Contains(b.Text, "may pick") {
			t.Fatalf("%s leaves the zones to chance: %s", technology, b.Text)
		}
		server.Await(path.Base(b.press("Create").at("/jobs/").Path), job.Succeeded)
	}
}

type hangingLine struct {
	next   http.RoundTripper
	hangs  *atomic.Bool
	mended chan struct{}
}

func (l hangingLine) RoundTrip(r *http.Request) (*http.Response, error) {
	if l.hangs.Load() {
		select {
		case <-l.mended:
		case <-r.Context().Done():
			return nil, r.Context().Err()
		}
	}
	return l.next.RoundTrip(r)
}

func TestASaveDoesNotWaitForAGoogleThatHangs(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for Google once; make test-all runs it")
	}
	t.Parallel()
	line := hangingLine{hangs: new(atomic.Bool), mended: make(chan struct{})}
	server := webtest.Start(t, webtest.Options{Intercept: func(next http.RoundTripper) http.RoundTripper {
		line.next = next
		return line
	}})
	defer close(line.mended)
	b := begin(t, server, "web")
	line.hangs.Store(true)
	b.send("location", "europe-west4").states("location", "europe-west4").visit("machine").want(ok, "has not answered yet")
	b.visit("review").want(ok, "has not answered yet")
}

func TestADraftFromBeforeNotesWereKeptOpens(t *testing.T) {
	t.Parallel()
	server := start(t)
	id := server.Save(webtest.Plan("api", "app-v1"))
	old := &db.Draft{PlanID: id, Base: 1, Plan: edit(t, server, id).visit("scale").plan()}
	old.Plan.Description = "unfinished"
	if err := server.Service.AddDraft(t.Context(), access.Owner, old); err != nil {
		t.Fatal(err)
	}
	open(t, server, server.Post("/plans/"+id+"/draft", url.Values{})).want(ok, "unfinished draft").states("description", "unfinished")
}
