package runner

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"drover/db"
	"drover/internal/access"
)

// recordRoles patches the line of the step's account. While one plan takes over from another, the other still has it.
func (w *work) recordRoles(ctx context.Context, patch json.RawMessage) {
	if patch == nil {
		return
	}
	account := w.Call.Target
	w.also(func(tx *db.Tx) error {
		owner, err := tx.Owner(ctx, account)
		if errors.Is(err, db.ErrNotFound) {
			return nil
		}
		if err != nil {
			return err
		}
		return patchLedger(ctx, tx, owner.ID, account, patch)
	})
}

// auditRoles gives a change to a project's IAM policy a line of its own, whatever becomes of the job.
func (w *work) auditRoles(ctx context.Context, status string) {
	j := w.job
	entry := access.Entry{Actor: j.Actor, Deed: access.Entitling, Outcome: access.Done, Key: j.Key, Revision: j.Revision, JobID: j.ID,
		Detail: strings.TrimSpace(w.Title + ". " + status)}
	w.also(func(tx *db.Tx) error { return tx.Audit(ctx, entry) })
}
