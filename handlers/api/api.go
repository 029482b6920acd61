// Package api is the JSON API, over the same use cases as the pages. It describes itself in OpenAPI, and docs/api.md has the rest.
//
// It answers with structs of its own, so that nothing inside Drover can change what scripts rely on.
package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strconv"

	"drover/handlers"
	"drover/internal/access"
	"drover/internal/fleet"
	"drover/internal/plan"
	"drover/provision"
	"drover/provision/team"
)

// Prefix is the path under which the API is served.
const Prefix = "/api/v1"

// API serves the routes under Prefix.
type API struct {
	service *provision.Service
	team    *team.Team
	fleet   *fleet.Fleet
	version string
	demo    bool
}

// New returns the API of a server.
func New(service *provision.Service, people *team.Team, fleet *fleet.Fleet, version string, demo bool) *API {
	return &API{service: service, team: people, fleet: fleet, version: version, demo: demo}
}

// Routes adds the API to a router.
func (a *API) Routes(r *Router) {
	r.Get("/server", answer(a.describe), "Describe the server")

	r.Post("/check", answer(a.check), "Check a plan. A faulty one is still a success, with findings", takesPlanOrCampaign)
	r.Post("/preview", a.previewing(readApply), "Show what applying a plan would do", takesPlanOrCampaign, takesBase, takesLeaveToReplace)
	r.Post("/apply", a.submitting(readApply), "Apply a plan, or attach to the job that is applying it", takesPlanOrCampaign, takesBase, takesConsent)

	r.Get("/plans", answer(a.listPlans), "List the saved plans")
	r.Post("/plans", answer(a.savePlan), "Save a plan as its newest revision, changing nothing in the cloud", takesPlan, takesBase)
	r.Get("/plans/{id}", answer(a.getPlan), "Get a plan, with its state and what it owns")
	r.Get("/plans/{id}/drift", answer(a.getPlanDrift), "Compare the cloud with a plan")
	r.Get("/plans/{id}/revisions", answer(a.listRevisions), "List a plan's revisions, newest first", takesWindow)
	r.Get("/plans/{id}/revisions/{revision}", answer(a.getRevision), "Get a revision, as stated and as resolved")
	r.Get("/plans/{id}/destroy", a.previewing(readDestroy), "Show what destroying a plan would do")
	r.Post("/plans/{id}/destroy", a.submitting(readDestroy), "Delete what a plan owns", takesConsent)

	r.Get("/plans/{id}/terraform", answer(a.exportPlan), "Export a saved plan as Terraform", query("revision", "integer", "The default is the newest."))
	r.Post("/export", answer(a.exportDocument), "Export a plan's file as Terraform", takesPlan)
	r.Post("/import", answer(a.importDocument), "Make plans of another tool's file, storing nothing",
		takesFile("A Terraform state, the output of terraform show -json, or what gcloud prints for a template."))
	r.Post("/import/compare", answer(a.compareImported), "Compare an imported plan with what runs", takesPlan, takesResource)
	r.Post("/import/adopt", answer(a.adoptImported), "Adopt what an imported plan describes, as it runs", takesPlan, takesResource,
		query("amend", "boolean", "Save what the plan says differently as a second revision."))
	r.Post("/plans/{id}/release", answer(a.release), "Delete a plan, and leave what it owns in the cloud")

	r.Post("/rollouts/preview", previewAs(a, readRollouts, childPreviewsOf), "Show what applying saved plans would do", takes[[]RolloutRequest])
	r.Post("/rollouts", a.submitting(readRollouts), "Apply up to 50 saved plans in order. If any is refused, none starts", takes[[]RolloutRequest])

	r.Get("/campaigns", listing(a.service.Campaigns, storedCampaignOf), "List the stored campaigns")
	r.Post("/campaigns/{name}/unfollow", doing(a.service.Unfollow, "name"), "Stop a campaign from running by itself")
	r.Post("/campaigns/{name}/delete", doing(a.service.DeleteCampaign, "name"), "Delete a campaign whose runs have ended. No group changes")

	r.Get("/jobs", answer(a.listJobs), "List jobs, newest first", takesWindow,
		query("planId", "string", "Keep this plan's jobs."), query("live", "boolean", "Keep the jobs that have not ended."))
	r.Get("/jobs/{id}", answer(a.getJob), "Get a job")
	r.Get("/jobs/{id}/events", a.events(), "Get a job's log, or follow it as server-sent events",
		query("after", "integer", "Begin after the event of this number."))
	r.Post("/jobs/{id}/retry", a.submitting(readRetry), "Start a new job with the aim of one that did not succeed", takesConsent)
	r.Post("/jobs/{id}/go-ahead", withBody(a.goAhead), "As an admin, have a job wait no longer for a window or a freeze")
	r.Post("/jobs/{id}/{command}", answer(a.command), "Give a job one of the commands that it lists, such as pause or abort")

	r.Get("/approvals", listing(a.service.Approvals, approvalOf), "List the pending requests for approval, then the last 50 others")
	r.Get("/approvals/{id}", answer(a.getApproval), "Get a request for approval")
	r.Get("/approvals/{id}/preview", answer(a.reviewApproval), "Draw a pending request's previews anew")
	r.Post("/approvals/{id}/approve", answer(a.approve), "Approve a request. A named token cannot")
	r.Post("/approvals/{id}/bypass", withBody(a.bypass), "As an admin, go ahead without a second person")
	r.Post("/approvals/{id}/reject", withBody(a.reject), "Reject a request")

	r.Get("/groups", answer(a.listGroups), "List every managed group, whoever made it, trouble first")
	r.Get(handlers.Patterns[plan.Groups], answer(a.getGroup), "Get a group, with its VMs")
	a.memberRoutes(r)
	a.onCallRoutes(r)
	a.teamRoutes(r)
	r.Get("/costs", answer(a.getCosts), "Add up what the groups cost, by project and by a label", query("label", "string", "The key of that label."))
	r.Get("/costs.csv", plain(a.getCostsCSV, "text/csv"), "Get a row for each group, with its cost and labels")
	r.Get("/vms", answer(a.listSingles), "List the VMs that are in no managed group")
	r.Get(handlers.Patterns[plan.Instances], one(a.fleet.SingleStatus, a.singleOf), "Get a VM")
	r.Get(handlers.Patterns[plan.Instances]+"/serial", answer(a.getConsole), "Get the serial console of any VM")
	r.Get("/search", answer(a.search), "Find VMs and groups", needs("q", "A VM's name or address, a label as key=value, or an image."))
	r.Get("/pools", answer(a.listPools), "List the GKE node pools")
	r.Get(handlers.Patterns[plan.NodePools], one(a.fleet.PoolStatus, a.poolDetailOf), "Get a node pool, with its nodes")
	r.Get("/images", answer(a.listImages), "List the boot images that the fleet runs, most urgent first")
	r.Get("/templates", answer(a.listTemplates), "List the instance templates")
	r.Get(handlers.Patterns[plan.Templates], one(a.fleet.TemplateStatus, a.templateOf), "Get a template. A global one's location is global")
	r.Post(handlers.Patterns[plan.Groups]+"/remedy/preview", a.previewing(readRemedy), "Show what a way out of a stock-out would do", takes[RemedyRequest])
	r.Post(handlers.Patterns[plan.Groups]+"/remedy", a.submitting(readRemedy), "Get a group out of a stock-out", takes[RemedyRequest])
	for collection, pattern := range handlers.Patterns {
		noun := collection.Noun()
		if len(provision.Kinds.Of(collection).Actions()) > 0 {
			r.Post(pattern+"/actions/preview", a.previewing(readAction), "Show what an action on a "+noun+" would do", takes[ActionRequest])
			r.Post(pattern+"/actions", a.submitting(readAction), "Act on a "+noun, takes[ActionRequest])
		}
		r.Post(pattern+"/adopt/preview", previewAs(a, readAdoption, adoptPreviewOf), "Show the plan that a "+noun+" would become", takes[AdoptRequest])
		r.Post(pattern+"/adopt", submitAs(a, readAdoption, adoptedOf), "Make a "+noun+" a plan", takes[AdoptRequest])
		r.Get(pattern+"/drift", answer(a.getDrift), "Compare a "+noun+" with its plan")
		r.Post(pattern+"/drift/preview", a.previewing(readSettlement), "Show what settling a "+noun+"'s drift would do", takes[SettleRequest])
		r.Post(pattern+"/drift", a.submitting(readSettlement), "Keep or restore a "+noun+"'s drifted fields", takes[SettleRequest])
	}
}

