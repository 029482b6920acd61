package sandbox_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/api/option"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"drover/internal/sandbox"
)

const (
	opDelay   = 2 * time.Second
	bootDelay = 8 * time.Second

	origin    = "http://sandbox.invalid"
	zone      = "zones/us-central1-a"
	region    = "regions/us-central1"
	zonal     = zone + "/instanceGroupManagers/web"
	regional  = region + "/instanceGroupManagers/web"
	templates = "global/instanceTemplates"
	healing   = `"autoHealingPolicies": [{"healthCheck": "global/healthChecks/web", "initialDelaySec": 300}]`
)

// clock jumps ahead whenever someone waits.
type clock struct{ now time.Time }

func (c *clock) Now() time.Time { return c.now }

func (c *clock) After(d time.Duration) <-chan time.Time {
	c.now = c.now.Add(d)
	rung := make(chan time.Time, 1)
	rung <- c.now
	return rung
}

// reporter is what tests and rapid's properties share.
type reporter interface {
	Helper()
	Fatalf(format string, args ...any)
	Context() context.Context
}

type world struct {
	*sandbox.Cloud
	t     reporter
	clock *clock
}

func newWorld(t reporter, changes ...func(*sandbox.Options)) *world {
	t.Helper()
	w := &world{t: t, clock: &clock{time.Date(2026, time.December, 20, 12, 0, 0, 0, time.UTC)}}
	opts := sandbox.Options{OpDelay: opDelay, BootDelay: bootDelay, Clock: w.clock}
	for _, change := range changes {
		change(&opts)
	}
	var err error
	w.Cloud, err = sandbox.New(opts)
	w.check(err)
	return w
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatalf("%v", err)
	}
}

func (w *world) pass(d time.Duration) { w.clock.now = w.clock.now.Add(d) }

func equal[T comparable](t reporter, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t reporter, what, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Fatalf("%s: got %q, want it to contain %q", what, got, want)
	}
}

// dial opens one of Google's clients on the sandbox.
func dial[C any](w *world, open func(context.Context, ...option.ClientOption) (*C, error)) *C {
	w.t.Helper()
	client, err := open(w.t.Context(), option.WithEndpoint(origin), option.WithHTTPClient(&http.Client{Transport: w.Transport()}))
	w.check(err)
	return client
}

// send takes a path within the project in Compute Engine, or one from the root.
func (w *world) send(method, at, body string) (status int, reply []byte) {
	w.t.Helper()
	if !strings.HasPrefix(at, "/") {
		at = "/compute/v1/projects/" + sandbox.Project + "/" + at
	}
	req, err := http.NewRequestWithContext(w.t.Context(), method, origin+at, strings.NewReader(body))
	w.check(err)
	res, err := w.Transport().RoundTrip(req)
	w.check(err)
	defer res.Body.Close()
	reply, err = io.ReadAll(res.Body)
	w.check(err)
	return res.StatusCode, reply
}

func (w *world) status(at string) int {
	status, _ := w.send(http.MethodGet, at, "")
	return status
}

// ask decodes strictly, so a reply with a field that Google lacks fails the test.
func ask[M any, P interface {
	*M
	proto.Message
}](w *world, method, at, body string) P {
	w.t.Helper()
	status, reply := w.send(method, at, body)
	if status != http.StatusOK {
		w.t.Fatalf("%s %s: %s", method, at, reply)
	}
	into := P(new(M))
	w.check(protojson.Unmarshal(reply, into))
	return into
}

func get[M any, P interface {
	*M
	proto.Message
}](w *world, at string) P {
	w.t.Helper()
	return ask[M, P](w, http.MethodGet, at, "")
}

func within(link string) string {
	_, rest, _ := strings.Cut(link, "/projects/"+sandbox.Project+"/")
	return rest
}

func refusalOf(w *world, reply []byte) string {
	var envelope struct {
		Error struct {
			Code    int
			Message string
			Errors  []struct{ Reason string }
		}
	}
	w.check(json.Unmarshal(reply, &envelope))
	return fmt.Sprintf("%d %s: %s", envelope.Error.Code, envelope.Error.Errors[0].Reason, envelope.Error.Message)
}

// try makes a change and waits for it. It returns "", "STATUS reason: message" or "CODE: message".
func (w *world) try(method, at, body string) string {
	w.t.Helper()
	status, reply := w.send(method, at, body)
	if status != http.StatusOK {
		return refusalOf(w, reply)
	}
	op := &pb.Operation{}
	w.check(protojson.Unmarshal(reply, op))
	for op.GetStatus() != pb.Operation_DONE {
		op = ask[pb.Operation](w, http.MethodPost, within(op.GetSelfLink())+"/wait", "")
	}
	if failures := op.GetError().GetErrors(); len(failures) > 0 {
		return failures[0].GetCode() + ": " + failures[0].GetMessage()
	}
	return ""
}

