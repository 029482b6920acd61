package fleet

import (
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
	pricing "drover/internal/plan/cost"
)

// Group is a reading of one managed instance group. It is shared by all who ask, so nobody may change it.
type Group struct {
	Link    plan.Link
	Manager *computepb.InstanceGroupManager
	// ReadAt is when the read of Manager began.
	ReadAt time.Time

	// VMs are in order of name. VMsReadAt is zero in a reading that comes from the project's list alone.
	VMs       []VM
	VMsReadAt time.Time
	// Errors is Google's error list, which reaches back for days.
	Errors []*computepb.InstanceManagedByIgmError

	// StableAt is when Drover last saw the group stable, and UnstableAt when it first saw it otherwise after that.
	StableAt, UnstableAt time.Time

	// ChangedAt is when the reading last differed from the one before.
	ChangedAt time.Time

	// Shape is what the newest version's template makes.
	Shape Shape
	Surroundings

	// State and Trouble are the verdict on this reading.
	State   State
	Trouble []Problem
	// Unchecked is set while the watcher has yet to read something that could show trouble, as just after a start,
	// or a source of health cannot be read. The group's not being Troubled then proves nothing.
	Unchecked bool
	// Bill is what the group costs at its target size, by the facts in pricing.
	Bill     pricing.Bill
	pricing  *plan.Facts
	billedBy billBasis

	// downSince is when balancers or the check hook were first seen to leave no VM serving. served is set if they had
	// passed one before.
	downSince time.Time
	served    bool
}

// Identify implements Resource.
func (g *Group) Identify() (plan.Link, job.Identity) { return g.Link, gcp.IdentityOf(g.Manager) }

// Shape is the little of a template that a list of groups shows.
type Shape struct {
	MachineType string
	Spot        bool
	// Confidential is the technology, such as SEV_SNP.
	Confidential string
	// Image is the boot image's short name. Labels are pairs of key=value, apart by spaces.
	Image, Labels string
	billed        billedPart
	// missedAt is when the template was asked for in vain, or zero.
	missedAt time.Time
}

func shapeOf(properties *computepb.InstanceProperties) Shape {
	scheduling, confidential := properties.GetScheduling(), properties.GetConfidentialInstanceConfig()
	shape := Shape{
		MachineType:  plan.ShortName(properties.GetMachineType()),
		Spot:         scheduling.GetPreemptible() || scheduling.GetProvisioningModel() == "SPOT",
		Confidential: confidential.GetConfidentialInstanceType(),
		Image:        bootImageOf(properties),
		Labels:       labelText(properties.GetLabels()),
		billed:       billedPartOf(properties),
	}
	if shape.Confidential == "" && confidential.GetEnableConfidentialCompute() {
		shape.Confidential = "SEV"
	}
	return shape
}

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

// repairsOff reports whether the group leaves a VM that stops as it is.
func (g *Group) repairsOff() bool {
	return g.Manager.GetInstanceLifecyclePolicy().GetDefaultActionOnFailure() == "DO_NOTHING"
}

// heals reports whether the group recreates a VM that fails its check.
func (g *Group) heals() bool {
	action := g.Manager.GetInstanceLifecyclePolicy().GetOnFailedHealthCheck()
	return action == "REPAIR" || action != "DO_NOTHING" && !g.repairsOff()
}

// mayHaveIncidents reports whether Google may preempt or autoheal the group's VMs.
func (g *Group) mayHaveIncidents() bool { return g.Shape.Spot || !g.HealthCheckLink().IsZero() }

// baseName is what the VMs' names begin with. Google's may end in a pattern for numbering, as in web-###[1].
func (g *Group) baseName() string {
	base, _, _ := strings.Cut(g.Manager.GetBaseInstanceName(), "-#")
	return base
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

// Detailed reports whether the reading holds the VMs.
func (g *Group) Detailed() bool { return !g.VMsReadAt.IsZero() }

// VM returns the member with a name.
func (g *Group) VM(name string) (VM, bool) {
	i, found := slices.BinarySearchFunc(g.VMs, name, func(vm VM, name string) int { return strings.Compare(vm.Link.Name, name) })
	if !found {
		return VM{}, false
	}
	return g.VMs[i], true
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
	for _, action := range [...]Action{
		{"creating", int(a.GetCreating() + a.GetCreatingWithoutRetries())}, {"verifying", int(a.GetVerifying())},
		{"recreating", int(a.GetRecreating())}, {"refreshing", int(a.GetRefreshing())}, {"restarting", int(a.GetRestarting())},
		{"starting", int(a.GetStarting())}, {"resuming", int(a.GetResuming())}, {"stopping", int(a.GetStopping())},
		{"suspending", int(a.GetSuspending())}, {"deleting", int(a.GetDeleting())}, {"abandoning", int(a.GetAbandoning())},
	} {
		if action.VMs > 0 {
			actions = append(actions, action)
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

// judge gives the reading its verdict.
func (g *Group) judge() {
	g.estimate()
	g.trackOutage()
	g.Trouble = g.Problems(time.Time{})
	target := g.Manager.GetStatus().GetVersionTarget()
	switch {
	case len(g.Trouble) > 0:
		g.State = Troubled
	case !g.Stable(), !g.downSince.IsZero(), !g.GKE() && g.Counts().Failing > 0:
		g.State = Changing
	case target != nil && !target.GetIsReached():
		g.State = Outdated
	default:
		g.State = Steady
	}
}

// now is the moment that the reading's verdict speaks of.
func (g *Group) now() time.Time {
	if g.Detailed() {
		return g.VMsReadAt
	}
	return g.ReadAt
}

// CreatedAt returns when the group was made.
func (g *Group) CreatedAt() time.Time { return gcp.Time(g.Manager.GetCreationTimestamp()) }
