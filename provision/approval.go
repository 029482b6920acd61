package provision

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"drover/db"
	"drover/internal/access"
	"drover/internal/gcp"
	"drover/internal/job"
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

// Review draws the previews of a pending request anew, for whoever is to decide it. If they are no longer those that
// were asked for, the request lapses. One that is not pending has no previews.
func (s *Service) Review(ctx context.Context, actor access.Actor, id string) (*db.Approval, []*job.Preview, error) {
	a, order, err := s.approvalFor(ctx, actor, access.Operator, id)
	if err != nil || a.State != db.Pending {
		return a, nil, err
	}
	p, err := s.prepare(ctx, actor, order.Request)
	if _, refused := errors.AsType[*request.Refusal](err); refused || gcp.ClassOf(err) == gcp.NotFound {
		return s.letLapse(ctx, actor, id, err.Error())
	}
	if err != nil {
		return a, nil, err
	}
	items := itemsOf(p, order.Consent)
	if slices.EqualFunc(a.Items, items, readsTheSame) {
		a.Items = items
		err = s.store.Write(ctx, func(tx *db.Tx) error { return tx.SavePending(ctx, a) })
	}
	if !sameItems(a.Items, items) {
		return s.letLapse(ctx, actor, id, "The plan or the cloud has changed since the preview was drawn.")
	}
	if p.Children != nil {
		return a, p.Preview.Children, err
	}
	return a, []*job.Preview{p.Preview}, err
}

// Recheck is Review for a page that is open, and changes nothing: a request must not lapse because a tab was left open
// while the cloud moved for a moment. It is refused as stale while the request would not do what it says.
func (s *Service) Recheck(ctx context.Context, actor access.Actor, id string) (*db.Approval, []*job.Preview, error) {
	a, order, err := s.approvalFor(ctx, actor, access.Operator, id)
	if err != nil || a.State != db.Pending {
		return a, nil, err
	}
	p, err := s.prepare(ctx, actor, order.Request)
	if err != nil {
		return a, nil, err
	}
	if items := itemsOf(p, order.Consent); !sameItems(a.Items, items) && !slices.EqualFunc(a.Items, items, readsTheSame) {
		return a, nil, request.Refuse(request.Stale, "The plan or the cloud has changed since this was asked for. While that is so, approving starts nothing.")
	}
	if p.Children != nil {
		return a, p.Preview.Children, nil
	}
	return a, []*job.Preview{p.Preview}, nil
}

func (s *Service) letLapse(ctx context.Context, actor access.Actor, id, why string) (*db.Approval, []*job.Preview, error) {
	a, err := s.close(ctx, verdict{id: id, state: db.Lapsed, reason: why})
	if request.Refused(err, request.Conflict) { // it changed because somebody has just approved it
		a, err = s.Approval(ctx, actor, id)
	}
	return a, nil, err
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
	return s.letThrough(ctx, actor, verdict{id: id, state: db.Approved, by: actor.Name})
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
	return s.letThrough(ctx, actor, verdict{id: id, state: db.Bypassed, by: actor.Name, reason: reason})
}

// Reject closes a request with nothing done. For the person who made it, that is withdrawing it.
func (s *Service) Reject(ctx context.Context, actor access.Actor, id, reason string) (*db.Approval, error) {
	a, _, err := s.approvalFor(ctx, actor, access.Operator, id)
	if err != nil {
		return nil, err
	}
	v := verdict{id: id, state: db.Rejected, by: actor.Name, reason: strings.TrimSpace(reason)}
	if utf8.RuneCountInString(v.reason) > maxReason {
		return nil, request.Refuse(request.Invalid, "A reason has at most %d characters.", maxReason)
	}
	if actor.Person.Name == a.Person {
		v.state = db.Withdrawn
	}
	return s.close(ctx, v)
}

// letThrough submits a request under a verdict, in the name of whoever made it and with the roles of who decides.
func (s *Service) letThrough(ctx context.Context, actor access.Actor, v verdict) (*db.Approval, error) {
	if _, _, err := s.Review(ctx, actor, v.id); err != nil {
		return nil, err
	}
	a, order, err := s.approvalFor(ctx, actor, access.Operator, v.id)
	if err != nil {
		return nil, err
	}
	if a.State != db.Pending {
		return nil, decided(a)
	}
	if _, err := s.submit(ctx, access.Actor{Name: a.Actor, Roles: actor.Roles}, order, &v); err != nil {
		return nil, err
	}
	return s.Approval(ctx, actor, v.id)
}

func decided(a *db.Approval) error {
	if a.State == db.Lapsed {
		return request.Refuse(request.Conflict, "The request has lapsed, and nothing was done. %s", a.Reason)
	}
	return request.Refuse(request.Conflict, "%s has %s this request already.", a.Decider, a.State)
}

// verdict is the end of a request. by is empty if it lapses.
type verdict struct {
	id         string
	state      db.ApprovalState
	by, reason string
}

func (s *Service) close(ctx context.Context, v verdict) (a *db.Approval, err error) {
	err = s.store.Write(ctx, func(tx *db.Tx) error {
		a, err = v.record(ctx, tx)
		return err
	})
	return a, err
}

// record decides a request, which can happen only once.
func (v verdict) record(ctx context.Context, tx *db.Tx) (*db.Approval, error) {
	a, _, err := tx.Approval(ctx, v.id)
	if err != nil {
		return nil, err
	}
	if a.State != db.Pending {
		return nil, decided(a)
	}
	a.State, a.Decider, a.DecidedAt, a.Reason = v.state, v.by, time.Now(), v.reason
	for _, item := range a.Items {
		k, detail := item.Key, strings.TrimSpace(fmt.Sprintf("%s, asked for by %s. %s", item.Title, a.Actor, v.reason))
		err := tx.Audit(ctx, access.Entry{Actor: cmp.Or(v.by, a.Actor), Deed: access.Approving, Outcome: string(v.state), Key: k, Revision: item.Revision, Detail: detail})
		if err == nil && v.state == db.Bypassed {
			err = tx.Announce(ctx, db.TopicApproval, k.Project, fmt.Sprintf("%s bypassed approval in %s: %s", v.by, k.Project, detail), "/approvals/"+a.ID)
		}
		if err != nil {
			return nil, err
		}
	}
	return a, tx.SaveApproval(ctx, a)
}

// carryOut uses up an approval and starts its jobs in one transaction, if the proposal is exactly what was approved.
func (v verdict) carryOut(ctx context.Context, tx *jobTx, actor access.Actor, order request.Order, p *request.Proposal) (Result, error) {
	a, err := v.record(ctx, tx.Tx)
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
	word := fmt.Sprintf("Approved by %s.", v.by)
	if v.state == db.Bypassed {
		word = fmt.Sprintf("%s bypassed approval: %s", v.by, strings.Join(strings.FieldsFunc(v.reason, func(c rune) bool { return c <= ' ' }), " "))
	}
	for _, j := range tx.added {
		err = errors.Join(err, tx.AddEvent(ctx, j.ID, job.Info, word))
	}
	if apply, ok := order.Request.(request.Apply); ok && apply.Plan != nil { // the wizard's draft was kept in case the request failed
		err = errors.Join(err, tx.DeleteDraftsOf(ctx, apply.Plan))
	}
	for _, j := range result.Jobs {
		a.JobIDs = append(a.JobIDs, j.ID)
	}
	return result, errors.Join(err, tx.SaveApproval(ctx, a))
}
