package team

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"drover/db"
	"drover/internal/access"
	"drover/internal/collect"
	"drover/internal/plan"
	"drover/provision/request"
)

const maxAccounts, maxRoles = 200, 200

var accountForm = regexp.MustCompile(`^[a-z0-9*._-]{1,64}@[a-z0-9*.-]{1,190}$`)

// Policy returns a project's policy, which everyone who works under it may read.
func (t *Team) Policy(ctx context.Context, actor access.Actor, project string) (access.Policy, error) {
	if err := actor.Need(access.Viewer, project); err != nil {
		return access.Policy{}, err
	}
	if !slices.Contains(t.projects, project) {
		return access.Policy{}, request.Found(db.ErrNotFound, "project on this server")
	}
	return t.store.Policy(ctx, project)
}

// SetPolicy replaces a project's policy. It holds for the changes asked for from now on.
func (t *Team) SetPolicy(ctx context.Context, actor access.Actor, project string, policy access.Policy) (access.Policy, error) {
	return t.EditPolicy(ctx, actor, project, nil, policy)
}

// EditPolicy stores only how a policy differs from the one that its editor had seen, so that it undoes nothing that
// another admin has saved meanwhile. With none seen, it is SetPolicy.
func (t *Team) EditPolicy(ctx context.Context, actor access.Actor, project string, seen *access.Policy, policy access.Policy) (access.Policy, error) {
	if err := actor.Need(access.Admin, project); err != nil {
		return policy, err
	}
	if _, err := t.Policy(ctx, actor, project); err != nil {
		return policy, err
	}
	if len(policy.Accounts) > maxAccounts {
		return policy, invalid("accounts", "The list may hold at most %d accounts. A * stands for any text.", maxAccounts)
	}
	var accounts []string
	for _, typed := range policy.Accounts {
		account := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(typed)), "serviceaccount:")
		if account != access.DefaultAccount && !accountForm.MatchString(account) {
			return policy, invalid("accounts", "%s is not a service account. Give its email address, in which * stands for any text, or the word default.", plan.Quote(typed))
		}
		accounts = collect.AppendNew(accounts, account)
	}
	roles, err := tidyRoles(policy.Roles)
	if err != nil {
		return policy, err
	}
	policy.Accounts, policy.Roles = accounts, roles
	err = t.store.Write(ctx, func(tx *db.Tx) error {
		if seen != nil {
			current, err := tx.Policy(ctx, project)
			if err != nil {
				return err
			}
			policy = current.Edited(*seen, policy)
		}
		if err := tx.SetPolicy(ctx, project, policy); err != nil {
			return err
		}
		return tx.Audit(ctx, entry(actor, access.Governing, access.Done, project, describe(policy)))
	})
	return policy, err
}

// tidyRoles takes no patterns, since Google adds roles that a pattern would then let through.
func tidyRoles(typed []string) (roles []string, err error) {
	if len(typed) > maxRoles {
		return nil, invalid("roles", "The list may hold at most %d roles.", maxRoles)
	}
	for _, text := range typed {
		role := strings.TrimSpace(text)
		if !plan.IsRole(role) {
			return nil, invalid("roles", "%s is not a role. Give its full name, such as roles/logging.logWriter or projects/PROJECT/roles/NAME.", plan.Quote(text))
		}
		roles = collect.AppendNew(roles, role)
	}
	return roles, nil
}

func describe(policy access.Policy) string {
	if len(policy.Roles) == 0 {
		return describeLimits(policy) + " No role may be granted."
	}
	return describeLimits(policy) + " These roles may be granted: " + strings.Join(policy.Roles, ", ") + "."
}

func describeLimits(policy access.Policy) string {
	approval := "Changes need no approval. "
	if policy.Approval {
		approval = "Changes need approval. "
	}
	switch {
	case !policy.LimitAccounts:
		return approval + "Any service account may be attached."
	case len(policy.Accounts) == 0:
		return approval + "No service account may be attached."
	default:
		return approval + "These service accounts may be attached: " + strings.Join(policy.Accounts, ", ") + "."
	}
}
