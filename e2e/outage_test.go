package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"drover/db"
	"drover/e2e/browser"
	"drover/internal/access"
	"drover/internal/plan"
	"drover/internal/sandbox"
	"drover/static"
	"drover/views"
	"drover/web/webtest"
)

// line is the way from Drover to Google, which can hang.
type line struct {
	next http.RoundTripper
	mu   sync.Mutex
	// held is nil unless the line hangs.
	held chan struct{}
}

func (l *line) RoundTrip(request *http.Request) (*http.Response, error) {
	l.mu.Lock()
	held := l.held
	l.mu.Unlock()
	if held != nil {
		select {
		case <-held:
		case <-request.Context().Done():
			return nil, request.Context().Err()
		}
	}
	return l.next.RoundTrip(request)
}

// hang keeps every call waiting until it is mended.
func (l *line) hang(t *testing.T) (mend func()) {
	t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.held = make(chan struct{})
	mend = sync.OnceFunc(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		close(l.held)
		l.held = nil
	})
	t.Cleanup(mend)
	return mend
}

func onALine(t *testing.T, groups ...sandbox.GroupSpec) (*webtest.Server, *line) {
	t.Helper()
	google := &line{}
	return webtest.Start(t, webtest.Options{Groups: groups, Intercept: func(next http.RoundTripper) http.RoundTripper {
		google.next = next
		return google
	}}), google
}

func refuse(t *testing.T, server *webtest.Server) (mend func()) {
	t.Helper()
	succeed(t, server.Cloud.Inject(sandbox.Outage()))
	return func() { succeed(t, server.Cloud.Lift(sandbox.Outage())) }
}

const (
	warns = `["out of date", "last saw", "cannot be reached", "cannot be read"].some(tester.shows)`
	// warnsInTime holds if the page has set itself to warn within 15 s, unless it is drawn again.
	warnsInTime = `[...document.querySelectorAll("[data-stale-at]")].some((e) => e.dataset.staleAt - e.dataset.now <= 14000)`
)

// skip moves the page's clock on.
func skip(p *browser.Page, seconds int) {
	browser.Eval[bool](p, fmt.Sprintf(`{ const now = Date.now; Date.now = () => now() + %d; }; true`, 1000*seconds))
}

func TestAPreviewRidesOutAnOutageAndKeepsWhatIsTyped(t *testing.T) {
	t.Parallel()
	server, google := onALine(t)
	planID := server.Apply(webtest.Plan("web", "app-v1")).PlanID
	p := browser.Open(t, server.URL)
	p.Allow("status of 502")

	mend := refuse(t, server)
	p.Visit("/plans/" + planID + "/destroy")
	p.See("Google Cloud cannot be reached", "this page will follow")
	p.InspectVariant("outage-unopened")
	mend()
	skip(p, 3)
	p.Fill("confirm", "we")

	mend = google.hang(t)
	skip(p, 60)
	p.See("This page is out of date")
	p.InspectVariant("outage-preview")
	mend()
	p.Wait("!" + warns)

	// A preview whose steps have changed waits to be asked for, so that no click consents to what nobody has read.
	const token = `document.querySelector("[name=token]").value`
	before := browser.Eval[string](p, token)
	server.Apply(webtest.Plan("web", "app-v1", "autoscaling", "{maxNumReplicas: 2, minNumReplicas: 2}", "group.targetSize", ""))
	skip(p, 7)
	p.See("Things have changed")
	p.InspectVariant("preview-changed")
	if browser.Eval[string](p, token) != before || p.Shows("Delete autoscaler") {
		t.Error("the preview changed unasked")
	}
	p.Click("Show the new preview")
	p.See("Delete autoscaler")
	if typed := p.Value("confirm"); typed != "we" || browser.Eval[string](p, token) == before {
		t.Errorf("the new preview holds %q, or has the old token", typed)
	}
}

