package selftest

import (
	"context"
	"errors"
	"fmt"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
)

const stateDevice = "state"

// statefulPlan returns a group of one VM, whose data disk and internal address go only when the group does.
func (t *Test) statefulPlan() *plan.Plan {
	p := t.Plan.Clone()
	p.Name, p.Location, p.Autoscaling, p.HealthCheck, p.Rollout = p.Name+"-state", t.Plan.Zones()[0], nil, nil, plan.Rollout{}
	p.Instance.Disks = append(p.Instance.Disks, &computepb.AttachedDisk{DeviceName: new(stateDevice),
		InitializeParams: &computepb.AttachedDiskInitializeParams{DiskSizeGb: new(int64(10))}})
	p.Group = &computepb.InstanceGroupManager{TargetSize: new(int32(1)), StatefulPolicy: &computepb.StatefulPolicy{
		PreservedState: &computepb.StatefulPolicyPreservedState{
			Disks:       map[string]*computepb.StatefulPolicyPreservedStateDiskDevice{stateDevice: {AutoDelete: new(plan.DeletedWithVM)}},
			InternalIPs: map[string]*computepb.StatefulPolicyPreservedStateNetworkIp{"nic0": {AutoDelete: new(plan.DeletedWithVM)}},
		}}}
	return p
}

// keepState has a group of its own, since Google lets no stateful group have an autoscaler.
func (t *Test) keepState(ctx context.Context) (err error) {
	own := &Test{Service: t.Service, Cloud: t.Cloud, Plan: t.statefulPlan(), Say: t.Say, noted: t.noted, told: t.told}
	defer func() { err = errors.Join(err, own.cleanUp(context.WithoutCancel(ctx))) }()
	if err := own.create(ctx); err != nil {
		return err
	}
	if err := own.stageScript(ctx, ": stateful"); err != nil {
		return err
	}
	vm, first, err := own.awaitState(ctx, 0)
	if err != nil {
		return err
	}
	t.Say("Recreating " + vm.Link.Name + ", and then updating it.")
	for _, call := range []job.Call{own.recreateCall(vm), own.updateCall(vm)} {
		if err := own.call(ctx, call); err != nil {
			return t.blame(stateOutlastsVM, err)
		}
		var now vmState
		if _, now, err = own.awaitState(ctx, first.bootDisk); err != nil {
			return err
		}
		if now.kept != first.kept {
			t.note(stateOutlastsVM, false, "it had %s, and after %s has %s", first.kept, call.Verb, now.kept)
			return nil
		}
		first = now
	}
	t.note(stateOutlastsVM, true, "it kept %s through both", first.kept)
	return nil
}

// vmState has the id of the boot disk, which every replacement changes, and in words what must outlast one.
type vmState struct {
	bootDisk uint64
	kept     string
}

// awaitState waits until the group's one VM runs on another boot disk than the one given.
func (t *Test) awaitState(ctx context.Context, oldBootDisk uint64) (vm fleet.VM, state vmState, err error) {
	var unread error
	_, err = t.await(ctx, "the stateful VM to be made", func(now reading) bool {
		if len(now.vms) != 1 || !now.vms[0].Running() || !now.vms[0].Idle() {
			return false
		}
		vm = now.vms[0]
		state, unread = persist(ctx, func() (vmState, error) { return t.readState(ctx, vm) })
		return unread == nil && state.bootDisk != oldBootDisk
	})
	if err != nil {
		err = errors.Join(err, unread)
	}
	return vm, state, err
}

func (t *Test) readState(ctx context.Context, vm fleet.VM) (state vmState, err error) {
	instance, err := t.Cloud.Instance(ctx, vm.Link)
	if err != nil {
		return state, err
	}
	var dataDisk uint64
	for _, attached := range instance.GetDisks() {
		disk, err := t.Cloud.Disk(ctx, plan.LinkOf(attached.GetSource()))
		if err != nil {
			return state, err
		}
		if attached.GetDeviceName() == stateDevice {
			dataDisk = disk.GetId()
		} else {
			state.bootDisk = disk.GetId()
		}
	}
	for _, nic := range instance.GetNetworkInterfaces() {
		state.kept = fmt.Sprintf("disk %d and address %s", dataDisk, nic.GetNetworkIP())
	}
	return state, nil
}
