package main

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"drover/handlers/api"
	"drover/views"
)

func plansCommand(f *flags) action {
	c, asJSON := newClient(f), f.Bool("json", false, "Print JSON: an array with one entry a plan")
	return func(ctx context.Context, t *terminal, _ []string) error {
		plans, err := get[[]api.Plan](ctx, c, "/plans")
		switch {
		case err != nil:
			return err
		case *asJSON:
			return t.printJSON(plans)
		case len(plans) == 0:
			fmt.Fprintln(t.out, "There are no plans.")
			return nil
		}
		table := newTable(t.out)
		fmt.Fprintln(table, "PLAN\tKIND\tREVISION\tAPPLIED\tUPDATED")
		for _, p := range plans {
			inPlace := "-"
			if p.AppliedRevision > 0 {
				inPlace = strconv.Itoa(p.AppliedRevision)
			}
			fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%s\n", fullName(p.Key), p.Kind, p.Revision, inPlace, views.Ago(p.UpdatedAt, time.Now()))
		}
		return table.Flush()
	}
}

func jobsCommand(f *flags) action {
	c, asJSON := newClient(f), f.Bool("json", false, "Print JSON: an array with one entry a job")
	live := f.Bool("live", false, "List only the jobs that are queued, running or paused")
	limit := f.Uint("limit", 20, "List the newest `number` of jobs, at most 1000")
	return func(ctx context.Context, t *terminal, names []string) error {
		query := url.Values{"live": {strconv.FormatBool(*live)}, "limit": {fmt.Sprint(*limit)}}
		if len(names) > 0 {
			saved, err := c.plan(ctx, names[0])
			if err != nil {
				return err
			}
			query.Set("planId", saved.ID)
		}
		jobs, err := get[[]api.Job](ctx, c, "/jobs?"+query.Encode())
		switch {
		case err != nil:
			return err
		case *asJSON:
			return t.printJSON(jobs)
		case len(jobs) == 0:
			fmt.Fprintln(t.out, "There are no such jobs.")
			return nil
		}
		table := newTable(t.out)
		fmt.Fprintln(table, "JOB\tSTATE\tSTARTED\tBY\tPROJECT\tTITLE")
		for _, j := range jobs {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", j.ID, j.State, views.Ago(j.CreatedAt, time.Now()), j.Actor, cmp.Or(j.Project, "-"), j.Title)
		}
		return table.Flush()
	}
}
