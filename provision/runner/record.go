package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"drover/db"
	"drover/internal/access"
	"drover/internal/job"
)

// record tells the audit log and the webhooks that a job has ended or paused.
func record(ctx context.Context, tx *db.Tx, id string, state job.State, outcome string) error {
	j, err := tx.Job(ctx, id)
	if err != nil {
		return err
	}
	news, detail := strings.ReplaceAll(string(state), "-", " "), j.Title+": "+outcome
	if len(j.Projects()) > 1 { // the outcome may name a group that this project's admins know nothing of
		detail = j.Title
	}
	if err := tx.AuditJob(ctx, j, j.Actor, access.Deed(j.Kind), string(state), detail); err != nil {
		return err
	}
	if j.Kind == job.Campaign {
		return announceCampaign(ctx, tx, j, db.TopicOf(state), news, outcome)
	}
	if spoken, err := campaignSpeaksFor(ctx, tx, j); spoken || err != nil {
		return err
	}
	message := fmt.Sprintf("%s (%s), asked for by %s: %s. %s", j.Title, strings.TrimSuffix(j.Key.Project+", "+j.Key.Location, ", "), j.Actor, news, outcome)
	return tx.Announce(ctx, db.TopicOf(state), j.Projects(), message, message, "/jobs/"+id)
}

// campaignSpeaksFor reports whether a job is part of a campaign that is running, and so will tell how it went.
func campaignSpeaksFor(ctx context.Context, tx *db.Tx, j *job.Job) (bool, error) {
	if j.ParentID == "" || slices.ContainsFunc(j.Steps, func(step job.Step) bool { return step.SignedOut }) {
		return false, nil
	}
	parent, err := tx.Job(ctx, j.ParentID)
	return err == nil && parent.Kind == job.Campaign && (parent.State.Active() || j.Waiting), err
}
