// Package lookup asks Google what a plan's checks and the wizard's lists need to know, and remembers the answers for a
// while. Callers that want the same thing at the same time share one call.
package lookup

import (
	"context"
	"maps"
	"sync"
	"time"

	"drover/internal/gcp"
)

// How long answers are kept. What Google sells changes seldom; what a project holds may have been made a moment ago.
const (
	keepOffers  = time.Hour
	keepImages  = 5 * time.Minute
	keepProject = 30 * time.Second
	// keepFailure spares a page that checks at every keystroke from waiting on the same failure each time.
	keepFailure = 2 * time.Second
	// patience bounds one look-up, so that a check says "not checked" rather than hang.
	patience = 15 * time.Second
	// sweepAt is the number of entries from which the expired ones are dropped.
	sweepAt = 256
)

// Cache is safe for concurrent use. What it returns is shared and must not be changed.
type Cache struct {
	cloud *gcp.Client

	mu      sync.Mutex
	entries map[string]*entry
	sweepAt int
}

// entry is one call. Its other fields may be read once done is closed.
type entry struct {
	done chan struct{}

	value   any
	err     error
	expires time.Time
}

// New returns an empty cache.
func New(cloud *gcp.Client) *Cache {
	return &Cache{cloud: cloud, entries: map[string]*entry{}, sweepAt: sweepAt}
}

func (e *entry) expired(now time.Time) bool {
	select {
	case <-e.done:
		return now.After(e.expires)
	default:
		return false
	}
}

type freshKey struct{}

// Fresh returns a context whose look-ups of what a project holds, images among them, go to Google whatever is cached.
// What zones sell still comes from the cache.
func Fresh(ctx context.Context) context.Context {
	return context.WithValue(ctx, freshKey{}, new(sync.Map))
}

// wantsFresh reports whether ctx is from Fresh and has yet to ask for key.
func wantsFresh(ctx context.Context, key string) bool {
	asked, ok := ctx.Value(freshKey{}).(*sync.Map)
	if !ok {
		return false
	}
	_, before := asked.LoadOrStore(key, true)
	return !before
}

// cached returns the answer under key, calling ask if there is none. The call outlives a caller that gives up, since
// others may be waiting for it.
func cached[T any](ctx context.Context, c *Cache, key string, keep time.Duration, ask func(context.Context) (T, error)) (T, error) {
	now := time.Now()
	c.mu.Lock()
	e := c.entries[key]
	if fresh := keep < keepOffers && wantsFresh(ctx, key); fresh || e == nil || e.expired(now) {
		e = &entry{done: make(chan struct{})}
		c.add(key, e, now)
		go func() {
			defer close(e.done)
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
			defer cancel()
			if e.value, e.err = ask(ctx); e.err != nil {
				keep = keepFailure
			}
			e.expires = time.Now().Add(keep)
		}()
	}
	c.mu.Unlock()
	select {
	case <-e.done:
		return e.value.(T), e.err
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}

func (c *Cache) add(key string, e *entry, now time.Time) {
	if len(c.entries) >= c.sweepAt {
		maps.DeleteFunc(c.entries, func(_ string, old *entry) bool { return old.expired(now) })
		c.sweepAt = max(sweepAt, 2*len(c.entries))
	}
	c.entries[key] = e
}
