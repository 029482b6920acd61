package provision

import (
	"context"
	"slices"
	"strings"

	"drover/db"
	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/plan"
)

// Jobs lists jobs, newest first.
func (s *Service) Jobs(ctx context.Context, actor access.Actor, filter db.JobFilter) ([]job.Job, error) {
	filter.Scope = new(actor.Roles.Scope(access.Viewer))
	jobs, err := s.store.Jobs(ctx, filter)
	for i := range jobs {
		redactJob(actor, &jobs[i])
	}
	return jobs, err
}

// Job reads a job.
func (s *Service) Job(ctx context.Context, actor access.Actor, id string) (*job.Job, error) {
	j, err := s.store.Job(ctx, id)
	if err != nil {
		return nil, found(err, "job")
	}
	if err := actor.Need(access.Viewer, j.Key.Project); err != nil {
		return nil, err
	}
	redactJob(actor, j)
	return j, nil
}

// Events lists a job's events after the one numbered after.
func (s *Service) Events(ctx context.Context, actor access.Actor, id string, after int) ([]job.Event, error) {
	project, err := s.store.JobProject(ctx, id)
	if err != nil {
		return nil, found(err, "job")
	}
	if err := actor.Need(access.Viewer, project); err != nil {
		return nil, err
	}
	return s.store.Events(ctx, id, after)
}

// WatchJob returns a channel that receives after each change to a job, until stop is called. It carries no data.
func (s *Service) WatchJob(id string) (changed <-chan struct{}, stop func()) {
	return s.runner.Watch(id)
}

// Command gives a job one of its Commands. The job acts on it within seconds. Until then only a weightier one takes its
// place, and none that of an abort, a stop or a cancel.
func (s *Service) Command(ctx context.Context, actor access.Actor, id string, command job.Command) error {
	return s.write(ctx, func(tx *starter) error {
		j, err := tx.Job(ctx, id)
		switch {
		case err != nil:
			return found(err, "job")
		case !actor.Is(access.Operator, j.Key.Project):
			return actor.Need(access.Operator, j.Key.Project)
		case s.readOnly:
			return errReadOnly
		case j.Command == command && command != "":
			return nil
		case !slices.Contains(j.Commands(), command):
			return cannotTake(j, command)
		}
		tx.touched = append(tx.touched, id)
		err = tx.Audit(ctx, access.Entry{Actor: actor.Name, Deed: access.Commanding, Outcome: access.Done, Key: j.Key, Revision: j.Revision, JobID: id,
			Detail: string(command) + ": " + j.Title})
		if err != nil {
			return err
		}
		if err := tx.AddEvent(ctx, id, job.Info, actor.Name+" asked to "+strings.Replace(string(command), "-", " the ", 1)+"."); err != nil {
			return err
		}
		switch j.State {
		case job.Queued:
			return tx.end(ctx, j, job.Cancelled, "Cancelled before it started.")
		case job.Paused:
			if err := tx.SetState(ctx, id, job.Running, ""); err != nil {
				return err
			}
			if err := tx.resume(ctx, j); err != nil {
				return err
			}
		}
		return tx.SetCommand(ctx, id, command)
	})
}

func cannotTake(j *job.Job, command job.Command) error {
	var words []string
	for _, offered := range j.Commands() {
		words = append(words, string(offered))
	}
	if r := j.Rollout(); len(words) == 0 && !j.State.Ended() && (j.Command != "" || r != nil && (r.Stop || r.Aborted)) {
		return refuse(Conflict, "The job has been told to end, and that is final.")
	}
	if len(words) == 0 {
		return refuse(Conflict, "The job is over or nearly so, and takes no command.")
	}
	return refuse(Conflict, "The job cannot %s now. It can %s.", command, plan.Either(words))
}

// Retry decides anew what a job that did not succeed set out to do, and starts that. It returns nil if nothing is left
// to do. Only a plan's latest job can be retried. A loss of data is not carried over: it must be confirmed again, at a preview.
func (s *Service) Retry(ctx context.Context, actor access.Actor, id string) (*job.Job, error) {
	j, err := s.Job(ctx, actor, id)
	switch {
	case err != nil:
		return nil, err
	case !actor.Is(access.Operator, j.Key.Project):
		return nil, actor.Need(access.Operator, j.Key.Project)
	case !j.State.Ended():
		return nil, refuse(Conflict, "The job has not ended.")
	case j.State == job.Succeeded:
		return nil, refuse(Conflict, "The job succeeded, so there is nothing to retry.")
	case j.Kind == job.Action:
		return nil, refuse(Conflict, "This job cannot be run again. Ask for the same from the plan's or the group's page.")
	}
	switch later, err := s.jobAfter(ctx, j); {
	case err != nil:
		return nil, err
	case later != nil && later.State.Active() && later.Kind == j.Kind && later.Revision == j.Revision: // a second click
		return later, nil
	case later != nil:
		return nil, refuse(Conflict, "Another job has come since: %s (%s). Retrying this one could undo that, so start from a new preview.", later.Title, later.ID)
	}
	if err := s.refuseIfRevised(ctx, j); err != nil {
		return nil, err
	}
	if j.Kind == job.Destroy {
		return s.Destroy(ctx, actor, j.PlanID, Consent{})
	}
	return s.Apply(ctx, actor, Change{PlanID: j.PlanID, Revision: j.Revision}, Consent{})
}

// jobAfter returns the newest later job of the same plan, or nil. An action may be what mends a failed apply, so it counts
// only against a destruction.
func (s *Service) jobAfter(ctx context.Context, j *job.Job) (*job.Job, error) {
	for offset := 0; ; offset++ {
		newer, err := s.store.Jobs(ctx, db.JobFilter{PlanID: j.PlanID, Limit: 1, Offset: offset})
		if err != nil || len(newer) == 0 || newer[0].ID == j.ID {
			return nil, err
		}
		if newer[0].Kind != job.Action || j.Kind == job.Destroy {
			return &newer[0], nil
		}
	}
}

// refuseIfRevised refuses a job whose plan has been edited or asked for since, which takes no job if it is in place.
func (s *Service) refuseIfRevised(ctx context.Context, j *job.Job) error {
	stored, err := s.store.Plan(ctx, j.PlanID)
	if err == nil && stored.UpdatedAt.After(j.CreatedAt) {
		return refuse(Conflict, "The plan has been edited or applied since this job. Start from a new preview.")
	}
	return found(err, "plan")
}
