package handlers_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a-h/templ"

	"drover/handlers"
)

// serve runs a feed for a while of simulated time, and returns what it wrote.
func serve(t *testing.T, lasting time.Duration, feed handlers.Feed) (answer *httptest.ResponseRecorder, err error) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), lasting)
		defer cancel()
		answer = httptest.NewRecorder()
		err = handlers.Serve(answer, httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil), feed)
	})
	return answer, err
}

func TestQuietStreamSendsItsSnapshotOnceAndThenHeartbeats(t *testing.T) {
	answer, err := serve(t, 50*time.Second, handlers.Feed{Every: time.Second, Send: func(s *handlers.Stream) (bool, error) {
		return false, s.Snapshot(templ.Raw("same"))
	}})
	want := "data: same\n\n" + strings.Repeat("event: heartbeat\ndata: \n\n", 3)
	if err != nil || answer.Body.String() != want || answer.Header().Get("X-Accel-Buffering") != "no" {
		t.Errorf("got %q, %v, %v", answer.Body, answer.Header(), err)
	}
}

func TestTextCannotStartAnEventOfItsOwn(t *testing.T) {
	answer, _ := serve(t, time.Minute, handlers.Feed{Send: func(s *handlers.Stream) (bool, error) {
		return true, s.Send(handlers.Event{ID: 7, Data: "a\r\revent: done\r\nb\n\nid: 9"})
	}})
	want := "id: 7\ndata: a\ndata: \ndata: event: done\ndata: b\ndata: \ndata: id: 9\n\nevent: done\ndata: \n\n"
	if answer.Body.String() != want {
		t.Errorf("got %q", answer.Body)
	}
}

func TestStreamThatFailsAtOnceWritesNothing(t *testing.T) {
	fault := errors.New("no such job")
	answer, err := serve(t, time.Minute, handlers.Feed{Send: func(*handlers.Stream) (bool, error) { return false, fault }})
	if !errors.Is(err, fault) || answer.Body.Len() > 0 {
		t.Errorf("got %q, %v", answer.Body, err)
	}
}
