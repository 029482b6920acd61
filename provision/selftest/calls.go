package selftest

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"
	"github.com/google/uuid"
	"github.com/googleapis/gax-go/v2"

	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
)

// patience is how long a call is tried again through errors that may pass.
const patience = time.Minute

func (t *Test) group() plan.Link { return t.Plan.Key().Group() }

// persist calls try until it ends in something other than an error that may pass.
func persist[T any](ctx context.Context, try func() (T, error)) (T, error) {
	for began := time.Now(); ; {
		value, err := try()
		if !gcp.ClassOf(err).Passing() || time.Since(began) > patience {
			return value, err
		}
		if err := gax.Sleep(ctx, pollEvery); err != nil {
			return value, err
		}
	}
}

// send makes a call and waits for its operation. An interruption does not end the wait, so that nothing takes effect
// after the cleaning up.
func (t *Test) send(ctx context.Context, call job.Call, requestID string) (gcp.Operation, error) {
	if err := ctx.Err(); err != nil {
		return gcp.Operation{}, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), deadline)
	defer cancel()
	operation, err := persist(ctx, func() (gcp.Operation, error) { return t.Cloud.Send(ctx, call, requestID) })
	for link := operation.Link; err == nil && !operation.Done; {
		if err = gax.Sleep(ctx, time.Second); err == nil {
			operation, err = persist(ctx, func() (gcp.Operation, error) { return t.Cloud.Wait(ctx, link) })
		}
	}
	if err := cmp.Or(err, operation.Err); err != nil {
		return operation, fmt.Errorf("%s of %s: %w", call.Verb, call.Target.Name, err)
	}
	return operation, nil
}

func (t *Test) call(ctx context.Context, call job.Call) error {
	_, err := t.send(ctx, call, uuid.NewString())
	return err
}

func (t *Test) patch(ctx context.Context, body string) error {
	return t.call(ctx, job.Call{Verb: job.Patch, Target: t.group(), Body: []byte(body)})
}

func (t *Test) resize(ctx context.Context, size int) error {
	return t.call(ctx, job.Call{Verb: job.Resize, Target: t.group(), Params: job.Params{Size: int32(size)}})
}

func (t *Test) setScaling(ctx context.Context, mode string) error {
	return t.patchScaling(ctx, &computepb.AutoscalingPolicy{Mode: &mode})
}

func (t *Test) patchScaling(ctx context.Context, policy *computepb.AutoscalingPolicy) error {
	now, err := t.read(ctx)
	if err != nil {
		return err
	}
	link := plan.LinkOf(now.manager.GetStatus().GetAutoscaler())
	body := &computepb.Autoscaler{Name: &link.Name, AutoscalingPolicy: policy}
	return t.call(ctx, job.Call{Verb: job.Patch, Target: link, Body: plan.Canonical(body)})
}

// pathOf names a VM as a rollout's calls do.
func pathOf(vm fleet.VM) []string {
	return []string{"zones/" + vm.Link.Location + "/instances/" + vm.Link.Name}
}

func (t *Test) updateCall(vm fleet.VM) job.Call {
	body := &computepb.InstanceGroupManagersApplyUpdatesRequest{
		Instances: pathOf(vm), MinimalAction: new(string(job.Replace)), MostDisruptiveAllowedAction: new(string(job.Replace))}
	return job.Call{Verb: job.ApplyUpdates, Target: t.group(), Body: plan.Canonical(body)}
}

func (t *Test) recreateCall(vm fleet.VM) job.Call {
	body := &computepb.InstanceGroupManagersRecreateInstancesRequest{Instances: pathOf(vm)}
	return job.Call{Verb: job.RecreateInstances, Target: t.group(), Body: plan.Canonical(body)}
}

func (t *Test) deleteByName(ctx context.Context, vm fleet.VM) error {
	body := &computepb.InstanceGroupManagersDeleteInstancesRequest{Instances: pathOf(vm), SkipInstancesOnValidationError: new(true)}
	return t.call(ctx, job.Call{Verb: job.DeleteInstances, Target: t.group(), Body: plan.Canonical(body)})
}

// refused reports whether Google objects to a call itself. A want of permission or quota, or an outage, says nothing
// about any assumption.
func refused(err error) bool {
	class := gcp.ClassOf(err)
	return class == gcp.Invalid || class == gcp.Condition
}

// blame returns the error of a call that an assumption has Google accept, and notes a refusal against the assumption.
func (t *Test) blame(assumption Assumption, err error) error {
	if refused(err) {
		return t.require(assumption, false, "%v", err)
	}
	return err
}
