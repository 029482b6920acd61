package handlers_test

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/sandbox"
	"drover/views"
	"drover/web/webtest"
)

const (
	webPage = "/groups/demo-project/us-central1-a/web"
	webPath = "zones/us-central1-a/instanceGroupManagers/web"
)

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantNone(t *testing.T, answer webtest.Response, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if at := strings.Index(answer.Body, text); at >= 0 {
			t.Errorf("%s shows %q: %.400s", answer.Path, text, answer.Body[max(0, at-300):])
		}
	}
}

// click sends the form of a preview, and returns the id of the job that it leads to.
func click(t *testing.T, s *webtest.Server, preview string, more url.Values) string {
	t.Helper()
	form := consentAt(t, s, preview)
	for name := range more {
		form.Set(name, more.Get(name))
	}
	return strings.TrimPrefix(s.Post(preview, form).Path, "/jobs/")
}

func TestAPreviewComparesTwoTemplatesFieldByField(t *testing.T) {
	t.Parallel()
	s := webtest.Start(t, webtest.Options{})
	planID := s.Apply(webtest.Plan("web", "app-v1")).PlanID
	var theirs plan.Link
	for _, step := range s.Apply(webtest.Plan("other", "app-v2")).Steps {
		if step.Call != nil && step.Call.Target.Collection == plan.Templates {
			theirs = step.Call.Target
		}
	}
	wantImageChange := func(preview, from, to string) {
		t.Helper()
		page := s.Get(preview)
		want(t, page, http.StatusOK, "2 fields", ">"+from+"</del>", ">"+to+"</ins>", "no change</strong>")
		wantNone(t, page, ">removed<", ">not set<")
	}
	preview := views.RolloutURL(views.Pick{PlanID: planID, Template: theirs})
	wantImageChange(preview, "app-v1", "app-v2")
	s.Await(click(t, s, preview, nil), job.Succeeded)
	wantImageChange(views.RolloutURL(views.Pick{PlanID: planID, Revision: 1}), "app-v2", "app-v1")

	s.Release(s.Apply(webtest.Plan("loose", "app-v1")).PlanID)
	wantImageChange("/groups/demo-project/us-central1-a/loose/adopt?template="+url.QueryEscape(theirs.String()), "app-v1", "app-v2")
}

func TestARollbackIsCalledSoAndAnImageCostsNothing(t *testing.T) {
	t.Parallel()
	s := webtest.Start(t, webtest.Options{})
	unsized := []string{"instance.disks[0].initializeParams.diskSizeGb", ""}
	first := s.Apply(webtest.Plan("web", "app-v1", unsized...))
	want(t, s.Get(views.JobURL(first.ID)), http.StatusOK, `id="job-vms"`)
	s.Apply(webtest.Plan("web", "app-v2", unsized...))
	want(t, s.Get(views.RolloutURL(views.Pick{PlanID: first.PlanID, Revision: 1})), http.StatusOK, "Roll back group web to revision 1", "no change</strong>")
	wantNone(t, s.Get(views.JobURL(first.ID)), `id="job-vms"`)
}

func TestARestoreShowsBothValuesAndAFailedOneLeadsToTheDrift(t *testing.T) {
	t.Parallel()
	s := webtest.Start(t, webtest.Options{})
	s.Apply(webtest.Plan("web", "app-v1", "group.description", "mine"))
	succeed(t, s.Cloud.Do(http.MethodPatch, webPath, `{"description": "theirs"}`))
	const preview = webPage + "/settle?restore=group.description"
	page := s.Get(preview)
	want(t, page, http.StatusOK, ">theirs</del>", ">mine</ins>")
	wantNone(t, page, "plan changed")

	succeed(t, s.Cloud.FailNextOperation("instanceGroupManagers", "INVALID_FIELD_VALUE"))
	page = s.Get(views.JobURL(s.Await(click(t, s, preview, nil), job.Failed).ID))
	want(t, page, http.StatusOK, "Review the drift")
	wantNone(t, page, "/destroy")
}

func TestDestroyNamesWhatGoesAndAfterwardsWhatIsStillBilled(t *testing.T) {
	t.Parallel()
	s := webtest.Start(t, webtest.Options{})
	planID := s.Apply(webtest.Plan("web", "app-v1", "instance.machineType", "n2-standard-2",
		"instance.disks[1]", "{deviceName: state, initializeParams: {diskSizeGb: 10}}",
		"instance.disks[2]", "{type: SCRATCH, interface: NVME, autoDelete: true, initializeParams: {diskType: local-ssd}}",
		"group.statefulPolicy.preservedState.disks.state.autoDelete", "NEVER")).PlanID
	preview := views.PlanURL(planID) + "/destroy"
	want(t, s.Get(preview), http.StatusOK, "2 VMs deleted, of which 2 serve now", "Its boot disk", "Its local SSDs", "Disk state: ")
	done := s.Await(click(t, s, preview, url.Values{"confirm": {"web"}}), job.Succeeded)
	want(t, s.Get(views.JobURL(done.ID)), http.StatusOK, "goes on billing", "Disk state: ")
}

func TestAnActionsFindingsNameNoParameter(t *testing.T) {
	t.Parallel()
	s := webtest.Start(t, webtest.Options{Groups: []sandbox.GroupSpec{{Name: "web", Location: "us-central1-a", Size: 1}}})
	page := s.Post(webPage+"/recreate?vm=nobody", nil)
	want(t, page, http.StatusUnprocessableEntity, "has no VM named")
	wantNone(t, page, "<code>vms", "vms: ")
}

func TestSkippingTheSoakTwiceFromOnePageIsOneCommand(t *testing.T) {
	t.Parallel()
	s := webtest.Start(t, webtest.Options{})
	s.Apply(webtest.Plan("web", "app-v1", "group.targetSize", "1"))
	j := s.Begin(webtest.Plan("web", "app-v2", "group.targetSize", "1", "rollout.soak", "1h"))
	changed, stop := s.Service.WatchJob(j.ID)
	defer stop()
	page := s.Get(views.JobURL(j.ID))
	for ; !strings.Contains(page.Body, "Skip the soak"); page = s.Get(views.JobURL(j.ID)) {
		<-changed
	}
	form := url.Values{views.OnceField: regexp.MustCompile(`name="once" value="(\w+)"`).FindStringSubmatch(page.Body)[1:]}
	s.Post(views.JobURL(j.ID)+"/skip-soak", form)
	s.Await(j.ID, job.Succeeded)
	want(t, s.Post(views.JobURL(j.ID)+"/skip-soak", form), http.StatusOK, "Done")
}

func TestAPlansStateCarriesItsAgeAndIsKeptWhileGoogleRefuses(t *testing.T) {
	t.Parallel()
	s := webtest.Start(t, webtest.Options{})
	address := views.PlanURL(s.Apply(webtest.Plan("web", "app-v1")).PlanID)
	pages := []string{address, address + "/revisions/1"}
	for _, page := range pages {
		want(t, s.Get(page), http.StatusOK, "In place", "data-stale-at")
	}
	succeed(t, s.Cloud.Inject(sandbox.APIDisabled()))
	for _, page := range pages {
		want(t, s.Get(page), http.StatusOK, "cannot be read", "data-failed")
		reread := s.Request(http.MethodGet, page, "")
		reread.Header.Set("Drover-Reread", "true")
		want(t, s.Do(reread), http.StatusBadGateway)
	}
}
