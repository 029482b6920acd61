package provision

import (
	"context"

	"drover/db"
	"drover/internal/access"
	"drover/internal/fleet"
	"drover/internal/plan"
)

// Owners says which plans own the resources of one collection.
type Owners struct{ claims map[plan.Link]db.Claim }

// Owners reads, in one query, who owns what the actor may see of a collection.
func (s *Service) Owners(ctx context.Context, actor access.Actor, collection plan.Collection) (Owners, error) {
	claims, err := s.store.Claims(ctx, collection)
	owners := Owners{claims: make(map[plan.Link]db.Claim, len(claims))}
	for _, claim := range only(actor, access.Viewer, claims, func(c db.Claim) string { return c.Link.Project }) {
		owners.claims[claim.Link] = claim
	}
	return owners, err
}

// PlanID names the plan that owns this very resource. It is empty for one that somebody else has made under the same name.
func (o Owners) PlanID(resource fleet.Resource) string {
	link, identity := resource.Identify()
	if claim, claimed := o.claims[link]; claimed && claim.Is(identity) {
		return claim.PlanID
	}
	return ""
}

// OfGroups maps those of some groups that have a plan to it.
func (o Owners) OfGroups(groups []*fleet.Group) map[plan.Link]string {
	ids := map[plan.Link]string{}
	for _, g := range groups {
		if _, claimed := o.claims[g.Link]; claimed {
			ids[g.Link] = o.PlanID(g)
		}
	}
	return ids
}

// Owner returns the plan that owns this very resource, or nil.
func (s *Service) Owner(ctx context.Context, actor access.Actor, resource fleet.Resource) (*db.Plan, error) {
	link, _ := resource.Identify()
	if err := actor.Need(access.Viewer, link.Project); err != nil {
		return nil, err
	}
	return s.env.Owner(ctx, resource)
}
