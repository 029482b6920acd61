package team

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"drover/db"
)

func TestANoticeIsOnlyText(t *testing.T) {
	heard := make(chan string, 1)
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		heard <- string(body)
	}))
	defer webhook.Close()
	if err := (Courier{}).post(t.Context(), db.Notice{URL: webhook.URL, Message: "web\u202e\u009b failed\nagain"}); err != nil {
		t.Fatal(err)
	}
	if body := <-heard; body != `{"text":"web�� failed\nagain"}` {
		t.Errorf("the webhook heard %q", body)
	}
}
