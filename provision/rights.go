package provision

import (
	"slices"

	"drover/db"
	"drover/internal/access"
	"drover/internal/job"
)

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
		if guard := step.Guard(); guard != nil {
			guard.Members = nil
		}
		if step.Removal != nil {
			step.Removal.Records = nil
		}
		if r := step.Rollout; r != nil && r.Failure != nil && r.Failure.Serial != "" {
			r.Failure.Serial = access.Hidden
		}
	}
}
