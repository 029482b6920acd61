package sandbox

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/billing"
	"drover/internal/sandbox/compute"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/monitoring"
	"drover/internal/sandbox/rest"
)

const (
	maxWait  = 2 * time.Minute
	jsonType = "application/json; charset=UTF-8"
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
	if strings.HasPrefix(req.URL.Path, billing.Root) {
		return c.respondWithPrices(req)
	}
	if isForStaging(req) {
		return c.respondAsStaging(req)
	}
	r, err := rest.Parse(req)
	if err != nil {
		return refuse(req, err)
	}
	if err := c.charge(r); err != nil {
		return refuse(req, err)
	}
	body, err := c.answer(r)
	if err == nil && r.Route == compute.WaitRoute {
		c.await(req.Context(), r.Path())
		body, err = c.answer(r)
	}
	if err != nil {
		return refuse(req, err)
	}
	return response{http.StatusOK, jsonType, body}
}

// charge counts a call to Compute Engine against its rate quota.
func (c *Cloud) charge(r *rest.Call) error {
	if r.Service != "" {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.rates.Charge(r, c.clock.Now())
}

func refuse(req *http.Request, err error) response {
	if bad, ok := errors.AsType[*monitoring.BadQuery](err); ok {
		body, _ := json.Marshal(bad) // strings always encode
		return response{http.StatusBadRequest, jsonType, body}
	}
	refused := apierror.From(err)
	withStatus := strings.HasPrefix(req.URL.Path, rest.ServiceRoot) || strings.HasPrefix(req.URL.Path, billing.Root)
	body, _ := json.Marshal(refused.Envelope(withStatus)) // strings and numbers always encode
	return response{refused.Status, jsonType, body}
}

// answer encodes under the lock, since replies share memory with the state.
func (c *Cloud) answer(r *rest.Call) ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.advance()
	serve := c.serveEndpoint
	if r.Service == "" {
		serve = c.api.Dispatch
	}
	reply, err := serve(r)
	if err != nil {
		return nil, err
	}
	if m, ok := reply.(proto.Message); ok {
		return protojson.MarshalOptions{UseEnumNumbers: strings.Contains(r.Query.Get("$alt"), "enum-encoding=int")}.Marshal(m)
	}
	return json.Marshal(reply)
}

func (c *Cloud) serveEndpoint(r *rest.Call) (any, error) {
	e, ok := c.endpoints[r.Route]
	if !ok {
		return nil, apierror.NotSimulated(r.Route)
	}
	if r.Project != link.Project {
		return nil, apierror.Forbidden(cmp.Or(e.Permission, "resourcemanager.projects.get"), "projects/"+r.Project)
	}
	if err := c.api.Faults.Refusal(r.Service, e.Permission, r.Location(), r.Resource); err != nil {
		return nil, err
	}
	reply, err := e.Serve(r)
	if err == nil && !strings.HasPrefix(r.Route, http.MethodGet) && r.Service != "monitoring" {
		err = c.api.Save()
	}
	return reply, err
}

// await returns when the operation is DONE, after [maxWait], or when ctx ends.
func (c *Cloud) await(ctx context.Context, opPath string) {
	deadline := c.clock.Now().Add(maxWait)
	for {
		next := c.nextProgress(opPath)
		now := c.clock.Now()
		if next.IsZero() || !now.Before(deadline) {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-c.clock.After(min(next.Sub(now), deadline.Sub(now))):
		}
	}
}

func (c *Cloud) nextProgress(opPath string) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.advance()
	return c.api.Operations.NextProgress(opPath)
}

const (
	batchPath = "/batch/compute/v1"
	maxBatch  = 1000
)

// respondToBatch answers a multipart request, each part of which is a whole HTTP request.
func (c *Cloud) respondToBatch(req *http.Request) (response, error) {
	_, params, err := mime.ParseMediaType(req.Header.Get("Content-Type"))
	if err != nil || req.Body == nil {
		return response{}, apierror.BadRequest("A batch must be multipart/mixed.")
	}
	var out bytes.Buffer
	parts, answers := multipart.NewReader(http.MaxBytesReader(nil, req.Body, rest.MaxBodyBytes), params["boundary"]), multipart.NewWriter(&out)
	for n := 0; ; n++ {
		part, err := parts.NextPart()
		if errors.Is(err, io.EOF) && n > 0 {
			break
		}
		if err != nil || n == maxBatch {
			return response{}, apierror.BadRequest("A batch must hold between 1 and %d well-formed parts.", maxBatch)
		}
		// The blank lines end the headers of a request that has no body.
		inner, err := http.ReadRequest(bufio.NewReader(io.MultiReader(part, strings.NewReader("\r\n\r\n"))))
		if err != nil {
			return response{}, apierror.BadRequest("Part %d of the batch is not an HTTP request.", n+1)
		}
		w, err := answers.CreatePart(textproto.MIMEHeader{
			"Content-Type": {"application/http"}, "Content-Id": {"<response-" + strings.Trim(part.Header.Get("Content-Id"), "<>") + ">"},
		})
		if err != nil {
			return response{}, err
		}
		answer := c.respondToCall(inner.WithContext(req.Context()))
		fmt.Fprintf(w, "HTTP/1.1 %d %s\r\nContent-Type: %s\r\n\r\n%s", answer.status, http.StatusText(answer.status), answer.contentType, answer.body)
	}
	err = answers.Close()
	return response{http.StatusOK, "multipart/mixed; boundary=" + answers.Boundary(), out.Bytes()}, err
}

// respondWithPrices encodes without the lock, since a page is long and belongs to no project.
func (c *Cloud) respondWithPrices(req *http.Request) response {
	if req.Method != http.MethodGet {
		return refuse(req, apierror.NotSimulated(req.Method+" "+req.URL.Path))
	}
	c.mu.Lock()
	err := c.api.Faults.Refusal("cloudbilling", "", "", "")
	c.mu.Unlock()
	if err != nil {
		return refuse(req, err)
	}
	page, err := c.prices.List(req.URL.Path, req.URL.Query())
	if err != nil {
		return refuse(req, err)
	}
	body, _ := json.Marshal(page) // strings and numbers always encode
	return response{http.StatusOK, jsonType, body}
}
