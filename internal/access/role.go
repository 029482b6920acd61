package access

import (
	"maps"
	"slices"
	"strings"
)

// Role is what somebody may do in a project. Each includes those before it.
type Role string

// The roles.
const (
	// Blocked keeps a person out, whatever their domain has been granted.
	Blocked Role = "blocked"
	// Viewer sees groups, plans and jobs, less the values that may be secrets.
	Viewer Role = "viewer"
	// Operator sees everything, and makes and approves changes.
	Operator Role = "operator"
	// Admin also grants roles, makes tokens, sets the project's policy and reads its audit log.
	Admin Role = "admin"
)

// Ranks lists the roles that allow something, lowest first.
var Ranks = []Role{Viewer, Operator, Admin}

func (r Role) rank() int { return slices.Index(Ranks, r) }

func (r Role) covers(wanted Role) bool { return wanted.rank() >= 0 && r.rank() >= wanted.rank() }

// Everywhere stands for all projects, present and future, and for what concerns the whole server.
const Everywhere = "*"

// Roles are somebody's roles by project. A project's own entry comes before that of Everywhere.
type Roles map[string]Role

// In returns the role in a project, or "".
func (r Roles) In(project string) Role {
	if role, ok := r[project]; ok {
		return role
	}
	return r[Everywhere]
}

// Scope is a set of projects, in a form that a query can use.
type Scope struct {
	// All turns Projects into those that are left out.
	All      bool
	Projects []string
}

// Scope returns the projects in which there is at least a role.
func (r Roles) Scope(role Role) Scope {
	scope := Scope{All: r[Everywhere].covers(role)}
	for _, project := range slices.Sorted(maps.Keys(r)) {
		if r[project].covers(role) != scope.All {
			scope.Projects = append(scope.Projects, project)
		}
	}
	return scope
}

// Within returns the roles, each lowered to the limit's where that is less.
func (r Roles) Within(limit Roles) Roles {
	lowered := Roles{}
	for _, roles := range []Roles{r, limit} {
		for project := range roles {
			lowered[project] = slices.MinFunc([]Role{r.In(project), limit.In(project)}, byRank)
		}
	}
	return lowered
}

func byRank(a, b Role) int { return a.rank() - b.rank() }

// Person is somebody who has signed in.
type Person struct {
	// Name is an email address in lower case, or "owner".
	Name string `json:"name"`
	// Domain is the one that their provider says they belong to, if any.
	Domain string `json:"domain,omitempty"`
}

// Subjects returns the subjects of the grants that apply to the person.
func (p Person) Subjects() []string { return []string{p.Name, "@" + p.Domain} }

// Grant gives a role in a project, or Everywhere.
type Grant struct {
	// Subject is an email address, or "@" and a domain.
	Subject string
	Project string
	Role    Role
}

// IsDomain reports whether the grant is for everyone in a domain.
func (g Grant) IsDomain() bool { return strings.HasPrefix(g.Subject, "@") }

// Holder returns the person whom the grant is for. For a domain, that is a member with no grant of their own.
func (g Grant) Holder() Person {
	_, domain, _ := strings.Cut(g.Subject, "@")
	return Person{Name: g.Subject, Domain: domain}
}

// OverriddenBy returns the one among some grants that gives the holder another role in the grant's project, if any does.
func (g Grant) OverriddenBy(grants []Grant) (Grant, bool) {
	holder := g.Holder()
	role := holder.Actor(grants).Roles.In(g.Project)
	for _, other := range grants {
		applies := slices.Contains(holder.Subjects(), other.Subject) && (other.Project == g.Project || other.Project == Everywhere)
		if applies && other.Role == role && role != g.Role {
			return other, true
		}
	}
	return Grant{}, false
}

// Actor returns the person with the roles that some grants give them: in each project the highest, unless they are
// blocked there.
func (p Person) Actor(grants []Grant) Actor {
	if p == Owner.Person {
		return Owner
	}
	grants = slices.DeleteFunc(slices.Clone(grants), func(g Grant) bool { return !slices.Contains(p.Subjects(), g.Subject) })
	roles := Roles{}
	for _, grant := range grants {
		var held []Role
		for _, other := range grants {
			if other.Project == grant.Project || other.Project == Everywhere {
				held = append(held, other.Role)
			}
		}
		roles[grant.Project] = slices.MaxFunc(held, byRank)
		if slices.Contains(held, Blocked) {
			roles[grant.Project] = Blocked
		}
	}
	return Actor{Name: p.Name, Person: p, Roles: roles}
}
