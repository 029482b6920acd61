package fleet_test

import (
	"context"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"drover/db"
	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/plan"
	"drover/internal/sandbox"
)

const webPath = "zones/us-central1-a/instanceGroupManagers/web"

var web = groupIn("us-central1-a", "web")

func groupIn(location, name string) plan.Link {
	return plan.Link{Project: sandbox.Project, Location: location, Collection: plan.Groups, Name: name}
}

// world is a fleet on a sandbox, with a count of the calls between them.
type world struct {
	testing.TB
	*fleet.Fleet
	cloud *sandbox.Cloud
	store *db.Store

	mu    sync.Mutex
	calls []string
	// stall, while open, holds up every call.
	stall chan struct{}
	// panicAt, while set, is a word in the path of the calls that panic.
	panicAt atomic.Pointer[string]
}

func newWorld(t testing.TB, options sandbox.Options, store *db.Store) *world {
	t.Helper()
	options.BootDelay, options.RateQuota = 20*time.Second, gcp.DefaultRateQuota
	cloud, err := sandbox.New(options)
	w := &world{TB: t, cloud: cloud, store: store}
	w.must(err)
	client, err := gcp.New(t.Context(), gcp.Options{Endpoint: "http://sandbox.invalid", Transport: w})
	w.must(err)
	w.Fleet = fleet.New(fleet.Config{Cloud: client, Projects: []string{sandbox.Project}, Store: store})
	return w
}

// inWorld runs a test on a simulated clock. The watcher is not started.
func inWorld(t *testing.T, test func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		store, err := db.Open(t.Context(), filepath.Join(t.TempDir(), "drover.db"))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = store.Close() })
		test(newWorld(t, sandbox.Options{}, store))
	})
}

func (w *world) start() {
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = w.Run(ctx) })
	w.Cleanup(func() { stop(); running.Wait() })
	w.Overview(ctx)
}

func (w *world) RoundTrip(request *http.Request) (*http.Response, error) {
	w.mu.Lock()
	w.calls = append(w.calls, request.URL.Path)
	stall := w.stall
	w.mu.Unlock()
	if stall != nil {
		<-stall
	}
	if word := w.panicAt.Load(); word != nil && strings.Contains(request.URL.Path, *word) {
		panic("a fault")
	}
	return w.cloud.Transport().RoundTrip(request)
}

// hang keeps Google from answering until the test ends.
func (w *world) hang() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stall = make(chan struct{})
	w.Cleanup(func() { close(w.stall) })
}

// count returns how many calls with a word in their path were made while do ran.
func (w *world) count(word string, do func()) (calls int) {
	w.mu.Lock()
	from := len(w.calls)
	w.mu.Unlock()
	do()
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, path := range w.calls[from:] {
		if strings.Contains(path, word) {
			calls++
		}
	}
	return calls
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) add(spec sandbox.GroupSpec) {
	w.Helper()
	if spec.Name == "" {
		spec.Name = web.Name
	}
	w.must(w.cloud.AddGroup(spec))
}

func (w *world) resize(size string) {
	w.Helper()
	w.must(w.cloud.Do(http.MethodPost, webPath+"/resize?size="+size, ""))
}

// pass lets simulated time go by.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (w *world) look(link plan.Link) *fleet.Group {
	w.Helper()
	view := w.GroupStatus(w.Context(), link)
	w.must(view.Err)
	return view.Group
}

// listed returns the overview's reading of a group, or nil.
func (w *world) listed(name string) *fleet.Group {
	for _, group := range w.Overview(w.Context()).Groups {
		if group.Link.Name == name {
			return group
		}
	}
	return nil
}
