// Package access says who is acting and what they may see and do. Every use case takes an Actor, and every job and
// revision records one. Whatever no role allows is denied.
package access

import (
	"context"
	"fmt"
	"slices"
)

// Actor is the person or program behind a request. The zero Actor may do nothing.
type Actor struct {
	// Name is an email address, "owner", or "token:" and a token's name.
	Name string
	// Person answers for what is done: the person themselves, or whoever made the token.
	Person Person
	Roles  Roles
}

// Owner is whoever holds the server's token, or uses the demo on loopback.
var Owner = Actor{Name: "owner", Person: Person{Name: "owner"}, Roles: Roles{Everywhere: Admin}}

// IsToken reports whether the actor is a named API token.
func (a Actor) IsToken() bool { return a.Name != a.Person.Name }

// Is reports whether the actor has at least a role in a project. Asked of Everywhere, it means in all of them.
func (a Actor) Is(role Role, project string) bool { return a.Roles.In(project).covers(role) }

// IsAnywhere reports whether the actor has at least a role in some project.
func (a Actor) IsAnywhere(role Role) bool {
	for _, held := range a.Roles {
		if held.covers(role) {
			return true
		}
	}
	return false
}

// AsGranter returns the actor with the roles that count for giving and removing roles. An admin of all projects may do that
// even in one where they are blocked, or a project could be left with nobody to undo a block.
func (a Actor) AsGranter() Actor {
	if a.Is(Admin, Everywhere) {
		a.Roles = Roles{Everywhere: Admin}
	}
	return a
}

// Among returns those of the projects in which the actor has at least a role.
func (a Actor) Among(role Role, projects []string) []string {
	return slices.DeleteFunc(slices.Clone(projects), func(project string) bool { return !a.Is(role, project) })
}

// Need returns a *Denied unless the actor has at least a role in a project.
func (a Actor) Need(role Role, project string) error {
	switch {
	case a.Is(role, project):
		return nil
	case project == Everywhere:
		return Deny("This needs the %s role in all projects.", role)
	case !a.Is(Viewer, project): // the project's name may be news to them
		return Deny("You have no role in the project that this is about. An admin can give you one.")
	default:
		return Deny("This needs the %s role in %s, where yours is %s.", role, project, a.Roles.In(project))
	}
}

// NeedEach returns a *Denied unless the actor has at least a role in each of the projects.
func (a Actor) NeedEach(role Role, projects []string) error {
	for _, project := range projects {
		if err := a.Need(role, project); err != nil {
			return err
		}
	}
	return nil
}

// NeedAnywhere returns a *Denied unless the actor has at least a role in some project.
func (a Actor) NeedAnywhere(role Role) error {
	if a.IsAnywhere(role) {
		return nil
	}
	return Deny("This needs the %s role in a project.", role)
}

// Denied is a request that the actor may not make. Its words are for them.
type Denied struct{ Message string }

func (d *Denied) Error() string { return d.Message }

// Deny returns a *Denied.
func Deny(format string, args ...any) error { return &Denied{Message: fmt.Sprintf(format, args...)} }

type actorKey struct{}

// NewContext returns a context that carries the signed-in actor.
func NewContext(ctx context.Context, actor Actor) context.Context {
	return context.WithValue(ctx, actorKey{}, actor)
}

// FromContext returns the signed-in actor, or the zero Actor.
func FromContext(ctx context.Context) Actor {
	actor, _ := ctx.Value(actorKey{}).(Actor)
	return actor
}
