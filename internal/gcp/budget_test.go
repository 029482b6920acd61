package gcp

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/sandbox"
)

func TestCallsCostWhatGoogleCharges(t *testing.T) {
	for _, c := range []struct{ method, path, want string }{
		{"GET", "zones/us-central1-a/instanceGroupManagers/web", "1 of reads in us-central1"},
		{"POST", "regions/us-east1/instanceGroupManagers/web/listManagedInstances", "1 of reads in us-east1"},
		{"POST", "regions/us-east1/backendServices/front/getHealth", "1 of reads in us-east1"},
		{"POST", "zones/us-central1-a/operations/one/wait", "2 of reads in us-central1"},
		{"GET", "zones/us-central1-a/machineTypes", "2 of reads in us-central1"},
		{"POST", "global/backendServices/front/getHealth", "1 of global reads"},
		{"GET", "global/images/family/base", "1 of global reads"},
		{"GET", "aggregated/instanceGroupManagers", "2 of global reads"},
		{"GET", "regions", "14 of global reads"},
		{"PATCH", "regions/us-east1/instanceGroupManagers/web", "3 of writes in us-east1"},
		{"POST", "global/instanceTemplates", "2 of global writes"},
	} {
		m, tokens := costOf(httptest.NewRequestWithContext(t.Context(), c.method, "/compute/v1/projects/p/"+c.path, nil))
		if got := fmt.Sprint(tokens, " of ", m); got != c.want || m.project != "p" {
			t.Errorf("%s %s costs %s in project %q, want %s", c.method, c.path, got, m.project, c.want)
		}
	}
}

// counted is a sandbox with Google's rate quotas, and a count of its calls.
type counted struct {
	*sandbox.Cloud
	calls atomic.Int32
}

func (c *counted) RoundTrip(request *http.Request) (*http.Response, error) {
	c.calls.Add(1)
	if strings.Contains(strings.ToLower(fmt.Sprint(request.Header)), laneHeader) {
		panic("the lane was sent to Google")
	}
	return c.Transport().RoundTrip(request)
}

func onSandbox(t *testing.T) (*Client, *counted) {
	t.Helper()
	cloud, err := sandbox.New(sandbox.Options{RateQuota: 300, OpDelay: 3 * time.Second})
	if err == nil {
		err = cloud.AddGroup(sandbox.GroupSpec{Name: "web", Size: 1})
	}
	if err != nil {
		t.Fatal(err)
	}
	google := &counted{Cloud: cloud}
	client, err := New(t.Context(), Options{Endpoint: "http://sandbox.invalid", Transport: google, RateQuota: 300})
	if err != nil {
		t.Fatal(err)
	}
	return client, google
}

var sandboxed = plan.Link{Project: sandbox.Project, Location: "us-central1-a", Collection: plan.Groups, Name: "web"}

func TestJobsStayWithinTheQuotaAndKeepNoPersonWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, google := onSandbox(t)
		var jobs sync.WaitGroup
		end := time.Now().Add(3 * time.Minute)
		for range 30 {
			jobs.Go(func() {
				for time.Now().Before(end) {
					if _, err := client.ManagedInstances(InBackground(context.Background()), sandboxed); err != nil {
						t.Errorf("a job's list failed: %v", err)
						return
					}
				}
			})
		}
		for ; time.Now().Before(end); time.Sleep(3 * time.Second) {
			start := time.Now()
			if _, err := client.ManagedInstances(t.Context(), sandboxed); err != nil || time.Since(start) > 0 {
				t.Errorf("a person waited %v and got %v", time.Since(start), err)
			}
		}
		jobs.Wait()
		if usage := google.RateUsage(); usage.Refused > 0 || usage.Peak < 240 {
			t.Errorf("the quota of 300 was used like this: %+v", usage)
		}
	})
}

func TestOperationsThatAreAwaitedTogetherShareTheirCalls(t *testing.T) {
	for _, mayList := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			client, google := onSandbox(t)
			if !mayList {
				_ = google.Inject(sandbox.MissingPermission("compute.globalOperations.list"))
			}
			const many = 20
			var waits sync.WaitGroup
			for range many {
				sent, err := client.Send(t.Context(), job.Call{Verb: job.Resize, Target: sandboxed, Params: job.Params{Size: 1}}, "")
				if err != nil {
					t.Fatal(err)
				}
				waits.Go(func() {
					start := time.Now()
					if got, err := client.WaitTogether(t.Context(), sent.Link); err != nil || !got.Done || time.Since(start) > 4*time.Second {
						t.Errorf("after %v: %+v and %v", time.Since(start), got, err)
					}
				})
			}
			waits.Wait()
			if calls := google.calls.Load() - many; mayList && calls > 5 {
				t.Errorf("waiting took %d calls", calls)
			}
		})
	}
}
