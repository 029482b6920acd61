package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"drover/handlers/api"
	"drover/internal/plan/source"
)

func destroyCommand(f *flags) action {
	c, settings := newChanger(f), setFlag(f)
	yes := f.Bool("yes", false, "Confirm the destruction")
	return func(ctx context.Context, t *terminal, arguments []string) error {
		if !*yes && !c.dryRun {
			return usageError("add --yes to destroy, or --dry-run to see what would go")
		}
		target, err := c.planOrFile(ctx, t, arguments[0], *settings)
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
func (c *client) planOrFile(ctx context.Context, t *terminal, argument string, settings []source.Setting) (api.Plan, error) {
	if !isFile(argument) && len(settings) > 0 {
		return api.Plan{}, errSetNeedsFile
	}
	if !isFile(argument) {
		return c.plan(ctx, argument)
	}
	document, err := t.loadPlan(argument, settings)
	if err != nil {
		return api.Plan{}, fmt.Errorf("%w; the plan's name will do instead", err)
	}
	plans, err := get[[]api.Plan](ctx, c, "/plans")
	if err != nil {
		return api.Plan{}, err
	}
	key := api.KeyOf(document.Key())
	found := slices.IndexFunc(plans, func(p api.Plan) bool { return p.Key == key })
	if found < 0 {
		return api.Plan{}, fileError{argument, fmt.Errorf("the server has no plan for %s %s", key.Kind, fullName(key))}
	}
	return plans[found], nil
}
