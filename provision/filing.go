package provision

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"drover/db"
	"drover/internal/access"
	"drover/internal/collect"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/approval"
	"drover/provision/request"
)

// Awaiting is the error of a change that has been put to a second person, and starts when they approve it.
type Awaiting struct{ Approval *db.Approval }

func (a *Awaiting) Error() string {
	return "Changes in this project need a second person. Nothing is done until one approves: " + a.Approval.Title() + "."
}

// itemsOf describes a proposal without its secrets.
func itemsOf(p *request.Proposal, consent request.Consent) (items []db.ApprovalItem) {
	for i, part := range p.Parts() {
		preview := part.Preview
		item := db.ApprovalItem{Key: preview.Key, Title: preview.Title, Revision: preview.Revision, Token: preview.Token, Unproven: unproven(preview, consent.Part(i))}
		item.Fields = collect.Map(preview.Changes, func(change plan.Change) string { return change.Field })
		item.Steps = collect.Map(preview.Steps, func(step job.Step) string { return step.Title })
		if preview.Plan != nil {
			item.Images = collect.Map(slices.DeleteFunc(preview.Plan.Images(), plan.Link.IsZero), func(image plan.Link) string { return image.Name })
		}
		if preview.Campaign != nil {
			item.Projects, item.Images, item.Steps = preview.Projects(), []string{preview.Campaign.Image.Name}, stagesInWords(preview)
		}
		if preview.Impact != nil {
			item.Size, item.Serving = preview.Impact.Size, preview.Impact.Serving
		}
		items = append(items, item)
	}
	return items
}

// stagesInWords names the groups that each stage of a campaign would change.
func stagesInWords(preview *job.Preview) (lines []string) {
	for _, step := range preview.Steps {
		var names []string
		for _, group := range step.Stage.In(job.GroupWaiting) {
			names = append(names, group.Key.Name)
		}
		lines = append(lines, step.Title+": "+cmp.Or(plan.Each(names), "no group"))
	}
	return lines
}

func sameItems(a, b []db.ApprovalItem) bool {
	return slices.EqualFunc(a, b, func(a, b db.ApprovalItem) bool {
		return a.Key == b.Key && a.Token == b.Token && a.Unproven == b.Unproven
	})
}

// readsTheSame reports whether a stored item whose token a migration has cleared names what a fresh one does.
func readsTheSame(stored, fresh db.ApprovalItem) bool {
	return stored.Token == "" && stored.Key == fresh.Key && stored.Title == fresh.Title && stored.Revision == fresh.Revision &&
		stored.Unproven == fresh.Unproven && slices.Equal(stored.Fields, fresh.Fields) && slices.Equal(stored.Steps, fresh.Steps)
}

// needsApproval reports whether a proposal would change the cloud in a project that asks for a second person.
func needsApproval(ctx context.Context, from db.Reads, p *request.Proposal) (bool, error) {
	for _, part := range p.Parts() {
		if len(part.Preview.Steps) == 0 || part.Joined != nil || part.NeedsNoApproval {
			continue
		}
		for _, project := range changedProjects(part.Preview) {
			if policy, err := from.Policy(ctx, project); err != nil || policy.Approval {
				return policy.Approval, err
			}
		}
	}
	return false, nil
}

// fileIfGuarded files an order if it needs approval, or returns nil.
func fileIfGuarded(ctx context.Context, tx *db.Tx, actor access.Actor, order request.Order, p *request.Proposal) (*db.Approval, error) {
	if needs, err := needsApproval(ctx, tx.Reads, p); !needs {
		return nil, err
	}
	return file(ctx, tx, &db.Approval{Actor: actor.Name, Person: actor.Person.Name, NoDomain: actor.Person.Domain == "", Items: itemsOf(p, order.Consent)}, order)
}

// file stores a request for approval, unless the same actor has asked for the very same already.
func file(ctx context.Context, tx *db.Tx, a *db.Approval, order request.Order) (*db.Approval, error) {
	pending, err := tx.PendingApprovals(ctx, access.Scope{All: true})
	if err != nil {
		return nil, err
	}
	if same := slices.IndexFunc(pending, func(other db.Approval) bool { return other.Actor == a.Actor && sameItems(other.Items, a.Items) }); same >= 0 {
		return &pending[same], nil
	}
	stored, err := json.Marshal(order)
	if err != nil {
		return nil, fmt.Errorf("storing the request: %w", err)
	}
	if err := tx.AddApproval(ctx, a, stored); err != nil {
		return nil, err
	}
	for _, item := range a.Items {
		k := item.Key
		message := fmt.Sprintf("%s (%s), asked for by %s: awaits approval.", item.Title, strings.TrimSuffix(k.Project+", "+k.Location, ", "), a.Actor)
		err = errors.Join(
			tx.AuditIn(ctx, item.Touches(), access.Entry{Actor: a.Actor, Deed: access.Approving, Outcome: string(db.Pending), Key: k, Revision: item.Revision, Detail: item.Title}),
			tx.Announce(ctx, db.TopicApproval, item.Touches(), message, message, "/approvals/"+a.ID))
		if err != nil {
			return nil, err
		}
	}
	return a, nil
}

// lapse closes the pending requests about a plan that has moved on.
func lapse(ctx context.Context, tx *db.Tx, key plan.Key, why string) error {
	pending, err := tx.PendingApprovals(ctx, access.Scope{All: true})
	for i := 0; i < len(pending) && err == nil; i++ {
		if pending[i].Concerns(key) {
			_, err = approval.Verdict{ID: pending[i].ID, State: db.Lapsed, Reason: why}.Record(ctx, tx)
		}
	}
	return err
}
