package request

import (
	"context"
	"fmt"
	"slices"

	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/steps"
)

// The roles of a plan's account are in the project's policy, whatever the plan's kind. That is read only for a plan that has some.

func forbiddenRoles(policy access.Policy, resolved *plan.Plan) (findings plan.Findings) {
	allowed := "no role"
	if len(policy.Roles) > 0 {
		allowed = "only " + plan.Either(policy.Roles)
	}
	for i, role := range resolved.AccountRoles() {
		if !slices.Contains(policy.Roles, role) {
			findings = append(findings, plan.Finding{Rule: "server.account-role", Severity: plan.Error, Field: plan.Item(steps.RolesField, i),
				Message: fmt.Sprintf("Plans in %s may grant %s, and this grants %s. An admin can change the list, under Policies.", resolved.Project, allowed, plan.Quote(role))})
		}
	}
	return findings
}

// noteRoles adds the roles that have drifted to a preview, and says before the job if it would fail on the policy.
func (e *Env) noteRoles(ctx context.Context, in steps.Input, preview *job.Preview) {
	if !in.HasRoles() {
		return
	}
	policy, err := e.Cloud.ProjectPolicy(ctx, in.Plan.Project)
	if err != nil {
		preview.Findings = append(preview.Findings, steps.Warning("apply.roles-not-checked", steps.RolesField,
			"Not checked: which roles the account has. Drover must be able to read the project's IAM policy to grant or revoke one. %v", err))
		return
	}
	if !steps.Inserts(preview.Steps, in.Account()) {
		preview.Drift = append(preview.Drift, in.RolesLost(policy)...)
	}
}
