// Package api is the JSON API, over the same use cases as the pages. docs/api.md is its manual.
//
// It answers with structs of its own, so that nothing inside Drover can change what scripts rely on.
package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/go-chi/chi/v5"

	"drover/handlers"
	"drover/internal/fleet"
	"drover/internal/plan"
	"drover/provision"
)

// Prefix is the path under which the API is served.
const Prefix = "/api/v1"

// API serves the routes under Prefix.
type API struct {
	service *provision.Service
	fleet   *fleet.Fleet
	version string
	demo    bool
}

// New returns the API of a server.
func New(service *provision.Service, fleet *fleet.Fleet, version string, demo bool) *API {
	return &API{service: service, fleet: fleet, version: version, demo: demo}
}

// Routes adds the API to a router that is mounted at Prefix.
func (a *API) Routes(r chi.Router) {
	r.Get("/server", answer(a.describe))

	r.Post("/check", answer(a.check))
	r.Post("/preview", a.previewing(readApply))
	r.Post("/apply", a.submitting(readApply))

	r.Get("/plans", answer(a.listPlans))
	r.Post("/plans", answer(a.savePlan))
	r.Get("/plans/{id}", answer(a.getPlan))
	r.Get("/plans/{id}/drift", answer(a.getPlanDrift))
	r.Get("/plans/{id}/revisions", answer(a.listRevisions))
	r.Get("/plans/{id}/revisions/{revision}", answer(a.getRevision))
	r.Get("/plans/{id}/destroy", a.previewing(readDestroy))
	r.Post("/plans/{id}/destroy", a.submitting(readDestroy))

	r.Get("/plans/{id}/terraform", answer(a.exportPlan))
	r.Post("/export", answer(a.exportDocument))
	r.Post("/import", answer(a.importDocument))
	r.Post("/import/compare", answer(a.compareImported))
	r.Post("/import/adopt", answer(a.adoptImported))
	r.Post("/plans/{id}/release", answer(a.release))

	r.Post("/rollouts/preview", previewAs(a, readRollouts, childPreviewsOf))
	r.Post("/rollouts", a.submitting(readRollouts))

	r.Get("/campaigns", answer(a.listCampaigns))
	r.Post("/campaigns/{name}/unfollow", answer(a.unfollowCampaign))
	r.Post("/campaigns/{name}/delete", answer(a.deleteCampaign))

	r.Get("/jobs", answer(a.listJobs))
	r.Get("/jobs/{id}", answer(a.getJob))
	r.Get("/jobs/{id}/events", a.events)
	r.Post("/jobs/{id}/retry", a.submitting(readRetry))
	r.Post("/jobs/{id}/go-ahead", answer(a.goAhead))
	r.Post("/jobs/{id}/{command}", answer(a.command))

	r.Get("/approvals", answer(a.listApprovals))
	r.Get("/approvals/{id}", answer(a.getApproval))
	r.Get("/approvals/{id}/preview", answer(a.reviewApproval))
	r.Post("/approvals/{id}/approve", answer(a.approve))
	r.Post("/approvals/{id}/bypass", answer(a.bypass))
	r.Post("/approvals/{id}/reject", answer(a.reject))

	r.Get("/groups", answer(a.listGroups))
	r.Get(handlers.Patterns[plan.Groups], answer(a.getGroup))
	a.memberRoutes(r)
	r.Get("/costs", answer(a.getCosts))
	r.Get("/costs.csv", a.getCostsCSV)
	r.Get("/vms", answer(a.listSingles))
	r.Get(handlers.Patterns[plan.Instances], one(a.fleet.SingleStatus, a.singleOf))
	r.Get(handlers.Patterns[plan.Instances]+"/serial", answer(a.getConsole))
	r.Get("/search", answer(a.search))
	r.Get("/pools", answer(a.listPools))
	r.Get(handlers.Patterns[plan.NodePools], one(a.fleet.PoolStatus, a.poolDetailOf))
	r.Get("/images", answer(a.listImages))
	r.Get("/templates", answer(a.listTemplates))
	r.Get(handlers.Patterns[plan.Templates], one(a.fleet.TemplateStatus, a.templateOf))
	r.Post(handlers.Patterns[plan.Groups]+"/remedy/preview", a.previewing(readRemedy))
	r.Post(handlers.Patterns[plan.Groups]+"/remedy", a.submitting(readRemedy))
	for collection, pattern := range handlers.Patterns {
		if len(provision.Kinds.Of(collection).Actions()) > 0 {
			r.Post(pattern+"/actions/preview", a.previewing(readAction))
			r.Post(pattern+"/actions", a.submitting(readAction))
		}
		r.Post(pattern+"/adopt/preview", previewAs(a, readAdoption, adoptPreviewOf))
		r.Post(pattern+"/adopt", answer(a.adopt))
		r.Get(pattern+"/drift", answer(a.getDrift))
		r.Post(pattern+"/drift/preview", a.previewing(readSettlement))
		r.Post(pattern+"/drift", a.submitting(readSettlement))
	}
}

func (a *API) describe(r *http.Request) (Server, error) {
	ctx, actor := r.Context(), handlers.Actor(r)
	return Server{Version: a.version, Demo: a.demo, Projects: texts(a.service.Projects(ctx, actor)), Hooks: texts(a.service.HookNames(ctx, actor)),
		MetricsSources: texts(a.service.MetricsSources(ctx, actor))}, nil
}

// answer adapts a function that returns the body of its answer.
func answer[T any](handle func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := handle(r)
		if err == nil {
			err = write(w, http.StatusOK, body)
		}
		if err != nil {
			Fail(w, r, err)
		}
	}
}

func write(w http.ResponseWriter, status int, body any) error {
	text, err := json.Marshal(body)
	if err != nil {
		return fmt.Errorf("writing the answer: %w", err)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(text, '\n')) // a client that has gone needs no answer
	return nil
}

// Fail answers with a Failure that explains err.
func Fail(w http.ResponseWriter, r *http.Request, err error) {
	failure := handlers.Report(r, err)
	_ = write(w, failure.Status, Failure{&Error{ // it holds only text, which always marshals
		Code: failure.Code, Message: failure.Message, Command: failure.Command, Findings: FindingsOf(failure.Findings), ApprovalID: failure.ApprovalID,
	}})
}

// readBody reads a request's body, whatever its content type says.
func readBody(r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(r.Body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); err != nil && !tooLarge {
		return nil, handlers.BadRequest("The request could not be read: " + err.Error() + ".")
	}
	return body, err
}

// readJSON refuses a field that it does not know, since a misspelt one would quietly change what is done.
func readJSON[T any](r *http.Request) (value T, err error) {
	body, err := readBody(r)
	if err != nil {
		return value, err
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&value); err != nil {
		return value, handlers.BadRequest("The body is not the JSON that this route takes: " + err.Error() + ".")
	}
	if decoder.More() {
		return value, handlers.BadRequest("The body holds more than one JSON value.")
	}
	return value, nil
}

// flag reads a parameter that is true or false.
func flag(r *http.Request, name string, absent bool) (bool, error) {
	if !r.URL.Query().Has(name) {
		return absent, nil
	}
	value, err := strconv.ParseBool(r.URL.Query().Get(name))
	if err != nil {
		return false, handlers.BadRequest(fmt.Sprintf("%q must be true or false.", name))
	}
	return value, nil
}

func number(r *http.Request, name string) (int, error) {
	return handlers.Number(name, r.URL.Query().Get(name))
}
