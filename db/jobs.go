package db

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/plan"
)

const selectJobs = `select id, kind, title, project, location, plan_kind, cluster, name, plan_id, revision, actor, parent_id, request <> '',
	state, outcome, command, last_event, created_at, ended_at, timing, waits_until from jobs `

func scanJob(rows *sql.Rows) (j job.Job, err error) {
	err = rows.Scan(&j.ID, &j.Kind, &j.Title, &j.Key.Project, &j.Key.Location, &j.Key.Kind, &j.Key.Cluster, &j.Key.Name,
		&j.PlanID, &j.Revision, &j.Actor, &j.ParentID, &j.Waiting, &j.State, &j.Outcome, &j.Command, &j.LastEvent,
		instant{&j.CreatedAt}, instant{&j.EndedAt}, asJSON(&j.Timing), instant{&j.WaitsUntil})
	return j, err
}

// JobFilter chooses jobs. A zero field matches all.
type JobFilter struct {
	PlanID string
	Key    plan.Key
	// Scope keeps the jobs of some projects.
	Scope *access.Scope
	State job.State
	// NotEnded keeps the queued, running and paused jobs.
	NotEnded bool
	// NotWaiting leaves out the child jobs whose turn has not come.
	NotWaiting bool
	// Limit is 100 if unset, except that NotEnded lists all.
	Limit, Offset int
}

// Jobs lists jobs with their steps, newest first.
func (r Reads) Jobs(ctx context.Context, f JobFilter) ([]job.Job, error) {
	where, args := []string{"true"}, []any{}
	equal := func(column string, value any) { where = append(where, column+" = "+argument(&args, value)) }
	if f.PlanID != "" {
		equal("plan_id", f.PlanID)
	}
	if f.Key != (plan.Key{}) {
		equal("project", f.Key.Project)
		equal("location", f.Key.Location)
		equal("name", f.Key.Name)
		equal("plan_kind", f.Key.Kind)
		equal("cluster", f.Key.Cluster)
	}
	if f.Scope != nil {
		where = append(where, inScope(*f.Scope, &args))
	}
	if f.State != "" {
		equal("state", f.State)
	}
	if f.NotEnded {
		where = append(where, "ended_at = 0")
	}
	if f.NotWaiting {
		where = append(where, "request = ''")
	}
	if f.Limit <= 0 && f.NotEnded {
		f.Limit = math.MaxInt32
	} else if f.Limit <= 0 {
		f.Limit = 100
	}
	return r.jobs(ctx, fmt.Sprintf("where %s order by id desc limit %d offset %d", strings.Join(where, " and "), f.Limit, max(f.Offset, 0)), args...)
}

// LastTries lists, newest first, the latest job that applied each of some revisions of a plan.
func (r Reads) LastTries(ctx context.Context, planID string, span Span) ([]job.Job, error) {
	return r.jobs(ctx, `where id in (select max(id) from jobs where plan_id = $1 and kind = $2 and revision between $3 and $4 group by revision)
		order by id desc`, planID, job.Apply, span.Oldest, span.Newest)
}

// Job reads a job with its steps. The steps are read second, so they are never older than the job's state.
func (r Reads) Job(ctx context.Context, id string) (*job.Job, error) {
	found, err := r.jobs(ctx, `where id = $1`, id)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, ErrNotFound
	}
	return &found[0], nil
}

func (r Reads) jobs(ctx context.Context, clause string, args ...any) ([]job.Job, error) {
	jobs, err := all(ctx, r, scanJob, selectJobs+clause, args...)
	if err != nil {
		return nil, err
	}
	return jobs, r.LoadSteps(ctx, jobs)
}

// LoadSteps gives jobs their steps.
func (r Reads) LoadSteps(ctx context.Context, jobs []job.Job) (err error) {
	for i := 0; i < len(jobs) && err == nil; i++ {
		jobs[i].Steps, err = all(ctx, r, scanJSON[job.Step], `select body from steps where job_id = $1 order by number`, jobs[i].ID)
	}
	return err
}

// AbandonedSteps lists the steps of a plan's jobs that stopped waiting for an operation, those of the newest job first.
func (r Reads) AbandonedSteps(ctx context.Context, planID string) ([]job.Step, error) {
	steps, err := all(ctx, r, scanJSON[job.Step], `select body from steps join jobs on jobs.id = job_id
		where plan_id = $1 and state <> $2 and body like '%"abandoned":true%' order by job_id desc`, planID, job.Succeeded)
	return slices.DeleteFunc(steps, func(step job.Step) bool { return !step.Abandoned }), err // the words may stand in a call's body
}

// JobCounts changes whenever a job on a resource is added, has its turn or ends.
type JobCounts struct{ All, Waiting, Ended int }

// JobCounts counts the jobs with a key.
func (r Reads) JobCounts(ctx context.Context, k plan.Key) (JobCounts, error) {
	return one(ctx, r, func(rows *sql.Rows) (c JobCounts, err error) {
		err = rows.Scan(&c.All, &c.Waiting, &c.Ended)
		return c, err
	}, `select count(*), count(nullif(request, '')), count(nullif(ended_at, 0)) from jobs
		where project = $1 and location = $2 and name = $3 and plan_kind = $4 and cluster = $5`, k.Project, k.Location, k.Name, k.Kind, k.Cluster)
}

