package provision

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"drover/db"
	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/plan"
)

// call is the call of a use case, kept so that an approver's click can make it again. One of the fields after
// Consents is set, and there is a consent for each preview.
type call struct {
	Consents []Consent

	Changes    []Change        `json:",omitempty"`
	Destroy    string          `json:",omitempty"`
	Action     *targetedAction `json:",omitempty"`
	Adoption   *Adoption       `json:",omitempty"`
	Settlement *Settlement     `json:",omitempty"`
}

type targetedAction struct {
	Target plan.Link
	Action Action
}

// items describes the order without its secrets.
func (o order) items() []db.ApprovalItem {
	items := make([]db.ApprovalItem, len(o.previews))
	for i, preview := range o.previews {
		item := db.ApprovalItem{Key: preview.Key, Title: preview.Title, Revision: preview.Revision, Token: preview.Token,
			Unproven: o.call.Consents[i].Unproven && preview.Impact != nil && len(preview.Impact.Gates) == 0}
		for _, change := range preview.Changes {
			item.Fields = append(item.Fields, change.Field)
		}
		for _, step := range preview.Steps {
			item.Steps = append(item.Steps, step.Title)
		}
		items[i] = item
	}
	return items
}

func sameItems(a, b []db.ApprovalItem) bool {
	return slices.EqualFunc(a, b, func(a, b db.ApprovalItem) bool {
		return a.Key == b.Key && a.Token == b.Token && a.Unproven == b.Unproven
	})
}

// file stores the order as a request for approval, unless the same actor has asked for the very same already.
func (o order) file(ctx context.Context, tx *db.Tx) (*db.Approval, error) {
	a := &db.Approval{Actor: o.actor.Name, Person: o.actor.Person.Name, Items: o.items()}
	pending, err := tx.PendingApprovals(ctx, access.Scope{All: true})
	if err != nil {
		return nil, err
	}
	if same := slices.IndexFunc(pending, func(other db.Approval) bool { return other.Actor == a.Actor && sameItems(other.Items, a.Items) }); same >= 0 {
		return &pending[same], nil
	}
	// A request stands for the previews that it came to, even if it was for whatever it takes.
	o.call.Consents = slices.Clone(o.call.Consents)
	for i, item := range a.Items {
		o.call.Consents[i].Token = item.Token
	}
	stored, err := json.Marshal(o.call)
	if err != nil {
		return nil, fmt.Errorf("storing the request: %w", err)
	}
	if err := tx.AddApproval(ctx, a, stored); err != nil {
		return nil, err
	}
	for _, item := range a.Items {
		k := item.Key
		err = errors.Join(
			tx.Audit(ctx, access.Entry{Actor: a.Actor, Deed: access.Approving, Outcome: string(db.Pending), Key: k, Revision: item.Revision, Detail: item.Title}),
			tx.Announce(ctx, k.Project, fmt.Sprintf("%s (%s, %s), asked for by %s: awaits approval.", item.Title, k.Project, k.Location, a.Actor), "/approvals/"+a.ID))
		if err != nil {
			return nil, err
		}
	}
	return a, nil
}

// previewsOf previews a stored request anew.
func (s *Service) previewsOf(ctx context.Context, actor access.Actor, r call) (previews []*job.Preview, err error) {
	var preview *job.Preview
	switch {
	case r.Destroy != "":
		preview, err = s.PreviewDestroy(ctx, actor, r.Destroy)
	case r.Action != nil:
		preview, err = s.PreviewAction(ctx, actor, r.Action.Target, r.Action.Action)
	case r.Settlement != nil:
		preview, err = s.PreviewSettlement(ctx, actor, *r.Settlement)
	case r.Adoption != nil:
		adoption, err := s.PreviewAdoption(ctx, actor, *r.Adoption)
		if err != nil {
			return nil, err
		}
		preview = adoption.Preview
	default:
		for i := 0; i < len(r.Changes) && err == nil; i++ {
			preview, err = s.Preview(ctx, actor, r.Changes[i])
			previews = append(previews, preview)
		}
		return previews, err
	}
	return []*job.Preview{preview}, err
}

// repeat makes a stored request again.
func (s *Service) repeat(ctx context.Context, actor access.Actor, r call) (err error) {
	switch consent := r.Consents[0]; {
	case r.Destroy != "":
		_, err = s.Destroy(ctx, actor, r.Destroy, consent)
	case r.Action != nil:
		_, err = s.Act(ctx, actor, r.Action.Target, r.Action.Action, consent)
	case r.Settlement != nil:
		_, err = s.Settle(ctx, actor, *r.Settlement, consent)
	case r.Adoption != nil:
		_, _, err = s.Adopt(ctx, actor, *r.Adoption, consent)
	default:
		ordered := make([]Ordered, len(r.Changes))
		for i, change := range r.Changes {
			ordered[i] = Ordered{change, r.Consents[i]}
		}
		_, err = s.ApplyInOrder(ctx, actor, ordered)
	}
	return err
}

// lapse closes the pending requests about a plan that has moved on.
func lapse(ctx context.Context, tx *db.Tx, key plan.Key, why string) error {
	pending, err := tx.PendingApprovals(ctx, access.Scope{All: true})
	for i := 0; i < len(pending) && err == nil; i++ {
		if slices.ContainsFunc(pending[i].Items, func(item db.ApprovalItem) bool { return item.Key == key }) {
			_, err = verdict{id: pending[i].ID, state: db.Lapsed, reason: why}.record(ctx, tx)
		}
	}
	return err
}
