package gcp

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"

	"drover/internal/job"
	"drover/internal/plan"
)

var (
	batch   = plan.Link{Project: "p", Location: "us-central1", Collection: plan.NodePools, Cluster: "demo", Name: "batch"}
	account = plan.Link{Project: "p", Collection: plan.ServiceAccounts, Name: "app@p.iam.gserviceaccount.com"}
)

// callsToEachAPI reads, makes and deletes something of Compute Engine, GKE and IAM, and returns the errors by call.
func callsToEachAPI(ctx context.Context, client *Client) map[string]error {
	errs := map[string]error{}
	for _, link := range []plan.Link{web, batch, account} {
		name := string(link.Collection)
		_, errs["read "+name] = client.Identify(ctx, link)
		_, errs["insert "+name] = client.Send(ctx, job.Call{Verb: job.Insert, Target: link}, "id")
		_, errs["delete "+name] = client.Send(ctx, job.Call{Verb: job.Delete, Target: link}, "id")
	}
	_, errs["wait"] = client.Wait(ctx, plan.Link{Project: "p", Collection: plan.Operations, Name: "op"})
	_, errs["list"] = client.Groups(ctx, "p")
	_, errs["cancel"] = client.Send(ctx, job.Call{Verb: job.CancelOperation, Params: job.Params{Operation: "op"},
		Target: plan.Link{Project: "p", Location: "us-central1", Collection: plan.NodePools, Cluster: "c", Name: "batch"}}, "id")
	return errs
}

func isForeign(err error) bool {
	return ClassOf(err) == Unreachable && strings.Contains(err.Error(), "other than Google")
}

func TestAGatewaysAnswerSaysNothingAboutTheResource(t *testing.T) {
	pages := []string{"", "no route", "<html><body>No route to this host.</body></html>"}
	refusals := append([]string{
		`{}`, `[]`, `{"message":"no Route matched"}`, `{"error":"Not Found","status":404}`, `{"code":5,"message":"Not Found"}`,
		`{"error":{"code":404,"message":"Not Found"}}`, `{"error":{"code":"NotFound","message":"Not Found"}}`,
		`{"error":{"code":404,"status":"Not Found"}}`,
	}, pages...)
	for status, bodies := range map[int][]string{
		200: pages, 204: {""}, 302: refusals, 400: refusals, 401: refusals, 403: refusals, 404: refusals, 409: refusals,
		410: refusals, 412: refusals, 429: refusals, 502: refusals,
	} {
		for _, body := range bodies {
			synctest.Test(t, func(t *testing.T) {
				client, _ := answering(t, func(int) (int, string) { return status, body })
				for call, err := range callsToEachAPI(t.Context(), client) {
					if !isForeign(err) {
						t.Errorf("%s, answered %d %s: %v, of class %q", call, status, body, err, ClassOf(err))
					}
				}
			})
		}
	}
}

func TestAGatewaysJSONIsNoResourceAndNoOperation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := answering(t, func(int) (int, string) { return 200, `{"message":"Sign in first."}` })
		errs := callsToEachAPI(t.Context(), client)
		// Google's own answer to these may be an object with nothing in it.
		for _, call := range []string{"list", "cancel", "delete " + string(plan.ServiceAccounts)} {
			delete(errs, call)
		}
		for call, err := range errs {
			if !isForeign(err) {
				t.Errorf("%s: %v, of class %q", call, err, ClassOf(err))
			}
		}
	})
}

func TestEachOfGooglesErrorFormatsIsBelieved(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		class  Class
	}{
		{404, envelope(404, "notFound", "No."), NotFound},
		{404, `{"error":{"code":404,"message":"No.","errors":[{"reason":"notFound"}],"status":"NOT_FOUND"}}`, NotFound},
		{404, `{"error":{"code":404,"message":"No.","status":"NOT_FOUND"}}`, NotFound},
		{403, `{"error":{"code":403,"message":"No.","status":"PERMISSION_DENIED"}}`, Permission},
		{409, `{"error":{"code":409,"message":"No.","status":"ALREADY_EXISTS"}}`, Exists},
		{404, envelope(404, "noSuchRoute", "No."), Unreachable},
	} {
		synctest.Test(t, func(t *testing.T) {
			client, _ := answering(t, func(int) (int, string) { return c.status, c.body })
			for call, err := range callsToEachAPI(t.Context(), client) {
				if ClassOf(err) != c.class {
					t.Errorf("%s, answered %s: %v, of class %q", call, c.body, err, ClassOf(err))
				}
			}
		})
	}
}
