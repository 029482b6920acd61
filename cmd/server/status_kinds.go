package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"drover/handlers/api"
	"drover/internal/collect"
	"drover/internal/plan"
	"drover/views"
)

// defaultKind is what "drover status" lists when it is given neither a name nor a kind.
const defaultKind = plan.KindGroup

// statusPrinters print, for each kind, the list of its resources and one of them.
var statusPrinters = map[plan.Kind]struct{ list, one printer }{
	plan.KindGroup:    {listPrinter(groupColumns, groupRow), printerOf((*client).printGroup)},
	plan.KindVM:       {listPrinter("MACHINE\tSTATUS\tADDRESS", singleRow), printerOf((*client).printSingle)},
	plan.KindNodePool: {listPrinter("MACHINE\tCLUSTER\tSTATUS\tVERSION", poolRow), printerOf((*client).printPool)},
	plan.KindTemplate: {listPrinter("MACHINE\tUSED BY", templateRow), printerOf((*client).printTemplate)},
}

// printer asks the API about a subject, and prints the answer as JSON or for people.
type printer func(ctx context.Context, c *client, t *terminal, target subject, asJSON bool) error

func printerOf[T any](describe func(*client, context.Context, *terminal, plan.Kind, T) error) printer {
	return func(ctx context.Context, c *client, t *terminal, target subject, asJSON bool) error {
		return show(ctx, c, t, target.path(), asJSON, func(t *terminal, answer T) error { return describe(c, ctx, t, target.kind, answer) })
	}
}

func singleRow(vm api.SingleVM) (api.Live, string) {
	return vm.Live, vm.MachineType + "\t" + vm.Status + "\t" + cmp.Or(vm.InternalIP, "-")
}

func poolRow(pool api.Pool) (api.Live, string) {
	return pool.Live, pool.MachineType + "\t" + pool.Cluster + "\t" + pool.Status + "\t" + pool.Version
}

func templateRow(template api.Template) (api.Live, string) {
	return template.Live, template.MachineType + "\t" + cmp.Or(shortNames(template.Groups), "-")
}

// listPrinter prints a table, with a kind's own columns after those that all have.
func listPrinter[T any](columns string, row func(T) (api.Live, string)) printer {
	return printerOf(func(_ *client, _ context.Context, t *terminal, kind plan.Kind, items []T) error {
		return printRows(t, kind, columns, items, row)
	})
}

func printRows[T any](t *terminal, kind plan.Kind, columns string, items []T, row func(T) (api.Live, string)) error {
	if len(items) == 0 {
		fmt.Fprintf(t.out, "There are no %ss.\n", kind.Noun())
		return nil
	}
	table, warned := newTable(t.out), map[string]bool{}
	fmt.Fprintln(table, "NAME\tPROJECT\tLOCATION\t"+columns)
	for _, item := range items {
		live, cells := row(item)
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", live.Name, live.Project, live.Location, cells)
		if !warned[live.Project] {
			warned[live.Project] = true
			warnIfStale(t.err, live.Project, live.ReadAt, live.Stale)
		}
	}
	return table.Flush()
}

func shortNames(links []string) string { return strings.Join(collect.Map(links, plan.ShortName), ", ") }

// printHeading begins the status of a single VM, a node pool or a template, with its drift and its jobs.
func (c *client) printHeading(ctx context.Context, t *terminal, kind plan.Kind, live api.Live, state string) error {
	fmt.Fprintf(t.out, "%s (%s, %s): %s\n%s. Read %s.\n", live.Name, live.Project, live.Location, state, live.MachineType, views.Ago(live.ReadAt, time.Now()))
	warnIfStale(t.err, live.Project, live.ReadAt, live.Stale)
	if live.PlanID != "" {
		// There is none to be had during a job, nor for the template of a group.
		drift, err := get[api.Drift](ctx, c, kind.Info().Path+"/"+fullPlace(live.Project, live.Location, live.Cluster, live.Name)+"/drift")
		if err == nil {
			fmt.Fprintf(t.out, "Managed by Drover, with %s drifted.\n", plan.Count(len(drift.Fields), "field"))
		}
	}
	return c.printJobs(ctx, t.out, func(j api.Job) bool {
		return live.PlanID != "" && j.PlanID == live.PlanID ||
			j.Key == api.Key{Project: live.Project, Location: live.Location, Kind: string(kind), Cluster: live.Cluster, Name: live.Name}
	})
}

func (c *client) printSingle(ctx context.Context, t *terminal, kind plan.Kind, vm api.SingleVM) error {
	if err := c.printHeading(ctx, t, kind, vm.Live, vm.Status); err != nil {
		return err
	}
	fmt.Fprintf(t.out, "Addresses: %s\n", cmp.Or(strings.TrimSpace(vm.InternalIP+" "+vm.ExternalIP), "none"))
	return printTable(t.out, "\nDISK\tDEVICE\tSIZE\tDELETED WITH THE VM", vm.Disks, func(disk api.Disk) []string {
		return []string{cmp.Or(plan.ShortName(disk.Link), "(local SSD)"), disk.Device, fmt.Sprint(disk.SizeGB, " GB"), fmt.Sprint(disk.AutoDelete)}
	})
}

func (c *client) printPool(ctx context.Context, t *terminal, kind plan.Kind, pool api.PoolDetail) error {
	if err := c.printHeading(ctx, t, kind, pool.Live, pool.Status); err != nil {
		return err
	}
	fmt.Fprintf(t.out, "Cluster %s, version %s, %s.\n", pool.Cluster, pool.Version, plan.Count(pool.TargetSize, "node"))
	if pool.Trouble != "" {
		fmt.Fprintf(t.out, "GKE reports: %s\n", pool.Trouble)
	}
	printUpgrade(t.out, pool.Upgrade)
	printProblems(t.out, pool.Problems)
	return printVMs(t.out, pool.VMs)
}

func printUpgrade(w io.Writer, upgrade *api.Upgrade) {
	if upgrade == nil {
		return
	}
	if !upgrade.Done {
		fmt.Fprintf(w, "Upgrading: %d of %d nodes done.\n", upgrade.NodesDone, upgrade.Nodes)
	} else if upgrade.Error != "" {
		fmt.Fprintf(w, "The last upgrade stopped after %d of %d nodes: %s\n", upgrade.NodesDone, upgrade.Nodes, upgrade.Error)
	}
}

func (c *client) printTemplate(ctx context.Context, t *terminal, kind plan.Kind, template api.Template) error {
	state := "not a plan's current template"
	if template.Current {
		state = "current"
	}
	if err := c.printHeading(ctx, t, kind, template.Live, state); err != nil {
		return err
	}
	fmt.Fprintf(t.out, "Template: %s\nUsed by: %s\n", template.Link, cmp.Or(shortNames(template.Groups), "no group"))
	return nil
}
