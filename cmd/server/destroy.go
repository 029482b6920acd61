package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"drover/handlers/api"
	"drover/internal/plan"
)

func destroyCommand(f *flags) action {
	c := newChanger(f)
	yes := f.Bool("yes", false, "Confirm the destruction")
	return func(ctx context.Context, t *terminal, arguments []string) error {
		if !*yes && !c.dryRun {
			return usageError("add --yes to destroy, or --dry-run to see what would go")
		}
		target, err := c.planOrFile(ctx, t, arguments[0])
		if err != nil {
			return err
		}
		path := "/plans/" + target.ID + "/destroy"
		preview, err := get[api.Preview](ctx, c.client, path)
		if err != nil {
			return err
		}
		return c.carryOut(ctx, t, "", []api.Preview{preview}, func() (api.Started, error) {
			return post[api.Started](ctx, c.client, path+c.consentQuery(), nil)
		})
	}
}

// isFile tells a FILE from a NAME.
func isFile(argument string) bool {
	info, err := os.Stat(argument)
	return argument == "-" || filepath.Ext(argument) != "" || (err == nil && !info.IsDir())
}

// planOrFile finds the saved plan that an argument names, or that the file of that name describes.
func (c *client) planOrFile(ctx context.Context, t *terminal, argument string) (api.Plan, error) {
	if !isFile(argument) {
		return c.plan(ctx, argument)
	}
	document, err := t.readPlan(argument)
	if err != nil {
		return api.Plan{}, err
	}
	described, findings := plan.Parse(document)
	if findings.HasErrors() {
		printFindings(t.err, argument, api.FindingsOf(findings))
		return api.Plan{}, fileError{argument, errors.New("the plan cannot be read; mend it, or give its name instead")}
	}
	plans, err := get[[]api.Plan](ctx, c, "/plans")
	if err != nil {
		return api.Plan{}, err
	}
	key := api.KeyOf(described.Key())
	found := slices.IndexFunc(plans, func(p api.Plan) bool { return p.Key == key })
	if found < 0 {
		return api.Plan{}, fileError{argument, fmt.Errorf("the server has no plan for %s %s", key.Kind, fullName(key))}
	}
	return plans[found], nil
}
