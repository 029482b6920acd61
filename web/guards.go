package web

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"runtime/debug"
	"slices"
	"strings"

	"drover/handlers"
	"drover/handlers/api"
	"drover/internal/access"
)

// maxBody leaves room for a plan of the largest size once a form has escaped it.
const maxBody = 8 << 20

const contentSecurityPolicy = "default-src 'self'; base-uri 'none'; object-src 'none'; form-action 'self'; frame-ancestors 'none'"

// fail answers in JSON under the API, and with a page elsewhere.
func fail(w http.ResponseWriter, r *http.Request, err error) {
	if isAPI(r) {
		api.Fail(w, r, err)
		return
	}
	handlers.Fail(w, r, err)
}

func isAPI(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/api/") }

// guard lets a request through unless check refuses it.
func guard(check func(http.ResponseWriter, *http.Request) error) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if err := check(w, r); err != nil {
				fail(w, r, err)
				return
			}
			next.ServeHTTP(w, r)
		})
	}
}

func secureHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentSecurityPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

// recovering answers a handler's panic like any other fault of the server's.
func recovering(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			cause := recover()
			if err, _ := cause.(error); errors.Is(err, http.ErrAbortHandler) {
				panic(cause)
			}
			if cause != nil {
				fail(w, r, fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
			}
		}()
		next.ServeHTTP(w, r)
	})
}

// knownHosts refuses a request made under a name that the owner has not given the server. Otherwise any site could
// point its own name at Drover's address and read the answers. An IP address cannot be pointed elsewhere, so all pass.
func knownHosts(names []string) func(http.Handler) http.Handler {
	names = append([]string{"localhost"}, names...)
	return guard(func(_ http.ResponseWriter, r *http.Request) error {
		host := strings.TrimSuffix((&url.URL{Host: r.Host}).Hostname(), ".")
		_, notAddress := netip.ParseAddr(host)
		if notAddress == nil || slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, host) }) {
			return nil
		}
		return handlers.NewFailure(http.StatusMisdirectedRequest, "unknown-host", "Drover does not go by that name",
			fmt.Sprintf("This server was not told that it is %q. Its owner can allow the name with --base-url or --allow-host.", host))
	})
}

// sameOrigin refuses a change that another site made a browser ask for. The base URL is trusted by name, since a proxy
// may rewrite the Host header that an origin is otherwise compared with.
func sameOrigin(base *url.URL) (func(http.Handler) http.Handler, error) {
	protection := http.NewCrossOriginProtection()
	protection.SetDenyHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fail(w, r, handlers.NewFailure(http.StatusForbidden, "cross-origin", "That request came from another site",
			"Drover takes changes only from its own pages. Nothing was changed."))
	}))
	if base != nil {
		if err := protection.AddTrustedOrigin(base.Scheme + "://" + base.Host); err != nil {
			return nil, fmt.Errorf("trusting the base URL: %w", err)
		}
	}
	return protection.Handler, nil
}

// viewersOnly refuses a route that names a {project} to anyone with no role there. The pages of groups read the fleet
// without a use case, and rely on it.
func viewersOnly(_ http.ResponseWriter, r *http.Request) error {
	if project := r.PathValue("project"); project != "" {
		return handlers.Actor(r).Need(access.Viewer, project)
	}
	return nil
}

func limitBody(w http.ResponseWriter, r *http.Request) error {
	if r.ContentLength > maxBody {
		return &http.MaxBytesError{Limit: maxBody}
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	return nil
}