func (w *world) must(method, at, body string) {
	w.t.Helper()
	equal(w.t, method+" "+at, w.try(method, at, body), "")
}

func (w *world) refuses(method, at, body, with string) {
	w.t.Helper()
	contains(w.t, method+" "+at+" "+body, w.try(method, at, body), with)
}

// templateJSON has a boot disk and a disk named "state". Edits are pairs of old and new text.
func templateJSON(name, image string, edits ...string) string {
	return strings.NewReplacer(edits...).Replace(fmt.Sprintf(`{"name": %q, "properties": {"machineType": "e2-small", "labels": {},
		"disks": [{"boot": true, "autoDelete": true, "initializeParams": {"sourceImage": "global/images/%s"}},
			{"deviceName": "state", "autoDelete": true, "initializeParams": {"diskSizeGb": "20"}}],
		"networkInterfaces": [{"network": "global/networks/default"}]}}`, name, image))
}

func (w *world) template(name, image string, edits ...string) {
	w.t.Helper()
	w.must(http.MethodPost, templates, templateJSON(name, image, edits...))
}

func groupJSON(size int, fields ...string) string {
	return fmt.Sprintf(`{"name": "web", "targetSize": %d, %s}`, size,
		strings.Join(append(fields, `"instanceTemplate": "global/instanceTemplates/v1"`), ","))
}

// prepare makes the health check web and the templates v1, v2 and broken.
func (w *world) prepare() *world {
	w.t.Helper()
	w.must(http.MethodPost, "global/healthChecks", `{"name": "web", "type": "HTTP", "httpHealthCheck": {}}`)
	w.template("v1", "app-v1")
	w.template("v2", "app-v2")
	w.template("broken", "app-broken")
	return w
}

// group makes a group of the template v1 and lets it boot.
func (w *world) group(at string, size int, fields ...string) {
	w.t.Helper()
	w.must(http.MethodPost, path.Dir(at), groupJSON(size, fields...))
	w.pass(bootDelay)
}

func (w *world) vms(group string) []*pb.ManagedInstance {
	w.t.Helper()
	return ask[pb.InstanceGroupManagersListManagedInstancesResponse](w, http.MethodPost, group+"/listManagedInstances", "").ManagedInstances
}

// census counts a group's VMs by a trait, as in "v1:2 v2:1".
func (w *world) census(group string, trait func(*pb.ManagedInstance) string) string {
	w.t.Helper()
	counts := map[string]int{}
	for _, vm := range w.vms(group) {
		counts[trait(vm)]++
	}
	var parts []string
	for key, n := range counts {
		parts = append(parts, fmt.Sprintf("%s:%d", key, n))
	}
	slices.Sort(parts)
	return strings.Join(parts, " ")
}

func byTemplate(vm *pb.ManagedInstance) string {
	return path.Base(vm.GetVersion().GetInstanceTemplate())
}
func byName(vm *pb.ManagedInstance) string { return vm.GetName() }
func byID(vm *pb.ManagedInstance) string   { return fmt.Sprint(vm.GetId()) }
func byZone(vm *pb.ManagedInstance) string { return strings.Split(within(vm.GetInstance()), "/")[1] }

func byState(vm *pb.ManagedInstance) string {
	state := []string{vm.GetCurrentAction(), vm.GetInstanceStatus()}
	for _, health := range vm.InstanceHealth {
		state = append(state, health.GetDetailedHealthState())
	}
	return strings.Join(state, "/")
}

func instancesJSON(vm *pb.ManagedInstance, fields ...string) string {
	return "{" + strings.Join(append(fields, fmt.Sprintf(`"instances": [%q]`, vm.GetInstance())), ",") + "}"
}

// extremes are the worst that an observer saw.
type extremes struct{ leastServing, mostVMs int }

func (w *world) watch() *extremes {
	seen := &extremes{leastServing: 1 << 30}
	w.Observe(func(s sandbox.Snapshot) {
		seen.leastServing, seen.mostVMs = min(seen.leastServing, s.Serving), max(seen.mostVMs, len(s.VMs))
	})
	return seen
}

func (w *world) usage(metric string) float64 {
	quotas := get[pb.Region](w, region).Quotas
	return quotas[slices.IndexFunc(quotas, func(q *pb.Quota) bool { return q.GetMetric() == metric })].GetUsage()
}
