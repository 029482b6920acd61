package request

import (
	"context"

	"drover/internal/access"
	"drover/internal/job"
)

// Save stores a change as the plan's newest revision, and changes nothing in the cloud.
type Save struct{ Change }

// Prepare implements Request.
func (s Save) Prepare(ctx context.Context, env *Env, actor access.Actor) (*Proposal, error) {
	c, err := env.candidateFor(ctx, actor, s.Change)
	if err != nil {
		return nil, err
	}
	if c.revision.Number != c.basis.revision { // going back to an earlier document is an edit too
		c.revision.Number, c.revision.Actor = 0, actor.Name
	}
	stated := c.revision.Stated
	forbidden, err := env.forbidden(ctx, actor, c.revision.Resolved, c.facts)
	return c.proposal(&job.Preview{Title: "Save " + stated.Name, Findings: append(env.Findings(stated, c.facts), stated.Locate(forbidden)...)}), err
}
