package provision

import (
	"context"
	"slices"

	"drover/db"
	"drover/internal/access"
	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/steps"
)

// Lineage is the templates that one plan owns.
type Lineage struct {
	Plan db.Plan
	// Current is the one that the revision in place stands for, or zero if no revision is.
	Current plan.Link
	// Templates are oldest first, and have no bodies.
	Templates job.Ledger
}

// Lineage lists a plan's templates.
func (s *Service) Lineage(ctx context.Context, actor access.Actor, planID string) (*Lineage, error) {
	stored, err := s.env.Plan(ctx, actor, access.Viewer, planID)
	if err != nil {
		return nil, err
	}
	ledger, err := s.store.Ledger(ctx, planID)
	if err != nil {
		return nil, err
	}
	lineage := &Lineage{Plan: *stored, Templates: ledger.In(plan.Templates)}
	if stored.Applied > 0 {
		applied, err := s.store.Revision(ctx, planID, stored.Applied)
		if err != nil {
			return nil, err
		}
		lineage.Current = steps.Input{Plan: applied.Resolved, Ledger: ledger}.Template()
	}
	for i := range lineage.Templates {
		lineage.Templates[i].Applied = nil
	}
	return lineage, nil
}

// Behind lists the groups that use an older template of the plan, and could be given the current one.
func (l *Lineage) Behind(overview *fleet.Overview) []*fleet.Group {
	return slices.DeleteFunc(slices.Clone(overview.Groups), func(g *fleet.Group) bool {
		used := g.Newest().Template
		return l.Current.IsZero() || used == l.Current || l.Templates.Find(used) == nil || g.GKE() ||
			l.Current.Regional() && l.Current.Location != plan.RegionOf(g.Link.Location)
	})
}

// CurrentTemplates maps the current link of each plan of kind template to that plan.
func (s *Service) CurrentTemplates(ctx context.Context, actor access.Actor) (map[plan.Link]db.Plan, error) {
	plans, err := s.Plans(ctx, actor)
	current := map[plan.Link]db.Plan{}
	for _, saved := range plans {
		if saved.Key.Kind.Info().Immutable && saved.Applied > 0 {
			lineage, err := s.Lineage(ctx, actor, saved.ID)
			if err != nil {
				return nil, err
			}
			current[lineage.Current] = saved
		}
	}
	return current, err
}

// Claimant returns the plan whose ledger has a link, or nil. The resource may have been deleted or made again since.
func (s *Service) Claimant(ctx context.Context, actor access.Actor, link plan.Link) (*db.Plan, error) {
	if err := actor.Need(access.Viewer, link.Project); err != nil {
		return nil, err
	}
	return s.env.Claimant(ctx, link)
}
