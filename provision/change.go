package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/db"
	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/decide"
	"drover/provision/lookup"
)

// NewPlan is the Base of a document that must not replace a stored plan.
const NewPlan = -1

// Change names the revision to put in place: a document, or something made from a stored plan.
type Change struct {
	// Plan is a document as the user stated it. Base is the revision that it was edited from, or 0 for any.
	Plan *plan.Plan
	Base int

	// PlanID names a stored plan. Alone, it asks for the newest revision; with Plan, it says which plan was edited.
	PlanID   string
	Revision int
	// UpdateImage moves the revision in place to its image families' newest images. Template moves it to an existing template.
	UpdateImage bool
	Template    plan.Link
}

// candidate is the revision that a change comes to. Its Number is 0 until it is stored.
type candidate struct {
	history
	revision *db.Revision
	derived  []plan.Derivation
	facts    *plan.Facts
	notes    plan.Findings
	// blocked says why the revision may not replace what is stored.
	blocked *Refusal
	// supposed, if set, is the ledger that adopting or settling drift writes along with the revision.
	supposed job.Ledger
}

func (c *candidate) ledger(ctx context.Context, store *db.Store) (job.Ledger, error) {
	if c.supposed != nil {
		return c.supposed, nil
	}
	return store.Ledger(ctx, c.mark.planID)
}

func (s *Service) candidateFor(ctx context.Context, actor access.Actor, change Change) (c *candidate, err error) {
	c = &candidate{}
	if change.Plan == nil {
		c.history, err = s.historyFor(ctx, actor, change.PlanID)
	} else if err = actor.Need(access.Operator, change.Plan.Project); err == nil {
		c.history, err = s.historyOf(ctx, change.Plan.Key())
	}
	if err != nil {
		return nil, err
	}
	stated, pins := change.Plan, c.pins()
	switch {
	case stated != nil:
		c.revision = c.matching(stated, nil)
	case change.UpdateImage:
		stated, pins = c.current().Stated, nil
	case !change.Template.IsZero():
		stated, err = s.onTemplate(ctx, c.history, change.Template)
	default:
		c.revision, err = s.store.Revision(ctx, c.plan.ID, cmp.Or(change.Revision, c.plan.Revision))
	}
	if err != nil {
		return nil, found(err, "revision")
	}
	// A stored revision is never resolved anew, so neither a newer image nor a newer Drover changes it.
	if c.revision != nil {
		stated, pins = cmp.Or(stated, c.revision.Stated), plan.Pins(c.revision.Stated, c.revision.Resolved)
	}
	c.facts = s.facts(lookup.Fresh(ctx), stated, pins)
	resolved, derived := plan.Resolve(stated, c.facts)
	c.derived = derived
	if c.revision = cmp.Or(c.revision, c.matching(stated, resolved)); c.revision == nil {
		c.revision = &db.Revision{Resolved: resolved, Actor: actor.Name}
	}
	c.revision.Stated = stated // which knows the lines of its file
	if change.Plan != nil {
		err = s.checkBase(ctx, c, change)
	}
	return c, err
}

// checkBase keeps a document from overwriting a revision that its author has not seen.
func (s *Service) checkBase(ctx context.Context, c *candidate, change Change) error {
	base := change.Base
	if change.PlanID != "" && change.PlanID != c.mark.planID {
		base = NewPlan
		if edited, err := s.store.Plan(ctx, change.PlanID); err == nil && edited.Owns {
			c.notes = append(c.notes, plan.Finding{Rule: "apply.renamed", Severity: plan.Warning, Field: "name", Message: fmt.Sprintf(
				"Another name or place makes this a new plan. %s in %s stays as it is.", edited.Key.Name, edited.Key.Location)})
		} else if err != nil && !errors.Is(err, db.ErrNotFound) {
			return err
		}
	}
	switch {
	case c.plan == nil, base == 0, base == c.plan.Revision, c.revision.Number == c.plan.Revision:
	case base == NewPlan:
		c.blocked = refuse(Conflict, "There is a plan named %s in %s already. Edit that one, or choose another name.", c.plan.Key.Name, c.plan.Key.Location)
	default:
		c.blocked = refuse(Conflict, "This was edited from revision %d, and %s has saved revision %d since. Make the change again on that one.",
			base, c.newest.Actor, c.plan.Revision)
	}
	return nil
}

// onTemplate returns the plan in place, with an existing template instead of its own VM settings. One that the plan
// made comes back as those settings, so that they can still be edited.
func (s *Service) onTemplate(ctx context.Context, h history, template plan.Link) (*plan.Plan, error) {
	if h.plan.Key.Kind != plan.KindGroup || template.Collection != plan.Templates {
		return nil, refuse(Invalid, "Only a group can be given a template, and only an instance template.")
	}
	ledger, err := s.store.Ledger(ctx, h.plan.ID)
	if err != nil {
		return nil, err
	}
	stated := h.current().Stated.Clone()
	stated.Group = cmp.Or(stated.Group, &computepb.InstanceGroupManager{})
	stated.Instance, stated.TemplateScope, stated.Group.InstanceTemplate = nil, "", new(template.String())
	if line := ledger.Find(template); line != nil {
		stated.Instance, stated.Group.InstanceTemplate = decide.PropertiesOf(line), nil
		if template.Regional() {
			stated.TemplateScope = plan.ScopeRegional
		}
	}
	return stated, nil
}

// keep stores the revision, unless it is stored already.
func (c *candidate) keep(ctx context.Context, tx *db.Tx) error {
	if err := c.stillHolds(ctx, tx, c.revision.Stated.Key()); err != nil || c.revision.Number != 0 {
		return err
	}
	if err := tx.AddRevision(ctx, c.revision); err != nil {
		return err
	}
	key, number := c.revision.Stated.Key(), c.revision.Number
	if err := lapse(ctx, tx, key, fmt.Sprintf("%s has saved revision %d since.", c.revision.Actor, number)); err != nil {
		return err
	}
	return tx.Audit(ctx, access.Entry{Actor: c.revision.Actor, Deed: access.Saving, Outcome: access.Done, Key: key, Revision: number})
}
