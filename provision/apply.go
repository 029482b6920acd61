package provision

import (
	"context"
	"slices"

	"drover/db"
	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/decide"
)

// proposal is a change with all that follows from it.
type proposal struct {
	*candidate
	preview *job.Preview
	// joined is the job that is applying this very revision.
	joined *job.Job
}

func (s *Service) propose(ctx context.Context, actor access.Actor, change Change) (*proposal, error) {
	c, err := s.candidateFor(ctx, actor, change)
	if err != nil {
		return nil, err
	}
	return s.weigh(ctx, actor, c)
}

// weigh works out what a candidate would take.
func (s *Service) weigh(ctx context.Context, actor access.Actor, c *candidate) (*proposal, error) {
	barred, err := s.barred(ctx, actor, c.revision.Resolved, c.facts)
	if err != nil {
		return nil, err
	}
	c.notes = append(c.notes, c.revision.Stated.Locate(barred)...)
	p, stated := &proposal{candidate: c, preview: &job.Preview{}}, c.revision.Stated
	switch pending := c.pending; {
	case pending == nil, c.blocked != nil:
	case pending.Kind == job.Apply && pending.Revision == c.revision.Number:
		p.joined = pending
	case pending.State.Active():
		c.blocked = busy(pending)
	}
	findings := append(s.check(stated, c.facts), c.notes...)
	switch {
	case c.blocked != nil:
		findings = append(c.blocked.finding(), findings...)
	case p.joined != nil:
		p.preview.Title, p.preview.Steps = p.joined.Title, p.joined.Steps
		findings = append(findings, plan.Finding{Rule: "apply.under-way", Severity: plan.Warning,
			Message: "A job has begun to apply this revision. The button leads to it."})
	case !findings.HasErrors():
		if p.preview, err = s.decideApply(ctx, c); err != nil {
			return nil, err
		}
		setback, err := s.setback(ctx, c.revision)
		if err != nil {
			return nil, err
		}
		findings = slices.Concat(setback, stated.Locate(p.preview.Findings), s.check(stated, c.facts), c.notes)
	}
	p.describe(findings)
	return p, nil
}

// setback warns of a stored revision whose last rollout was rolled back.
func (s *Service) setback(ctx context.Context, revision *db.Revision) (plan.Findings, error) {
	if revision.Number == 0 {
		return nil, nil
	}
	const lately = 20
	jobs, err := s.store.Jobs(ctx, db.JobFilter{PlanID: revision.PlanID, Limit: lately})
	last := slices.IndexFunc(jobs, func(j job.Job) bool { return j.Kind == job.Apply && j.Revision == revision.Number })
	if last < 0 || jobs[last].State != job.RolledBack {
		return nil, err
	}
	return plan.Findings{{Rule: "apply.rolled-back", Severity: plan.Warning, Message: "This revision has been tried before. " + jobs[last].Outcome}}, nil
}

func (s *Service) decideApply(ctx context.Context, c *candidate) (*job.Preview, error) {
	ledger, err := c.ledger(ctx, s.store)
	if err != nil {
		return nil, err
	}
	o, err := s.observeWith(ctx, ledger, c.revision.Resolved)
	if err == nil && (o.Rolls() && len(o.Surplus()) > 0 || o.EditsNamedCheck()) {
		err = o.readUsers(ctx)
	}
	if err != nil {
		return nil, err
	}
	if o.Group != nil {
		c.facts.Running = len(o.Group.VMs)
	}
	preview := decide.Apply(o.Input)
	preview.Findings = append(preview.Findings, o.notes...)
	return preview, nil
}

// describe fills in what the preview says of the plan itself.
func (p *proposal) describe(findings plan.Findings) {
	preview := p.preview
	preview.Key, preview.PlanID, preview.Revision = p.revision.Stated.Key(), p.mark.planID, p.revision.Number
	if preview.Revision == 0 {
		preview.Revision = p.mark.revision + 1
	}
	preview.Plan, preview.Facts, preview.Derived, preview.Findings = p.revision.Resolved, p.facts, p.derived, findings
	if p.applied != nil {
		preview.Applied, preview.Changes = p.applied.Resolved, plan.Diff(p.applied.Resolved, preview.Plan)
	}
	if preview.Title == "" {
		preview.Title = "Apply " + preview.Key.Name
	}
	seal(preview)
}

