package fleet

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/gcp"
	"drover/internal/health"
	"drover/internal/job"
	"drover/internal/plan"
)

// VM is a member of a group, which may not exist yet.
type VM struct {
	*computepb.ManagedInstance
	Link plan.Link
	// Checked is set when the group has a health check.
	Checked bool
	// Report is the verdict of all sources of health.
	Report health.Report

	// Since is when the VM came into its present state. With SinceExact unset it was already so by then.
	Since      time.Time
	SinceExact bool
	// UnwellSince is when a VM that is not serving was first seen running. A repair does not reset it.
	UnwellSince time.Time
	Machine     Machine

	// served is set once every source has passed the VM. failingSince is when a balancer or the hook began to fail it.
	served       bool
	failingSince time.Time
}

// Machine is what only the VM's own resource tells. It is read along with the group's Surroundings.
type Machine struct {
	Known                  bool
	Type                   string
	InternalIP, ExternalIP string
	StartedAt              time.Time
}

// Serving reports whether the VM runs, some source of health says so if there is any, and none says otherwise.
func (v VM) Serving() bool { return v.Report.Serving }

// Running reports whether the VM exists and is switched on.
func (v VM) Running() bool { return v.GetInstanceStatus() == "RUNNING" }

// Idle reports whether the group is doing nothing to the VM.
func (v VM) Idle() bool { return v.GetCurrentAction() == "NONE" }

// Leaving reports whether the VM is on its way out of the group.
func (v VM) Leaving() bool {
	return v.GetCurrentAction() == "DELETING" || v.GetCurrentAction() == "ABANDONING"
}

// Standby reports whether the VM is meant to be stopped or suspended.
func (v VM) Standby() bool {
	return v.GetTargetStatus() == "STOPPED" || v.GetTargetStatus() == "SUSPENDED"
}

// Health returns what the group's health check says, such as HEALTHY or TIMEOUT, or "" if it says nothing.
func (v VM) Health() string {
	state := ""
	for _, health := range v.GetInstanceHealth() {
		state = health.GetDetailedHealthState()
		if state != "HEALTHY" {
			break
		}
	}
	return state
}

// HealthBy returns what one health check says, or "" if the group reports nothing from it.
func (v VM) HealthBy(check plan.Link) string {
	for _, said := range v.GetInstanceHealth() {
		if plan.LinkOf(said.GetHealthCheck()).Name == check.Name {
			return said.GetDetailedHealthState()
		}
	}
	return ""
}

// Healthy reports whether the VM passes the group's health check.
func (v VM) Healthy() bool { return v.Health() == "HEALTHY" }

// Intended returns the version that the VM has or is being given. It is zero for a VM that is leaving.
func (v VM) Intended() job.Version {
	return job.Version{Name: v.GetVersion().GetName(), Template: plan.LinkOf(v.GetVersion().GetInstanceTemplate())}
}

// Failures returns why the last attempt to make or delete the VM failed.
func (v VM) Failures() []*computepb.Errors { return v.GetLastAttempt().GetErrors().GetErrors() }

// failsCheck reports whether the VM runs without passing the group's health check.
func (v VM) failsCheck() bool {
	return v.Checked && v.Running() && !v.Healthy() && (v.Idle() || v.GetCurrentAction() == "VERIFYING")
}

func (v VM) sameState(other VM) bool {
	return v.GetId() == other.GetId() && v.GetCurrentAction() == other.GetCurrentAction() &&
		v.GetInstanceStatus() == other.GetInstanceStatus() && v.Health() == other.Health()
}

// longestGap is the longest gap between two readings across which a VM is taken to have stayed as it was.
const longestGap = 6 * time.Minute

// setVMs fills the reading with Google's list, and carries over what the reading before knew of each VM.
func (g *Group) setVMs(members []*computepb.ManagedInstance, before *Group) {
	if before == nil || g.VMsReadAt.Sub(before.VMsReadAt) > longestGap {
		before = &Group{}
	}
	now, checked := g.VMsReadAt, !g.HealthCheckLink().IsZero()
	g.VMs = make([]VM, len(members))
	for i, member := range members {
		vm := VM{ManagedInstance: member, Link: plan.LinkOf(member.GetInstance()), Checked: checked, Since: now, SinceExact: before.Detailed()}
		if vm.Link.IsZero() {
			// A regional group may not have chosen a zone yet.
			vm.Link = plan.Link{Project: g.Link.Project, Collection: plan.Instances, Name: member.GetName()}
		}
		old, known := before.VM(vm.Link.Name)
		if known && vm.sameState(old) {
			vm.Since, vm.SinceExact = old.Since, old.SinceExact
		} else {
			g.ChangedAt = now
		}
		if known && vm.GetId() == old.GetId() && vm.Running() == old.Running() {
			vm.Machine, vm.served, vm.failingSince = old.Machine, old.served, old.failingSince
		}
		if vm.Intended() != old.Intended() || vm.GetCurrentAction() == "RESTARTING" { // it may come back as another type
			vm.Machine.Type = ""
		}
		unwell := !vm.Healthy() && !vm.Leaving() && !vm.Standby()
		if unwell && known && !old.UnwellSince.IsZero() && vm.Intended() == old.Intended() {
			vm.UnwellSince = old.UnwellSince
		} else if unwell && vm.failsCheck() {
			vm.UnwellSince = now
		}
		g.VMs[i] = vm
	}
	slices.SortFunc(g.VMs, func(a, b VM) int { return strings.Compare(a.Link.Name, b.Link.Name) })
}

// MachineTypeOf returns the type that one of the group's VMs has or is being given, or "" if that is not known.
func (g *Group) MachineTypeOf(vm VM) string {
	known := cmp.Or(plan.ShortName(vm.GetPropertiesFromFlexibilityPolicy().GetMachineType()), vm.Machine.Type)
	if known != "" || vm.Leaving() || len(plan.SelectedMachines(g.Manager)) > 0 {
		return known
	}
	return plan.ShortName(g.templateAt(vm.Intended().Template).GetProperties().GetMachineType())
}

func machineOf(instance *computepb.Instance) Machine {
	m := Machine{Known: true, Type: plan.ShortName(instance.GetMachineType()), StartedAt: gcp.Time(instance.GetLastStartTimestamp())}
	if nics := instance.GetNetworkInterfaces(); len(nics) > 0 {
		m.InternalIP = nics[0].GetNetworkIP()
		for _, access := range nics[0].GetAccessConfigs() {
			m.ExternalIP = access.GetNatIP()
		}
	}
	return m
}

// setMachine takes in the VM's own resource. Its start dates a state that began before Drover was looking.
func (v *VM) setMachine(instance *computepb.Instance) {
	v.Machine = machineOf(instance)
	verifying := v.GetCurrentAction() == "VERIFYING"
	if started := v.Machine.StartedAt; !v.SinceExact && !started.IsZero() && started.Before(v.Since) && (v.Serving() || verifying) {
		v.Since, v.SinceExact = started, true
		if started.Before(v.UnwellSince) {
			v.UnwellSince = started
		}
	}
}
