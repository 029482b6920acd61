// Package live answers for the pages of what is in the cloud, whoever made it: groups, single VMs, node pools and
// templates, and the pages that act on them.
package live

import (
	"github.com/go-chi/chi/v5"

	"drover/handlers"
	"drover/internal/fleet"
	"drover/internal/inflight"
	"drover/internal/plan"
	"drover/provision"
	"drover/provision/team"
	"drover/views"
	view "drover/views/live"
)

// Pages serves the live pages.
type Pages struct {
	fleet   *fleet.Fleet
	service *provision.Service
	team    *team.Team
	// bodies holds the drawings that streams share.
	bodies inflight.Cache[string]
}

// New returns the pages over a fleet and the service that changes it.
func New(fleet *fleet.Fleet, service *provision.Service, people *team.Team) *Pages {
	return &Pages{fleet: fleet, service: service, team: people}
}

// Routes adds the pages to a router.
func (p *Pages) Routes(r chi.Router) {
	// Each kind has a page that lists its resources, and a page for one of them.
	for collection, pages := range map[plan.Collection]struct{ list, one page }{
		plan.Groups:    {page{p.readFleet, p.watchFleet}, page{p.readGroup, p.watchGroup}},
		plan.Instances: {polled(p.drawSingles), polled(p.drawSingle)},
		plan.NodePools: {polled(p.drawPools), polled(p.drawPool)},
		plan.Templates: {polled(p.drawTemplates), polled(p.drawTemplate)},
	} {
		r.Get(views.SectionOf(collection).URL, handlers.Handle(p.show(pages.list)))
		r.Get(plan.KindOf(collection).Info().Path+"/stream", handlers.Handle(p.stream(pages.list)))
		r.Get(handlers.Patterns[collection], handlers.Handle(p.show(pages.one)))
		r.Get(handlers.Patterns[collection]+"/stream", handlers.Handle(p.stream(pages.one)))
	}
	member := page{p.readVM, p.watchGroup}
	r.Get(handlers.Patterns[plan.Groups]+"/vms/{vm}", handlers.Handle(p.show(member)))
	r.Get(handlers.Patterns[plan.Groups]+"/vms/{vm}/stream", handlers.Handle(p.stream(member)))
	r.Get(handlers.Patterns[plan.Groups]+"/templates", handlers.Handle(handlers.Rereading(p.listTemplates)))
	r.Get(views.ImagesSection.URL, handlers.Handle(p.show(polled(p.drawImages))))
	r.Get(views.ImagesSection.URL+"/stream", handlers.Handle(p.stream(polled(p.drawImages))))
	costs := page{p.readCosts, p.watchFleet}
	r.Get(view.CostsURL, handlers.Handle(p.show(costs)))
	r.Get(view.CostsURL+"/stream", handlers.Handle(p.stream(costs)))
	p.onCallRoutes(r)
	p.keptRoutes(r)

	for collection, pattern := range handlers.Patterns {
		// Each change has one address: GET previews it, and POST carries it out.
		change := func(path string, handle handlers.Func) {
			r.Get(pattern+path, handlers.Handle(handle))
			r.Post(pattern+path, handlers.Handle(handle))
		}
		for _, verb := range provision.Kinds.Of(collection).Actions() {
			change("/"+string(verb), handlers.Rereading(p.action(verb)))
		}
		change("/adopt", handlers.Rereading(p.adopt))
		change("/release", p.release)
		change("/settle", handlers.Rereading(p.settle))
		r.Get(pattern+"/drift", handlers.Handle(handlers.Rereading(p.showDrift)))
	}
	r.Get(handlers.Patterns[plan.Groups]+"/remedy", handlers.Handle(handlers.Rereading(p.remedy)))
	r.Post(handlers.Patterns[plan.Groups]+"/remedy", handlers.Handle(handlers.Rereading(p.remedy)))
}
