package runner

import (
	"context"
	"fmt"
	"slices"
	"time"

	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/health"
	"drover/internal/job"
	"drover/internal/plan"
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
}

// handoverOf returns nil unless the step empties a group that has a successor, or is one of the calls from a promotion to
// the deletion of what that retires.
func handoverOf(j *job.Job, step job.Step) *handover {
	h := &handover{}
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

// checkHandover fails while the step's call would cost something that the successor does not make up for. If the
// successor may yet recover, the error is one that may pass.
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
	up := slices.DeleteFunc(slices.Clone(old.VMs), func(vm fleet.VM) bool { return vm.Report.Down() })
	if len(up) == 0 {
		return nil
	}
	for _, source := range old.Sources() {
		if !source.Service.IsZero() && !slices.Contains(h.called, source.Service) {
			return &gcp.Error{Class: gcp.Invalid,
				Message: fmt.Sprintf("The %s has joined %s since the preview, and its successor has not", h.from.Label(), source.Name)}
		}
	}
	lack, err := w.successorsLack(ctx, len(up))
	if lack != "" {
		return &gcp.Error{Class: gcp.NotReady, Message: lack}
	}
	return err
}

// successorsLack says why the successor cannot stand in for a number of VMs now, or returns "".
func (w *work) successorsLack(ctx context.Context, vms int) (string, error) {
	h := w.handover
	successor, err := w.Fleet.Read(ctx, h.to, time.Now())
	if err != nil {
		return "", err
	}
	for _, name := range h.joined {
		if !slices.Contains(health.Names(successor.Sources()), name) {
			return fmt.Sprintf("Something else has taken %s out of %s.", h.to.Label(), name), nil
		}
	}
	counts := successor.WithHook(w.askCheckHook(ctx, h.checkHook, w.job.ID, successor, nil)).Counts()
	if counts.Serving < min(counts.Target, vms) {
		return fmt.Sprintf("Only %d of the %d VMs of %s serve.", counts.Serving, counts.Target, h.to.Label()), nil
	}
	return "", nil
}

// heldBack says why the step's removal may take no more VMs for now, or returns "".
func (w *work) heldBack(ctx context.Context) string {
	if w.handover == nil {
		return ""
	}
	lack, err := w.successorsLack(ctx, w.Removal.Serving)
	if err != nil {
		return fmt.Sprintf("The %s cannot be read: %v", w.handover.to.Label(), err)
	}
	return lack
}
