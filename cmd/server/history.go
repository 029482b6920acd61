package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"drover/handlers/api"
	"drover/internal/collect"
	"drover/internal/history"
	"drover/internal/plan"
)

func historyCommand(f *flags) action {
	c := newClient(f)
	since := f.String("since", "", "Where the period begins: a `time` such as 2026-12-31T22:00 in UTC, a day, or a length before now such as 12h or 7d (default 24h)")
	until := f.String("until", "", "Where it ends, as a `time` in the same forms (default now)")
	only := f.String("only", "", "Keep one `kind` of entry: trouble, serving, size, repair, preemption or change")
	limit := f.Uint("limit", 1000, "The greatest `number` of entries")
	asJSON := f.Bool("json", false, "Print JSON: an array of the entries, newest first")
	return func(ctx context.Context, t *terminal, names []string) error {
		if _, err := history.ParsePeriod(*since, *until, time.Now()); err != nil {
			return usageError(err.Error())
		}
		query := url.Values{"since": {*since}, "until": {*until}, "kind": {*only}, "limit": {strconv.FormatUint(uint64(*limit), 10)}}
		report, err := c.history(ctx, names, query)
		if err != nil {
			return err
		}
		if report.More {
			fmt.Fprintf(t.err, "warning: these are only the newest %d entries. Raise --limit, or choose a shorter period.\n", len(report.Entries))
		}
		if *asJSON {
			return t.printJSON(report.Entries)
		}
		return printHistory(t.out, report, len(names) == 0)
	}
}

// history asks about the fleet, or about the group that is named. That may be gone, or Google may be out of reach.
func (c *client) history(ctx context.Context, names []string, query url.Values) (api.History, error) {
	if len(names) == 0 {
		return get[api.History](ctx, c, "/history?"+query.Encode())
	}
	group, err := c.findGroup(ctx, names[0])
	if err == nil {
		return get[api.History](ctx, c, group.path()+"/history?"+query.Encode())
	}
	if _, refused := errors.AsType[*api.Error](err); !refused && !isNotFound(err) {
		return api.History{}, err
	}
	everything := url.Values{"name": {plan.ShortName(names[0])}, "since": {"30d"}}
	past, _ := get[api.History](ctx, c, "/history?"+everything.Encode()) // the first error is the one to report
	places := collect.SortedSet(collect.Map(past.Entries, func(e api.HistoryEntry) string { return placeOf(e.GroupName) }))
	place, pickErr := pick("group", names[0], places, func(place string) string { return place })
	if len(places) == 0 {
		return api.History{}, err
	} else if pickErr != nil {
		return api.History{}, pickErr
	}
	return get[api.History](ctx, c, groupAt(place).path()+"/history?"+query.Encode())
}

func printHistory(w io.Writer, report api.History, ofFleet bool) error {
	const minute = "2006-01-02 15:04"
	fmt.Fprintf(w, "%s to %s UTC: %s, %s, %s, %s.\n", report.Since.Format(minute), report.Until.Format(minute), plan.Count(report.Alerts, "alert"),
		plan.Count(report.Repairs, "repair"), plan.Count(report.Preemptions, "preemption"), plan.Count(len(report.Jobs), "job"))
	missing := func(s api.HistorySize) int { return s.Target - s.Serving - s.Unknown }
	if len(report.Sizes) > 0 {
		byTarget := func(a, b api.HistorySize) int { return a.Target - b.Target }
		least, most := slices.MinFunc(report.Sizes, byTarget).Target, slices.MaxFunc(report.Sizes, byTarget).Target
		fmt.Fprintf(w, "The target was %s.", strings.TrimPrefix(fmt.Sprint(least, " to ", plan.Count(most, "VM")), fmt.Sprint(most, " to ")))
		if worst := slices.MaxFunc(report.Sizes, func(a, b api.HistorySize) int { return missing(a) - missing(b) }); missing(worst) > 0 {
			fmt.Fprintf(w, " At the worst, at %s, %d of %d were missing.", worst.Since.Format(minute), missing(worst), worst.Target)
		}
		fmt.Fprintln(w)
	}
	if len(report.Entries) == 0 {
		fmt.Fprintln(w, "Drover recorded nothing in that period. --since 30d goes back as far as it can.")
		return nil
	}
	table := newTable(w)
	row := func(when, group, kind, by, what string) {
		if ofFleet {
			when += "\t" + group
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", when, kind, by, what)
	}
	fmt.Fprintln(table)
	row("TIME", "GROUP", "KIND", "BY", "WHAT")
	for _, e := range report.Entries {
		row(e.Time.Format(time.DateTime), e.Name, e.Kind, cmp.Or(e.Actor, "-"), e.Message)
	}
	return table.Flush()
}
