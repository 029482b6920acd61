package handlers

import (
	"bytes"
	"fmt"
	"mime"
	"net/http"
	"strings"

	"github.com/a-h/templ"

	"drover/internal/access"
	"drover/views"
)

// Func is a handler that may fail. It returns an error only if it has written nothing.
type Func func(http.ResponseWriter, *http.Request) error

// Handle adapts a page's handler. It parses a posted form first, and answers any error with Fail.
func Handle(handle Func) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var err error
		if r.Method == http.MethodPost {
			err = ParseForm(r)
		}
		if err == nil {
			err = handle(w, r)
		}
		if err != nil {
			Fail(w, r, err)
		}
	}
}

// Fail answers with a page that explains err, or for htmx with a sentence that app.js shows in a banner. A change that
// awaits approval leads to its request instead. If the fault may pass, the page gives way by itself to the one that was
// asked for, unless that was by a form.
func Fail(w http.ResponseWriter, r *http.Request, err error) {
	failure := Report(r, err)
	if failure.ApprovalID != "" {
		_ = Redirect(w, r, views.ApprovalURL(failure.ApprovalID)) // which never fails
		return
	}
	asks, mayPass := r.Method == http.MethodGet, MayPass(err)
	if mayPass && asks {
		r = WithReading(r, &views.Reading{Failed: true, StandsIn: true})
	}
	if IsHTMX(r) || Render(w, r, failure.Status, views.ProblemPage(failure.Problem, !asks, mayPass)) != nil {
		http.Error(w, strings.TrimSpace(failure.Message+" "+failure.Command), failure.Status)
	}
}

// Render answers with a component. It writes nothing unless the whole component could be drawn.
func Render(w http.ResponseWriter, r *http.Request, status int, component templ.Component) error {
	var page bytes.Buffer
	if err := component.Render(r.Context(), &page); err != nil {
		return fmt.Errorf("drawing the page: %w", err)
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Add("Vary", "HX-Request")
	w.WriteHeader(status)
	_, _ = page.WriteTo(w) // a browser that has gone needs no answer
	return nil
}

// download answers with a file for the browser to save. It never fails.
func download(w http.ResponseWriter, contentType, name string, content []byte) error {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	_, _ = w.Write(content) // a browser that has gone needs no answer
	return nil
}

// FormStatus returns the status of a page with a form, which may have come back refused.
func FormStatus(refused bool) int {
	if refused {
		return http.StatusUnprocessableEntity
	}
	return http.StatusOK
}

// Redirect sends the browser on to a page of Drover's, whether a form or htmx asked. It never fails.
func Redirect(w http.ResponseWriter, r *http.Request, path string) error {
	if IsHTMX(r) {
		w.Header().Set("HX-Redirect", path)
		w.WriteHeader(http.StatusNoContent)
		return nil
	}
	http.Redirect(w, r, path, http.StatusSeeOther)
	return nil
}

// IsHTMX reports whether htmx made the request.
func IsHTMX(r *http.Request) bool { return r.Header.Get("HX-Request") != "" }

// Actor returns who made the request.
func Actor(r *http.Request) access.Actor { return access.FromContext(r.Context()) }
