// Package groups answers for the fleet page, a group's page, and the pages that act on a group.
package groups

import (
	"net/http"

	"github.com/go-chi/chi/v5"

	"drover/handlers"
	"drover/internal/fleet"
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
}

func linkOf(r *http.Request) plan.Link {
	return plan.Link{Project: r.PathValue("project"), Location: r.PathValue("location"), Collection: plan.Groups, Name: r.PathValue("name")}
}
