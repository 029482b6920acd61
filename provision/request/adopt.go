package request

import (
	"context"
	"slices"
	"strings"

	"drover/db"
	"drover/internal/access"
	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/kind"
	"drover/provision/steps"
)

// Adopt makes something in the cloud a plan that is in place. It changes nothing there unless it names a template.
type Adopt struct {
	Link plan.Link
	// DropUnknown makes the template's settings the plan's although some of its fields are unknown to Drover, and so will
	// be missing from the next template.
	DropUnknown bool
	// Template, if set, is rolled out to the group in the same step.
	Template plan.Link
}

// Prepare implements Request.
func (a Adopt) Prepare(ctx context.Context, env *Env, actor access.Actor) (*Proposal, error) {
	if a.Template.IsZero() {
		return a.prepare(ctx, env, actor, nil)
	}
	return a.prepare(ctx, env, actor, func(stated *plan.Plan) (*plan.Plan, error) { return onTemplate(stated, nil, a.Template) })
}

// planEdit returns a changed copy of a plan.
type planEdit func(*plan.Plan) (*plan.Plan, error)

// prepare adopts the resource, and then applies an edit if there is one.
func (a Adopt) prepare(ctx context.Context, env *Env, actor access.Actor, edit planEdit) (*Proposal, error) {
	k, resource, err := env.read(ctx, actor, a.Link)
	if err != nil {
		return nil, err
	}
	key := k.KeyOf(ctx, env.Reader, resource)
	h, err := env.historyOf(ctx, key)
	if err != nil {
		return nil, err
	}
	blocked := &Proposal{Preview: &job.Preview{Title: "Adopt " + a.Link.Label(), Key: key, PlanID: h.basis.planID}, Basis: h.basis}
	if err := a.checkOwner(ctx, env, resource, blocked); err != nil || blocked.Preview.Findings != nil {
		return blocked, err
	}
	old, err := env.ledger(ctx, h.basis.planID)
	if err != nil {
		return nil, err
	}
	found, err := k.Adopt(ctx, env.Reader, resource, kind.AdoptOptions{Key: key, Ledger: old, DropUnknown: a.DropUnknown})
	switch {
	case err != nil:
		return nil, err
	case found.Obstacle != "":
		blocked.Preview.Findings = Refuse(Invalid, "%s", found.Obstacle).finding()
		return blocked, nil
	case h.pending != nil:
		return blocked.refuse(Busy(h.pending)), nil
	}

	c := env.candidateOf(ctx, actor, h, found.Plan, found.Pins)
	notes := slices.Concat(found.Notes, successorNotes(found, c.derived), env.ignoreBrokenRules(c))
	if h.plan != nil {
		notes = append(notes, steps.Warning("adopt.plan-exists", "name",
			"A saved plan has this name and place. The %s as it is becomes its newest revision, and the others stay in its history.", key.Kind.Noun()))
	}
	// The plan keeps the templates that it owns from before. Whatever else it owned belonged to an earlier namesake.
	takes := found.Ledger(c.revision.Resolved)
	c.ledger = append(slices.DeleteFunc(old.In(plan.Templates), func(line job.Resource) bool { return takes.Find(line.Link) != nil }), takes...)
	p, err := a.propose(ctx, env, actor, c, edit)
	if err != nil {
		return nil, err
	}
	for _, note := range notes { // an edit's preview has the plan's own findings already
		if !slices.ContainsFunc(p.Preview.Findings, func(f plan.Finding) bool { return f.Field == note.Field && f.Message == note.Message }) {
			p.Preview.Findings = append(p.Preview.Findings, note)
		}
	}
	p.Preview.Adoption = &job.Adoption{Stated: found.Plan, Takes: takes, Unknown: found.Unknown, Terraform: found.Terraform}
	return p, nil
}

