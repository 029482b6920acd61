package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/url"
	"time"

	"drover/handlers/api"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/views"
)

var campaignCommands = []command{
	jobCommand(job.Approve, job.Succeeded, "Let a campaign's stage begin"),
	jobCommand(job.LeaveOut, job.Succeeded, "Have a halted campaign go on without the groups that failed"),
	{"go-ahead", "NAME|JOB", "As an admin, have a job wait no longer for a window or a freeze", goAheadCommand},
	{"unfollow", "NAME", "Stop a campaign from running by itself", unfollowCommand},
}

func goAheadCommand(f *flags) action {
	c := newPatientClient(f)
	reason := f.String("reason", "", "Why it cannot wait. This `text` is audited")
	f.require("reason", "it needs a --reason")
	return onNamed(c.liveJob, func(ctx context.Context, t *terminal, target api.Job) error {
		if _, err := postJSON[api.Job](ctx, c, "/jobs/"+target.ID+"/go-ahead", api.Verdict{Reason: *reason}); err != nil {
			return err
		}
		fmt.Fprintf(t.out, "%q goes ahead: %s\n", target.Title, c.jobURL(target.ID))
		return nil
	})
}

func unfollowCommand(f *flags) action {
	c := newPatientClient(f)
	return func(ctx context.Context, t *terminal, names []string) error {
		if _, err := post[struct{}](ctx, c, "/campaigns/"+url.PathEscape(names[0])+"/unfollow", nil); err != nil {
			return err
		}
		fmt.Fprintf(t.out, "Campaign %s runs only when it is applied.\n", names[0])
		return nil
	}
}

// printCampaign says what a campaign would do to each group.
func printCampaign(w io.Writer, p api.Preview) {
	c := p.Campaign
	for i, stage := range c.Stages {
		fmt.Fprintf(w, "  %d. Stage %s. %s\n", i+1, stage.Name, stage.Summary)
		for _, group := range stage.Groups {
			printCampaignGroup(w, group)
		}
	}
	for _, quota := range c.Quotas {
		fmt.Fprintf(w, "  Quota at the peak: %.0f of %s in %s, where %.0f are left.\n", quota.Peak, quota.Metric, cmp.Or(quota.Location, quota.Project), quota.Left)
	}
	switch {
	case len(p.Steps) == 0 && c.Edited:
		fmt.Fprintln(w, "  Nothing to do in the cloud: no group needs a job. Only the saved campaign changes.")
	case len(p.Steps) == 0:
		fmt.Fprintln(w, "  Nothing to do: no group needs a job.")
	case len(c.Stages) > 0:
		fmt.Fprintf(w, "  Expected time: about %s, and any wait for a window or a person.\n", views.Duration(time.Duration(c.ExpectedSeconds)*time.Second))
	}
}

func printCampaignGroup(w io.Writer, group api.CampaignGroup) {
	fmt.Fprintf(w, "     %s (%s, %s): ", group.Name, group.Project, group.Location)
	switch job.GroupState(group.State) {
	case job.GroupLeftOut:
		fmt.Fprintf(w, "left out. %s\n", group.Status)
	case job.GroupCurrent:
		fmt.Fprintln(w, "up to date.")
	default:
		impact := group.Preview.Impact
		fmt.Fprintf(w, "from %s, with at least %d of %d serving. %s\n", plan.ShortName(group.From), impact.FewestServing, impact.Size, impact.Summary)
		for _, finding := range group.Preview.Findings {
			fmt.Fprintf(w, "       Warning: %s\n", finding.Message)
		}
		printList(w, "     Note", impact.Notes)
	}
}
