package selftest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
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

// quirk stands between the test and the sandbox, and makes of the two a Google that behaves otherwise.
type quirk func(request *http.Request, next http.RoundTripper) (*http.Response, error)

type quirky struct {
	quirk quirk
	next  http.RoundTripper
}

func (q quirky) RoundTrip(request *http.Request) (*http.Response, error) {
	return q.quirk(request.Clone(request.Context()), q.next)
}

func (q quirk) and(other quirk) quirk {
	return func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		return q(request, quirky{other, next})
	}
}

// rewrite replaces text in a body, which may be nil.
func rewrite(body io.ReadCloser, from, to string) (rewritten io.ReadCloser, length int64) {
	if body == nil {
		return nil, 0
	}
	defer body.Close()
	text := bytes.ReplaceAll(must(io.ReadAll(body)), []byte(from), []byte(to))
	return io.NopCloser(bytes.NewReader(text)), int64(len(text))
}

// hears is a Google that takes some text in a request for another.
func hears(from, to string) quirk {
	return func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		request.Body, request.ContentLength = rewrite(request.Body, from, to)
		return next.RoundTrip(request)
	}
}

// says is a Google that answers with some text in place of another.
func says(from, to string) quirk {
	return func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		response, err := next.RoundTrip(request)
		if err == nil {
			response.Body, response.ContentLength = rewrite(response.Body, from, to)
		}
		return response, err
	}
}

// refuses is a Google that answers every call of a method with an error.
func refuses(method string, status int, reason string) quirk {
	return func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if !strings.HasSuffix(request.URL.Path, "/"+method) {
			return next.RoundTrip(request)
		}
		reply := httptest.NewRecorder()
		reply.Header().Set("Content-Type", "application/json")
		reply.WriteHeader(status)
		err := json.NewEncoder(reply).Encode(map[string]any{"error": map[string]any{
			"code": status, "message": "No.", "errors": []any{map[string]any{"reason": reason, "message": "No."}}}})
		return reply.Result(), err
	}
}

func forgetsRequestIDs(request *http.Request, next http.RoundTripper) (*http.Response, error) {
	query := request.URL.Query()
	query.Del("requestId")
	request.URL.RawQuery = query.Encode()
	return next.RoundTrip(request)
}

// losesReplies is a Google that, once the test is under way, loses some replies after their calls have had their effect.
func losesReplies() quirk {
	var mu sync.Mutex
	calls := 0
	return func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		response, err := next.RoundTrip(request)
		mu.Lock()
		defer mu.Unlock()
		if calls++; err != nil || calls%13 != 0 || calls < 100 {
			return response, err
		}
		return nil, errors.Join(io.ErrUnexpectedEOF, response.Body.Close())
	}
}

// trial is one run of the self-test.
type trial struct {
	options sandbox.Options
	quirk   quirk
	// project and subnet are the sandbox's first unless they are set.
	project, subnet string
	extras          []Extra
	recorder        *Recorder
	// interruptAt is a line of progress at which the run is interrupted, or the start of one.
	interruptAt string
}

// run returns the assumptions by verdict. The sandbox must be left empty, and never have more than MostVMs.
func (c trial) run(t *testing.T) (map[Verdict][]Assumption, error) {
	t.Helper()
	c.options.OpDelay, c.options.BootDelay = max(c.options.OpDelay, time.Second), 4*time.Second
	cloud := must(sandbox.New(c.options))
	most := 0
	cloud.Observe(func(now sandbox.Snapshot) { most = max(most, len(now.VMs)) })
	transport := cloud.Transport()
	if c.quirk != nil {
		transport = quirky{c.quirk, transport}
	}
	if c.recorder != nil {
		transport = c.recorder.Wrap(transport)
	}
	project := cmp.Or(c.project, sandbox.Project)
	client := must(gcp.New(t.Context(), gcp.Options{Endpoint: "http://127.0.0.1:1", Transport: transport}))
	store := must(db.Open(t.Context(), filepath.Join(t.TempDir(), "drover.db")))
	defer store.Close()
	projects, log := []string{project}, slog.New(slog.DiscardHandler)
	service := must(provision.New(provision.Config{Store: store, Cloud: client, Lookup: lookup.New(client), Projects: projects, Log: log,
		Fleet: fleet.New(fleet.Config{Cloud: client, Projects: projects, Log: log})}))
	running, stop := context.WithCancel(t.Context())
	var jobs sync.WaitGroup
	defer jobs.Wait()
	defer stop()
	jobs.Go(func() { _ = service.Run(running) })

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	zones := must(Zones(ctx, client, project, "us-central1-a"))
	test := Test{Service: service, Cloud: client, Extras: c.extras, Plan: Plan("probe", project, zones, "default", cmp.Or(c.subnet, "default")), Say: func(line string) {
		if c.interruptAt != "" && strings.HasPrefix(line, c.interruptAt) {
			time.AfterFunc(time.Second/2, interrupt) // with the call that follows under way
		}
	}}
	results, err := test.Run(ctx)

	time.Sleep(time.Minute) // for any operation that was left running
	wantNothingLeft(t, cloud, project)
	if most > MostVMs {
		t.Errorf("the group had %d VMs", most)
	}
	verdicts := map[Verdict][]Assumption{}
	for _, result := range results {
		verdicts[result.Verdict] = append(verdicts[result.Verdict], result.Assumption)
		t.Log(result)
	}
	return verdicts, err
}

