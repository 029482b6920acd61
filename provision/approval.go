package provision

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"drover/db"
	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/approval"
	"drover/provision/request"
)

const (
	decidedShown = 50
	maxReason    = 500
)

// Approvals lists the requests that wait, and then the latest of those that were decided, each newest first.
func (s *Service) Approvals(ctx context.Context, actor access.Actor) ([]db.Approval, error) {
	pending, err := s.PendingApprovals(ctx, actor)
	if err != nil {
		return nil, err
	}
	decided, err := s.store.DecidedApprovals(ctx, actor.Roles.Scope(access.Viewer), decidedShown)
	return append(pending, decided...), err
}

// PendingApprovals lists the requests that wait, newest first.
func (s *Service) PendingApprovals(ctx context.Context, actor access.Actor) ([]db.Approval, error) {
	return s.store.PendingApprovals(ctx, actor.Roles.Scope(access.Viewer))
}

// PendingFor lists the requests that wait to change what a key names, newest first.
func (s *Service) PendingFor(ctx context.Context, actor access.Actor, key plan.Key) ([]db.Approval, error) {
	pending, err := s.PendingApprovals(ctx, actor)
	return slices.DeleteFunc(pending, func(a db.Approval) bool { return !a.Concerns(key) }), err
}

// Guarded lists the actor's projects in which changes wait for a second person.
func (s *Service) Guarded(ctx context.Context, actor access.Actor) (guarded []string, err error) {
	for _, project := range s.Projects(ctx, actor) {
		if policy, err := s.store.Policy(ctx, project); err != nil {
			return nil, err
		} else if policy.Approval {
			guarded = append(guarded, project)
		}
	}
	return guarded, nil
}

// Approval reads a request as it is stored.
func (s *Service) Approval(ctx context.Context, actor access.Actor, id string) (*db.Approval, error) {
	a, _, err := s.approvalFor(ctx, actor, access.Viewer, id)
	return a, err
}

// approvalFor also returns the order of a request that is pending.
func (s *Service) approvalFor(ctx context.Context, actor access.Actor, role access.Role, id string) (a *db.Approval, order request.Order, err error) {
	a, stored, err := s.store.Approval(ctx, id)
	if err != nil {
		return nil, order, request.Found(err, "request")
	}
	if err := a.Need(actor, role); err != nil {
		return nil, order, err
	}
	if a.State == db.Pending {
		if err := json.Unmarshal(stored, &order); err != nil {
			return nil, order, fmt.Errorf("reading request %s: %w", id, err)
		}
	}
	return a, order, nil
}

// Approve starts the jobs of a request that somebody else has made, if its previews still hold.
func (s *Service) Approve(ctx context.Context, actor access.Actor, id string) (*db.Approval, error) {
	a, _, err := s.approvalFor(ctx, actor, access.Operator, id)
	switch {
	case err != nil:
		return nil, err
	case actor.IsToken():
		return nil, access.Deny("Only a person can approve a change, not a token.")
	case actor.Person.Name == a.Person:
		return nil, access.Deny("You asked for this yourself, or a token of yours did. It needs a second person.")
	}
	return s.letThrough(ctx, actor, approval.Verdict{ID: id, State: db.Approved, By: actor.Name})
}

// Bypass is an admin's Approve, of their own request too. It needs a reason, which is audited and announced.
func (s *Service) Bypass(ctx context.Context, actor access.Actor, id, reason string) (*db.Approval, error) {
	if _, _, err := s.approvalFor(ctx, actor, access.Admin, id); err != nil {
		return nil, err
	}
	reason = strings.TrimSpace(reason)
	if reason == "" || utf8.RuneCountInString(reason) > maxReason {
		return nil, request.Refuse(request.Invalid, "Say why this cannot wait for a second person, in at most %d characters.", maxReason)
	}
	return s.letThrough(ctx, actor, approval.Verdict{ID: id, State: db.Bypassed, By: actor.Name, Reason: reason})
}

// Reject closes a request with nothing done. For the person who made it, that is withdrawing it.
func (s *Service) Reject(ctx context.Context, actor access.Actor, id, reason string) (*db.Approval, error) {
	a, order, err := s.approvalFor(ctx, actor, access.Operator, id)
	if err != nil {
		return nil, err
	}
	v := approval.Verdict{ID: id, State: db.Rejected, By: actor.Name, Reason: strings.TrimSpace(reason)}
	if utf8.RuneCountInString(v.Reason) > maxReason {
		return nil, request.Refuse(request.Invalid, "A reason has at most %d characters.", maxReason)
	}
	if actor.Person.Name == a.Person {
		v.State = db.Withdrawn
	}
	err = s.store.Write(ctx, func(tx *db.Tx) (err error) {
		if a, err = v.Record(ctx, tx); err != nil {
			return err
		}
		return noteRejected(ctx, tx, order.Request)
	})
	return a, err
}

// letThrough submits a request under a verdict, as whoever made it.
func (s *Service) letThrough(ctx context.Context, actor access.Actor, v approval.Verdict) (*db.Approval, error) {
	if _, _, err := s.Review(ctx, actor, v.ID); err != nil {
		return nil, err
	}
	a, order, err := s.approvalFor(ctx, actor, access.Operator, v.ID)
	if err != nil {
		return nil, err
	}
	if a.State != db.Pending {
		return nil, approval.Decided(a)
	}
	author, _, err := approval.Author(ctx, s.store.Reads, a) // had they lost the right, the request would have lapsed
	if err != nil {
		return nil, err
	}
	if _, err := s.submit(ctx, author, order, &v); err != nil {
		return nil, err
	}
	return s.Approval(ctx, actor, v.ID)
}

// carryOutApproved uses up an approval and starts its jobs in one transaction, if the proposal is exactly what was approved.
func (tx *jobTx) carryOutApproved(ctx context.Context, v approval.Verdict, actor access.Actor, order request.Order, p *request.Proposal) (Result, error) {
	a, err := v.Record(ctx, tx.Tx)
	if err != nil {
		return Result{}, err
	}
	if !sameItems(a.Items, itemsOf(p, order.Consent)) {
		return Result{}, request.Refuse(request.Stale, "The plan or the cloud has changed since that preview. Nothing was done.")
	}
	result, err := tx.carryOut(ctx, actor, order.Consent, p)
	if err != nil {
		return Result{}, err
	}
	word := fmt.Sprintf("Approved by %s.", v.By)
	if v.State == db.Bypassed {
		word = fmt.Sprintf("%s bypassed approval: %s", v.By, strings.Join(strings.FieldsFunc(v.Reason, func(c rune) bool { return c <= ' ' }), " "))
	}
	for _, j := range tx.added {
		err = errors.Join(err, tx.AddEvent(ctx, j.ID, job.Info, word))
	}
	if apply, ok := order.Request.(request.Apply); ok && apply.Plan != nil { // the wizard's draft was kept in case the request failed
		err = errors.Join(err, tx.SubmitDraftsOf(ctx, apply.Plan))
	}
	for _, j := range result.Jobs {
		a.JobIDs = append(a.JobIDs, j.ID)
	}
	return result, errors.Join(err, tx.SaveApproval(ctx, a))
}
