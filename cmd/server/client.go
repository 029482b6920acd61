package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"drover/handlers/api"
	"drover/internal/plan"
)

const (
	defaultListen = "127.0.0.1:8080"
	// requestTimeout allows for a preview that has to wait for Google.
	requestTimeout = 3 * time.Minute
)

// errNoServer wraps every failure to get an answer.
var errNoServer = errors.New("no answer from Drover")

var errInterrupted = errors.New("interrupted")

// httpClient follows no redirect that would turn a POST into a GET, whose success would pass for that of the change.
var httpClient = &http.Client{CheckRedirect: func(next *http.Request, via []*http.Request) error {
	const mostRedirects = 10
	if next.Method != via[0].Method || len(via) >= mostRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}}

// client calls a server's JSON API.
type client struct {
	url   *address
	token *string
	// waiting, if set, makes each call wait for a database that is away, and is where it says so.
	waiting io.Writer
}

func newClient(f *flags) *client {
	return &client{
		url:   f.address("url", "The server's `URL` (default http://"+defaultListen+")"),
		token: f.String("token", "", "The server's `token`. Prefer the variable, which other users cannot see"),
	}
}

// newPatientClient is newClient for a command that follows a job, and so is expected to take its time.
func newPatientClient(f *flags) *client {
	c := newClient(f)
	c.waiting = f.notices
	return c
}

func (c *client) origin() string { return cmp.Or(c.url.String(), "http://"+defaultListen) }

// send makes a request, and returns the answer if it is a success. A refusal is an *api.Error.
func (c *client) send(ctx context.Context, method, path string, body []byte, accept string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.origin()+api.Prefix+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", accept)
	if *c.token != "" {
		request.Header.Set("Authorization", "Bearer "+*c.token)
	}
	response, err := httpClient.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("%w at %s (%w). Is it running, and is DROVER_URL right?", errNoServer, c.origin(), failed.Err)
	}
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return response, err
	}
	defer response.Body.Close()
	if origin, moved := strings.CutSuffix(response.Header.Get("Location"), api.Prefix+path); moved {
		return nil, fmt.Errorf("%s redirects in a way that loses what is sent. Set DROVER_URL to %s", c.origin(), origin)
	}
	var failure api.Failure
	if json.NewDecoder(response.Body).Decode(&failure) != nil || failure.Error == nil {
		return nil, fmt.Errorf("%w at %s: something else answered %q", errNoServer, c.origin(), response.Status)
	}
	return nil, failure.Error
}

// call may send a request again that the database refused. Nothing of it was stored, or if the commit got through after
// all, the server takes the second for a double click. A request that got no answer is never sent again.
func call[T any](ctx context.Context, c *client, method, path string, body []byte) (T, error) {
	var away outage
	for {
		answer, err := callOnce[T](ctx, c, method, path, body)
		if err != nil && ctx.Err() != nil {
			return answer, errInterrupted
		}
		if c.waiting == nil || !databaseDown(err) || !away.wait(ctx, c.waiting, err) {
			return answer, err
		}
	}
}

func callOnce[T any](ctx context.Context, c *client, method, path string, body []byte) (answer T, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	response, err := c.send(ctx, method, path, body, "application/json")
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return answer, fmt.Errorf("%w at %s: reading the reply: %w", errNoServer, c.origin(), err)
	}
	return answer, nil
}

func get[T any](ctx context.Context, c *client, path string) (T, error) {
	return call[T](ctx, c, http.MethodGet, path, nil)
}

// post sends a body as it is: a plan's file, or nothing.
func post[T any](ctx context.Context, c *client, path string, body []byte) (T, error) {
	return call[T](ctx, c, http.MethodPost, path, body)
}

func postJSON[T any](ctx context.Context, c *client, path string, value any) (answer T, err error) {
	body, err := json.Marshal(value)
	if err != nil {
		return answer, err
	}
	return post[T](ctx, c, path, body)
}

// pick finds the one item that a user named as NAME, LOCATION/NAME or PROJECT/LOCATION/NAME.
func pick[T any](noun, name string, items []T, fullName func(T) string) (picked T, err error) {
	var matches []string
	for _, item := range items {
		if full := fullName(item); strings.HasSuffix("/"+full, "/"+name) {
			picked, matches = item, append(matches, full)
		}
	}
	switch len(matches) {
	case 0:
		return picked, notFoundError(fmt.Sprintf("there is no %s named %q", noun, name))
	case 1:
		return picked, nil
	default:
		return picked, fmt.Errorf("%q is ambiguous. Name one of these:\n  %s", name, strings.Join(matches, "\n  "))
	}
}

type notFoundError string

func (e notFoundError) Error() string { return string(e) }

func isNotFound(err error) bool {
	_, absent := errors.AsType[notFoundError](err)
	return absent
}

func fullName(k api.Key) string { return fullPlace(k.Project, k.Location, k.Cluster, k.Name) }

func (c *client) plan(ctx context.Context, name string) (api.Plan, error) {
	plans, err := get[[]api.Plan](ctx, c, "/plans")
	if err != nil {
		return api.Plan{}, err
	}
	found, err := pick("plan", name, plans, func(p api.Plan) string { return fullName(p.Key) })
	if isNotFound(err) { // it may be the name of a group that has replaced its plan's first
		byLink, linkErr := pick("plan", name, plans, func(p api.Plan) string {
			return fullPlace(p.Project, p.Location, p.Cluster, plan.ShortName(cmp.Or(p.Link, p.Name)))
		})
		if linkErr == nil {
			return byLink, nil
		}
	}
	return found, err
}
