package runner

import (
	"context"
	"errors"
	"time"

	"drover/internal/fleet"
	"drover/internal/parallel"
	"drover/provision/rollout"
)

// oldGroupLife is how old a reading of the group that is being replaced may be, for the names of its VMs.
const oldGroupLife = 30 * time.Second

var errNoVMs = errors.New("the query names VMs, and there are none to name")

// measure adds to a look the answers of the metric gates that are due. A source's failure is part of its answer.
func (w *work) measure(ctx context.Context, view *rollout.Observation) error {
	r, askedAt := w.Rollout, time.Now()
	due := rollout.DueMetrics(r, askedAt)
	if len(due) == 0 {
		return nil
	}
	var old *fleet.Group
	if !r.OldGroup.IsZero() {
		old, _ = w.Fleet.Read(ctx, r.OldGroup, askedAt.Add(-oldGroupLife)) // without it there are no old VMs to name
	}
	view.Answers = make([]rollout.MetricAnswer, len(due))
	var queries parallel.WaitGroup
	for i, gate := range due {
		question, answer := rollout.QuestionOf(r, gate, view.Live, old), &view.Answers[i]
		ask := func(query string) ([]float64, error) {
			return w.Metrics.Query(ctx, gate.Source, r.Group.Project, query, askedAt.Add(-gate.Lag()))
		}
		answer.Gate, answer.AskedAt = gate.Name, askedAt
		if question.New == "" {
			answer.Err = errNoVMs
		} else {
			queries.Go(func() { answer.New, answer.Err = ask(question.New) })
		}
		if question.Old != "" {
			queries.Go(func() { answer.Old, _ = ask(question.Old) }) // it is only drawn
		}
	}
	queries.Wait()
	view.Now = time.Now()
	return ctx.Err()
}
