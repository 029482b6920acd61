package gcp

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"drover/internal/job"
	"drover/internal/plan"
)

var web = plan.Link{Project: "p", Location: "us-central1", Collection: plan.Groups, Name: "web"}

// canned answers the nth request, from 0, over no socket.
type canned struct {
	requests []*http.Request
	answer   func(n int) (status int, body string)
}

func (c *canned) RoundTrip(request *http.Request) (*http.Response, error) {
	c.requests = append(c.requests, request)
	status, body := c.answer(len(c.requests) - 1)
	return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(body)), Request: request}, nil
}

func answering(t *testing.T, answer func(n int) (int, string)) (*Client, *canned) {
	t.Helper()
	google := &canned{answer: answer}
	client, err := New(t.Context(), Options{Endpoint: "http://google.invalid/", Transport: google})
	if err != nil {
		t.Fatal(err)
	}
	return client, google
}

func envelope(status int, reason, message string) string {
	return fmt.Sprintf(`{"error":{"code":%d,"message":%q,"errors":[{"reason":%q}]}}`, status, message, reason)
}

func TestErrorsAreClassifiedAndOnlyPassingReadsRetried(t *testing.T) {
	for _, c := range []struct {
		status int
		reason string
		class  Class
	}{
		{403, "rateLimitExceeded", RateLimited}, {429, "", RateLimited}, {403, "quotaExceeded", Quota},
		{403, "forbidden", Permission}, {403, "accessNotConfigured", APIDisabled}, {401, "authError", Credentials},
		{400, "resourceNotReady", NotReady}, {400, "resourceInUseByAnotherResource", InUse}, {400, "invalid", Invalid},
		{404, "notFound", NotFound}, {409, "alreadyExists", Exists}, {412, "conditionNotMet", Condition}, {503, "backendError", Unreachable},
	} {
		synctest.Test(t, func(t *testing.T) {
			client, google := answering(t, func(int) (int, string) { return c.status, envelope(c.status, c.reason, "No.") })
			_, err := client.ManagedInstances(t.Context(), web)
			if ClassOf(err) != c.class || !strings.Contains(err.Error(), c.reason) || (len(google.requests) > 1) != c.class.Passing() {
				t.Errorf("%d %s: %v of class %s after %d tries", c.status, c.reason, err, ClassOf(err), len(google.requests))
			}
			google.requests = nil
			if _, err := client.Send(t.Context(), job.Call{Verb: job.Delete, Target: web}, "id"); ClassOf(err) != c.class || len(google.requests) != 1 {
				t.Errorf("%d %s: a change gave %v after %d tries", c.status, c.reason, err, len(google.requests))
			}
		})
	}
}

func TestDoneIsNotSuccess(t *testing.T) {
	for body, class := range map[string]Class{
		`{"name":"op","status":"DONE"}`: "",
		`{"name":"op","status":"DONE","error":{"errors":[{"code":"QUOTA_EXCEEDED"}]}}`:                                         Quota,
		`{"name":"op","status":"DONE","httpErrorStatusCode":409}`:                                                              Exists,
		`{"name":"op","status":"DONE","httpErrorStatusCode":503,"error":{"errors":[{"code":"ZONE_RESOURCE_POOL_EXHAUSTED"}]}}`: StockOut,
	} {
		client, google := answering(t, func(int) (int, string) { return 200, body })
		operation, err := client.Wait(t.Context(), plan.Link{Project: "p", Location: "us-central1", Collection: plan.Operations, Name: "op"})
		if err != nil || !operation.Done || ClassOf(operation.Err) != class {
			t.Errorf("%s: %+v, %v", body, operation, err)
		}
		if path := google.requests[0].URL.Path; path != "/compute/v1/projects/p/regions/us-central1/operations/op/wait" {
			t.Errorf("waited at %s", path)
		}
	}
}

func TestPatchCarriesNullAndEmptyListsAndNoCredentials(t *testing.T) {
	const body = `{"autoHealingPolicies":[],"statefulPolicy":null}`
	client, google := answering(t, func(int) (int, string) { return 200, `{"name":"op"}` })
	if _, err := client.Send(t.Context(), job.Call{Verb: job.Patch, Target: web, Body: []byte(body)}, "the-id"); err != nil {
		t.Fatal(err)
	}
	request := google.requests[0]
	if sent, _ := io.ReadAll(request.Body); string(sent) != body || request.URL.Query().Get("requestId") != "the-id" || request.Header.Get("Authorization") != "" {
		t.Errorf("sent %s to %s with %v", sent, request.URL, request.Header)
	}
}

func TestAggregatedListKeepsEveryPagesUnreachableScopes(t *testing.T) {
	client, _ := answering(t, func(n int) (int, string) {
		return 200, []string{
			`{"items":{"zones/a":{"instanceGroupManagers":[{"name":"one"}]}},"unreachables":["zones/b"],"nextPageToken":"2"}`,
			`{"items":{"zones/c":{"instanceGroupManagers":[{"name":"two"}]},"zones/d":{"warning":{"code":"UNREACHABLE"}}}}`,
		}[n]
	})
	groups, err := client.Groups(t.Context(), "p")
	if err != nil || len(groups.Items) != 2 || !slices.Equal(groups.Unreachable, []string{"zones/b", "zones/d"}) {
		t.Errorf("got %+v, %v", groups, err)
	}
}

func TestHungListEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		client, _ := answering(t, func(int) (int, string) {
			<-release
			return 200, "{}"
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		began := time.Now()
		if _, err := client.Groups(ctx, "p"); ClassOf(err) != Unreachable || time.Since(began) != time.Second {
			t.Errorf("got %v after %s", err, time.Since(began))
		}
	})
}
