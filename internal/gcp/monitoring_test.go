package gcp_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"drover/internal/promql"
	"drover/internal/sandbox"
)

func TestOnlyCloudMonitoringGetsGooglesCredentials(t *testing.T) {
	s := newTokenServers(t)
	var heard http.Header
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { heard = r.Header }))
	defer other.Close()
	cloud := s.signIn(t, "flag")
	cloud.RefuseWrites()
	client := promql.New(cloud, []promql.Source{{Name: "prom", URL: other.URL}})

	values, err := client.Query(t.Context(), "", sandbox.Project, "vector(1)", time.Now())
	if err != nil || !slices.Equal(values, []float64{1}) || s.sent.Get("Authorization") != "Bearer robot" {
		t.Errorf("Cloud Monitoring was sent %v, and gave %v and %v", s.sent, values, err)
	}
	_, _ = client.Query(t.Context(), "prom", sandbox.Project, "vector(1)", time.Now())
	if heard == nil {
		t.Fatal("the other source was not asked")
	}
	for name := range heard {
		if name == "Authorization" || strings.HasPrefix(name, "X-Goog") {
			t.Errorf("the other source was sent %s", name)
		}
	}
}
