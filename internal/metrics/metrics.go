// Package metrics counts what a server does, for Prometheus. The names and labels of the series are kept in later
// releases, and their help texts are their manual.
package metrics

import (
	"context"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"drover/db"
	"drover/internal/fleet"
	"drover/internal/job"
)

// countTimeout bounds a scrape's wait for the database.
const countTimeout = 5 * time.Second

// Metrics are one process's counters.
type Metrics struct {
	registry    *prometheus.Registry
	requests    *prometheus.CounterVec
	googleCalls *prometheus.CounterVec
	googleTime  *prometheus.HistogramVec
}

// New returns counters that stand at zero.
func New(version string) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	add.NewGauge(prometheus.GaugeOpts{Name: "drover_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version}}).Set(1)
	return &Metrics{
		registry: registry,
		requests: add.NewCounterVec(prometheus.CounterOpts{
			Name: "drover_http_requests_total", Help: "Requests answered. A stream counts when it ends.",
		}, []string{"route", "method", "code"}),
		googleCalls: add.NewCounterVec(prometheus.CounterOpts{
			Name: "drover_google_requests_total", Help: "Calls to Google, by status, or none if there was no answer.",
		}, []string{"method", "code"}),
		googleTime: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "drover_google_request_duration_seconds", Help: "Time until Google answered, long polls included.",
			Buckets: []float64{.05, .1, .25, .5, 1, 2.5, 5, 10, 30},
		}, []string{"method"}),
	}
}

// Requests counts the requests that a handler answers, under the route that each turned out to match.
func (m *Metrics) Requests(route func(context.Context) string) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return promhttp.InstrumentHandlerCounter(m.requests, next, promhttp.WithLabelFromCtx("route", route))
	}
}

// Google counts and times the calls that go through a transport.
func (m *Metrics) Google(next http.RoundTripper) http.RoundTripper {
	return promhttp.RoundTripperFunc(func(request *http.Request) (*http.Response, error) {
		began, code := time.Now(), "none"
		response, err := next.RoundTrip(request)
		switch {
		case err == nil:
			code = strconv.Itoa(response.StatusCode)
		case request.Context().Err() == context.Canceled: // Drover lost interest, which says nothing about Google
			return response, err
		}
		m.googleCalls.WithLabelValues(request.Method, code).Inc()
		m.googleTime.WithLabelValues(request.Method).Observe(time.Since(began).Seconds())
		return response, err
	})
}

// Handler answers scrapes with the counters, and with the state of a store and a fleet. It never calls Google.
func (m *Metrics) Handler(store *db.Store, watched *fleet.Fleet, log *slog.Logger) http.Handler {
	now := prometheus.NewRegistry()
	now.MustRegister(state{store, watched})
	return promhttp.HandlerFor(prometheus.Gatherers{m.registry, now}, promhttp.HandlerOpts{
		ErrorHandling: promhttp.ContinueOnError, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	})
}

var (
	jobs     = prometheus.NewDesc("drover_jobs", "Jobs in the database.", []string{"state"}, nil)
	groups   = prometheus.NewDesc("drover_groups", "Managed instance groups, as last read: trouble, changing, outdated or stable.", []string{"project", "state"}, nil)
	trouble  = prometheus.NewDesc("drover_group_trouble", "1 for each group in trouble, with the kind of its first problem.", []string{"project", "location", "name", "kind"}, nil)
	silenced = prometheus.NewDesc("drover_group_silenced", "1 for each group whose alerts are silenced.", []string{"project", "location", "name"}, nil)
	fleetUp  = prometheus.NewDesc("drover_fleet_up", "Whether the last list of a project's groups worked.", []string{"project"}, nil)
	age      = prometheus.NewDesc("drover_fleet_age_seconds", "Age of the last list of a project's groups that worked. Lists are rarer while nobody looks.", []string{"project"}, nil)
)

var jobStates = []job.State{job.Queued, job.Running, job.Paused, job.Succeeded, job.Failed, job.Cancelled, job.RolledBack, job.Stopped}

// state reads its gauges at each scrape. A state with nothing in it is reported as 0, so that alerts see it.
type state struct {
	store *db.Store
	fleet *fleet.Fleet
}

func (state) Describe(to chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{jobs, groups, trouble, silenced, fleetUp, age} {
		to <- desc
	}
}

func (s state) Collect(to chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		to <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	ctx, cancel := context.WithTimeout(context.Background(), countTimeout)
	defer cancel()
	if counts, err := s.store.CountJobs(ctx); err != nil {
		to <- prometheus.NewInvalidMetric(jobs, err)
	} else {
		for _, state := range jobStates {
			gauge(jobs, float64(counts[state]), string(state))
		}
	}

	overview, counts := s.fleet.LastOverview(), map[[2]string]float64{}
	for _, group := range overview.Groups {
		counts[[2]string{group.Link.Project, string(group.State)}]++
		if group.State == fleet.Troubled {
			gauge(trouble, 1, group.Link.Project, group.Link.Location, group.Link.Name, string(group.Trouble[0].Kind))
		}
	}
	var watched db.Groups
	for _, status := range overview.Projects {
		watched.Projects = append(watched.Projects, status.Project)
		up := 0.0
		if !status.ReadAt.IsZero() {
			if status.Err == nil {
				up = 1
			}
			gauge(age, time.Since(status.ReadAt).Seconds(), status.Project)
			for _, state := range fleet.States {
				gauge(groups, counts[[2]string{status.Project, string(state)}], status.Project, string(state))
			}
		}
		gauge(fleetUp, up, status.Project)
	}
	silences, err := s.store.Silences(ctx, watched)
	if err != nil {
		to <- prometheus.NewInvalidMetric(silenced, err)
	}
	for _, silence := range silences {
		gauge(silenced, 1, silence.Group.Project, silence.Group.Location, silence.Group.Name)
	}
}
