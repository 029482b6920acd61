package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"drover/e2e/browser"
	"drover/internal/promql"
	"drover/views"
	"drover/web"
	"drover/web/webtest"
)

// scripted is a source that gives 0.002 for the VMs that there were at first, and for any other whatever it was last told.
type scripted struct {
	mu       sync.Mutex
	oldVM    string
	ofNewVMs string
}

func (s *scripted) say(ofNewVMs string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ofNewVMs = ofNewVMs
}

func (s *scripted) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	value := s.ofNewVMs
	if strings.Contains(r.FormValue("query"), s.oldVM) {
		value = "0.002"
	}
	fmt.Fprintf(w, `{"status": "success", "data": {"resultType": "scalar", "result": [1, %q]}}`, value)
}

func withSource(t *testing.T, source http.Handler) *webtest.Server {
	t.Helper()
	prometheus := httptest.NewServer(source)
	t.Cleanup(prometheus.Close)
	options := watchable
	options.Configure = func(config *web.Config) { config.MetricsSources = []promql.Source{{Name: "prom", URL: prometheus.URL}} }
	return webtest.Start(t, options)
}

func TestAJobsPageChartsTheMetricThatFailsIt(t *testing.T) {
	t.Parallel()
	source := &scripted{ofNewVMs: "NaN"}
	s := withSource(t, source)
	settings := []string{"rollout.soak", "12s", "rollout.deadline", "5m", "rollout.metrics", `[{name: errors, query: 'errors{vm=~"{{new_vms}}"}', max: 0.01, source: prom}]`}
	s.Apply(webtest.Plan("web", "app-v1", settings...))
	group, err := s.Cloud.Snapshot("web")
	succeed(t, err)
	source.mu.Lock()
	source.oldVM = group.VMs[0].Name
	source.mu.Unlock()

	page := browser.Open(t, s.URL)
	page.Visit(views.JobURL(s.Begin(webtest.Plan("web", "app-errors", settings...)).ID))
	page.See("Metric errors", "No value", "Source prom has no data")
	source.say("0.004")
	page.See("Within bounds", "it was last 0.004, and for the old 0.002")
	source.say("0.03")
	page.See("Out of bounds", "Metric errors is 0.03, and must be at most 0.01", "Rolled back to")
	page.Inspect("rollout-metric")
}

func TestTheWizardOffersReadyGatesAndShowsAPresentValue(t *testing.T) {
	t.Parallel()
	f := startWizard(t, withSource(t, &scripted{}), false, "Web tier")
	f.set("name", "shop")
	f.activate(element("#to-scale"), "")
	f.press("Gate on the balancer's errors")
	f.See("answers with a 5xx", "needs the rollout mode replace", "each step soaks for at least 6m", "the group has no VMs yet")
	f.press("Gate on your own query")
	f.set("rollout.metrics[1].source", "prom", "rollout.metrics[1].query", `errors{vm=~"{{new_vms}}"}`, "rollout.metrics[1].max", "0.001")
	f.See("Present value: 0.002, which is out of bounds")
	f.Inspect("wizard-metric-gates")
	f.press("Use the mode replace")
	f.Wait(`!tester.shows("needs the rollout mode replace")`)
}
