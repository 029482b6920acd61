package fleet

import (
	"cmp"
	"context"
	"slices"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/gcp"
	"drover/internal/plan"
)

// ResizeRequest asks for VMs that Google makes all at once, when it has them.
type ResizeRequest struct {
	*computepb.InstanceGroupManagerResizeRequest
}

// Waits reports whether the request is in Google's queue. Only then can it be cancelled.
func (r ResizeRequest) Waits() bool { return r.GetState() == "ACCEPTED" }

// VMs is how many were asked for.
func (r ResizeRequest) VMs() int { return cmp.Or(int(r.GetResizeBy()), len(r.GetInstances())) }

// RunsFor is how long the VMs run, or 0 if the template decides.
func (r ResizeRequest) RunsFor() time.Duration {
	return time.Duration(r.GetRequestedRunDuration().GetSeconds()) * time.Second
}

// CreatedAt returns when the request was made.
func (r ResizeRequest) CreatedAt() time.Time { return gcp.Time(r.GetCreationTimestamp()) }

// Why gives Google's reason for a request that has failed or still waits, or "".
func (r ResizeRequest) Why() string {
	failures := r.GetStatus().GetError().GetErrors()
	if r.Waits() {
		failures = r.GetStatus().GetLastAttempt().GetError().GetErrors()
	}
	if len(failures) == 0 {
		return ""
	}
	return failures[0].GetCode() + ": " + failures[0].GetMessage()
}

// WaitingRequests lists the resize requests that are in Google's queue.
func (g *Group) WaitingRequests() []ResizeRequest {
	return slices.DeleteFunc(slices.Clone(g.ResizeRequests), func(r ResizeRequest) bool { return !r.Waits() })
}

// queued reports whether a VM may be waiting for a resize request, which can take days.
func (g *Group) queued(vm VM) bool {
	return vm.GetCurrentAction() == "CREATING" && vm.GetInstanceStatus() == "" && slices.ContainsFunc(g.ResizeRequests, ResizeRequest.Waits)
}

// readResizeRequests asks only about a group that may have some: Google takes none while repairs are on.
func (r *groupRead) readResizeRequests(ctx context.Context, g *Group) {
	takesThem := g.repairsOff() && (g.Template == nil || plan.MayBeQueued(g.Template.GetProperties()))
	if !takesThem && len(g.ResizeRequests) == 0 {
		g.ResizeRequestsErr = nil
		return
	}
	r.part(&g.read.resizeRequests, g.Link, 0, func() int {
		listed, err := r.fleet.cloud.ResizeRequests(ctx, g.Link)
		if g.ResizeRequestsErr = err; err != nil {
			return 1
		}
		g.ResizeRequests = make([]ResizeRequest, len(listed))
		for i, request := range listed {
			g.ResizeRequests[i] = ResizeRequest{request}
		}
		slices.SortStableFunc(g.ResizeRequests, func(a, b ResizeRequest) int { return b.CreatedAt().Compare(a.CreatedAt()) })
		return pages(len(listed))
	})
}
