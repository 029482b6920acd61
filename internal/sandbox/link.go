package sandbox

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
)

const (
	// Links come back on this host whichever one was called.
	linkRoot   = "https://www.googleapis.com/compute/v1/"
	global     = "global"
	aggregated = "aggregated"
)

// scopeSet says where a kind of resource lives.
type scopeSet uint8

const (
	inProject scopeSet = 1 << iota
	inGlobal
	inRegion
	inZone
)

func scopeType(scope string) scopeSet {
	switch {
	case scope == global:
		return inGlobal
	case strings.HasPrefix(scope, "regions/"):
		return inRegion
	case strings.HasPrefix(scope, "zones/"):
		return inZone
	}
	return inProject
}

func cutScope(parts []string) (scope string, rest []string) {
	switch {
	case len(parts) > 1 && (parts[0] == global || parts[0] == aggregated):
		return parts[0], parts[1:]
	case len(parts) > 2 && (parts[0] == "zones" || parts[0] == "regions"):
		return parts[0] + "/" + parts[1], parts[2:]
	}
	return "", parts
}

func scopeOf(resource string) string {
	first, rest, _ := strings.Cut(resource, "/")
	if first == "zones" || first == "regions" {
		place, _, _ := strings.Cut(rest, "/")
		return resource[:min(len(resource), len(first)+1+len(place))]
	}
	if first == global {
		return global
	}
	return ""
}

// regionOf takes a zone or a region, as a name or a scope. It returns "global" unchanged.
func regionOf(place string) string {
	name := path.Base(place)
	if strings.Count(name, "-") == 2 {
		return name[:strings.LastIndex(name, "-")]
	}
	return name
}

// placeLinks returns the zone and region fields of a resource in scope.
func placeLinks(scope string) (zone, region *string) {
	if scopeType(scope) == inZone {
		zone = link(scope)
	}
	if scopeType(scope) == inRegion {
		region = link(scope)
	}
	return zone, region
}

func join(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), "/")
}

func link(resource string) *string { return new(linkRoot + qualified(resource)) }

func projectID(idOrNumber string) string {
	if idOrNumber == ProjectNumber {
		return Project
	}
	return idOrNumber
}

// pathOf reduces a full or partial link to a path within the project. A link
// into another project keeps its "projects/P/".
func pathOf(link string) string {
	if i := strings.Index(link, "/projects/"); i >= 0 && strings.Contains(link[:i], "://") {
		link = link[i+1:]
	}
	link = strings.TrimPrefix(link, "/")
	link = strings.TrimPrefix(link, "projects/"+ProjectNumber+"/")
	return strings.TrimPrefix(link, "projects/"+Project+"/")
}

// refer returns the path of the resource that a field links to, which must exist.
func (c *Cloud) refer(field, link, collection string) (string, error) {
	target := pathOf(link)
	if strings.HasPrefix(target, "projects/") {
		return "", notFound(target)
	}
	k := c.kinds[collection]
	scope, rest := cutScope(strings.Split(target, "/"))
	if k.scopes&scopeType(scope) == 0 || len(rest) != 2 || rest[0] != collection {
		return "", invalid(field, link, "The URL is malformed.")
	}
	if collection == "instanceTemplates" {
		rest[1] = c.templateName(scope, rest[1])
		target = join(scope, collection, rest[1])
	}
	if k.find(&call{Project: Project, Scope: scope, Collection: collection, Name: rest[1]}) != nil {
		return target, nil
	}
	return "", c.absent(target)
}

// referWithin is [Cloud.refer] for a resource that must be in a given scope.
func (c *Cloud) referWithin(scope, field, link, collection string) (string, error) {
	target, err := c.refer(field, link, collection)
	if err == nil && scopeOf(target) != scope {
		return "", invalid(field, link, "The resource must be in '%s'.", scope)
	}
	return target, err
}

// absent is the error for using a resource that does not exist, or not yet.
func (c *Cloud) absent(resource string) error {
	if c.busy(resource) {
		return notReady(resource)
	}
	return notFound(resource)
}

// placed returns the path of a link, or of a bare name within a scope.
func placed(nameOrLink, scope, collection string) string {
	if strings.Contains(nameOrLink, "/") {
		return pathOf(nameOrLink)
	}
	return join(scope, collection, nameOrLink)
}

const namePattern = "(?:[a-z](?:[-a-z0-9]{0,61}[a-z0-9])?)"

var validName = regexp.MustCompile("^" + namePattern + "$")

type resource interface {
	proto.Message
	GetName() string
}

// decodeNew reads a resource to insert, checks its name and makes it the call's target.
func (c *Cloud) decodeNew(r *call, into resource) error {
	if err := decode(r.Body, into); err != nil {
		return err
	}
	return c.nameNew(r, into.GetName())
}

// nameNew checks the name of a resource to insert, and makes it the call's target.
func (c *Cloud) nameNew(r *call, name string) error {
	if name == "" {
		return required("resource.name")
	}
	if !validName.MatchString(name) {
		return invalid("resource.name", name, "Must be a match of regex '%s'", namePattern)
	}
	r.Name = name
	if c.kinds[r.Collection].find(r) != nil || c.busy(r.path()) {
		return alreadyExists(r.path())
	}
	return nil
}
