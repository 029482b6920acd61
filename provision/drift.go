package provision

import (
	"context"
	"slices"

	"drover/db"
	"drover/internal/access"
	"drover/internal/fleet"
	"drover/internal/health"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/steps"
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

// Managed compares a resource with its plan, as far as the resource has been read.
func (s *Service) Managed(ctx context.Context, actor access.Actor, resource fleet.Resource) (managed Managed, err error) {
	link, _ := resource.Identify()
	if err := actor.Need(access.Viewer, link.Project); err != nil {
		return managed, err
	}
	k := Kinds.Of(link.Collection)
	if managed.Overrides, err = k.Overrides(ctx, s.env.Reader, resource); err != nil {
		return managed, err
	}
	if managed.Plan, err = s.env.Owner(ctx, resource); managed.Plan == nil {
		return managed, err
	}
	in, err := s.env.Input(ctx, managed.Plan)
	// A reading from before Drover's last change would show that change as drift.
	if err != nil || slices.ContainsFunc(in.Ledger, func(line job.Resource) bool { return line.UpdatedAt.After(resource.ReadAtOf(line.Link)) }) {
		return managed, err
	}
	drift, err := k.Drift(ctx, s.env.Reader, resource, in)
	managed.Drift = changesFor(actor, link.Project, drift)
	return managed, err
}

// Drift reads something managed afresh, and compares it with what Drover last applied.
func (s *Service) Drift(ctx context.Context, actor access.Actor, link plan.Link) (Managed, error) {
	if err := actor.Need(access.Viewer, link.Project); err != nil {
		return Managed{}, err
	}
	owner, drift, err := s.env.ReadDrift(ctx, link)
	return Managed{Plan: owner, Drift: changesFor(actor, link.Project, drift)}, err
}

func changesFor(actor access.Actor, project string, drift steps.Drift) []plan.Change {
	if !actor.SeesSecrets(project) {
		return access.RedactChanges(drift.Changes())
	}
	return drift.Changes()
}

// askCheckHook asks the check hook of the plan that owns a group, if there is one, for a person who looks at the group.
func (s *Service) askCheckHook(ctx context.Context, group *fleet.Group) (*health.Source, error) {
	owner, err := s.env.Owner(ctx, group)
	if owner == nil {
		return nil, err
	}
	in, err := s.env.Input(ctx, owner)
	if err != nil {
		return nil, err
	}
	return s.env.AskCheckHook(ctx, in.Plan.Rollout.CheckHook, group), nil
}