func (a *API) describe(r *http.Request) (Server, error) {
	ctx, actor := r.Context(), handlers.Actor(r)
	return Server{Version: a.version, Demo: a.demo, Projects: texts(a.service.Projects(ctx, actor)), Hooks: texts(a.service.HookNames(ctx, actor)),
		MetricsSources: texts(a.service.MetricsSources(ctx, actor))}, nil
}

// answer adapts a function that returns the body of its answer.
func answer[T any](handle func(*http.Request) (T, error)) endpoint {
	respond := func(w http.ResponseWriter, r *http.Request) {
		body, err := handle(r)
		if err == nil {
			err = write(w, http.StatusOK, body)
		}
		if err != nil {
			Fail(w, r, err)
		}
	}
	return endpoint{handle: respond, answers: []content{{jsonType, reflect.TypeFor[T]()}}}
}

// withBody is answer for a function that also takes the request's JSON body.
func withBody[B, T any](handle func(*http.Request, B) (T, error)) endpoint {
	e := answer(func(r *http.Request) (none T, err error) {
		body, err := readJSON[B](r)
		if err != nil {
			return none, err
		}
		return handle(r, body)
	})
	e.body = reflect.TypeFor[B]()
	return e
}

// listing answers with all that a use case lists for the caller.
func listing[From, To any](list func(context.Context, access.Actor) ([]From, error), convert func(From) To) endpoint {
	return answer(func(r *http.Request) ([]To, error) {
		items, err := list(r.Context(), handlers.Actor(r))
		return each(items, convert), err
	})
}

// doing gives a use case one value of the path, and answers with an empty object.
func doing(useCase func(context.Context, access.Actor, string) error, pathValue string) endpoint {
	return answer(func(r *http.Request) (struct{}, error) {
		return struct{}{}, useCase(r.Context(), handlers.Actor(r), r.PathValue(pathValue))
	})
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
func flag(r *http.Request, name string) (bool, error) {
	if !r.URL.Query().Has(name) {
		return false, nil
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
