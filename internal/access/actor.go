// Package access says who is acting. Every use case takes an Actor, and every job and revision records one.
package access

import "context"

// Actor is the person or program behind a request.
type Actor struct {
	Name string
}

// Owner is whoever holds the server's token, or uses the demo on loopback.
var Owner = Actor{Name: "owner"}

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
