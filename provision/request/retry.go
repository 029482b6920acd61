package request

import (
	"context"

	"drover/db"
	"drover/internal/access"
	"drover/internal/job"
)

// Retry decides anew what a job that did not succeed set out to do. Only a plan's latest job can be retried.
type Retry struct{ JobID string }

// Prepare implements Request.
func (r Retry) Prepare(ctx context.Context, env *Env, actor access.Actor) (*Proposal, error) {
	j, err := env.Store.Job(ctx, r.JobID)
	switch {
	case err != nil:
		return nil, Found(err, "job")
	case !actor.Is(access.Operator, j.Key.Project):
		return nil, actor.Need(access.Operator, j.Key.Project)
	case !j.State.Ended():
		return nil, Refuse(Conflict, "The job has not ended.")
	case j.State == job.Succeeded:
		return nil, Refuse(Conflict, "The job succeeded, so there is nothing to retry.")
	case j.Kind != job.Apply && j.Kind != job.Destroy, j.Kind == job.Apply && j.Revision == 0:
		return nil, Refuse(Conflict, "This job cannot be run again. Ask for the same from the plan's or the group's page.")
	}
	if err := env.refuseIfOutdated(ctx, j); err != nil {
		return nil, err
	}
	if j.Kind == job.Destroy {
		return Destroy{PlanID: j.PlanID}.Prepare(ctx, env, actor)
	}
	p, err := Apply{Change: Change{PlanID: j.PlanID, Revision: j.Revision}}.Prepare(ctx, env, actor)
	if err == nil && p.Basis.applied == j.Revision && len(p.Preview.Steps) == 0 && len(p.Preview.Drift) > 0 {
		return nil, Refuse(Conflict, "What still differs is drift, which is restored only when asked. Review it on the %s's page, or with drover drift.", j.Key.Kind.Noun())
	}
	return p, err
}

// refuseIfOutdated refuses a job after which another has come, or whose plan has been edited or asked for since.
func (e *Env) refuseIfOutdated(ctx context.Context, j *job.Job) error {
	later, err := e.jobAfter(ctx, j)
	if later != nil && later.State.Active() && later.Kind == j.Kind && later.Revision == j.Revision { // a second click
		return nil
	}
	if later != nil {
		return Refuse(Conflict, "Another job has come since: %s (%s). Retrying this one could undo that, so start from a new preview.", later.Title, later.ID)
	}
	if err != nil {
		return err
	}
	stored, err := e.Store.Plan(ctx, j.PlanID)
	if err == nil && stored.UpdatedAt.After(j.CreatedAt) {
		return Refuse(Conflict, "The plan has been edited or applied since this job. Start from a new preview.")
	}
	return Found(err, "plan")
}

// jobAfter returns the newest later job of the same plan, or nil. An action may be what mends a failed apply, so it counts
// only against a destruction.
func (e *Env) jobAfter(ctx context.Context, j *job.Job) (*job.Job, error) {
	for offset := 0; ; offset++ {
		newer, err := e.Store.Jobs(ctx, db.JobFilter{PlanID: j.PlanID, NotWaiting: true, Limit: 1, Offset: offset})
		if err != nil || len(newer) == 0 || newer[0].ID == j.ID {
			return nil, err
		}
		if newer[0].Kind != job.Action || j.Kind == job.Destroy {
			return &newer[0], nil
		}
	}
}
