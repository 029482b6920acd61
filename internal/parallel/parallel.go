// Package parallel runs functions side by side. Unlike sync.WaitGroup and errgroup, it raises a panic in one of them again
// in the goroutine that waits, where a request or a job can recover from it. Left where it began, it would end the process.
package parallel

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// WaitGroup takes the place of a sync.WaitGroup. Its zero value is ready for use.
type WaitGroup struct {
	tasks sync.WaitGroup
	first firstPanic
}

// Go calls a function in a new goroutine.
func (g *WaitGroup) Go(task func()) {
	g.tasks.Go(func() {
		defer g.first.catch()
		task()
	})
}

// Wait returns once every function has.
func (g *WaitGroup) Wait() {
	g.tasks.Wait()
	g.first.raise()
}

// Each calls a function for each item, for at most limit of them at a time. It returns the first error, which ends the
// context of the other calls.
func Each[T any](ctx context.Context, items []T, limit int, task func(ctx context.Context, i int, item T) error) error {
	var first firstPanic
	defer first.raise()
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.SetLimit(limit)
	for i, item := range items {
		tasks.Go(func() error {
			defer first.catch()
			return task(ctx, i, item)
		})
	}
	return tasks.Wait()
}

// firstPanic keeps a panic with the stack on which it began.
type firstPanic struct{ text atomic.Pointer[string] }

// catch must be deferred.
func (p *firstPanic) catch() {
	if cause := recover(); cause != nil {
		p.text.CompareAndSwap(nil, new(fmt.Sprintf("%v\n%s", cause, debug.Stack())))
	}
}

func (p *firstPanic) raise() {
	if text := p.text.Load(); text != nil {
		panic(*text)
	}
}
