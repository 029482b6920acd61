package live_test

import (
	"bufio"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"drover/internal/sandbox"
	"drover/web/webtest"
)

// counter counts the calls to Google.
type counter struct {
	next  http.RoundTripper
	calls atomic.Int64
}

func (c *counter) RoundTrip(request *http.Request) (*http.Response, error) {
	c.calls.Add(1)
	return c.next.RoundTrip(request)
}

// follow opens a stream, and calls see with each of its lines until the benchmark ends.
func follow(b *testing.B, server *webtest.Server, address string, see func(line string)) {
	b.Helper()
	ctx, stop := context.WithCancel(context.Background())
	response, err := http.DefaultClient.Do(server.Request(http.MethodGet, address, "").WithContext(ctx))
	must(b, err)
	var reading sync.WaitGroup
	b.Cleanup(func() { stop(); reading.Wait() })
	reading.Go(func() {
		defer response.Body.Close()
		lines := bufio.NewScanner(response.Body)
		for lines.Buffer(nil, 1<<20); lines.Scan(); {
			see(lines.Text())
		}
	})
}

// BenchmarkStreams resizes a group at a random moment, behind Drover's back, and waits until every open page shows it.
// Run it with -benchtime 40x.
func BenchmarkStreams(b *testing.B) {
	for _, streams := range []int{1, 500} {
		b.Run(fmt.Sprint(streams), func(b *testing.B) {
			google := &counter{}
			server := webtest.Start(b, webtest.Options{
				Groups:    []sandbox.GroupSpec{{Name: "web", Size: 20, Autohealing: true}},
				Intercept: func(next http.RoundTripper) http.RoundTripper { google.next = next; return google },
			})
			var awaited atomic.Pointer[string]
			awaited.Store(new("nothing yet"))
			arrivals := make(chan time.Time, streams)
			for range streams {
				var seen *string
				follow(b, server, webPage+"/stream", func(line string) {
					if text := awaited.Load(); text != seen && strings.Contains(line, *text) {
						seen = text
						arrivals <- time.Now()
					}
				})
			}

			var delays []time.Duration
			size, start, before := 20, time.Now(), google.calls.Load()
			for b.Loop() {
				time.Sleep(rand.N(1500 * time.Millisecond))
				size = 41 - size
				awaited.Store(new(fmt.Sprintf("<dt>Target</dt><dd>%d ", size)))
				changed := time.Now()
				must(b, server.Cloud.Do(http.MethodPost, fmt.Sprint(webPath, "/resize?size=", size), ""))
				for range streams {
					delays = append(delays, (<-arrivals).Sub(changed))
				}
			}
			slices.Sort(delays)
			b.ReportMetric(delays[len(delays)*95/100].Seconds(), "p95-seconds")
			b.ReportMetric(float64(google.calls.Load()-before)/time.Since(start).Minutes(), "calls/min")
		})
	}
}

// BenchmarkLargeGroup draws the page of a group of 2,000 VMs that somebody is watching.
func BenchmarkLargeGroup(b *testing.B) {
	const page = "/groups/demo-project/us-central1/web"
	server := webtest.Start(b, webtest.Options{Groups: []sandbox.GroupSpec{{Name: "web", Location: "us-central1", Size: 2000, Autohealing: true}}})
	start := time.Now()
	body := server.Get(page).Body
	first := time.Since(start)
	if !strings.Contains(textOf(body), "2000 serving") {
		b.Fatal(textOf(body))
	}
	follow(b, server, page+"/stream", func(string) {})
	for b.Loop() {
		server.Get(page)
	}
	b.ReportMetric(first.Seconds(), "first-seconds")
	b.ReportMetric(float64(len(body))/1024, "KiB/page")
}

// BenchmarkFleet draws the fleet page. It also reports what the first list takes, the sandbox's share included, and the
// memory that the server holds from then on.
func BenchmarkFleet(b *testing.B) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // the second empties the pools
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	for _, groups := range []int{100, 1000, 10000} {
		b.Run(fmt.Sprint(groups), func(b *testing.B) {
			google := &gate{open: make(chan struct{})}
			server := webtest.Start(b, webtest.Options{
				Sandbox:   sandbox.Options{Groups: groups, VMs: 2},
				Intercept: func(next http.RoundTripper) http.RoundTripper { google.next = next; return google },
			})
			before, start := heap(), time.Now()
			close(google.open)
			for len(server.Fleet.Overview(b.Context()).Groups) < groups {
				time.Sleep(time.Millisecond)
			}
			listed := time.Since(start)
			held := heap() - before
			for b.Loop() {
				server.Get("/")
			}
			b.ReportMetric(listed.Seconds(), "list-seconds")
			b.ReportMetric(held/(1<<20), "MiB-held")
		})
	}
}

// gate holds back the calls to Google until it is opened.
type gate struct {
	next http.RoundTripper
	open chan struct{}
}

func (g *gate) RoundTrip(request *http.Request) (*http.Response, error) {
	<-g.open
	return g.next.RoundTrip(request)
}
