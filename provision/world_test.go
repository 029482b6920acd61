package provision

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/db"
	"drover/db/dbtest"
	"drover/internal/access"
	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/sandbox"
	"drover/provision/kind"
	"drover/provision/lookup"
	"drover/provision/request"
)

var owner = access.Owner

// emptyDatabase spares each world the migrations.
var emptyDatabase []byte

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "drover")
	if err != nil {
		panic(err)
	}
	path := filepath.Join(dir, "empty.db")
	store, err := db.Open(context.Background(), path)
	if err == nil {
		err = store.Close()
	}
	if err == nil {
		emptyDatabase, err = os.ReadFile(filepath.Clean(path))
	}
	if _ = os.RemoveAll(dir); err != nil {
		panic(err)
	}
	m.Run()
}

// tester is a *testing.T or a *rapid.T.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
	Errorf(format string, args ...any)
	Cleanup(func())
}

// world is a sandbox and a server that can be killed, on the clock of a synctest bubble. Slices are run by a plain loop
// instead of River, whose polling would make simulated minutes slow.
type world struct {
	*Service
	t     tester
	ctx   context.Context
	cloud *sandbox.Cloud
	// wire carries the server's calls, and outside reads the sandbox past it.
	wire    *wire
	outside *gcp.Client
	hooks   http.HandlerFunc

	config Config
	path   string
	kill   context.CancelFunc
	killed <-chan struct{}
	slices sync.WaitGroup
}

// inWorld runs a test in a world of its own, beside the others, on each kind of database.
func inWorld(t *testing.T, test func(*world)) {
	t.Helper()
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(newWorld(t)) }) })
	t.Run("postgres", func(t *testing.T) { onPostgres(t, test) })
}

func onPostgres(t *testing.T, test func(*world)) {
	t.Helper()
	source := dbtest.Postgres(t)
	synctest.Test(t, func(t *testing.T) { test(newWorldOn(t, source, usualCloud)) })
}

// newWorld makes a world on SQLite.
func newWorld(t tester) *world { return newWorldWith(t, usualCloud) }

var usualCloud = sandbox.Options{OpDelay: time.Second, BootDelay: 4 * time.Second}

func newWorldWith(t tester, cloud sandbox.Options) *world {
	dir := must(os.MkdirTemp("", "drover"))
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	path := filepath.Join(dir, "drover.db")
	if err := os.WriteFile(path, emptyDatabase, 0o600); err != nil {
		t.Fatalf("%v", err)
	}
	return newWorldOn(t, path, cloud)
}

func newWorldOn(t tester, source string, cloud sandbox.Options) *world {
	w := &world{t: t, ctx: context.Background(), path: source}
	w.cloud = must(sandbox.New(cloud))
	w.wire = &wire{next: w.cloud.Transport(), kill: func() { w.kill() }}
	w.outside = must(gcp.New(w.ctx, gcp.Options{Endpoint: "http://sandbox.invalid", Transport: w.cloud.Transport()}))
	client := must(gcp.New(w.ctx, gcp.Options{Endpoint: "http://sandbox.invalid", Transport: w.wire}))
	w.config = Config{Cloud: client, Lookup: lookup.New(client), Projects: []string{sandbox.Project}, Log: slog.New(slog.DiscardHandler),
		Hooks:         []Hook{{Name: "drain", URL: "http://hooks.invalid/drain", Timeout: time.Minute}, {Name: "check", URL: "http://hooks.invalid/check"}},
		HookTransport: served(func(rw http.ResponseWriter, r *http.Request) { w.hooks(rw, r) })}
	w.answerHooks(nil)
	w.start()
	t.Cleanup(func() {
		w.stop()
		time.Sleep(time.Hour) // lets the calls that were abandoned run out
	})
	return w
}

func (w *world) start() {
	w.config.Store = must(db.Open(w.ctx, w.path))
	w.config.Fleet = fleet.New(fleet.Config{Cloud: w.config.Cloud, Projects: w.config.Projects, Log: w.config.Log})
	w.Service = must(New(w.config))
	ctx, kill := context.WithCancel(w.ctx)
	w.kill, w.killed = kill, ctx.Done()
	service := w.Service
	w.slices.Go(func() {
		var busy sync.Map
		var workers atomic.Int64
		for ctx.Err() == nil {
			for _, id := range runnable(ctx, service.store, int(workers.Load())) {
				if _, taken := busy.LoadOrStore(id, true); !taken {
					workers.Add(1)
					w.slices.Go(func() {
						defer workers.Add(-1)
						defer busy.Delete(id)
						w.work(ctx, service, id)
					})
				}
			}
			select {
			case <-ctx.Done():
			case <-time.After(time.Second):
			}
		}
	})
}

