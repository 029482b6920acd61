package gcp

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
)

// postedReads are the methods that Google takes by POST although they change nothing.
var postedReads = []string{"listManagedInstances", "listPerInstanceConfigs", "listInstances", "getHealth", "capacity", "wait", "testIamPermissions", "query", "getIamPolicy"}

func onlyReads(request *http.Request) bool {
	path := request.URL.Path
	method := path[strings.LastIndexAny(path, "/:")+1:]
	return request.Method == http.MethodGet || request.Method == http.MethodPost && slices.Contains(postedReads, method)
}

// RefuseWrites makes every call that would change something fail before it is sent, from now on.
func (c *Client) RefuseWrites() { c.guard.readOnly.Store(true) }

// writeGuard lies under every call, so that a read-only server stays so whatever the code above it does.
type writeGuard struct {
	next     http.RoundTripper
	readOnly atomic.Bool
}

func (g *writeGuard) RoundTrip(request *http.Request) (*http.Response, error) {
	if !g.readOnly.Load() || onlyReads(request) {
		return g.next.RoundTrip(request)
	}
	if request.Body != nil {
		_ = request.Body.Close() // nothing was read from it
	}
	return nil, &Error{Class: Invalid, Reason: "readOnly", Message: "This server is read-only, so it sent nothing to Google"}
}
