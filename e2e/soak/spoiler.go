package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"

	"drover/internal/sandbox"
)

// spoiler stands before the sandbox. It answers one call in twenty with 503, and loses the reply to another.
type spoiler struct {
	cloud         *sandbox.Cloud
	calls, spoilt atomic.Int64

	mu sync.Mutex
	// inserts holds the request ids under which each resource was asked for.
	inserts map[string]map[string]bool
}

func (s *spoiler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.calls.Add(1)
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // its server has just been killed
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	s.noteInsert(r, body)
	switch rand.N(20) {
	case 0:
		s.spoilt.Add(1)
		http.Error(w, `{"error": {"code": 503, "message": "Try again.", "errors": [{"reason": "backendError"}]}}`, http.StatusServiceUnavailable)
	case 1:
		s.spoilt.Add(1)
		s.cloud.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	default:
		s.cloud.ServeHTTP(w, r)
	}
}

func (s *spoiler) noteInsert(r *http.Request, body []byte) {
	var resource struct{ Name string }
	if r.Method != http.MethodPost || json.Unmarshal(body, &resource) != nil || resource.Name == "" {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	link := r.URL.Path + "/" + resource.Name
	if s.inserts[link] == nil {
		s.inserts[link] = map[string]bool{}
	}
	s.inserts[link][r.URL.Query().Get("requestId")] = true
}

// holds fails unless each resource was asked for under one request id, and the cloud has the number given.
func (s *spoiler) holds(want int) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := 0
	for link, ids := range s.inserts {
		if len(ids) > 1 {
			err = errors.Join(err, fmt.Errorf("%s was asked for %d times", link, len(ids)))
		}
		answer := httptest.NewRecorder()
		s.cloud.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, link, nil))
		if answer.Code == http.StatusOK {
			found++
		}
	}
	if found != want {
		err = errors.Join(err, fmt.Errorf("the cloud holds %d resources, not %d", found, want))
	}
	return err
}
