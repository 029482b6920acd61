package provision

import (
	"cmp"
	"context"
	"slices"

	"drover/db"
	"drover/internal/access"
	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/decide"
)

// Managed says whether something is Drover's, and how it differs from what Drover last applied.
type Managed struct {
	// Plan is nil unless a plan owns this very resource.
	Plan *db.Plan
	// Drift has the applied value of each field as Old, and the cloud's as New.
	Drift []plan.Change
	// Overrides lists the settings that a rollout has yet to put back.
	Overrides []string
}

// Managed compares a picture with its plan. It asks Google nothing, so it sees only what the picture holds.
func (s *Service) Managed(ctx context.Context, actor access.Actor, picture fleet.Resource) (Managed, error) {
	link, _ := picture.Identify()
	if err := actor.Need(access.Viewer, link.Project); err != nil {
		return Managed{}, err
	}
	overrides, err := s.overridesOn(ctx, picture)
	if err != nil {
		return Managed{}, err
	}
	owner, ledger, err := s.ownerOf(ctx, picture)
	if owner == nil {
		return Managed{Overrides: overrides}, err
	}
	// A template that is still the plan's own cannot have changed, and a picture from before Drover's last change would
	// show that change as drift.
	if link.Collection == plan.Templates || slices.ContainsFunc(ledger, func(line job.Resource) bool { return line.UpdatedAt.After(picture.ReadAtOf(line.Link)) }) {
		return Managed{Plan: owner, Overrides: overrides}, nil
	}
	drifter, err := s.drifterOf(ctx, owner, ledger, picture)
	if err != nil {
		return Managed{}, err
	}
	managed := managedFor(actor, owner, drifter)
	managed.Overrides = overrides
	return managed, nil
}

// drifterOf compares a group, a VM or a pool with the ledger of its plan, as far as the picture goes.
func (s *Service) drifterOf(ctx context.Context, owner *db.Plan, ledger job.Ledger, picture fleet.Resource) (decide.Drifter, error) {
	if err := decide.CheckLedger(ledger); err != nil {
		return nil, err
	}
	if group, isGroup := picture.(*fleet.Group); isGroup {
		hold, err := s.holdOn(ctx, group)
		return decide.Comparison{Live: decide.Live{Group: group, Autoscaler: group.Autoscaler, HealthCheck: group.HealthCheck}, Ledger: ledger, Hold: hold}, err
	}
	current, err := s.store.Revision(ctx, owner.ID, cmp.Or(owner.Applied, owner.Revision))
	if err != nil {
		return nil, err
	}
	in := decide.Input{Plan: current.Resolved, Ledger: ledger}
	if vm, isVM := picture.(*fleet.Single); isVM {
		return decide.VMDrift(in, vm), nil
	}
	return decide.PoolDrift(in, picture.(*fleet.Pool)), nil
}

// Drift reads something managed afresh, and compares it with what Drover last applied. Any template of a plan stands
// for its current one.
func (s *Service) Drift(ctx context.Context, actor access.Actor, link plan.Link) (Managed, error) {
	if err := actor.Need(access.Viewer, link.Project); err != nil {
		return Managed{}, err
	}
	c, err := s.compare(ctx, link)
	if err != nil {
		return Managed{}, err
	}
	return managedFor(actor, c.plan, c), nil
}

func managedFor(actor access.Actor, owner *db.Plan, drifter decide.Drifter) Managed {
	drift := drifter.Drift()
	if !actor.SeesSecrets(owner.Key.Project) {
		drift = access.RedactChanges(drift)
	}
	return Managed{Plan: owner, Drift: drift}
}

// comparison is a plan beside a fresh picture of what it stands for. A template's has no picture.
type comparison struct {
	history
	decide.Drifter
	picture fleet.Resource
}

func (s *Service) compare(ctx context.Context, link plan.Link) (c comparison, err error) {
	unmanaged := refuse(NotFound, "Drover does not manage %s, so there is no plan to compare it with.", link.Name)
	claimant, err := s.claimant(ctx, link)
	if err != nil {
		return c, err
	} else if claimant == nil || claimant.Key.Kind != plan.KindOf(link.Collection) {
		return c, unmanaged
	}
	if c.history, err = s.historyByID(ctx, claimant.ID); err != nil {
		return c, err
	}
	if c.pending != nil && c.pending.State.Active() && len(c.pending.Changes()) > 0 {
		return c, busy(c.pending)
	}
	if link.Collection == plan.Templates {
		c.Drifter, err = s.compareTemplate(ctx, c.history)
		return c, err
	}
	if c.picture, err = s.read(ctx, link); err != nil {
		return c, err
	}
	owner, ledger, err := s.ownerOf(ctx, c.picture)
	if owner == nil {
		return c, cmp.Or(err, error(unmanaged))
	}
	c.Drifter, err = s.drifterOf(ctx, owner, ledger, c.picture)
	if group, isGroup := c.Drifter.(decide.Comparison); isGroup && err == nil { // its picture may lack what lies around it
		group.Live, _, err = s.readLive(ctx, group.Group, owner.ID, false)
		c.Drifter = group
	}
	return c, err
}

func (s *Service) compareTemplate(ctx context.Context, h history) (decide.Drifter, error) {
	ledger, err := s.store.Ledger(ctx, h.plan.ID)
	if err = cmp.Or(err, decide.CheckLedger(ledger)); err != nil {
		return nil, err
	}
	in := decide.Input{Plan: h.current().Resolved, Ledger: ledger}
	template, err := s.fleet.ReadTemplate(ctx, in.Template())
	if gcp.ClassOf(err) == gcp.NotFound {
		template, err = nil, nil
	}
	return decide.TemplateDrift(in, template), err
}