// checkOwner gives the proposal a finding if a plan has the resource's link already. Adopting what is adopted is no fault.
func (a Adopt) checkOwner(ctx context.Context, env *Env, resource fleet.Resource, p *Proposal) error {
	claimant, err := env.Claimant(ctx, a.Link)
	if claimant == nil {
		return err
	}
	owner, err := env.Owner(ctx, resource)
	noun := a.Link.Collection.Noun()
	if owner != nil {
		p.Preview.PlanID, p.Preview.Findings = owner.ID, Refuse(Conflict, "Drover manages this %s already.", noun).finding()
		p.Satisfied = a.Template.IsZero()
		if !p.Satisfied {
			p.Instead = Apply{Change: Change{PlanID: owner.ID, Template: a.Template}}
		}
	} else if claimant.ID != p.Basis.planID {
		p.Preview.Findings = Refuse(Conflict, "The plan %s owned an earlier %s of this name. Settle its drift, or stop managing it, first.", claimant.Key.Name, noun).finding()
	}
	return err
}

// propose returns the proposal that stores the adopted plan as in place, and then applies the edit if there is one.
func (a Adopt) propose(ctx context.Context, env *Env, actor access.Actor, adopted *candidate, edit planEdit) (*Proposal, error) {
	first := adopted.proposal(&job.Preview{Title: "Adopt " + a.Link.Label()})
	storeAdopted := first.Store
	first.Deeds = append(first.Deeds, Deed{Deed: access.Adopting, Revision: adopted.number()})
	first.Store = func(ctx context.Context, tx *db.Tx) error {
		if err := storeAdopted(ctx, tx); err != nil {
			return err
		}
		return tx.SetApplied(ctx, adopted.revision.PlanID, adopted.revision.Number)
	}
	if edit == nil {
		return first, nil
	}
	c, err := env.editOf(ctx, actor, adopted, edit)
	if err != nil {
		return nil, err
	}
	p, err := env.proposeApply(ctx, actor, c)
	if err != nil {
		return nil, err
	}
	for i := range first.Deeds {
		first.Deeds[i].Key = first.Preview.Key
	}
	storeEdited := p.Store
	p.Deeds = append(first.Deeds, p.Deeds...)
	if c.predecessor == nil {
		p.Basis = first.Basis
	}
	p.Store = func(ctx context.Context, tx *db.Tx) error {
		if err := first.Check(ctx, tx.Reads); err != nil {
			return err
		}
		if err := first.Store(ctx, tx); err != nil {
			return err
		}
		return storeEdited(ctx, tx)
	}
	return p, nil
}

// editOf returns the candidate that follows an adopted one: its next revision, or a plan elsewhere that takes over from it.
func (e *Env) editOf(ctx context.Context, actor access.Actor, adopted *candidate, edit planEdit) (*candidate, error) {
	was := adopted.revision
	stated, err := edit(was.Stated)
	if err != nil {
		return nil, err
	}
	pins := plan.Pins(was.Stated, was.Resolved)
	if stated.Key() != was.Stated.Key() {
		h, err := e.historyOf(ctx, stated.Key())
		c := e.candidateOf(ctx, actor, h, stated, pins)
		c.predecessor = &predecessor{was, adopted.ledger}
		return c, err
	}
	after := adopted.history
	after.applied, after.basis.revision = was, adopted.number()
	c := e.candidateOf(ctx, actor, after, stated, pins)
	c.ledger = adopted.ledger
	return c, nil
}

// successorNotes warn of how the next template or VM will differ from the one that is adopted.
func successorNotes(found *kind.Adoption, derived []plan.Derivation) (notes plan.Findings) {
	next := found.Successor.Noun()
	for _, d := range derived {
		if strings.HasPrefix(d.Field, "instance.") {
			notes = append(notes, steps.Warning("adopt.derived", d.Field, "The next %s will say %s here, which this one does not. %s", next, d.Value, d.Reason))
		}
	}
	if len(found.Unknown) > 0 && found.Plan.Instance != nil {
		notes = append(notes, steps.Warning("adopt.fields-dropped", found.Unknown[0],
			"The next %s will lack what Drover does not know: %s.", next, strings.Join(found.Unknown, ", ")))
	}
	return notes
}
