package gcp

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
	"cloud.google.com/go/container/apiv1/containerpb"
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
	Billing     Class = "billing"
	Perimeter   Class = "perimeter"  // of VPC Service Controls
	NoProject   Class = "no-project" // or one that is suspended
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

	// The rest is for Explain. service and consumer are the API that Google names, and the project that it charged.
	service, consumer string
	// project is the one that the call was about, with its number if that is known.
	project, number string
	caller          Caller
	// aboutPolicy is set for a call on a project's IAM policy, whose refusal names no permission.
	aboutPolicy bool
	// tokenClass is why a token was refused, and impersonating the account that it was asked for.
	tokenClass    Class
	impersonating string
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
	"userprojectdenied":                    Credentials,
	"billingdisabled":                      Billing,
	"securitypolicyviolated":               Perimeter,
	"vpcservicecontrols":                   Perimeter,
	"consumerinvalid":                      NoProject,
	"consumersuspended":                    NoProject,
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
	return &Error{Class: Unreachable, Message: "No answer from Google: " + err.Error(), cause: err}
}

// wordings tell apart the faults that Google gives one status and, without an ErrorInfo, one reason.
var wordings = []struct {
	status  int
	message *regexp.Regexp
	class   Class
}{
	{http.StatusBadRequest, regexp.MustCompile(`(?i)incompatible operation|operation \S+ is currently|wait and try again`), NotReady},
	{http.StatusForbidden, regexp.MustCompile(`requires billing to be enabled|has billing disabled`), Billing},
	{http.StatusForbidden, regexp.MustCompile(`vpcServiceControlsUniqueIdentifier`), Perimeter},
	{http.StatusForbidden, regexp.MustCompile(`insufficient authentication scopes`), Credentials},
}

var consumerInMessage = regexp.MustCompile(`has not been used in project (\S+) before|enable billing on project #?(\S+) by`)

func answerError(answer *googleapi.Error) *Error {
	if !isGoogleError(answer) {
		return foreignAnswer(answer.Code, answer)
	}
	failure := &Error{Status: answer.Code, cause: answer,
		Message: cmp.Or(discreet(answer.Message), fmt.Sprintf("Google answered %d %s", answer.Code, http.StatusText(answer.Code)))}
	if match := consumerInMessage.FindStringSubmatch(answer.Message); match != nil {
		failure.consumer = cmp.Or(match[1:]...)
	}
	var body struct {
		Error struct {
			Details []struct {
				Reason   string
				Metadata struct{ Service, Consumer string }
			}
		}
	}
	_ = json.Unmarshal([]byte(answer.Body), &body) // details of other shapes say nothing here
	// An ErrorInfo detail is more exact than the reason beside it, so it goes first.
	var given []string
	for _, info := range body.Error.Details {
		given = append(given, info.Reason)
		failure.service = cmp.Or(info.Metadata.Service, failure.service)
		failure.consumer = cmp.Or(strings.TrimPrefix(info.Metadata.Consumer, "projects/"), failure.consumer)
	}
	for _, item := range answer.Errors {
		given = append(given, item.Reason)
	}
	failure.Class, failure.Reason = classOf(answer.Code, given...), cmp.Or(given...)
	for _, wording := range wordings {
		if answer.Code == wording.status && wording.message.MatchString(answer.Message) {
			failure.Class = wording.class
		}
	}
	return failure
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
		caller:  Caller{Account: operation.GetUser()},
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
