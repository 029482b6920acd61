// Package compute is the frame of Compute Engine: it routes calls, lists
// collections, resolves links and serves the project and its catalog. It knows
// no other resource. Each package beneath it adds its own routes to an [API].
package compute

import (
	"net/http"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/catalog"
	"drover/internal/sandbox/fault"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/operation"
	"drover/internal/sandbox/quota"
	"drover/internal/sandbox/rest"
	"drover/internal/sandbox/sim"
)

// An API is Compute Engine's routes, with what all of its resources share.
type API struct {
	*sim.World
	Catalog    *catalog.Catalog
	Quota      *quota.Controller
	Operations *operation.Controller

	pageSize    int
	collections map[string]Collection
	handlers    map[string]rest.Handler
	mutations   map[string]Mutation
	users       map[string][]func(resource string) string
}

// New returns an API whose lists have at most pageSize items a page.
func New(world *sim.World, pageSize int) *API {
	c := &API{
		World: world, Catalog: catalog.Load(), Quota: quota.New(world), pageSize: pageSize,
		collections: map[string]Collection{}, handlers: map[string]rest.Handler{}, mutations: map[string]Mutation{}, users: map[string][]func(string) string{},
	}
	c.Operations = operation.New(world, c.apply)
	c.Handle("GET ", c.getProject)
	c.Handle("GET getXpnHost", getHost)
	c.Handle(WaitRoute, c.get)
	c.Serve("operations", Stored("operation", link.InGlobal|link.InZone|link.InRegion, c.Operations.ByPath, operation.Show))
	c.Serve("zones", c.zones())
	c.Serve("regions", c.regions())
	c.Serve("machineTypes", c.machineTypes())
	c.Serve("acceleratorTypes", c.acceleratorTypes())
	c.Serve("diskTypes", diskTypes())
	return c
}

// WaitRoute answers at once here. Whoever holds the lock has to do the waiting.
const WaitRoute = "POST operations/*/wait"

// Serve makes a collection readable, and lets links to it resolve.
func (c *API) Serve(name string, k Collection) { c.collections[name] = k }

// Handle serves a route, such as "GET images/*/family", that starts no operation.
func (c *API) Handle(route string, h rest.Handler) { c.handlers[route] = h }

// Mutate serves a route, such as "POST disks/*/resize", with an operation.
func (c *API) Mutate(route string, m Mutation) { c.mutations[route] = m }

// Dispatch answers a call to Compute Engine.
func (c *API) Dispatch(r *rest.Call) (any, error) {
	if err := c.checkPath(r); err != nil {
		return nil, err
	}
	if err := c.Faults.Refusal("compute", r.Permission(), r.Scope, link.Join("projects", r.Project, r.Path())); err != nil {
		return nil, err
	}
	if nameOf := c.collections[r.Collection].NameOf; nameOf != nil {
		r.Name = nameOf(r.Scope, r.Name)
	}
	if handle, ok := c.handlers[r.Route]; ok {
		return handle(r)
	}
	if _, ok := c.mutations[r.Route]; ok && r.Scope != link.Aggregated {
		return c.startOperation(r)
	}
	switch r.Route {
	case "GET " + r.Collection + "/*":
		return c.get(r)
	case "GET " + r.Collection:
		return c.list(r)
	}
	return nil, apierror.NotSimulated(r.Route)
}

// checkPath refuses a project, place or collection that does not exist.
func (c *API) checkPath(r *rest.Call) error {
	k, known := c.collections[r.Collection]
	switch {
	case r.Project == link.HostProject:
		if !k.Shared || c.Faults.Has(fault.MissingHostPermission(r.Permission())) {
			return apierror.Forbidden(r.Permission(), link.Join("projects", r.Project, r.Path()))
		}
	case r.Project != link.Project && (!k.Public || len(k.Names(r)) == 0):
		return apierror.NotFound("projects/" + r.Project)
	}
	if (r.Route == "GET " || r.Route == "GET getXpnHost") && r.Scope == "" {
		return nil
	}
	if !known || r.Scope != link.Aggregated && k.Scopes&link.ScopeKind(r.Scope) == 0 {
		return apierror.NotSimulated(r.Path())
	}
	if plural, name, ok := strings.Cut(r.Scope, "/"); ok && !slices.Contains(c.Catalog.Scopes, r.Scope) {
		noun := strings.TrimSuffix(plural, "s")
		return apierror.Invalid(noun, name, "Unknown %s.", noun)
	}
	return nil
}

func (c *API) startOperation(r *rest.Call) (any, error) {
	op, err := c.Operations.Start(r, func() (targetID uint64, err error) {
		if _, err := c.mutations[r.Route](r); err != nil {
			return 0, err
		}
		r.NewID = c.NewID()
		if target, ok := c.collections[r.Collection].Find(r).(interface{ GetId() uint64 }); ok {
			return target.GetId(), nil
		}
		return r.NewID, nil
	})
	if err != nil {
		return nil, err
	}
	return operation.Show(op), c.Save()
}

// apply checks a call that has a mutation, and makes its change.
func (c *API) apply(r *rest.Call) error {
	commit, err := c.mutations[r.Route](r)
	if err != nil {
		return err
	}
	return commit()
}

// Perform makes a change at once, with no operation and whatever faults refuse calls.
// The target is a path with any query, and the body is JSON.
func (c *API) Perform(method, target, body string) error {
	req, err := http.NewRequest(method, link.Root+link.Qualified(target), strings.NewReader(body))
	if err != nil {
		return err
	}
	r, err := rest.Parse(req)
	if err != nil {
		return err
	}
	if c.mutations[r.Route] == nil {
		return apierror.NotSimulated(r.Route)
	}
	if err := c.checkPath(r); err != nil {
		return err
	}
	r.NewID = c.NewID()
	return c.apply(r)
}

// Insert performs the insertion of a resource.
func (c *API) Insert(scope, collection string, resource proto.Message) error {
	body, err := protojson.Marshal(resource)
	if err != nil {
		return err
	}
	return c.Perform(http.MethodPost, link.Join(scope, collection), string(body))
}
