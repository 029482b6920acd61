package web_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"drover/web"
	"drover/web/webtest"
)

func TestReadinessFollowsTheDatabaseAndHealthDoesNot(t *testing.T) {
	t.Parallel()
	s := webtest.Start(t, guarded)
	if code := ask(s, http.MethodGet, "http://any.example/readyz", nil).Code; code != http.StatusOK {
		t.Errorf("/readyz: %d", code)
	}
	s.Apply(webtest.Plan("web", "app-v1")) // by which time the runner has started
	if err := s.Store.Close(); err != nil {
		t.Fatal(err)
	}
	if ready, healthy := ask(s, http.MethodGet, "/readyz", nil).Code, ask(s, http.MethodGet, "/healthz", nil).Code; ready != http.StatusServiceUnavailable || healthy != http.StatusOK {
		t.Errorf("with the database closed, /readyz: %d, /healthz: %d", ready, healthy)
	}
}

func TestStoppingLetsARequestFinish(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	closed, served := &closeSignal{Listener: listener, closed: make(chan struct{})}, make(chan error, 1)
	go func() {
		served <- web.Serve(ctx, closed, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			stop()
			<-closed.closed
			if r.Context().Err() == nil {
				_, _ = io.WriteString(w, "finished")
			}
		}))
	}()
	response, err := http.Get("http://" + listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); err != nil || string(body) != "finished" || <-served != nil {
		t.Errorf("got %q, %v", body, err)
	}
}

type closeSignal struct {
	net.Listener
	closed chan struct{}
}

func (l *closeSignal) Close() error {
	close(l.closed)
	return l.Listener.Close()
}

func TestMetricsCountByRouteAndState(t *testing.T) {
	t.Parallel()
	s := webtest.Start(t, webtest.Options{})
	done := s.Apply(webtest.Plan("web", "app-v1"))
	for _, path := range []string{"/jobs/" + done.ID, "/api/v1/jobs/unknown", "/api/v1/groups", "/an-address-that-anyone-can-make-up"} {
		s.Get(path)
	}
	scraped := s.Get("/metrics").Body
	for _, line := range []string{
		`drover_build_info{version="test"} 1`, `drover_jobs{state="succeeded"} 1`, `drover_jobs{state="paused"} 0`,
		`drover_groups{project="demo-project",state="trouble"} 0`, `drover_fleet_up{project="demo-project"} 1`, `drover_fleet_age_seconds{project="demo-project"}`,
		`drover_http_requests_total{code="200",method="get",route="/jobs/{id}"} 1`,
		`drover_http_requests_total{code="404",method="get",route="/api/v1/jobs/{id}"} 1`,
	} {
		if !strings.Contains(scraped, line) {
			t.Errorf("the metrics lack %s", line)
		}
	}
	if strings.Contains(scraped, "anyone-can-make-up") {
		t.Error("an address became a label")
	}
}