func TestAVMsPageGoesLiveWithALateScriptAndSeesTheVMGo(t *testing.T) {
	t.Parallel()
	server, _ := onALine(t, shop)
	origin, err := url.Parse(server.URL)
	succeed(t, err)
	var lost atomic.Bool
	arrive, proxy := make(chan struct{}), httputil.NewSingleHostReverseProxy(origin)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == static.Prefix+static.Htmx {
			if !lost.Swap(true) {
				w.WriteHeader(http.StatusBadGateway)
				return
			}
			select {
			case <-arrive:
			case <-r.Context().Done():
			}
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	p := browser.Open(t, front.URL)
	p.Allow("status of 502")
	snapshot, err := server.Cloud.Snapshot("shop")
	succeed(t, err)
	vm := snapshot.VMs[0]

	navigate(p, front.URL+shopPage+"/vms/"+vm.Name)
	p.Wait(`/Updated (just now|\d+s ago)/.test(document.body.innerText)`)
	skip(p, 60)
	p.See("This page is out of date", "Updated 1 min ago")
	p.InspectVariant("vm-out-of-date")
	close(arrive)
	p.Wait("!" + warns)

	succeed(t, server.Cloud.Do(http.MethodPost, shopPath+"/deleteInstances", fmt.Sprintf(`{"instances": ["zones/%s/instances/%s"]}`, vm.Zone, vm.Name)))
	p.See("This VM is gone", "GCE Agent Started")
	p.InspectVariant("vm-gone")
}

// navigate is Visit without the wait for the page.
func navigate(p *browser.Page, address string) {
	browser.Eval[bool](p, fmt.Sprintf(`setTimeout(() => location.assign(%q)); true`, address))
}

// cloudPage is a page that shows the cloud, with some words that it has only once it does.
type cloudPage struct{ name, path, shows string }

const bastionPage = "/vms/demo-project/us-central1-a/bastion"

var cloudPages = map[string]func(*testing.T, *webtest.Server) []cloudPage{
	"lists": func(t *testing.T, s *webtest.Server) []cloudPage {
		t.Helper()
		s.Apply(webtest.VM("bastion", "app-v1"))
		s.Apply(webtest.Pool("batch"))
		return []cloudPage{
			{"fleet", "/", "gke-demo-batch"}, {"vms", "/vms", "bastion"}, {"pools", "/pools", "batch"}, {"templates", "/templates", "shop"},
			{"images", "/images", "app-v1"}, {"alerts", "/alerts", "No alerts"}, {"single", bastionPage, "GCE Agent Started"}, {"pool", "/pools/demo-project/us-central1-a/demo/batch", "gke-demo-batch"},
		}
	},
	"groups": func(t *testing.T, s *webtest.Server) []cloudPage {
		t.Helper()
		group := s.Fleet.GroupStatus(t.Context(), plan.Link{Project: sandbox.Project, Location: shop.Location, Collection: plan.Groups, Name: shop.Name}).Group
		s.Apply(webtest.Plan("web", "app-v1"))
		rollout := s.Begin(webtest.Plan("web", "app-v2", "rollout.soak", "1h"))
		return []cloudPage{
			{"group", shopPage, "6 serving"}, {"vm", views.VMURL(group.Link, group.VMs[0].Link.Name), "GCE Agent Started"},
			{"template", views.LiveURL(group.Newest().Template), "In use"}, {"job", views.JobURL(rollout.ID), "serving"},
		}
	},
	"actions": func(t *testing.T, s *webtest.Server) []cloudPage {
		t.Helper()
		s.Apply(webtest.VM("bastion", "app-v1"))
		succeed(t, s.Cloud.Do(http.MethodPost, "zones/us-central1-a/instances/bastion/setDeletionProtection?deletionProtection=true", ""))
		return []cloudPage{
			{"resize", shopPage + "/resize?size=7", "Google makes 1 more VM"}, {"stop", bastionPage + "/stop", "Stop VM bastion"},
			{"adopt", shopPage + "/adopt", "ignore_changes"}, {"choices", shopPage + "/templates", "No other template"},
			{"drift", bastionPage + "/drift", "Keep theirs"}, {"settle", bastionPage + "/settle?restore=vm.deletionProtection", "Restore VM bastion"},
		}
	},
	"plans": func(t *testing.T, s *webtest.Server) []cloudPage {
		t.Helper()
		id := s.Apply(webtest.Plan("web", "app-v1")).PlanID
		s.Save(webtest.Plan("web", "app-v2"))
		stated, _ := plan.Parse([]byte(webtest.Plan("api", "app-v1")))
		draft := &db.Draft{Plan: stated}
		err := s.Service.AddDraft(t.Context(), access.Owner, draft)
		succeed(t, err)
		s.SetPolicy(sandbox.Project, access.Policy{Approval: true})
		approval := s.Post(shopPage+"/resize?size=7", nil).Path
		return []cloudPage{
			{"plan", views.PlanURL(id), "In place"}, {"revision", views.PlanURL(id) + "/revisions/1", "In place"},
			{"approval", approval, "Drover will"},
			{"rollout", views.RolloutURL(views.Pick{PlanID: id}), "What happens to the VMs"}, {"destroy", views.PlanURL(id) + "/destroy", "Delete group web"},
			{"plan-choices", views.PlanURL(id) + "/templates", "Preview"}, {"review", views.DraftURL(draft.ID) + "/review", "Drover will"},
		}
	},
}

func TestEveryPageOfTheCloudWarnsAndRecovers(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, prepare := range cloudPages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, google := onALine(t, shop)
			pages := prepare(t, server)
			jobs, err := server.Store.Jobs(t.Context(), db.JobFilter{})
			succeed(t, err)
			tabs := make([]*browser.Page, len(pages))
			each := func(do func(*browser.Page, cloudPage)) {
				for i, page := range pages {
					do(tabs[i], page)
				}
			}
			warn := func(p *browser.Page, _ cloudPage) { p.Wait(warns) }
			show := func(p *browser.Page, page cloudPage) {
				p.Wait(fmt.Sprintf("tester.shows(%q) && !%s && document.querySelector('[data-stale-at]')", page.shows, warns))
			}

			// First each page is opened in a hang, on a server that has read nothing.
			for i := range tabs {
				tabs[i] = browser.Open(t, server.URL)
				tabs[i].Allow("status of 502")
			}
			mend := google.hang(t)
			server.Restart()
			each(func(p *browser.Page, page cloudPage) { navigate(p, server.URL+page.path) })
			each(warn)
			mend()
			each(show)

			each(func(p *browser.Page, _ cloudPage) { p.Wait(warnsInTime) })
			mend = google.hang(t)
			each(warn)
			each(func(p *browser.Page, page cloudPage) {
				if !p.Shows(page.shows) {
					t.Errorf("%s has dropped its last reading", page.name)
				}
			})
			tabs[0].InspectVariant("hang-" + pages[0].name)
			tabs[len(tabs)-1].InspectVariant("hang-" + pages[len(tabs)-1].name)
			mend()
			each(show)

			mend = refuse(t, server)
			each(warn)
			each(func(p *browser.Page, page cloudPage) { p.Visit(page.path) })
			each(warn)
			mend()
			each(show)
			if after, _ := server.Store.Jobs(t.Context(), db.JobFilter{}); len(after) != len(jobs) {
				t.Errorf("the pages started %d jobs by themselves", len(after)-len(jobs))
			}
		})
	}
}

