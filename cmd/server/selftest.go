package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"drover/db"
	"drover/internal/access"
	"drover/internal/collect"
	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/plan"
	"drover/internal/plan/cost"
	"drover/internal/plan/prices"
	"drover/provision"
	"drover/provision/lookup"
	"drover/provision/request"
	"drover/provision/selftest"
)

func selftestCommand(f *flags) action {
	project := f.String("project", "", "The `ID` of the project to test in")
	zone := f.String("zone", "us-central1-a", "A `zone` for the test's group, which also uses one more of that region")
	network := f.String("network", "default", "A `network` whose firewall admits Google's health checkers to port 22")
	subnet := f.String("subnet", "default", "A `subnet` of that network, or a link to one in a Shared VPC")
	with := f.names("with", "Also run this optional `part`: "+extraNames()+"; repeat for several")
	record := f.String("record", "", "Save the traffic in this `directory`, without tokens, project names or metadata values")
	endpoint := f.address("google-endpoint", "Send every Google call to this `URL`, with no credentials")
	yes := f.Bool("yes", false, "Do not ask first")
	return func(ctx context.Context, t *terminal, _ []string) error {
		if !projectID.MatchString(*project) {
			return usageError("it needs one --project, by its ID")
		}
		extras, err := chooseExtras(*with)
		if err != nil {
			return err
		}
		name, options := "drover-selftest-"+strings.ToLower(rand.Text()[:6]), gcp.Options{Endpoint: endpoint.String()}
		recorder := selftest.NewRecorder(*project, name)
		if *record != "" {
			options.Observe = recorder.Wrap
		}
		cloud, err := gcp.New(ctx, options)
		if err != nil {
			return err
		}
		zones, err := selftest.Zones(ctx, cloud, *project, *zone)
		if err != nil {
			return err
		}
		p := selftest.Plan(name, *project, zones, *network, *subnet)
		return withOwnService(ctx, cloud, *project, func(service *provision.Service) error {
			if err := confirmSelftest(ctx, t, service, p, catalogue(ctx, endpoint.String()), extras, *yes); err != nil {
				return err
			}
			test := selftest.Test{Service: service, Cloud: cloud, Plan: p, Extras: extras, Say: func(line string) { fmt.Fprintln(t.out, line) }}
			return recorded(t, recorder, *record, func() error {
				results, err := test.Run(ctx)
				return errors.Join(err, printVerdicts(t, results))
			})
		})
	}
}

// catalogue returns nil if the prices cannot be read within a moment. Its client is its own, to keep them out of a recording.
func catalogue(ctx context.Context, endpoint string) *prices.List {
	cloud, err := gcp.New(ctx, gcp.Options{Endpoint: endpoint})
	if err != nil {
		return nil
	}
	defer cloud.Close()
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	list, _ := cloud.Prices(ctx) // the built-in ones stand in
	return list
}

func extraNames() string {
	names := collect.Map(selftest.Extras, func(extra selftest.Extra) string { return extra.Name })
	return strings.Join(names, ", ") + " or all"
}

func chooseExtras(names []string) ([]selftest.Extra, error) {
	for _, name := range names {
		if name != "all" && !slices.ContainsFunc(selftest.Extras, func(extra selftest.Extra) bool { return extra.Name == name }) {
			return nil, usageError(fmt.Sprintf("--with takes %s, not %q", extraNames(), name))
		}
	}
	return slices.DeleteFunc(slices.Clone(selftest.Extras), func(extra selftest.Extra) bool {
		return !slices.Contains(names, "all") && !slices.Contains(names, extra.Name)
	}), nil
}

