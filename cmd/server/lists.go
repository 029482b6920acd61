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

// show asks the API, and prints the answer as JSON or has describe print it for people.
func show[T any](ctx context.Context, c *client, t *terminal, path string, asJSON bool, describe func(*terminal, T) error) error {
	answer, err := get[T](ctx, c, path)
	if err != nil {
		return err
	}
	if asJSON {
		return t.printJSON(answer)
	}
	return describe(t, answer)
}

// listCommand shows one of the API's lists whole.
func listCommand[T any](path, jsonUsage string, describe func(*terminal, []T) error) func(*flags) action {
	return func(f *flags) action {
		c, asJSON := newClient(f), f.Bool("json", false, jsonUsage)
		return func(ctx context.Context, t *terminal, _ []string) error {
			return show(ctx, c, t, path, *asJSON, describe)
		}
	}
}

var plansCommand = listCommand("/plans", "Print JSON: an array with one entry a plan", printPlans)

func printPlans(t *terminal, plans []api.Plan) error {
	if len(plans) == 0 {
		fmt.Fprintln(t.out, "There are no plans.")
		return nil
	}
	return printTable(t.out, "PLAN\tKIND\tREVISION\tAPPLIED\tUPDATED", plans, func(p api.Plan) []string {
		inPlace := "-"
		if p.AppliedRevision > 0 {
			inPlace = strconv.Itoa(p.AppliedRevision)
		}
		return []string{fullName(p.Key), p.Kind, strconv.Itoa(p.Revision), inPlace, views.Ago(p.UpdatedAt, time.Now())}
	})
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
		return show(ctx, c, t, "/jobs?"+query.Encode(), *asJSON, printJobTable)
	}
}

func printJobTable(t *terminal, jobs []api.Job) error {
	if len(jobs) == 0 {
		fmt.Fprintln(t.out, "There are no such jobs.")
		return nil
	}
	return printTable(t.out, "JOB\tSTATE\tSTARTED\tBY\tPROJECT\tTITLE", jobs, func(j api.Job) []string {
		return []string{j.ID, j.State, views.Ago(j.CreatedAt, time.Now()), j.Actor, cmp.Or(j.Project, "-"), j.Title}
	})
}
