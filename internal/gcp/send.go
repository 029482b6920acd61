package gcp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"

	"cloud.google.com/go/compute/apiv1/computepb"
	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/api/googleapi"
	iam "google.golang.org/api/iam/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"drover/internal/job"
)

// computeVersion is the dated version of Compute Engine's API that Google's client reads with.
const computeVersion = "2026-09-01"

// Send makes one change, once, and returns its operation. Google ignores a second call with the same request id, where
// the call is Repeatable. A call that has no operation returns one that is done.
//
// The body goes out byte for byte as the job stored it, so what a preview shows is what Google gets. Google's client is
// not used, since its types cannot express null or [], which is how a patch clears a field.
func (c *Client) Send(ctx context.Context, call job.Call, requestID string) (Operation, error) {
	reply, err := c.exchange(ctx, call, requestID)
	if err != nil && call.Verb == job.SetProjectRoles {
		return Operation{}, contested(classify(err))
	}
	if err != nil {
		return Operation{}, classify(err)
	}
	api := apiOf(call.Target)
	switch {
	case call.Verb == job.SetProjectRoles:
		return Operation{Done: true}, policyWritten(reply)
	case api == iamAPI && call.Verb == job.Insert:
		var account iam.ServiceAccount
		if err := json.Unmarshal(reply, &account); err != nil {
			return Operation{}, foreignAnswer(http.StatusOK, err)
		}
		id, err := idOfAccount(&account)
		return Operation{Done: true, TargetID: id}, err
	case api == iamAPI, call.Verb == job.SetIAMPolicy, call.Verb == job.CancelOperation:
		return Operation{Done: true}, nil
	case api == containerAPI:
		started, err := decodeOperation(reply, &containerpb.Operation{})
		return clusterOperationAt(call.Target, started), err
	default:
		started, err := decodeOperation(reply, &computepb.Operation{})
		return operationAt(call.Target, started), err
	}
}

func (c *Client) exchange(ctx context.Context, call job.Call, requestID string) ([]byte, error) {
	method, address := Route(call)
	if Repeatable(call) {
		query := address.Query()
		query.Set("requestId", requestID)
		address.RawQuery = query.Encode()
	}
	origin := cmp.Or(c.endpoint, "https://"+address.Host)
	request, err := http.NewRequestWithContext(ctx, method, origin+address.RequestURI(), bytes.NewReader(call.Body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if apiOf(call.Target) == computeAPI {
		request.Header.Set("X-Goog-Api-Version", computeVersion)
	}
	response, err := c.web.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if err := googleapi.CheckResponse(response); err != nil {
		return nil, err
	}
	return io.ReadAll(response.Body)
}

func decodeOperation[M proto.Message](reply []byte, operation M) (M, error) {
	if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(reply, operation); err != nil {
		return operation, foreignAnswer(http.StatusOK, err)
	}
	return operation, checkNamed(operation)
}
