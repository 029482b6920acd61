package gcp

import (
	"bytes"
	"context"
	"io"
	"net/http"
)

type bodyKey struct{}

// withBody makes the call under ctx send exactly body. Google's types cannot express null or [], which is how a PATCH
// clears a field.
func withBody(ctx context.Context, body []byte) context.Context {
	return context.WithValue(ctx, bodyKey{}, body)
}

type reasonKey struct{}

// WithReason has the calls under ctx name their reason, which Google writes to its audit log. Lists go without, since
// Google's client drops their context.
func WithReason(ctx context.Context, reason string) context.Context {
	return context.WithValue(ctx, reasonKey{}, reason)
}

// fromContext gives a request the body and the reason that its context carries, and turns away a success that is
// not Google's.
type fromContext struct{ next http.RoundTripper }

func (t fromContext) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	if reason, ok := request.Context().Value(reasonKey{}).(string); ok {
		request.Header.Set("X-Goog-Request-Reason", reason)
	}
	if body, ok := request.Context().Value(bodyKey{}).([]byte); ok {
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if err := checkSuccess(response); err != nil {
		_ = response.Body.Close() // the answer is of no use
		return nil, err
	}
	if err := keepReply(request, response); err != nil {
		return nil, err
	}
	return response, nil
}
