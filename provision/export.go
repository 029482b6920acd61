package provision

import (
	"cmp"
	"context"

	"drover/internal/access"
	"drover/internal/plan/terraform"
	"drover/provision/decide"
)

// Export writes what a change would put in place as Terraform, with import blocks for what the plan owns. It is for
// operators, since a file with its secrets hidden would overwrite them when applied.
func (s *Service) Export(ctx context.Context, actor access.Actor, change Change) (*terraform.File, error) {
	c, err := s.exported(ctx, actor, change)
	if err != nil {
		return nil, err
	}
	ledger, err := s.store.Ledger(ctx, c.mark.planID)
	if err != nil {
		return nil, err
	}
	standing := decide.Input{Plan: c.revision.Resolved, Ledger: ledger}.Standing()
	if c.applied != nil {
		standing.Applied = c.applied.Resolved
	}
	return new(terraform.Export(c.revision.Resolved, standing)), nil
}

// exported finds the revision to export. A stored one needs no word from Google, and is exported even if a rule has
// come to refuse it.
func (s *Service) exported(ctx context.Context, actor access.Actor, change Change) (*candidate, error) {
	if change.Plan == nil && !change.UpdateImage && change.Template.IsZero() {
		h, err := s.historyFor(ctx, actor, change.PlanID)
		if err != nil {
			return nil, err
		}
		revision, err := s.store.Revision(ctx, h.plan.ID, cmp.Or(change.Revision, h.plan.Revision))
		return &candidate{history: h, revision: revision}, found(err, "revision")
	}
	c, err := s.candidateFor(ctx, actor, change)
	if err != nil {
		return nil, err
	}
	if findings := s.check(c.revision.Stated, c.facts); findings.HasErrors() {
		return nil, &Refusal{Kind: Invalid, Message: "The plan has errors, and Google would refuse it from Terraform too.", Findings: findings}
	}
	return c, nil
}
