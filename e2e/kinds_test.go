package e2e

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"drover/e2e/browser"
	"drover/internal/access"
	"drover/internal/sandbox"
	"drover/web/webtest"
)

// meddle makes a call that the sandbox's own shortcut cannot, as another tool would.
func meddle(t *testing.T, server *webtest.Server, method, path, body string) {
	t.Helper()
	answer := httptest.NewRecorder()
	if server.Cloud.ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), method, path, strings.NewReader(body))); answer.Code != http.StatusOK {
		t.Fatalf("%s %s: %s", method, path, answer.Body)
	}
}

func TestTheListsAreHonestWhenEmptyOrBlind(t *testing.T) {
	t.Parallel()
	server, p := withGroups(t, sandbox.Options{})
	lists := map[string]string{"/vms": "No VMs yet", "/pools": "No node pools yet", "/templates": "No templates yet", "/images": "No images in use"}
	for path, empty := range lists {
		p.Visit(path)
		p.See(empty)
	}
	p.Visit("/vms")
	p.InspectVariant("vms-empty")

	succeed(t, server.Cloud.Inject(sandbox.APIDisabled()))
	succeed(t, server.Cloud.Inject(sandbox.ServiceDisabled("container")))
	restart(server, p)
	for path, empty := range lists {
		p.Visit(path)
		if p.See("One of Google's APIs is off", "has not seen"); p.Shows(empty) {
			t.Errorf("%s looks empty although it cannot be read", path)
		}
	}
	p.Visit("/pools")
	p.InspectVariant("pools-unread")
}

func TestAVMIsAdoptedStoppedAndClearedOfAnOutsider(t *testing.T) {
	t.Parallel()
	const path = "zones/us-central1-a/instances/bastion"
	server, p := withGroups(t, sandbox.Options{}, shop)
	made := server.Apply(webtest.VM("bastion", "app-v1", "instance.networkInterfaces[0].accessConfigs", "[{}]", "instance.labels.team", "ops",
		"instance.disks[1]", "{deviceName: data, initializeParams: {diskName: bastion-home, diskSizeGb: 50}}"))
	server.Release(made.PlanID)
	p.Visit("/")
	p.Click("VMs")
	p.See("1 VM", "Running")
	p.Inspect("vms")
	p.Click("bastion")
	p.See("bastion-home", "198.18.", "GCE Agent Started", "only watches")
	p.Inspect("single")

	p.Click("Adopt")
	p.See("Nothing changes in Google Cloud", "ignore_changes", "diskName: bastion-home")
	p.InspectVariant("single-adopt")
	p.Click("Adopt bastion")
	p.See("revision 1")
	p.Click("Edit")
	p.See("Nothing to do")
	p.Visit("/vms/demo-project/us-central1-a/bastion")
	p.Click("Stop")
	p.See("keeps its persistent disks")
	p.InspectVariant("single-stop")
	p.Click("Stop VM bastion")
	p.Click("View the VM")
	p.See("Stopped", "No console")
	p.InspectVariant("single-stopped")
	p.Click("Start")
	p.Click("View the VM")
	p.See("Running")

	meddle(t, server, http.MethodPost, "/compute/v1/projects/demo-project/"+path+"/setIamPolicy",
		`{"policy": {"bindings": [{"role": "roles/compute.osAdminLogin", "members": ["user:stranger@example.com"]}]}}`)
	p.Click("Review the drift")
	p.See("user:stranger@example.com")
	p.InspectVariant("single-drift")
	p.Click("Restore mine")
	p.See("Revokes roles/compute.osAdminLogin from user:stranger@example.com")
	p.Click("Restore VM bastion")
	p.Click("View the VM")

	succeed(t, server.Cloud.Do(http.MethodDelete, path, ""))
	p.See("This VM is gone", "Apply its plan again")
	p.InspectVariant("single-gone")
}

