package api

import (
	"time"

	"drover/handlers"
	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/kind"
)

// ResizeRequest asks for VMs that Google makes all at once, when it has them.
type ResizeRequest struct {
	Name string `json:"name"`
	// State is Google's: CREATING, ACCEPTED while it waits, and then SUCCEEDED, FAILED or CANCELLED.
	State  string `json:"state"`
	Count  int    `json:"count"`
	RunFor string `json:"runFor,omitempty"`
	// Why is Google's reason for a request that waits or has failed.
	Why       string    `json:"why,omitempty"`
	CreatedAt time.Time `json:"createdAt"`
}

func resizeRequestOf(r fleet.ResizeRequest) ResizeRequest {
	request := ResizeRequest{Name: r.GetName(), State: r.GetState(), Count: r.VMs(), Why: r.Why(), CreatedAt: r.CreatedAt().UTC()}
	if r.RunsFor() > 0 {
		request.RunFor = plan.FormatDuration(r.RunsFor())
	}
	return request
}

// readResizeRequest gives an action the arguments that concern resize requests.
func (body ActionRequest) readResizeRequest(action *kind.Action) error {
	if (body.Count != 0 || body.RunFor != "") && action.Verb != job.RequestVMs {
		return handlers.BadRequest(`Only the action "request-vms" takes a count and a time to run for.`)
	}
	if body.Request != "" && action.Verb != job.CancelRequest {
		return handlers.BadRequest(`Only the action "cancel-request" takes a request.`)
	}
	action.Count, action.Request = body.Count, body.Request
	if body.RunFor == "" {
		return nil
	}
	runFor, err := time.ParseDuration(body.RunFor)
	if err != nil || runFor <= 0 {
		return handlers.BadRequest(plan.Quote(body.RunFor) + " is not a time to run for, such as 90m or 4h.")
	}
	action.RunFor = runFor
	return nil
}
