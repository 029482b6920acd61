package api

import (
	"net/http"
	"time"

	"drover/db"
	"drover/handlers"
)

// Approval is a change that has been put to a second person.
type Approval struct {
	ID        string         `json:"id"`
	State     string         `json:"state"`
	Actor     string         `json:"actor"`
	CreatedAt time.Time      `json:"createdAt"`
	Items     []ApprovalItem `json:"items"`
	Decider   string         `json:"decider,omitempty"`
	DecidedAt time.Time      `json:"decidedAt,omitzero"`
	Reason    string         `json:"reason,omitempty"`
	// JobIDs are the jobs that approving it started, in order.
	JobIDs []string `json:"jobIds"`
}

// ApprovalItem is one of the previews that a request is bound to.
type ApprovalItem struct {
	Key
	Title    string   `json:"title"`
	Revision int      `json:"revision,omitempty"`
	Fields   []string `json:"fields"`
	Steps    []string `json:"steps"`
}

// Verdict is the body of a bypass or a rejection.
type Verdict struct {
	Reason string `json:"reason"`
}

func approvalOf(a db.Approval) Approval {
	return Approval{
		ID: a.ID, State: string(a.State), Actor: a.Actor, CreatedAt: a.CreatedAt.UTC(), Decider: a.Decider, DecidedAt: a.DecidedAt.UTC(),
		Reason: a.Reason, JobIDs: texts(a.JobIDs),
		Items: each(a.Items, func(i db.ApprovalItem) ApprovalItem {
			return ApprovalItem{Key: KeyOf(i.Key), Title: i.Title, Revision: i.Revision, Fields: texts(i.Fields), Steps: texts(i.Steps)}
		}),
	}
}

func oneApproval(a *db.Approval, err error) (Approval, error) {
	if err != nil {
		return Approval{}, err
	}
	return approvalOf(*a), nil
}

func (a *API) getApproval(r *http.Request) (Approval, error) {
	return oneApproval(a.service.Approval(r.Context(), handlers.Actor(r), r.PathValue("id")))
}

func (a *API) reviewApproval(r *http.Request) ([]Preview, error) {
	_, previews, err := a.service.Review(r.Context(), handlers.Actor(r), r.PathValue("id"))
	return each(previews, previewOf), err
}

func (a *API) approve(r *http.Request) (Approval, error) {
	return oneApproval(a.service.Approve(r.Context(), handlers.Actor(r), r.PathValue("id")))
}

func (a *API) bypass(r *http.Request, verdict Verdict) (Approval, error) {
	return oneApproval(a.service.Bypass(r.Context(), handlers.Actor(r), r.PathValue("id"), verdict.Reason))
}

func (a *API) reject(r *http.Request, verdict Verdict) (Approval, error) {
	return oneApproval(a.service.Reject(r.Context(), handlers.Actor(r), r.PathValue("id"), verdict.Reason))
}
