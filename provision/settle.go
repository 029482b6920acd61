package provision

import (
	"context"
	"slices"

	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/decide"
)

// Settlement says what to do about fields that have drifted. One that it does not name stays as it is.
type Settlement struct {
	Link plan.Link
	// Keep writes the cloud's values into a new revision. Restore sends the plan's values to the cloud.
	Keep, Restore []string
}

// PreviewSettlement says what settling drift would do, and changes nothing. Its changes are those to the plan, and its
// steps those in the cloud.
func (s *Service) PreviewSettlement(ctx context.Context, actor access.Actor, settlement Settlement) (*job.Preview, error) {
	p, err := s.proposeSettlement(ctx, actor, settlement)
	if err != nil {
		return nil, err
	}
	return p.preview, nil
}

// Settle settles drift. It returns the job that restores fields, or nil if the cloud needs no change.
func (s *Service) Settle(ctx context.Context, actor access.Actor, settlement Settlement, consent Consent) (*job.Job, error) {
	return again(func() (started *job.Job, err error) {
		p, err := s.proposeSettlement(ctx, actor, settlement)
		if err != nil {
			return nil, err
		}
		if consent.Token != "" && consent.Token != p.preview.Token { // keeping has no steps, yet takes values that must have been seen
			return nil, refuse(Stale, "Something has changed since that preview. Nothing was done; look at the new one.")
		}
		if err := consent.covers(p.preview); err != nil {
			return nil, err
		}
		err = s.begin(ctx, orderOf(actor, call{Settlement: &settlement}, p.preview, consent), func(tx *starter) (err error) {
			if err := p.keepWithLedger(ctx, tx.Tx); err != nil {
				return err
			}
			if p.mark, _, err = markOf(ctx, tx, p.preview.Key); err == nil {
				started, err = p.commit(ctx, tx, actor, "")
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		return started, nil
	})
}

func (s *Service) proposeSettlement(ctx context.Context, actor access.Actor, settlement Settlement) (*proposal, error) {
	if err := actor.Need(access.Operator, settlement.Link.Project); err != nil {
		return nil, err
	}
	comparison, err := s.compare(ctx, settlement.Link)
	if err != nil {
		return nil, err
	}
	if err := settlement.fits(comparison); err != nil {
		return nil, err
	}
	h := comparison.history
	current := h.current()
	stated, notes := comparison.Keep(current.Stated, settlement.Keep)
	pins := h.pins()
	if slices.Contains(settlement.Keep, decide.TemplateField) {
		pins = s.runningImages(ctx, comparison.picture, stated)
	}
	c := s.drafted(ctx, actor, h, stated, pins)
	if len(settlement.Keep) == 0 {
		c.revision = current
	} else {
		s.excuse(c) // what it has to say comes back with the plan's own findings
		if h.plan.Revision != current.Number {
			notes = append(notes, plan.Finding{Rule: "drift.edit-waiting", Severity: plan.Warning,
				Message: "The plan has an edit that is not in place. The new revision is made from the one that is, and the edit stays in the plan's history."})
		}
	}
	c.notes, c.supposed, c.pending = notes, comparison.Concede(c.revision.Resolved, settlement.Keep, settlement.Restore), nil
	p, err := s.weigh(ctx, actor, c)
	if err != nil {
		return nil, err
	}
	if steps := p.preview.Steps; len(steps) == 1 && steps[0].Await != nil { // nothing is sent, so there is nothing to wait for
		p.preview.Steps = nil
	}
	if p.preview.Title = "Restore " + decide.Name(settlement.Link); len(settlement.Restore) == 0 {
		p.preview.Title = "Keep the changes to " + decide.Name(settlement.Link)
	}
	seal(p.preview)
	return p, nil
}

// fits refuses a settlement that is not about the drift that there is.
func (t Settlement) fits(c comparison) error {
	drift, named := c.Drift(), slices.Concat(t.Keep, t.Restore)
	for i, field := range named {
		if slices.Contains(named[:i], field) {
			return refuse(Invalid, "%s is named twice.", plan.Quote(field))
		}
		if !slices.ContainsFunc(drift, func(change plan.Change) bool { return change.Field == field }) {
			return refuse(Stale, "%s does not differ from the plan.", plan.Quote(field))
		}
		if why := c.Unkeepable(field); why != "" && slices.Contains(t.Keep, field) {
			return refuse(Invalid, "%s", why)
		}
	}
	switch {
	case len(named) == 0:
		return refuse(Invalid, "Name a field to keep or to restore.")
	case c.pending != nil:
		return refuse(Conflict, "The job %s (%s) has not ended. Let it finish, or stop it, first.", c.pending.Title, c.pending.ID)
	default:
		return nil
	}
}
