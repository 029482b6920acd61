// Package approval ends requests for approval, for the use cases about changes and for those about people alike. Each
// ending is audited, and all but an approval are announced, in the transaction that stores it.
package approval

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"drover/db"
	"drover/internal/access"
	"drover/internal/plan"
	"drover/provision/request"
)

// Verdict is the end of a request. By is empty if it lapses.
type Verdict struct {
	ID         string
	State      db.ApprovalState
	By, Reason string
}

// Record decides a request, which can happen only once.
func (v Verdict) Record(ctx context.Context, tx *db.Tx) (*db.Approval, error) {
	a, _, err := tx.Approval(ctx, v.ID)
	if err != nil {
		return nil, err
	}
	if a.State != db.Pending {
		return nil, Decided(a)
	}
	a.State, a.Decider, a.DecidedAt, a.Reason = v.State, v.By, time.Now(), v.Reason
	for _, item := range a.Items {
		if err := v.publish(ctx, tx, a, item); err != nil {
			return nil, err
		}
	}
	return a, tx.SaveApproval(ctx, a)
}

// publish tells the audit log and the webhooks of every project that an item touches.
func (v Verdict) publish(ctx context.Context, tx *db.Tx, a *db.Approval, item db.ApprovalItem) error {
	asked := fmt.Sprintf("%s, asked for by %s.", item.Title, a.Actor)
	whole := strings.TrimSpace(asked + " " + v.Reason)
	projects, inEach := item.Touches(), whole
	if v.State == db.Lapsed && len(projects) > 1 { // the reason may name a group of another project
		inEach = asked
	}
	err := tx.AuditIn(ctx, projects, access.Entry{Actor: cmp.Or(v.By, access.Drover), Deed: access.Approving, Outcome: string(v.State),
		Key: item.Key, Revision: item.Revision, Detail: inEach})
	news := v.news()
	if err != nil || news == "" {
		return err
	}
	return tx.Announce(ctx, db.TopicApproval, projects, fmt.Sprintf("%s in %s: %s", news, plan.Each(projects), whole), news+": "+inEach, "/approvals/"+a.ID)
}

// news begins the verdict's message. An approval has none, since its job is announced.
func (v Verdict) news() string {
	switch v.State {
	case db.Bypassed:
		return v.By + " bypassed approval"
	case db.Rejected:
		return v.By + " rejected a request"
	case db.Withdrawn:
		return v.By + " withdrew a request"
	case db.Lapsed:
		return "A request has lapsed"
	default:
		return ""
	}
}

// Decided is the refusal of a verdict on a request that has one.
func Decided(a *db.Approval) error {
	if a.State == db.Lapsed {
		return request.Refuse(request.Conflict, "The request has lapsed, and nothing was done. %s", a.Reason)
	}
	return request.Refuse(request.Conflict, "%s has %s this request already.", a.Decider, a.State)
}

// Author returns whoever made a request, with the roles that they have now. If they could no longer make it, gone says why.
func Author(ctx context.Context, from db.Reads, a *db.Approval) (author access.Actor, gone string, err error) {
	author, err = from.Actor(ctx, a.Asker())
	if err != nil {
		return author, "", err
	}
	if a.Need(author, access.Operator) != nil {
		return author, a.Person + ", who answers for it, is no longer an operator there.", nil //nolint:nilerr // the denial is the answer
	}
	if a.Actor == a.Person {
		return author, "", nil
	}
	tokens, err := from.Tokens(ctx)
	if err != nil {
		return author, "", err
	}
	i := slices.IndexFunc(tokens, func(token db.Token) bool { return token.ActorName() == a.Actor && !token.CreatedAt.After(a.CreatedAt) })
	switch {
	case i < 0:
		return author, "The token that asked for it has been revoked.", nil
	case tokens[i].Expired():
		return author, "The token that asked for it has expired.", nil
	default:
		return tokens[i].Actor(author), "", nil
	}
}

// LapseOrphans closes the pending requests whose authors could no longer make them.
func LapseOrphans(ctx context.Context, tx *db.Tx) error {
	pending, err := tx.PendingApprovals(ctx, access.Scope{All: true})
	if err != nil {
		return err
	}
	for _, a := range pending {
		_, gone, err := Author(ctx, tx.Reads, &a)
		if gone != "" {
			_, err = Verdict{ID: a.ID, State: db.Lapsed, Reason: gone}.Record(ctx, tx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Follower is Author for whoever had a campaign follow its family.
func Follower(ctx context.Context, from db.Reads, c *db.Campaign) (author access.Actor, gone string, err error) {
	return Author(ctx, from, &db.Approval{Actor: c.Actor, Person: c.Person, NoDomain: c.NoDomain, CreatedAt: c.AppliedAt,
		Items: []db.ApprovalItem{{Key: c.Key(), Projects: c.Projects}}})
}
