package views

import (
	"net/url"
	"slices"

	"drover/internal/job"
)

// KeptURL is the address of the list of all that jobs have left behind.
const KeptURL = "/kept"

// revertURL leads to the preview that takes a job's rollout back with the members' data, or is empty if it cannot be.
func (v JobView) revertURL() string {
	r := v.Rollout()
	halted := v.State == job.Paused || v.State == job.Stopped || v.State == job.RolledBack
	if r == nil || !r.SnapshotFirst || !r.Stateful || r.From == r.To || !halted || len(r.Moved) == 0 && r.Failure == nil {
		return ""
	}
	return LiveURL(r.Group) + "/revert?job=" + url.QueryEscape(v.ID)
}

// failedStateful reports whether the job is a stateful rollout that waits for a person after a failed gate.
func (v JobView) failedStateful() bool {
	r := v.Rollout()
	return r != nil && r.Stateful && r.Failure != nil && slices.Contains(v.Commands(), job.Abort)
}
