package vm

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/collect"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/steps"
)

// grant is one member in one role.
type grant struct{ role, member string }

func grantsOf(roles map[string][]string) (grants []grant) {
	for _, role := range slices.Sorted(maps.Keys(roles)) {
		for _, member := range collect.SortedSet(roles[role]) {
			grants = append(grants, grant{role, member})
		}
	}
	return grants
}

// RolesOf returns a policy's members by role. Bindings with a condition are left out: a plan cannot state them, and
// Drover leaves them as they are.
func RolesOf(policy *computepb.Policy) map[string][]string {
	roles := map[string][]string{}
	for _, binding := range policy.GetBindings() {
		if binding.GetCondition() == nil {
			roles[binding.GetRole()] = append(roles[binding.GetRole()], binding.GetMembers()...)
		}
	}
	return roles
}

func policyRequest(grants []grant) *computepb.ZoneSetPolicyRequest {
	policy := &computepb.Policy{Version: new(gcp.PolicyVersion)}
	for _, g := range grants {
		at := slices.IndexFunc(policy.Bindings, func(binding *computepb.Binding) bool { return binding.GetRole() == g.role })
		if at < 0 {
			at, policy.Bindings = len(policy.Bindings), append(policy.Bindings, &computepb.Binding{Role: &g.role})
		}
		policy.Bindings[at].Members = append(policy.Bindings[at].Members, g.member)
	}
	return &computepb.ZoneSetPolicyRequest{Policy: policy}
}

// bindIAM grants what the plan adds and revokes what it drops. Members that others have added stay.
func (b *builder) bindIAM(held vmNotes) {
	was, is := grantsOf(held.IAM), grantsOf(b.Plan.IAM)
	var reasons []string
	for _, g := range collect.Minus(is, was) {
		reasons = append(reasons, "Grants "+g.role+" to "+g.member+".")
	}
	for _, g := range collect.Minus(was, is) {
		reasons = append(reasons, "Revokes "+g.role+" from "+g.member+".")
	}
	if len(reasons) == 0 {
		return
	}
	link, next := b.Plan.Key().VM(), held
	next.IAM = b.Plan.IAM
	b.Add(job.Step{Title: "Set the IAM bindings of " + link.Label(), Reason: strings.Join(reasons, " "), Call: &job.Call{
		Verb: job.SetIAMPolicy, Target: link, Was: plan.Canonical(policyRequest(was)), Body: plan.Canonical(policyRequest(is)),
		Records: held.recordsTo(next), NewAccount: b.NewAccount,
	}}, b.Ends()...)
}

// spelling finds a grant among the cloud's. IAM changes the case of addresses.
func (g grant) spelling(live []grant) grant {
	other, _ := collect.Find(live, func(other grant) bool { return other.role == g.role && strings.EqualFold(other.member, g.member) })
	return cmp.Or(other, g)
}

func fitPolicy(call *job.Call, policy *computepb.Policy) bool {
	live := grantsOf(RolesOf(policy))
	spelt := func(request *computepb.ZoneSetPolicyRequest) []grant {
		return collect.Map(grantsOf(RolesOf(request.GetPolicy())), func(g grant) grant { return g.spelling(live) })
	}
	was, is := steps.Sides[computepb.ZoneSetPolicyRequest](call)
	merged := steps.MergeSet(live, spelt(was), spelt(is))
	request := policyRequest(merged)
	request.Policy.Etag, request.Policy.AuditConfigs = policy.Etag, policy.GetAuditConfigs()
	for _, binding := range policy.GetBindings() {
		if binding.GetCondition() != nil {
			request.Policy.Bindings = append(request.Policy.Bindings, binding)
		}
	}
	call.Body = plan.Canonical(request)
	return !slices.Equal(merged, live)
}
