package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"drover/handlers/api"
	"drover/internal/job"
	"drover/internal/plan"
)

// planDrift is an entry of "drover drift --json" without a name.
type planDrift struct {
	api.Key
	api.Drift
}

// printAllDrift fails if any plan has drifted, has lost its resource or could not be compared.
func (c *client) printAllDrift(ctx context.Context, t *terminal, kind plan.Kind, asJSON bool) error {
	drifts, err := c.allDrift(ctx, kind)
	if err != nil {
		return err
	}
	if asJSON {
		err = t.printJSON(drifts)
	} else {
		err = printDriftTable(t, drifts)
	}
	if slices.ContainsFunc(drifts, func(d planDrift) bool { return d.troubled() }) {
		return cmp.Or(err, errReported)
	}
	return err
}

func (d planDrift) troubled() bool {
	return needsSettling(d.Drift) || d.State == string(job.Unconfirmed) || d.State == string(job.Gone)
}

// allDrift calls a plan unconfirmed if the server could not compare it, and goes on with the others.
func (c *client) allDrift(ctx context.Context, kind plan.Kind) ([]planDrift, error) {
	const atOnce = 8
	plans, err := get[[]api.Plan](ctx, c, "/plans")
	if err != nil {
		return nil, err
	}
	plans = slices.DeleteFunc(plans, func(p api.Plan) bool { return kind != "" && p.Kind != string(kind) })
	drifts := make([]planDrift, len(plans))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i, saved := range plans {
		group.Go(func() error {
			drift, err := get[api.Drift](ctx, c, "/plans/"+saved.ID+"/drift")
			if refusal, ok := errors.AsType[*api.Error](err); ok {
				drift, err = api.Drift{PlanID: saved.ID, Status: api.Status{State: string(job.Unconfirmed), Detail: refusal.Message}, Fields: []api.Difference{}}, nil
			}
			drifts[i] = planDrift{saved.Key, drift}
			return err
		})
	}
	return drifts, group.Wait()
}

func printDriftTable(t *terminal, drifts []planDrift) error {
	if len(drifts) == 0 {
		fmt.Fprintln(t.out, "There are no plans.")
		return nil
	}
	table := newTable(t.out)
	fmt.Fprintln(table, "PLAN\tKIND\tSTATE\tDETAIL")
	for _, d := range drifts {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", fullName(d.Key), d.Kind, d.State, cmp.Or(d.Detail, "-"))
	}
	for _, d := range drifts {
		if len(d.Fields) > 0 {
			fmt.Fprintf(table, "\n%s\n", fullName(d.Key))
			printDriftedFields(table, d.Fields)
		}
	}
	return table.Flush()
}
