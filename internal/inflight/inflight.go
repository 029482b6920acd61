// Package inflight lets callers that want the same thing at the same time share one call. It is singleflight with
// types, with a wait that a context can end, and with a cache for those who also keep the answer.
//
// Every wait is on a channel, so it counts as blocked under testing/synctest.
package inflight

import (
	"context"
	"fmt"
	"maps"
	"runtime/debug"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

// Group holds the calls in flight, by key. Its zero value is ready for use.
type Group[T any] struct{ calls singleflight.Group }

// Call is one caller's share in a call. It can be waited for once.
type Call[T any] <-chan singleflight.Result

// panicked carries a panic to those who wait, where a request or a job can recover from it. Left to singleflight, it
// would end the process.
type panicked struct{ error }

// Join returns the call in flight under key. If there is none, it starts fn in a new goroutine. It never blocks.
func (g *Group[T]) Join(key string, fn func() (T, error)) Call[T] {
	return g.calls.DoChan(key, func() (value any, err error) {
		defer func() {
			if cause := recover(); cause != nil {
				err = panicked{fmt.Errorf("%v\n%s", cause, debug.Stack())}
			}
		}()
		return fn()
	})
}

// Forget makes the next Join start a new call. One that is in flight goes on for those who have joined it.
func (g *Group[T]) Forget(key string) { g.calls.Forget(key) }

// Wait returns the call's result, or ctx's error if ctx ends first. Giving up does not stop the call.
func (c Call[T]) Wait(ctx context.Context) (value T, err error) {
	select {
	case <-ctx.Done():
		return value, ctx.Err()
	case result := <-c:
		if cause, ok := result.Err.(panicked); ok { //nolint:errorlint // it is never wrapped
			panic(cause)
		}
		value, _ = result.Val.(T)
		return value, result.Err
	}
}

// Cache shares calls and keeps their answers, errors included, until they expire. Its zero value is ready for use.
type Cache[T any] struct {
	calls Group[T]

	mu      sync.Mutex
	answers map[string]*answer[T]
	sweptAt time.Time
}

type answer[T any] struct {
	version any
	value   T
	err     error
	// expires is zero while the call is in flight.
	expires time.Time
}

func (a *answer[T]) expired() bool { return !a.expires.IsZero() && !time.Now().Before(a.expires) }

// Get returns the answer under key, and calls ask if there is none, or only one for another version. The version must be
// comparable, and may be nil. The call outlives a caller that gives up, since others may be waiting for it.
func (c *Cache[T]) Get(ctx context.Context, key string, version any, ask func(context.Context) (value T, expires time.Time, err error)) (T, error) {
	c.mu.Lock()
	a := c.answers[key]
	if a == nil || a.version != version || a.expired() {
		a = c.add(key, version)
	}
	if !a.expires.IsZero() {
		c.mu.Unlock()
		return a.value, a.err
	}
	call := c.calls.Join(key, func() (T, error) {
		value, expires, err := ask(context.WithoutCancel(ctx))
		c.mu.Lock()
		defer c.mu.Unlock()
		a.value, a.expires, a.err = value, expires, err
		return value, err
	})
	c.mu.Unlock()
	return call.Wait(ctx)
}

// add replaces the answer under key with an empty one. At most once a second, it also drops those that have expired.
func (c *Cache[T]) add(key string, version any) *answer[T] {
	if c.answers == nil {
		c.answers = map[string]*answer[T]{}
	}
	if time.Since(c.sweptAt) >= time.Second {
		maps.DeleteFunc(c.answers, func(_ string, a *answer[T]) bool { return a.expired() })
		c.sweptAt = time.Now()
	}
	c.calls.Forget(key)
	c.answers[key] = &answer[T]{version: version}
	return c.answers[key]
}

// Forget drops the answer under key. No later Get is answered by a call that began before.
func (c *Cache[T]) Forget(key string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.answers, key)
}
