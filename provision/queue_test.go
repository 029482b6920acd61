package provision

import (
	"context"
	"strings"
	"testing"
	"time"

	"drover/db"
	"drover/internal/job"
)

// underRiver puts the real queue in the place of the world's loop, until the function that it returns is called.
func (w *world) underRiver() (stop func()) {
	w.kill()
	w.slices.Wait()
	w.killed = nil
	ctx, cancel := context.WithCancel(w.ctx)
	done := make(chan error)
	go func() { done <- w.Run(ctx) }()
	return func() {
		cancel()
		w.ok(<-done)
	}
}

func TestQueueRunsJobsAcrossSlicesAndInOrder(t *testing.T) {
	inWorld(t, func(w *world) {
		defer w.underRiver()()
		w.apply(webPlan())
		jobs := must(w.ApplyInOrder(w.ctx, owner, []Ordered{{Change: Change{Plan: onImage(webPlan(), "app-v2")}}, {Change: Change{Plan: webPlan("name", "next")}}}))
		first, second := w.ends(jobs[0], job.Succeeded), w.ends(jobs[1], job.Succeeded)
		w.want(first.EndedAt.Sub(first.CreatedAt) > 20*time.Second, "the rollout fitted into one slice")
		w.want(second.Steps[0].StartedAt.Sub(first.EndedAt) < time.Second, "the second job was kept waiting")
	})
}

func TestQueueTakesUpAJobWhoseWorkerDiedHoldingItsLease(t *testing.T) {
	inWorld(t, func(w *world) {
		j := w.until(w.begin(webPlan()), func(j *job.Job) bool { return j.Steps[2].State == job.StepRunning })
		w.kill()
		w.slices.Wait()
		w.ok(w.store.Write(w.ctx, func(tx *db.Tx) error {
			if _, err := tx.SQL.ExecContext(w.ctx, `update river_job set state = 'running'`); err != nil {
				return err
			}
			_, err := tx.Claim(w.ctx, j.ID, time.Hour)
			return err
		}))
		died := time.Now()
		defer w.underRiver()()
		j = w.ends(j, job.Succeeded)
		w.want(j.Steps[2].EndedAt.Sub(died) < 2*time.Second && strings.Count(w.log(j), "Create group web…") == 1, "it resumed late or twice:\n%s", w.log(j))
	})
}
