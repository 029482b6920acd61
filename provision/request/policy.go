package request

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"drover/internal/access"
	"drover/internal/plan"
)

// forbidden finds what keeps this actor from applying a resolved plan in its project. A plan cannot ignore these rules.
func (e *Env) forbidden(ctx context.Context, actor access.Actor, resolved *plan.Plan, facts *plan.Facts) (plan.Findings, error) {
	policy, err := e.Store.Policy(ctx, resolved.Project)
	if err != nil {
		return nil, err
	}
	findings := append(forbiddenAccounts(policy, resolved, facts), forbiddenRoles(policy, resolved)...)
	for _, field := range plan.Diff(nil, resolved) {
		switch {
		case access.IsSecret(field.Field) && access.IsMask(field.New):
			findings = append(findings, plan.Finding{Rule: "server.hidden", Severity: plan.Error, Field: field.Field,
				Message: "This plan was copied by a viewer, from whom this value is hidden. Put the real value in, or download the plan as an operator."})
		case !access.IsSecret(field.Field):
			findings = append(findings, e.forbiddenLink(actor, resolved.Project, field)...)
		}
	}
	return findings, nil
}

// forbiddenLink keeps the server's credentials from reaching, for a plan, into a project that the actor may not look into.
// Disks, snapshots and templates hold more than a viewer may read.
func (e *Env) forbiddenLink(actor access.Actor, own string, field plan.Change) plan.Findings {
	_, rest, _ := strings.Cut(field.New, "projects/")
	project, path, _ := strings.Cut(rest, "/")
	role := access.Viewer
	for _, holder := range []string{"/disks/", "/snapshots/", "/instantSnapshots/", "/instanceTemplates/", "/machineImages/"} {
		if strings.Contains(path, holder) {
			role = access.Operator
		}
	}
	if project == own || !slices.Contains(e.Projects, project) || actor.Is(role, project) || strings.HasSuffix(field.Field, "description") {
		return nil
	}
	return plan.Findings{{Rule: "server.role", Severity: plan.Error, Field: field.Field,
		Message: fmt.Sprintf("This is in project %s. To use it, you need the %s role there.", project, role)}}
}

func forbiddenAccounts(policy access.Policy, resolved *plan.Plan, facts *plan.Facts) (findings plan.Findings) {
	if !policy.LimitAccounts {
		return nil
	}
	forbid := func(field, message string) {
		findings = append(findings, plan.Finding{Rule: "server.account", Severity: plan.Error, Field: field, Message: message})
	}
	attach := func(field, email string) {
		email = cmp.Or(email, access.DefaultAccount)
		if policy.Allows(email) {
			return
		}
		allowed := "no service account"
		if len(policy.Accounts) > 0 {
			allowed = "only " + plan.Either(policy.Accounts)
		}
		forbid(field, fmt.Sprintf("Plans in %s may attach %s, and this attaches %s. An admin can change the list.", resolved.Project, allowed, plan.Quote(email)))
	}
	properties := resolved.Properties(facts)
	switch {
	case resolved.NodePool != nil: // nodes always have an account
		attach("nodePool.config.serviceAccount", resolved.NodePool.GetConfig().GetServiceAccount())
	case resolved.Group.GetInstanceTemplate() != "" && properties == nil:
		forbid("group.instanceTemplate", "The template could not be read, so its service account cannot be compared with the project's list.")
	case resolved.Has("vm.sourceMachineImage") && len(properties.GetServiceAccounts()) == 0:
		forbid("vm.sourceMachineImage", "A machine image brings its own service account. State one from the project's list instead.")
	default:
		for i, account := range properties.GetServiceAccounts() {
			field := plan.Item("instance.serviceAccounts", i) + ".email"
			if resolved.Instance == nil {
				field = "group.instanceTemplate"
			}
			attach(field, account.GetEmail())
		}
	}
	return findings
}
