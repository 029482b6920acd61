package provision

import (
	"context"
	"strings"

	"drover/db"
	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/decide"
)

// PreviewDestroy says what destroying a plan would delete and leave, and changes nothing.
func (s *Service) PreviewDestroy(ctx context.Context, actor access.Actor, planID string) (*job.Preview, error) {
	h, err := s.historyFor(ctx, actor, planID)
	if err != nil {
		return nil, err
	}
	return s.decideDestroy(ctx, h)
}

func (s *Service) decideDestroy(ctx context.Context, h history) (*job.Preview, error) {
	o, err := s.observe(ctx, h.plan.ID, h.current().Resolved)
	if err == nil && len(o.Ledger.In(plan.Templates))+len(o.Ledger.In(plan.HealthChecks)) > 0 {
		err = o.readUsers(ctx)
	}
	if err != nil {
		return nil, err
	}
	preview := decide.Destroy(o.Input)
	preview.PlanID, preview.Findings = h.plan.ID, append(preview.Findings, o.notes...)
	if h.pending != nil && h.pending.State.Active() {
		preview.Findings = append(busy(h.pending).finding(), preview.Findings...)
	}
	seal(preview)
	return preview, nil
}

// Destroy starts the job that deletes what a plan owns. It returns nil if that is nothing. The plan itself stays.
func (s *Service) Destroy(ctx context.Context, actor access.Actor, planID string, consent Consent) (*job.Job, error) {
	return again(func() (*job.Job, error) {
		h, err := s.historyFor(ctx, actor, planID)
		switch {
		case err != nil:
			return nil, err
		case h.pending != nil && h.pending.Kind == job.Destroy:
			return h.pending, nil
		case h.pending != nil && h.pending.State.Active():
			return nil, busy(h.pending)
		}
		preview, err := s.decideDestroy(ctx, h)
		if err != nil {
			return nil, err
		}
		if err := consent.covers(preview); err != nil {
			return nil, h.unlessOvertaken(ctx, s.store, h.plan.Key, err)
		}
		var j *job.Job
		err = s.begin(ctx, orderOf(actor, call{Destroy: planID}, preview, consent), func(tx *starter) error {
			if err := h.stillHolds(ctx, tx, h.plan.Key); err != nil {
				return err
			}
			if len(preview.Steps) == 0 {
				return tx.SetApplied(ctx, planID, 0)
			}
			j = &job.Job{Kind: job.Destroy, Title: preview.Title, Key: h.plan.Key, PlanID: planID, Actor: actor.Name, Steps: preview.Steps}
			return tx.start(ctx, j)
		})
		if err != nil {
			return nil, err
		}
		return j, nil
	})
}

// Forget deletes a plan with its revisions, and lets go of what it owns. It deletes nothing in the cloud.
func (s *Service) Forget(ctx context.Context, actor access.Actor, planID string) error {
	stored, err := s.planFor(ctx, actor, access.Operator, planID)
	if err != nil {
		return err
	}
	overrides, err := s.overridesLeft(ctx, stored)
	if err != nil {
		return err
	}
	return s.store.Write(ctx, func(tx *db.Tx) error {
		open, err := tx.Jobs(ctx, db.JobFilter{PlanID: planID, NotEnded: true})
		if err != nil {
			return err
		}
		if len(open) > 0 {
			return refuse(Conflict, "The job %s (%s) has not ended. Cancel or stop it first.", open[0].Title, open[0].ID)
		}
		if len(overrides) > 0 {
			return refuse(Conflict, "The group still has the settings of an unfinished rollout, which nothing would put back: %s. "+
				"First bring its VMs to one version: apply the plan again, or roll it back.", strings.Join(overrides, "; "))
		}
		ledger, err := tx.Ledger(ctx, planID)
		for i := 0; i < len(ledger) && err == nil; i++ {
			err = tx.Disown(ctx, planID, ledger[i].Link)
		}
		if err == nil {
			err = tx.Audit(ctx, access.Entry{Actor: actor.Name, Deed: access.Releasing, Outcome: access.Done, Key: stored.Key, Revision: stored.Revision})
		}
		if err == nil {
			err = lapse(ctx, tx, stored.Key, "The plan has been deleted.")
		}
		if err != nil {
			return err
		}
		return found(tx.DeletePlan(ctx, planID), "plan")
	})
}
