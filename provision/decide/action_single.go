package decide

import (
	"fmt"

	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
)

// ActOnVM lists the step that starts or stops a single VM. There is none if the VM is so already.
func ActOnVM(vm *fleet.Single, verb job.ActionVerb) *job.Preview {
	b := &builder{Input: Input{Plan: planFor(plan.KeyOf(vm.Link))}}
	step := StartStep(vm.Link, "It boots from its disk, and is billed from then on.")
	if verb == job.StopSingle {
		step = StopStep(vm.Instance, "It shuts down, and keeps its persistent disks and static addresses. An ephemeral external address is given up.")
		step.Stops = false // to ask for a stop is to allow it
	}
	switch b.Title = step.Title; {
	case !vm.Group().IsZero():
		b.refuse("action.member", "", "The VM belongs to the group %s, which decides whether it runs.", vm.Group().Name)
	case verb == job.StartSingle && vm.GetStatus() == "SUSPENDED":
		b.refuse("action.suspended", "", "The VM is suspended, and Drover cannot resume it. Resume it in the Cloud console, or stop it and then start it.")
	case verb == job.StartSingle && vm.GetStatus() != "RUNNING", verb == job.StopSingle && !Stopped(vm.Instance):
		b.add(step)
	}
	return b.result()
}

// ActOnPool lists the step that cancels the upgrade of a pool's nodes, or rolls it back.
func ActOnPool(pool *fleet.Pool, verb job.ActionVerb) *job.Preview {
	b := &builder{Input: Input{Plan: planFor(plan.KeyOf(pool.Link))}}
	upgrade, call := pool.Upgrade(), &job.Call{Verb: job.RollBackUpgrade, Target: pool.Link}
	if verb == job.CancelNodeUpgrade {
		if b.Title = "Cancel the upgrade of " + Name(pool.Link); upgrade == nil || !upgrade.Cancellable {
			b.refuse("action.no-upgrade", "", "GKE is not upgrading this pool's nodes, or is cancelling that already.")
			return b.result()
		}
		call.Verb, call.Part = job.CancelUpgrade, upgrade.Link.Name
		b.add(job.Step{Title: b.Title, Call: call, Reason: fmt.Sprintf(
			"GKE finishes the nodes that it has begun, and begins no more. It has done %d of %d, which stay upgraded unless you roll back.", upgrade.NodesDone, upgrade.Nodes)})
		return b.result()
	}
	switch b.Title = "Roll back the upgrade of " + Name(pool.Link); {
	case upgrade != nil && !upgrade.Done:
		b.refuse("action.upgrading", "", "The upgrade is still going on. GKE rolls back only one that was cancelled or has failed.")
	case upgrade == nil || upgrade.Err == nil:
		b.refuse("action.no-upgrade", "", "GKE rolls back only an upgrade that was cancelled or has failed. To undo one that has finished, apply the earlier settings.")
	default:
		b.add(job.Step{Title: b.Title, Call: call,
			Reason: "GKE makes the upgraded nodes anew with the settings from before. Their pods are evicted, and what they keep on their own disks is lost."})
	}
	return b.result()
}
