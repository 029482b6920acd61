package provision

import (
	"context"
	"slices"

	"drover/db"
	"drover/internal/access"
	"drover/internal/job"
)

// planFor finds a plan in whose project the actor has at least a role.
func (s *Service) planFor(ctx context.Context, actor access.Actor, role access.Role, id string) (*db.Plan, error) {
	stored, err := s.store.Plan(ctx, id)
	if err != nil {
		return nil, found(err, "plan")
	}
	if err := actor.Need(role, stored.Key.Project); err != nil {
		return nil, err
	}
	return stored, nil
}

// historyFor is historyByID for an operator of the plan's project.
func (s *Service) historyFor(ctx context.Context, actor access.Actor, planID string) (history, error) {
	if _, err := s.planFor(ctx, actor, access.Operator, planID); err != nil {
		return history{}, err
	}
	return s.historyByID(ctx, planID)
}

// only keeps the items in whose project the actor has at least a role.
func only[T any](actor access.Actor, role access.Role, items []T, project func(T) string) []T {
	return slices.DeleteFunc(items, func(item T) bool { return !actor.Is(role, project(item)) })
}

// redactRevision hides from a viewer the secrets of a revision that has just been read.
func redactRevision(actor access.Actor, revision *db.Revision) (err error) {
	if actor.SeesSecrets(revision.Stated.Project) {
		return nil
	}
	if revision.Stated, err = access.RedactPlan(revision.Stated); err == nil {
		revision.Resolved, err = access.RedactPlan(revision.Resolved)
	}
	return err
}

// redactJob hides from a viewer the secrets of a job that has just been read.
func redactJob(actor access.Actor, j *job.Job) {
	if actor.SeesSecrets(j.Key.Project) {
		return
	}
	for i := range j.Steps {
		step := &j.Steps[i]
		step.Attempt = nil
		if call := step.Call; call != nil {
			call.Body, call.Was, call.Records = access.RedactJSON(call.Body), nil, nil
		}
		if r := step.Rollout; r != nil && r.Failure != nil && r.Failure.Serial != "" {
			r.Failure.Serial = access.Hidden
		}
	}
}
