package handlers

import (
	"errors"
	"net/http"
	"time"

	"drover/db"
	"drover/internal/access"
	"drover/provision/request"
	"drover/views"
)

func (p *Pages) listApprovals(w http.ResponseWriter, r *http.Request) error {
	approvals, err := p.service.Approvals(r.Context(), Actor(r))
	if err != nil {
		return err
	}
	return Render(w, r, http.StatusOK, views.ApprovalsPage(approvals))
}

func (p *Pages) showApproval(w http.ResponseWriter, r *http.Request) error {
	return p.renderApproval(w, r, views.ApprovalView{})
}

// renderApproval shows an operator the previews as they are now. A viewer sees the request's own summary, and so does
// everyone while Google cannot be asked.
func (p *Pages) renderApproval(w http.ResponseWriter, r *http.Request, view views.ApprovalView) (err error) {
	ctx, actor, status := r.Context(), Actor(r), FormStatus(view.Refusal != "")
	if view.Approval, err = p.service.Approval(ctx, actor, r.PathValue("id")); err != nil {
		return err
	}
	if view.State != db.Pending || view.Need(actor, access.Operator) != nil {
		return Render(w, r, status, views.ApprovalPage(view))
	}
	reading, review := &views.Reading{Address: views.ApprovalURL(view.ID)}, p.service.Review
	if IsReread(r) {
		review = p.service.Recheck
	}
	r = WithReading(r, reading)
	err = Promptly(r, func(r *http.Request) error {
		reviewed, previews, err := review(r.Context(), actor, view.ID)
		if err == nil {
			view.Approval, view.Previews = reviewed, previews
		}
		return err
	})
	reading.Failed = MayPass(err)
	if reading.Failed && IsReread(r) {
		return err
	}
	if err != nil {
		view.Fault = &Report(r, err).Problem
	}
	return Render(w, r, status, views.ApprovalPage(view))
}

func (p *Pages) streamApproval(w http.ResponseWriter, r *http.Request) error {
	return Serve(w, r, Feed{Every: 2 * time.Second, Send: func(s *Stream) (bool, error) {
		approval, err := p.service.Approval(r.Context(), Actor(r), r.PathValue("id"))
		if err != nil {
			return false, err
		}
		return approval.State != db.Pending, s.Snapshot(views.ApprovalStatus(approval))
	}})
}

func (p *Pages) approve(w http.ResponseWriter, r *http.Request) error {
	approval, err := p.service.Approve(r.Context(), Actor(r), r.PathValue("id"))
	return p.decided(w, r, approval, err, views.ApprovalView{})
}

func (p *Pages) bypass(w http.ResponseWriter, r *http.Request) error {
	reason := r.PostFormValue("why")
	approval, err := p.service.Bypass(r.Context(), Actor(r), r.PathValue("id"), reason)
	return p.decided(w, r, approval, err, views.ApprovalView{Bypassing: true, Typed: reason})
}

func (p *Pages) reject(w http.ResponseWriter, r *http.Request) error {
	reason := r.PostFormValue("reason")
	approval, err := p.service.Reject(r.Context(), Actor(r), r.PathValue("id"), reason)
	return p.decided(w, r, approval, err, views.ApprovalView{Typed: reason})
}

// decided leads to the job that a verdict started, or draws the request again with the reason why it was refused.
func (p *Pages) decided(w http.ResponseWriter, r *http.Request, approval *db.Approval, err error, view views.ApprovalView) error {
	refusal, refused := errors.AsType[*request.Refusal](err)
	switch {
	case refused:
		view.Refusal = refusal.Message
		return p.renderApproval(w, r, view)
	case err != nil:
		return err
	case len(approval.JobIDs) > 0:
		return Redirect(w, r, views.JobURL(approval.JobIDs[0]))
	default:
		return Redirect(w, r, views.ApprovalURL(approval.ID))
	}
}
