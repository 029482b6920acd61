package fleet

import (
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/job"
	"drover/internal/plan"
)

// Group is a picture of one managed instance group. It is shared by all who ask, so nobody may change it.
type Group struct {
	Link    plan.Link
	Manager *computepb.InstanceGroupManager
	// ReadAt is when the reading of Manager began.
	ReadAt time.Time

	// VMs are in order of name. VMsReadAt is zero in a picture that comes from the project's list alone.
	VMs       []VM
	VMsReadAt time.Time
	// Errors is Google's error list, which reaches back for days.
	Errors []*computepb.InstanceManagedByIgmError

	// StableAt is when Drover last saw the group stable, and UnstableAt when it first saw it otherwise after that.
	StableAt, UnstableAt time.Time

	// Shape is what the newest version's template makes.
	Shape Shape
	Surroundings

	// State and Trouble are the verdict on this picture.
	State   State
	Trouble []Problem
}

// Surroundings is what lies around a group. It is read only for a group that is looked at or in trouble, and a part
// that could not be read is empty.
type Surroundings struct {
	Template    *computepb.InstanceTemplate
	Autoscaler  *computepb.Autoscaler
	HealthCheck *computepb.HealthCheck
	// Firewalls are the rules of the network's project. FirewallsKnown tells none from unread.
	Firewalls      []*computepb.Firewall
	FirewallsKnown bool
	// Offering lists the zones that offer the group's machine type.
	Offering []*computepb.Zone
	// Incidents are the last hour's preemptions and repairs, oldest first.
	Incidents []Incident
}

// Incident is something that Google did to a VM of its own accord.
type Incident struct {
	VM   plan.Link
	Time time.Time
	// Preempted is set for a preemption. Any other incident is a repair.
	Preempted bool
}

// Shape is the little of a template that a list of groups shows.
type Shape struct {
	MachineType string
	Spot        bool
	// Confidential is the technology, such as SEV_SNP.
	Confidential string
}

func shapeOf(template *computepb.InstanceTemplate) Shape {
	properties := template.GetProperties()
	scheduling, confidential := properties.GetScheduling(), properties.GetConfidentialInstanceConfig()
	shape := Shape{
		MachineType:  plan.ShortName(properties.GetMachineType()),
		Spot:         scheduling.GetPreemptible() || scheduling.GetProvisioningModel() == "SPOT",
		Confidential: confidential.GetConfidentialInstanceType(),
	}
	if shape.Confidential == "" && confidential.GetEnableConfidentialCompute() {
		shape.Confidential = "SEV"
	}
	return shape
}

// VM is a member of a group, which may not exist yet.
type VM struct {
	*computepb.ManagedInstance
	Link plan.Link
	// Checked is set when the group has a health check.
	Checked bool

	// Since is when the VM came into its present state. With SinceExact unset it was already so by then.
	Since      time.Time
	SinceExact bool
	// UnwellSince is when a VM that is not serving was first seen running. A repair does not reset it.
	UnwellSince time.Time
	Machine     Machine
}

// Machine is what only the VM's own resource tells. It is read for groups that are looked at.
type Machine struct {
	ID                     uint64
	InternalIP, ExternalIP string
	StartedAt              time.Time
}

// Serving reports whether the VM runs, is left alone by its group, and is healthy if the group checks.
func (v VM) Serving() bool { return v.Running() && v.Idle() && (!v.Checked || v.Healthy()) }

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
		if state = health.GetDetailedHealthState(); state != "HEALTHY" {
			break
		}
	}
	return state
}

// Healthy reports whether the VM passes the group's health check.
func (v VM) Healthy() bool { return v.Health() == "HEALTHY" }

// Intended returns the version that the VM has or is being given. It is zero for a VM that is leaving.
func (v VM) Intended() job.Version {
	return job.Version{Name: v.GetVersion().GetName(), Template: plan.LinkOf(v.GetVersion().GetInstanceTemplate())}
}

// Failures returns why the last attempt to make or delete the VM failed.
func (v VM) Failures() []*computepb.Errors { return v.GetLastAttempt().GetErrors().GetErrors() }

// Versions returns the versions that the group is told to run. During a canary the one with a size of its own is last.
func (g *Group) Versions() []job.Version {
	var main, canaries []job.Version
	for _, version := range g.Manager.GetVersions() {
		v := job.Version{Name: version.GetName(), Template: plan.LinkOf(version.GetInstanceTemplate())}
		if size := version.GetTargetSize(); size != nil && (size.Fixed != nil || size.Percent != nil) {
			canaries = append(canaries, v)
		} else {
			main = append(main, v)
		}
	}
	if len(main)+len(canaries) == 0 {
		return []job.Version{{Template: plan.LinkOf(g.Manager.GetInstanceTemplate())}}
	}
	return append(main, canaries...)
}

// Newest returns the version that the group is moving to, or its only one.
func (g *Group) Newest() job.Version {
	versions := g.Versions()
	return versions[len(versions)-1]
}

