package gcp

import (
	"context"
	"iter"
	"slices"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"
	"github.com/googleapis/gax-go/v2"
	"google.golang.org/api/googleapi"

	"drover/internal/inflight"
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
	if ctx.Err() != nil {
		var none T
		return none, ctx.Err()
	}
	return new(inflight.Group[T]).Join("", call).Wait(ctx)
}

// get is read for one call of Google's client.
func get[R, T any](ctx context.Context, call func(context.Context, R, ...gax.CallOption) (T, error), request R) (T, error) {
	return read(ctx, func() (T, error) { return call(ctx, request, once) })
}

// do is get for the clients of IAM, Resource Manager and Cloud Billing.
func do[T any](ctx context.Context, call func(...googleapi.CallOption) (T, error)) (T, error) {
	return read(ctx, func() (T, error) { return call() })
}

// list reads every page of a list.
func list[R, T any, I interface{ All() iter.Seq2[T, error] }](ctx context.Context, call func(context.Context, R, ...gax.CallOption) I, request R) ([]T, error) {
	return read(ctx, func() ([]T, error) {
		var items []T
		for item, err := range call(ctx, request).All() {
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

// scopedList is what an aggregated list has of one scope, and scopedPair is that with the scope's name.
type (
	scopedList               interface{ GetWarning() *computepb.Warning }
	scopedPair[L scopedList] = struct {
		Key   string
		Value L
	}
)

// aggregate reads every page of an aggregated list, and keeps what items makes of each scope. start returns the list's
// iterator and its raw response, which alone holds the page's unreachable scopes.
func aggregate[L scopedList, P ~scopedPair[L], T any](ctx context.Context, items func(L) []T, start func() (iter.Seq2[P, error], *any)) (Aggregated[T], error) {
	return read(ctx, func() (Aggregated[T], error) {
		var all Aggregated[T]
		miss := func(scopes ...string) {
			for _, scope := range scopes {
				if !slices.Contains(all.Unreachable, scope) {
					all.Unreachable = append(all.Unreachable, scope)
				}
			}
		}
		pairs, response := start()
		notePage := func() {
			if page, ok := (*response).(interface{ GetUnreachables() []string }); ok {
				miss(page.GetUnreachables()...)
			}
		}
		for pair, err := range pairs {
			if err != nil {
				return Aggregated[T]{}, err
			}
			scope := scopedPair[L](pair)
			all.Items = append(all.Items, items(scope.Value)...)
			if scope.Value.GetWarning().GetCode() == "UNREACHABLE" {
				miss(scope.Key)
			}
			notePage()
		}
		notePage()
		return all, nil
	})
}
