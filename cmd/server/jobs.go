package main

import (
	"context"
	"fmt"
	"slices"

	"drover/handlers/api"
	"drover/internal/collect"
	"drover/internal/job"
)

var jobCommands = []command{
	jobCommand(job.Pause, job.Paused, "Hold a rollout or a campaign where it is"),
	jobCommand(job.Resume, job.Succeeded, "Go on with a paused rollout, or retry what has halted a campaign"),
	jobCommand(job.SkipSoak, "", "Pass the rollout's current step without waiting out its soak"),
	jobCommand(job.Abort, job.RolledBack, "Turn a rollout round and move its VMs back, or take back all of a campaign"),
	jobCommand(job.Stop, job.Stopped, "End a rollout with the VMs as they are"),
	jobCommand(job.Cancel, job.Cancelled, "End a job that is not moving VMs"),
}

// jobCommand gives a command to a job, and waits for the state that it should lead to, if there is one.
func jobCommand(word job.Command, want job.State, summary string) command {
	return command{string(word), "NAME|JOB", summary, func(f *flags) action {
		c := newPatientClient(f)
		noWait := want == ""
		if !noWait {
			f.BoolVar(&noWait, "no-wait", false, "Return once the job has been told")
		}
		return onNamed(c.liveJob, func(ctx context.Context, t *terminal, target api.Job) error {
			if _, err := post[api.Job](ctx, c, "/jobs/"+target.ID+"/"+string(word), nil); err != nil {
				return err
			}
			fmt.Fprintf(t.out, "Sent %s to %q: %s\n", word, target.Title, c.jobURL(target.ID))
			if noWait {
				return nil
			}
			if want == job.Succeeded && goesBack(target) {
				return c.follow(ctx, t, target.ID, target.LastEvent, job.RolledBack)
			}
			return c.follow(ctx, t, target.ID, target.LastEvent, want)
		})
	}}
}

// goesBack reports whether a job has turned round.
func goesBack(j api.Job) bool {
	if j.Campaign != nil {
		return slices.ContainsFunc(j.Campaign.Stages, func(stage api.CampaignStage) bool { return stage.Back })
	}
	return j.Rollout != nil && j.Rollout.Back
}

func (c *client) liveJobs(ctx context.Context) ([]api.Job, error) {
	return get[[]api.Job](ctx, c, "/jobs?live=true&limit=1000")
}

// waits reports whether a job is a child that has yet to start.
func waits(j api.Job) bool { return j.ParentID != "" && j.State == string(job.Queued) }

// liveJob finds a job that has not ended, by its id or by the name of what it works on. One that has started is meant
// before one that waits.
func (c *client) liveJob(ctx context.Context, name string) (api.Job, error) {
	jobs, err := c.liveJobs(ctx)
	if err != nil {
		return api.Job{}, err
	}
	if byID, found := collect.Find(jobs, func(j api.Job) bool { return j.ID == name }); found {
		return byID, nil
	}
	nameOf := func(j api.Job) string { return fullName(j.Key) }
	picked, err := pick("job", name, slices.DeleteFunc(slices.Clone(jobs), waits), nameOf)
	if isNotFound(err) {
		picked, err = pick("job", name, jobs, nameOf)
	}
	if !isNotFound(err) {
		return picked, err
	}
	// A job goes by its plan's name, which a group that has replaced another does not have.
	if saved, err := c.plan(ctx, name); err == nil && fullName(saved.Key) != name {
		return c.liveJob(ctx, fullName(saved.Key))
	}
	return picked, fmt.Errorf("%q has no job that is queued, running or paused", name)
}
