package gcp

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
	"cloud.google.com/go/container/apiv1/containerpb"
	"golang.org/x/oauth2"
	"google.golang.org/api/googleapi"
	"google.golang.org/genproto/googleapis/rpc/code"
)

// Class says what can be done about an error.
type Class string

// The classes. One fault has one class, whether it arrived on the call or inside the operation.
const (
	Unreachable Class = "unreachable" // no answer from Google, or a 5xx: a change may or may not have been made
	RateLimited Class = "rate-limited"
	NotReady    Class = "not-ready"
	NotFound    Class = "not-found"
	Exists      Class = "exists"
	InUse       Class = "in-use"
	Condition   Class = "condition" // a stale fingerprint, an autoscaler or an organisation policy
	Quota       Class = "quota"     // or a full subnet
	StockOut    Class = "stock-out"
	Credentials Class = "credentials"
	APIDisabled Class = "api-disabled"
	Permission  Class = "permission"
	Invalid     Class = "invalid"
)

// Passing reports whether the same call may work if it is tried again later.
func (c Class) Passing() bool { return c == Unreachable || c == RateLimited || c == NotReady }

// Error is a failed call or operation.
type Error struct {
	Class Class
	// Status is the HTTP status, or 0 when there was no answer.
	Status int
	// Reason is Google's word for the fault, such as notFound or QUOTA_EXCEEDED.
	Reason  string
	Message string
	cause   error
}

func (e *Error) Error() string {
	if e.Reason == "" {
		return e.Message
	}
	return fmt.Sprintf("%s (%s)", e.Message, e.Reason)
}

func (e *Error) Unwrap() error { return e.cause }

// ClassOf returns the class of an error from this package, and "" for nil or any other.
func ClassOf(err error) Class {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.Class
	}
	return ""
}

// reasons are spelt in lower case without underscores, which makes most of the calls' and the operations' alike.
var reasons = map[string]Class{
	"ratelimitexceeded":                    RateLimited,
	"userratelimitexceeded":                RateLimited,
	"concurrentoperationsquotaexceeded":    RateLimited,
	"resourceoperationrateexceeded":        RateLimited,
	"resourcenotready":                     NotReady,
	"notfound":                             NotFound,
	"resourcenotfound":                     NotFound,
	"alreadyexists":                        Exists,
	"memberalreadyexists":                  Exists,
	"resourcealreadyexists":                Exists,
	"resourceinusebyanotherresource":       InUse,
	"clusteralreadyhasoperation":           NotReady,
	"aborted":                              Condition,
	"conditionnotmet":                      Condition,
	"quotaexceeded":                        Quota,
	"zoneresourcepoolexhausted":            StockOut,
	"zoneresourcepoolexhaustedwithdetails": StockOut,
	"ipspaceexhausted":                     Quota,
	"ipspaceexhaustedwithdetails":          Quota,
	"accessnotconfigured":                  APIDisabled,
	"servicedisabled":                      APIDisabled,
	"accesstokenscopeinsufficient":         Credentials,
	"permissionserror":                     Permission,
	"internalerror":                        Unreachable,
}

// ClassOfCode returns the class of a code in a group's error list.
func ClassOfCode(code string) Class { return classOf(0, code) }

// classOf goes by the first reason that it knows, and then by the status.
func classOf(status int, given ...string) Class {
	for _, reason := range given {
		if class, ok := reasons[strings.ToLower(strings.ReplaceAll(reason, "_", ""))]; ok {
			return class
		}
	}
	switch status {
	case http.StatusUnauthorized:
		return Credentials
	case http.StatusForbidden:
		return Permission
	case http.StatusNotFound:
		return NotFound
	case http.StatusConflict:
		return Exists
	case http.StatusPreconditionFailed:
		return Condition
	case http.StatusTooManyRequests:
		return RateLimited
	}
	if status >= 500 || status == http.StatusRequestTimeout {
		return Unreachable
	}
	return Invalid
}

// classify turns whatever Google's client returned into an *Error.
func classify(err error) error {
	if err == nil {
		return nil
	}
	if failure, ok := errors.AsType[*Error](err); ok { // from a transport, inside the client's wrapping
		return failure
	}
	if answer, ok := errors.AsType[*googleapi.Error](err); ok {
		return answerError(answer)
	}
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refused.Response.StatusCode < 500 {
		if !isOAuthError(refused.Body) {
			return foreignAnswer(refused.Response.StatusCode, err)
		}
		return &Error{Class: Credentials, Status: refused.Response.StatusCode, Reason: refused.ErrorCode,
			Message: cmp.Or(refused.ErrorDescription, "Google refused the credentials: "+strings.TrimSpace(string(refused.Body))), cause: err}
	}
	return &Error{Class: Unreachable, Message: "No answer from Google: " + err.Error(), cause: err}
}

var busyCluster = regexp.MustCompile(`(?i)incompatible operation|operation \S+ is currently|wait and try again`)

