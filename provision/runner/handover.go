package runner

import (
	"context"
	"fmt"
	"slices"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/health"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/steps"
)

// handover is what a step relies on when it takes something from a group in favour of another. The gates may have been
// passed long ago, since a job can pause or lie dead between any two steps, so each such step looks for itself.
type handover struct {
	from, to  plan.Link
	checkHook string
	// joined names the balancers in which the successor must still be.
	joined []string
	// called lists the targets of the job's calls, and so the services that it knows of.
	called []plan.Link
	// diverted is set once the job has turned traffic away from the old group, which failing gives back.
	diverted bool
}

// shortfall is why a successor cannot stand in for the old group.
type shortfall struct {
	why string
	// grave is set if most of it is down and the old group would serve the traffic better, so that waiting is an outage.
	grave bool
}

// handoverOf returns nil unless the step empties a group that has a successor, or is one of the calls from a promotion to
// the deletion of what that retires.
func handoverOf(j *job.Job, step job.Step) *handover {
	// The changes to a service that precede a promotion only attach the successor.
	h := &handover{diverted: (step.Call == nil || step.Call.Promotes == nil) && diverted(j.Steps[:step.Number-1])}
	if r := j.Rollout(); r != nil && r.Growth != nil {
		h.checkHook, h.joined = r.CheckHook, r.Growth.Joined
	}
	if r := step.Removal; r != nil && !r.Successor.IsZero() {
		h.from, h.to, h.checkHook = r.Group, r.Successor, r.CheckHook
		return h
	}
	promotion := j.Promotion()
	if promotion == nil || step.Call == nil || step.Number < promotion.Number {
		return nil
	}
	h.from, h.to = promotion.Call.Promotes.Retires, promotion.Call.Target
	deletesOld := func(later job.Step) bool {
		return later.Call != nil && later.Call.Verb == job.Delete && later.Call.Target == h.from
	}
	if !slices.ContainsFunc(j.Steps[step.Number-1:], deletesOld) {
		return nil
	}
	for _, other := range j.Steps {
		if other.Call != nil {
			h.called = append(h.called, other.Call.Target)
		}
	}
	return h
}

// diverted reports whether some steps have stopped traffic to a group in a way that can still be taken back.
func diverted(earlier []job.Step) bool {
	for _, step := range slices.Backward(earlier) {
		if step.Commits {
			return false
		}
		if step.Undo != nil && step.Undo.Call.Target.Collection == plan.BackendServices {
			return true
		}
	}
	return false
}

// checkHandover fails while the step's call would cost something that the successor does not make up for. If the
// successor may yet recover and waiting costs nothing, the error is one that may pass.
func (w *work) checkHandover(ctx context.Context) error {
	h := w.handover
	if h.to.Collection != plan.Groups {
		_, err := w.Cloud.Identify(ctx, h.to)
		return err
	}
	_, _ = w.Fleet.BackendServices(ctx, h.from.Project) // without a new list, the last one stands
	old, err := w.Fleet.Read(ctx, h.from, time.Now())
	if gcp.ClassOf(err) == gcp.NotFound {
		return nil
	}
	if err != nil {
		return err
	}
	if countUp(old) == 0 {
		return nil
	}
	successor, err := w.Fleet.Read(ctx, h.to, time.Now())
	if err != nil {
		return err
	}
	if err := w.checkBalancers(ctx, old, successor); err != nil {
		return err
	}
	switch lack := w.shortfallOf(ctx, successor, old, countUp(old)); {
	case lack.grave:
		return &gcp.Error{Class: gcp.Invalid, Message: lack.why}
	case lack.why != "":
		return &gcp.Error{Class: gcp.NotReady, Message: lack.why}
	default:
		return nil
	}
}

// checkBalancers fails if the old group has joined a balancer that the job knows nothing of. A target pool that is in
// the ledger and not in the successor is one that the plan has dropped.
func (w *work) checkBalancers(ctx context.Context, old, successor *fleet.Group) error {
	joined := func(balancer string) error {
		return &gcp.Error{Class: gcp.Invalid,
			Message: fmt.Sprintf("The %s has joined %s since the preview, and its successor has not", old.Link.Label(), balancer)}
	}
	for _, source := range old.Sources() {
		if !source.Service.IsZero() && !slices.Contains(w.handover.called, source.Service) {
			return joined(source.Name)
		}
	}
	ledger, err := w.Store.Ledger(ctx, w.job.PlanID)
	if err != nil {
		return err
	}
	held := steps.Applied(ledger.Find(old.Link), &computepb.InstanceGroupManager{})
	known := steps.LinksOf(slices.Concat(held.GetTargetPools(), successor.Manager.GetTargetPools()))
	for _, pool := range steps.LinksOf(old.Manager.GetTargetPools()) {
		if !slices.Contains(known, pool) {
			return joined("target pool " + pool.Name)
		}
	}
	return nil
}

func countUp(group *fleet.Group) int {
	return len(slices.DeleteFunc(slices.Clone(group.VMs), func(vm fleet.VM) bool { return vm.Report.Down() }))
}

// shortfallOf says why a successor cannot stand in for a number of the old group's VMs now. It is zero if it can.
func (w *work) shortfallOf(ctx context.Context, successor, old *fleet.Group, vms int) shortfall {
	h := w.handover
	for _, name := range h.joined {
		if !slices.Contains(health.Names(successor.Sources()), name) {
			return shortfall{why: fmt.Sprintf("Something else has taken %s out of %s.", h.to.Label(), name)}
		}
	}
	successor = successor.WithHook(w.askCheckHook(ctx, h.checkHook, w.job.ID, successor, nil))
	counts, up := successor.Counts(), countUp(successor)
	if counts.Serving >= min(counts.Target, vms) {
		return shortfall{}
	}
	return shortfall{why: fmt.Sprintf("Only %d of the %d VMs of %s serve.", counts.Serving, counts.Target, h.to.Label()),
		grave: h.diverted && 2*up < counts.Target && up < countUp(old)}
}

// heldBack says why the step's removal may take no more of the old group's VMs for now.
func (w *work) heldBack(ctx context.Context, old *fleet.Group) shortfall {
	if w.handover == nil {
		return shortfall{}
	}
	successor, err := w.Fleet.Read(ctx, w.handover.to, time.Now())
	if err != nil {
		return shortfall{why: fmt.Sprintf("The %s cannot be read: %v", w.handover.to.Label(), err),
			grave: gcp.ClassOf(err) == gcp.NotFound && countUp(old) > 0}
	}
	return w.shortfallOf(ctx, successor, old, w.Removal.Serving)
}
