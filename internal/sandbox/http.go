package sandbox

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

const (
	maxBodyBytes = 4 << 20
	jsonType     = "application/json; charset=UTF-8"
)

// ServeHTTP answers a request for one of Google's paths, and asks for no credentials.
func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer := c.respond(r)
	w.Header().Set("Content-Type", answer.contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(answer.status)
	_, _ = w.Write(answer.body) // a client that has left needs no answer
}

// Transport returns a way to the cloud that opens no socket and starts no
// goroutine, whatever host a request names. It honours the request's context.
func (c *Cloud) Transport() http.RoundTripper { return transport{c} }

type transport struct{ cloud *Cloud }

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		defer r.Body.Close()
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	answer := t.cloud.respond(r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return &http.Response{
		Status: fmt.Sprintf("%d %s", answer.status, http.StatusText(answer.status)), StatusCode: answer.status,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: http.Header{"Content-Type": {answer.contentType}},
		Body:   io.NopCloser(bytes.NewReader(answer.body)), ContentLength: int64(len(answer.body)),
		Request: r,
	}, nil
}

type response struct {
	status      int
	contentType string
	body        []byte
}

func (c *Cloud) respond(req *http.Request) response {
	if req.URL.Path != batchPath {
		return c.respondToCall(req)
	}
	answer, err := c.respondToBatch(req)
	if err != nil {
		return refuse(req, err)
	}
	return answer
}

func (c *Cloud) respondToCall(req *http.Request) response {
	r, err := parseCall(req)
	if err != nil {
		return refuse(req, err)
	}
	body, err := c.answer(r)
	if err == nil && r.Route == waitRoute {
		c.await(req.Context(), r.path())
		body, err = c.answer(r)
	}
	if err != nil {
		return refuse(req, err)
	}
	return response{http.StatusOK, jsonType, body}
}

func refuse(req *http.Request, err error) response {
	refused := asAPIError(err)
	body, _ := json.Marshal(refused.envelope(strings.HasPrefix(req.URL.Path, serviceRoot))) // strings and numbers always encode
	return response{refused.Status, jsonType, body}
}

// answer encodes under the lock, since replies share memory with the state.
func (c *Cloud) answer(r *call) ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.advance()
	reply, err := c.dispatch(r)
	if err != nil {
		return nil, err
	}
	if m, ok := reply.(proto.Message); ok {
		return protojson.MarshalOptions{UseEnumNumbers: strings.Contains(r.Query.Get("$alt"), "enum-encoding=int")}.Marshal(m)
	}
	return json.Marshal(reply)
}

// A call is a parsed request. An operation stores its call until it is due.
type call struct {
	Route      string // such as "POST instanceGroupManagers/*/resize"
	Project    string
	Service    string // "" for Compute Engine
	Resource   string // the path within the project, for the other services
	Scope      string // "global", "aggregated", "zones/Z", "regions/R" or ""
	Collection string
	Name       string
	Verb       string
	Query      url.Values
	Body       []byte
	NewID      uint64 // for the resource that the call inserts

	warnings []string // left by the change, for its operation
}

func (r *call) path() string { return join(r.Scope, r.Collection, r.Name) }

// number reads a required query parameter.
func (r *call) number(name string) (int32, error) {
	if !r.Query.Has(name) {
		return 0, required(name)
	}
	n, err := strconv.ParseInt(r.Query.Get(name), 10, 32)
	if err != nil {
		return 0, invalid(name, r.Query.Get(name), "Must be a number.")
	}
	return int32(n), nil
}

func parseCall(req *http.Request) (*call, error) {
	r := &call{Query: req.URL.Query()}
	if rest, ok := strings.CutPrefix(req.URL.Path, serviceRoot); ok {
		r.parseServicePath(req.Method, rest)
	} else if rest, ok := strings.CutPrefix(req.URL.Path, "/compute/v1/projects/"); !ok || !r.parseComputePath(req.Method, rest) {
		return nil, noRoute(req.Method + " " + req.URL.Path)
	}
	if req.Body != nil {
		var err error
		if r.Body, err = io.ReadAll(http.MaxBytesReader(nil, req.Body, maxBodyBytes)); err != nil {
			return nil, badRequest("badRequest", "Could not read the request: %v.", err)
		}
	}
	return r, nil
}

func (r *call) parseComputePath(method, rest string) (ok bool) {
	parts := strings.Split(strings.TrimSuffix(rest, "/"), "/")
	r.Project = projectID(parts[0])
	if r.Scope, parts = cutScope(parts[1:]); len(parts) > 3 {
		return false
	}
	parts = append(parts, "", "", "")
	r.Collection, r.Name, r.Verb = parts[0], parts[1], parts[2]
	switch {
	case r.Collection == "images" && r.Name == "family":
		r.Name, r.Verb = r.Verb, "family"
	case r.Scope == aggregated:
		r.Name, r.Verb = "", r.Name
	}
	anyName := ""
	if r.Name != "" {
		anyName = "*"
	}
	r.Route = method + " " + join(r.Collection, anyName, r.Verb)
	return true
}

func noRoute(what string) *apiError {
	return refusal(http.StatusNotFound, "notFound", "", "The sandbox does not simulate %s.", what)
}
