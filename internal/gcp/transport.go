package gcp

import (
	"context"
	"net/http"
)

type reasonKey struct{}

// WithReason has the calls under ctx name their reason, which Google writes to its audit log. Lists go without, since
// Google's client drops their context.
func WithReason(ctx context.Context, reason string) context.Context {
	return context.WithValue(ctx, reasonKey{}, reason)
}

// fromContext gives a request the reason that its context carries, and turns away a success that is not Google's.
type fromContext struct{ next http.RoundTripper }

func (t fromContext) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	if reason, ok := request.Context().Value(reasonKey{}).(string); ok {
		request.Header.Set("X-Goog-Request-Reason", reason)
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
