// Package apierror holds Google's errors, in Google's words and envelope.
package apierror

import (
	"errors"
	"fmt"
	"net/http"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/sandbox/link"
)

// Error is one of Google's errors. The same one can answer a call (Status
// and Reason), or end an operation or an attempt to make a VM (Code).
type Error struct {
	Status  int
	Reason  string
	Code    string
	Message string
	Details []*pb.ErrorDetails `json:",omitempty"`
	Info    *errorInfo         `json:",omitempty"`
}

// errorInfo is a google.rpc.ErrorInfo.
type errorInfo struct {
	Type     string            `json:"@type"`
	Reason   string            `json:"reason"`
	Domain   string            `json:"domain"`
	Metadata map[string]string `json:"metadata"`
}

func (e *Error) Error() string { return e.Message }

// New returns an error that has no function of its own.
func New(status int, reason, code, format string, args ...any) *Error {
	return &Error{Status: status, Reason: reason, Code: code, Message: fmt.Sprintf(format, args...)}
}

// WithInfo adds a google.rpc.ErrorInfo.
func (e *Error) WithInfo(reason string) *Error {
	e.Info = &errorInfo{
		Type: "type.googleapis.com/google.rpc.ErrorInfo", Reason: reason, Domain: "googleapis.com",
		Metadata: map[string]string{"service": "compute.googleapis.com", "consumer": "projects/" + link.ProjectNumber},
	}
	return e
}

// From returns the [Error] in err, or else an internal error.
func From(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return New(http.StatusInternalServerError, "internalError", "INTERNAL_ERROR", "Internal error: %v", err)
}

// Envelope returns the body of a refusal, for encoding/json. GKE and IAM send it with a status.
func (e *Error) Envelope(withStatus bool) any {
	item := map[string]string{"message": e.Message, "domain": "global", "reason": e.Reason}
	body := map[string]any{"code": e.Status, "message": e.Message, "errors": []any{item}}
	if status := e.rpcStatus(); withStatus && status != "" {
		body["status"] = status
	}
	if e.Info != nil {
		body["details"] = []*errorInfo{e.Info}
	}
	if e.Info != nil || e.Reason == "quotaExceeded" {
		item["domain"] = "usageLimits"
	}
	return map[string]any{"error": body}
}

// Entries returns the error as an operation or a group's last attempt lists it.
func (e *Error) Entries() []*pb.Errors {
	return []*pb.Errors{{Code: &e.Code, Message: &e.Message, ErrorDetails: e.Details}}
}

// NotFound is the 404 for a resource.
func NotFound(path string) *Error {
	return New(http.StatusNotFound, "notFound", "RESOURCE_NOT_FOUND", "The resource '%s' was not found", link.Qualified(path))
}

// AlreadyExists is the 409 for a name that is taken.
func AlreadyExists(path string) *Error {
	return New(http.StatusConflict, "alreadyExists", "RESOURCE_ALREADY_EXISTS", "The resource '%s' already exists", link.Qualified(path))
}

// NotReady refuses a resource that is being made, deleted or changed.
func NotReady(path string) *Error {
	return New(http.StatusBadRequest, "resourceNotReady", "RESOURCE_NOT_READY", "The resource '%s' is not ready", link.Qualified(path))
}

// InUse refuses a resource that user holds.
func InUse(noun, path, user string) *Error {
	return New(http.StatusBadRequest, "resourceInUseByAnotherResource", "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE",
		"The %s resource '%s' is already being used by '%s'", noun, link.Qualified(path), link.Qualified(user))
}

// Invalid refuses the value of a field.
func Invalid(field string, value any, why string, args ...any) *Error {
	return New(http.StatusBadRequest, "invalid", "INVALID_FIELD_VALUE",
		"Invalid value for field '%s': '%v'. %s", field, value, fmt.Sprintf(why, args...))
}

// Usage is a 400 with a reason such as "failedPrecondition".
func Usage(reason, format string, args ...any) *Error {
	return New(http.StatusBadRequest, reason, "INVALID_USAGE", format, args...)
}

// Required refuses a request that lacks a field.
func Required(field string) *Error {
	return New(http.StatusBadRequest, "required", "REQUIRED_FIELD_MISSING", "Required field '%s' not specified", field)
}

// ConditionNotMet is a 412.
func ConditionNotMet(format string, args ...any) *Error {
	return New(http.StatusPreconditionFailed, "conditionNotMet", "CONDITION_NOT_MET", format, args...)
}

// StaleFingerprint refuses a change to what has changed since it was read.
func StaleFingerprint() *Error {
	return ConditionNotMet("Invalid fingerprint: the resource has changed since it was read.")
}

// Forbidden is the 403 for a missing permission.
func Forbidden(permission, path string) *Error {
	return New(http.StatusForbidden, "forbidden", "PERMISSIONS_ERROR", "Required '%s' permission for '%s'", permission, link.Qualified(path))
}

// BadRequest is a 400 with no closer reason.
func BadRequest(format string, args ...any) *Error { return Usage("badRequest", format, args...) }

// NotSimulated is the sandbox's own 404, for what Google may well offer.
func NotSimulated(what string) *Error {
	return New(http.StatusNotFound, "notFound", "", "The sandbox does not simulate %s.", what)
}

// rpcStatus is the word that GKE and IAM add to the envelope.
func (e *Error) rpcStatus() string {
	switch e.Reason {
	case "failedPrecondition":
		return "FAILED_PRECONDITION"
	case "aborted":
		return "ABORTED"
	}
	return map[int]string{
		http.StatusBadRequest: "INVALID_ARGUMENT", http.StatusForbidden: "PERMISSION_DENIED", http.StatusNotFound: "NOT_FOUND",
		http.StatusConflict: "ALREADY_EXISTS", http.StatusTooManyRequests: "RESOURCE_EXHAUSTED",
		http.StatusInternalServerError: "INTERNAL", http.StatusServiceUnavailable: "UNAVAILABLE",
	}[e.Status]
}

// BadPayload refuses a body that cannot be decoded.
func BadPayload(err error) *Error {
	return New(http.StatusBadRequest, "invalid", "INVALID_FIELD_VALUE", "Invalid JSON payload received. %v", err)
}

// ZoneExhausted is the code of a stock-out.
const ZoneExhausted = "ZONE_RESOURCE_POOL_EXHAUSTED"
