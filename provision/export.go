package provision

import (
	"context"
	"errors"

	"drover/db"
	"drover/internal/access"
	"drover/internal/plan/terraform"
	"drover/provision/request"
	"drover/provision/steps"
)

// Export writes what a change would put in place as Terraform, with import blocks for what the plan owns. It is for
// operators, since a file with its secrets hidden would overwrite them when applied.
func (s *Service) Export(ctx context.Context, actor access.Actor, change request.Change) (*terraform.File, error) {
	resolved, findings, err := s.env.Resolve(ctx, actor, change)
	if err != nil {
		return nil, err
	}
	if findings.HasErrors() {
		return nil, &request.Refusal{Kind: request.Invalid, Message: "The plan has errors, and Google would refuse it from Terraform too.", Findings: findings}
	}
	var current steps.Input
	stored, err := s.store.PlanByKey(ctx, resolved.Key())
	if err == nil {
		current, err = s.env.Input(ctx, stored)
	}
	if err != nil && !errors.Is(err, db.ErrNotFound) {
		return nil, err
	}
	standing := Kinds[resolved.Kind].Standing(steps.Input{Plan: resolved, Ledger: current.Ledger})
	for _, line := range current.Ledger {
		standing.Exists = append(standing.Exists, line.Link)
	}
	if current.Plan != nil && stored.Applied > 0 {
		standing.Applied = current.Plan
	}
	return new(terraform.Export(resolved, standing)), nil
}
