package gcp

import (
	"context"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"google.golang.org/api/iamcredentials/v1"
	"google.golang.org/api/option"
)

const (
	cloudScope   = "https://www.googleapis.com/auth/cloud-platform"
	fileVariable = "GOOGLE_APPLICATION_CREDENTIALS"
)

// authorizer signs each request as the server, or as the service account that it impersonates in the request's project.
type authorizer struct {
	next     http.RoundTripper
	accounts map[string]string
	// described is whose credentials were last found. It outlasts them, so that their failure can be explained.
	described atomic.Pointer[Caller]
	found     atomic.Pointer[signers]
}

// signers are what one search for credentials has led to.
type signers struct {
	mu sync.Mutex
	// byAccount is keyed by service account, and the server's own by "".
	byAccount map[string]http.RoundTripper
}

func newAuthorizer(next http.RoundTripper, accounts map[string]string) *authorizer {
	a := &authorizer{next: next, accounts: accounts}
	a.described.Store(&Caller{})
	a.forget()
	return a
}

// forget has the next call look for credentials again, so that replacing a key mends a running server.
func (a *authorizer) forget() { a.found.Store(&signers{byAccount: map[string]http.RoundTripper{}}) }

// RoundTrip tries a refused token's request once more with a new one. Google has done nothing with a request that it
// answered 401.
func (a *authorizer) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := a.send(request)
	if err != nil || response.StatusCode != http.StatusUnauthorized {
		return response, err
	}
	_ = response.Body.Close()
	a.forget()
	request = request.Clone(request.Context())
	if request.GetBody != nil {
		if request.Body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
	return a.send(request)
}

func (a *authorizer) send(request *http.Request) (*http.Response, error) {
	signer, err := a.signer(a.accounts[projectOf(request)])
	if err != nil {
		return nil, err
	}
	return signer.RoundTrip(request)
}

// projectOf returns the project that a request is about. Its ID may hold a colon, as in example.com:shop.
func projectOf(request *http.Request) string {
	_, path, _ := strings.Cut(request.URL.Path, "/projects/")
	project, _, _ := strings.Cut(path, "/")
	for _, method := range []string{":testIamPermissions", ":getIamPolicy", ":setIamPolicy"} { // an older project's ID has a colon too
		project = strings.TrimSuffix(project, method)
	}
	return project
}

func (a *authorizer) signer(account string) (http.RoundTripper, error) {
	found := a.found.Load()
	found.mu.Lock()
	defer found.mu.Unlock()
	if found.byAccount[""] == nil {
		own, err := a.findOwn()
		if err != nil {
			return nil, err
		}
		found.byAccount[""] = own
	}
	if found.byAccount[account] == nil {
		web := &http.Client{Transport: found.byAccount[""], Timeout: requestTimeout}
		service, err := iamcredentials.NewService(context.Background(), option.WithHTTPClient(web))
		if err != nil {
			return nil, err
		}
		found.byAccount[account] = &oauth2.Transport{Source: oauth2.ReuseTokenSource(nil, impersonated{service, account}), Base: a.next}
	}
	return found.byAccount[account], nil
}

// findOwn looks for Application Default Credentials.
func (a *authorizer) findOwn() (http.RoundTripper, error) {
	tokens := &ownTokens{next: a.next, described: &a.described}
	// A source keeps this context for every refresh, so it must outlive the call that found it.
	ctx := context.WithValue(context.Background(), oauth2.HTTPClient, &http.Client{Transport: tokens, Timeout: requestTimeout})
	found, err := google.FindDefaultCredentials(ctx, cloudScope)
	if err != nil {
		file, message := os.Getenv(fileVariable), "No Application Default Credentials were found"
		if file != "" {
			_, message, _ = strings.Cut(err.Error(), "environment variable: ")
		}
		a.described.Store(&Caller{File: file})
		return nil, &Error{Class: Credentials, Message: message, cause: err}
	}
	caller := describe(found.JSON)
	a.described.Store(&caller)
	tokens.source = found.TokenSource
	return &oauth2.Transport{Source: tokens, Base: charged{a.next, caller.QuotaProject}}, nil
}

// charged names the quota project, if there is one. Google's client does that only with an HTTP client of its own making.
type charged struct {
	next    http.RoundTripper
	project string
}

// RoundTrip gets a request that is its own to change.
func (c charged) RoundTrip(request *http.Request) (*http.Response, error) {
	if c.project != "" {
		request.Header.Set("X-Goog-User-Project", c.project)
	}
	return c.next.RoundTrip(request)
}
