package lookup_test

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"drover/internal/gcp"
	"drover/internal/plan"
	"drover/internal/sandbox"
	"drover/provision/lookup"
)

const latency = 100 * time.Millisecond

// world is a sandbox that takes its time to answer, and counts the calls.
type world struct {
	*sandbox.Cloud
	calls atomic.Int32
	cache *lookup.Cache
	plan  *plan.Plan
}

func (w *world) RoundTrip(r *http.Request) (*http.Response, error) {
	w.calls.Add(1)
	time.Sleep(latency)
	return w.Transport().RoundTrip(r)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func inWorld(t *testing.T, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) {
		cloud, err := sandbox.New(sandbox.Options{})
		must(t, err)
		w := &world{Cloud: cloud}
		client, err := gcp.New(t.Context(), gcp.Options{Endpoint: "http://sandbox.invalid", Transport: w})
		must(t, err)
		must(t, cloud.AddImage("shop-1", "shop", sandbox.Sound))
		w.cache = lookup.New(client)
		w.plan, _ = plan.Parse([]byte(`{kind: group, name: web, project: demo-project, location: us-central1, healthCheck: {type: TCP},
			instance: {disks: [{initializeParams: {sourceImage: family/shop}}], networkInterfaces: [{subnetwork: default}]}}`))
		test(t, w)
		time.Sleep(time.Minute) // for calls that outlive their caller
		must(t, cloud.Close())
	})
}

func (w *world) image(ctx context.Context) plan.Answer[string] {
	answer := w.cache.Facts(ctx, w.plan, nil).Images[w.plan.Images()[0]]
	return plan.Answer[string]{Value: answer.Value.GetName(), Found: answer.Found, Missing: answer.Missing, Err: answer.Err}
}

func TestLookUpsRunSideBySideAndOnce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		began := time.Now()
		facts := w.cache.Facts(t.Context(), w.plan, nil)
		// The zones come first, then what each sells, in two pages at most.
		if took := time.Since(began); took > 3*latency || len(facts.Offers) != 4 || !facts.Firewalls[sandbox.Project].Found {
			t.Errorf("took %v for %+v", took, facts)
		}
		cold := w.calls.Swap(0)
		w.cache.Facts(t.Context(), w.plan, nil)
		if calls := w.calls.Load(); calls != 0 {
			t.Errorf("a warm cache made %d calls", calls)
		}
		time.Sleep(2 * time.Hour)
		var viewers sync.WaitGroup
		for range 10 {
			viewers.Go(func() { w.cache.Facts(t.Context(), w.plan, nil) })
		}
		viewers.Wait()
		if calls := w.calls.Load(); calls != cold {
			t.Errorf("ten viewers made %d calls, and one made %d", calls, cold)
		}
	})
}

func TestFreshSeesANewImage(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.image(t.Context())
		must(t, w.AddImage("shop-2", "shop", sandbox.Sound))
		cached, fresh, after := w.image(t.Context()), w.image(lookup.Fresh(t.Context())), w.image(t.Context())
		if cached.Value != "shop-1" || fresh.Value != "shop-2" || after.Value != "shop-2" {
			t.Errorf("got %+v, then %+v, then %+v", cached, fresh, after)
		}
	})
}

func TestANewImageShowsWithinSecondsAndARepeatedPreviewAsksNoMore(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.image(t.Context())
		must(t, w.AddImage("shop-2", "shop", sandbox.Sound))
		time.Sleep(5 * time.Second)
		w.calls.Store(0)
		if got := w.image(lookup.Fresh(lookup.Repeated(t.Context()))); got.Value != "shop-2" || w.calls.Load() != 1 {
			t.Errorf("got %+v for %d calls", got, w.calls.Load())
		}
	})
}

func TestAFailureIsNeitherAbsenceNorKept(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		must(t, w.Inject(sandbox.Outage()))
		if got := w.image(t.Context()); got.Err == nil || got.Missing || got.Found {
			t.Errorf("in an outage, got %+v", got)
		}
		must(t, w.Lift(sandbox.Outage()))
		must(t, w.DeleteImage("shop-1"))
		time.Sleep(3 * time.Second)
		if got := w.image(t.Context()); !got.Missing {
			t.Errorf("after it, got %+v", got)
		}
	})
}

func TestOneCallerLeavingFailsNoOther(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		hasty, cancel := context.WithTimeout(t.Context(), latency/2)
		defer cancel()
		if left, stayed := w.image(hasty), w.image(t.Context()); left.Err == nil || !stayed.Found {
			t.Errorf("got %+v and %+v", left, stayed)
		}
	})
}

func TestAPlanWithNoProjectAsksNothing(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		for _, project := range []string{"", "../other", "My Project"} {
			w.plan.Project = project
			w.cache.Facts(t.Context(), w.plan, nil)
		}
		if calls := w.calls.Load(); calls != 0 {
			t.Errorf("made %d calls", calls)
		}
	})
}
