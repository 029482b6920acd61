package compute

import (
	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/rest"
)

// A Mutation checks a call and returns the change that it asks for. It runs
// twice: on the call, where a refusal is an HTTP error, and when the operation
// is due, where a refusal ends the operation and a change is made.
type Mutation func(r *rest.Call) (Change, error)

// A Change is what a [Mutation] has checked and will do.
type Change func() error

// Infallible wraps a change that cannot fail.
func Infallible(do func()) Change {
	return func() error {
		do()
		return nil
	}
}

// Existing makes a mutation of a function that needs the call's target.
func Existing[T any](c *API, stored map[string]*T, do func(*rest.Call, *T) (Change, error)) Mutation {
	return func(r *rest.Call) (Change, error) {
		target := stored[r.Path()]
		if target == nil {
			return nil, c.Missing(r.Path())
		}
		return do(r, target)
	}
}

// Reading makes a handler of a function that needs the call's target, and no operation.
func Reading[T any](stored map[string]*T, do func(*rest.Call, *T) (any, error)) rest.Handler {
	return func(r *rest.Call) (any, error) {
		target := stored[r.Path()]
		if target == nil {
			return nil, apierror.NotFound(r.Path())
		}
		return do(r, target)
	}
}

// Inserting makes a mutation of a function that takes a new resource, whose name has passed [API.NameNew].
func Inserting[M any, P rest.Message[M]](c *API, do func(*rest.Call, P) (Change, error)) Mutation {
	return func(r *rest.Call) (Change, error) {
		body := P(new(M))
		if err := rest.Decode(r.Body, body); err != nil {
			return nil, err
		}
		if err := c.NameNew(r, any(body).(interface{ GetName() string }).GetName()); err != nil {
			return nil, err
		}
		return do(r, body)
	}
}

// Deleting makes a mutation that deletes a resource unless it is in use, and then runs the clean-ups.
func Deleting[T any](c *API, stored map[string]*T, cleanUps ...func(*rest.Call)) Mutation {
	return Existing(c, stored, func(r *rest.Call, _ *T) (Change, error) {
		return Infallible(func() {
			delete(stored, r.Path())
			for _, cleanUp := range cleanUps {
				cleanUp(r)
			}
		}), c.checkUnused(r)
	})
}
