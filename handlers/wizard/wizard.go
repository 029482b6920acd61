// Package wizard serves the pages on which a plan is written, step by step.
//
// The plan lives in a draft on the server. Every post writes what the user changed into it, and nothing else, so a
// reload, a restart or a second tab loses no answer. The steps are declared in package steps.
package wizard

import (
	"github.com/go-chi/chi/v5"

	"drover/db"
	"drover/handlers"
	"drover/handlers/wizard/steps"
	"drover/provision"
	"drover/provision/lookup"
)

// Wizard holds the wizard's handlers.
type Wizard struct {
	service *provision.Service
	lookups *lookup.Cache
}

// New returns the wizard.
func New(service *provision.Service, lookups *lookup.Cache) *Wizard {
	return &Wizard{service: service, lookups: lookups}
}

// Routes adds the wizard's pages to a router.
func (z *Wizard) Routes(r chi.Router) {
	r.Get("/new", handlers.Handle(z.startPage))
	r.Post("/new", handlers.Handle(z.start))
	r.Post("/plans/{id}/draft", handlers.Handle(z.edit))
	r.Get("/plans/{id}/duplicate", handlers.Handle(z.duplicatePage))
	r.Post("/plans/{id}/duplicate", handlers.Handle(z.duplicate))
	r.Post("/plans/{id}/move", handlers.Handle(z.move))

	r.Get("/drafts/{id}", handlers.Handle(z.resume))
	r.Post("/drafts/{id}/delete", handlers.Handle(z.setState(db.DraftDiscarded)))
	r.Post("/drafts/{id}/restore", handlers.Handle(z.setState(db.DraftOpen)))
	r.Get("/drafts/{id}/"+steps.Review, handlers.Handle(z.reviewPage))
	r.Post("/drafts/{id}/"+steps.Review, handlers.Handle(z.decide))
	r.Get("/drafts/{id}/{step}", handlers.Handle(z.stepPage))
	r.Post("/drafts/{id}/{step}", handlers.Handle(z.answer))
}
