// Package demo is the world that Drover shows when it is given no project: a sandbox and a database in one folder, with
// a few groups, VMs, templates and node pools already there.
package demo

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"drover/db"
	"drover/internal/access"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/sandbox"
	"drover/provision"
	"drover/provision/kind"
	"drover/provision/request"
	"drover/web"
)

// The cloud is slow enough to watch, and quick enough that two rollouts fit in two minutes.
const (
	opDelay   = time.Second
	bootDelay = 4 * time.Second
)

// Projects are the demo's projects.
var Projects = []string{sandbox.Project}

//go:embed *.yaml
var files embed.FS

// read returns one of the demo's plans or campaigns, by its name.
func read(name string) []byte {
	document, _ := files.ReadFile(name + ".yaml") // a slip in the name fails every start of a new demo
	return document
}

const day = 24 * time.Hour

// others are the groups that Drover did not make. The first is stuck, since its zone is sold out.
var others = []sandbox.GroupSpec{
	{Name: "gpu-training", Location: "us-central1-f", Size: 2, MachineType: "a2-highgpu-1g", Age: 35 * time.Minute},
	{Name: "batch-workers", Location: "us-east1", Size: 12, MaxSize: 40, MachineType: "n2-standard-8", Spot: true, Age: 3 * day},
	{Name: "billing-api", Location: "europe-west3", Size: 4, MachineType: "n2-standard-2", Autohealing: true, Age: 40 * day},
	checkout,
}

// bastion is a VM that Drover did not make.
const bastion = `{"name": "bastion", "machineType": "zones/us-central1-a/machineTypes/e2-small", "tags": {"items": ["ssh"]},
	"disks": [{"boot": true, "autoDelete": true, "initializeParams": {"sourceImage": "projects/debian-cloud/global/images/family/debian-12"}}],
	"networkInterfaces": [{"accessConfigs": [{}]}]}`

// World is an open demo.
type World struct {
	Store   *db.Store
	Cloud   *gcp.Client
	sandbox *sandbox.Cloud
	// stop ends what goes on in the cloud by itself.
	stop func()
}

// Open opens the demo that a folder holds, and first makes it if there is no such folder. Calls to its cloud go
// through observe.
func Open(ctx context.Context, folder string, observe func(http.RoundTripper) http.RoundTripper) (*World, error) {
	if _, err := os.Stat(folder); errors.Is(err, fs.ErrNotExist) {
		if err := create(ctx, folder); err != nil {
			return nil, fmt.Errorf("making the demo in %s: %w", folder, err)
		}
	}
	w, err := open(ctx, folder, sandbox.Options{OpDelay: opDelay, BootDelay: bootDelay}, observe)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { w.afflict(ctx) })
	w.stop = func() {
		cancel()
		running.Wait()
	}
	return w, nil
}

// open takes the database first, whose lock keeps a second server away from the sandbox's file too.
func open(ctx context.Context, folder string, options sandbox.Options, observe func(http.RoundTripper) http.RoundTripper) (w *World, err error) {
	w = &World{stop: func() {}}
	if w.Store, err = db.Open(ctx, filepath.Join(folder, "drover.db")); err != nil {
		return nil, err
	}
	options.StateFile = filepath.Join(folder, "sandbox.json")
	if w.sandbox, err = sandbox.New(options); err == nil {
		w.Cloud, err = gcp.New(ctx, gcp.Options{Endpoint: "http://sandbox.invalid", Transport: w.sandbox.Transport(), Observe: observe})
	}
	if err != nil {
		return nil, errors.Join(err, w.Store.Close())
	}
	return w, nil
}

// Close saves the sandbox and closes the database.
func (w *World) Close() error {
	w.stop()
	return errors.Join(w.sandbox.Close(), w.Store.Close())
}

// create fills a folder beside the demo's and then renames it, so that a start that is interrupted leaves no half demo.
// The cloud has no delays meanwhile.
func create(ctx context.Context, folder string) error {
	scratch, err := os.MkdirTemp(filepath.Dir(folder), filepath.Base(folder)+".*")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	w, err := open(ctx, scratch, sandbox.Options{}, nil)
	if err != nil {
		return err
	}
	if err := errors.Join(w.populate(ctx), w.Close()); err != nil {
		return err
	}
	return os.Rename(scratch, folder)
}

