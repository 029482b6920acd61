package provision

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"drover/db"
	"drover/internal/fleet"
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
		jobs := w.inOrder(onImage(webPlan(), "app-v2"), webPlan("name", "next"))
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
			_, err := tx.Claim(w.ctx, j.ID, 20*time.Second)
			return err
		}))
		// Alone on a file, a server knows that the holder is dead. Among others it must wait for the lease to run out.
		died, wait := time.Now(), time.Duration(0)
		if w.store.Shared() {
			wait = 20 * time.Second
		}
		defer w.underRiver()()
		j = w.ends(j, job.Succeeded)
		took := j.Steps[2].EndedAt.Sub(died)
		w.want(took >= wait && took < wait+wait/4+2*time.Second && strings.Count(w.log(j), "Create group web…") == 1, "it resumed after %s:\n%s", took, w.log(j))
	})
}

func TestAnotherServerWatchesAndFinishesAJob(t *testing.T) {
	t.Parallel()
	onPostgres(t, func(w *world) {
		config := w.config
		config.Store = must(db.Open(w.ctx, w.path))
		defer config.Store.Close()
		config.Fleet = fleet.New(fleet.Config{Cloud: config.Cloud, Projects: config.Projects, Log: config.Log})
		other := must(New(config))

		w.apply(webPlan())
		j := w.until(w.begin(onImage(webPlan(), "app-v2")), inPhase(job.Soaking))
		ctx, cancel := context.WithCancel(w.ctx)
		var running sync.WaitGroup
		defer running.Wait()
		defer cancel()
		running.Go(func() { _ = other.Run(ctx) })
		w.until(j, func(j *job.Job) bool { return j.Rollout().Stage == 1 })
		w.kill()

		j = must(other.Await(w.ctx, owner, j.ID))
		w.want(j.State == job.Succeeded && strings.Count(w.log(j), "passed.") == 2, "the job is %s:\n%s", j.State, w.log(j))
	})
}

func TestWorkerWhoseLeaseIsTakenSendsNothingMore(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(webPlan())
		j := w.until(w.begin(onImage(webPlan(), "app-v2")), inPhase(job.Soaking))
		w.ok(w.store.Write(w.ctx, func(tx *db.Tx) error {
			_, err := tx.SQL.ExecContext(w.ctx, `update jobs set lease = 'another', lease_until = $1`, time.Now().Add(time.Hour).UnixMilli())
			return err
		}))
		w.wire.breakWith(nil)
		time.Sleep(time.Minute)
		w.want(len(w.wire.changes()) == 0 && must(w.store.Job(w.ctx, j.ID)).LastEvent == j.LastEvent, "it went on: %v", w.wire.changes())
	})
}

func TestNothingIsSentThatCouldNotBeRecorded(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		defer w.underRiver()()
		j := w.until(w.begin(webPlan()), func(j *job.Job) bool { return j.Steps[0].State == job.StepRunning })
		setSteps := func(statement string) {
			w.ok(w.store.Write(w.ctx, func(tx *db.Tx) error {
				_, err := tx.SQL.ExecContext(w.ctx, statement)
				return err
			}))
		}
		setSteps(`create trigger no_room before insert on steps when new.body like '%"attempt"%instanceGroupManagers%' begin select raise(fail, 'no room'); end`)
		time.Sleep(time.Minute)
		w.want(len(w.inventory()) == 2 && slices.Equal(w.inventory(), w.owned()), "the cloud holds %v, and the ledger %v", w.inventory(), w.owned())
		setSteps(`drop trigger no_room`)
		w.ends(j, job.Succeeded)
	})
}

func TestRestoredBackupFinishesTheJobThatItCaught(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		j := w.until(w.begin(webPlan()), func(j *job.Job) bool { return j.Steps[2].Attempt != nil })
		w.ok(db.Backup(w.ctx, w.path, w.path+".copy"))
		w.ends(j, job.Succeeded)
		w.path += ".copy"
		w.restart(time.Minute)
		w.ends(j, job.Succeeded)
		w.want(slices.Equal(w.inventory(), w.owned()), "the cloud holds %v, and the ledger %v", w.inventory(), w.owned())
		w.wantNoChange(webPlan())
	})
}
