package handlers

import (
	"net/http"
	"strings"

	"github.com/go-chi/chi/v5"

	"drover/internal/plan"
	"drover/views"
)

// Patterns are the routes of what is in the cloud, both as pages and in the JSON API. views.LiveURL writes them.
var Patterns = patterns()

func patterns() map[plan.Collection]string {
	all := map[plan.Collection]string{}
	for _, kind := range plan.Kinds {
		all[kind.Collection] = kind.Path + "/{project}/{location}/{name}"
		if kind.InCluster {
			all[kind.Collection] = kind.Path + "/{project}/{location}/{cluster}/{name}"
		}
	}
	return all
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
	if plan.KindOf(link.Collection).Info().MayBeGlobal && link.Location == views.Global {
		link.Location = ""
	}
	return link
}

// ParseLinks reads the links of some resources, which a request gives as text.
func ParseLinks(texts []string) (links []plan.Link, err error) {
	for _, text := range texts {
		link, err := plan.ParseLink(text)
		if err != nil {
			return nil, BadRequest(plan.Quote(text) + " is not the link of a disk, an address or a snapshot.")
		}
		links = append(links, link)
	}
	return links, nil
}
