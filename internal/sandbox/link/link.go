// Package link reads and writes the paths of resources. A path lies within the
// project, as in "zones/Z/disks/D", and its scope is "zones/Z", "regions/R" or "global".
package link

import (
	"path"
	"slices"
	"strings"
)

const (
	// Project is the one that every path lies in, unless it names another.
	Project = "demo-project"
	// ProjectNumber is the number of [Project].
	ProjectNumber = "123456789012"
	// OtherProject is the second service project. Each of the two is simulated as [Project], and knows the other by this name.
	OtherProject = "demo-staging"
	// OtherProjectNumber is the number of [OtherProject].
	OtherProjectNumber = "210987654321"
	// HostProject holds the Shared VPC that both use, and nothing else.
	HostProject = "demo-host"

	// Root starts every link, whichever host was called.
	Root = "https://www.googleapis.com/compute/v1/"
	// Global is the scope of a resource that has no place.
	Global = "global"
	// Aggregated is the scope of a list of every place.
	Aggregated = "aggregated"
)

// Scopes says where a kind of resource lives.
type Scopes uint8

// The kinds of scope.
const (
	InProject Scopes = 1 << iota
	InGlobal
	InRegion
	InZone
)

// ScopeKind returns the kind of one scope.
func ScopeKind(scope string) Scopes {
	switch {
	case scope == Global:
		return InGlobal
	case strings.HasPrefix(scope, "regions/"):
		return InRegion
	case strings.HasPrefix(scope, "zones/"):
		return InZone
	}
	return InProject
}

// CutScope splits the parts of a path after its scope, which may be "".
func CutScope(parts []string) (scope string, rest []string) {
	switch {
	case len(parts) > 1 && (parts[0] == Global || parts[0] == Aggregated):
		return parts[0], parts[1:]
	case len(parts) > 2 && (parts[0] == "zones" || parts[0] == "regions"):
		return parts[0] + "/" + parts[1], parts[2:]
	}
	return "", parts
}

// Scope returns the scope of a path, or "".
func Scope(resource string) string {
	resource = strings.TrimPrefix(resource, "projects/"+HostProject+"/")
	first, rest, _ := strings.Cut(resource, "/")
	if first == "zones" || first == "regions" {
		place, _, _ := strings.Cut(rest, "/")
		return resource[:min(len(resource), len(first)+1+len(place))]
	}
	if first == Global {
		return Global
	}
	return ""
}

// Region takes a zone or a region, as a name or a scope. It returns "global" unchanged.
func Region(place string) string {
	name := path.Base(place)
	if strings.Count(name, "-") == 2 {
		return name[:strings.LastIndex(name, "-")]
	}
	return name
}

// ZoneAndRegion returns the zone and region fields of a resource in scope.
func ZoneAndRegion(scope string) (zone, region *string) {
	if ScopeKind(scope) == InZone {
		zone = To(scope)
	}
	if ScopeKind(scope) == InRegion {
		region = To(scope)
	}
	return zone, region
}

// Join joins the parts of a path that are not empty.
func Join(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), "/")
}

// To returns the full link to a path.
func To(resource string) *string { return new(Root + Qualified(resource)) }

// Path reduces a full or partial link to a path within the project. A link
// into another project keeps its "projects/P/".
func Path(link string) string {
	if i := strings.Index(link, "/projects/"); i >= 0 && strings.Contains(link[:i], "://") {
		link = link[i+1:]
	}
	link = strings.TrimPrefix(link, "/")
	link = strings.TrimPrefix(link, "projects/"+ProjectNumber+"/")
	return strings.TrimPrefix(link, "projects/"+Project+"/")
}

// Within returns the path of a link, or of a bare name within a scope.
func Within(nameOrLink, scope, collection string) string {
	if strings.Contains(nameOrLink, "/") {
		return Path(nameOrLink)
	}
	return Join(scope, collection, nameOrLink)
}

// RegionScope returns "regions/R" for a zone or a region.
func RegionScope(place string) string { return "regions/" + Region(place) }

// Qualified puts a path under the project, unless it names one.
func Qualified(path string) string {
	if strings.HasPrefix(path, "projects/") {
		return path
	}
	return "projects/" + Project + "/" + path
}
