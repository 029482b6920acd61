// Package webtest starts the whole server on a sandbox, for tests of pages, of the API and in a browser.
package webtest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"drover/db"
	"drover/internal/access"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/sandbox"
	"drover/provision/request"
	"drover/web"
)

// Token is the owner's token.
const Token = "the-owners-token-0123456789"

// ampleQuota keeps a test, which asks far more often than people do, from waiting for its turn to call Google.
const ampleQuota = 10_000_000

// Options say how a test's server differs from one that lets everyone in, on an empty cloud with no delays.
type Options struct {
	Sandbox sandbox.Options
	// Groups are in the cloud before the server starts, made by some other tool.
	Groups []sandbox.GroupSpec
	// Intercept may put something between the server and the sandbox.
	Intercept func(http.RoundTripper) http.RoundTripper
	// Configure may change the server's configuration before it starts.
	Configure func(*web.Config)
}

// Server is a running server. Its methods fail the test if they cannot do as asked.
type Server struct {
	*web.Server
	// URL is the server's origin, on loopback.
	URL    string
	Cloud  *sandbox.Cloud
	Client *gcp.Client
	Store  *db.Store

	t      testing.TB
	config web.Config
	stop   func()
	// transport is the server's own, since closing the default one's idle connections can break a parallel test's request.
	transport *http.Transport
}

