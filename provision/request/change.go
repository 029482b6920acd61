package request

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/db"
	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/steps"
)

// NewPlan is the Base of a document that must not replace a stored plan.
const NewPlan = -1

const ruleRenamed = "apply.renamed"

// Change names a revision: a document, or something made from a stored plan.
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
	// Image moves the revision in place to one boot image, or to a family's newest.
	Image string `json:",omitempty"`

	// MayReplace has a second group make a change that the old VMs might not survive.
	MayReplace bool `json:",omitempty"`
}

func (e *Env) candidateFor(ctx context.Context, actor access.Actor, change Change) (c *candidate, err error) {
	c = &candidate{}
	if change.Plan == nil {
		c.history, err = e.historyFor(ctx, actor, change.PlanID)
	} else if err = actor.Need(access.Operator, change.Plan.Project); err == nil {
		c.history, err = e.historyOf(ctx, change.Plan.Key())
	}
	if err != nil {
		return nil, err
	}
	stated, pins := change.Plan, c.pins()
	switch {
	case stated != nil:
		c.revision = c.matching(stated, nil)
	case change.UpdateImage:
		stated, pins = c.current().Stated, withoutFamilies(pins)
	case change.Image != "":
		stated = c.current().Stated
		pins, err = e.pinsWith(ctx, actor, c.history, change.Image)
	case !change.Template.IsZero():
		var ledger job.Ledger
		if ledger, err = e.Store.Ledger(ctx, c.plan.ID); err == nil {
			stated, err = onTemplate(c.current().Stated, ledger, change.Template)
		}
	default:
		c.revision, err = e.Store.Revision(ctx, c.plan.ID, cmp.Or(change.Revision, c.plan.Revision))
	}
	if err != nil {
		return nil, Found(err, "revision")
	}
	// A stored revision is never resolved anew, so neither a newer image nor a newer Drover changes it.
	stored := c.revision != nil
	if stored {
		stated = cmp.Or(stated, c.revision.Stated)
		if pins, err = e.pinsOfStored(ctx, c); err != nil {
			return nil, err
		}
	}
	replaced, busy, err := e.predecessorOf(ctx, c.history, stated)
	if err != nil {
		return nil, err
	}
	if replaced != nil && c.revision == nil && !change.UpdateImage && change.Image == "" { // a move is no reason for another image
		pins = plan.Pins(replaced.revision.Stated, replaced.revision.Resolved)
	}
	fresh := e.candidateOf(ctx, actor, c.history, stated, pins)
	fresh.predecessor, fresh.mayReplace = replaced, change.MayReplace
	if busy != nil && c.pending == nil {
		fresh.conflict = Busy(busy)
	}
	if key, named := stated.Replaced(); named && replaced == nil && c.plan == nil {
		fresh.notes = append(fresh.notes, steps.Warning("apply.replaces-nothing", "replaces",
			"Drover manages no %s %s in %s, so nothing is replaced. If another tool made it, adopt it first.", key.Kind.Noun(), key.Name, key.Location))
	}
	fresh.revision = cmp.Or(c.revision, c.matching(stated, fresh.revision.Resolved), fresh.revision)
	fresh.revision.Stated = stated // which knows the lines of its file
	if change.Plan != nil {
		err = e.checkBase(ctx, fresh, change)
	} else if !stored {
		fresh.notes = append(fresh.notes, c.waitingEdit(fresh.revision)...)
	}
	return fresh, err
}

// waitingEdit is for a new revision that is made from the one in place, and so passes over any saved since.
func (h history) waitingEdit(made *db.Revision) plan.Findings {
	if h.applied == nil || made.Number != 0 || h.newest.Number == h.plan.Previous || len(plan.Diff(h.applied.Stated, h.newest.Stated)) == 0 {
		return nil
	}
	return plan.Findings{steps.Warning("apply.edit-waiting", "",
		"Revision %d is a saved edit that is not in place, and this change sets it aside: it is made from revision %d. "+
			"The edit stays in the plan's history. To have both, apply the edit first.", h.newest.Number, h.applied.Number)}
}

// Namesake returns a plan that is in place, and whose key differs from a document's only in its location or cluster.
// It returns nil if there is none, or if the document replaces one.
func Namesake(plans []db.Plan, stated *plan.Plan) *db.Plan {
	key := stated.Key()
	if replaced, named := stated.Replaced(); named && replaced.Name == key.Name && slices.ContainsFunc(plans, func(p db.Plan) bool { return p.Key == replaced }) {
		return nil
	}
	for _, other := range plans {
		if other.Owns && other.Key != key && other.Key.Project == key.Project && other.Key.Kind == key.Kind && other.Key.Name == key.Name {
			return &other
		}
	}
	return nil
}

