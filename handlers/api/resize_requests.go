package api

import (
	"time"

	"drover/handlers"
	"drover/internal/fleet"
	"drover/internal/plan"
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

// runFor is zero if the request leaves the time to the template.
func (body ActionRequest) runFor() (time.Duration, error) {
	length, err := time.ParseDuration(body.RunFor)
	if body.RunFor != "" && (err != nil || length <= 0) {
		return 0, handlers.BadRequest(plan.Quote(body.RunFor) + " is not a time to run for, such as 90m or 4h.")
	}
	return length, nil
}
