package runner

import (
	"context"
	"fmt"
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
	err = tx.Audit(ctx, access.Entry{Actor: j.Actor, Deed: access.Deed(j.Kind), Outcome: string(state), Key: j.Key, Revision: j.Revision,
		JobID: id, Detail: j.Title + ": " + outcome})
	if err != nil {
		return err
	}
	message := fmt.Sprintf("%s (%s), asked for by %s: %s. %s",
		j.Title, strings.TrimSuffix(j.Key.Project+", "+j.Key.Location, ", "), j.Actor, strings.ReplaceAll(string(state), "-", " "), outcome)
	return tx.Announce(ctx, db.TopicOf(state), j.Key.Project, message, "/jobs/"+id)
}
