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
	"drover/internal/fleet"
	"drover/internal/plan"
	"drover/views"
)

func statusCommand(f *flags) action {
	c, kind := newClient(f), kindFlag(f)
	asJSON := f.Bool("json", false, "Print JSON: an array with one entry a group, or all that is known of what is named")
	return func(ctx context.Context, t *terminal, names []string) error {
		if len(names) == 0 {
			listed := cmp.Or(*kind, defaultKind)
			return statusPrinters[listed].list(ctx, c, t, subject{kind: listed}, *asJSON)
		}
		target, err := c.find(ctx, *kind, names[0])
		if isNotFound(err) {
			return c.printFound(ctx, t, *kind, names[0], *asJSON, err)
		}
		if err != nil {
			return err
		}
		return statusPrinters[target.kind].one(ctx, c, t, target, *asJSON)
	}
}

func (c *client) printGroup(ctx context.Context, t *terminal, kind plan.Kind, group api.GroupDetail) error {
	up := fmt.Sprintf("%d of %s running", group.Running, plan.Count(group.TargetSize, "VM"))
	if group.Health == string(fleet.Reported) {
		up = fmt.Sprintf("%d of %s serving, %d running", group.Serving, plan.Count(group.TargetSize, "VM"), group.Running)
	}
	fmt.Fprintf(t.out, "%s (%s, %s): %s\n%s, %d up to date. Read %s.\n", group.Name, group.Project, group.Location,
		group.State, up, group.UpToDate, views.Ago(group.ReadAt, time.Now()))
	fmt.Fprintln(t.out, monthly(group.Cost))
	key := api.Key{Project: group.Project, Location: group.Location, Kind: string(kind), Name: group.Name}
	if err := c.printJobs(ctx, t.out, func(j api.Job) bool { return j.Key == key || group.PlanID != "" && j.PlanID == group.PlanID }); err != nil {
		return err
	}
	name := api.GroupName{Project: group.Project, Location: group.Location, Name: group.Name}
	if err := c.printSilences(ctx, t, func(s api.Silence) bool { return s.GroupName == name }); err != nil {
		return err
	}
	warnIfStale(t.err, group.Project, group.ReadAt, group.Stale)
	if len(group.Sources) == 0 {
		fmt.Fprintln(t.out, "Nothing reports this group's health, so its VMs are only known to run.")
	}
	var reports []string
	for _, report := range group.Reports {
		if report.Healthy+report.Unhealthy > 0 {
			reports = append(reports, fmt.Sprintf("%s: %d healthy, %d unhealthy", report.Source, report.Healthy, report.Unhealthy))
		}
	}
	printList(t.out, "Health", reports)
	printList(t.out, "Unknown", group.Doubts)
	printList(t.out, "Until every VM is on one version", group.Overrides)
	printResizeRequests(t.out, group)
	printProblems(t.out, group.Problems)
	return printVMs(t.out, group.VMs)
}

// printJobs prints those of the jobs that have not ended that pass a test.
func (c *client) printJobs(ctx context.Context, w io.Writer, test func(api.Job) bool) error {
	jobs, err := c.liveJobs(ctx)
	for _, j := range jobs {
		if test(j) {
			fmt.Fprintf(w, "%s: %s. %s\n", j.Title, j.State, strings.TrimSpace(j.Outcome+" "+c.jobURL(j.ID)))
		}
	}
	return err
}

func warnIfStale(w io.Writer, project string, readAt time.Time, why string) {
	if why != "" {
		fmt.Fprintf(w, "warning: %s was last read %s: %s\n", project, views.Ago(readAt, time.Now()), why)
	}
}

const groupColumns = "STATE\tSIZE\tVMS\tNOTE"

func groupRow(g api.Group) (api.Live, string) {
	notes := collect.Map(g.Problems, func(problem api.Problem) string { return problem.Title })
	for _, action := range g.Actions {
		notes = append(notes, fmt.Sprint(action.VMs, " ", action.Action))
	}
	live := api.Live{Name: g.Name, Project: g.Project, Location: g.Location, ReadAt: g.ReadAt, Stale: g.Stale}
	up := fmt.Sprint(g.Running, " running")
	if g.Health == string(fleet.Reported) {
		up = fmt.Sprint(g.Serving, " serving")
	}
	return live, fmt.Sprintf("%s\t%d\t%s\t%s", g.State, g.TargetSize, up, cmp.Or(strings.Join(append(notes, g.Doubts...), "; "), "-"))
}

func printProblems(w io.Writer, problems []api.Problem) {
	for _, problem := range problems {
		fmt.Fprintf(w, "\n%s\n", strings.TrimSuffix(problem.Title+": "+problem.Code, ": "))
		for _, line := range []string{problem.Cause, problem.Next, problem.Command} {
			if line != "" {
				fmt.Fprintln(w, indent(line))
			}
		}
		for _, remedy := range problem.Remedies {
			fmt.Fprintf(w, "\n%s\n", indent(remedy.Label+". "+remedy.Detail+"\n"+indent(remedy.Command)))
		}
	}
}

// healthWord is Google's word, unless another source of health has the last one.
func healthWord(vm api.VM) string {
	if vm.Status == "RUNNING" && vm.Action == "NONE" && cmp.Or(vm.Health, "HEALTHY") == "HEALTHY" {
		return cmp.Or(vm.Why, vm.Health)
	}
	return vm.Health
}

func printVMs(w io.Writer, vms []api.VM) error {
	if len(vms) == 0 {
		return nil
	}
	return printTable(w, "\nVM\tZONE\tSTATUS\tACTION\tHEALTH\tADDRESS\tTEMPLATE\tMACHINE", vms, func(vm api.VM) []string {
		cells := []string{vm.Name, vm.Zone, vm.Status, vm.Action, healthWord(vm), vm.InternalIP, plan.ShortName(vm.Template), vm.MachineType}
		return collect.Map(cells, func(cell string) string { return cmp.Or(cell, "-") })
	})
}
