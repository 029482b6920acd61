package request

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"drover/db"
	"drover/internal/access"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/lookup"
)

// candidate is the revision that a request would put in place. Its Number is 0 until it is stored.
type candidate struct {
	history
	revision *db.Revision
	derived  []plan.Derivation
	facts    *plan.Facts
	notes    plan.Findings
	// conflict says why the revision may not replace what is stored.
	conflict *Refusal
	// ledger, if set, replaces the plan's own. Adopting and settling drift write it along with the revision.
	ledger job.Ledger
	// restores names the drifted fields to restore. assumed is then the ledger that the steps are decided from, which has
	// the cloud's values of those fields. It is never stored, so a job that fails leaves the drift as it was.
	restores []string
	assumed  job.Ledger
	// predecessor is the plan that it takes over from, or nil.
	predecessor *predecessor
	mayReplace  bool
}

// candidateOf returns the candidate for a document that Drover has written itself.
func (e *Env) candidateOf(ctx context.Context, actor access.Actor, h history, stated *plan.Plan, pins map[plan.Link]plan.Link) *candidate {
	c := &candidate{history: h, facts: e.Facts(lookup.Fresh(ctx), stated, pins), revision: &db.Revision{Stated: stated, Actor: actor.Name}}
	c.facts.Running = h.running()
	c.revision.Resolved, c.derived = plan.Resolve(stated, c.facts)
	return c
}

// ignoreBrokenRules has a plan that states what exists ignore the rules that it breaks, since Google has evidently accepted it.
func (e *Env) ignoreBrokenRules(c *candidate) (notes plan.Findings) {
	stated := c.revision.Stated
	for _, finding := range e.Findings(stated, c.facts) {
		if finding.Severity == plan.Error && !slices.Contains(stated.Ignore, finding.Rule) {
			stated.Ignore = append(stated.Ignore, finding.Rule)
		}
	}
	c.revision.Resolved.Ignore = stated.Ignore
	for _, finding := range e.Findings(stated, c.facts) {
		switch {
		case finding.Severity == plan.Error:
			finding.Message += " Mend this before you apply the plan."
		case slices.Contains(stated.Ignore, finding.Rule):
			finding.Message += " The " + stated.Kind.Noun() + " exists like this, so the plan ignores the rule " + finding.Rule + "."
		}
		finding.Severity = plan.Warning
		notes = append(notes, finding)
	}
	return notes
}

// unanswered returns the error of a look-up that makes it useless to go on: Google hangs, or has yet to say which image of
// a family to pin.
func (c *candidate) unanswered() error {
	if err := c.facts.Project.Err; errors.Is(err, context.DeadlineExceeded) || errors.Is(err, lookup.ErrUnanswered) {
		return lookup.ErrUnanswered
	}
	for _, family := range unpinned(c.revision) {
		if err := c.facts.Images[family].Err; gcp.ClassOf(err).Passing() {
			return err
		}
	}
	return nil
}

// number is the one that the revision has or will get.
func (c *candidate) number() int { return cmp.Or(c.revision.Number, c.basis.revision+1) }

// proposal returns the proposal that stores the candidate, and starts nothing.
func (c *candidate) proposal(preview *job.Preview) *Proposal {
	preview.Key, preview.PlanID, preview.Revision = c.revision.Stated.Key(), c.basis.planID, c.number()
	p := &Proposal{Preview: preview, Basis: c.basis, Store: func(ctx context.Context, tx *db.Tx) error {
		err := c.store(ctx, tx)
		preview.PlanID = c.revision.PlanID
		return err
	}}
	if c.revision.Number == 0 {
		p.Deeds = []Deed{{Deed: access.Saving, Revision: c.number()}}
	}
	if c.conflict != nil {
		p.refuse(c.conflict)
	}
	return p
}

func (c *candidate) store(ctx context.Context, tx *db.Tx) error {
	if c.revision.Number == 0 {
		if err := tx.AddRevision(ctx, c.revision); err != nil {
			return err
		}
	}
	if c.ledger == nil {
		return nil
	}
	return replaceLedger(ctx, tx, c.revision.PlanID, c.ledger)
}

// replaceLedger fails with ErrOvertaken if another plan has come to own one of the resources.
func replaceLedger(ctx context.Context, tx *db.Tx, planID string, ledger job.Ledger) error {
	old, err := tx.Ledger(ctx, planID)
	for _, line := range old {
		if err == nil && ledger.Find(line.Link) == nil {
			err = tx.Disown(ctx, planID, line.Link)
		}
	}
	if err != nil {
		return err
	}
	for _, line := range ledger {
		owner, err := tx.Owner(ctx, line.Link)
		if err != nil && !errors.Is(err, db.ErrNotFound) {
			return err
		}
		if err == nil && owner.ID != planID {
			return ErrOvertaken
		}
		if line.UpdatedAt.IsZero() {
			line.UpdatedAt = time.Now()
		}
		if err := tx.Record(ctx, planID, line); err != nil {
			return err
		}
	}
	return nil
}
