// Package rest reads requests as Google does: the path into a [Call], and the
// body into a message, strictly.
package rest

import (
	"cmp"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/link"
)

// ServiceRoot starts the paths of GKE, IAM, Monitoring and Resource Manager, whose style of route and error is not Compute Engine's.
const ServiceRoot = "/v1/projects/"

// MaxBodyBytes is the most that a request may hold.
const MaxBodyBytes = 4 << 20

// A Call is a parsed request. An operation stores its call until it is due.
type Call struct {
	Route      string // such as "POST instanceGroupManagers/*/resize"
	Project    string
	Service    string // "" for Compute Engine
	Resource   string // the path within the project, for the other services
	Scope      string // "global", "aggregated", "zones/Z", "regions/R" or ""
	Collection string
	Name       string
	Verb       string
	Child      string `json:",omitempty"` // the name of a resource within the target, whose collection is Verb
	Query      url.Values
	Body       []byte
	NewID      uint64 // for the resource that the call inserts

	// These pass between a change and the operation that makes it.
	Operation string   `json:"-"` // its path; "" for a change that is made without one
	Warnings  []string `json:"-"`
	KeepOpen  bool     `json:"-"` // whoever sets it has to finish the operation
}

// Path is that of a Compute Engine call's target.
func (r *Call) Path() string { return link.Join(r.Scope, r.Collection, r.Name) }

// Number reads a required query parameter.
func (r *Call) Number(name string) (int32, error) {
	if !r.Query.Has(name) {
		return 0, apierror.Required(name)
	}
	n, err := strconv.ParseInt(r.Query.Get(name), 10, 32)
	if err != nil {
		return 0, apierror.Invalid(name, r.Query.Get(name), "Must be a number.")
	}
	return int32(n), nil
}

// Location is that of a GKE call.
func (r *Call) Location() string {
	location, _, _ := strings.Cut(strings.TrimPrefix(r.Resource, "locations/"), "/")
	return location
}

// Method names a call as Google's reference does.
func (r *Call) Method() string {
	verb, _, _ := strings.Cut(r.Route, " ")
	switch {
	case r.Verb != "":
		return r.Verb
	case verb == http.MethodPost:
		return "insert"
	case verb == http.MethodPut:
		return "update"
	case verb == http.MethodGet && r.Name == "" && r.Collection != "":
		return "list"
	}
	return strings.ToLower(verb)
}

// Permission names the IAM permission that guards a call.
func (r *Call) Permission() string {
	collection, verb := cmp.Or(r.Collection, "projects"), r.Method()
	switch {
	case collection == "getXpnHost":
		collection, verb = "projects", "get"
	case collection == "advice":
		verb = r.Name
	case verb == "resizeRequests" && strings.HasPrefix(r.Route, http.MethodGet):
		verb = "get"
	case collection == "operations":
		collection = map[link.Scopes]string{link.InZone: "zone", link.InRegion: "region", link.InGlobal: "global", link.InProject: "global"}[link.ScopeKind(r.Scope)] + "Operations"
		verb = strings.Replace(verb, "wait", "get", 1)
	case verb == "insert":
		verb = "create"
	case verb == "serialPort":
		verb = "getSerialPortOutput"
	case verb == "family":
		verb = "getFromFamily"
	case verb == "getHealth" || strings.HasPrefix(verb, "list") && r.Name != "":
		verb = "get"
	case verb == "patch" || strings.HasPrefix(collection, "instanceGroup") && r.Verb != "":
		verb = "update"
	}
	return "compute." + collection + "." + verb
}

// Parse reads a request for any of the simulated services.
func Parse(req *http.Request) (*Call, error) {
	r := &Call{Query: req.URL.Query()}
	if rest, ok := strings.CutPrefix(req.URL.Path, ServiceRoot); ok {
		r.parseServicePath(req.Method, rest)
	} else if rest, ok := strings.CutPrefix(req.URL.Path, "/compute/v1/projects/"); !ok || !r.parseComputePath(req.Method, rest) {
		return nil, apierror.NotSimulated(req.Method + " " + req.URL.Path)
	}
	if req.Body != nil {
		var err error
		if r.Body, err = io.ReadAll(http.MaxBytesReader(nil, req.Body, MaxBodyBytes)); err != nil {
			return nil, apierror.BadRequest("Could not read the request: %v.", err)
		}
	}
	return r, nil
}

func (r *Call) parseComputePath(method, rest string) (ok bool) {
	parts := strings.Split(strings.TrimSuffix(rest, "/"), "/")
	r.Project = projectID(parts[0])
	r.Scope, parts = link.CutScope(parts[1:])
	if len(parts) > 5 || len(parts) > 3 && parts[2] != "resizeRequests" {
		return false
	}
	parts = append(parts, "", "", "", "", "")
	r.Collection, r.Name, r.Verb, r.Child = parts[0], parts[1], parts[2], parts[3]
	switch {
	case r.Collection == "images" && r.Name == "family":
		r.Name, r.Verb = r.Verb, "family"
	case r.Scope == link.Aggregated:
		r.Name, r.Verb = "", r.Name
	}
	r.Route = method + " " + link.Join(r.Collection, wildcard(r.Name), r.Verb, wildcard(r.Child), parts[4])
	return true
}

func wildcard(name string) string {
	if name == "" {
		return ""
	}
	return "*"
}

// parseServicePath reads what follows /v1/projects/: the project, then collections and names by turns.
func (r *Call) parseServicePath(method, rest string) {
	rest, verb, hasVerb := strings.Cut(rest, ":")
	project, rest, _ := strings.Cut(rest, "/")
	r.Project, r.Resource, r.Service = projectID(project), rest, "container"
	parts := strings.Split(rest, "/")
	for i := 1; i < len(parts); i += 2 {
		r.Name, parts[i] = parts[i], "*"
	}
	r.Route = method + " " + strings.Join(parts, "/")
	if hasVerb {
		r.Route += ":" + verb
	}
	if rest == "" {
		r.Service = "cloudresourcemanager"
	}
	if parts[0] == "location" {
		r.Service = "monitoring"
	}
	if parts[0] == "serviceAccounts" {
		r.Service = "iam"
		if project == "-" {
			r.Project = link.Project
		}
	}
}

// A Handler answers a call that needs no Compute Engine operation, with a proto message or a
// value for encoding/json.
type Handler func(r *Call) (any, error)

// An endpoint is a method of GKE, IAM or Resource Manager. It makes its change at once.
type endpoint struct {
	Permission string
	Serve      Handler
}

// Endpoints are those methods by route.
type Endpoints map[string]endpoint

// Add serves a route to callers that have a permission.
func (e Endpoints) Add(route, permission string, serve Handler) {
	e[route] = endpoint{permission, serve}
}

func projectID(idOrNumber string) string {
	if idOrNumber == link.ProjectNumber {
		return link.Project
	}
	return idOrNumber
}