func wantNothingLeft(t *testing.T, cloud *sandbox.Cloud, project string) {
	t.Helper()
	for _, collection := range []string{"autoscalers", "instanceGroupManagers", "instances", "disks", "addresses", "instanceTemplates", "healthChecks"} {
		reply := httptest.NewRecorder()
		cloud.ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/compute/v1/projects/"+project+"/aggregated/"+collection, nil))
		if reply.Code != http.StatusOK || strings.Contains(reply.Body.String(), "/probe") {
			t.Errorf("%s were left behind, or cannot be listed: %d", collection, reply.Code)
		}
	}
}

// inBubble runs a parallel subtest on simulated time. The short suite has only those that are essential.
func inBubble(t *testing.T, name string, essential bool, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		if testing.Short() && !essential {
			t.Skip("slow; make test-all runs it")
		}
		t.Parallel()
		synctest.Test(t, test)
	})
}

func TestEveryAssumptionHoldsInTheSandbox(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]trial{
		"as it is":                      {},
		"under the other readings":      {options: sandbox.Options{Readings: sandbox.Readings{ShedsServing: true, CanaryStalls: true, RetryTakesTemplate: true, LastZoneFirst: true}}},
		"with checks silent for 10 min": {options: sandbox.Options{CheckSilence: 10 * time.Minute}},
		"with replies lost":             {quirk: losesReplies()},
	} {
		inBubble(t, name, name == "as it is", func(t *testing.T) {
			if verdicts, err := c.run(t); err != nil || !slices.Equal(verdicts[Held], assumptions) {
				t.Errorf("got %v, %v", verdicts, err)
			}
		})
	}
}

func TestABrokenAssumptionIsNamedAndNoOther(t *testing.T) {
	t.Parallel()
	for broken, c := range map[Assumption]trial{
		templateMovesNoVM:     {quirk: hears(`{"versions":`, `{"updatePolicy":{"type":"PROACTIVE"},"versions":`).and(says(`"type":"PROACTIVE"`, `"type":"OPPORTUNISTIC"`))},
		takesNoRedistribution: {quirk: hears(`"NONE"`, `"PROACTIVE"`)},
		resizesWhileOff:       {quirk: refuses("resize", http.StatusBadRequest, "invalid")},
		scalesOnlyOut:         {quirk: hears("ONLY_SCALE_OUT", "ON")},
		deletesByName:         {quirk: hears(`"NONE"`, `"PROACTIVE"`).and(says(`"PROACTIVE"`, `"NONE"`))},
		deletesOnce:           {quirk: hears(`"skipInstancesOnValidationError":true`, `"skipInstancesOnValidationError":false`)},
		remembersRequestID:    {quirk: forgetsRequestIDs},
		updatesByName:         {quirk: refuses("applyUpdatesToInstances", http.StatusBadRequest, "invalid")},
		checkStarts:           {options: sandbox.Options{CheckSilence: 12 * time.Minute}},
		checkInheritsNothing:  {quirk: says(`"UNKNOWN"`, `"HEALTHY"`)},
		doNothingOnlyReports:  {quirk: hears("DO_NOTHING", "REPAIR")},
		emptyListClears:       {quirk: hears(`"autoHealingPolicies": []`, "")},
	} {
		inBubble(t, string(broken), broken == deletesByName, func(t *testing.T) {
			verdicts, err := c.run(t)
			if err != nil && !errors.Is(err, errCannotGoOn) || !slices.Equal(verdicts[Broken], []Assumption{broken}) {
				t.Errorf("got %v, %v", verdicts[Broken], err)
			}
			if stopped := len(verdicts[Unexamined]) > 0; stopped != (err != nil) {
				t.Errorf("got %v with these not exercised: %v", err, verdicts[Unexamined])
			}
		})
	}
}

