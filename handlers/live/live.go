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
	// A live page has its stream at /stream below its own address.
	live := func(path string, page page) {
		r.Get(path, handlers.Handle(p.show(page)))
		r.Get(path+"/stream", handlers.Handle(p.stream(page)))
	}
	// Each change has one address: GET previews it, and POST carries it out.
	change := func(path string, handle handlers.Func) {
		r.Get(path, handlers.Handle(handle))
		r.Post(path, handlers.Handle(handle))
	}

	// The list of groups is the home page, so its stream is not below it.
	groups := page{p.readFleet, p.watchFleet}
	r.Get(views.GroupsSection.URL, handlers.Handle(p.show(groups)))
	r.Get(plan.KindGroup.Info().Path+"/stream", handlers.Handle(p.stream(groups)))
	live(views.VMsSection.URL, polled(p.drawSingles))
	live(views.PoolsSection.URL, polled(p.drawPools))
	live(views.TemplatesSection.URL, polled(p.drawTemplates))
	live(views.ImagesSection.URL, polled(p.drawImages))
	live(views.AlertsSection.URL, polled(p.drawAlerts))
	live(view.CostsURL, page{p.readCosts, p.watchFleet})
	r.Get(view.FleetHistory.URL, handlers.Handle(p.showHistory))
	r.Get(views.KeptURL, handlers.Handle(handlers.Rereading(p.listKept)))

	group := handlers.Patterns[plan.Groups]
	live(group, page{p.readGroup, p.watchGroup})
	live(group+"/vms/{vm}", page{p.readVM, p.watchGroup})
	live(handlers.Patterns[plan.Instances], polled(p.drawSingle))
	live(handlers.Patterns[plan.NodePools], polled(p.drawPool))
	live(handlers.Patterns[plan.Templates], polled(p.drawTemplate))

	r.Get(group+"/templates", handlers.Handle(handlers.Rereading(p.listTemplates)))
	r.Get(group+"/history", handlers.Handle(p.showHistory))
	r.Get(group+"/silence", handlers.Handle(p.showSilence))
	r.Post(group+"/silence", handlers.Handle(p.silence))
	r.Post(group+"/unsilence", handlers.Handle(p.unsilence))
	change(group+"/remedy", handlers.Rereading(p.remedy))
	change(group+"/discard", handlers.Rereading(p.discard))

	for collection, pattern := range handlers.Patterns {
		for _, verb := range provision.Kinds.Of(collection).Actions() {
			change(pattern+"/"+string(verb), handlers.Rereading(p.action(verb)))
		}
		change(pattern+"/adopt", handlers.Rereading(p.adopt))
		change(pattern+"/release", p.release)
		change(pattern+"/settle", handlers.Rereading(p.settle))
		r.Get(pattern+"/drift", handlers.Handle(handlers.Rereading(p.showDrift)))
	}
}
