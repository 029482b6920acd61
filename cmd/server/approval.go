package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"drover/db"
	"drover/handlers/api"
	"drover/internal/collect"
)

// approvalEvery is how often a waiting command asks whether its request has been decided.
const approvalEvery = time.Second

// approved sees a request through approval, and returns the jobs that then started.
func (c *changer) approved(ctx context.Context, t *terminal, id string) (started api.Started, err error) {
	path := "/approvals/" + id
	var approval api.Approval
	if c.bypass != "" {
		approval, err = postJSON[api.Approval](ctx, c.client, path+"/bypass", api.Verdict{Reason: c.bypass})
	} else {
		t.stream(streamed{Type: "approval", URL: c.origin() + path})
		fmt.Fprintf(t.out, "Waiting for a second person to approve %s\n", c.origin()+path)
		approval, err = c.awaitVerdict(ctx, t, path)
	}
	if err != nil {
		return started, fmt.Errorf("%w\nThe request is at %s", err, c.origin()+path)
	}
	if len(approval.JobIDs) == 0 {
		return started, errors.New(strings.TrimSpace(fmt.Sprintf("nothing was done: the request is %s. %s", approval.State, approval.Reason)))
	}
	return api.Started{Jobs: collect.Map(approval.JobIDs, func(id string) api.Job { return api.Job{ID: id} })}, nil
}

// awaitVerdict rides out a restart of the server or its database, as following a job does.
func (c *client) awaitVerdict(ctx context.Context, t *terminal, path string) (api.Approval, error) {
	var away outage
	for {
		approval, err := callOnce[api.Approval](ctx, c, http.MethodGet, path, nil)
		switch {
		case ctx.Err() != nil:
			return approval, errors.New("interrupted; the job still starts if it is approved")
		case err == nil && approval.State == string(db.Pending):
			away.end()
		case !away.wait(ctx, t.err, err):
			return approval, err
		}
		select {
		case <-ctx.Done():
		case <-time.After(approvalEvery):
		}
	}
}
