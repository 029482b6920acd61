package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"drover/handlers/api"
	"drover/internal/job"
)

func rolloutCommand(f *flags) action {
	c := newRoller(f)
	updateImage := f.Bool("update-image", false, "Move to the newest image of the plan's image family")
	template := f.String("template", "", "Move to this existing instance template, given by its `link`")
	image := f.String("image", "", "Move to this one boot image, given by its name or `link`, which the plan then keeps")
	return func(ctx context.Context, t *terminal, names []string) error {
		if *image != "" && (*updateImage || *template != "") {
			return usageError("--image names the image itself, so give it without --update-image and --template")
		}
		if *updateImage && *template != "" {
			return usageError("a template has its own image, so give --template or --update-image, not both")
		}
		var requests []api.RolloutRequest
		for _, name := range names {
			target, err := c.plan(ctx, name)
			if err != nil {
				return err
			}
			requests = append(requests, api.RolloutRequest{PlanID: target.ID, UpdateImage: *updateImage, Template: *template, Image: *image, Consent: c.consent})
		}
		return c.rollOut(ctx, t, requests...)
	}
}

func rollbackCommand(f *flags) action {
	c := newRoller(f)
	to := f.Uint("revision", 0, "The `number` of the revision to go back to (default the last one that was in place before)")
	return onNamed(c.plan, func(ctx context.Context, t *terminal, target api.Plan) error {
		revision := int(*to)
		if revision == 0 {
			previous, err := c.previousRevision(ctx, target)
			if err != nil {
				return err
			}
			revision = previous
		}
		fmt.Fprintf(t.out, "Going back to revision %d.\n", revision)
		return c.rollOut(ctx, t, api.RolloutRequest{PlanID: target.ID, Revision: revision, Consent: c.consent})
	})
}

// previousRevision returns the revision that was in place before the plan's latest change. If that change did not go
// through, this is the one still in place, so a rollback never overshoots.
func (c *client) previousRevision(ctx context.Context, p api.Plan) (int, error) {
	jobs, err := c.latestApplies(ctx, p.ID)
	if err != nil {
		return 0, err
	}
	if len(jobs) > 0 && job.State(jobs[0].State).Active() {
		return 0, fmt.Errorf("%q is still running. To turn it round, run: drover abort %s", jobs[0].Title, p.Name)
	}
	if len(jobs) > 0 && jobs[0].State != string(job.Succeeded) && p.AppliedRevision != 0 {
		return p.AppliedRevision, nil
	}
	if p.AppliedRevision != 0 && p.PreviousRevision != 0 {
		return p.PreviousRevision, nil
	}
	// A plan that has been destroyed, or was last applied by an older Drover, has only its jobs to go by.
	for _, j := range jobs {
		if j.State == string(job.Succeeded) && j.Revision != jobs[0].Revision {
			return j.Revision, nil
		}
	}
	// An adopted group's first revision came into place without a job.
	detail, err := get[api.PlanDetail](ctx, c, "/plans/"+p.ID)
	if err != nil {
		return 0, err
	}
	if p.AppliedRevision > 1 && slices.ContainsFunc(detail.Resources, func(r api.Resource) bool { return r.Origin == string(job.Adopted) }) {
		return 1, nil
	}
	return 0, errors.New("no other revision of " + p.Name + " has been in place; choose one with --revision")
}

// latestApplies lists the jobs that applied a plan, newest first, at least as far back as one that put another revision
// in place than the newest job's.
func (c *client) latestApplies(ctx context.Context, planID string) (applies []api.Job, err error) {
	const limit = 25
	for offset := 0; ; offset += limit {
		page, err := get[[]api.Job](ctx, c, fmt.Sprintf("/jobs?planId=%s&limit=%d&offset=%d", planID, limit, offset))
		last := len(page) < limit
		applies = append(applies, slices.DeleteFunc(page, func(j api.Job) bool { return j.Action != string(job.Apply) || waits(j) || j.Revision == 0 })...)
		if last || slices.ContainsFunc(applies, func(j api.Job) bool { return j.State == string(job.Succeeded) && j.Revision != applies[0].Revision }) {
			return applies, err
		}
	}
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
