package main

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"drover/internal/plan"
	"drover/internal/promql"
	"drover/internal/sandbox"
	"drover/web"
	"drover/web/webtest"
)

func findPrometheus(t *testing.T) string {
	t.Helper()
	if testing.Short() {
		t.Skip("it waits for a real Prometheus; make test-all runs it")
	}
	path, err := exec.LookPath("prometheus")
	if err != nil && os.Getenv("DROVER_TEST_PROMETHEUS") == "required" {
		t.Fatal(err)
	}
	if err != nil {
		t.Skip("prometheus is not on PATH; .ci/run installs Debian's package")
	}
	return path
}

// startPrometheus runs a Prometheus that scrapes one exporter. It returns once that has been scraped.
func startPrometheus(t *testing.T, program, listen string, exporter http.HandlerFunc) (stop func()) {
	t.Helper()
	scraped := make(chan struct{})
	firstScrape := sync.OnceFunc(func() { close(scraped) })
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		exporter(w, r)
		firstScrape()
	}))
	t.Cleanup(target.Close)
	dir := t.TempDir()
	config := fmt.Sprintf("scrape_configs: [{job_name: vms, scrape_interval: 500ms, static_configs: [{targets: [%q]}]}]", target.Listener.Addr())
	if err := os.WriteFile(filepath.Join(dir, "prometheus.yml"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	var log strings.Builder
	server := exec.CommandContext(t.Context(), program, "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address="+listen)
	server.Dir, server.Stderr = dir, &log
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan struct{})
	go func() { _ = server.Wait(); close(ended) }()
	stop = func() { _ = server.Process.Kill(); <-ended }
	t.Cleanup(stop)
	select {
	case <-scraped:
	case <-ended:
		t.Fatalf("Prometheus ended:\n%s", &log)
	}
	return stop
}

func freeAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

func TestARealPrometheusGatesARollout(t *testing.T) {
	program, listen := findPrometheus(t), freeAddress(t)
	sources := []promql.Source{{Name: "prom", URL: "http://" + listen}}
	s := webtest.Start(t, webtest.Options{Configure: func(config *web.Config) { config.MetricsSources = sources }})
	sh := shell{"DROVER_URL": s.URL}

	// Each VM counts ten requests a second. One that booted app-errors fails two of them.
	began := time.Now()
	stop := startPrometheus(t, program, listen, func(w http.ResponseWriter, r *http.Request) {
		disks, _ := s.Client.DiskSources(r.Context(), sandbox.Project)
		for _, disk := range disks.Items {
			fmt.Fprintf(w, "requests_total{vm=\"%s:80\",code=\"200\"} %f\n", disk.Disk.Name, 8*time.Since(began).Seconds())
			if disk.Image.Name == "app-errors" {
				fmt.Fprintf(w, "requests_total{vm=\"%s:80\",code=\"500\"} %f\n", disk.Disk.Name, 2*time.Since(began).Seconds())
			}
		}
	})

	const share = `(sum(rate(requests_total{vm=~"{{new_vms}}:80", code="500"}[1m])) or vector(0)) / sum(rate(requests_total{vm=~"{{new_vms}}:80"}[1m]))`
	gated := func(image, query, deadline string) string {
		return webtest.Plan("web", image, "rollout.soak", "2s", "rollout.deadline", deadline,
			"rollout.metrics", "[{name: errors, max: 0.01, source: prom}]", "rollout.metrics[0].query", query)
	}
	inFolder(t, "v1.yaml", gated("app-v1", share, "1m"), "erring.yaml", gated("app-errors", share, "1m"), "v2.yaml", gated("app-v2", share, "1m"),
		"typo.yaml", gated("app-v2", "sum(rate(requests_total))", "1m"), "back.yaml", gated("app-v1", share, "2s"))
	sh.run(t, "apply v1.yaml", exitOK)
	sh.run(t, "check typo.yaml", exitFailed, "rollout.metrics[0].query", "expected type range vector")
	sh.run(t, "apply erring.yaml", exitFailed, "Rolled back", "Metric errors is 0.2", "For the old VMs it is 0.")
	sh.run(t, "apply v2.yaml", exitOK, "Metric errors is 0, and must be at most 0.01")

	names := plan.QueryNames{Group: plan.Link{Project: "example.com:shop", Location: "us-east1", Name: `a"} or b{c='\`}}
	for _, ready := range plan.ReadyGates() {
		values, err := promql.New(nil, sources).Query(t.Context(), "prom", "", ready.Query.Fill(names), time.Now())
		if err != nil || len(values) > 0 {
			t.Errorf("with no data, the ready gate %s gives %v and %v", ready.Name, values, err)
		}
	}

	stop()
	sh.run(t, "apply back.yaml", exitFailed, "Pausing", "source prom gave no answer")
}

func TestAMetricsSourceMustBeNamedAndWellFormed(t *testing.T) {
	for value, want := range map[string]string{
		"http://127.0.0.1:9":                   "write NAME=URL",
		"prom=127.0.0.1:9":                     "http://",
		"prom=http://127.0.0.1:9/api/v1/query": "Drover adds it",
		"a=http://127.0.0.1:9 --metrics-source a=http://127.0.0.1:9": "defined twice",
	} {
		shell{}.run(t, "serve --metrics-source "+value, exitUsage, want)
	}
}
