package promql_test

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"drover/internal/promql"
)

func ask(t *testing.T, handler http.HandlerFunc) ([]float64, error) {
	t.Helper()
	server := httptest.NewServer(handler)
	defer server.Close()
	address := strings.Replace(server.URL, "//", "//drover:secret@", 1) + "/secret/?key=secret"
	return promql.New(nil, []promql.Source{{Name: "prom", URL: address}}).Query(t.Context(), "prom", "shop", "up", time.Now())
}

func success(kind, result string) string {
	return `{"status": "success", "data": {"resultType": "` + kind + `", "result": ` + result + `}}`
}

func withWarning(warning string) string {
	return `{"status": "success", "warnings": ["` + warning + `"], "data": {"resultType": "scalar", "result": [1, "0"]}}`
}

func TestOnlyNumbersAreValues(t *testing.T) {
	for answer, want := range map[string][]float64{
		success("scalar", `[1, "0.5"]`):                           {0.5},
		success("vector", `[]`):                                   nil,
		withWarning("PromQL info: metric might not be a counter"): {0},
		success("vector", `[{"metric": {}, "value": [1, "NaN"]}, {"metric": {}, "value": [1, "+Inf"]}, {"metric": {}, "value": [1, "2"]}]`): {math.MaxFloat64, 2},
	} {
		got, err := ask(t, func(w http.ResponseWriter, r *http.Request) {
			if _, password, _ := r.BasicAuth(); password != "secret" || r.URL.Path != "/secret/api/v1/query" || r.FormValue("query") != "up" {
				t.Errorf("the source was asked %s with %v", r.URL, r.Form)
			}
			fmt.Fprint(w, answer)
		})
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%s gives %v and %v, want %v", answer, got, err, want)
		}
	}
}

func TestAFailureIsExplainedWithoutTheAddress(t *testing.T) {
	for _, tt := range []struct {
		status     int
		body, want string
		ofQuery    bool
	}{
		{http.StatusBadRequest, `{"status": "error", "errorType": "bad_data", "error": "parse\nerror"}`, "refuses the query: parse error", true},
		{http.StatusOK, success("matrix", `[]`), "a range of values", true},
		{http.StatusUnprocessableEntity, `{"status": "error", "errorType": "execution", "error": "too many samples"}`, "failed: too many samples", false},
		{http.StatusOK, withWarning("remote_read: no answer from secret"), "incomplete", false},
		{http.StatusBadGateway, "secret", "502", false},
		{http.StatusFound, "", "302", false},
		{http.StatusOK, "<html>secret", "did not answer as Prometheus does", false},
		{http.StatusOK, "{}", "did not answer as Prometheus does", false},
		{http.StatusOK, strings.Repeat(" ", 5<<20), "over 4 MB", false},
		{0, "", "gave no answer", false},
	} {
		values, err := ask(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/elsewhere" {
				t.Error("a redirect was followed")
			}
			if tt.status == 0 {
				panic(http.ErrAbortHandler)
			}
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(tt.status)
			fmt.Fprint(w, tt.body)
		})
		_, ofQuery := errors.AsType[promql.QueryError](err)
		if said := fmt.Sprint(err); values != nil || ofQuery != tt.ofQuery || !strings.Contains(said, tt.want) || strings.Contains(said, "secret") {
			t.Errorf("%d %.40q gives %v and %v, want %q", tt.status, tt.body, values, err, tt.want)
		}
	}
}
