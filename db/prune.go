package db

import (
	"context"
	"slices"
	"time"

	"drover/internal/job"
)

// pruneBatch is how many jobs one transaction prunes, so that no other writer waits long for its turn.
const pruneBatch = 100

const (
	endedBefore = `select id from jobs j where ended_at > 0 and ended_at < $1 `
	oldLogs     = endedBefore + `and exists (select 1 from events where job_id = j.id)`
	// oldSteps leaves out the jobs whose steps are still read:
	//   - a parent, whose steps name its children;
	//   - the children of a parent that has not ended;
	//   - the last job that applied or destroyed a plan, which alone can be retried;
	//   - the cancelled jobs of a plan with an insert that was never confirmed, since one may name its operation;
	//   - the rollouts of stateful groups, which together tell what snapshots hold the data from before a failed one.
	oldSteps = endedBefore + `and exists (select 1 from steps where job_id = j.id)
		and id not in (select parent_id from jobs)
		and parent_id not in (select id from jobs where ended_at = 0)
		and id not in (select max(id) from jobs where kind in ($2, $3) and plan_id in (select id from plans) group by plan_id)
		and not (state = $4 and plan_id in (select plan_id from resources where google_id = '0'))
		and not exists (select 1 from steps where job_id = j.id and body like '%"rollout":{%"stateful":true%')`
)

// Prune deletes the logs and the steps of the jobs that ended before a time, and the drafts last touched before it. The
// jobs themselves stay, as do all revisions and the audit log.
func (s *Store) Prune(ctx context.Context, before time.Time) error {
	cutoff := before.UnixMilli()
	if err := s.pruneJobs(ctx, `delete from events where job_id = $1`, oldLogs, cutoff); err != nil {
		return err
	}
	if err := s.pruneJobs(ctx, `delete from steps where job_id = $1`, oldSteps, cutoff, job.Apply, job.Destroy, job.Cancelled); err != nil {
		return err
	}
	return s.Write(ctx, func(tx *Tx) error { return tx.exec(ctx, `delete from drafts where updated_at < $1`, cutoff) })
}

// pruneJobs runs a statement for each job that a query finds.
func (s *Store) pruneJobs(ctx context.Context, statement, query string, args ...any) error {
	ids, err := all(ctx, s.Reads, scanText, query, args...)
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(ids, pruneBatch) {
		err := s.Write(ctx, func(tx *Tx) error {
			for _, id := range batch {
				if err := tx.exec(ctx, statement, id); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
