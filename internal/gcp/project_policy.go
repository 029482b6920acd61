package gcp

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"google.golang.org/api/cloudresourcemanager/v1"
)

// ProjectPolicy reads a project's IAM policy, with its conditions. It returns Google's own JSON, so that writing it back
// drops nothing that the client does not know.
func (c *Client) ProjectPolicy(ctx context.Context, project string) (json.RawMessage, error) {
	ctx, reply := Verbatim(ctx)
	request := &cloudresourcemanager.GetIamPolicyRequest{Options: &cloudresourcemanager.GetPolicyOptions{RequestedPolicyVersion: int64(PolicyVersion)}}
	policy, err := do(ctx, c.manager.Projects.GetIamPolicy(project, request).Context(ctx).Do)
	if err != nil {
		return nil, err
	}
	if policy.Etag == "" { // somebody else's JSON would pass for an empty policy, and replace the real one
		return nil, foreignAnswer(http.StatusOK, nil)
	}
	return reply(), nil
}

// contested makes the refusal of a stale etag an error that passes. Many tools write a project's policy, and Google asks
// each to start again from a new read.
func contested(err error) error {
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Status == http.StatusConflict {
		return &Error{Class: NotReady, Status: refusal.Status, Message: "Someone else changed the project's IAM policy meanwhile", cause: err}
	}
	return err
}

// policyWritten fails for an answer that is not a policy.
func policyWritten(reply []byte) error {
	var policy cloudresourcemanager.Policy
	if err := json.Unmarshal(reply, &policy); err != nil || policy.Etag == "" {
		return foreignAnswer(http.StatusOK, err)
	}
	return nil
}

// explainPolicy offers the role under a condition, without which Drover could grant anyone anything.
func (e *Error) explainPolicy(project string) (cause, command string) {
	return "Drover's account may not read or change the IAM policy of " + project + ", or may not grant this role. In the command, put the " +
			"roles that plans may grant in place of ROLE.",
		"gcloud projects add-iam-policy-binding " + project + " --member " + e.caller.Member() + " --role roles/resourcemanager.projectIamAdmin " +
			`--condition '^;^title=drover;expression=api.getAttribute("iam.googleapis.com/modifiedGrantsByRole", []).hasOnly(["ROLE"])'`
}
