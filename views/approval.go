package views

import (
	"net/url"
	"slices"

	"drover/db"
	"drover/internal/job"
)

// ApprovalURL returns the address of a request's page.
func ApprovalURL(id string) string { return "/approvals/" + url.PathEscape(id) }

// ApprovalView is a request's page.
type ApprovalView struct {
	*db.Approval
	// Previews go with the items. There are none for a viewer, once the request is decided, or with a Fault.
	Previews []*job.Preview
	Fault    *Problem
	// Refusal says why a verdict was not taken. Typed is the reason that came with it.
	Refusal, Typed string
	Bypassing      bool
}

func (v ApprovalView) stream() string {
	if v.State != db.Pending {
		return ""
	}
	return ApprovalURL(v.ID) + "/stream"
}

func (v ApprovalView) typed(bypass bool) string {
	if v.Bypassing != bypass {
		return ""
	}
	return v.Typed
}

var approvalLooks = map[db.ApprovalState]Condition{
	db.Pending:   {Paused, "Awaiting approval"},
	db.Approved:  {OK, "Approved"},
	db.Bypassed:  {Warn, "Approval bypassed"},
	db.Rejected:  {Bad, "Rejected"},
	db.Withdrawn: {Idle, "Withdrawn"},
	db.Lapsed:    {Idle, "Lapsed"},
}

func onlyPending(approvals []db.Approval, wanted bool) []db.Approval {
	return slices.DeleteFunc(slices.Clone(approvals), func(a db.Approval) bool { return (a.State == db.Pending) != wanted })
}
