package provision

import (
	"context"
	"errors"

	"drover/db"
	"drover/internal/access"
	"drover/internal/plan"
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
	if current.Plan == nil || stored.Applied == 0 {
		return new(terraform.Export(resolved, standing)), nil
	}
	// Terraform would undo whatever the file has otherwise than the cloud.
	ctx, cancel := context.WithTimeout(ctx, 3*statusWait)
	defer cancel()
	compared, err := s.env.ComparePlan(ctx, stored.Key, false)
	drift := compared.Drift.Untouched(plan.Diff(current.Plan, resolved))
	standing.Applied, resolved = drift.Over(current.Plan), drift.Over(resolved)
	for _, one := range drift {
		switch {
		case one.NoSetting:
		case resolved.Get(one.Field) != current.Plan.Get(one.Field):
			standing.Drift = append(standing.Drift, terraform.Note{Where: one.Field, Message: "The file has the cloud's value, which differs from the plan's."})
		default:
			standing.Drift = append(standing.Drift, terraform.Note{Where: one.Field, Message: "The cloud differs from the plan, and applying the file would undo that."})
		}
	}
	if err != nil {
		standing.Drift = []terraform.Note{{Where: resolved.Name, Message: "The cloud could not be compared with the plan, so read terraform plan before you apply the file. " + err.Error()}}
	}
	return new(terraform.Export(resolved, standing)), nil
}
