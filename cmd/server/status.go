package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"drover/handlers/api"
	"drover/internal/plan"
	"drover/views"
)

func statusCommand(f *flags) action {
	c := newClient(f)
	asJSON := f.Bool("json", false, "Print JSON: an array with one entry a group, or the named group with its VMs")
	return func(ctx context.Context, t *terminal, names []string) error {
		groups, err := get[[]api.Group](ctx, c, "/groups")
		switch {
		case err != nil:
			return err
		case len(names) > 0:
			return c.groupStatus(ctx, t, names[0], groups, *asJSON)
		case *asJSON:
			return t.printJSON(groups)
		default:
			return printGroups(t, groups)
		}
	}
}

func groupName(g api.Group) string { return g.Project + "/" + g.Location + "/" + g.Name }

func (c *client) groupStatus(ctx context.Context, t *terminal, name string, groups []api.Group, asJSON bool) error {
	path, err := c.pathAmong(ctx, name, groups)
	if err != nil {
		return err
	}
	group, err := get[api.GroupDetail](ctx, c, path)
	if err != nil {
		return err
	}
	if asJSON {
		return t.printJSON(group)
	}
	jobs, err := c.liveJobs(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintf(t.out, "%s (%s, %s): %s\n%d of %s serving, %d running, %d up to date. Read %s.\n", group.Name, group.Project, group.Location,
		group.State, group.Serving, views.Count(group.TargetSize, "VM"), group.Running, group.UpToDate, views.Ago(group.ReadAt, time.Now()))
	for _, j := range jobs {
		if fullName(j.Key) == groupName(group.Group) {
			fmt.Fprintf(t.out, "%s: %s. %s\n", j.Title, j.State, strings.TrimSpace(j.Outcome+" "+c.jobURL(j.ID)))
		}
	}
	warnIfStale(t.err, group.Group)
	printProblems(t.out, group.Problems)
	return printVMs(t.out, group.VMs)
}

func warnIfStale(w io.Writer, g api.Group) {
	if g.Stale != "" {
		fmt.Fprintf(w, "warning: %s was last read %s: %s\n", g.Project, views.Ago(g.ReadAt, time.Now()), g.Stale)
	}
}

func printGroups(t *terminal, groups []api.Group) error {
	if len(groups) == 0 {
		fmt.Fprintln(t.out, "There are no groups.")
		return nil
	}
	table, warned := newTable(t.out), map[string]bool{}
	fmt.Fprintln(table, "NAME\tPROJECT\tLOCATION\tSTATE\tSIZE\tNOTE")
	for _, g := range groups {
		var notes []string
		for _, problem := range g.Problems {
			notes = append(notes, problem.Title)
		}
		for _, action := range g.Actions {
			notes = append(notes, fmt.Sprint(action.VMs, " ", action.Action))
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d\t%s\n", g.Name, g.Project, g.Location, g.State, g.TargetSize, cmp.Or(strings.Join(notes, "; "), "-"))
		if !warned[g.Project] {
			warned[g.Project] = true
			warnIfStale(t.err, g)
		}
	}
	return table.Flush()
}

func printProblems(w io.Writer, problems []api.Problem) {
	for _, problem := range problems {
		fmt.Fprintf(w, "\n%s\n", strings.TrimSuffix(problem.Title+": "+problem.Code, ": "))
		for _, line := range []string{problem.Cause, problem.Next, problem.Command} {
			if line != "" {
				fmt.Fprintln(w, indent(line))
			}
		}
	}
}

func printVMs(w io.Writer, vms []api.VM) error {
	if len(vms) == 0 {
		return nil
	}
	table := newTable(w)
	fmt.Fprintln(table, "\nVM\tZONE\tSTATUS\tACTION\tHEALTH\tADDRESS\tTEMPLATE")
	for _, vm := range vms {
		cells := []string{vm.Name, vm.Zone, vm.Status, vm.Action, vm.Health, vm.InternalIP, plan.ShortName(vm.Template)}
		for i := range cells {
			cells[i] = cmp.Or(cells[i], "-")
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}
