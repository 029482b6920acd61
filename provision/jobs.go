package provision

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"drover/db"
	"drover/internal/access"
	"drover/internal/collect"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/request"
)

// Jobs lists jobs, newest first.
func (s *Service) Jobs(ctx context.Context, actor access.Actor, filter db.JobFilter) ([]job.Job, error) {
	filter.Scope = new(actor.Roles.Scope(access.Viewer))
	jobs, err := s.store.Jobs(ctx, filter)
	jobs = slices.DeleteFunc(jobs, func(j job.Job) bool { return actor.NeedEach(access.Viewer, j.Projects()) != nil })
	for i := range jobs {
		redactJob(actor, &jobs[i])
	}
	return jobs, err
}

// LastTries lists, newest first, the latest job that applied each of some revisions of a plan.
func (s *Service) LastTries(ctx context.Context, actor access.Actor, planID string, span db.Span) ([]job.Job, error) {
	if _, err := s.env.Plan(ctx, actor, access.Viewer, planID); err != nil {
		return nil, err
	}
	jobs, err := s.store.LastTries(ctx, planID, span)
	for i := range jobs {
		redactJob(actor, &jobs[i])
	}
	return jobs, err
}

// Job reads a job.
func (s *Service) Job(ctx context.Context, actor access.Actor, id string) (*job.Job, error) {
	j, err := s.store.Job(ctx, id)
	if err != nil {
		return nil, request.Found(err, "job")
	}
	if err := actor.NeedEach(access.Viewer, j.Projects()); err != nil {
		return nil, err
	}
	redactJob(actor, j)
	return j, nil
}

// Events lists a job's events after the one numbered after.
func (s *Service) Events(ctx context.Context, actor access.Actor, id string, after int) ([]job.Event, error) {
	projects, err := s.store.JobProjects(ctx, id)
	if err != nil {
		return nil, request.Found(err, "job")
	}
	if err := actor.NeedEach(access.Viewer, projects); err != nil {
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
	return s.write(ctx, func(tx *jobTx) error {
		j, err := tx.Job(ctx, id)
		if err != nil {
			return request.Found(err, "job")
		}
		if err := needOperator(ctx, tx.Tx, actor, j); err != nil {
			return err
		}
		switch {
		case s.readOnly:
			return errReadOnly
		case j.Command == command && command != "":
			return nil
		case !slices.Contains(j.Commands(), command):
			return cannotTake(j, command)
		case command == job.GoAhead:
			return request.Refuse(request.Invalid, "Going ahead takes an admin, and a reason.")
		case command == job.Approve && actor.IsToken():
			return access.Deny("Only a person can approve a stage, not a token.")
		}
		tx.touched = append(tx.touched, j)
		if err := tx.AuditJob(ctx, j, actor.Name, access.Commanding, access.Done, string(command)+": "+j.Title); err != nil {
			return err
		}
		if err := tx.AddEvent(ctx, id, job.Info, actor.Name+" asked to "+inWords(j, command)+"."); err != nil {
			return err
		}
		if j.State == job.Queued || j.Deferred() && !j.Begun() {
			return tx.end(ctx, j, job.Cancelled, "Cancelled before it started.")
		}
		if j.State == job.Paused {
			if err := errors.Join(tx.SetState(ctx, id, job.Running, ""), tx.resume(ctx, j)); err != nil {
				return err
			}
		}
		return tx.SetCommand(ctx, id, command)
	})
}

// inWords completes "asked to".
func inWords(j *job.Job, command job.Command) string {
	switch stage := j.Stage(); {
	case command == job.SkipSoak:
		return "skip the soak"
	case command == job.Approve:
		return "approve stage " + stage.Name
	case command == job.LeaveOut:
		return "leave out what has failed"
	case command == job.Resume && stage != nil && len(stage.Failures()) > 0:
		return "retry what has failed"
	case command == job.Abort && j.Kind == job.Campaign:
		return "take every group back"
	default:
		return string(command)
	}
}

// needOperator fails unless the actor is an operator in the projects of a job and of all its children.
func needOperator(ctx context.Context, tx *db.Tx, actor access.Actor, j *job.Job) error {
	for _, id := range append(j.Children(), j.ID) {
		projects, err := tx.JobProjects(ctx, id)
		if err = cmp.Or(err, actor.NeedEach(access.Operator, projects)); err != nil {
			return err
		}
	}
	return nil
}

func cannotTake(j *job.Job, command job.Command) error {
	words := collect.Strings(j.Commands())
	if r := j.Rollout(); len(words) == 0 && !j.State.Ended() && (j.Command != "" || r != nil && (r.Stop || r.Aborted)) {
		return request.Refuse(request.Conflict, "The job has been told to end, and that is final.")
	}
	if len(words) == 0 {
		return request.Refuse(request.Conflict, "The job is over or nearly so, and takes no command.")
	}
	return request.Refuse(request.Conflict, "The job cannot %s now. It can %s.", command, plan.Either(words))
}

// Await returns a job once it has ended, or paused until a person acts.
func (s *Service) Await(ctx context.Context, actor access.Actor, id string) (*job.Job, error) {
	changed, stop := s.WatchJob(id)
	defer stop()
	for {
		if j, err := s.Job(ctx, actor, id); err != nil || j.AtRest() {
			return j, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