// Zones returns the zones that the group may use, in order.
func (g *Group) Zones() []string {
	if g.Link.Zonal() {
		return []string{g.Link.Location}
	}
	var zones []string
	for _, zone := range g.Manager.GetDistributionPolicy().GetZones() {
		zones = append(zones, plan.ShortName(zone.GetZone()))
	}
	slices.Sort(zones)
	return zones
}

// HealthCheckLink returns the check that heals the group, or the zero link.
func (g *Group) HealthCheckLink() plan.Link { return plan.LinkOf(g.healing().GetHealthCheck()) }

func (g *Group) healing() *computepb.InstanceGroupManagerAutoHealingPolicy {
	if policies := g.Manager.GetAutoHealingPolicies(); len(policies) > 0 {
		return policies[0]
	}
	return nil
}

// AutoscalerLink returns the group's autoscaler, or the zero link.
func (g *Group) AutoscalerLink() plan.Link { return plan.LinkOf(g.Manager.GetStatus().GetAutoscaler()) }

// Stable reports whether Google has nothing to do to the group.
func (g *Group) Stable() bool { return g.Manager.GetStatus().GetIsStable() }

// Stateful reports whether the group preserves disks, addresses or metadata.
func (g *Group) Stateful() bool { return g.Manager.GetStatus().GetStateful().GetHasStatefulConfig() }

// GKE reports whether the group is a GKE node pool's. Google has no field for it; the names are GKE's own pattern.
func (g *Group) GKE() bool {
	name := g.Link.Name
	return (strings.HasPrefix(name, "gke-") || strings.HasPrefix(name, "gk3-")) && strings.HasSuffix(name, "-grp")
}

// Detailed reports whether the picture holds the VMs.
func (g *Group) Detailed() bool { return !g.VMsReadAt.IsZero() }

// VM returns the member with a name.
func (g *Group) VM(name string) (VM, bool) {
	i, found := slices.BinarySearchFunc(g.VMs, name, func(vm VM, name string) int { return strings.Compare(vm.Link.Name, name) })
	if !found {
		return VM{}, false
	}
	return g.VMs[i], true
}

// Counts are a group's numbers. All but Target, Idle and Busy are zero unless the picture is Detailed.
type Counts struct {
	Target int
	// Idle VMs are those that the group is doing nothing to, healthy or not. Busy ones are all the others.
	Idle, Busy                          int
	Running, Healthy, Serving, UpToDate int
}

// Counts counts the group's VMs.
func (g *Group) Counts() Counts {
	counts := Counts{Target: int(g.Manager.GetTargetSize()), Idle: int(g.Manager.GetCurrentActions().GetNone())}
	for _, action := range g.Actions() {
		counts.Busy += action.VMs
	}
	newest := g.Newest()
	for _, vm := range g.VMs {
		if vm.Running() {
			counts.Running++
		}
		if vm.Healthy() {
			counts.Healthy++
		}
		if vm.Serving() {
			counts.Serving++
		}
		if vm.Intended() == newest && vm.Idle() {
			counts.UpToDate++
		}
	}
	return counts
}

// Action is something that a group is doing, or has scheduled, for some of its VMs.
type Action struct {
	// Word is the action in lower case: "creating".
	Word string
	VMs  int
}

// Actions lists what the group is doing.
func (g *Group) Actions() []Action {
	a := g.Manager.GetCurrentActions()
	var actions []Action
	for _, action := range [...]struct {
		word string
		vms  int32
	}{
		{"creating", a.GetCreating() + a.GetCreatingWithoutRetries()}, {"verifying", a.GetVerifying()},
		{"recreating", a.GetRecreating()}, {"refreshing", a.GetRefreshing()}, {"restarting", a.GetRestarting()},
		{"starting", a.GetStarting()}, {"resuming", a.GetResuming()}, {"stopping", a.GetStopping()},
		{"suspending", a.GetSuspending()}, {"deleting", a.GetDeleting()}, {"abandoning", a.GetAbandoning()},
	} {
		if action.vms > 0 {
			actions = append(actions, Action{action.word, int(action.vms)})
		}
	}
	return actions
}

// State is a group's condition in a word.
type State string

// The states, most urgent first. The words are part of the JSON API.
const (
	Troubled State = "trouble"
	Changing State = "changing"
	// Outdated is a stable group with VMs on an older version, which nothing is updating.
	Outdated State = "outdated"
	Steady   State = "stable"
)

// States lists the states, most urgent first.
var States = []State{Troubled, Changing, Outdated, Steady}

// judge gives the picture its verdict.
func (g *Group) judge() {
	g.Trouble = g.Problems(time.Time{})
	target := g.Manager.GetStatus().GetVersionTarget()
	switch {
	case len(g.Trouble) > 0:
		g.State = Troubled
	case !g.Stable():
		g.State = Changing
	case target != nil && !target.GetIsReached():
		g.State = Outdated
	default:
		g.State = Steady
	}
}

// timeOf reads one of Google's timestamps. An absent one gives the zero time.
func timeOf(text string) time.Time {
	t, _ := time.Parse(time.RFC3339, text)
	return t
}