func TestOptionalPartsHoldAloneAndNameWhatDoesNot(t *testing.T) {
	t.Parallel()
	breaks := map[string]quirk{
		"autoscaler": hears(`"minNumReplicas":3`, `"minNumReplicas":2`),
		"repair":     hears(`"baseInstanceName":"probe"`, `"baseInstanceName":"probe","instanceLifecyclePolicy":{"forceUpdateOnRepair":"YES"}`).and(says(`"YES"`, `"NO"`)),
		"errors":     says(`"instanceActionDetails"`, `"other"`),
		"stateful":   hears(`"internalIPs":{"nic0":{"autoDelete":"ON_PERMANENT_INSTANCE_DELETION"}}`, `"internalIPs":{}`),
	}
	for _, extra := range Extras {
		inBubble(t, extra.Name, false, func(t *testing.T) {
			if verdicts, err := (trial{extras: []Extra{extra}}).run(t); err != nil || !slices.Equal(verdicts[Held], slices.Concat(assumptions, extra.assumptions)) {
				t.Errorf("got %v, %v", verdicts, err)
			}
		})
		if breaks[extra.Name] == nil {
			continue
		}
		inBubble(t, extra.Name+" broken", false, func(t *testing.T) {
			verdicts, err := trial{extras: []Extra{extra}, quirk: breaks[extra.Name]}.run(t)
			if !slices.Equal(verdicts[Broken], extra.assumptions[len(extra.assumptions)-1:]) {
				t.Errorf("got %v, %v", verdicts[Broken], err)
			}
		})
	}
}

func TestAMissingPermissionBreaksNoAssumption(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		verdicts, err := trial{quirk: refuses("resize", http.StatusForbidden, "forbidden")}.run(t)
		if gcp.ClassOf(err) != gcp.Permission || len(verdicts[Broken]) > 0 || !slices.Contains(verdicts[Unexamined], resizesWhileOff) {
			t.Errorf("got %v, %v", verdicts, err)
		}
	})
}

func TestInterruptionCleansUp(t *testing.T) {
	t.Parallel()
	for _, line := range []string{"Create template", "Create group", "Adding a VM.", "Step 1 of", "Switching to", "Watching that the failing",
		"Making a group whose", "Recreating probe-state"} {
		inBubble(t, line, line == "Create group", func(t *testing.T) {
			// Operations outlast the time for which a cancelled job waits for one.
			verdicts, err := trial{options: sandbox.Options{OpDelay: 20 * time.Second}, interruptAt: line, extras: Extras[3:]}.run(t)
			if !errors.Is(err, context.Canceled) || len(verdicts[Broken]) > 0 {
				t.Errorf("got %v, %v", verdicts[Broken], err)
			}
		})
	}
}

func TestZonesNeedsARealZone(t *testing.T) {
	t.Parallel()
	client := must(gcp.New(t.Context(), gcp.Options{Endpoint: "http://127.0.0.1:1", Transport: must(sandbox.New(sandbox.Options{})).Transport()}))
	if zones, err := Zones(t.Context(), client, sandbox.Project, "us-central1-b"); !slices.Equal(zones, []string{"us-central1-b", "us-central1-a"}) {
		t.Errorf("got %v, %v", zones, err)
	}
	for _, zone := range []string{"", "us-central1", "us-central1-z"} {
		if zones, err := Zones(t.Context(), client, sandbox.Project, zone); err == nil {
			t.Errorf("%q gave %v", zone, zones)
		}
	}
}

func TestTheManualListsEveryAssumption(t *testing.T) {
	t.Parallel()
	manual := strings.ReplaceAll(string(must(os.ReadFile("../../docs/contributing/assumptions.md"))), "`", "")
	for _, result := range (&Test{Extras: Extras}).results() {
		if assumption := result.Assumption; !strings.Contains(manual, string(assumption)) {
			t.Errorf("docs/contributing/assumptions.md lacks %q", assumption)
		}
	}
}
