package vm

import (
	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/steps"
)

// act adds the step that starts or stops a VM. There is none if the VM is so already.
func act(vm *fleet.Single, verb job.ActionVerb) *job.Preview {
	b := steps.NewBuilder(steps.Input{Plan: steps.PlanFor(plan.KeyOf(vm.Link))})
	step := startStep(vm.Link, "It boots from its disk, and is billed from then on.")
	if verb == job.StopSingle {
		step = stopStep(vm.Instance, "It shuts down, and keeps its persistent disks and static addresses. An ephemeral external address is given up.")
		step.Stops = false // to ask for a stop is to allow it
	}
	b.Title = step.Title
	switch {
	case !vm.Group().IsZero():
		b.Refuse("action.member", "", "The VM belongs to the group %s, which decides whether it runs.", vm.Group().Name)
	case verb == job.StartSingle && vm.GetStatus() == "SUSPENDED":
		b.Refuse("action.suspended", "", "The VM is suspended, and Drover cannot resume it. Resume it in the Cloud console, or stop it and then start it.")
	case verb == job.StartSingle && vm.GetStatus() != "RUNNING", verb == job.StopSingle && !Stopped(vm.Instance):
		b.Add(step)
	}
	return b.Preview()
}