// runnable lists the open jobs, unless each has a worker already. It asks first for the counts, which are cheap, since it
// runs for every simulated second.
func runnable(ctx context.Context, store *db.Store, workers int) (ids []string) {
	if counts, _ := store.CountJobs(ctx); counts[job.Queued]+counts[job.Running] <= workers {
		return nil
	}
	open, _ := store.Jobs(ctx, db.JobFilter{NotEnded: true, NotWaiting: true})
	for _, j := range open {
		ids = append(ids, j.ID)
	}
	return ids
}

// errOutage is an outage of the database that a test has made up. It is the only error that may end a slice.
var errOutage = &db.UnavailableError{Cause: "The database cannot be reached."}

func (w *world) work(ctx context.Context, service *Service, id string) {
	for more := true; more; {
		var err error
		if more, err = service.runner.Slice(ctx, id); err != nil && ctx.Err() == nil && !errors.Is(err, errOutage) {
			w.t.Errorf("a slice failed: %v", err)
		}
	}
}

func (w *world) stop() {
	w.kill()
	w.slices.Wait()
	w.ok(w.store.Close())
}

// restart kills the server, and starts another after a while.
func (w *world) restart(down time.Duration) {
	w.stop()
	time.Sleep(down)
	w.start()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (w *world) ok(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatalf("%v", err)
	}
}

// webPlan returns a small autohealed group. Edits are pairs of a path and its value.
func webPlan(edits ...string) *plan.Plan {
	return parsed(`
version: 1
kind: group
name: web
project: demo-project
location: us-central1-a
instance:
  machineType: e2-small
  disks: [{boot: true, autoDelete: true, initializeParams: {sourceImage: projects/demo-project/global/images/app-v1}}]
  networkInterfaces: [{network: default, subnetwork: default}]
group: {targetSize: 2}
healthCheck: {type: HTTP, httpHealthCheck: {port: 80}}
rollout: {soak: 10s, deadline: 1m}
`, edits...)
}

func parsed(text string, edits ...string) *plan.Plan {
	p, findings := plan.Parse([]byte(text))
	if len(findings) > 0 {
		panic(findings[0].String())
	}
	return edited(p, edits...)
}

func edited(p *plan.Plan, edits ...string) *plan.Plan {
	p = p.Clone()
	for pair := range slices.Chunk(edits, 2) {
		if err := p.Set(pair[0], pair[1]); err != nil {
			panic(err)
		}
	}
	return p
}

func onImage(p *plan.Plan, image string) *plan.Plan {
	return edited(p, "instance.disks[0].initializeParams.sourceImage", "projects/demo-project/global/images/"+image)
}

// withState gives a plan a stateful disk, under a rule such as NEVER.
func withState(p *plan.Plan, rule string) *plan.Plan {
	return edited(p, "instance.disks[1]", "{deviceName: state, initializeParams: {diskSizeGb: 10}}",
		"group.statefulPolicy.preservedState.disks.state.autoDelete", rule)
}

// repairedAnywhere lets a plan's group repair a VM in another zone, which Google allows only with an update on repair.
func repairedAnywhere(p *plan.Plan) *plan.Plan {
	return edited(p, "location", "us-central1", "group.distributionPolicy.targetShape", "BALANCED",
		"group.instanceLifecyclePolicy", `{forceUpdateOnRepair: "YES", onRepair: {allowChangingZone: "YES"}}`)
}

// balance puts group web behind a backend service.
func (w *world) balance() {
	w.ok(w.cloud.AddBackendService("front", "web"))
	time.Sleep(time.Second) // a picture read at this very instant would still count as fresh
}

// submitted submits a request as the owner, and returns its job or nil.
func (w *world) submitted(r request.Request, consent request.Consent) (*job.Job, error) {
	result, err := w.Submit(w.ctx, owner, r, consent)
	return result.Job(), err
}

func (w *world) applyChange(change request.Change, consent request.Consent) (*job.Job, error) {
	return w.submitted(request.Apply{Change: change}, consent)
}

func (w *world) submitAction(target plan.Link, action kind.Action, consent request.Consent) (*job.Job, error) {
	return w.submitted(request.Act{Target: target, Action: action}, consent)
}

func (w *world) previewAction(target plan.Link, action kind.Action) (*job.Preview, error) {
	return w.Preview(w.ctx, owner, request.Act{Target: target, Action: action})
}

func (w *world) release(planID string) error {
	_, err := w.submitted(request.Release{PlanID: planID}, request.Consent{})
	return err
}

// begin applies a plan, and does not wait.
func (w *world) begin(p *plan.Plan) *job.Job {
	w.t.Helper()
	j, err := w.applyChange(request.Change{Plan: p}, request.Consent{})
	w.ok(err)
	if j == nil {
		w.t.Fatalf("applying %s started no job", p.Name)
	}
	return j
}

