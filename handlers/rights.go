package handlers

import (
	"net/http"
	"slices"

	"drover/internal/access"
	"drover/internal/fleet"
)

// Visible returns the part of the fleet that the request's actor may see.
func Visible(r *http.Request, all *fleet.Overview) *fleet.Overview {
	actor := Actor(r)
	hidden := func(sight fleet.Sight) bool { return !actor.Is(access.Viewer, sight.Project) }
	if !slices.ContainsFunc(all.Projects, hidden) {
		return all
	}
	visible := *all
	visible.Projects = slices.DeleteFunc(slices.Clone(all.Projects), hidden)
	visible.Groups = slices.DeleteFunc(slices.Clone(all.Groups), func(g *fleet.Group) bool { return !actor.Is(access.Viewer, g.Link.Project) })
	return &visible
}
