package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/fleet"
	"drover/internal/health"
	"drover/internal/job"
	"drover/internal/plan"
)

// Request is all that a rollout is designed from.
type Request struct {
	// Group and Autoscaler are as they will be when the rollout starts.
	Group      *fleet.Group
	Autoscaler *computepb.Autoscaler
	// Hold is what an earlier rollout has yet to put back, or nil.
	Hold *job.Hold

	To     job.Version
	Config []job.ConfigChange
	// Templates holds To's properties, and those of every template that a VM is on and that still exists.
	Templates map[plan.Link]*computepb.InstanceProperties
	// Options have every default filled in. Stated is the update policy as far as the plan states one.
	Options plan.Rollout
	Stated  *computepb.InstanceGroupManagerUpdatePolicy
	// Named is set if the plan names members, which Google does not count as state.
	Named bool
}

type designer struct {
	Request
	groupVMs
	r *job.Rollout
}

// Design draws up the rollout that takes a group to a version, and says what it means for the VMs. The findings say
// why it cannot be done.
func Design(request Request) (*job.Rollout, *job.Impact, plan.Findings) {
	d := &designer{Request: request, groupVMs: vmsOf(request.Group, request.Hold)}
	scheduling := d.Templates[d.To.Template].GetScheduling()
	d.r = &job.Rollout{RolloutSpec: job.RolloutSpec{
		Guard: d.guard(d.Group.Link, d.Options), To: d.To, From: d.proven(), Config: d.Config, OnFailure: d.Options.OnFailure,
		Staged: d.Options.Mode == plan.ModeStage || d.size == 0,
		Spot:   scheduling.GetProvisioningModel() == "SPOT" || scheduling.GetPreemptible(),
	}}
	r := d.r
	r.Stateful = r.Stateful || d.Named
	r.Expected = []string{signatureOf(d.manager)}
	r.Holding = d.Hold != nil
	if r.Holding {
		r.Own = *d.Hold
	}
	r.Back = !r.Staged && (r.Own.Proven == r.To || r.From == r.To && len(d.off(r.To)) == 0)
	switch {
	case r.Staged, r.Back:
	case r.From == r.To:
		r.OnFailure = plan.FailurePause
	default:
		r.Own.Proven = r.From
	}
	r.Own.Autoscaler = plan.LinkOf(d.Autoscaler.GetSelfLink())
	d.chooseDisruption()
	d.choosePace()
	if !r.Staged && !r.Back {
		r.Stages = d.stages()
		gateOnMetrics(r, d.Options.Metrics)
	}
	return r, d.impact(), append(d.refusals(), d.warnOfScarceGPUs()...)
}

// guard returns what any step that takes the group's VMs goes by.
func (h groupVMs) guard(link plan.Link, options plan.Rollout) job.Guard {
	ownConfigs := slices.ContainsFunc(h.members, func(vm fleet.VM) bool { return vm.GetPreservedStateFromConfig() != nil })
	return job.Guard{
		Group: link, GroupID: h.manager.GetId(), Stateful: keepsState(h.manager) || ownConfigs, Serving: min(h.size, h.serving()),
		Soak: *options.Soak, Deadline: *options.Deadline, CheckHook: options.CheckHook, DrainHook: options.DrainHook,
		SnapshotFirst: options.Snapshots(),
	}
}

func keepsState(manager *computepb.InstanceGroupManager) bool {
	kept := manager.GetStatefulPolicy().GetPreservedState()
	return len(kept.GetDisks())+len(kept.GetInternalIPs())+len(kept.GetExternalIPs()) > 0
}

// gatesOf names a group's sources of health. Its own check is the one that it will have when the step starts.
func gatesOf(group *fleet.Group) (gates []string) {
	names := slices.DeleteFunc(health.Names(group.Sources()), func(name string) bool { return name == health.AutohealingName })
	if !group.HealthCheckLink().IsZero() {
		gates = append(gates, "The autohealing health check")
	}
	for _, name := range names {
		gates = append(gates, plan.Capitalize(name))
	}
	return gates
}

// proven picks the version to go back to: the one that an unfinished rollout left, or else the one that most VMs run.
// It is To if there is no other.
func (d *designer) proven() job.Version {
	if d.Hold != nil && d.Templates[d.Hold.Proven.Template] != nil {
		return d.Hold.Proven
	}
	best, counts := d.To, map[job.Version]int{}
	for _, vm := range d.off(d.To) {
		if v := vm.Intended(); d.Templates[v.Template] != nil {
			counts[v]++
			if counts[v] > counts[best] {
				best = v
			}
		}
	}
	return best
}

// strays are the VMs on neither version.
func (d *designer) strays() []fleet.VM {
	return where(d.off(d.To), func(vm fleet.VM) bool { return vm.Intended() != d.r.From })
}

// Worse returns whichever disruption does more to a VM.
func Worse(a, b job.Disruption) job.Disruption {
	if b.WorseThan(a) {
		return b
	}
	return a
}

// chooseDisruption replaces VMs unless the plan asks for less. What a VM reads only when it boots proves nothing until
// one has booted it, so a refresh of that restarts the first step, or replaces the only VM of a stateless group.
func (d *designer) chooseDisruption() {
	r := d.r
	fields := d.changedFields()
	if len(d.Config) == 0 && len(fields) > 0 && !slices.ContainsFunc(fields, d.reachesVMs) {
		r.Disruption = job.Refresh
		return
	}
	r.Disruption = Worse(job.Refresh, cmp.Or(job.Disruption(d.Stated.GetMinimalAction()), job.Replace))
	readAtBoot := slices.ContainsFunc(d.Config, func(change job.ConfigChange) bool { return change.Section == "metadata" })
	for _, field := range fields {
		r.Disruption = Worse(r.Disruption, actionFor(field))
		readAtBoot = readAtBoot || strings.HasPrefix(field, "instance.metadata") || strings.HasPrefix(field, "instance.disks")
	}
	r.BootFirst = r.Disruption == job.Refresh && readAtBoot
	if r.BootFirst && d.size == 1 && !r.Stateful && d.Stated.GetReplacementMethod() != recreate {
		r.Disruption, r.BootFirst = job.Replace, false
	}
}

