package provision

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"drover/db"
	"drover/internal/access"
	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/decide"
	"drover/provision/lookup"
)

// Adoption asks for a live group, template, VM or node pool to become a plan.
type Adoption struct {
	Link plan.Link
	// DropUnknown makes the template's settings the plan's although some of its fields are unknown to Drover, and so will
	// be missing from the next template.
	DropUnknown bool
	// Template, if set, is rolled out to the group in the same step.
	Template plan.Link
}

// AdoptionPreview is what adopting would do. Its steps are those of the rollout, if one was asked for.
type AdoptionPreview struct {
	*job.Preview
	// Stated is the plan that it becomes, and Takes what that plan owns. Both are nil if it cannot be adopted.
	Stated *plan.Plan
	Takes  job.Ledger
	// Unknown names the fields of the template or the VM that Drover does not know.
	Unknown []string
	// Terraform is what to add to its Terraform, if it has any.
	Terraform string
}

// adoption is an Adoption with all that follows from it.
type adoption struct {
	AdoptionPreview
	// asFound states it as it is, and rolled is what follows it, or nil.
	asFound *candidate
	rolled  *proposal
	// owner is set instead if it has a plan already.
	owner *db.Plan
}

// PreviewAdoption says what adopting would do, and changes nothing. Whatever stands in the way is among its findings.
func (s *Service) PreviewAdoption(ctx context.Context, actor access.Actor, request Adoption) (*AdoptionPreview, error) {
	a, err := s.prepareAdoption(ctx, actor, request)
	if err != nil {
		return nil, err
	}
	return &a.AdoptionPreview, nil
}

// Adopt makes something live a plan that is in place, and changes nothing in the cloud unless the request names a template.
// The job is that rollout's, or nil. Without a template, what has a plan already is left so.
func (s *Service) Adopt(ctx context.Context, actor access.Actor, request Adoption, consent Consent) (planID string, started *job.Job, err error) {
	planID, err = again(func() (string, error) {
		a, err := s.prepareAdoption(ctx, actor, request)
		switch {
		case err != nil:
			return "", err
		case a.owner != nil && !request.Template.IsZero():
			started, err = s.Apply(ctx, actor, Change{PlanID: a.owner.ID, Template: request.Template}, consent)
			return a.owner.ID, err
		case a.owner != nil:
			return a.owner.ID, nil
		}
		if err := consent.covers(a.Preview); err != nil {
			return "", err
		}
		c := a.asFound
		err = s.begin(ctx, orderOf(actor, call{Adoption: &request}, a.Preview, consent), func(tx *starter) (err error) {
			if err := c.keepWithLedger(ctx, tx.Tx); err != nil {
				return err
			}
			if err := tx.Audit(ctx, access.Entry{Actor: actor.Name, Deed: access.Adopting, Outcome: access.Done, Key: a.Key, Revision: c.revision.Number}); err != nil {
				return err
			}
			if err := tx.SetApplied(ctx, c.revision.PlanID, c.revision.Number); err != nil || a.rolled == nil {
				return err
			}
			if a.rolled.mark, _, err = markOf(ctx, tx, a.Key); err == nil {
				started, err = a.rolled.commit(ctx, tx, actor, "")
			}
			return err
		})
		return c.revision.PlanID, err
	})
	if err != nil {
		return "", nil, err
	}
	return planID, started, nil
}

func (s *Service) prepareAdoption(ctx context.Context, actor access.Actor, request Adoption) (*adoption, error) {
	if err := actor.Need(access.Operator, request.Link.Project); err != nil {
		return nil, err
	}
	if !request.Template.IsZero() && request.Link.Collection != plan.Groups {
		return nil, refuse(Invalid, "Only a group can be given a template.")
	}
	picture, err := s.read(ctx, request.Link)
	if err != nil {
		return nil, err
	}
	a := &adoption{AdoptionPreview: AdoptionPreview{Preview: &job.Preview{Title: "Adopt " + decide.Name(request.Link), Key: s.keyFor(ctx, picture)}}}
	h, err := s.historyOf(ctx, a.Key)
	if err != nil {
		return nil, err
	}
	refusal, err := s.unadoptable(ctx, a, picture, h)
	if err != nil || refusal != nil {
		return a, err
	}
	found, err := s.find(ctx, picture, a.Key, h.mark.planID, request.DropUnknown)
	if err != nil {
		return nil, err
	}

	stated, notes := found.Adopt()
	c := s.drafted(ctx, actor, h, stated, s.runningImages(ctx, picture, stated))
	notes = slices.Concat(notes, found.notes, decide.Additions(stated.Kind, c.derived), s.excuse(c))
	a.Stated, a.Takes, a.Unknown, a.Terraform, a.asFound = stated, found.Ledger(c.revision.Resolved), found.unknown, found.Terraform(), c
	if c.supposed, err = s.besideOldTemplates(ctx, h.mark.planID, a.Takes); err != nil {
		return nil, err
	}
	if len(a.Unknown) > 0 && stated.Instance != nil {
		notes = append(notes, plan.Finding{Rule: "adopt.fields-dropped", Severity: plan.Warning, Field: a.Unknown[0],
			Message: "The next " + decide.Successor(stated.Kind) + " will lack what Drover does not know: " + strings.Join(a.Unknown, ", ") + "."})
	}
	if h.plan != nil {
		notes = append(notes, plan.Finding{Rule: "adopt.plan-exists", Severity: plan.Warning, Field: "name", Message: "A saved plan has this name and place. The " +
			stated.Kind.Noun() + " as it is becomes its newest revision, and the others stay in its history."})
	}
	if !request.Template.IsZero() {
		if a.rolled, err = s.weigh(ctx, actor, s.onAdopted(ctx, actor, c, request.Template)); err != nil {
			return nil, err
		}
		a.Preview = a.rolled.preview
	}
	a.Findings = append(a.Findings, notes...)
	return a, nil
}

