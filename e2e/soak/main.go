// Command soak creates, rolls and destroys many groups at once, and runs campaigns over them, while a tenth of Google's
// calls fail, the servers are killed every few seconds and PostgreSQL crashes. It uses loopback only, and exits 1 unless
// every job ended as it should and nothing was made twice or left behind. docs/reliability.md has its figures.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http/httptest"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"drover/handlers/api"
	"drover/internal/sandbox"
)

var (
	binary     = flag.String("drover", "bin/drover", "the `binary` to test")
	groups     = flag.Int("groups", 200, "how many groups to work on at once")
	postgres   = flag.Bool("postgres", false, "run three servers on the database that DROVER_TEST_POSTGRES names, instead of one on SQLite")
	killEvery  = flag.Duration("kill-every", 4*time.Second, "how often a server is killed")
	crashEvery = flag.Duration("crash-every", 45*time.Second, "how often PostgreSQL is crashed, by the program that DROVER_TEST_POSTGRES_CRASH names")
	limit      = flag.Duration("limit", 40*time.Minute, "when to give up")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, *limit)
	defer cancel()
	dir, err := os.MkdirTemp("", "drover-soak")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	cloud, err := sandbox.New(sandbox.Options{OpDelay: 500 * time.Millisecond, BootDelay: 2 * time.Second})
	if err != nil {
		return err
	}
	if err := errors.Join(cloud.AddImage("soak-1", "soak", sandbox.Sound), cloud.AddImage("soak-2", "soak", sandbox.Sound)); err != nil {
		return err
	}
	google := &spoiler{cloud: cloud, inserts: map[string]map[string]bool{}}
	endpoint := httptest.NewServer(google)
	defer endpoint.Close()

	source, count := filepath.Join(dir, "drover.db"), 1
	if *postgres {
		source, count = os.Getenv("DROVER_TEST_POSTGRES"), 3
	}
	servers, err := startServers(ctx, count, source, endpoint.URL)
	if err != nil {
		return err
	}
	defer servers.stop()

	began, s := time.Now(), &soak{servers: servers, planIDs: make([]string, *groups)}
	// A group leaves a health check, itself and two templates.
	if err := errors.Join(s.each(ctx, s.createAndRoll), google.holds(4**groups)); err != nil {
		return err
	}
	fmt.Printf("Created and rolled %d groups in %s.\n", *groups, time.Since(began).Round(time.Second))
	if err := s.campaigns(ctx, cloud); err != nil {
		return err
	}
	if err := errors.Join(s.each(ctx, s.destroy), google.holds(0)); err != nil {
		return err
	}
	fmt.Printf("%d jobs on %d servers ended as they should, in %s, through %d kills, %d crashes of the database and %d of %d calls spoilt. Nothing was made twice or left behind.\n",
		s.jobs.Load(), count, time.Since(began).Round(time.Second), servers.kills.Load(), servers.crashes.Load(), google.spoilt.Load(), google.calls.Load())
	return nil
}

type soak struct {
	*servers
	planIDs []string
	jobs    atomic.Int64
}

func (s *soak) each(ctx context.Context, work func(context.Context, int) error) error {
	failures := make([]error, *groups)
	var all sync.WaitGroup
	for i := range failures {
		all.Go(func() { failures[i] = work(ctx, i) })
	}
	all.Wait()
	return errors.Join(failures...)
}

func document(i int, image, deadline string) string {
	return fmt.Sprintf(`
version: 1
kind: group
name: soak-%d
project: demo-project
location: us-central1-a
instance:
  machineType: e2-small
  disks: [{boot: true, autoDelete: true, initializeParams: {sourceImage: projects/demo-project/global/images/%s}}]
  networkInterfaces: [{network: default, subnetwork: default}]
group: {targetSize: 2}
healthCheck: {type: HTTP, httpHealthCheck: {port: 80}}
rollout: {soak: 1s, deadline: %s}
`, i, image, deadline)
}

// createAndRoll gives every tenth group a broken image.
func (s *soak) createAndRoll(ctx context.Context, i int) error {
	deadline := "15m"
	if i == 0 { // which meets a campaign's broken image
		deadline = "2m"
	}
	created, err := s.complete(ctx, i, "/apply", document(i, "soak-1", deadline), "succeeded")
	if err != nil {
		return err
	}
	s.planIDs[i] = created.PlanID
	if i%10 == 0 {
		_, err = s.complete(ctx, i, "/apply", document(i, "app-broken", "30s"), "rolled-back")
	} else {
		_, err = s.complete(ctx, i, "/apply", document(i, "soak-2", "15m"), "succeeded")
	}
	return err
}

