package gcp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"cloud.google.com/go/compute/metadata"
	"golang.org/x/oauth2"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/iamcredentials/v1"
)

// A job pauses for refused credentials, and fails after a long outage, so the two must be told apart. The oauth2 package
// flattens most of its errors to text. This file goes by the answers of the token servers instead.

// ownTokens gets the server's own tokens, and is also the transport that they are fetched over.
type ownTokens struct {
	source    oauth2.TokenSource
	next      http.RoundTripper
	described *atomic.Pointer[Caller]

	// mu is held for the whole of a fetch. fault is what was wrong with the last answer in it, or nil.
	mu    sync.Mutex
	fault error
}

// Token fails with an *Error.
func (o *ownTokens) Token() (*oauth2.Token, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.fault = nil
	token, err := o.source.Token()
	caller := *o.described.Load()
	switch {
	case err != nil && caller.Source == MetadataServer:
		return nil, metadataError(err)
	case err != nil: // with no answer to blame, it is a file that is missing or damaged
		return nil, cmp.Or(o.fault, error(&Error{Class: Credentials, Message: err.Error(), cause: err}))
	case caller.Source == UserSignIn && caller.Account == "":
		caller.Account = emailIn(token)
		o.described.Store(&caller)
	}
	return token, nil
}

// RoundTrip is called only within Token.
func (o *ownTokens) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := o.next.RoundTrip(request)
	if err != nil {
		o.fault = classify(err)
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	response.Body = io.NopCloser(bytes.NewReader(body))
	if o.fault = cmp.Or(classify(err), tokenFault(request, response.StatusCode, body)); err != nil {
		return nil, err
	}
	return response, nil
}

var oauthErrorCode = regexp.MustCompile(`^[a-z_]+$`)

// tokenFault returns what an answer means if no token comes of it. The body may be a secret, so it is never quoted.
func tokenFault(request *http.Request, status int, body []byte) error {
	var refusal struct {
		Error       string
		Description string `json:"error_description"`
	}
	_ = json.Unmarshal(body, &refusal) // other bodies are tried below
	answer := &googleapi.Error{Code: status, Body: string(body)}
	_ = errors.As(googleapi.CheckResponse(&http.Response{StatusCode: status, Body: io.NopCloser(bytes.NewReader(body))}), &answer)
	account := impersonatedAccount.FindStringSubmatch(request.URL.Path)
	switch class := classOf(status); {
	case class.Passing():
		return &Error{Class: class, Status: status, Message: fmt.Sprintf("The token server %s answered %d", request.URL.Host, status)}
	case status == http.StatusOK && json.Valid(body):
		return nil
	case request.Method != http.MethodPost: // Google's token servers take nothing else
		return &Error{Class: Credentials, Status: status, Message: fmt.Sprintf("The identity provider %s answered %d, and gave no token", request.URL.Host, status)}
	case oauthErrorCode.MatchString(refusal.Error):
		return &Error{Class: Credentials, Status: status, Reason: refusal.Error, Message: cmp.Or(refusal.Description, "Google refused the credentials")}
	case account != nil:
		return impersonationError(answerError(answer), account[1])
	default:
		return asCredentials(answerError(answer))
	}
}

// asCredentials makes any lasting refusal to give a token a want of credentials.
func asCredentials(refusal *Error) *Error {
	if refusal.Class.Passing() || refusal.Class == Credentials {
		return refusal
	}
	failure := *refusal
	failure.Class, failure.tokenClass = Credentials, refusal.Class
	return &failure
}

func impersonationError(refusal *Error, account string) *Error {
	failure := asCredentials(refusal)
	if failure.tokenClass == Permission || failure.tokenClass == NotFound {
		failure.Message, failure.impersonating = "Drover may not act as "+account+": "+failure.Message, account
	}
	return failure
}

func metadataError(err error) error {
	_, noAccount := errors.AsType[metadata.NotDefinedError](err)
	answer, answered := errors.AsType[*metadata.Error](err)
	if noAccount || answered && !classOf(answer.Code).Passing() {
		return &Error{Class: Credentials, Message: err.Error(), cause: err}
	}
	return &Error{Class: Unreachable, Message: "No answer from the metadata server: " + err.Error(), cause: err}
}

// impersonated gets the tokens of a service account that --impersonate names.
type impersonated struct {
	service *iamcredentials.Service
	account string
}

// Token fails with an *Error.
func (i impersonated) Token() (*oauth2.Token, error) {
	request := &iamcredentials.GenerateAccessTokenRequest{Scope: []string{cloudScope}}
	granted, err := i.service.Projects.ServiceAccounts.GenerateAccessToken("projects/-/serviceAccounts/"+i.account, request).Do()
	if own, ok := errors.AsType[*Error](err); ok { // the server's own token failed
		return nil, own
	}
	if answer, ok := errors.AsType[*googleapi.Error](err); ok {
		return nil, impersonationError(answerError(answer), i.account)
	}
	if err != nil {
		return nil, classify(err)
	}
	expiry, err := time.Parse(time.RFC3339, granted.ExpireTime)
	return &oauth2.Token{AccessToken: granted.AccessToken, Expiry: expiry}, classify(err)
}