// Preview says what applying a change would do, and changes nothing. Whatever stands in the way is among its findings.
func (s *Service) Preview(ctx context.Context, actor access.Actor, change Change) (*job.Preview, error) {
	p, err := s.propose(ctx, actor, change)
	if err != nil {
		return nil, err
	}
	return p.preview, nil
}

// Apply stores a change and starts the job that puts it in place. It returns the job that is doing so already if there
// is one, and nil if there is nothing to do. A paused job of another revision is ended.
func (s *Service) Apply(ctx context.Context, actor access.Actor, change Change, consent Consent) (*job.Job, error) {
	jobs, err := s.ApplyInOrder(ctx, actor, []Ordered{{change, consent}})
	if len(jobs) == 0 {
		return nil, err
	}
	return jobs[0], err
}

// Ordered is one of several changes.
type Ordered struct {
	Change  Change
	Consent Consent
}

// ApplyInOrder starts a job for each change that needs one, or none if any is refused. Each job waits for the one
// before it, and is cancelled unless that succeeds.
func (s *Service) ApplyInOrder(ctx context.Context, actor access.Actor, changes []Ordered) ([]*job.Job, error) {
	return again(func() (jobs []*job.Job, err error) {
		proposals := make([]*proposal, len(changes))
		for i, ordered := range changes {
			if proposals[i], err = s.propose(ctx, actor, ordered.Change); err != nil {
				return nil, err
			}
			p := proposals[i]
			switch twice := slices.ContainsFunc(proposals[:i], func(other *proposal) bool { return other.preview.Key == p.preview.Key }); {
			case twice:
				return nil, refuse(Invalid, "%s is in the list twice.", p.preview.Key.Name)
			case p.blocked != nil:
				return nil, p.blocked
			case p.joined == nil:
				if err := ordered.Consent.covers(p.preview); err != nil {
					return nil, p.unlessOvertaken(ctx, s.store, p.preview.Key, err)
				}
			}
		}
		err = s.begin(ctx, orderOfChanges(actor, changes, proposals), func(tx *starter) error {
			for _, p := range proposals {
				after := ""
				if len(jobs) > 0 {
					after = jobs[len(jobs)-1].ID
				}
				j, err := p.commit(ctx, tx, actor, after)
				if err != nil {
					return err
				}
				if j != nil {
					jobs = append(jobs, j)
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		return jobs, nil
	})
}

func (p *proposal) commit(ctx context.Context, tx *starter, actor access.Actor, after string) (*job.Job, error) {
	if p.joined != nil {
		return p.joined, nil
	}
	if err := p.keep(ctx, tx.Tx); err != nil {
		return nil, err
	}
	if len(p.preview.Steps) == 0 {
		return nil, tx.confirm(ctx, p.revision)
	}
	j := &job.Job{Kind: job.Apply, Title: p.preview.Title, Key: p.preview.Key, PlanID: p.revision.PlanID, Revision: p.revision.Number,
		Actor: actor.Name, After: after, Steps: p.preview.Steps}
	return j, tx.start(ctx, j)
}

// confirm marks a revision that is in place already. That outdates a last job which had other aims and did not succeed.
func (tx *starter) confirm(ctx context.Context, revision *db.Revision) error {
	last, err := tx.Jobs(ctx, db.JobFilter{PlanID: revision.PlanID, Limit: 1})
	if err == nil && len(last) > 0 && last[0].State != job.Succeeded && last[0].Revision != revision.Number {
		err = tx.TouchPlan(ctx, revision.PlanID)
	}
	if err != nil {
		return err
	}
	return tx.SetApplied(ctx, revision.PlanID, revision.Number)
}

// Save stores a change as the plan's newest revision, and changes nothing in the cloud. A plan with errors is refused.
func (s *Service) Save(ctx context.Context, actor access.Actor, change Change) (*db.Revision, error) {
	return again(func() (*db.Revision, error) {
		c, err := s.candidateFor(ctx, actor, change)
		if err != nil {
			return nil, err
		}
		if c.blocked != nil {
			return nil, c.blocked
		}
		barred, err := s.barred(ctx, actor, c.revision.Resolved, c.facts)
		if err != nil {
			return nil, err
		}
		if findings := append(s.check(c.revision.Stated, c.facts), c.revision.Stated.Locate(barred)...); findings.HasErrors() {
			return nil, faulty(findings)
		}
		if c.revision.Number != c.mark.revision { // going back to an earlier document is an edit too
			c.revision.Number, c.revision.Actor = 0, actor.Name
		}
		return c.revision, s.store.Write(ctx, func(tx *db.Tx) error { return c.keep(ctx, tx) })
	})
}
