// Package promql asks PromQL queries of Cloud Monitoring, and of the sources that the server's owner has named.
//
// Google's credentials go to Cloud Monitoring alone: every other source has a connection of its own, and no redirect is
// followed. An error never holds a source's URL, which may have a secret in it.
package promql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/prometheus/client_golang/api"
	prometheus "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"drover/internal/gcp"
	"drover/internal/inflight"
	"drover/internal/plan"
)

const (
	queryTimeout = 10 * time.Second
	// mostBytes bounds the answer to a query that selects far more than it should.
	mostBytes = 4 << 20
	// longestMessage bounds what a source's error adds to a page or a log.
	longestMessage = 300
	// recentLife is how long Recent shares an answer.
	recentLife = 10 * time.Second
)

// Source is a server with Prometheus's HTTP API. A plan can name one, and never an address.
type Source struct {
	Name string
	// URL is what comes before /api/v1/query. A user and password in it are sent as basic authentication.
	URL string
	// Transport replaces the network.
	Transport http.RoundTripper
}

// Client is safe for concurrent use.
type Client struct {
	cloud   *gcp.Client
	sources []Source
	recent  inflight.Cache[[]float64]
}

// New returns a client without calling any source.
func New(cloud *gcp.Client, sources []Source) *Client { return &Client{cloud: cloud, sources: sources} }

// Names lists the sources other than Cloud Monitoring.
func (c *Client) Names() []string {
	names := make([]string, len(c.sources))
	for i, source := range c.sources {
		names[i] = source.Name
	}
	return names
}

// QueryError says that a query itself is at fault, so that asking again cannot help.
type QueryError string

func (e QueryError) Error() string { return string(e) }

// Query evaluates a query at a moment, and returns the value of each series that has a number. The source "" is the
// project's Cloud Monitoring. The largest number stands for infinity. An error is a clause, in words for people.
func (c *Client) Query(ctx context.Context, source, project, query string, at time.Time) ([]float64, error) {
	label, client, err := c.open(source, project)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	result, warnings, _, err := prometheus.NewAPI(client).Query(ctx, query, at)
	if err != nil {
		return nil, explain(label, project, err)
	}
	if slices.ContainsFunc(warnings, lacksData) { // the warning is not quoted, since it may name a store's address
		return nil, fmt.Errorf("%s warns that its answer is incomplete", label)
	}
	var samples []model.SampleValue
	switch result := result.(type) {
	case nil:
		return nil, fmt.Errorf("%s did not answer as Prometheus does", label)
	case *model.Scalar:
		samples = append(samples, result.Value)
	case model.Vector:
		for _, sample := range result {
			if sample.Histogram == nil {
				samples = append(samples, sample.Value)
			}
		}
	default:
		return nil, QueryError("the query gives a range of values, and a gate needs one for each series, such as rate() gives")
	}
	var values []float64
	for _, sample := range samples {
		if !math.IsNaN(float64(sample)) { // such as the share of errors among no requests
			values = append(values, min(max(float64(sample), -math.MaxFloat64), math.MaxFloat64))
		}
	}
	return values, nil
}

// lacksData tells a warning that part of the data could not be read from the engine's remarks on a query.
func lacksData(warning string) bool { return !strings.HasPrefix(warning, "PromQL ") }

// Recent is Query for a moment that lies some time back, shared for a few seconds among all who ask. If ctx ends first,
// the query goes on for the next caller.
func (c *Client) Recent(ctx context.Context, source, project, query string, lag time.Duration) ([]float64, error) {
	key := fmt.Sprintf("%q %q %s %s", source, project, lag, query)
	return c.recent.Get(ctx, key, nil, func(ctx context.Context) ([]float64, time.Time, error) {
		values, err := c.Query(ctx, source, project, query, time.Now().Add(-lag))
		return values, time.Now().Add(recentLife), err
	})
}

// locate returns a source's address, and the client that may be used for it alone.
func (c *Client) locate(name, project string) (address string, web http.Client, defined bool) {
	if name == "" {
		address, signed := c.cloud.Monitoring(project)
		return address, *signed, true
	}
	i := slices.Index(c.Names(), name)
	if i < 0 {
		return "", web, false
	}
	return c.sources[i].URL, http.Client{Transport: cmp.Or(c.sources[i].Transport, api.DefaultRoundTripper)}, true
}

func (c *Client) open(name, project string) (label string, client api.Client, err error) {
	label = plan.MetricGate{Source: name}.SourceLabel()
	address, web, defined := c.locate(name, project)
	if !defined {
		return label, nil, fmt.Errorf("the server does not define %s", label)
	}
	web.Transport = bounded{web.Transport}
	web.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	client, err = api.NewClient(api.Config{Address: address, Client: &web})
	if err != nil {
		return label, nil, fmt.Errorf("the address of %s is not valid", label)
	}
	return label, client, nil
}

// bounded cuts every answer off at mostBytes.
type bounded struct{ next http.RoundTripper }

func (b bounded) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := b.next.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, mostBytes)
	}
	return response, err
}

func explain(label, project string, err error) error {
	if refusal, ok := errors.AsType[*prometheus.Error](err); ok {
		if refusal.Type == prometheus.ErrBadData {
			return QueryError(label + " refuses the query: " + clause(refusal.Msg))
		}
		// Any other bad response is one that could not be parsed, and the message would quote it.
		if refusal.Type == prometheus.ErrBadResponse && !strings.HasPrefix(refusal.Msg, "bad response code") {
			return fmt.Errorf("%s did not answer as Prometheus does", label)
		}
		return fmt.Errorf("%s failed: %s", label, clause(refusal.Msg))
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return fmt.Errorf("the answer of %s is over %d MB; aggregate the query, as with sum() or max()", label, mostBytes>>20)
	}
	if refusal, ok := errors.AsType[*gcp.Error](err); ok {
		cause, command := gcp.Explain(refusal, project)
		if command != "" {
			cause += " To mend it, run: " + command
		}
		return fmt.Errorf("%s cannot be read: %s", label, strings.TrimSuffix(cmp.Or(cause, clause(refusal.Error())), "."))
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	return fmt.Errorf("%s gave no answer (%s)", label, clause(err.Error()))
}

// clause makes a source's message one short line that a sentence can hold.
func clause(message string) string {
	message = strings.Join(strings.FieldsFunc(message, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
	if len(message) > longestMessage {
		message = strings.ToValidUTF8(message[:longestMessage], "") + "…"
	}
	return strings.TrimSuffix(message, ".")
}
