package provision

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"

	"drover/internal/plan"
)

// fault is a way to break one call.
type fault string

const (
	crashBefore fault = "crash before"
	crashAfter  fault = "crash after"
	loseReply   fault = "lost reply"
	refuseCall  fault = "no connection"
	// gatewayNotFound is the page of a proxy that has lost its route.
	gatewayNotFound fault = "a gateway's 404"
	forbidden       fault = "Google's 403"
)

// refuseChanges has Google refuse every call that would change something.
func refuseChanges(call sent) fault {
	if call.changes() {
		return forbidden
	}
	return ""
}

// sent is one call to the cloud. Its path has generated names masked, and nth counts the calls like it from 0.
type sent struct {
	method, path string
	nth          int
	body         string
}

var (
	generatedName = regexp.MustCompile(`(operations|instances|snapshots)/[^/]+`)
	readByPost    = regexp.MustCompile(`[/:](wait|list[A-Z]\w*|getHealth|getIamPolicy|query)$`)
)

func (s sent) changes() bool { return s.method != http.MethodGet && !readByPost.MatchString(s.path) }

// wire records the server's calls to the cloud, and breaks those that a test chooses.
type wire struct {
	next http.RoundTripper
	kill func()

	mu     sync.Mutex
	calls  []sent
	counts map[string]int
	choose func(sent) fault
}

// breakWith forgets the calls so far, and has choose decide the fate of each from now on.
func (w *wire) breakWith(choose func(sent) fault) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.calls, w.counts, w.choose = nil, nil, choose
}

func (w *wire) all() []sent {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.calls)
}

func (w *wire) changes() []sent {
	return slices.DeleteFunc(w.all(), func(call sent) bool { return !call.changes() })
}

func (w *wire) note(request *http.Request) fault {
	path := strings.TrimPrefix(request.URL.Path, "/compute/v1/projects/demo-project/")
	call := sent{method: request.Method, path: generatedName.ReplaceAllString(path, "$1/NAME")}
	if request.GetBody != nil {
		call.body = string(must(io.ReadAll(must(request.GetBody()))))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.counts == nil {
		w.counts = map[string]int{}
	}
	call.nth = w.counts[call.method+call.path]
	w.counts[call.method+call.path]++
	w.calls = append(w.calls, call)
	if w.choose == nil {
		return ""
	}
	return w.choose(call)
}

func (w *wire) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	chosen := w.note(request)
	if chosen == "" && strings.HasSuffix(request.URL.Path, "/machineTypes") {
		return w.listMachineTypes(request)
	}
	if chosen == "" {
		return w.next.RoundTrip(request)
	}
	if chosen == gatewayNotFound {
		return served(http.NotFound).RoundTrip(request)
	}
	if chosen == forbidden {
		return served(func(reply http.ResponseWriter, _ *http.Request) {
			reply.Header().Set("Content-Type", "application/json")
			reply.WriteHeader(http.StatusForbidden)
			_, _ = io.WriteString(reply, `{"error": {"code": 403, "message": "Required permission", "errors": [{"reason": "forbidden"}]}}`)
		}).RoundTrip(request)
	}
	if chosen == crashAfter || chosen == loseReply {
		if response, err := w.next.RoundTrip(request); err == nil {
			_ = response.Body.Close()
		}
	}
	if chosen == crashBefore || chosen == crashAfter {
		w.kill()
	}
	return nil, errors.New(string(chosen))
}

// machineTypes holds the pages of that list by their address. They are long, and the same in every world.
var machineTypes sync.Map

func (w *wire) listMachineTypes(request *http.Request) (*http.Response, error) {
	page, known := machineTypes.Load(request.URL.String())
	if !known {
		response, err := w.next.RoundTrip(request)
		if err != nil || response.StatusCode != http.StatusOK {
			return response, err
		}
		defer response.Body.Close()
		page = must(io.ReadAll(response.Body))
		machineTypes.Store(request.URL.String(), page)
	}
	return served(func(rw http.ResponseWriter, _ *http.Request) { _, _ = rw.Write(page.([]byte)) }).RoundTrip(request)
}

// served answers requests with a handler, over no socket.
type served http.HandlerFunc

func (s served) RoundTrip(request *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	s(recorder, request)
	return recorder.Result(), nil
}

// listed returns the links in a collection that Drover itself never lists.
func (w *world) listed(collection string) (links []string) {
	recorder := httptest.NewRecorder()
	w.cloud.ServeHTTP(recorder, httptest.NewRequestWithContext(w.ctx, http.MethodGet, "/compute/v1/projects/demo-project/"+collection, nil))
	var list struct {
		Items []struct{ SelfLink plan.Link }
	}
	w.ok(json.Unmarshal(recorder.Body.Bytes(), &list))
	for _, item := range list.Items {
		links = append(links, item.SelfLink.String())
	}
	return links
}
