package sandbox

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	pb "cloud.google.com/go/compute/apiv1/computepb"
)

// apiError is one of Google's errors. The same one can answer a call (Status
// and Reason), or end an operation or an attempt to make a VM (Code).
type apiError struct {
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

func (e *apiError) Error() string { return e.Message }

func refusal(status int, reason, code, format string, args ...any) *apiError {
	return &apiError{Status: status, Reason: reason, Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *apiError) withInfo(reason string) *apiError {
	e.Info = &errorInfo{
		Type: "type.googleapis.com/google.rpc.ErrorInfo", Reason: reason, Domain: "googleapis.com",
		Metadata: map[string]string{"service": "compute.googleapis.com", "consumer": "projects/" + ProjectNumber},
	}
	return e
}

func asAPIError(err error) *apiError {
	if e, ok := errors.AsType[*apiError](err); ok {
		return e
	}
	return refusal(http.StatusInternalServerError, "internalError", "INTERNAL_ERROR", "Internal error: %v", err)
}

func (e *apiError) envelope(withStatus bool) any {
	type item struct {
		Message string `json:"message"`
		Domain  string `json:"domain"`
		Reason  string `json:"reason"`
	}
	var reply struct {
		Error struct {
			Code    int          `json:"code"`
			Message string       `json:"message"`
			Status  string       `json:"status,omitempty"`
			Errors  []item       `json:"errors"`
			Details []*errorInfo `json:"details,omitempty"`
		} `json:"error"`
	}
	if withStatus {
		reply.Error.Status = e.rpcStatus()
	}
	domain := "global"
	if e.Info != nil {
		reply.Error.Details = []*errorInfo{e.Info}
	}
	if e.Info != nil || e.Reason == "quotaExceeded" {
		domain = "usageLimits"
	}
	reply.Error.Code, reply.Error.Message = e.Status, e.Message
	reply.Error.Errors = []item{{e.Message, domain, e.Reason}}
	return reply
}

func (e *apiError) entries() []*pb.Errors {
	return []*pb.Errors{{Code: &e.Code, Message: &e.Message, ErrorDetails: e.Details}}
}

// qualified puts a path under the project, unless it names one.
func qualified(path string) string {
	if strings.HasPrefix(path, "projects/") {
		return path
	}
	return "projects/" + Project + "/" + path
}

func notFound(path string) *apiError {
	return refusal(http.StatusNotFound, "notFound", "RESOURCE_NOT_FOUND", "The resource '%s' was not found", qualified(path))
}

func alreadyExists(path string) *apiError {
	return refusal(http.StatusConflict, "alreadyExists", "RESOURCE_ALREADY_EXISTS", "The resource '%s' already exists", qualified(path))
}

func notReady(path string) *apiError {
	return refusal(http.StatusBadRequest, "resourceNotReady", "RESOURCE_NOT_READY", "The resource '%s' is not ready", qualified(path))
}

func inUse(noun, path, user string) *apiError {
	return refusal(http.StatusBadRequest, "resourceInUseByAnotherResource", "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE",
		"The %s resource '%s' is already being used by '%s'", noun, qualified(path), qualified(user))
}

func invalid(field string, value any, why string, args ...any) *apiError {
	return refusal(http.StatusBadRequest, "invalid", "INVALID_FIELD_VALUE",
		"Invalid value for field '%s': '%v'. %s", field, value, fmt.Sprintf(why, args...))
}

func badRequest(reason, format string, args ...any) *apiError {
	return refusal(http.StatusBadRequest, reason, "INVALID_USAGE", format, args...)
}

func required(field string) *apiError {
	return refusal(http.StatusBadRequest, "required", "REQUIRED_FIELD_MISSING", "Required field '%s' not specified", field)
}

func conditionNotMet(format string, args ...any) *apiError {
	return refusal(http.StatusPreconditionFailed, "conditionNotMet", "CONDITION_NOT_MET", format, args...)
}

func staleFingerprint() *apiError {
	return conditionNotMet("Invalid fingerprint: the resource has changed since it was read.")
}

func forbidden(permission, path string) *apiError {
	return refusal(http.StatusForbidden, "forbidden", "PERMISSIONS_ERROR", "Required '%s' permission for '%s'", permission, qualified(path))
}