func answerError(answer *googleapi.Error) *Error {
	if !isGoogleError(answer) {
		return foreignAnswer(answer.Code, answer)
	}
	// An ErrorInfo detail is more exact than the reason beside it, so it goes first.
	var given []string
	for _, detail := range answer.Details {
		if fields, ok := detail.(map[string]any); ok {
			if reason, ok := fields["reason"].(string); ok {
				given = append(given, reason)
			}
		}
	}
	for _, item := range answer.Errors {
		given = append(given, item.Reason)
	}
	class := classOf(answer.Code, given...)
	// GKE gives one reason for a busy cluster and for requests that will never work.
	if answer.Code == http.StatusBadRequest && busyCluster.MatchString(answer.Message) {
		class = NotReady
	}
	return &Error{
		Class: class, Status: answer.Code, Reason: cmp.Or(given...),
		Message: cmp.Or(discreet(answer.Message), fmt.Sprintf("Google answered %d %s", answer.Code, http.StatusText(answer.Code))),
		cause:   answer,
	}
}

// operationError returns why a finished operation failed, or nil. Either of its two signs of failure may come alone.
func operationError(operation *computepb.Operation) error {
	status := int(operation.GetHttpErrorStatusCode())
	if operation.GetError() == nil && status < 300 {
		return nil
	}
	var codes, messages []string
	for _, item := range operation.GetError().GetErrors() {
		codes, messages = append(codes, item.GetCode()), append(messages, discreet(item.GetMessage()))
	}
	return &Error{
		Class: classOf(status, codes...), Status: status, Reason: cmp.Or(codes...),
		Message: cmp.Or(strings.Join(messages, " "), operation.GetHttpErrorMessage(), "The operation failed"),
	}
}

var permissionName = regexp.MustCompile(`['"]([a-z]+\.[a-zA-Z]+\.[a-zA-Z]+)['"]`)

// Explain names the cause of a set-up fault in a project, and the command that mends it. Both are empty for any other error.
func Explain(err error, project string) (cause, command string) {
	failure, ok := errors.AsType[*Error](err)
	if !ok {
		return "", ""
	}
	switch failure.Class {
	case Credentials:
		return "Drover has no Google credentials that work.", "gcloud auth application-default login"
	case APIDisabled:
		title, service := "Compute Engine", "compute"
		switch {
		case strings.Contains(failure.Message, "container.googleapis.com"):
			title, service = "Kubernetes Engine", "container"
		case strings.Contains(failure.Message, "iam.googleapis.com"):
			title, service = "IAM", "iam"
		case strings.Contains(failure.Message, "cloudresourcemanager.googleapis.com"):
			title, service = "Cloud Resource Manager", "cloudresourcemanager"
		}
		return "The " + title + " API is not enabled in " + project + ".",
			"gcloud services enable " + service + ".googleapis.com --project " + project
	case Permission:
		lacks, permission := "a permission", ""
		if match := permissionName.FindStringSubmatch(failure.Message); match != nil {
			lacks, permission = "the permission "+match[1], match[1]
		} else if strings.Contains(failure.Message, "serviceAccountUser") {
			lacks, permission = "the right to use the VMs' service account", "iam.serviceAccounts.actAs"
		}
		return "Drover's account lacks " + lacks + " in " + project + ".",
			"gcloud projects add-iam-policy-binding " + project + " --member serviceAccount:ACCOUNT --role " + roleWith(permission)
	default:
		return "", ""
	}
}

// roleWith returns a predefined role that holds the permission.
func roleWith(permission string) string {
	switch {
	case permission == "iam.serviceAccounts.actAs":
		return "roles/iam.serviceAccountUser"
	case strings.HasPrefix(permission, "iam."):
		return "roles/iam.serviceAccountAdmin"
	case strings.HasPrefix(permission, "container."):
		return "roles/container.clusterAdmin"
	case strings.HasSuffix(permission, ".get"), strings.HasSuffix(permission, ".list"):
		return "roles/compute.viewer"
	case strings.HasPrefix(permission, "compute.healthChecks."):
		return "roles/compute.loadBalancerAdmin"
	default:
		return "roles/compute.instanceAdmin.v1"
	}
}

// clusterOperationError returns why a finished GKE operation failed, or nil. GKE has tried for a long while by then, so
// no such failure is one that passes.
func clusterOperationError(operation *containerpb.Operation) error {
	status := operation.GetError()
	if status.GetCode() == 0 {
		return nil
	}
	failure := &Error{Class: Invalid, Reason: code.Code(status.GetCode()).String(), Message: cmp.Or(discreet(status.GetMessage()), "The operation failed")}
	switch {
	case strings.Contains(failure.Message, "STOCKOUT"), strings.Contains(failure.Message, "RESOURCE_POOL_EXHAUSTED"):
		failure.Class = StockOut
	case code.Code(status.GetCode()) == code.Code_RESOURCE_EXHAUSTED:
		failure.Class = Quota
	case code.Code(status.GetCode()) == code.Code_PERMISSION_DENIED:
		failure.Class = Permission
	}
	return failure
}
