package sandbox_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"drover/internal/sandbox"
)

const (
	queryRoute = "/v1/projects/demo-project/location/global/prometheus/api/v1/query"
	cpu        = "compute_googleapis_com:instance_cpu_utilization"
	requests   = "loadbalancing_googleapis_com:https_backend_request_count"
)

// measure returns a query's values as of some time ago, or the status and message of its refusal.
func (w *world) measure(query string, ago time.Duration) string {
	form := url.Values{"query": {query}, "time": {w.clock.now.Add(-ago).Format(time.RFC3339)}}
	status, reply := w.send(http.MethodPost, queryRoute, form.Encode())
	if status != http.StatusOK {
		return fmt.Sprint(status, " ", string(reply))
	}
	var answer struct {
		Data struct{ Result []struct{ Value [2]any } }
	}
	w.check(json.Unmarshal(reply, &answer))
	var found []string
	for _, series := range answer.Data.Result {
		found = append(found, fmt.Sprintf("%.5s", series.Value[1]))
	}
	return strings.Join(found, " ")
}

func TestMetricsLagAndStopAtTheGroup(t *testing.T) {
	w := newWorld(t)
	for name, image := range map[string]string{"good": "app-v1", "bad": "app-errors"} {
		w.check(w.AddGroup(sandbox.GroupSpec{Name: name, Size: 2, Image: image}))
		w.check(w.AddBackendService("front-"+name, name))
	}
	snapshot, _ := w.Snapshot("bad")
	equal(t, "erring VMs that serve", snapshot.Serving, 2)

	const lag = 4 * time.Minute
	for query, want := range map[string]string{
		`sum by (backend_name) (rate(` + requests + `[2m]))`:                                                                  "20 20",
		`sum(rate(` + requests + `{response_code_class="500"}[2m])) / sum(rate(` + requests + `{backend_name="bad"}[2m]))`:    "0.2",
		`sum(rate(` + requests + `{response_code_class="500", backend_name="good"}[2m]))`:                                     "",
		`sum(rate(` + requests + `{backend_name="none"}[2m])) or vector(0)`:                                                   "0",
		`rate(` + requests + `{instance_name=~"bad-.*"}[2m])`:                                                                 "",
		`100 * max(` + cpu + `{instance_name!~"bad-.*"})`:                                                                     "30",
		`histogram_quantile(0.5, rate(loadbalancing_googleapis_com:https_backend_latencies_bucket{backend_name="good"}[2m]))`: "37.5",
	} {
		equal(t, query, w.measure(query, lag), want)
	}
	equal(t, "the last two minutes", w.measure(`rate(`+requests+`[2m])`, 0), "")

	for _, query := range []string{"", "sum(", "rate(" + cpu + "[2m])", cpu + `{zone=~"("}`, cpu + "[2m]", cpu + "{zone", "1 1"} {
		contains(t, query, w.measure(query, lag), `400 {"status":"error","errorType":"bad_data"`)
	}
	w.check(w.Inject(sandbox.MissingPermission("monitoring.timeSeries.list")))
	contains(t, "without the permission", w.measure(cpu, lag), `403 {"error":{`)
}