func TestATemplatesNewRevisionIsOfferedToTheGroupsOnTheOld(t *testing.T) {
	t.Parallel()
	server, p := withGroups(t, sandbox.Options{}, shop)
	id := server.Apply(webtest.VM("node", "app-v1", "kind", "template")).PlanID
	old, err := server.Service.Lineage(t.Context(), access.Owner, id)
	succeed(t, err)
	onOld := []string{"instance", "", "group.instanceTemplate", old.Current.String()}
	server.Apply(webtest.Plan("api", "app-v1", onOld...))
	server.Release(server.Apply(webtest.Plan("jobs", "app-v1", append(onOld, "healthCheck.name", "jobs")...)).PlanID)
	server.Apply(webtest.VM("node", "app-v2", "kind", "template"))

	p.Visit("/templates")
	p.See("3 templates", "Current", "No group", "api", "jobs", "shop")
	p.InspectVariant("templates")
	p.Visit("/plans/" + id)
	p.See("Current link", "2 groups can be moved")
	p.InspectVariant("plan-template")
	p.Click("Roll out to those groups")
	p.See("Groups on an older template", "Adopt and roll out")
	p.Inspect("template")
	p.Click("Roll out to 1 managed group")
	p.ClickOn("form .button.primary")
	p.Click("View the group")
	p.ClickOn(`.facts a[href^="/templates/"]`)
	if p.See("Current", "api"); p.Shows("managed group") {
		t.Error("the group that has been moved is still offered the rollout")
	}
	p.Click("More")
	p.Click("Stop managing")
	p.Click("Stop managing node-")
	p.See("In use", "only watches this template")
	p.Click("Adopt")
	p.InspectVariant("template-adopt")
}

// stillClock moves only when a test says so.
type stillClock struct {
	began  time.Time
	passed atomic.Int64
}

func (c *stillClock) Now() time.Time { return c.began.Add(time.Duration(c.passed.Load())) }

func (c *stillClock) After(d time.Duration) <-chan time.Time { return time.After(d) }

func TestAPoolShowsItsNodesAndAnUpgradeIsCancelledAndRolledBack(t *testing.T) {
	t.Parallel()
	clock := &stillClock{began: time.Now()}
	pass := func(d time.Duration) { clock.passed.Add(int64(d)) }
	server, p := withGroups(t, sandbox.Options{BootDelay: time.Minute, Clock: clock})
	succeed(t, server.Cloud.AddNodePool("demo-regional", "batch", 2))
	succeed(t, server.Cloud.AddNodePool("demo", "spare", 1))
	server.Restart()
	p.Visit("/pools")
	p.See("2 node pools", "6 of 6")
	p.InspectVariant("pools")
	p.Click("batch")
	p.See("gke-demo-regional-batch-", "us-central1-c", "Stable")
	p.InspectVariant("pool")

	meddle(t, server, http.MethodPut, "/v1/projects/demo-project/locations/us-central1/clusters/demo-regional/nodePools/batch", `{"machineType": "n2-standard-4"}`)
	pass(3 * time.Minute)
	p.See("GKE is upgrading the nodes", "of 6 nodes done")
	p.Inspect("pool-upgrading")
	p.Click("Cancel the upgrade")
	p.Click("Cancel the upgrade of node pool batch")
	p.See("View the node pool")
	pass(time.Hour)
	p.Click("View the node pool")
	p.See("Partly upgraded", "The last upgrade did not finish")
	p.InspectVariant("pool-cancelled")
	p.Click("Roll it back")
	p.InspectVariant("pool-roll-back")
	p.Click("Roll back the upgrade of node pool batch")
	for !browser.Eval[bool](p, `document.body.innerText.includes("View the node pool")`) {
		pass(time.Minute)
	}
	p.Click("View the node pool")
	p.See("e2-medium")

	succeed(t, server.Cloud.Inject(sandbox.StockOut("us-central1-a", "e2")))
	meddle(t, server, http.MethodPost, "/v1/projects/demo-project/locations/us-central1-a/clusters/demo/nodePools/spare:setSize", `{"nodeCount": 3}`)
	pass(2 * time.Minute)
	p.Visit("/pools/demo-project/us-central1-a/demo/spare")
	p.See("In trouble", "ZONE_RESOURCE_POOL_EXHAUSTED")
	p.InspectVariant("pool-stuck")
}