// warnOfNamesake is for a plan that is not in place yet, and may have been meant to move another.
func (e *Env) warnOfNamesake(ctx context.Context, c *candidate) error {
	if c.applied != nil || slices.ContainsFunc(c.notes, func(note plan.Finding) bool { return note.Rule == ruleRenamed }) {
		return nil
	}
	plans, err := e.Store.Plans(ctx)
	if other := Namesake(plans, c.revision.Stated); other != nil {
		c.notes = append(c.notes, c.offerToReplace(other.Key, steps.Warning(ruleRenamed, "location",
			"Another place makes this a second %s. %s in %s stays as it is.", other.Key.Kind.Noun(), other.Key.Name, other.Key.Location)))
	}
	return err
}

// offerToReplace gives a warning about another plan the fix that takes over from it, where that is possible.
func (c *candidate) offerToReplace(other plan.Key, warning plan.Finding) plan.Finding {
	stated := c.revision.Stated
	if c.predecessor == nil && stated.Movable() && other.Kind == stated.Kind && other.Project == stated.Project {
		replaces := other.Location + "/" + other.Name
		warning.Fix = &plan.Fix{Label: "Move it instead, with replaces: " + replaces, Edits: []plan.Edit{{Path: "replaces", Value: replaces}}}
	}
	return warning
}

// checkBase keeps a document from overwriting a revision that its author has not seen.
func (e *Env) checkBase(ctx context.Context, c *candidate, change Change) error {
	base := change.Base
	if change.PlanID != "" && change.PlanID != c.basis.planID {
		base = NewPlan
		edited, err := e.Store.Plan(ctx, change.PlanID)
		if err != nil && !errors.Is(err, db.ErrNotFound) {
			return err
		}
		if err == nil && edited.Owns && c.predecessor == nil {
			c.notes = append(c.notes, c.offerToReplace(edited.Key, steps.Warning(ruleRenamed, "name",
				"Another name or place makes this a new plan. %s in %s stays as it is.", edited.Key.Name, edited.Key.Location)))
		}
	}
	if c.plan == nil || base == 0 || base == c.plan.Revision || c.revision.Number == c.plan.Revision {
		return nil
	}
	c.conflict = Refuse(Conflict, "This was edited from revision %d, and %s has saved revision %d since. Make the change again on that one.",
		base, c.newest.Actor, c.plan.Revision)
	if base == NewPlan {
		c.conflict = Refuse(Conflict, "There is a plan named %s in %s already. Edit that one, or choose another name.", c.plan.Key.Name, c.plan.Key.Location)
	}
	return nil
}

// onTemplate returns a plan with an existing template instead of its own VM settings. One that is in the ledger comes
// back as those settings, so that they can still be edited.
func onTemplate(stated *plan.Plan, ledger job.Ledger, template plan.Link) (*plan.Plan, error) {
	if !stated.Kind.Info().Rolls || template.Collection != plan.Templates {
		return nil, Refuse(Invalid, "Only a group can be given a template, and only an instance template.")
	}
	stated = stated.Clone()
	stated.Group = cmp.Or(stated.Group, &computepb.InstanceGroupManager{})
	stated.Instance, stated.TemplateScope, stated.Group.InstanceTemplate = nil, "", new(template.String())
	if line := ledger.Find(template); line != nil {
		stated.Instance, stated.Group.InstanceTemplate = steps.PropertiesOf(line), nil
		if template.Regional() {
			stated.TemplateScope = plan.ScopeRegional
		}
	}
	return stated, nil
}

// Resolve returns the resolved plan that a change names. A stored one needs no word from Google, and is returned even if
// a rule has come to refuse it. Any other comes with its findings.
func (e *Env) Resolve(ctx context.Context, actor access.Actor, change Change) (*plan.Plan, plan.Findings, error) {
	if change.Plan != nil || change.UpdateImage || change.Image != "" || !change.Template.IsZero() {
		c, err := e.candidateFor(ctx, actor, change)
		if err != nil {
			return nil, nil, err
		}
		return c.revision.Resolved, e.Findings(c.revision.Stated, c.facts), nil
	}
	stored, err := e.Plan(ctx, actor, access.Operator, change.PlanID)
	if err != nil {
		return nil, nil, err
	}
	revision, err := e.Store.Revision(ctx, stored.ID, cmp.Or(change.Revision, stored.Revision))
	if err != nil {
		return nil, nil, Found(err, "revision")
	}
	return revision.Resolved, nil, nil
}
