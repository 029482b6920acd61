package steps

import (
	"encoding/json"
	"slices"
	"strings"

	"drover/internal/job"
	"drover/internal/plan"
)

// policyRequest is the body of a project's setIamPolicy. Its audit configuration is left out, and Google then keeps it.
type policyRequest struct {
	Policy projectPolicy `json:"policy"`
}

type projectPolicy struct {
	Version  int       `json:"version,omitempty"`
	Etag     string    `json:"etag,omitempty"`
	Bindings []binding `json:"bindings"`
}

type binding struct {
	Role      string          `json:"role"`
	Members   []string        `json:"members"`
	Condition json.RawMessage `json:"condition,omitempty"`
}

func policyIn(text json.RawMessage) (policy projectPolicy) {
	_ = json.Unmarshal(text, &policy) // it has been read as a policy already
	return policy
}

// plain reports whether the binding gives a role with no condition. Drover touches no other.
func (b binding) plain(role string) bool {
	return b.Role == role && (b.Condition == nil || string(b.Condition) == "null")
}

func memberOf(account plan.Link) string { return "serviceAccount:" + account.Name }

// isAccount returns the test for an account among members, whose case IAM may change.
func isAccount(account plan.Link) func(member string) bool {
	return func(member string) bool { return strings.EqualFold(member, memberOf(account)) }
}

func (p projectPolicy) grants(role string, account plan.Link) bool {
	return slices.ContainsFunc(p.Bindings, func(b binding) bool { return b.plain(role) && slices.ContainsFunc(b.Members, isAccount(account)) })
}

func (p *projectPolicy) grant(role string, account plan.Link) {
	i := slices.IndexFunc(p.Bindings, func(b binding) bool { return b.plain(role) })
	if i < 0 {
		i, p.Bindings = len(p.Bindings), append(p.Bindings, binding{Role: role})
	}
	p.Bindings[i].Members = append(p.Bindings[i].Members, memberOf(account))
}

func (p *projectPolicy) revoke(role string, account plan.Link) {
	for i, b := range p.Bindings {
		if b.plain(role) {
			p.Bindings[i].Members = slices.DeleteFunc(b.Members, isAccount(account))
		}
	}
	p.Bindings = slices.DeleteFunc(p.Bindings, func(b binding) bool { return b.plain(role) && len(b.Members) == 0 })
}

// heldIn returns those of some roles that a policy gives an account.
func heldIn(policy json.RawMessage, account plan.Link, roles []string) []string {
	live := policyIn(policy)
	return slices.DeleteFunc(slices.Clone(roles), func(role string) bool { return !live.grants(role, account) })
}

// rolesEdit is a call's body until it is sent. Previews show it, so it is not in the form of a policy: sent as one, it
// would take every other member's roles away.
type rolesEdit struct {
	Member string   `json:"member"`
	Grant  []string `json:"grant,omitempty"`
	Revoke []string `json:"revoke,omitempty"`
}

func editOf(call *job.Call) (edit rolesEdit) {
	_ = json.Unmarshal(call.Body, &edit) // rolesCall wrote it
	return edit
}

// FitRoles turns a call about an account's roles into the whole policy that Google wants, under the etag and version that
// were read. It reports whether that differs from the project's.
func FitRoles(call *job.Call, policy json.RawMessage) (needed bool) {
	live, edit := policyIn(policy), editOf(call)
	for _, role := range edit.Revoke {
		if live.grants(role, call.Target) {
			live.revoke(role, call.Target)
			needed = true
		}
	}
	for _, role := range edit.Grant {
		if !live.grants(role, call.Target) {
			live.grant(role, call.Target)
			needed = true
		}
	}
	call.Body = Marshal(policyRequest{live})
	return needed
}
