package handlers

import (
	"net/http"
	"strings"

	"github.com/go-chi/chi/v5"

	"drover/internal/plan"
	"drover/views"
)

// Patterns are the routes of what is in the cloud, both as pages and in the JSON API. views.LiveURL writes them.
var Patterns = map[plan.Collection]string{
	plan.Groups:    "/groups/{project}/{location}/{name}",
	plan.Instances: "/vms/{project}/{location}/{name}",
	plan.NodePools: "/pools/{project}/{location}/{cluster}/{name}",
	plan.Templates: "/templates/{project}/{location}/{name}",
}

// LinkOf returns what a request to one of Patterns, or to a route below it, is about.
func LinkOf(r *http.Request) plan.Link {
	link := plan.Link{Project: r.PathValue("project"), Location: r.PathValue("location"), Cluster: r.PathValue("cluster"), Name: r.PathValue("name")}
	route := chi.RouteContext(r.Context()).RoutePattern()
	for collection, pattern := range Patterns {
		if strings.Contains(route, pattern) {
			link.Collection = collection
		}
	}
	if link.Collection == plan.Templates && link.Location == views.Global {
		link.Location = ""
	}
	return link
}