// Order returns what a waiting job is to do when its turn comes. It is empty for any other job.
func (r Reads) Order(ctx context.Context, id string) ([]byte, error) {
	order, err := one(ctx, r, scanText, `select request from jobs where id = $1`, id)
	return []byte(order), err
}

// SetOrder makes a job wait for its turn, or with an empty order lets it run.
func (tx *Tx) SetOrder(ctx context.Context, id string, order []byte) error {
	return tx.change(ctx, `update jobs set request = $2 where id = $1`, id, string(order))
}

// SetParent makes a job the child of another.
func (tx *Tx) SetParent(ctx context.Context, id, parentID string) error {
	return tx.change(ctx, `update jobs set parent_id = $2 where id = $1`, id, parentID)
}

// SetRevision says which revision a job that has waited for its turn has come to apply.
func (tx *Tx) SetRevision(ctx context.Context, id string, revision int) error {
	return tx.change(ctx, `update jobs set revision = $2 where id = $1`, id, revision)
}

// PendingCommand returns the command that a job has been given and has not acted on.
func (r Reads) PendingCommand(ctx context.Context, id string) (job.Command, error) {
	command, err := one(ctx, r, scanText, `select command from jobs where id = $1`, id)
	return job.Command(command), err
}

// Events lists a job's events after the one numbered after.
func (r Reads) Events(ctx context.Context, id string, after int) ([]job.Event, error) {
	return all(ctx, r, func(rows *sql.Rows) (e job.Event, err error) {
		err = rows.Scan(&e.Number, instant{&e.Time}, &e.Level, &e.Message)
		return e, err
	}, `select number, time, level, message from events where job_id = $1 and number > $2 order by number`, id, after)
}

// AddJob stores a queued job with its steps, and fills in its ID, State and CreatedAt.
func (tx *Tx) AddJob(ctx context.Context, j *job.Job) error {
	j.ID, j.State, j.CreatedAt = newID(), job.Queued, time.UnixMilli(now())
	err := tx.exec(ctx, `
		insert into jobs (id, kind, title, project, location, plan_kind, cluster, name, plan_id, revision, actor,
			state, outcome, command, last_event, lease, lease_until, created_at, ended_at, parent_id, timing)
		values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, '', '', 0, '', 0, $13, 0, $14, $15)`,
		j.ID, j.Kind, j.Title, j.Key.Project, j.Key.Location, j.Key.Kind, j.Key.Cluster, j.Key.Name, j.PlanID, j.Revision,
		j.Actor, j.State, j.CreatedAt.UnixMilli(), j.ParentID, asJSON(&j.Timing))
	if err != nil {
		return err
	}
	return tx.ReplaceSteps(ctx, j)
}

// ReplaceSteps stores a job's steps in place of any that it had.
func (tx *Tx) ReplaceSteps(ctx context.Context, j *job.Job) error {
	err := tx.exec(ctx, `delete from steps where job_id = $1`, j.ID)
	for i := 0; i < len(j.Steps) && err == nil; i++ {
		err = tx.SaveStep(ctx, j.ID, &j.Steps[i])
	}
	return err
}

// SaveStep stores a step as it now stands.
func (tx *Tx) SaveStep(ctx context.Context, jobID string, step *job.Step) error {
	return tx.exec(ctx, `insert into steps (job_id, number, body) values ($1, $2, $3) on conflict (job_id, number) do update set body = $3`,
		jobID, step.Number, asJSON(step))
}

// SetState moves a job on. One that pauses or ends gives up its locks, and drops any pending command or order.
func (tx *Tx) SetState(ctx context.Context, id string, state job.State, outcome string) error {
	var ended int64
	if state.Ended() {
		ended = now()
	}
	err := tx.change(ctx, `update jobs set state = $2, outcome = $3, ended_at = $4, waits_until = 0 where id = $1`, id, state, outcome, ended)
	if err != nil || state.Active() {
		return err
	}
	if err := tx.exec(ctx, `update jobs set command = '', request = '' where id = $1`, id); err != nil {
		return err
	}
	return tx.Unlock(ctx, id)
}

// SetCommand leaves a command for a job, in place of any other.
func (tx *Tx) SetCommand(ctx context.Context, id string, command job.Command) error {
	return tx.change(ctx, `update jobs set command = $2 where id = $1`, id, command)
}

// TakeCommand clears a command that has been acted on, unless another has replaced it.
func (tx *Tx) TakeCommand(ctx context.Context, id string, command job.Command) error {
	return tx.exec(ctx, `update jobs set command = '' where id = $1 and command = $2`, id, command)
}

// AddEvent appends a line to a job's log.
func (tx *Tx) AddEvent(ctx context.Context, id string, level job.Level, message string) error {
	if err := tx.change(ctx, `update jobs set last_event = last_event + 1 where id = $1`, id); err != nil {
		return err
	}
	return tx.exec(ctx, `insert into events (job_id, number, time, level, message) select id, last_event, $2, $3, $4 from jobs where id = $1`,
		id, now(), level, message)
}

// CountJobs counts the jobs in each state.
func (r Reads) CountJobs(ctx context.Context) (map[job.State]int, error) {
	return tally[job.State](ctx, r, `select state, count(*) from jobs group by state`)
}
