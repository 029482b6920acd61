// Package live answers for the pages of what is in the cloud, whoever made it: groups, single VMs, node pools and
// templates, and the pages that act on them.
package live

import (
	"github.com/go-chi/chi/v5"

	"drover/handlers"
	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision"
	"drover/views"
)

// Pages serves the live pages.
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
	group := handlers.Patterns[plan.Groups]
	r.Get("/", handlers.Handle(p.showFleet))
	r.Get("/groups/stream", handlers.Handle(p.streamFleet))
	r.Get(group, handlers.Handle(p.show(p.drawGroup, nil)))
	r.Get(group+"/stream", handlers.Handle(p.streamGroup))
	r.Get(group+"/vms/{vm}", handlers.Handle(p.showVM))
	r.Get(group+"/templates", handlers.Handle(p.listTemplates))

	for collection, pages := range map[plan.Collection]struct {
		list        lister
		draw, below drawer
	}{
		plan.Instances: {p.listSingles, p.drawSingle, p.drawConsole},
		plan.NodePools: {p.listPools, p.drawPool, nil},
		plan.Templates: {p.listAllTemplates, p.drawTemplate, nil},
	} {
		all, one := views.SectionOf(collection).URL, handlers.Patterns[collection]
		r.Get(all, handlers.Handle(pages.list.show))
		r.Get(all+"/stream", handlers.Handle(p.stream(pages.list.draw)))
		r.Get(one, handlers.Handle(p.show(pages.draw, pages.below)))
		r.Get(one+"/stream", handlers.Handle(p.stream(p.orGone(pages.draw))))
	}

	for collection, pattern := range handlers.Patterns {
		// Each change has one address: GET previews it, and POST carries it out.
		change := func(path string, handle handlers.Func) {
			r.Get(pattern+path, handlers.Handle(handle))
			r.Post(pattern+path, handlers.Handle(handle))
		}
		for _, verb := range job.ActionVerbs[collection] {
			change("/"+string(verb), p.action(verb))
		}
		change("/adopt", p.adopt)
		change("/release", p.release)
		change("/settle", p.settle)
		r.Get(pattern+"/drift", handlers.Handle(p.showDrift))
	}
}