func TestWhatIsEnteredInAnOutageIsKeptAndAnswered(t *testing.T) {
	slow(t)
	t.Parallel()
	server, _ := onALine(t, shop)
	group, resize := browser.Open(t, server.URL), browser.Open(t, server.URL)
	resize.Allow("status of 502")
	group.Visit(shopPage)
	group.ClickOn(`[name="vm"]`)
	resize.Visit(shopPage + "/resize")

	mend := refuse(t, server)
	resize.Fill("size", "8")
	resize.Wait(warns)
	group.Wait(warns)
	mend()
	resize.See("Google makes 2 more VMs")
	resize.Wait("!" + warns + ` && document.getElementById("trouble").hidden`)
	group.Wait("!" + warns + ` && document.querySelectorAll('[name="vm"]:checked').length === 1`)

	mend = refuse(t, server)
	resize.Click("Resize group shop to 8")
	resize.See("does not send a form again")
	resize.InspectVariant("outage-unsent")
	mend()
	resize.Click("Go back")
	resize.See("Google makes 2 more VMs")
	if snapshot, _ := server.Cloud.Snapshot("shop"); snapshot.Target != shop.Size || resize.Value("size") != "8" {
		t.Errorf("the group has %d VMs, and the form says %s", snapshot.Target, resize.Value("size"))
	}
}
