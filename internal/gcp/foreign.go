package gcp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"google.golang.org/api/googleapi"
	"google.golang.org/genproto/googleapis/rpc/code"
)

// A proxy, a gateway or a sign-in page may answer in Google's place, with any status. Such an answer says nothing about
// the resource: its 404 is not "gone", its 409 not "exists" and its 200 not "done". This file tells it from Google's.

// foreignAnswer is the error for such an answer. It leaves the body out, since that may echo the request's headers.
func foreignAnswer(status int, cause error) *Error {
	answer := strings.TrimSpace(fmt.Sprintf("%d %s", status, http.StatusText(status)))
	return &Error{Class: Unreachable, Status: status, cause: cause,
		Message: "Something other than Google's API answered " + answer + ", perhaps a proxy or a gateway on the way"}
}

// isGoogleError reports whether a refusal is in Google's format. Beside a code, Compute Engine gives a list of errors,
// IAM a status such as NOT_FOUND, and GKE a status and at times the list. A code and a message alone are what many
// gateways send too.
func isGoogleError(answer *googleapi.Error) bool {
	var body struct {
		Error struct {
			Code   int
			Status string
			Errors []googleapi.ErrorItem
		}
	}
	if json.Unmarshal([]byte(answer.Body), &body) != nil || body.Error.Code == 0 {
		return false
	}
	if answer.Code == http.StatusNotFound { // plans let go of resources on this word, so it must be exact
		return body.Error.Status == code.Code_NOT_FOUND.String() ||
			slices.ContainsFunc(body.Error.Errors, func(item googleapi.ErrorItem) bool { return ClassOfCode(item.Reason) == NotFound })
	}
	return len(body.Error.Errors) > 0 || code.Code_value[body.Error.Status] != 0
}

// checkSuccess fails for a redirect, and for a success that is not a JSON object. Google's APIs send neither. Its client
// would follow the first, turning a DELETE into a GET, and for some calls ignore the body of the second.
func checkSuccess(response *http.Response) error {
	if response.StatusCode >= http.StatusBadRequest {
		return nil
	}
	const enough = 64 // bytes, to get past any white space
	body := bufio.NewReaderSize(response.Body, enough)
	start, err := body.Peek(enough)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if response.StatusCode >= http.StatusMultipleChoices || !bytes.HasPrefix(bytes.TrimSpace(start), []byte("{")) {
		return foreignAnswer(response.StatusCode, nil)
	}
	response.Body = struct {
		io.Reader
		io.Closer
	}{body, response.Body}
	return nil
}

// checkNamed fails for a resource or an operation without a name. That is what Google's client makes of somebody else's
// JSON, and it would pass for a namesake, or for a cluster without pools.
func checkNamed(reply any) error {
	if named, ok := reply.(interface{ GetName() string }); ok && named.GetName() == "" {
		return foreignAnswer(http.StatusOK, nil)
	}
	return nil
}
