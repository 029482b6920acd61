package group

import (
	"cmp"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/rollout"
	"drover/provision/steps"
)

// drainMargin is how much longer than a service's draining timeout Google may take to let a VM go.
const drainMargin = time.Minute

// emptying returns the removal that deletes all of a group's VMs and waits until they have gone. Google drains the
// connections of a VM that is deleted, but not those of a group that is detached.
func (b *builder) emptying(group *fleet.Group, services []*computepb.BackendService) *job.Removal {
	r, _, _, _ := rollout.DesignRemoval(rollout.RemovalRequest{Group: group, Verb: job.DeleteInstances, Options: b.Plan.Rollout})
	r.VMs, r.Stateful, r.SnapshotFirst, r.Empties = nil, false, false, true // nothing is to stay, so there is no quorum to keep
	for _, service := range services {
		drain := time.Duration(service.GetConnectionDraining().GetDrainingTimeoutSec()) * time.Second
		r.Deadline = max(r.Deadline, *b.Plan.Rollout.Deadline+drain+min(drain, drainMargin))
	}
	return r
}

// retire adds the steps that delete a group which the plan owns: its autoscaler, its VMs while it is still attached, its
// place in each service, and then itself. successor is the group that has taken its traffic, or zero.
func (b *builder) retire(group *fleet.Group, successor plan.Link, last int) int {
	link, services := group.Link, fleet.ServicesOf(group.Link, b.Services)
	if scaler := group.AutoscalerLink(); b.Ledger.Find(scaler) != nil {
		last = b.Remove(*b.Ledger.Find(scaler), last)
	} else if !scaler.IsZero() {
		b.Refuse("destroy.in-use", "", "The %s has %s, which this plan did not make. Delete that first, or keep it on the group's page of drift.", link.Label(), scaler.Label())
	}
	for _, service := range services {
		if entry := entryIn(service, link); !successor.IsZero() && !plan.Passthrough(service) && b.takesOver(successor, service) {
			drained := proto.CloneOf(entry)
			drained.CapacityScaler = new(float32(0))
			traffic := "new traffic from " + linkOfService(service).Label() + " to " + b.label(link)
			last = b.Add(job.Step{Title: "Stop " + traffic, Reason: "Its capacity is scaled to 0. Open connections go on.",
				Call: steps.BackendCall(linkOfService(service), entry, drained),
				Undo: &job.Undo{Title: "Send " + traffic + " again", Call: *steps.BackendCall(linkOfService(service), drained, entry)}}, last)
		}
	}
	if (len(services) > 0 || b.Plan.Rollout.DrainHook != "") && group.Manager.GetTargetSize() > 0 {
		r := b.emptying(group, services)
		r.Successor = successor
		last = b.Add(job.Step{Title: "Drain and delete the VMs of " + b.label(link), Removal: r,
			Reason: "Connections drain only from a VM that is deleted while its group is attached."}, last)
	}
	for _, service := range services {
		last = b.Add(detaching(link, linkOfService(service)), last)
	}
	last = b.Remove(*b.Ledger.Find(link), last)
	b.Steps[last-1].Title = "Delete " + b.label(link)
	return last
}

// label names a group in a step. A plan that takes over from another may have two groups of one name.
func (b *builder) label(group plan.Link) string {
	if b.TakesOver.IsZero() {
		return group.Label()
	}
	return group.Label() + " in " + group.Location
}

// takesOver reports whether a successor has, or is about to get, a place in a service. Google refuses to scale a
// service's last backend to 0.
func (b *builder) takesOver(successor plan.Link, service *computepb.BackendService) bool {
	entry := cmp.Or(b.Joining[linkOfService(service)], entryIn(service, successor))
	return entry != nil && (entry.CapacityScaler == nil || entry.GetCapacityScaler() > 0)
}

// retireLeftovers deletes the groups that a replacement has left, in favour of a group that serves.
func (b *builder) retireLeftovers(successor plan.Link, last int) int {
	for _, line := range b.Ledger.Leftovers(b.Subject) {
		if group := b.Leftovers[line.Link]; group != nil && line.Is(gcp.IdentityOf(group.Manager)) {
			b.Warn("apply.leftover", "", "A replacement that did not finish has left %s, with %s. This deletes it.", line.Link.Label(), plan.Count(len(group.VMs), "VM"))
			last = b.retire(group, successor, last)
		} else {
			last = b.Remove(line, last)
		}
	}
	return last
}
