package provision

import (
	"context"
	"strings"
	"time"

	"drover/db"
	"drover/internal/access"
	"drover/internal/fleet"
	"drover/internal/health"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/request"
)

// Managed says whether something is Drover's, and how it compares with its plan.
type Managed struct {
	// Plan is nil unless a plan owns this very resource.
	Plan *db.Plan
	job.PlanStatus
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
	compared, err := s.env.CompareReading(ctx, managed.Plan.Key, resource)
	if err == nil {
		managed.PlanStatus = statusFor(actor, compared)
	}
	return managed, err
}

// Drift reads something managed afresh, and compares it with its plan.
func (s *Service) Drift(ctx context.Context, actor access.Actor, link plan.Link) (Managed, error) {
	if err := actor.Need(access.Viewer, link.Project); err != nil {
		return Managed{}, err
	}
	compared, err := s.env.CompareResource(ctx, link)
	if err != nil {
		return Managed{}, err
	}
	return Managed{Plan: compared.Plan(), PlanStatus: statusFor(actor, compared)}, nil
}

// PlanDrift is Drift by a plan's id. So it also answers for a plan that has nothing in the cloud, or a job under way.
func (s *Service) PlanDrift(ctx context.Context, actor access.Actor, planID string) (Managed, error) {
	stored, err := s.env.Plan(ctx, actor, access.Viewer, planID)
	if err != nil {
		return Managed{}, err
	}
	compared, err := s.env.ComparePlan(ctx, stored.Key, false)
	if err != nil {
		return Managed{}, err
	}
	return Managed{Plan: compared.Plan(), PlanStatus: statusFor(actor, compared)}, nil
}

// statusWait is how long a plan's state waits for Google. Plans must open while Google is away.
const statusWait = 3 * time.Second

// PlanStatus compares the cloud with a plan. With quick it makes do with what pages have read, which confirms less.
func (s *Service) PlanStatus(ctx context.Context, actor access.Actor, stored db.Plan, quick bool) (job.PlanStatus, error) {
	if err := actor.Need(access.Viewer, stored.Key.Project); err != nil {
		return job.PlanStatus{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, statusWait)
	defer cancel()
	compared, err := s.env.ComparePlan(ctx, stored.Key, quick)
	switch {
	case err == nil:
		return statusFor(actor, compared), nil
	case ctx.Err() != nil:
		return job.PlanStatus{State: job.Unconfirmed, Detail: "Google did not answer in time."}, nil
	default:
		return job.PlanStatus{State: job.Unconfirmed, Detail: plan.Capitalize(strings.TrimSuffix(err.Error(), ".")) + "."}, nil
	}
}

func statusFor(actor access.Actor, compared *request.Compared) job.PlanStatus {
	status := compared.Status()
	changes := compared.Secrets().HideChanges(compared.Drift.Changes())
	if !actor.SeesSecrets(compared.Plan().Key.Project) {
		changes = access.RedactChanges(changes)
	}
	for i, change := range changes {
		status.Drift[i].Change = change
	}
	return status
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
