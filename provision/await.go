package provision

import (
	"context"

	"drover/internal/access"
	"drover/internal/job"
)

// Await returns a job once it has ended or paused.
func (s *Service) Await(ctx context.Context, actor access.Actor, id string) (*job.Job, error) {
	changed, stop := s.WatchJob(id)
	defer stop()
	for {
		if j, err := s.Job(ctx, actor, id); err != nil || !j.State.Active() {
			return j, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
