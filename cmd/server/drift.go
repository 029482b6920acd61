package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"drover/handlers/api"
	"drover/internal/job"
)

func driftCommand(f *flags) action {
	c, kind := newRoller(f), kindFlag(f)
	keep := f.names("keep", "Write the cloud's value of this `field` into the plan, or of every field with \"all\"")
	restore := f.names("restore", "Send the plan's value of this `field` to the cloud, or of every field with \"all\"")
	asJSON := f.Bool("json", false, "Print the drift as JSON")
	return func(ctx context.Context, t *terminal, names []string) error {
		if len(names) == 0 && len(*keep)+len(*restore) > 0 {
			return usageError("--keep and --restore need the NAME of one plan")
		}
		if len(names) == 0 {
			return c.printAllDrift(ctx, t, *kind, *asJSON)
		}
		target, err := c.find(ctx, *kind, names[0])
		if err != nil {
			return err
		}
		path := target.path()
		drift, err := get[api.Drift](ctx, c.client, path+"/drift")
		if err != nil {
			return err
		}
		request := api.SettleRequest{Consent: c.consent,
			Keep:    fieldsNamed(t, *keep, *restore, drift, func(d api.Difference) string { return d.Unkeepable }),
			Restore: fieldsNamed(t, *restore, *keep, drift, func(d api.Difference) string { return d.Unrestorable }),
		}
		if len(request.Keep)+len(request.Restore) == 0 {
			return printDrift(t, drift, *asJSON)
		}
		if err := c.change(ctx, t, path+"/drift", request); err != nil || c.dryRun {
			return err
		}
		printList(t.out, "The plan now has the cloud's value of", request.Keep)
		return nil
	}
}

// fieldsNamed lets "all" stand for every drifted field that the other flag does not name, and that has no obstacle.
func fieldsNamed(t *terminal, names, others []string, drift api.Drift, obstacle func(api.Difference) string) []string {
	if !slices.Contains(names, "all") {
		return names
	}
	var fields []string
	for _, change := range drift.Fields {
		switch {
		case slices.Contains(others, change.Field):
		case obstacle(change) != "":
			fmt.Fprintf(t.err, "%s stays as it is. %s\n", change.Field, obstacle(change))
		default:
			fields = append(fields, change.Field)
		}
	}
	return fields
}

// printDrift fails if there is any, or if a job has left the plan half applied, so that a scheduled check can go by the exit code.
func printDrift(t *terminal, drift api.Drift, asJSON bool) (err error) {
	switch {
	case asJSON:
		err = t.printJSON(drift)
	case drift.State == string(job.InPlace):
		fmt.Fprintln(t.out, "No drift.")
	case len(drift.Fields) == 0:
		fmt.Fprintln(t.out, "No setting has drifted. "+drift.Detail)
	default:
		table := newTable(t.out)
		printDriftedFields(table, drift.Fields)
		if err = table.Flush(); drift.State != string(job.Drifted) {
			fmt.Fprintln(t.out, drift.Detail)
		}
	}
	if needsSettling(drift) {
		return cmp.Or(err, errReported)
	}
	return err
}

func printDriftedFields(table *columns, fields []api.Difference) {
	fmt.Fprintln(table, "FIELD\tIN THE PLAN\tIN THE CLOUD")
	for _, change := range fields {
		fmt.Fprintf(table, "%s\t%s\t%s\n", change.Field, shortened(change.Old), shortened(change.New))
	}
}

func needsSettling(drift api.Drift) bool {
	return len(drift.Fields) > 0 || drift.Unfinished && drift.State == string(job.Mixed) || drift.State == string(job.PartlyMade)
}
