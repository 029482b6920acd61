package access

import (
	"path"
	"slices"
	"strings"
)

// DefaultAccount stands for Compute Engine's default service account, as it does in a plan.
const DefaultAccount = "default"

// Policy is what an admin requires of the changes in a project. The zero Policy requires nothing. It is stored as JSON.
type Policy struct {
	// Approval makes a change wait for a second person.
	Approval bool `json:"approval,omitempty"`
	// LimitAccounts lets a plan attach only the service accounts in Accounts, where * stands for any text.
	LimitAccounts bool     `json:"limitAccounts,omitempty"`
	Accounts      []string `json:"accounts,omitempty"`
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
	p.Accounts = slices.DeleteFunc(slices.Clone(p.Accounts), func(account string) bool {
		return slices.Contains(seen.Accounts, account) && !slices.Contains(edited.Accounts, account)
	})
	for _, account := range edited.Accounts {
		if !slices.Contains(seen.Accounts, account) && !slices.Contains(p.Accounts, account) {
			p.Accounts = append(p.Accounts, account)
		}
	}
	return p
}