func (w *World) populate(ctx context.Context) (err error) {
	for _, spec := range others {
		if err := w.sandbox.AddGroup(spec); err != nil {
			return err
		}
	}
	if err := cmp.Or(
		w.sandbox.AddBackendService("checkout-front", checkout.Name),
		w.sandbox.AddNodePool("demo", "default-pool", 3),
		w.sandbox.Do(http.MethodPost, "zones/us-central1-a/instances", bastion),
	); err != nil {
		return err
	}
	server, err := web.New(ctx, web.Config{Store: w.Store, Cloud: w.Cloud, Projects: Projects, Open: true, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	ctx, stop := context.WithTimeout(ctx, time.Minute)
	worked := make(chan error, 1)
	go func() { worked <- server.Work(ctx) }()
	defer func() {
		stop()
		err = errors.Join(err, <-worked)
	}()
	return w.addOurs(ctx, server.Service)
}

// addOurs makes Drover's own plans, snapshots the control plane, and leaves a good image and a broken edit waiting for
// the storefront.
func (w *World) addOurs(ctx context.Context, service *provision.Service) error {
	if err := errors.Join(
		w.sandbox.Do(http.MethodPost, "global/healthChecks", `{"name": "storefront-front", "type": "HTTP", "httpHealthCheck": {"port": 8080}}`),
		w.sandbox.Do(http.MethodPost, "global/backendServices", `{"name": "storefront", "portName": "http", "healthChecks": ["global/healthChecks/storefront-front"]}`),
		w.sandbox.AddImage("storefront-v1", "storefront", sandbox.Sound),
		w.sandbox.AddImage("storefront-nightly-broken", "", sandbox.Broken),
	); err != nil {
		return err
	}
	shop, _ := plan.Parse(read("storefront"))
	var jobs []*job.Job
	for _, name := range []string{"control-plane", "storefront", "reports", "render", "ci-runners"} {
		stated, _ := plan.Parse(read(name))
		started, err := service.Submit(ctx, access.Owner, request.Apply{Change: request.Change{Plan: stated}}, request.Consent{})
		if err != nil {
			return err
		}
		jobs = append(jobs, started.Job())
	}
	if err := errors.Join(w.addCampaign(ctx, service), succeed(ctx, service, jobs...)); err != nil {
		return err
	}
	snapshot := request.Act{Target: jobs[0].Key.Group(), Action: kind.Action{Verb: job.SnapshotMembers}}
	started, err := service.Submit(ctx, access.Owner, snapshot, request.Consent{})
	if err != nil {
		return err
	}
	if err := succeed(ctx, service, started.Job()); err != nil {
		return err
	}
	if err := shop.Set("instance.disks[0].initializeParams.sourceImage", "projects/demo-project/global/images/storefront-nightly-broken"); err != nil {
		return err
	}
	if _, err := service.Submit(ctx, access.Owner, request.Save{Change: request.Change{Plan: shop}}, request.Consent{}); err != nil {
		return err
	}
	return w.sandbox.AddImage("storefront-v2", "storefront", sandbox.Sound)
}

func succeed(ctx context.Context, service *provision.Service, jobs ...*job.Job) error {
	for _, started := range jobs {
		ended, err := service.Await(ctx, access.Owner, started.ID)
		if err != nil {
			return err
		}
		if ended.State != job.Succeeded {
			return fmt.Errorf("%s: %s", ended.Title, ended.Outcome)
		}
	}
	return nil
}

// addCampaign makes five groups on one family, and a campaign for which that family then gets a newer image.
func (w *World) addCampaign(ctx context.Context, service *provision.Service) error {
	if err := w.sandbox.AddImage("base-v1", "base", sandbox.Sound); err != nil {
		return err
	}
	var jobs []*job.Job
	for _, group := range []struct {
		name, env, location string
		size                int
	}{
		{"orders-staging", "staging", "us-central1-a", 1}, {"search-staging", "staging", "us-central1-a", 1},
		{"orders-eu", "prod", "europe-west4-a", 2}, {"orders-us", "prod", "us-east1-b", 2}, {"search-us", "prod", "us-east1-b", 2},
	} {
		stated, _ := plan.Parse(read("orders"))
		stated.Name, stated.Location = group.name, group.location
		if err := errors.Join(stated.Set("instance.labels.env", group.env), stated.Set("group.targetSize", strconv.Itoa(group.size))); err != nil {
			return err
		}
		started, err := service.Submit(ctx, access.Owner, request.Apply{Change: request.Change{Plan: stated}}, request.Consent{})
		if err != nil {
			return err
		}
		jobs = append(jobs, started.Job())
	}
	if err := succeed(ctx, service, jobs...); err != nil {
		return err
	}
	campaign, _ := plan.ParseCampaign(read("patch-day"))
	if _, err := service.Submit(ctx, access.Owner, request.Campaign{Document: campaign}, request.Consent{}); err != nil {
		return err
	}
	return w.sandbox.AddImage("base-v2", "base", sandbox.Sound)
}
