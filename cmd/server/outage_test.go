package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"drover/handlers/api"
	"drover/web/webtest"
)

func TestApplyRidesOutADatabaseOutageAtEveryRequest(t *testing.T) {
	t.Parallel()
	answers := map[string]struct {
		status int
		body   string
	}{
		"/preview":       {http.StatusOK, `{"title": "Create group web", "steps": [{"number": 1}]}`},
		"/apply":         {http.StatusConflict, `{"error": {"code": "awaiting-approval", "approvalId": "a"}}`},
		"/approvals/a":   {http.StatusOK, `{"state": "approved", "jobIds": ["j"]}`},
		"/jobs/j/events": {http.StatusOK, "event: done\ndata: \n\n"},
		"/jobs/j":        {http.StatusOK, `{"state": "succeeded", "outcome": "All is well."}`},
	}
	var refused sync.Map
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := answers[strings.TrimPrefix(r.URL.Path, api.Prefix)]
		if _, before := refused.LoadOrStore(r.URL.Path, true); !before {
			answer.status, answer.body = http.StatusServiceUnavailable, `{"error": {"code": "database", "message": "The database cannot be reached."}}`
		}
		w.WriteHeader(answer.status)
		fmt.Fprint(w, answer.body)
	}))
	defer server.Close()
	shell{"DROVER_URL": server.URL, "stdin": webtest.Plan("web", "app-v1")}.run(t, "apply -", exitOK, "cannot use its database", "All is well.")
	refused.Clear()
	shell{"DROVER_URL": server.URL}.run(t, "status", exitFailed, "The database cannot be reached.")
}

func TestAnOutageIsNamedOnceAndWaitedForOnlySoLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var away outage
		var said strings.Builder
		if away.wait(t.Context(), &said, &api.Error{Code: "forbidden"}) {
			t.Error("a refusal is waited for")
		}
		began, tries := time.Now(), 1
		for away.wait(t.Context(), &said, &api.Error{Code: "database"}) {
			tries++
		}
		if waited := time.Since(began); waited != retryFor || strings.Count(said.String(), "\n") != 1 {
			t.Errorf("tried %d times in %v, and said %q", tries, waited, said.String())
		}
	})
}
