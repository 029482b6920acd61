package gcp

import (
	"context"
	"iter"
	"time"

	compute "cloud.google.com/go/compute/apiv1"
	"github.com/googleapis/gax-go/v2"
)

// once turns off the retries built into Google's client, which go on for ten minutes and cover only some calls.
var once = gax.WithRetry(func() gax.Retryer { return nil })

// readPauses are the waits between the tries of a read. They are short: a page may be waiting, and jobs and watchers
// back off by themselves.
var readPauses = []time.Duration{200 * time.Millisecond, 800 * time.Millisecond}

// read makes a call that changes nothing, trying again after errors that may pass.
func read[T any](ctx context.Context, call func() (T, error)) (T, error) {
	for try := 0; ; try++ {
		value, err := abandonable(ctx, call)
		if err == nil {
			err = checkNamed(value)
		}
		err = classify(err)
		if !ClassOf(err).Passing() || try == len(readPauses) || gax.Sleep(ctx, readPauses[try]) != nil {
			return value, err
		}
	}
}

// abandonable returns when ctx ends, even if call does not: list iterators ignore their context. The call that is left
// behind ends within requestTimeout.
func abandonable[T any](ctx context.Context, call func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	var none T
	if ctx.Err() != nil {
		return none, ctx.Err()
	}
	done := make(chan result, 1)
	go func() {
		value, err := call()
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// list reads every page of a list.
func list[T any](ctx context.Context, pages func() iter.Seq2[T, error]) ([]T, error) {
	return read(ctx, func() ([]T, error) {
		var items []T
		for item, err := range pages() {
			if err != nil {
				return nil, err
			}
			items = append(items, item)
		}
		return items, nil
	})
}

// Aggregated is a list over every zone and region.
type Aggregated[T any] struct {
	Items []T
	// Unreachable names the scopes that Google could not read, such as zones/us-central1-a. While there is one, absence
	// from Items proves nothing.
	Unreachable []string
}

// scoped is the iterator of an aggregated list. Only its raw response holds the page's unreachable scopes.
type scoped[P any] struct {
	pairs    iter.Seq2[P, error]
	response *any
}

// aggregate reads every page of an aggregated list. open returns a pair's scope, its items and its warning's code.
func aggregate[P, T any](ctx context.Context, start func() scoped[P], open func(P) (string, []T, string)) (Aggregated[T], error) {
	return read(ctx, func() (Aggregated[T], error) {
		var all Aggregated[T]
		missed := map[string]bool{}
		miss := func(scopes ...string) {
			for _, scope := range scopes {
				if !missed[scope] {
					missed[scope], all.Unreachable = true, append(all.Unreachable, scope)
				}
			}
		}
		pages := start()
		notePage := func() {
			if page, ok := (*pages.response).(interface{ GetUnreachables() []string }); ok {
				miss(page.GetUnreachables()...)
			}
		}
		for pair, err := range pages.pairs {
			if err != nil {
				return Aggregated[T]{}, err
			}
			scope, items, warning := open(pair)
			all.Items = append(all.Items, items...)
			if warning == "UNREACHABLE" {
				miss(scope)
			}
			notePage()
		}
		notePage()
		return all, nil
	})
}

type (
	groupPair    = compute.InstanceGroupManagersScopedListPair
	templatePair = compute.InstanceTemplatesScopedListPair
	scalerPair   = compute.AutoscalersScopedListPair
	instancePair = compute.InstancesScopedListPair
	backendPair  = compute.BackendServicesScopedListPair
)
