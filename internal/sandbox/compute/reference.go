package compute

import (
	"path"
	"regexp"
	"strings"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/fault"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/rest"
)

// Resolve returns the path of the resource that a field links to, which must exist.
func (c *API) Resolve(field, ref, collection string) (string, error) {
	target := link.Path(ref)
	k := c.collections[collection]
	project := link.Project
	within, inHost := strings.CutPrefix(target, "projects/"+link.HostProject+"/")
	switch {
	case inHost && collection == "subnetworks" && c.Faults.Has(fault.MissingHostPermission("compute.subnetworks.use")):
		return "", apierror.Forbidden("compute.subnetworks.use", target)
	case inHost && k.Shared:
		project = link.HostProject
	case strings.HasPrefix(target, "projects/"):
		return "", apierror.NotFound(target)
	}
	scope, parts := link.CutScope(strings.Split(within, "/"))
	if k.Scopes&link.ScopeKind(scope) == 0 || len(parts) != 2 || parts[0] != collection {
		return "", apierror.Invalid(field, ref, "The URL is malformed.")
	}
	if k.NameOf != nil {
		parts[1] = k.NameOf(scope, parts[1])
		target = link.Join(scope, collection, parts[1])
	}
	if k.Find(&rest.Call{Project: project, Scope: scope, Collection: collection, Name: parts[1]}) != nil {
		return target, nil
	}
	return "", c.Missing(target)
}

// ResolveWithin is [API.Resolve] for a resource that must be in a given scope.
func (c *API) ResolveWithin(scope, field, ref, collection string) (string, error) {
	target, err := c.Resolve(field, ref, collection)
	if err == nil && link.Scope(target) != scope {
		return "", apierror.Invalid(field, ref, "The resource must be in '%s'.", scope)
	}
	return target, err
}

// Missing is the error for using a resource that does not exist, or not yet.
func (c *API) Missing(resource string) error {
	if c.Operations.Busy(resource) {
		return apierror.NotReady(resource)
	}
	return apierror.NotFound(resource)
}

// NameNew checks the name of a resource to insert, and makes it the call's target.
func (c *API) NameNew(r *rest.Call, name string) error {
	if name == "" {
		return apierror.Required("resource.name")
	}
	if err := rest.CheckName("resource.name", name); err != nil {
		return err
	}
	r.Name = name
	if c.collections[r.Collection].Find(r) != nil || c.Operations.Busy(r.Path()) {
		return apierror.AlreadyExists(r.Path())
	}
	return nil
}

// AddUser lets a package keep the resources that it uses from being deleted by the package below it.
// Given the path of a resource in the collection, find returns that of a user, or "".
func (c *API) AddUser(collection string, find func(resource string) string) {
	c.users[collection] = append(c.users[collection], find)
}

// UserOf returns the path of something that uses a resource, or "".
func (c *API) UserOf(resource string) string {
	for _, find := range c.users[path.Base(path.Dir(resource))] {
		if user := find(resource); user != "" {
			return user
		}
	}
	return ""
}

var capital = regexp.MustCompile("[A-Z]")

func (c *API) checkUnused(r *rest.Call) error {
	if user := c.UserOf(r.Path()); user != "" {
		return apierror.InUse(strings.ToLower(capital.ReplaceAllString(c.collections[r.Collection].Noun, "_$0")), r.Path(), user)
	}
	return nil
}
