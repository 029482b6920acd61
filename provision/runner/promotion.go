package runner

import (
	"context"
	"errors"
	"fmt"

	"drover/db"
	"drover/internal/gcp"
	"drover/internal/job"
)

// mayPromote ends the step unless the successor may still take over. The step is stored as running by now, so no abort
// can be accepted after this look.
func (w *work) mayPromote(ctx context.Context) (bool, error) {
	cancelled, err := w.cancelled(ctx)
	if err != nil {
		return false, err
	}
	if cancelled {
		w.end(job.StepSkipped, "")
		return false, nil
	}
	promotion := w.Call.Promotes
	owner, err := w.Store.Owner(ctx, promotion.Retires)
	unowned := errors.Is(err, db.ErrNotFound)
	if err != nil && !unowned {
		return false, err
	}
	if unowned { // its plan may have been destroyed meanwhile, and the successor is then all that serves
		switch _, err := w.Cloud.Identify(ctx, promotion.Retires); {
		case gcp.ClassOf(err) == gcp.NotFound:
			return true, nil
		case err != nil:
			return false, err
		}
	}
	if unowned || owner.ID != w.job.PlanID && owner.Key != promotion.From {
		w.fail(fmt.Errorf("the %s no longer belongs to the plan that it was to be taken from", promotion.Retires.Label()))
		return false, nil
	}
	return true, nil
}

// promote has the job's plan stand for the successor, and own all that the plan which it takes over from did.
func (w *work) promote(ctx context.Context, tx *db.Tx, call job.Call) error {
	if from := call.Promotes.From; !from.IsZero() {
		other, err := tx.PlanByKey(ctx, from)
		if err == nil {
			err = tx.HandOver(ctx, other.ID, w.job.PlanID)
		}
		if err != nil && !errors.Is(err, db.ErrNotFound) {
			return err
		}
	}
	return errors.Join(tx.SetRole(ctx, call.Promotes.Retires, job.Retired), tx.SetRole(ctx, call.Target, job.Current), w.markInPlace(ctx, tx))
}
