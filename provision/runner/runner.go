package runner

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/riverqueue/river"

	"drover/db"
	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/promql"
	"drover/provision/kind"
)

const (
	sliceLength = 20 * time.Second
	// queueGrace is how long River has to start a slice before the sweep asks again.
	queueGrace = 15 * time.Second
	// A slice mostly waits, so every job that is not paused can have a worker.
	workers = 1000
)

// Config is what a Runner needs.
type Config struct {
	Store *db.Store
	Cloud *gcp.Client
	Fleet *fleet.Fleet
	Kinds kind.Registry
	// StartChild starts or ends a job whose turn has come, or says what is in its way.
	StartChild func(context.Context, *job.Job) (obstacle string, err error)
	// AddChild stores the waiting job of a group whose turn in a campaign has come, and notes it with the group.
	AddChild func(ctx context.Context, tx *db.Tx, parent *job.Job, stage *job.CampaignStage, group *job.CampaignGroup) error
	// Follow runs the campaigns whose families have a newer image.
	Follow func(context.Context) error
	Hooks  []Hook
	// HookTransport replaces the network for hooks.
	HookTransport http.RoundTripper
	Metrics       *promql.Client
	Log           *slog.Logger
}

// Runner runs the jobs of one database.
type Runner struct {
	Config
	hub
	queue *river.Client[*sql.Tx]
}

type sliceArgs struct {
	JobID string `json:"job"`
}

func (sliceArgs) Kind() string { return "slice" }

// New makes a runner. Jobs may be enqueued before it runs.
func New(config Config) (*Runner, error) {
	r := &Runner{Config: config}
	workerTypes := river.NewWorkers()
	river.AddWorker(workerTypes, river.WorkFunc(r.work))
	var err error
	r.queue, err = river.NewClient(config.Store.Queue(), &river.Config{
		Workers: workerTypes, Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: workers}},
		MaxAttempts: 1, JobTimeout: 2 * time.Minute, RescueStuckJobsAfter: 5 * time.Minute,
		FetchCooldown: 10 * time.Millisecond, FetchPollInterval: 200 * time.Millisecond,
		Logger: slog.New(warningsOnly{config.Log.Handler()}),
	})
	if err != nil {
		return nil, fmt.Errorf("making the job queue: %w", err)
	}
	return r, nil
}

// warningsOnly keeps River's routine messages out of the log.
type warningsOnly struct{ slog.Handler }

func (h warningsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && ctx.Err() == nil && h.Handler.Enabled(ctx, level)
}

func (r *Runner) work(ctx context.Context, queued *river.Job[sliceArgs]) error {
	more, err := r.Slice(ctx, queued.Args.JobID)
	switch {
	case ctx.Err() != nil:
	case err != nil:
		r.Log.ErrorContext(ctx, "a job was interrupted, and will go on", "job", queued.Args.JobID, "error", err)
	case more:
		return river.JobSnooze(0)
	}
	return nil //nolint:nilerr // the sweep resumes an interrupted job, not River's retries
}

// Enqueue has a job run once the transaction commits.
func (r *Runner) Enqueue(ctx context.Context, tx *db.Tx, id string) error {
	if _, err := r.queue.InsertTx(ctx, tx.SQL, sliceArgs{id}, nil); err != nil {
		return fmt.Errorf("enqueueing job %s: %w", id, err)
	}
	return tx.Release(ctx, id, queueGrace)
}

// Run works on jobs, those left by an earlier process included, until ctx ends.
func (r *Runner) Run(ctx context.Context) (err error) {
	if !r.Store.Shared() {
		err = r.Store.Write(ctx, func(tx *db.Tx) error { return tx.ReleaseAll(ctx) })
	}
	if err == nil {
		err = r.queue.Start(ctx)
	}
	if ctx.Err() == nil && err != nil {
		return fmt.Errorf("starting the job queue: %w", err)
	}
	var chores sync.WaitGroup
	chores.Go(func() { r.repeat(ctx, sweepEvery, "looking for unfinished jobs", r.sweep) })
	chores.Go(func() { r.repeat(ctx, credentialsEvery, "resuming jobs", r.resumeSignedIn) })
	chores.Go(func() { r.repeat(ctx, deferredEvery, "resuming jobs whose wait is over", r.ResumeDeferred) })
	chores.Go(func() { r.repeat(ctx, followEvery, "following image families", r.Follow) })
	chores.Go(func() { r.repeat(ctx, pruneEvery, "pruning old jobs and drafts", r.prune) })
	if r.Store.Shared() {
		chores.Go(func() { r.repeat(ctx, relayEvery, "waking watchers", r.notifyAll) })
	}
	chores.Wait()
	return r.queue.StopAndCancel(context.WithoutCancel(ctx))
}
