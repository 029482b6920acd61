package request

import (
	"context"
	"strings"

	"drover/db"
	"drover/internal/access"
	"drover/internal/job"
	"drover/provision/kind"
)

// Release deletes a plan with its revisions, and lets go of what it owns. It deletes nothing in the cloud.
type Release struct{ PlanID string }

// Prepare implements Request.
func (r Release) Prepare(ctx context.Context, env *Env, actor access.Actor) (*Proposal, error) {
	h, err := env.historyFor(ctx, actor, r.PlanID)
	if err != nil {
		return nil, err
	}
	p := &Proposal{Preview: &job.Preview{Title: "Stop managing " + h.plan.Key.Name, Key: h.plan.Key, PlanID: r.PlanID}, Basis: h.basis,
		Deeds: []Deed{{Deed: access.Releasing, Revision: h.plan.Revision}},
		Store: func(ctx context.Context, tx *db.Tx) error {
			if err := replaceLedger(ctx, tx, r.PlanID, nil); err != nil {
				return err
			}
			return tx.DeletePlan(ctx, r.PlanID)
		}}
	open, err := env.Store.Jobs(ctx, db.JobFilter{PlanID: r.PlanID, NotEnded: true})
	if len(open) > 0 {
		return p.refuse(Refuse(Conflict, "The job %s (%s) has not ended. Cancel or stop it first.", open[0].Title, open[0].ID)), nil
	}
	if err != nil {
		return nil, err
	}
	overrides, err := env.overridesLeft(ctx, h.plan)
	if len(overrides) > 0 {
		p.refuse(Refuse(Conflict, "The group still has the settings of an unfinished rollout, which nothing would put back: %s. "+
			"First bring its VMs to one version: apply the plan again, or roll it back.", strings.Join(overrides, "; ")))
	}
	return p, err
}

// overridesLeft asks Google only if a rollout has left a hold.
func (e *Env) overridesLeft(ctx context.Context, stored *db.Plan) ([]string, error) {
	key := stored.Key
	if hold, err := e.Store.Hold(ctx, stored.Link); hold == nil {
		return nil, err
	}
	resource, err := e.Kinds[key.Kind].Read(ctx, e.Reader, stored.Link)
	if err != nil {
		return nil, kind.UnlessGone(err)
	}
	return e.Kinds[key.Kind].Overrides(ctx, e.Reader, resource)
}
