package request

import (
	"context"
	"slices"

	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/kind"
	"drover/provision/steps"
)

// A kind compares its own settings. What a plan of any kind can lack is looked for here. Whatever of that cannot be read
// leaves the plan unconfirmed.

// compareReading asks Google nothing, and so cannot confirm what compareAfresh would have to ask about.
func (e *Env) compareReading(ctx context.Context, c *Compared, resource fleet.Resource) (err error) {
	c.Comparison, err = e.Kinds[c.plan.Key.Kind].Compare(ctx, e.Reader, resource, c.in)
	c.Partial = c.Partial || c.in.HasRoles() || len(steps.NewBuilder(c.in).WantedSupport()) > 0 || steps.Departs(c.ledger, c.in.Ledger)
	return err
}

// compareAfresh reads all that can differ.
func (e *Env) compareAfresh(ctx context.Context, c *Compared, link plan.Link) (err error) {
	if c.Comparison, err = e.Kinds[c.plan.Key.Kind].CompareAfresh(ctx, e.Reader, link, c.in); err != nil {
		return err
	}
	for _, compare := range []func(context.Context, *Compared) error{e.compareRoles, e.findMissing, e.findHalfApplied} {
		c.Partial = compare(ctx, c) != nil || c.Partial
	}
	return nil
}

func (e *Env) compareRoles(ctx context.Context, c *Compared) error {
	if !c.in.HasRoles() {
		return nil
	}
	policy, err := e.Cloud.ProjectPolicy(ctx, c.in.Plan.Project)
	if err == nil {
		c.Drift = append(c.Drift, c.in.RolesDrift(policy)...)
	}
	return err
}

func (e *Env) findMissing(ctx context.Context, c *Compared) error {
	wanted := steps.NewBuilder(c.in).WantedSupport()
	found, err := kind.ReadAll(ctx, wanted, e.Cloud.Identify)
	if err == nil {
		c.missing = slices.DeleteFunc(wanted, steps.Input{Ledger: c.ledger, Found: found}.Owns)
	}
	return err
}

// findHalfApplied is for the settings that no kind compares, since only Drover's own jobs change them: those that take a
// new VM, and those that a pool's plan leaves to GKE. The ledger shows them, and applying the revision would undo them.
func (e *Env) findHalfApplied(ctx context.Context, c *Compared) error {
	if len(c.Drift)+len(c.missing) > 0 || c.Behind != "" || c.Gone || !steps.Departs(c.ledger, c.in.Ledger) {
		return nil
	}
	preview, err := e.Kinds[c.plan.Key.Kind].Apply(ctx, e.Reader, steps.Input{Plan: c.in.Plan, Previous: c.in.Plan, Ledger: c.ledger})
	if err != nil {
		return err
	}
	changes := func(step job.Step) bool {
		return step.Await == nil && (step.Call == nil || step.Call.Verb != job.Record)
	}
	c.halfApplied = preview.Findings.HasErrors() || slices.ContainsFunc(preview.Steps, changes)
	return nil
}
