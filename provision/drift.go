package provision

import (
	"context"
	"slices"

	"drover/db"
	"drover/internal/access"
	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/decide"
)

// Managed says whether a group is Drover's, and how it differs from what Drover last applied.
type Managed struct {
	// Plan is nil unless a plan owns this very group.
	Plan *db.Plan
	// Drift has the applied value of each field as Old, and the cloud's as New.
	Drift []plan.Change
}

// Managed compares a picture of a group with its plan. It asks Google nothing, so it sees only what the picture holds.
func (s *Service) Managed(ctx context.Context, actor access.Actor, group *fleet.Group) (Managed, error) {
	if err := actor.Need(access.Viewer, group.Link.Project); err != nil {
		return Managed{}, err
	}
	owner, ledger, err := s.ownerOf(ctx, group)
	if owner == nil {
		return Managed{}, err
	}
	// A picture from before Drover's last change would show that change as drift.
	if slices.ContainsFunc(ledger, func(line job.Resource) bool { return line.UpdatedAt.After(group.ReadAtOf(line.Link)) }) {
		return Managed{Plan: owner}, nil
	}
	hold, err := s.store.Hold(ctx, group.Link)
	live := decide.Live{Group: group, Autoscaler: group.Autoscaler, HealthCheck: group.HealthCheck}
	return managedFor(actor, owner, decide.Comparison{Live: live, Ledger: ledger, Hold: hold}), err
}

// Drift reads a managed group afresh, and compares it with what Drover last applied.
func (s *Service) Drift(ctx context.Context, actor access.Actor, group plan.Link) (Managed, error) {
	if err := actor.Need(access.Viewer, group.Project); err != nil {
		return Managed{}, err
	}
	h, comparison, err := s.compare(ctx, group)
	if err != nil {
		return Managed{}, err
	}
	return managedFor(actor, h.plan, comparison), nil
}

func managedFor(actor access.Actor, owner *db.Plan, comparison decide.Comparison) Managed {
	drift := comparison.Drift()
	if !actor.SeesSecrets(owner.Key.Project) {
		drift = access.RedactChanges(drift)
	}
	return Managed{Plan: owner, Drift: drift}
}

func (s *Service) compare(ctx context.Context, link plan.Link) (h history, c decide.Comparison, err error) {
	if h, err = s.historyOf(ctx, plan.GroupKey(link)); err != nil {
		return h, c, err
	}
	group, err := s.readGroup(ctx, link)
	if err != nil {
		return h, c, err
	}
	owner, ledger, err := s.ownerOf(ctx, group)
	if err != nil {
		return h, c, err
	}
	if owner == nil || h.plan == nil {
		return h, c, refuse(NotFound, "Drover does not manage %s, so there is no plan to compare it with.", link.Name)
	}
	if h.pending != nil && h.pending.State.Active() && len(h.pending.Changes()) > 0 {
		return h, c, busy(h.pending)
	}
	c.Ledger = ledger
	if c.Hold, err = s.store.Hold(ctx, link); err == nil {
		c.Live, _, err = s.readLive(ctx, group, owner.ID, false)
	}
	return h, c, err
}

// Settlement says what to do about fields that have drifted. One that it does not name stays as it is.
type Settlement struct {
	Group plan.Link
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
			return nil, refuse(Stale, "The group has changed since that preview. Nothing was done; look at the new one.")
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
	if err := actor.Need(access.Operator, settlement.Group.Project); err != nil {
		return nil, err
	}
	h, comparison, err := s.compare(ctx, settlement.Group)
	if err != nil {
		return nil, err
	}
	if err := settlement.fits(h, comparison); err != nil {
		return nil, err
	}
	current := h.current()
	stated, notes := comparison.Keep(current.Stated, settlement.Keep)
	pins := h.pins()
	if slices.Contains(settlement.Keep, decide.TemplateField) {
		pins = s.runningImages(ctx, comparison.Group, stated)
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
	if p.preview.Title = "Restore " + decide.Name(settlement.Group); len(settlement.Restore) == 0 {
		p.preview.Title = "Keep the changes to " + decide.Name(settlement.Group)
	}
	seal(p.preview)
	return p, nil
}

// fits refuses a settlement that is not about the drift that there is.
func (t Settlement) fits(h history, comparison decide.Comparison) error {
	drift, named := comparison.Drift(), slices.Concat(t.Keep, t.Restore)
	for i, field := range named {
		if slices.Contains(named[:i], field) {
			return refuse(Invalid, "%s is named twice.", plan.Quote(field))
		}
		if !slices.ContainsFunc(drift, func(change plan.Change) bool { return change.Field == field }) {
			return refuse(Stale, "%s does not differ from the plan.", plan.Quote(field))
		}
	}
	switch {
	case len(named) == 0:
		return refuse(Invalid, "Name a field to keep or to restore.")
	case h.pending != nil:
		return refuse(Conflict, "The job %s (%s) has not ended. Let it finish, or stop it, first.", h.pending.Title, h.pending.ID)
	case slices.Contains(t.Keep, decide.TemplateField) && len(comparison.Group.Versions()) > 1:
		return refuse(Invalid, "The group is told to run two versions, and a plan has one. Finish that canary first, or restore your template.")
	default:
		return nil
	}
}
