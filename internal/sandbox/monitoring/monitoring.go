// Package monitoring simulates Cloud Monitoring's PromQL route, for the CPU of
// VMs and the requests that Application Load Balancers send to groups. As at
// Google, a metric is sampled each minute and its newest samples are hidden.
package monitoring

import (
	"cmp"
	"math"
	"net/url"
	"strconv"
	"time"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/compute/balancer"
	"drover/internal/sandbox/compute/instance"
	"drover/internal/sandbox/rest"
	"drover/internal/sandbox/sim"
)

// A Controller answers queries. It has no state: samples follow from the VMs that exist, and from when they booted.
type Controller struct {
	*sim.World
	instances *instance.Controller
	balancers *balancer.Controller
}

// Serve adds the query route to endpoints.
func Serve(world *sim.World, instances *instance.Controller, balancers *balancer.Controller, endpoints rest.Endpoints) {
	c := &Controller{World: world, instances: instances, balancers: balancers}
	for _, method := range []string{"GET", "POST"} {
		endpoints.Add(method+" location/*/prometheus/*/v1/*", "monitoring.timeSeries.list", c.query)
	}
}

// A BadQuery is refused in Prometheus's format, where every other error is in Google's.
type BadQuery struct {
	Status  string `json:"status"`
	Type    string `json:"errorType"`
	Message string `json:"error"`
}

func (b *BadQuery) Error() string { return b.Message }

func badQuery(message string) error {
	return &BadQuery{Status: "error", Type: "bad_data", Message: `invalid parameter "query": ` + message}
}

type answer struct {
	Status string `json:"status"`
	Data   struct {
		ResultType string `json:"resultType"`
		Result     any    `json:"result"`
	} `json:"data"`
}

type shownSeries struct {
	Metric labels `json:"metric"`
	Value  [2]any `json:"value"`
}

func (c *Controller) query(r *rest.Call) (any, error) {
	if r.Resource != "location/global/prometheus/api/v1/query" {
		return nil, apierror.NotSimulated(r.Resource)
	}
	form, err := url.ParseQuery(string(r.Body))
	if err != nil {
		return nil, apierror.BadRequest("The body is not a form.")
	}
	at, err := parseTime(cmp.Or(form.Get("time"), r.Query.Get("time")), c.Now)
	if err != nil {
		return nil, apierror.BadRequest("The time is neither in seconds nor in RFC 3339.")
	}
	result, err := evaluate(cmp.Or(form.Get("query"), r.Query.Get("query")), at, c.series)
	if err != nil {
		return nil, badQuery(err.Error())
	}
	show := func(value float64) [2]any {
		return [2]any{float64(at.UnixMilli()) / 1000, strconv.FormatFloat(value, 'f', -1, 64)}
	}
	shown := []shownSeries{}
	for _, one := range result.vector {
		shown = append(shown, shownSeries{one.labels, show(one.value)})
	}
	out := answer{Status: "success"}
	out.Data.ResultType, out.Data.Result = "vector", shown
	if result.scalar != nil {
		out.Data.ResultType, out.Data.Result = "scalar", show(*result.scalar)
	}
	return out, nil
}

func parseTime(text string, now time.Time) (time.Time, error) {
	if text == "" {
		return now, nil
	}
	if seconds, err := strconv.ParseFloat(text, 64); err == nil {
		return time.UnixMilli(int64(math.Round(seconds * 1000))), nil
	}
	return time.Parse(time.RFC3339, text)
}
