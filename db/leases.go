package db

import (
	"context"
	"errors"
	"fmt"
	"time"

	"drover/internal/plan"
)

// ErrLeaseLost is returned to a worker whose job is no longer its own to run.
var ErrLeaseLost = errors.New("the job's lease is held by another worker")

// runnable matches the jobs that are neither paused nor ended, and are not waiting for their turn.
const runnable = `ended_at = 0 and state <> 'paused' and request = ''`

// Claim takes the sole right to run a job, and returns the lease that proves it. It returns ErrLeaseLost if another
// worker has the job or there is nothing to run.
func (tx *Tx) Claim(ctx context.Context, id string, term time.Duration) (string, error) {
	lease := newID()
	return lease, leased(tx.change(ctx, `update jobs set lease = $2, lease_until = $3
		where id = $1 and (lease = '' or lease_until < $4) and `+runnable, id, lease, now()+term.Milliseconds(), now()))
}

// Renew extends a lease. A worker calls it in every transaction, so one that has been replaced can journal nothing, and
// therefore sends nothing.
func (tx *Tx) Renew(ctx context.Context, id, lease string, term time.Duration) error {
	return leased(tx.change(ctx, `update jobs set lease_until = $3 where id = $1 and lease = $2`, id, lease, now()+term.Milliseconds()))
}

// Release lets any worker claim a job. Neglected leaves it alone for the grace given.
func (tx *Tx) Release(ctx context.Context, id string, grace time.Duration) error {
	return tx.exec(ctx, `update jobs set lease = '', lease_until = $2 where id = $1`, id, now()+grace.Milliseconds())
}

// ReleaseAll ends every lease. It is for start-up, when the file's lock proves that their holders are dead.
func (tx *Tx) ReleaseAll(ctx context.Context) error {
	return tx.exec(ctx, `update jobs set lease = '', lease_until = 0 where ended_at = 0`)
}

// Neglected lists the jobs that have work to do and whose lease or grace has run out.
func (r Reads) Neglected(ctx context.Context) ([]string, error) {
	return all(ctx, r, scanText, `select id from jobs where lease_until <= $1 and `+runnable+` order by id`, now())
}

func leased(err error) error {
	if errors.Is(err, ErrNotFound) {
		return ErrLeaseLost
	}
	return err
}

// LockedError says that another job is changing a resource.
type LockedError struct {
	Link  plan.Link
	JobID string
}

func (e *LockedError) Error() string { return fmt.Sprintf("job %s is changing %s", e.JobID, e.Link) }

// Lock reserves cloud resources for a job until it pauses or ends.
func (tx *Tx) Lock(ctx context.Context, id string, links []plan.Link) error {
	for _, link := range links {
		holder, err := one(ctx, tx.Reads, scanText,
			`insert into locks (link, job_id) values ($1, $2) on conflict (link) do update set link = $1 returning job_id`, link.String(), id)
		if err != nil {
			return err
		}
		if holder != id {
			return &LockedError{Link: link, JobID: holder}
		}
	}
	return nil
}

// Unlock gives up a job's locks.
func (tx *Tx) Unlock(ctx context.Context, id string) error {
	return tx.exec(ctx, `delete from locks where job_id = $1`, id)
}
