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

	"drover/db"
	"drover/internal/access"
	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/plan"
	"drover/internal/plan/cost"
	"drover/provision"
	"drover/provision/lookup"
	"drover/provision/request"
	"drover/provision/selftest"
)

func selftestCommand(f *flags) action {
	project := f.String("project", "", "The `ID` of the project to test in")
	zone := f.String("zone", "us-central1-a", "A `zone` for the test's group, which also uses one more of that region")
	network := f.String("network", "default", "A `network` whose firewall admits Google's health checkers to port 22")
	subnet := f.String("subnet", "default", "A `subnet` of that network")
	endpoint := f.address("google-endpoint", "Send every Google call to this `URL`, with no credentials")
	yes := f.Bool("yes", false, "Do not ask first")
	return func(ctx context.Context, t *terminal, _ []string) error {
		if !projectID.MatchString(*project) {
			return usageError("it needs one --project, by its ID")
		}
		cloud, err := gcp.New(ctx, gcp.Options{Endpoint: endpoint.String()})
		if err != nil {
			return err
		}
		zones, err := selftest.Zones(ctx, cloud, *project, *zone)
		if err != nil {
			return err
		}
		p := selftest.Plan("drover-selftest-"+strings.ToLower(rand.Text()[:6]), *project, zones, *network, *subnet)
		return withOwnService(ctx, cloud, *project, func(service *provision.Service) error {
			if err := confirmSelftest(ctx, t, service, p, *yes); err != nil {
				return err
			}
			test := selftest.Test{Service: service, Cloud: cloud, Plan: p, Say: func(line string) { fmt.Fprintln(t.out, line) }}
			results, err := test.Run(ctx)
			return errors.Join(err, printVerdicts(t, results))
		})
	}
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

func confirmSelftest(ctx context.Context, t *terminal, service *provision.Service, p *plan.Plan, yes bool) error {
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
	const hoursAMonth = 730
	price := "an unknown amount"
	if _, monthly := cost.Estimate(preview.Plan, preview.Facts).Total(); monthly.Known {
		price = fmt.Sprintf("about $%.2f an hour", monthly.USD/hoursAMonth*selftest.MostVMs/selftest.Size)
	}
	fmt.Fprintf(t.out, "This creates group %s in %s (%s), tries Drover's assumptions about Google on it, and deletes it.\n"+
		"Allow up to an hour. It runs up to %d %s VMs, which cost %s at list prices.\n",
		p.Name, p.Project, strings.Join(p.Zones(), " and "), selftest.MostVMs, p.Instance.GetMachineType(), price)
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
