package db

import (
	"errors"
	"testing"

	"drover/internal/job"
)

func TestAbandonedStepsAreFoundBehindAnyNumberOfJobs(t *testing.T) {
	onBoth(t, func(t *testing.T, s *Store) {
		jobs := []*job.Job{
			{PlanID: "web", Steps: []job.Step{{Number: 1}, {Number: 2, Title: "wanted", Abandoned: true}}},
			{PlanID: "web", Steps: []job.Step{{Number: 1, Call: &job.Call{Body: []byte(`{"abandoned":true}`)}}}},
			{PlanID: "other", Steps: []job.Step{{Number: 1, Abandoned: true}}},
		}
		for range 100 {
			jobs = append(jobs, &job.Job{PlanID: "web"})
		}
		write(t, s, func(tx *Tx) (err error) {
			for _, j := range jobs {
				err = errors.Join(err, tx.AddJob(t.Context(), j))
			}
			return err
		})
		if steps, err := s.AbandonedSteps(t.Context(), "web"); err != nil || len(steps) != 1 || steps[0].Title != "wanted" {
			t.Errorf("got %+v, %v", steps, err)
		}
	})
}
