package main

import (
	"context"
	"errors"
	"fmt"

	"drover/handlers/api"
	"drover/internal/job"
)

func rolloutCommand(f *flags) action {
	c := newRoller(f)
	updateImage := f.Bool("update-image", false, "Move to the newest image of the plan's image family")
	template := f.String("template", "", "Move to this existing instance template, given by its `link`")
	return func(ctx context.Context, t *terminal, names []string) error {
		if *updateImage && *template != "" {
			return usageError("a template has its own image, so give --template or --update-image, not both")
		}
		var requests []api.RolloutRequest
		for _, name := range names {
			target, err := c.plan(ctx, name)
			if err != nil {
				return err
			}
			requests = append(requests, api.RolloutRequest{PlanID: target.ID, UpdateImage: *updateImage, Template: *template, Consent: c.consent})
		}
		return c.rollOut(ctx, t, requests...)
	}
}

func rollbackCommand(f *flags) action {
	c := newRoller(f)
	to := f.Uint("revision", 0, "The `number` of the revision to go back to (default the last one that was in place before)")
	return func(ctx context.Context, t *terminal, names []string) error {
		target, err := c.plan(ctx, names[0])
		if err != nil {
			return err
		}
		revision := int(*to)
		if revision == 0 {
			jobs, err := get[[]api.Job](ctx, c.client, "/jobs?planId="+target.ID)
			if err != nil {
				return err
			}
			if revision, err = previousRevision(target, jobs); err != nil {
				return err
			}
		}
		fmt.Fprintf(t.out, "Going back to revision %d.\n", revision)
		return c.rollOut(ctx, t, api.RolloutRequest{PlanID: target.ID, Revision: revision, Consent: c.consent})
	}
}

// previousRevision returns the revision that was in place before the plan's latest change, given its jobs, newest
// first. If that change did not go through, this is the one still in place, so a rollback never overshoots.
func previousRevision(p api.Plan, jobs []api.Job) (int, error) {
	latest := true
	for _, j := range jobs {
		if j.Action != string(job.Apply) {
			continue
		}
		switch succeeded := j.State == string(job.Succeeded); {
		case job.State(j.State).Active():
			return 0, fmt.Errorf("%q is still running. To turn it round, run: drover abort %s", j.Title, j.ID)
		case latest && !succeeded && p.AppliedRevision != 0:
			return p.AppliedRevision, nil
		case succeeded && j.Revision != p.AppliedRevision:
			return j.Revision, nil
		}
		latest = false
	}
	return 0, errors.New("no other revision of " + p.Name + " has been in place; choose one with --revision")
}

func (c *changer) rollOut(ctx context.Context, t *terminal, requests ...api.RolloutRequest) error {
	previews, err := postJSON[[]api.Preview](ctx, c.client, "/rollouts/preview", requests)
	if err != nil {
		return err
	}
	return c.carryOut(ctx, t, "", previews, func() (api.Started, error) {
		return postJSON[api.Started](ctx, c.client, "/rollouts", requests)
	})
}