// Start starts a server, and stops it when the test ends.
func Start(t testing.TB, options Options) *Server {
	t.Helper()
	s := &Server{t: t, transport: &http.Transport{}}
	var err error
	s.Cloud, err = sandbox.New(options.Sandbox)
	s.must(err)
	for _, spec := range options.Groups {
		s.must(s.Cloud.AddGroup(spec))
	}
	transport := s.Cloud.Transport()
	if options.Intercept != nil {
		transport = options.Intercept(transport)
	}
	s.Client, err = gcp.New(t.Context(), gcp.Options{Endpoint: "http://sandbox.invalid", Transport: transport, RateQuota: ampleQuota})
	s.must(err)
	s.Store = s.openStore()
	t.Cleanup(func() { s.must(errors.Join(s.Store.Close(), s.Cloud.Close())) })

	s.config = web.Config{
		Store: s.Store, Cloud: s.Client, Projects: []string{sandbox.Project}, Token: Token, Open: true, Version: "test",
		Log: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
	if options.Configure != nil {
		options.Configure(&s.config)
	}
	s.start("127.0.0.1:0")
	t.Cleanup(func() { s.stop() })
	return s
}

// SignInRequired is a Configure that makes the server ask for Token.
func SignInRequired(config *web.Config) { config.Open = false }

func (s *Server) start(address string) {
	s.t.Helper()
	listener, err := net.Listen("tcp", address)
	s.must(err)
	s.URL = "http://" + listener.Addr().String()
	s.Server, err = web.New(s.t.Context(), s.config)
	s.must(err)
	ctx, cancel := context.WithCancel(context.WithoutCancel(s.t.Context()))
	ended := make(chan error, 1)
	go func(server *web.Server) { ended <- server.Run(ctx, listener) }(s.Server)
	s.stop = sync.OnceFunc(func() {
		s.transport.CloseIdleConnections()
		http.DefaultClient.CloseIdleConnections()
		cancel()
		if err := <-ended; err != nil {
			s.t.Error(err)
		}
	})
}

// Restart stops the server and starts another at the same address, on the same database and cloud.
func (s *Server) Restart(reconfigure ...func(*web.Config)) {
	s.t.Helper()
	s.stop()
	for _, change := range reconfigure {
		change(&s.config)
	}
	s.start(strings.TrimPrefix(s.URL, "http://"))
}

func (s *Server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// Response is an answer, after any redirects.
type Response struct {
	Status int
	Header http.Header
	Body   string
	// Path is the path and query that answered.
	Path string
}

// Request returns a request from the owner.
func (s *Server) Request(method, path, body string) *http.Request {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.URL+path, strings.NewReader(body))
	s.must(err)
	request.Header.Set("Authorization", "Bearer "+Token)
	return request
}

// Do sends a request and reads all of its answer.
func (s *Server) Do(request *http.Request) Response {
	s.t.Helper()
	response, err := (&http.Client{Transport: s.transport}).Do(request)
	s.must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	s.must(err)
	return Response{Status: response.StatusCode, Header: response.Header, Body: string(body), Path: response.Request.URL.RequestURI()}
}

// Get asks for a path as the owner.
func (s *Server) Get(path string) Response {
	s.t.Helper()
	return s.Do(s.Request(http.MethodGet, path, ""))
}

// Post sends a form as the owner.
func (s *Server) Post(path string, form url.Values) Response {
	s.t.Helper()
	request := s.Request(http.MethodPost, path, form.Encode())
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return s.Do(request)
}

// Plan returns the YAML of a group of two health-checked VMs, on one of the sandbox's images, whose rollouts do not
// soak. Edits are pairs of a path and its new value.
func Plan(name, image string, edits ...string) string {
	return edited(fmt.Appendf(nil, `
version: 1
kind: group
name: %s
project: demo-project
location: us-central1-a
instance:
  machineType: e2-small
  disks:
    - {boot: true, autoDelete: true, initializeParams: {sourceImage: projects/demo-project/global/images/%s, diskType: pd-balanced, diskSizeGb: "10"}}
  networkInterfaces: [{network: default, subnetwork: default}]
group: {targetSize: 2}
healthCheck: {type: HTTP, httpHealthCheck: {port: 80}}
rollout: {soak: 0s}
`, name, image), edits)
}

// VM returns the YAML of a single VM on one of the sandbox's images, with edits as for Plan.
func VM(name, image string, edits ...string) string {
	return Plan(name, image, append([]string{"kind", "vm", "group", "", "healthCheck", "", "rollout", ""}, edits...)...)
}

// Pool returns the YAML of a pool of two nodes in the cluster demo, with edits as for Plan.
func Pool(name string, edits ...string) string {
	return edited([]byte(`{version: 1, kind: nodepool, name: `+name+`, project: demo-project, location: us-central1-a, cluster: demo,
nodePool: {initialNodeCount: 2, config: {machineType: n2-standard-2}}}`), edits)
}

func edited(document []byte, edits []string) string {
	stated, _ := plan.Parse(document)
	for i := 0; i < len(edits); i += 2 {
		if err := stated.Set(edits[i], edits[i+1]); err != nil {
			panic(err) // a slip in the test
		}
	}
	return string(stated.YAML())
}

func (s *Server) change(document string) request.Change {
	s.t.Helper()
	stated, findings := plan.Parse([]byte(document))
	if findings.HasErrors() {
		s.t.Fatalf("the plan cannot be read: %v", findings)
	}
	return request.Change{Plan: stated}
}

// Save stores a plan without applying it, and returns its id.
func (s *Server) Save(document string) string {
	s.t.Helper()
	saved, err := s.Service.Submit(s.t.Context(), access.Owner, request.Save{Change: s.change(document)}, request.Consent{})
	s.must(err)
	return saved.PlanID
}

// Release stops managing a plan.
func (s *Server) Release(planID string) {
	s.t.Helper()
	_, err := s.Service.Submit(s.t.Context(), access.Owner, request.Release{PlanID: planID}, request.Consent{})
	s.must(err)
}

// Begin starts to apply a plan, and returns its job.
func (s *Server) Begin(document string) *job.Job {
	s.t.Helper()
	started, err := s.Service.Submit(s.t.Context(), access.Owner, request.Apply{Change: s.change(document)}, request.Consent{})
	s.must(err)
	if started.Job() == nil {
		s.t.Fatal("the plan is already in place")
	}
	return started.Job()
}

// Apply applies a plan, and returns its job once that has succeeded.
func (s *Server) Apply(document string) *job.Job {
	s.t.Helper()
	return s.Await(s.Begin(document).ID, job.Succeeded)
}

// Await waits until a job has ended or paused, and fails the test unless it is then in the given state.
func (s *Server) Await(id string, want job.State) *job.Job {
	s.t.Helper()
	rested, err := s.Service.Await(s.t.Context(), access.Owner, id)
	s.must(err)
	if rested.State != want {
		s.t.Fatalf("%q is %s, not %s: %s", rested.Title, rested.State, want, rested.Outcome)
	}
	return rested
}

// migrated is an empty SQLite database with every migration applied. Copying it is much quicker than migrating.
var migrated = sync.OnceValues(func() ([]byte, error) {
	folder, err := os.MkdirTemp("", "drover")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, "empty.db")
	store, err := db.Open(context.Background(), path)
	if err != nil {
		return nil, err
	}
	if err := store.Close(); err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Clean(path))
})

// openStore opens an empty database of the test's own.
func (s *Server) openStore() *db.Store {
	s.t.Helper()
	content, err := migrated()
	s.must(err)
	path := filepath.Join(s.t.TempDir(), "drover.db")
	s.must(os.WriteFile(path, content, 0o600))
	store, err := db.Open(s.t.Context(), path)
	s.must(err)
	return store
}
