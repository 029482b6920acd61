package request

import (
	"context"
	"slices"

	"drover/db"
	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/plan"
)

// CheckTurn refuses a campaign's job for a group if somebody's edit has got half way there since the campaign began. The
// job's bounds do not show that: the way back has none, and a replacement has the same steps whatever it undoes.
func (e *Env) CheckTurn(ctx context.Context, actor access.Actor, child *job.Job, asked Request, preview *job.Preview) error {
	if apply, ok := asked.(Apply); !ok || apply.OverImage.IsZero() {
		return nil
	}
	jobs, err := e.Store.Jobs(ctx, db.JobFilter{PlanID: child.PlanID, NotWaiting: true})
	edit := slices.IndexFunc(jobs, func(j job.Job) bool {
		return j.Kind == job.Apply && j.ID > child.ParentID && j.ParentID != child.ParentID && j.Begun()
	})
	if edit < 0 || jobs[edit].State == job.Succeeded {
		return err
	}
	if more, err := e.changesMore(ctx, actor, preview); !more {
		return err
	}
	return Refuse(Conflict, "Job %s has left a change of %s unfinished, so this would do more than change its image. Apply the plan first.",
		jobs[edit].ID, child.Key.Name)
}

// changesMore reports whether a group's job would change anything but its image, as it would to take back an edit that
// got half way. A replacement makes everything anew, so there the job of the unchanged plan tells.
func (e *Env) changesMore(ctx context.Context, actor access.Actor, preview *job.Preview) (bool, error) {
	if preview.Replacement != nil {
		stored, err := e.Store.Plan(ctx, preview.PlanID)
		if err != nil {
			return false, err
		}
		unchanged, err := Apply{Change: Change{PlanID: stored.ID, Revision: stored.Applied}}.Prepare(ctx, e, actor)
		if err != nil {
			return false, err
		}
		preview = unchanged.Preview
	}
	return slices.ContainsFunc(job.BoundsOf(preview.Steps), func(step job.Step) bool {
		return step.Rollout == nil && !step.Makes(plan.Templates) && (step.Call == nil || step.Call.Verb != job.Record)
	}), nil
}
