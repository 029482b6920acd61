package gcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
)

var errNoCredentials = errors.New("no Application Default Credentials were found")

// defaultCredentials looks for Application Default Credentials until it has some that work, so that signing in again
// mends a running server.
type defaultCredentials struct {
	mu     sync.Mutex
	source oauth2.TokenSource
}

func (d *defaultCredentials) Token() (*oauth2.Token, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.source == nil {
		// The source keeps this context for every refresh, so it must outlive the call that found it.
		ctx := context.WithValue(context.Background(), oauth2.HTTPClient, &http.Client{Timeout: requestTimeout})
		found, err := google.FindDefaultCredentials(ctx, "https://www.googleapis.com/auth/cloud-platform")
		if err != nil {
			return nil, fmt.Errorf("%w: %w", errNoCredentials, err)
		}
		d.source = found.TokenSource
	}
	token, err := d.source.Token()
	if err != nil {
		d.source = nil
	}
	return token, err
}

type bodyKey struct{}

// withBody makes the call under ctx send exactly body. Google's types cannot express null or [], which is how a PATCH
// clears a field.
func withBody(ctx context.Context, body []byte) context.Context {
	return context.WithValue(ctx, bodyKey{}, body)
}

type exactBody struct{ next http.RoundTripper }

func (t exactBody) RoundTrip(request *http.Request) (*http.Response, error) {
	if body, ok := request.Context().Value(bodyKey{}).([]byte); ok {
		request = request.Clone(request.Context())
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}
	response, err := t.next.RoundTrip(request)
	if err == nil {
		err = keepReply(request, response)
	}
	if err != nil {
		return nil, err
	}
	return response, nil
}

func (t exactBody) CloseIdleConnections() {
	(&http.Client{Transport: t.next}).CloseIdleConnections()
}