// apply applies a plan, which must succeed.
func (w *world) apply(p *plan.Plan) *job.Job {
	w.t.Helper()
	return w.ends(w.begin(p), job.Succeeded)
}

// until lets time pass, and restarts a killed server, until a job meets a condition.
func (w *world) until(j *job.Job, met func(*job.Job) bool) *job.Job {
	w.t.Helper()
	for limit := time.Now().Add(3 * time.Hour); ; time.Sleep(time.Second) {
		synctest.Wait()
		select {
		case <-w.killed:
			w.restart(time.Second)
		default:
		}
		if j = must(w.store.Job(w.ctx, j.ID)); met(j) {
			return j
		}
		if j.State.Ended() || time.Now().After(limit) {
			w.t.Fatalf("the job is %s and never came to what was awaited:\n%s", j.State, w.log(j))
		}
	}
}

func atRest(j *job.Job) bool { return !j.State.Active() }

// ends waits until a job ends or pauses, which it must do in the state given and with the words given in its outcome.
func (w *world) ends(j *job.Job, state job.State, words ...string) *job.Job {
	w.t.Helper()
	j = w.until(j, atRest)
	if j.State != state || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(j.Outcome, word) }) {
		w.t.Fatalf("the job is %s, want %s with %q:\n%s", j.State, state, words, w.log(j))
	}
	return j
}

func (w *world) log(j *job.Job) string {
	var lines strings.Builder
	for _, event := range must(w.store.Events(w.ctx, j.ID, 0)) {
		fmt.Fprintf(&lines, "%s %s\n", event.Time.UTC().Format(time.TimeOnly), event.Message)
	}
	return lines.String()
}

func (w *world) command(j *job.Job, command job.Command) {
	w.t.Helper()
	w.ok(w.Command(w.ctx, owner, j.ID, command))
}

func (w *world) preview(p *plan.Plan) *job.Preview {
	return must(w.Preview(w.ctx, owner, request.Apply{Change: request.Change{Plan: p}}))
}

func (w *world) planID(p *plan.Plan) string { return must(w.store.PlanByKey(w.ctx, p.Key())).ID }

func (w *world) group(p *plan.Plan) *computepb.InstanceGroupManager {
	return must(w.outside.Group(w.ctx, w.subject(p)))
}

// edit changes a plan's group as another tool would.
func (w *world) edit(p *plan.Plan, method, suffix, body string) {
	w.t.Helper()
	w.ok(w.cloud.Do(method, strings.TrimPrefix(p.Key().Group().String(), "projects/demo-project/")+suffix, body))
}

// inventory lists what the cloud holds of all that a plan can own.
func (w *world) inventory() []string {
	var links []string
	for _, template := range must(w.outside.Templates(w.ctx, sandbox.Project)).Items {
		links = append(links, plan.LinkOf(template.GetSelfLink()).String())
	}
	for _, group := range must(w.outside.Groups(w.ctx, sandbox.Project)).Items {
		links = append(links, plan.LinkOf(group.GetSelfLink()).String())
	}
	for _, autoscaler := range must(w.outside.Autoscalers(w.ctx, sandbox.Project)).Items {
		links = append(links, plan.LinkOf(autoscaler.GetSelfLink()).String())
	}
	links = append(links, w.listed("global/healthChecks")...)
	// A pool's groups and templates are GKE's own, and the balancer has its own check.
	links = slices.DeleteFunc(links, func(link string) bool {
		return strings.HasPrefix(plan.ShortName(link), "gke-") || plan.ShortName(link) == front.Name
	})
	links = append(links, w.standalone()...)
	slices.Sort(links)
	return links
}

// owned lists what the ledgers hold.
func (w *world) owned() []string {
	var links []string
	for _, stored := range must(w.store.Plans(w.ctx)) {
		for _, line := range must(w.store.Ledger(w.ctx, stored.ID)) {
			links = append(links, line.Link.String())
		}
	}
	slices.Sort(links)
	return links
}

func (w *world) wantNoChange(p *plan.Plan) {
	w.t.Helper()
	before := len(w.wire.changes())
	j, err := w.applyChange(request.Change{Plan: p}, request.Consent{})
	if w.ok(err); j != nil || len(w.wire.changes()) != before {
		w.t.Fatalf("applying the plan again was not a no-op: %+v", j)
	}
}

func (w *world) wantRefusal(err error, want request.RefusalKind, words string) {
	w.t.Helper()
	if refusal, ok := errors.AsType[*request.Refusal](err); !ok || refusal.Kind != want || !strings.Contains(refusal.Message, words) {
		w.t.Fatalf("got %v, want a refusal of kind %s with %q", err, want, words)
	}
}

func (w *world) want(holds bool, format string, args ...any) {
	w.t.Helper()
	if !holds {
		w.t.Fatalf(format, args...)
	}
}
