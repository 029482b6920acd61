package api

import (
	"net/http"
	"reflect"
	"sync"

	"github.com/go-chi/chi/v5"
)

// Router registers routes, and serves the OpenAPI document that it makes of them. So no route can be left out of it.
type Router struct {
	mux    chi.Router
	routes []route
}

// NewRouter takes a router that is mounted at Prefix.
func NewRouter(mux chi.Router, version string) *Router {
	r := &Router{mux: mux}
	document := sync.OnceValues(func() (*openAPI, error) { return describeAPI(r.routes, version) })
	r.Get("/openapi.json", plain(answer(func(*http.Request) (*openAPI, error) { return document() }).handle, jsonType), "Get this document")
	return r
}

// Get adds a route. Its summary says what it does, and its details what it takes.
func (r *Router) Get(path string, e endpoint, summary string, details ...detail) {
	r.add(route{method: http.MethodGet, path: path, endpoint: e, summary: summary}, details)
}

// Post is Get for a POST.
func (r *Router) Post(path string, e endpoint, summary string, details ...detail) {
	r.add(route{method: http.MethodPost, path: path, endpoint: e, summary: summary}, details)
}

func (r *Router) add(added route, details []detail) {
	for _, apply := range details {
		apply(&added)
	}
	r.routes = append(r.routes, added)
	r.mux.Method(added.method, added.path, added.handle)
}

type route struct {
	method, path, summary string
	endpoint
	parameters []parameter
	// file describes a body that is a file as it stands.
	file string
}

// endpoint is a handler with what it answers.
type endpoint struct {
	handle  http.HandlerFunc
	answers []content
	// body is the type of the JSON that it takes, if any.
	body reflect.Type
}

// content is one form of an answer. Its type is nil if Go has none for it.
type content struct {
	mediaType string
	of        reflect.Type
}

const jsonType = "application/json"

// plain is a handler that writes an answer of its own.
func plain(handle http.HandlerFunc, mediaType string) endpoint {
	return endpoint{handle: handle, answers: []content{{mediaType: mediaType}}}
}

// detail is something that a route takes.
type detail func(*route)

// takes says that the body is JSON, which the handler reads with readJSON[T].
func takes[T any](r *route) { r.body = reflect.TypeFor[T]() }

func takesFile(description string) detail { return func(r *route) { r.file = description } }

// query is a parameter of the JSON Schema type string, integer or boolean.
func query(name, kind, description string) detail {
	return func(r *route) { r.parameters = append(r.parameters, newParameter(name, "query", kind, description)) }
}

// needs is a parameter of text that must be given.
func needs(name, description string) detail {
	return func(r *route) {
		query(name, "string", description)(r)
		r.parameters[len(r.parameters)-1].Required = true
	}
}

func all(details ...detail) detail {
	return func(r *route) {
		for _, apply := range details {
			apply(r)
		}
	}
}

// What several routes take.
var (
	takesPlan           = takesFile("A plan's file, in YAML or JSON. `drover schema` prints its schema.")
	takesPlanOrCampaign = takesFile("A plan's or a campaign's file, in YAML or JSON. `drover schema` prints its schema.")
	takesBase           = query("base", "integer", "Refuse the plan if its newest revision is no longer this one.")

	takesLeaveToReplace = query("allowReplace", "boolean", "Accept the preview's `replacement`. Give it to the preview too, since it can decide between two ways.")
	takesConsent        = all(
		query("token", "string", "A preview's token. The request is refused as `stale` unless it would still do exactly that."),
		query("allowDataLoss", "boolean", "Accept what the preview lists under `loses`."),
		query("allowStop", "boolean", "Accept that a single VM is stopped."),
		query("allowUnproven", "boolean", "Go past the first VM although nothing reports health."),
		takesLeaveToReplace)

	takesWindow = all(
		query("limit", "integer", "How many to list: 100 by default, and 1000 at most."),
		query("offset", "integer", "How many of the newest to pass over."))
	takesPeriod = all(
		query("since", "string", "A time, a day, or a length before now such as 12h or 7d. The default is 24h."),
		query("until", "string", "In the same forms. The default is now."),
		query("kind", "string", "Keep one kind of entry: trouble, serving, size, repair, preemption or change."),
		query("limit", "integer", "The most entries: 1000 by default, and 20000 at most."))
	takesResource = needs("resource", "The link that the import gave for the plan.")
)