// recorded runs a test, and saves its traffic however it ends, unless dir is empty. The file is made first, so that an
// hour's test is not lost to a wrong path, nor an earlier recording to this one.
func recorded(t *terminal, recorder *selftest.Recorder, dir string, run func() error) error {
	if dir == "" {
		return run()
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(filepath.Clean(dir), selftest.RecordingFile), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return fmt.Errorf("%w; give --record another directory", err)
	}
	ran := run()
	if err := errors.Join(recorder.Save(file), file.Close()); err != nil {
		return errors.Join(ran, err)
	}
	fmt.Fprintf(t.out, "The traffic is in %s.\n", file.Name())
	return ran
}

// withOwnService runs jobs on a throw-away database while use does. They outlast an interruption, for the cleaning up.
func withOwnService(ctx context.Context, cloud *gcp.Client, project string, use func(*provision.Service) error) error {
	dir, err := os.MkdirTemp("", "drover-selftest")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	store, err := db.Open(ctx, filepath.Join(dir, "drover.db"))
	if err != nil {
		return err
	}
	defer store.Close()
	projects := []string{project}
	service, err := provision.New(provision.Config{Store: store, Cloud: cloud, Lookup: lookup.New(cloud), Projects: projects,
		Fleet: fleet.New(fleet.Config{Cloud: cloud, Projects: projects, Log: slog.Default()})})
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	stopped := make(chan error)
	go func() { stopped <- service.Run(ctx) }()
	err = use(service)
	stop()
	return errors.Join(err, <-stopped)
}

func confirmSelftest(ctx context.Context, t *terminal, service *provision.Service, p *plan.Plan, list *prices.List, extras []selftest.Extra, yes bool) error {
	preview, err := service.Preview(ctx, access.Owner, request.Apply{Change: request.Change{Plan: p}})
	if err != nil {
		return err
	}
	for _, finding := range preview.Findings {
		fmt.Fprintf(t.err, "%s: %s\n", finding.Severity, finding)
	}
	if preview.Findings.HasErrors() {
		return errReported
	}
	preview.Facts.Prices = list
	_, monthly := cost.Estimate(preview.Plan, preview.Facts).Total()
	price := func(vms int, lasting time.Duration) string {
		const hoursAMonth = 730
		if !monthly.Known {
			return "an unknown amount"
		}
		return fmt.Sprintf("about $%.3f", monthly.USD/selftest.Size/hoursAMonth*float64(vms)*lasting.Hours())
	}
	fmt.Fprintf(t.out, "This creates group %s in %s (%s), tries Drover's assumptions about Google on it, and deletes it.\n"+
		"Allow up to an hour. It runs up to %d %s VMs, which cost %s an hour at list prices.\n",
		p.Name, p.Project, strings.Join(p.Zones(), " and "), selftest.MostVMs, p.Instance.GetMachineType(), price(selftest.MostVMs, time.Hour))
	for _, extra := range selftest.Extras {
		state := "Not chosen"
		if slices.ContainsFunc(extras, func(chosen selftest.Extra) bool { return chosen.Name == extra.Name }) {
			state = "Chosen"
		}
		fmt.Fprintf(t.out, "%s: --with %s. %s, in up to %.0f more minutes, for %s.\n", state, extra.Name, extra.About, extra.Allow.Minutes(), price(extra.VMs, extra.Allow))
	}
	if yes {
		return nil
	}
	fmt.Fprint(t.out, "Type yes to go on: ")
	if answer, _ := bufio.NewReader(t.in).ReadString('\n'); strings.TrimSpace(answer) != "yes" {
		return errors.New("nothing was created")
	}
	return ctx.Err()
}

func printVerdicts(t *terminal, results []selftest.Result) error {
	table := newTable(t.out)
	fmt.Fprintln(table)
	for _, result := range results {
		fmt.Fprintf(table, "%s\t%s (%s)\n", result.Verdict, result.Assumption, result.Seen)
	}
	if err := table.Flush(); err != nil || !slices.ContainsFunc(results, func(r selftest.Result) bool { return r.Verdict == selftest.Broken }) {
		return err
	}
	return errors.New("not all of Drover's assumptions about Google held")
}