// changedFields lists the fields in which the template of any VM differs from the new one.
func (d *designer) changedFields() (fields []string) {
	compared := map[plan.Link]bool{}
	for _, vm := range d.off(d.To) {
		if template := vm.Intended().Template; !compared[template] {
			compared[template] = true
			for _, change := range plan.Diff(&plan.Plan{Instance: d.Templates[template]}, &plan.Plan{Instance: d.Templates[d.To.Template]}) {
				fields = append(fields, change.Field)
			}
		}
	}
	return fields
}

// reachesVMs is false for a field that says how a stateful data disk is made. No update makes such a disk anew.
func (d *designer) reachesVMs(field string) bool {
	stateful := d.manager.GetStatefulPolicy().GetPreservedState().GetDisks()
	for i, disk := range d.Templates[d.To.Template].GetDisks() {
		if i > 0 && stateful[plan.DeviceName(disk.GetDeviceName(), i)] != nil && strings.HasPrefix(field, plan.Item("instance.disks", i)+".initializeParams.") {
			return false
		}
	}
	return true
}

// actionFor returns the least that Google does to a VM to change a field.
func actionFor(field string) job.Disruption {
	section, _, _ := strings.Cut(strings.TrimPrefix(field, "instance."), ".")
	switch {
	case section == "metadata", section == "labels", section == "tags":
		return job.Refresh
	case strings.HasPrefix(section, "disks[") && section != "disks[0]":
		return job.Refresh
	case section == "machineType":
		return job.Restart
	default:
		return job.Replace
	}
}

// stages turns the plan's steps into numbers of VMs. VMs that are on the new version already are gated first.
func (d *designer) stages() []job.Stage {
	already := min(len(d.on(d.To)), d.size)
	counts := []int{d.size}
	for _, step := range d.Options.Steps {
		counts = append(counts, max(1, already, step.Of(d.size)))
	}
	for n := max(1, already); d.r.Stateful && n < d.size; n++ {
		counts = append(counts, n)
	}
	if len(gatesOf(d.Group)) == 0 || d.r.BootFirst {
		counts = append(counts, max(1, already))
	}
	return stagesOf(counts)
}

// stagesOf returns a stage for each number of VMs, in rising order.
func stagesOf(counts []int) (stages []job.Stage) {
	slices.Sort(counts)
	for _, count := range slices.Compact(counts) {
		stages = append(stages, job.Stage{VMs: count})
	}
	return stages
}

// inPlaceReason says why VMs are updated in place, or is empty if new ones are added to take their place.
func (d *designer) inPlaceReason() string {
	surge, stated := amountOf(d.Stated.GetMaxSurge())
	switch {
	case d.r.Stateful:
		return "the group is stateful"
	case len(d.standby) > 0 || d.manager.GetStandbyPolicy().GetMode() == "SCALE_OUT_POOL":
		return "the group has a standby pool"
	case d.r.Disruption != job.Replace:
		return "the VMs are kept"
	case d.Stated.GetReplacementMethod() == recreate, stated && surge.Value == 0:
		return "the plan allows no surge"
	case d.size >= MostVMs(d.Group):
		return "the group is as large as Google allows"
	case d.r.DrainHook != "" && !stated && d.size > 1:
		return "the drain hook gets each VM back under its name"
	default:
		return ""
	}
}

// MostVMs is Google's limit on the size of a group.
func MostVMs(group *fleet.Group) int {
	most := 1000
	if group.Link.Regional() {
		most *= 2
	}
	if group.Manager.GetListManagedInstancesResults() == "PAGINATED" {
		most *= 2
	}
	return most
}

// choosePace settles how many VMs move at a time. Unless the plan says otherwise, a tenth of the group is added, and at
// least one for each zone. VMs that are updated in place never all go together.
func (d *designer) choosePace() {
	r := d.r
	if d.inPlaceReason() == "" {
		surge, stated := amountOf(d.Stated.GetMaxSurge())
		if !stated {
			surge = plan.Amount{Value: 10, Percent: true}
		}
		r.Surge = min(max(surge.Of(d.size), zonesOf(d.manager)), MostVMs(d.Group)-d.size)
		return
	}
	unavailable, _ := amountOf(d.Stated.GetMaxUnavailable())
	r.Batch = unavailable.Value
	if unavailable.Percent {
		r.Batch = d.size * unavailable.Value / 100
	}
	r.Batch = max(1, min(r.Batch, d.size-1))
	if r.Stateful || r.DrainHook != "" {
		r.Batch = 1
	}
}

func (d *designer) refusals() plan.Findings {
	most, needed := job.Disruption(d.Stated.GetMostDisruptiveAllowedAction()), d.r.Disruption
	if d.r.BootFirst {
		needed = job.Restart
	}
	if d.r.Staged || most == "" || !needed.WorseThan(most) {
		return nil
	}
	const field = "group.updatePolicy.mostDisruptiveAllowedAction"
	return plan.Findings{{
		Rule: "rollout.too-disruptive", Severity: plan.Error, Field: field,
		Message: fmt.Sprintf("This change needs %s, and the plan allows at most %s.", needed, most),
		Fix:     &plan.Fix{Label: "Allow " + string(needed), Edits: []plan.Edit{{Path: field, Value: string(needed)}}},
	}}
}