// unadoptable returns what stands in the way of an adoption, and puts that in its preview.
func (s *Service) unadoptable(ctx context.Context, a *adoption, picture fleet.Resource, h history) (refusal *Refusal, err error) {
	link, _ := picture.Identify()
	if a.owner, _, err = s.ownerOf(ctx, picture); err != nil {
		return nil, err
	}
	claimant, err := s.claimant(ctx, link)
	switch obstacle := decide.Obstacle(picture); {
	case err != nil:
		return nil, err
	case a.owner != nil:
		refusal = refuse(Conflict, "Drover manages this %s already.", a.Key.Kind.Noun())
	case claimant != nil && claimant.ID != h.mark.planID:
		refusal = refuse(Conflict, "The plan %s owned an earlier %s of this name. Settle its drift, or stop managing it, first.", claimant.Key.Name, a.Key.Kind.Noun())
	case obstacle != "":
		refusal = refuse(Invalid, "%s", obstacle)
	case h.pending != nil:
		refusal = busy(h.pending)
	default:
		return nil, nil
	}
	a.Findings, a.PlanID = refusal.finding(), h.mark.planID
	return refusal, nil
}

// drafted returns the candidate for a document that Drover has written itself.
func (s *Service) drafted(ctx context.Context, actor access.Actor, h history, stated *plan.Plan, pins map[plan.Link]plan.Link) *candidate {
	c := &candidate{history: h, facts: s.facts(lookup.Fresh(ctx), stated, pins), revision: &db.Revision{Stated: stated, Actor: actor.Name}}
	c.revision.Resolved, c.derived = plan.Resolve(stated, c.facts)
	return c
}

// onAdopted returns the candidate that moves a group to a template once it has been adopted.
func (s *Service) onAdopted(ctx context.Context, actor access.Actor, adopted *candidate, template plan.Link) *candidate {
	h := adopted.history
	h.applied, h.mark.revision = adopted.revision, h.mark.revision+1
	stated := adopted.revision.Stated.Clone()
	stated.Instance, stated.TemplateScope, stated.Group.InstanceTemplate = nil, "", new(template.String())
	c := s.drafted(ctx, actor, h, stated, nil)
	c.supposed = adopted.supposed
	return c
}

// excuse has an adopted plan ignore the rules that it breaks, since Google has evidently accepted it.
func (s *Service) excuse(c *candidate) (notes plan.Findings) {
	stated := c.revision.Stated
	for _, finding := range s.check(stated, c.facts) {
		if finding.Severity == plan.Error && !slices.Contains(stated.Ignore, finding.Rule) {
			stated.Ignore = append(stated.Ignore, finding.Rule)
		}
	}
	c.revision.Resolved.Ignore = stated.Ignore
	for _, finding := range s.check(stated, c.facts) {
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

// besideOldTemplates adds to what a plan adopts the templates that it owns from before. Whatever else it owned belonged to
// an earlier namesake, and is let go.
func (s *Service) besideOldTemplates(ctx context.Context, planID string, takes job.Ledger) (job.Ledger, error) {
	old, err := s.store.Ledger(ctx, planID)
	return append(slices.DeleteFunc(old.In(plan.Templates), func(line job.Resource) bool { return takes.Find(line.Link) != nil }), takes...), err
}

// keepWithLedger stores the revision, and makes the supposed ledger the plan's.
func (c *candidate) keepWithLedger(ctx context.Context, tx *db.Tx) error {
	if err := c.keep(ctx, tx); err != nil {
		return err
	}
	planID := c.revision.PlanID
	old, err := tx.Ledger(ctx, planID)
	for _, line := range old {
		if err == nil && c.supposed.Find(line.Link) == nil {
			err = tx.Disown(ctx, planID, line.Link)
		}
	}
	for _, line := range c.supposed {
		switch owner, err := tx.Owner(ctx, line.Link); {
		case errors.Is(err, db.ErrNotFound):
		case err != nil:
			return err
		case owner.ID != planID:
			return errOvertaken
		}
		if line.UpdatedAt.IsZero() {
			line.UpdatedAt = time.Now()
		}
		if err == nil {
			err = tx.Record(ctx, planID, line)
		}
	}
	return err
}
