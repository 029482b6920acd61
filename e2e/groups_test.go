package e2e

import (
	"net/http"
	"path"
	"strings"
	"testing"
	"time"

	"drover/e2e/browser"
	"drover/internal/job"
	"drover/internal/sandbox"
	"drover/web/webtest"
)

const (
	shopPage = "/groups/demo-project/us-central1/shop"
	shopPath = "regions/us-central1/instanceGroupManagers/shop"
)

var shop = sandbox.GroupSpec{Name: "shop", Location: "us-central1", Size: 6, MachineType: "n2-standard-4", Autohealing: true, Age: 72 * time.Hour}

// withGroups starts a server whose first list finds groups that some other tool has made.
func withGroups(t *testing.T, options sandbox.Options, specs ...sandbox.GroupSpec) (*webtest.Server, *browser.Page) {
	t.Helper()
	server := webtest.Start(t, webtest.Options{Sandbox: options, Groups: specs})
	return server, browser.Open(t, server.URL)
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheFleetPagePutsTroubleFirstAndKeepsItsFiltersInTheAddress(t *testing.T) {
	t.Parallel()
	_, p := withGroups(t, sandbox.Options{Groups: 60, VMs: 2, BootDelay: time.Minute}, shop,
		sandbox.GroupSpec{Name: "training", Location: "us-central1-f", Size: 2, MachineType: "a2-highgpu-1g"},
		sandbox.GroupSpec{Name: "indexer", Size: 3, Autohealing: true, Network: "storage", Age: 10 * time.Minute},
		sandbox.GroupSpec{Name: "batch", Location: "us-east1", Size: 12, MaxSize: 40, Spot: true, Age: time.Second},
		sandbox.GroupSpec{Name: "gke-demo-default-pool-1a2b3c4d-grp", Size: 3})
	p.Visit("/groups/demo-project/us-east1/batch") // while its VMs still boot
	p.See("12 to 40 VMs", "Changing")
	p.InspectVariant("group-busy")
	p.Visit("/")
	p.See("65 groups with 146 VMs. 2 need attention.", "No capacity in us-central1-f", "The firewall keeps the health check out", "1 to 50 of 65")
	p.Wait(`document.querySelector("tbody a").textContent === "indexer"`)
	p.Inspect("fleet")

	p.Click("Next")
	p.See("51 to 65 of 65")
	p.Fill("q", "central n2")
	p.Wait(`document.querySelectorAll("tbody tr").length === 1 && location.search.includes("q=central")`)
	p.Visit(p.Path())
	if !p.Shows("shop") || p.Shows("training") {
		t.Error("the address does not hold the search")
	}
	p.Fill("owner", "gke")
	p.See("No group matches")
	p.InspectVariant("fleet-no-match")

	p.Visit("/?owner=gke")
	p.Click("gke-demo")
	if p.See("read-only here"); p.Shows("Resize") || p.Shows("Adopt") {
		t.Error("a group of GKE's is offered changes")
	}
	p.InspectVariant("group-gke")

	p.Visit("/groups/demo-project/us-central1-f/training")
	p.See("ZONE_RESOURCE_POOL_EXHAUSTED", "another zone that offers a2-highgpu-1g", "2 failing", "Move to us-central1-a")
	p.Inspect("group-stock-out")
	p.Visit("/groups/demo-project/us-central1-a/indexer")
	p.See("--source-ranges 35.191.0.0/16,130.211.0.0/22")
	p.InspectVariant("group-firewall")
	p.ClickOn(".diagnosis .hint a")
	p.See("Serial console")
	p.Inspect("vm")
}

// restart first leaves the page, whose stream would fail to reconnect while the server is down.
func restart(server *webtest.Server, p *browser.Page) {
	p.Visit("/plans")
	server.Restart()
}

func TestTheFleetPageIsHonestWhenEmptyOrBlind(t *testing.T) {
	t.Parallel()
	server, p := withGroups(t, sandbox.Options{})
	p.Visit("/")
	p.See("No groups yet")
	p.InspectVariant("fleet-empty")

	succeed(t, server.Cloud.Inject(sandbox.MissingPermission("compute.instanceGroupManagers.list")))
	restart(server, p)
	p.Visit("/")
	if p.See("A permission is missing", "roles/compute.viewer"); p.Shows("No groups yet") {
		t.Error("a fleet that cannot be read looks empty")
	}
	p.InspectVariant("fleet-unread")
}

func TestAGroupsPageFollowsTheCloudAndKeepsWhatIsTicked(t *testing.T) {
	t.Parallel()
	server, p := withGroups(t, sandbox.Options{}, shop)
	p.Visit(shopPage)
	p.See("6 serving")
	p.InspectVariant("group")
	p.ClickOn(`[name="vm"]`)
	p.Click("More")
	ticked := browser.Eval[string](p, `document.querySelector('[name="vm"]:checked').value`)
	succeed(t, server.Cloud.Do(http.MethodPost, shopPath+"/resize?size=9", ""))
	p.See("9 serving", "The target size went from 6 to 9.", "Rolling restart")
	p.InspectVariant("group-ticked")

	p.Click("Recreate")
	p.See("8 of 9 VMs keep serving")
	p.InspectVariant("recreate")
	p.Click("Recreate VM " + ticked)
	server.Await(path.Base(p.Path()), job.Succeeded)

	p.Visit(shopPage)
	succeed(t, server.Cloud.Inject(sandbox.RateLimited()))
	p.See("Google Cloud asks Drover to slow down", "as Drover last saw it", ticked)
	p.InspectVariant("group-blind")
}

func TestAGroupIsAdoptedResizedSettledAndLetGo(t *testing.T) {
	t.Parallel()
	stateful := shop
	stateful.Size, stateful.Stateful = 3, true
	server, p := withGroups(t, sandbox.Options{}, stateful, sandbox.GroupSpec{Name: "next", Stateful: true, Image: "app-v2"})
	p.Visit(shopPage + "/templates")
	p.Inspect("templates")
	p.Click("Preview")
	p.See("Adopt and roll out")
	p.InspectVariant("adopt-and-roll-out")

	p.Visit(shopPage)
	p.Click("Adopt")
	p.See("Nothing changes in Google Cloud", "ignore_changes", "machineType: n2-standard-4")
	p.Inspect("adopt")
	p.Click("Adopt shop")
	p.See("revision 1", "Members", "Snapshots")

	p.Click("Resize")
	p.InspectVariant("resize-empty")
	p.Allow("status of 422")
	p.Fill("size", "many")
	p.See("must be a whole number")
	p.Fill("size", "4")
	p.See("Google makes 1 more member")
	p.Inspect("resize")
	p.Click("Resize group shop to 4")
	server.Await(path.Base(p.Path()), job.Succeeded)

	succeed(t, server.Cloud.Do(http.MethodPatch, shopPath, `{"instanceLifecyclePolicy": {"forceUpdateOnRepair": "YES"}}`))
	p.Visit(shopPage)
	p.See("It differs from its plan in 2 fields.")
	p.InspectVariant("group-drifted")
	p.Click("Review the drift")
	p.Inspect("drift")
	p.ClickOn(`[aria-label="Keep theirs: group.targetSize"]`)
	p.InspectVariant("keep")
	p.Click("Keep the changes")
	p.See("revision 2", "in 1 field.")
	p.Click("Review the drift")
	p.Click("Restore mine")
	p.InspectVariant("restore")
	p.Click("Restore group shop")
	server.Await(path.Base(p.Path()), job.Succeeded)
	p.Visit(shopPage + "/drift")
	p.See("No drift")

	p.Visit(shopPage + "/restart")
	p.See("Rolling restart of group shop")
	p.InspectVariant("restart")
	p.Visit(shopPage + "/release")
	p.Inspect("release")
	p.Click("Stop managing shop")
	p.See("Drover only watches this group.")

	succeed(t, server.Cloud.Do(http.MethodDelete, shopPath, ""))
	p.See("This group is gone")
	p.InspectVariant("group-gone")
}

func TestALargeGroupGetsBarsAndPages(t *testing.T) {
	t.Parallel()
	server, p := withGroups(t, sandbox.Options{BootDelay: time.Minute}, sandbox.GroupSpec{Name: "shop", Location: "us-central1", Size: 240})
	succeed(t, server.Cloud.Do(http.MethodPost, shopPath+"/resize?size=270", ""))
	p.Visit(shopPage)
	p.See("80 running, 10 creating", "1 to 50 of 270 VMs")
	p.InspectVariant("group-large")
	p.Click("Not serving")
	p.Wait(`document.querySelectorAll("#vms tbody tr").length === 30`)
	if !strings.Contains(p.Path(), "show=down") {
		t.Errorf("the address is %s", p.Path())
	}
}

func TestAGroupsPageNamesEachBalancerAndWhatItSays(t *testing.T) {
	t.Parallel()
	server, p := withGroups(t, sandbox.Options{}, sandbox.GroupSpec{Name: "checkout", Size: 2, Image: "app-broken"},
		sandbox.GroupSpec{Name: "batch", Size: 3})
	succeed(t, server.Cloud.AddBackendService("front", "checkout"))
	succeed(t, server.Cloud.AddBackendService("spare", "checkout"))
	succeed(t, server.Cloud.Inject(sandbox.SilentBalancer("spare")))
	server.Restart() // so that the services are listed again
	p.Visit("/groups/" + sandbox.Project + "/us-central1-a/checkout")
	p.See("Passes no VM")
	p.See("It reports nothing")
	p.InspectVariant("group-outage")
	p.Visit("/")
	p.See("No VM serves")
	p.See("of 3 running")
	p.InspectVariant("fleet-outage")
}
