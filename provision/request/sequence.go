package request

import (
	"context"
	"slices"

	"drover/db"
	"drover/internal/access"
	"drover/internal/job"
)

// Sequence applies several changes, each once the one before has succeeded. If any is refused, none starts.
type Sequence struct{ Changes []Change }

// Prepare implements Request.
func (s Sequence) Prepare(ctx context.Context, env *Env, actor access.Actor) (*Proposal, error) {
	whole := &Proposal{Preview: &job.Preview{}, Children: []*Proposal{}}
	for _, change := range s.Changes {
		p, err := Apply{Change: change}.Prepare(ctx, env, actor)
		if err != nil {
			return nil, err
		}
		key := p.Preview.Key
		if slices.ContainsFunc(whole.Children, func(other *Proposal) bool { return other.Preview.Key == key }) {
			p.refuse(Refuse(Invalid, "%s is in the list twice.", key.Name))
		}
		if len(whole.Children) > 0 && p.Joined == nil {
			if p.Joined, err = env.waitingFor(ctx, p.Preview); err != nil {
				return nil, err
			}
		}
		whole.Children, whole.Preview.Children = append(whole.Children, p), append(whole.Preview.Children, p.Preview)
	}
	return whole, nil
}

// waitingFor finds the job that waits for its turn to apply a preview's revision, as after a first click.
func (e *Env) waitingFor(ctx context.Context, preview *job.Preview) (*job.Job, error) {
	open, err := e.Store.Jobs(ctx, db.JobFilter{Key: preview.Key, NotEnded: true})
	if i := slices.IndexFunc(open, func(j job.Job) bool { return j.Waiting && j.Revision == preview.Revision }); i >= 0 {
		return &open[i], nil
	}
	return nil, err
}
