package gcp

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"google.golang.org/api/iamcredentials/v1"
	"google.golang.org/api/option"
)

const cloudScope = "https://www.googleapis.com/auth/cloud-platform"

// authorizer signs each request as the server, or as the service account that it impersonates in the request's project.
// It forgets credentials that fail and looks for them again, so that replacing a key mends a running server.
type authorizer struct {
	next     http.RoundTripper
	accounts map[string]string

	mu sync.Mutex
	// sources are keyed by service account, and the server's own by "".
	sources map[string]oauth2.TokenSource
}

func newAuthorizer(next http.RoundTripper, accounts map[string]string) *authorizer {
	return &authorizer{next: next, accounts: accounts, sources: map[string]oauth2.TokenSource{}}
}

// RoundTrip tries a refused token's request once more with a new one. Google has done nothing with a request that it
// answered 401.
func (a *authorizer) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := a.send(request)
	if err != nil || response.StatusCode != http.StatusUnauthorized {
		return response, err
	}
	_ = response.Body.Close()
	request = request.Clone(request.Context())
	if request.GetBody != nil {
		if request.Body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
	return a.send(request)
}

func (a *authorizer) send(request *http.Request) (*http.Response, error) {
	_, path, _ := strings.Cut(request.URL.Path, "/projects/")
	project, _, _ := strings.Cut(path, "/")
	account, known := a.accounts[project]
	if cut := strings.LastIndex(project, ":"); !known && cut > 0 { // a method of the project itself
		account = a.accounts[project[:cut]]
	}
	source, err := a.source(account)
	if err != nil {
		return nil, err
	}
	response, err := (&oauth2.Transport{Source: source, Base: a.next}).RoundTrip(request)
	if err != nil && ClassOf(classify(err)) == Credentials || err == nil && response.StatusCode == http.StatusUnauthorized {
		a.mu.Lock()
		defer a.mu.Unlock()
		clear(a.sources)
	}
	return response, err
}

func (a *authorizer) source(account string) (oauth2.TokenSource, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	// A source keeps this context for every refresh, so it must outlive the call that found it.
	ctx := context.WithValue(context.Background(), oauth2.HTTPClient, &http.Client{Transport: a.next, Timeout: requestTimeout})
	if a.sources[""] == nil {
		found, err := google.FindDefaultCredentials(ctx, cloudScope)
		if err != nil {
			return nil, &Error{Class: Credentials, Message: "No Application Default Credentials were found", cause: err}
		}
		a.sources[""] = found.TokenSource
	}
	if a.sources[account] == nil {
		service, err := iamcredentials.NewService(ctx, option.WithHTTPClient(oauth2.NewClient(ctx, a.sources[""])))
		if err != nil {
			return nil, err
		}
		a.sources[account] = oauth2.ReuseTokenSource(nil, impersonated{service, account})
	}
	return a.sources[account], nil
}

// impersonated gets a service account's tokens. Google's own helper flattens its errors to text, in which a withdrawn
// grant cannot be told from an outage.
type impersonated struct {
	service *iamcredentials.Service
	account string
}

func (i impersonated) Token() (*oauth2.Token, error) {
	request := &iamcredentials.GenerateAccessTokenRequest{Scope: []string{cloudScope}}
	granted, err := i.service.Projects.ServiceAccounts.GenerateAccessToken("projects/-/serviceAccounts/"+i.account, request).Do()
	if class := ClassOf(classify(err)); class == Credentials || class.Passing() {
		return nil, classify(err)
	} else if err != nil {
		return nil, &Error{Class: Credentials, Message: fmt.Sprintf("Drover may not act as %s, for which it needs roles/iam.serviceAccountTokenCreator: %v", i.account, classify(err))}
	}
	expiry, err := time.Parse(time.RFC3339, granted.ExpireTime)
	return &oauth2.Token{AccessToken: granted.AccessToken, Expiry: expiry}, err
}
