package handlers

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/go-chi/chi/v5"

	"drover/internal/fleet"
	"drover/provision"
	"drover/views"
)

// Pages serves the pages of plans, rollouts and jobs.
type Pages struct {
	service *provision.Service
	fleet   *fleet.Fleet
}

// New returns the pages over a service and the fleet that it works on.
func New(service *provision.Service, fleet *fleet.Fleet) *Pages {
	return &Pages{service: service, fleet: fleet}
}

// Routes adds the pages to a router.
func (p *Pages) Routes(r chi.Router) {
	r.Get("/plans", Handle(p.listPlans))
	r.Get("/plans/import", Handle(showEmptyEditor))
	r.Post("/plans/import", Handle(p.importDocument))
	r.Post("/plans/import/keep", Handle(p.keepImported))
	r.Get("/plans/{id}", Handle(p.showPlan))
	r.Get("/plans/{id}/edit", Handle(p.showEditor))
	r.Post("/plans/{id}/edit", Handle(p.saveEditor))
	r.Get("/plans/{id}/download", Handle(p.downloadPlan))
	r.Get("/plans/{id}/terraform", Handle(p.exportPlan))
	r.Get("/drafts/{id}/terraform", Handle(p.exportDraft))
	r.Get("/plans/{id}/revisions/{revision}", Handle(p.showRevision))
	r.Get("/plans/{id}/template", Handle(p.leadToTemplate("")))
	r.Get("/plans/{id}/drift", Handle(p.leadToTemplate("/drift")))
	r.Get("/plans/{id}/templates", Handle(Rereading(p.listTemplates)))
	r.Get("/plans/{id}/destroy", Handle(Rereading(p.previewDestroy)))
	r.Post("/plans/{id}/destroy", Handle(Rereading(p.destroy)))
	r.Post("/plans/{id}/delete", Handle(p.deletePlan))

	r.Get("/rollouts/new", Handle(Rereading(p.previewRollout)))
	r.Post("/rollouts/new", Handle(Rereading(p.startRollout)))

	r.Get("/connection", Handle(p.showConnection))
	r.Get("/connection/role.yaml", Handle(downloadRole))

	r.Get("/jobs", Handle(p.listJobs))
	r.Get("/jobs/stream", Handle(p.streamJobs))
	r.Get("/jobs/{id}", Handle(p.showJob))
	r.Get("/jobs/{id}/stream", Handle(p.streamJob))
	r.Post("/jobs/{id}/retry", Handle(p.retryJob))
	r.Get("/jobs/{id}/take-back", Handle(p.askToTakeBack))
	r.Get("/jobs/{id}/go-ahead", Handle(p.askToGoAhead))
	r.Post("/jobs/{id}/go-ahead", Handle(p.goAhead))
	r.Post("/jobs/{id}/{command}", Handle(p.commandJob))

	r.Get("/approvals", Handle(p.listApprovals))
	r.Get("/approvals/{id}", Handle(p.showApproval))
	r.Get("/approvals/{id}/stream", Handle(p.streamApproval))
	r.Post("/approvals/{id}/approve", Handle(p.approve))
	r.Post("/approvals/{id}/bypass", Handle(p.bypass))
	r.Post("/approvals/{id}/reject", Handle(p.reject))
}

// Number reads a whole number from an address or a form. An absent one is 0.
func Number(name, text string) (int, error) {
	if text == "" {
		return 0, nil
	}
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, BadRequest(fmt.Sprintf("%q must be a whole number.", name))
	}
	return int(n), nil
}

// pageSize is how many rows a list shows at once.
const pageSize = 50

// page is a place in a list.
type page struct {
	path   string
	query  url.Values
	number int
}

func pageOf(r *http.Request, path string) (page, error) {
	number, err := Number("page", r.URL.Query().Get("page"))
	return page{path: path, query: r.URL.Query(), number: max(number, 1)}, err
}

func (p page) offset() int { return (p.number - 1) * pageSize }

func (p page) url(number int) string {
	p.query.Set("page", strconv.Itoa(number))
	return p.path + "?" + p.query.Encode()
}

// cut returns one page of the rows that start at its offset, and the ways on from it.
func cut[T any](p page, rows []T) ([]T, views.Pager) {
	var pager views.Pager
	if p.number > 1 {
		pager.Previous = p.url(p.number - 1)
	}
	if len(rows) > pageSize {
		rows, pager.Next = rows[:pageSize], p.url(p.number+1)
	}
	return rows, pager
}
