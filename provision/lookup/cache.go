// Package lookup asks Google what a plan's checks and the wizard's lists need to know, and remembers the answers for a
// while. Callers that want the same thing at the same time share one call.
package lookup

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"drover/internal/gcp"
	"drover/internal/inflight"
)

// How long answers are kept. What Google sells changes seldom; what a project holds may have been made a moment ago.
const (
	keepOffers  = time.Hour
	keepImages  = 5 * time.Minute
	keepProject = 30 * time.Second
	// keepFamily is short because whoever has just published an image looks for the offer to update at once.
	keepFamily = 5 * time.Second
	// keepFailure spares a page that checks at every keystroke from waiting on the same failure each time.
	keepFailure = 2 * time.Second
	// timeout bounds one look-up, so that a check says "not checked" rather than hang.
	timeout = 15 * time.Second
)

// Cache is safe for concurrent use. What it returns is shared and must not be changed.
type Cache struct {
	cloud   *gcp.Client
	answers inflight.Cache[any]
	// turns gathers the callers of each key that has lately been asked for afresh.
	turns inflight.Cache[*inflight.Latest[struct{}]]
	// stalled is what Stalled reports.
	stalled atomic.Bool
}

// New returns an empty cache.
func New(cloud *gcp.Client) *Cache { return &Cache{cloud: cloud} }

type (
	freshKey  struct{}
	repeatKey struct{}
)

// Repeated returns a context in which Fresh has no effect. It is for a page that draws its preview every few seconds.
func Repeated(ctx context.Context) context.Context { return context.WithValue(ctx, repeatKey{}, true) }

// Fresh returns a context whose look-ups of what a project holds, images among them, go to Google whatever is cached.
// What zones sell still comes from the cache.
func Fresh(ctx context.Context) context.Context {
	if ctx.Value(repeatKey{}) != nil || ctx.Value(freshKey{}) != nil {
		return ctx
	}
	return context.WithValue(ctx, freshKey{}, new(inflight.Cache[struct{}]))
}

// forget drops an answer. Of many requests at once, one does so for all, and they then share the next call.
func (c *Cache) forget(ctx context.Context, key string) {
	turn, err := c.turns.Get(ctx, key, nil, func(context.Context) (*inflight.Latest[struct{}], time.Time, error) {
		return &inflight.Latest[struct{}]{}, time.Now().Add(keepImages), nil
	})
	if err != nil {
		return
	}
	_, _ = turn.Get(ctx, inflight.Afresh, func(context.Context) (struct{}, error) { // it fails only when ctx ends
		c.answers.Forget(key)
		return struct{}{}, nil
	})
}

// cached returns the answer under key, calling ask if there is none. A context from Fresh drops each answer once.
func cached[T any](ctx context.Context, c *Cache, key string, keep time.Duration, ask func(context.Context) (T, error)) (T, error) {
	if dropped, fresh := ctx.Value(freshKey{}).(*inflight.Cache[struct{}]); fresh && keep < keepOffers {
		_, _ = dropped.Get(ctx, key, nil, func(ctx context.Context) (struct{}, time.Time, error) { // it fails only when ctx ends
			c.forget(ctx, key)
			return struct{}{}, time.Now().Add(keepOffers), nil
		})
	}
	waiting, stop := c.bounded(ctx)
	defer stop()
	answer, err := c.answers.Get(waiting, key, nil, func(ctx context.Context) (any, time.Time, error) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		value, err := ask(ctx)
		if ctx.Err() == nil {
			c.stalled.Store(false)
		}
		if err != nil {
			keep = keepFailure
		}
		return value, time.Now().Add(keep), err
	})
	if err != nil && errors.Is(err, waiting.Err()) && ctx.Err() == nil {
		c.stalled.Store(true)
		err = ErrUnanswered
	}
	value, _ := answer.(T)
	return value, err
}
