package selftest

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"drover/db"
	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/sandbox"
	"drover/provision"
	"drover/provision/lookup"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// forgetful is a Google that ignores request ids.
type forgetful struct{ next http.RoundTripper }

func (f forgetful) RoundTrip(request *http.Request) (*http.Response, error) {
	query := request.URL.Query()
	query.Del("requestId")
	request = request.Clone(request.Context())
	request.URL.RawQuery = query.Encode()
	return f.next.RoundTrip(request)
}

// run runs the self-test on a sandbox, which it must leave empty. hear is given each line of progress.
func run(ctx context.Context, t *testing.T, cloud *sandbox.Cloud, transport http.RoundTripper, hear func(string)) (map[Verdict]int, error) {
	t.Helper()
	client := must(gcp.New(ctx, gcp.Options{Endpoint: "http://sandbox.invalid", Transport: transport}))
	store := must(db.Open(ctx, filepath.Join(t.TempDir(), "drover.db")))
	defer store.Close()
	projects, log := []string{sandbox.Project}, slog.New(slog.DiscardHandler)
	service := must(provision.New(provision.Config{Store: store, Cloud: client, Lookup: lookup.New(client), Projects: projects, Log: log,
		Fleet: fleet.New(fleet.Config{Cloud: client, Projects: projects, Log: log})}))
	running, stop := context.WithCancel(t.Context())
	var jobs sync.WaitGroup
	defer jobs.Wait()
	defer stop()
	jobs.Go(func() { _ = service.Run(running) })

	test := Test{Service: service, Cloud: client, Plan: Plan("probe", sandbox.Project, "us-central1-a", "default", "default"), Say: hear}
	test.Plan.Rollout.Soak = new(5 * time.Second)
	results, err := test.Run(ctx)
	if _, gone := cloud.Snapshot("probe"); gone == nil || len(must(client.Templates(running, sandbox.Project)).Items) > 0 {
		t.Error("something was left behind")
	}
	verdicts := map[Verdict]int{}
	for _, result := range results {
		verdicts[result.Verdict]++
		t.Log(result)
	}
	return verdicts, err
}

func newCloud() *sandbox.Cloud {
	return must(sandbox.New(sandbox.Options{OpDelay: time.Second, BootDelay: 4 * time.Second}))
}

func TestEveryAssumptionHoldsInTheSandbox(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud, soaks := newCloud(), 0
		verdicts, err := run(t.Context(), t, cloud, cloud.Transport(), func(line string) {
			if !strings.Contains(line, "Soaking") {
				return
			}
			if soaks++; soaks == 3 { // the sandbox runs no start-up script, so the test stops the VMs' answers itself
				for _, vm := range must(cloud.Snapshot("probe")).VMs {
					_ = cloud.SetHealth(vm.Name, false)
				}
			}
		})
		if err != nil || verdicts[Held] != 9 {
			t.Errorf("got %v, %v", verdicts, err)
		}
	})
}

func TestWhatDidNotHoldOrWasNotSeenIsSaid(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := newCloud()
		verdicts, err := run(t.Context(), t, cloud, forgetful{cloud.Transport()}, func(string) {})
		if err != nil || verdicts[Broken] != 1 || verdicts[Unexamined] != 1 {
			t.Errorf("got %v, %v", verdicts, err)
		}
	})
}

func TestInterruptionCleansUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		cloud := newCloud()
		_, err := run(ctx, t, cloud, cloud.Transport(), func(line string) {
			if strings.Contains(line, "Soaking") {
				interrupt()
			}
		})
		if !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})
}