func (s *soak) destroy(ctx context.Context, i int) error {
	_, err := s.complete(ctx, i, "/plans/"+s.planIDs[i]+"/destroy", "{}", "succeeded")
	return err
}

// complete starts a job, asking again as a script would until a server answers, and follows it to its end.
func (s *soak) complete(ctx context.Context, i int, path, body, want string) (j api.Job, err error) {
	var started api.Started
	if err := s.ask(ctx, "POST", path, body, &started); err != nil {
		return j, fmt.Errorf("group %d: %w", i, err)
	}
	if len(started.Jobs) == 0 { // an earlier try got through, and its job is over
		if started.Jobs, err = s.lastJob(ctx, i); err != nil {
			return j, err
		}
	}
	return s.await(ctx, started.Jobs[0], want)
}

// await returns a job once it has ended or paused, and counts it if it is then in the state wanted.
func (s *soak) await(ctx context.Context, j api.Job, want string) (api.Job, error) {
	for j.State == "queued" || j.State == "running" {
		time.Sleep(5 * time.Second)
		if err := s.ask(ctx, "GET", "/jobs/"+j.ID, "", &j); err != nil {
			return j, fmt.Errorf("%s: %w", j.Title, err)
		}
	}
	if j.State != want {
		return j, fmt.Errorf("%s is %s, not %s: %s", j.Title, j.State, want, j.Outcome)
	}
	s.jobs.Add(1)
	return j, nil
}

func (s *soak) lastJob(ctx context.Context, i int) (last []api.Job, err error) {
	var plans []api.Plan
	if err := s.ask(ctx, "GET", "/plans", "", &plans); err != nil {
		return nil, err
	}
	if found := slices.IndexFunc(plans, func(p api.Plan) bool { return p.Name == fmt.Sprint("soak-", i) }); found >= 0 {
		err = s.ask(ctx, "GET", "/jobs?limit=1&planId="+plans[found].ID, "", &last)
	}
	if err == nil && len(last) == 0 {
		err = fmt.Errorf("the job of group %d is lost", i)
	}
	return last, err
}

// The first group of the first stage is soak-0.
const campaignFile = `
kind: campaign
name: soak
image: projects/demo-project/global/images/family/soak
stages:
  - {name: first, select: {names: ["soak-?"]}, parallel: 5, bake: 2s}
  - {name: rest, select: {names: ["*"]}, parallel: 100}
`

// campaigns sees a broken image halt at one group, and then a sound one reach each group by exactly one job.
func (s *soak) campaigns(ctx context.Context, cloud *sandbox.Cloud) error {
	if err := s.campaign(ctx, cloud, "soak-3", sandbox.Broken, "paused", 1); err != nil {
		return err
	}
	return s.campaign(ctx, cloud, "soak-4", sandbox.Sound, "succeeded", *groups)
}

// campaign publishes an image, and sees its campaign come to rest in a state, having made so many jobs. No server is
// killed while the campaign is asked for, since reading all its groups may take longer than one lives.
func (s *soak) campaign(ctx context.Context, cloud *sandbox.Cloud, image string, behaviour sandbox.Behaviour, state string, want int) error {
	if err := cloud.AddImage(image, "soak", behaviour); err != nil {
		return err
	}
	var started api.Started
	s.spared.Store(true)
	err := s.ask(ctx, "POST", "/apply", campaignFile, &started)
	s.spared.Store(false)
	if err != nil {
		return err
	}
	if len(started.Jobs) == 0 {
		return fmt.Errorf("the campaign of %s started no job", image)
	}
	campaign, err := s.await(ctx, started.Jobs[0], state)
	if err != nil {
		return err
	}
	var jobs []api.Job
	if err := s.ask(ctx, "GET", "/jobs?limit=1000", "", &jobs); err != nil {
		return err
	}
	children := slices.DeleteFunc(jobs, func(j api.Job) bool { return j.ParentID != campaign.ID })
	if len(children) != want {
		return fmt.Errorf("%s made %d jobs, not %d", campaign.Title, len(children), want)
	}
	s.jobs.Add(int64(want))
	fmt.Printf("%s is %s after %s: %s\n", campaign.Title, state, time.Since(campaign.CreatedAt).Round(time.Second), campaign.Outcome)
	return nil
}
