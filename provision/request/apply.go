package request

import (
	"cmp"
	"context"
	"slices"

	"drover/db"
	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/steps"
)

const ruleRolledBack = "apply.rolled-back"

// Apply stores a change and puts it in place. It takes the place of a job of another revision that is paused, or only waits for VMs.
type Apply struct {
	Change
	// Over, if set, is the revision that was in place when this was asked for. It keeps a request that has had to wait
	// from reverting what has been applied since.
	Over *int `json:",omitempty"`
	// OverImage, if set, is the image that a group had when a campaign came to it. The request then only changes that one
	// for Image, whatever else has been applied since.
	OverImage plan.Link `json:",omitzero"`
}

// Prepare implements Request.
func (a Apply) Prepare(ctx context.Context, env *Env, actor access.Actor) (*Proposal, error) {
	c, err := env.candidateFor(ctx, actor, a.Change)
	if err != nil {
		return nil, err
	}
	if err := env.warnOfNamesake(ctx, c); err != nil {
		return nil, err
	}
	if applied := c.basis.applied; a.Over != nil && applied != *a.Over && applied != c.revision.Number {
		c.conflict = Refuse(Conflict, "Another job has changed %s since this was asked for, and applying revision %d could undo that.", c.plan.Key.Name, c.number())
	}
	if a.OverImage.IsZero() {
		return env.proposeApply(ctx, actor, c)
	}
	c.conflict = cmp.Or(c.conflict, c.checkOverImage(a.OverImage))
	p, err := env.proposeApply(ctx, actor, c)
	if err == nil && makesAnew(p.Preview) {
		p.refuse(Refuse(Conflict, "The group %s no longer exists, and a campaign does not make it again.", c.plan.Key.Name))
	}
	return p, err
}

func (e *Env) proposeApply(ctx context.Context, actor access.Actor, c *candidate) (*Proposal, error) {
	var joined *job.Job
	if pending := c.pending; pending != nil && c.conflict == nil {
		if pending.Kind == job.Apply && pending.Revision == c.revision.Number {
			joined = pending
		} else if changing(*pending) {
			c.conflict = Busy(pending)
		}
	}
	preview, err := e.previewApply(ctx, actor, c, joined)
	if err != nil {
		return nil, err
	}
	preview.Title = cmp.Or(preview.Title, "Apply "+c.revision.Stated.Name)
	preview.Plan, preview.Facts, preview.Derived = c.revision.Resolved, c.facts, c.derived
	preview.Timing = timingOf(preview.Plan, preview.Steps)
	preview.Timing.Exempt = c.goesBack(preview)
	e.describeChange(ctx, actor, c, preview)
	p := c.proposal(preview)
	p.Job, p.Joined = job.Apply, joined
	p.NeedsNoApproval = c.goesBack(preview) && len(preview.Loses()) == 0 && !steps.GrantsRoles(preview.Steps)
	p.displace(c.pending)
	p.Later = func() Request {
		return Apply{Change: Change{PlanID: c.revision.PlanID, Revision: c.revision.Number, MayReplace: c.mayReplace}, Over: &c.basis.applied}
	}
	store := p.Store
	p.Store = func(ctx context.Context, tx *db.Tx) error {
		if err := store(ctx, tx); err != nil || len(preview.Steps) > 0 {
			return err
		}
		return markInPlace(ctx, tx, c.revision)
	}
	return p, nil
}

// previewApply asks Google only about a plan that could be applied.
func (e *Env) previewApply(ctx context.Context, actor access.Actor, c *candidate, joined *job.Job) (*job.Preview, error) {
	stated := c.revision.Stated
	forbidden, err := e.forbidden(ctx, actor, c.revision.Resolved, c.facts)
	if err != nil {
		return nil, err
	}
	notes := slices.Concat(c.notes, stated.Locate(forbidden))
	findings := append(e.Findings(stated, c.facts), notes...)
	if joined != nil {
		underWay := steps.Warning("apply.under-way", "", "A job has begun to apply this revision. The button leads to it.")
		return &job.Preview{Title: joined.Title, Steps: joined.Steps, Findings: append(findings, underWay)}, nil
	}
	if c.conflict != nil || findings.HasErrors() {
		return &job.Preview{Findings: findings}, nil //nolint:nilerr // a conflict is among the findings
	}
	if err := c.unanswered(); err != nil {
		return nil, err
	}
	// A source can say whether it takes a query without being told of any VM.
	tried := trialFindings(stated, e.tryMetrics(ctx, stated, findings, plan.QueryNames{Group: stated.Key().Group()}))
	if tried.HasErrors() {
		return &job.Preview{Findings: append(findings, tried...)}, nil
	}
	notes = append(notes, tried...)
	in := steps.Input{Plan: c.revision.Resolved.WithoutStartingSize(stated), Ledger: c.ledger, Restores: c.restores, MayReplace: c.mayReplace}
	if c.previous() != nil {
		in.Previous = c.previous().Resolved
	}
	if c.assumed != nil {
		in.Ledger = c.assumed
	}
	if in.Ledger == nil {
		if in.Ledger, err = e.ledger(ctx, c.basis.planID); err != nil {
			return nil, err
		}
	}
	if c.predecessor != nil {
		c.predecessor.handOver(&in)
	}
	preview, err := e.Kinds[stated.Kind].Apply(ctx, e.Reader, in)
	if err != nil {
		return nil, err
	}
	e.noteRoles(ctx, in, preview)
	c.facts.Running = preview.Running
	rolledBack, err := e.warnIfRolledBack(ctx, c.revision)
	preview.Findings = slices.Concat(rolledBack, stated.Locate(preview.Findings), e.Findings(stated, c.facts), notes)
	return preview, err
}

// warnIfRolledBack warns of a stored revision whose last rollout was rolled back.
func (e *Env) warnIfRolledBack(ctx context.Context, revision *db.Revision) (plan.Findings, error) {
	if revision.Number == 0 {
		return nil, nil
	}
	const lately = 20
	jobs, err := e.Store.Jobs(ctx, db.JobFilter{PlanID: revision.PlanID, NotWaiting: true, Limit: lately})
	last := slices.IndexFunc(jobs, func(j job.Job) bool { return j.Kind == job.Apply && j.Revision == revision.Number })
	if last < 0 || jobs[last].State != job.RolledBack {
		return nil, err
	}
	return plan.Findings{steps.Warning(ruleRolledBack, "", "This revision has been tried before. %s", jobs[last].Outcome)}, nil
}

// goesBack reports whether applying the candidate is a rollback: to the revision that the one in place took over from, or
// of VMs that a halted rollout has moved.
func (c *candidate) goesBack(preview *job.Preview) bool {
	number := c.revision.Number
	if c.applied == nil || number == 0 {
		return false
	}
	return number == c.plan.Previous && number < c.plan.Applied || number == c.plan.Applied && preview.Impact != nil
}

// markInPlace marks a revision that needs no job. That outdates a last job which had other aims and did not succeed.
func markInPlace(ctx context.Context, tx *db.Tx, revision *db.Revision) error {
	last, err := tx.Jobs(ctx, db.JobFilter{PlanID: revision.PlanID, NotWaiting: true, Limit: 1})
	if err == nil && len(last) > 0 && last[0].State != job.Succeeded && last[0].Revision != revision.Number {
		err = tx.TouchPlan(ctx, revision.PlanID)
	}
	if err != nil {
		return err
	}
	return tx.SetApplied(ctx, revision.PlanID, revision.Number)
}
