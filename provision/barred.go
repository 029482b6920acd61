package provision

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"drover/internal/access"
	"drover/internal/plan"
)

// barred finds what keeps this actor from applying a resolved plan in its project. A plan cannot ignore these rules.
func (s *Service) barred(ctx context.Context, actor access.Actor, resolved *plan.Plan, facts *plan.Facts) (plan.Findings, error) {
	policy, err := s.store.Policy(ctx, resolved.Project)
	if err != nil {
		return nil, err
	}
	findings := barredAccounts(policy, resolved, facts)
	for _, field := range plan.Diff(nil, resolved) {
		switch {
		case access.IsSecret(field.Field) && access.IsMask(field.New):
			findings = append(findings, plan.Finding{Rule: "server.hidden", Severity: plan.Error, Field: field.Field,
				Message: "This plan was copied by a viewer, from whom this value is hidden. Put the real value in, or download the plan as an operator."})
		case !access.IsSecret(field.Field):
			findings = append(findings, s.barredLink(actor, resolved.Project, field)...)
		}
	}
	return findings, nil
}

// barredLink keeps the server's credentials from reaching, for a plan, into a project that the actor may not look into.
// Disks, snapshots and templates hold more than a viewer may read.
func (s *Service) barredLink(actor access.Actor, own string, field plan.Change) plan.Findings {
	_, rest, _ := strings.Cut(field.New, "projects/")
	project, path, _ := strings.Cut(rest, "/")
	role := access.Viewer
	for _, holder := range []string{"/disks/", "/snapshots/", "/instantSnapshots/", "/instanceTemplates/", "/machineImages/"} {
		if strings.Contains(path, holder) {
			role = access.Operator
		}
	}
	if project == own || !slices.Contains(s.projects, project) || actor.Is(role, project) || strings.HasSuffix(field.Field, "description") {
		return nil
	}
	return plan.Findings{{Rule: "server.role", Severity: plan.Error, Field: field.Field,
		Message: fmt.Sprintf("This is in project %s. To use it, you need the %s role there.", project, role)}}
}

func barredAccounts(policy access.Policy, resolved *plan.Plan, facts *plan.Facts) (findings plan.Findings) {
	if !policy.LimitAccounts {
		return nil
	}
	bar := func(field, message string) {
		findings = append(findings, plan.Finding{Rule: "server.account", Severity: plan.Error, Field: field, Message: message})
	}
	attach := func(field, email string) {
		if email = cmp.Or(email, access.DefaultAccount); policy.Allows(email) {
			return
		}
		allowed := "no service account"
		if len(policy.Accounts) > 0 {
			allowed = "only " + plan.Either(policy.Accounts)
		}
		bar(field, fmt.Sprintf("Plans in %s may attach %s, and this attaches %s. An admin can change the list.", resolved.Project, allowed, plan.Quote(email)))
	}
	switch properties := resolved.Properties(facts); {
	case resolved.Kind == plan.KindNodePool: // nodes always have an account
		attach("nodePool.config.serviceAccount", resolved.NodePool.GetConfig().GetServiceAccount())
	case resolved.Group.GetInstanceTemplate() != "" && properties == nil:
		bar("group.instanceTemplate", "The template could not be read, so its service account cannot be compared with the project's list.")
	case resolved.Has("vm.sourceMachineImage") && len(properties.GetServiceAccounts()) == 0:
		bar("vm.sourceMachineImage", "A machine image brings its own service account. State one from the project's list instead.")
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
