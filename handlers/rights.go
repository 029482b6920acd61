package handlers

import (
	"context"
	"net/http"
	"slices"
	"sync"

	"drover/internal/access"
	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/provision"
)

// Visible returns the part of the fleet that the request's actor may see.
func Visible(r *http.Request, all *fleet.Overview) *fleet.Overview {
	actor := Actor(r)
	hidden := func(project fleet.ProjectStatus) bool { return !actor.Is(access.Viewer, project.Project) }
	if !slices.ContainsFunc(all.Projects, hidden) {
		return all
	}
	visible := *all
	visible.Projects = slices.DeleteFunc(slices.Clone(all.Projects), hidden)
	visible.Groups = slices.DeleteFunc(slices.Clone(all.Groups), func(g *fleet.Group) bool { return !actor.Is(access.Viewer, g.Link.Project) })
	return &visible
}

// Listed is one project's list.
type Listed[T any] struct {
	Project string
	fleet.Status[gcp.Aggregated[T]]
}

// Lists reads one of the fleet's lists in every project that the request's actor may see.
func Lists[T any](r *http.Request, service *provision.Service, read func(context.Context, string) fleet.Status[gcp.Aggregated[T]]) []Listed[T] {
	projects := service.Projects(r.Context(), Actor(r))
	lists := make([]Listed[T], len(projects))
	var reads sync.WaitGroup
	for i, project := range projects {
		reads.Go(func() { lists[i] = Listed[T]{project, read(r.Context(), project)} })
	}
	reads.Wait()
	return lists
}
