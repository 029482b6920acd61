package handlers

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"drover/db"
	"drover/internal/access"
	"drover/internal/gcp"
	"drover/internal/plan"
	"drover/provision"
	"drover/provision/request"
	"drover/views"
)

// Failure is an error as it is answered, on a page or in JSON. Everything in it is safe to show.
type Failure struct {
	views.Problem
	Status int
	// Code names the kind of failure for programs. docs/api.md lists the codes.
	Code     string
	Findings plan.Findings
	// ApprovalID names the request that a change has become.
	ApprovalID string
}

func (f *Failure) Error() string { return f.Message }

// MayPass reports whether there is a fault that lies with Google or the database, so that the same request may work later.
func MayPass(err error) bool {
	if err == nil {
		return false
	}
	code := Explain(err, "").Code
	return code == "database" || strings.HasPrefix(code, "google-")
}

// NewFailure returns a failure with no remedy and no findings.
func NewFailure(status int, code, title, message string) *Failure {
	return &Failure{Status: status, Code: code, Problem: views.Problem{Title: title, Message: message}}
}

// NotFound is the failure for an address that names nothing.
func NotFound(message string) *Failure {
	return NewFailure(http.StatusNotFound, "not-found", "Not found", message)
}

// BadRequest is the failure for a request that cannot be understood.
func BadRequest(message string) *Failure {
	return NewFailure(http.StatusBadRequest, "bad-request", "That request makes no sense to Drover", message)
}

// Explain says how an error is answered. It is the one place where errors are mapped to HTTP. The project is the
// one that a mending command should name.
func Explain(err error, project string) *Failure {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure
	}
	if denied, ok := errors.AsType[*access.Denied](err); ok {
		return NewFailure(http.StatusForbidden, "forbidden", "You may not do that", denied.Message)
	}
	if awaiting, ok := errors.AsType[*provision.Awaiting](err); ok {
		failure := NewFailure(http.StatusConflict, "awaiting-approval", "That awaits approval", awaiting.Error())
		failure.ApprovalID = awaiting.Approval.ID
		return failure
	}
	if refusal, ok := errors.AsType[*request.Refusal](err); ok {
		answer := refusals[refusal.Kind]
		failure := NewFailure(answer.status, string(refusal.Kind), answer.title, refusal.Message)
		failure.Findings = refusal.Findings
		return failure
	}
	if google, ok := errors.AsType[*gcp.Error](err); ok {
		return googleFailure(google, project)
	}
	if errors.Is(err, db.ErrNotFound) {
		return NotFound("That has just been deleted.")
	}
	if fault, ok := errors.AsType[*db.UnavailableError](err); ok {
		return NewFailure(http.StatusServiceUnavailable, "database", "Drover cannot use its database",
			fault.Cause+" Drover sends nothing to Google that it has not recorded, and its jobs go on once this is mended.")
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return NewFailure(http.StatusRequestEntityTooLarge, "too-large", "That is too large",
			fmt.Sprintf("A request may hold at most %d MiB.", tooLarge.Limit>>20))
	}
	return NewFailure(http.StatusInternalServerError, "internal", "Something went wrong",
		"Drover could not answer. The server's log has the cause.")
}

var refusals = map[request.RefusalKind]struct {
	status int
	title  string
}{
	request.Invalid:           {http.StatusUnprocessableEntity, "That cannot be done"},
	request.NotFound:          {http.StatusNotFound, "Not found"},
	request.Conflict:          {http.StatusConflict, "Something is in the way"},
	request.Stale:             {http.StatusConflict, "Things have changed"},
	request.Unconfirmed:       {http.StatusConflict, "That needs to be confirmed"},
	request.StopNotAllowed:    {http.StatusConflict, "That needs to be allowed"},
	request.ReplaceNotAllowed: {http.StatusConflict, "That needs to be allowed"},
}

const noProject = "There is no such project"

var googleTitles = map[gcp.Class]string{
	gcp.Credentials: "Drover cannot sign in to Google Cloud",
	gcp.APIDisabled: "One of Google's APIs is off",
	gcp.Billing:     "Billing is off",
	gcp.Perimeter:   "VPC Service Controls refuse Drover",
	gcp.NoProject:   noProject,
	gcp.Permission:  "A permission is missing",
	gcp.Unreachable: "Google Cloud cannot be reached",
	gcp.RateLimited: "Google Cloud asks Drover to slow down",
}

func googleFailure(err *gcp.Error, project string) *Failure {
	cause, command := gcp.Explain(err, project)
	message := strings.TrimSpace(cause + " " + err.Error())
	failure := NewFailure(http.StatusBadGateway, "google-"+string(err.Class), cmp.Or(googleTitles[err.Class], "Google Cloud refused"), message)
	if err.Class == gcp.NotFound {
		failure = NotFound(message)
		if cause != "" {
			failure.Title = noProject
		}
	}
	failure.Command = command
	return failure
}

// projectOf returns the project that a request is about, or a placeholder if it could be any of several.
func projectOf(r *http.Request) string {
	projects := views.FrameOf(r.Context()).Projects
	named := r.PathValue("project")
	switch {
	case slices.Contains(projects, named):
		return named
	case len(projects) == 1:
		return projects[0]
	default:
		return "PROJECT"
	}
}

// Report explains an error, and logs its cause if the fault is not the client's.
func Report(r *http.Request, err error) *Failure {
	failure := Explain(err, projectOf(r))
	if failure.Status >= http.StatusInternalServerError && r.Context().Err() == nil {
		slog.ErrorContext(r.Context(), "request failed", "method", r.Method, "path", r.URL.Path, "error", err)
	}
	return failure
}

// ParseForm reads a posted form, so that one too large or malformed is refused instead of being taken for empty.
func ParseForm(r *http.Request) error {
	const inMemory = 32 << 20 // more than the server lets a body hold, so nothing is written to disk
	err := r.ParseForm()
	if err == nil {
		err = r.ParseMultipartForm(inMemory)
	}
	if err == nil || errors.Is(err, http.ErrNotMultipart) {
		return nil
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return err
	}
	return BadRequest("The form could not be read: " + err.Error() + ".")
}
