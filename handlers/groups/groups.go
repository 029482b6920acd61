// Package groups answers for the fleet page, a group's page, and the pages that act on a group.
package groups

import (
	"net/http"

	"github.com/go-chi/chi/v5"

	"drover/handlers"
	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision"
)

// Pages serves the pages of groups.
type Pages struct {
	fleet     *fleet.Fleet
	service   *provision.Service
	snapshots snapshots
}

// New returns the pages over a fleet and the service that changes it.
func New(fleet *fleet.Fleet, service *provision.Service) *Pages {
	return &Pages{fleet: fleet, service: service}
}

// Routes adds the pages to a router.
func (p *Pages) Routes(r chi.Router) {
	const group = "/groups/{project}/{location}/{name}"
	r.Get("/", handlers.Handle(p.showFleet))
	r.Get("/groups/stream", handlers.Handle(p.streamFleet))
	r.Get(group, handlers.Handle(p.showGroup))
	r.Get(group+"/stream", handlers.Handle(p.streamGroup))
	r.Get(group+"/vms/{vm}", handlers.Handle(p.showVM))

	// Each change has one address: GET previews it, and POST carries it out.
	change := func(path string, handle handlers.Func) {
		r.Get(group+path, handlers.Handle(handle))
		r.Post(group+path, handlers.Handle(handle))
	}
	for _, verb := range job.ActionVerbs {
		change("/"+string(verb), p.action(verb))
	}
	change("/adopt", p.adopt)
	change("/release", p.release)
	change("/settle", p.settle)
	r.Get(group+"/drift", handlers.Handle(p.showDrift))
	r.Get(group+"/templates", handlers.Handle(p.listTemplates))
}

func linkOf(r *http.Request) plan.Link {
	return plan.Link{Project: r.PathValue("project"), Location: r.PathValue("location"), Collection: plan.Groups, Name: r.PathValue("name")}
}
