package lookup

import (
	"context"
	"time"

	"drover/internal/gcp"
)

// ErrUnanswered is the failure of a look-up that its caller has stopped waiting for.
var ErrUnanswered error = &gcp.Error{Class: gcp.Unreachable, Message: "Google has not answered yet"}

type deadlineKey struct{}

// Within returns a context whose look-ups, all together, wait no longer than this. They go on unseen, for the next caller.
// Unlike a context's own deadline, it cuts nothing else short.
func Within(ctx context.Context, wait time.Duration) context.Context {
	return context.WithValue(ctx, deadlineKey{}, time.Now().Add(wait))
}

// Bounded returns a context that ends when the wait given to Within does.
func Bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	if deadline, ok := ctx.Value(deadlineKey{}).(time.Time); ok {
		return context.WithDeadline(ctx, deadline)
	}
	return ctx, func() {}
}

// stalledWait is how long a look-up waits for a Google that has kept another waiting in vain, and has answered none since.
const stalledWait = 2 * time.Second

// bounded is Bounded for one look-up, which also ends after stalledWait unless Google has answered something by then.
func (c *Cache) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	if ctx.Value(deadlineKey{}) != nil || !c.Stalled() {
		return Bounded(ctx)
	}
	ctx, cancel := context.WithCancel(ctx)
	time.AfterFunc(stalledWait, func() {
		if c.Stalled() {
			cancel()
		}
	})
	return ctx, cancel
}

// Stalled reports whether a caller has given up on a look-up, and none has been answered since.
func (c *Cache) Stalled() bool { return c.stalled.Load() }
