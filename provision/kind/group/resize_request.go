package group

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/kind"
	"drover/provision/rollout"
)

// How long Google lets the Flex-start VMs of a resize request run.
const (
	shortestRun = 10 * time.Minute
	longestRun  = 7 * 24 * time.Hour
)

// requestVMs ends once Google has queued the request, since the VMs may be days in coming.
func (b *builder) requestVMs(action kind.Action) {
	link, scheduling := b.Group.Link, b.current().GetScheduling()
	b.Title = "Request VMs for " + link.Label()
	if why := b.takesNoRequests(); why != "" {
		b.Refuse("action.no-requests", "", "%s", why)
		return
	}
	room := rollout.MostVMs(b.Group) - int(b.Group.Manager.GetTargetSize())
	flexStart := scheduling.GetProvisioningModel() == "FLEX_START"
	runs := cmp.Or(action.RunFor, time.Duration(scheduling.GetMaxRunDuration().GetSeconds())*time.Second)
	switch {
	case action.Count < 1 || action.Count > room:
		b.Refuse("action.size", "count", "Ask for 1 to %d VMs.", room)
		return
	case flexStart && (runs < shortestRun || runs > longestRun):
		b.Refuse("action.run-time", "runFor", "Flex-start VMs run for 10 minutes to 7 days, which is 10m to 168h.")
		return
	case !flexStart && action.RunFor != 0:
		b.Refuse("action.run-time", "runFor", "Reservation-bound VMs run until their reservation ends, so give no time.")
		return
	}
	body := &computepb.InstanceGroupManagerResizeRequest{Name: new(b.nextRequestName()), ResizeBy: new(int32(action.Count))}
	ending := "their reservation ends"
	if flexStart {
		runs = runs.Truncate(time.Second)
		body.RequestedRunDuration, ending = &computepb.Duration{Seconds: new(int64(runs / time.Second))}, "they have run for "+plan.FormatDuration(runs)
	}
	b.Title = fmt.Sprintf("Request %s for %s", plan.Count(action.Count, "VM"), link.Label())
	b.Add(job.Step{Title: "Queue resize request " + body.GetName(), Call: &job.Call{Verb: job.InsertResizeRequest, Target: link, Body: plan.Canonical(body)},
		Reason: fmt.Sprintf("Google makes all the VMs together once it has them, which may take days. It deletes them when %s. "+
			"Until they come, the group cannot be resized or rolled out.", ending)})
	if b.Ledger.Find(link) != nil {
		b.Warn("action.plan-unchanged", "", "The plan stays as it is. The group's size shows as drift until these VMs have gone.")
	}
}

// takesNoRequests says why Google would refuse any resize request for the group, or returns "".
func (b *builder) takesNoRequests() string {
	manager := b.Group.Manager
	switch {
	case !plan.MayBeQueued(b.current()):
		return "Only Flex-start and reservation-bound VMs can be requested. Change the provisioning model, or resize the group instead."
	case !b.Group.AutoscalerLink().IsZero():
		return "A group with an autoscaler takes no resize requests. Give it a fixed size first."
	case manager.GetInstanceLifecyclePolicy().GetDefaultActionOnFailure() != "DO_NOTHING":
		return "A resize request needs repairs off. Set group.instanceLifecyclePolicy.defaultActionOnFailure to DO_NOTHING first."
	case b.Group.Link.Regional() && manager.GetDistributionPolicy().GetTargetShape() != "ANY_SINGLE_ZONE":
		return "A regional group takes resize requests only with the shape ANY_SINGLE_ZONE."
	case len(plan.SelectedMachines(manager)) > 0:
		return "A group with several machine types takes no resize requests."
	case b.Hold != nil || len(b.Group.Versions()) > 1:
		return "A rollout of this group is unfinished. Finish it or roll it back first."
	default:
		return ""
	}
}

// nextRequestName follows from the names in use, so that a preview holds until another request is made.
func (b *builder) nextRequestName() string {
	const pattern = "drover-%d"
	last := 0
	for _, request := range b.Group.ResizeRequests {
		var n int
		if _, err := fmt.Sscanf(request.GetName(), pattern, &n); err == nil {
			last = max(last, n)
		}
	}
	return fmt.Sprintf(pattern, last+1)
}

func (b *builder) cancelRequest(name string) {
	link, requests := b.Group.Link, b.Group.ResizeRequests
	b.Title = "Cancel a resize request of " + link.Label()
	i := slices.IndexFunc(requests, func(r fleet.ResizeRequest) bool { return r.GetName() == name })
	switch {
	case i < 0:
		b.Refuse("action.request", "request", "The group has no resize request named %s.", plan.Quote(name))
	case requests[i].GetState() == "CANCELLED":
	case !requests[i].Waits():
		b.Refuse("action.request", "request", "Only a request that waits can be cancelled, and %s is %s. To give up VMs that exist, delete them.", name, requests[i].GetState())
	default:
		b.Title = "Cancel resize request " + name + " of " + link.Label()
		b.Add(job.Step{Title: b.Title, Call: &job.Call{Verb: job.CancelResizeRequest, Target: link, Params: job.Params{ResizeRequest: name}},
			Reason: fmt.Sprintf("Google gives up the request for %s, and its place in the queue. No VM that exists is touched.", plan.Count(requests[i].VMs(), "VM"))})
	}
}

// refuseWhileRequestWaits refuses steps that add VMs to the group or take them, which Google does not allow meanwhile.
func (b *builder) refuseWhileRequestWaits() {
	if b.Group == nil || len(b.Group.WaitingRequests()) == 0 {
		return
	}
	movesVMs := func(step job.Step) bool {
		return step.Removal != nil || step.Rollout != nil && !step.Rollout.Staged || step.Call != nil && step.Call.Verb == job.Resize && step.Call.Target == b.Group.Link
	}
	if slices.ContainsFunc(b.Steps, movesVMs) {
		b.Refuse("apply.request-waits", "", "The resize request %s waits for VMs, and until it ends Google does not let the group's size change. "+
			"Cancel it on the group's page, or wait for it.", b.Group.WaitingRequests()[0].GetName())
	}
}
