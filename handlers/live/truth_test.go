package live_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"drover/db"
	"drover/internal/plan"
	"drover/internal/sandbox"
	"drover/views"
	"drover/web"
	"drover/web/webtest"
)

func TestATemplateIsInUseWhileVMsRunFromIt(t *testing.T) {
	server := startWith(t, sandbox.GroupSpec{Name: "web", Size: 2}, sandbox.GroupSpec{Name: "next", Size: 1, Image: "app-v2"})
	templates := map[string]plan.Link{}
	for _, g := range server.Fleet.Overview(t.Context()).Groups {
		templates[g.Link.Name] = g.Newest().Template
	}
	must(t, server.Cloud.Do(http.MethodPost, webPath+"/setInstanceTemplate", fmt.Sprintf(`{"instanceTemplate": %q}`, templates["next"])))
	server.Restart() // so that nobody has looked at the group's VMs

	wantPage(t, server.Get(views.LiveURL(templates["web"])), http.StatusOK, "In use", "web Outdated")
	if list := textOf(server.Get("/templates").Body); strings.Contains(list, "No group") {
		t.Errorf("the list has an unused template: %s", list)
	}
	if answer := server.Get("/api/v1" + views.LiveURL(templates["web"])).Body; !strings.Contains(answer, webPath) {
		t.Errorf("the API names no user: %s", answer)
	}
}

func TestANamesakeIsNotTaggedAsDrovers(t *testing.T) {
	server := startWith(t)
	ctx, documents := t.Context(), []string{webtest.Plan("web", "app-v1"), webtest.VM("bastion", "app-v1"), webtest.Pool("batch")}
	var planIDs []string
	for _, document := range documents {
		planIDs = append(planIDs, server.Apply(document).PlanID)
	}
	wantTags := func(tagged bool) {
		t.Helper()
		server.Restart() // for lists that are new
		for _, list := range []string{"/", "/vms", "/pools", "/templates"} {
			if page := server.Get(list).Body; strings.Contains(page, `tone-info">Drover<`) != tagged {
				t.Errorf("want a tag on %s: %t; got %s", list, tagged, textOf(page))
			}
		}
		for _, list := range []string{"/groups", "/vms", "/pools", "/templates"} {
			if answer := server.Get("/api/v1" + list).Body; strings.Contains(answer, `"planId"`) != tagged {
				t.Errorf("want a plan in the API's %s: %t; got %s", list, tagged, answer)
			}
		}
	}
	wantTags(true)

	// What the plans own becomes something earlier of the same name.
	for _, id := range planIDs {
		ledger, err := server.Store.Ledger(ctx, id)
		must(t, err)
		for _, line := range ledger {
			line.UpdatedAt = line.UpdatedAt.Add(-time.Hour)
			if line.Link.Collection != plan.NodePools { // whose id is its cluster's
				line.GoogleID++
			}
			must(t, server.Store.Write(ctx, func(tx *db.Tx) error { return tx.Record(ctx, id, line) }))
		}
	}
	wantTags(false)
}

func TestDriftShowsAsSoonAsAGroupIsAdopted(t *testing.T) {
	server := startWith(t, sandbox.GroupSpec{Name: "web", Size: 2, Autohealing: true})
	server.Get(webPage)
	wantPage(t, server.Post(webPage+"/adopt", nil), http.StatusOK, "revision 1")
	must(t, server.Cloud.Do(http.MethodPost, webPath+"/resize?size=3", ""))
	group := plan.Link{Project: sandbox.Project, Location: "us-central1-a", Collection: plan.Groups, Name: "web"}
	_, err := server.Fleet.Read(t.Context(), group, time.Now()) // as the watcher is about to
	must(t, err)
	wantPage(t, server.Get(webPage), http.StatusOK, "It differs from its plan in 1 field.")
}

func TestOnlyAPageThatWasAskedForComesBackByItself(t *testing.T) {
	server := startWith(t, sandbox.GroupSpec{Name: "web", Size: 2})
	must(t, server.Cloud.Inject(sandbox.Outage()))
	const follows = "data-stands-in"
	if body := wantPage(t, server.Get(webPage+"/restart"), http.StatusBadGateway); !strings.Contains(body, follows) {
		t.Error("the preview does not come back")
	}
	if body := wantPage(t, server.Post(webPage+"/restart", nil), http.StatusBadGateway, "does not send a form again"); strings.Contains(body, follows) {
		t.Error("the answer to a form gives way by itself")
	}
}

func TestTheImagesOfAProjectThatHasNoneLeadBackToAll(t *testing.T) {
	t.Parallel()
	server := webtest.Start(t, webtest.Options{Groups: []sandbox.GroupSpec{{Name: "web", Size: 1}},
		Configure: func(config *web.Config) { config.Projects = append(config.Projects, sandbox.StagingProject) }})
	wantPage(t, server.Get("/images?project="+sandbox.StagingProject), http.StatusOK, "No image matches", "Show all images")
}
