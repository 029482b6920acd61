package access

import (
	"path"
	"slices"
	"strings"
)

// DefaultAccount stands for Compute Engine's default service account, as it does in a plan.
const DefaultAccount = "default"

// Policy is what an admin requires of the changes in a project. The zero Policy requires nothing, and lets no
// plan grant a role. It is stored as JSON.
type Policy struct {
	// Approval makes a change wait for a second person.
	Approval bool `json:"approval,omitempty"`
	// LimitAccounts lets a plan attach only the service accounts in Accounts, where * stands for any text.
	LimitAccounts bool     `json:"limitAccounts,omitempty"`
	Accounts      []string `json:"accounts,omitempty"`
	// Roles are the only ones that a plan may grant to an account that it creates.
	Roles []string `json:"roles,omitempty"`
}

// Allows reports whether a plan may attach a service account.
func (p Policy) Allows(email string) bool {
	return !p.LimitAccounts || slices.ContainsFunc(p.Accounts, func(pattern string) bool {
		matches, _ := path.Match(pattern, strings.ToLower(email)) // patterns are checked when they are set
		return matches
	})
}

// Edited returns the policy with the changes that somebody has made to an earlier one, which they had seen. Whatever they
// left alone stays as it is now.
func (p Policy) Edited(seen, edited Policy) Policy {
	if edited.Approval != seen.Approval {
		p.Approval = edited.Approval
	}
	if edited.LimitAccounts != seen.LimitAccounts {
		p.LimitAccounts = edited.LimitAccounts
	}
	p.Accounts, p.Roles = editedList(p.Accounts, seen.Accounts, edited.Accounts), editedList(p.Roles, seen.Roles, edited.Roles)
	return p
}

func editedList(current, seen, edited []string) []string {
	list := slices.DeleteFunc(slices.Clone(current), func(item string) bool { return slices.Contains(seen, item) && !slices.Contains(edited, item) })
	for _, item := range edited {
		if !slices.Contains(seen, item) && !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
