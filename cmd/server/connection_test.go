package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"drover/handlers/api"
	"drover/web/webtest"
)

func TestAChangeIsNotLostInARedirect(t *testing.T) {
	t.Parallel()
	s, _ := connected(t)
	s.Apply(webtest.Plan("web", "app-v1"))
	behind := func(status int) shell {
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, s.URL+r.URL.RequestURI(), status)
		}))
		t.Cleanup(proxy.Close)
		return shell{"DROVER_URL": proxy.URL, "DROVER_TOKEN": webtest.Token}
	}
	behind(http.StatusMovedPermanently).run(t, "status web", exitOK)
	behind(http.StatusMovedPermanently).run(t, "destroy --yes web", exitFailed, "Set DROVER_URL to "+s.URL)
	behind(http.StatusPermanentRedirect).run(t, "destroy --yes web", exitOK, "Following")
}

// previewing is a server that previews any plan, and leaves all else to a handler.
func previewing(t *testing.T, rest http.HandlerFunc) shell {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // or the server would not notice a client that leaves
		if r.URL.Path == api.Prefix+"/preview" {
			fmt.Fprint(w, `{"title": "Create group web", "steps": [{"number": 1}]}`)
		} else {
			rest(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return shell{"DROVER_URL": server.URL, "stdin": webtest.Plan("web", "app-v1")}
}

func TestAnInterruptionIsNotBlamedOnTheServer(t *testing.T) {
	t.Parallel()
	asked := make(chan struct{})
	sh := previewing(t, func(_ http.ResponseWriter, r *http.Request) {
		asked <- struct{}{}
		<-r.Context().Done()
	})
	for line, want := range map[string]string{"plans": "interrupted", "apply -": "may have started"} {
		p := sh.start(t, strings.Fields(line)...)
		<-asked
		p.interrupt()
		if printed := p.exits(exitFailed, "interrupted", want).printed(); strings.Contains(printed, "Is it running") {
			t.Errorf("drover %s: %s", line, printed)
		}
	}
}

func TestAChangeWhoseAnswerIsLostMayHaveStarted(t *testing.T) {
	t.Parallel()
	previewing(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }).run(t, "apply -", exitFailed, "may have started")
}

func TestAChangeIsShownBeforeItWaitsForApproval(t *testing.T) {
	t.Parallel()
	sh := previewing(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			fmt.Fprint(w, `{"state": "rejected"}`)
			return
		}
		w.WriteHeader(http.StatusConflict)
		fmt.Fprint(w, `{"error": {"code": "awaiting-approval", "approvalId": "a"}}`)
	})
	if printed := sh.run(t, "apply -", exitFailed, "rejected").printed(); !strings.HasPrefix(printed, "Create group web") {
		t.Errorf("got %s", printed)
	}
}
