package live_test

import (
	"net/http"
	"net/url"
	"path"
	"strings"
	"testing"

	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/request"
	"drover/views"
	"drover/web/webtest"
)

func stateful() string {
	return webtest.Plan("web", "app-v1", "group.targetSize", "1", "instance.disks[1]", "{deviceName: data, initializeParams: {diskSizeGb: 10}}",
		"group.statefulPolicy.preservedState", "{disks: {data: {autoDelete: NEVER}}}", "perInstanceConfigs", "[{name: web-0}]")
}

// confirm posts a change with a typed name, and waits for its job.
func confirm(t *testing.T, server *webtest.Server, address, typed string) *job.Job {
	t.Helper()
	answer := server.Post(address, url.Values{"confirm": {typed}})
	wantPage(t, answer, http.StatusOK)
	return server.Await(path.Base(answer.Path), job.Succeeded)
}

func TestAGroupThatHasReplacedAnotherGoesByItsPlansName(t *testing.T) {
	server := startWith(t)
	edits := []string{"rollout.mode", "replace", "instance.disks[1]", "{deviceName: data, autoDelete: true, initializeParams: {diskSizeGb: 10}}"}
	server.Apply(webtest.Plan("web", "app-v1", edits...))
	planID := server.Save(webtest.Plan("web", "app-v2", edits...))
	replaced := confirm(t, server, views.RolloutURL(views.Pick{PlanID: planID}), "web")
	group := replaced.Promotion().Call.Target
	wantPage(t, server.Get(views.PlanURL(planID)), http.StatusOK, "View the group")

	recreate := views.LiveURL(group) + "/recreate?vm=" + server.Fleet.GroupStatus(t.Context(), group).Group.VMs[0].Link.Name
	wantPage(t, server.Get(recreate), http.StatusOK, "Type web to accept the loss of data")
	wantPage(t, server.Post(recreate, url.Values{"confirm": {"wbe"}}), http.StatusUnprocessableEntity, "type the name exactly")
	confirm(t, server, recreate, "web")
}

func TestSnapshotsStayInSightWhileAGroupHasNoMembers(t *testing.T) {
	server := startWith(t)
	server.Apply(stateful())
	confirm(t, server, webPage+"/snapshot", "")
	confirm(t, server, webPage+"/delete?vm=web-0", "web")
	wantPage(t, server.Get(webPage), http.StatusOK, "No VMs", "disk data of web-0")
}

func TestDeletingWhatADestroyedGroupLeftDoesNotLeadToThatGroup(t *testing.T) {
	server := startWith(t)
	destroyed, err := server.Service.Submit(t.Context(), access.Owner, request.Destroy{PlanID: server.Apply(stateful()).PlanID}, request.Consent{DataLoss: true})
	must(t, err)
	server.Await(destroyed.Job().ID, job.Succeeded)
	kept, err := server.Service.Kept(t.Context(), access.Owner, plan.Link{})
	must(t, err)

	deleted := confirm(t, server, webPage+"/discard?item="+kept[0].Link.String(), "web")
	if page := server.Get(views.JobURL(deleted.ID)).Body; strings.Contains(page, `href="`+webPage+`"`) {
		t.Errorf("the job leads to a page that answers %d", server.Get(webPage).Status)
	}
}
