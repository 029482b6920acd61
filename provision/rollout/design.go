package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
)

// Request is all that a rollout is designed from.
type Request struct {
	// Group and Autoscaler are as they will be when the rollout starts.
	Group      *fleet.Group
	Autoscaler *computepb.Autoscaler
	// Hold is what an earlier rollout has yet to put back, or nil.
	Hold     *job.Hold
	Backends []plan.Link
	Reports  Reports

	To job.Version
	// Templates holds To's properties, and those of every template that a VM is on and that still exists.
	Templates map[plan.Link]*computepb.InstanceProperties
	// Options have every default filled in. Stated is the update policy as far as the plan states one.
	Options plan.Rollout
	Stated  *computepb.InstanceGroupManagerUpdatePolicy
}

type designer struct {
	Request
	herd
	r *job.Rollout
}

// Design draws up the rollout that takes a group to a version, and says what it means for the VMs. The findings say
// why it cannot be done.
func Design(request Request) (*job.Rollout, *job.Impact, plan.Findings) {
	d := &designer{Request: request, herd: herdOf(request.Group)}
	scheduling := d.Templates[d.To.Template].GetScheduling()
	d.r = &job.Rollout{RolloutSpec: job.RolloutSpec{
		Group: d.Group.Link, To: d.To, From: d.proven(),
		Staged:   d.Options.Mode == plan.ModeStage || d.size == 0,
		Stateful: d.keepsState() || d.hasOwnConfigs(),
		Spot:     scheduling.GetProvisioningModel() == "SPOT" || scheduling.GetPreemptible(),
		Soak:     *d.Options.Soak, Deadline: *d.Options.Deadline, OnFailure: d.Options.OnFailure,
		Autohealed: slices.ContainsFunc(d.manager.GetAutoHealingPolicies(),
			func(policy *computepb.InstanceGroupManagerAutoHealingPolicy) bool {
				return policy.GetHealthCheck() != ""
			}),
		Backends: d.Backends, CheckHook: d.Options.CheckHook, DrainHook: d.Options.DrainHook,
	}}
	r := d.r
	r.Serving = min(d.size, len(where(d.members, func(vm fleet.VM) bool { return judge(vm, false, d.Reports).Health < Pending })))
	r.Expected = []string{signatureOf(d.manager)}
	if r.Holding = d.Hold != nil; r.Holding {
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
	r.Disruption = d.disruption()
	if !r.Staged && !r.Back {
		r.Stages = d.stages()
	}
	d.chooseDriver()
	return r, d.impact(), d.refusals()
}

func (d *designer) keepsState() bool {
	kept := d.manager.GetStatefulPolicy().GetPreservedState()
	return len(kept.GetDisks())+len(kept.GetInternalIPs())+len(kept.GetExternalIPs()) > 0
}

func (d *designer) hasOwnConfigs() bool {
	return slices.ContainsFunc(d.members, func(vm fleet.VM) bool { return vm.GetPreservedStateFromConfig() != nil })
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
			if counts[v]++; counts[v] > counts[best] {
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

var severity = map[job.Disruption]int{job.Refresh: 1, job.Restart: 2, job.Replace: 3}

func worse(a, b job.Disruption) job.Disruption {
	if severity[b] > severity[a] {
		return b
	}
	return a
}

// disruption is Replace unless the plan asks for less. Refreshed metadata is not read until the next boot, so broken
// user-data would pass the gate.
func (d *designer) disruption() job.Disruption {
	needed := worse(job.Refresh, cmp.Or(job.Disruption(d.Stated.GetMinimalAction()), job.Replace))
	compared := map[plan.Link]bool{}
	for _, vm := range d.off(d.To) {
		template := vm.Intended().Template
		if compared[template] || needed == job.Replace {
			continue
		}
		compared[template] = true
		for _, change := range plan.Diff(&plan.Plan{Instance: d.Templates[template]}, &plan.Plan{Instance: d.Templates[d.To.Template]}) {
			needed = worse(needed, actionFor(change.Field))
		}
	}
	return needed
}

// actionFor returns the least that Google does to a VM to change a field.
func actionFor(field string) job.Disruption {
	switch section, _, _ := strings.Cut(strings.TrimPrefix(field, "instance."), "."); {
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
	if !d.r.HasHealth() {
		counts = append(counts, max(1, already))
	}
	slices.Sort(counts)
	var stages []job.Stage
	for _, count := range slices.Compact(counts) {
		stages = append(stages, job.Stage{VMs: count})
	}
	return stages
}

// oneByOneReason says why Google's updater cannot be used, or is empty if it can.
func (d *designer) oneByOneReason() string {
	status := d.manager.GetStatus().GetAllInstancesConfig()
	switch shape := d.manager.GetDistributionPolicy().GetTargetShape(); {
	case d.r.Stateful:
		return "the group is stateful"
	case d.r.DrainHook != "":
		return "each is drained first"
	case shape != "" && shape != "EVEN":
		return "Google allows no canary in a group of shape " + shape
	case len(d.standby) > 0 || d.manager.GetStandbyPolicy().GetMode() == "SCALE_OUT_POOL":
		return "the group has a standby pool"
	case status != nil && status.Effective != nil && !status.GetEffective():
		return "Google's updater would replace every VM at once for the group's all-instances configuration"
	case d.r.From == d.r.To && !d.r.Back:
		return "the templates that they run no longer exist"
	case d.r.From.Template == d.r.To.Template && !d.r.Back:
		return "a canary needs a template of its own"
	default:
		return ""
	}
}

func (d *designer) chooseDriver() {
	r, zones := d.r, zonesOf(d.manager)
	surge, unavailable := d.limits()
	r.Driver, r.Batch = job.Updater, surge+unavailable
	r.Working = job.UpdatePolicy{Type: proactive, MinimalAction: r.Disruption, Method: substitute,
		MostDisruptive: worse(policyOf(d.manager).MostDisruptive, r.Disruption)}
	if surge > 0 {
		r.Working.Surge.Value = max(surge, zones)
	}
	if unavailable > 0 {
		r.Working.Unavailable.Value = max(unavailable, zones)
	}
	if surge == 0 && d.Stated.GetReplacementMethod() == recreate {
		r.Working.Method = recreate
	}
	// The updater takes an old VM away once the new one passes the autohealing check. It knows of no other.
	if unavailable == 0 && len(r.Backends) == 0 && r.CheckHook == "" {
		r.Batch = 0
	}
	// It would also move strays to From at its own pace.
	if d.oneByOneReason() != "" || r.Batch > 0 && !r.Back && len(d.strays()) > 0 {
		own := ownSettings(d.manager, d.Autoscaler, r.Own, r.Holding).Policy
		own.MostDisruptive = worse(own.MostDisruptive, r.Disruption)
		r.Driver, r.Batch, r.Working = job.OneByOne, 1, byNamePolicy(own, zones)
	}
}

// limits returns how many VMs may be added and how many taken away at a time. Unless the plan says otherwise, a tenth
// of the group is added and none is taken.
func (d *designer) limits() (surge, unavailable int) {
	tenth := plan.Amount{Value: 10, Percent: true}
	added, stated := amountOf(d.Stated.GetMaxSurge())
	if surge = added.Of(d.size); !stated {
		surge = max(1, tenth.Of(d.size))
	}
	taken, _ := amountOf(d.Stated.GetMaxUnavailable())
	if unavailable = taken.Value; taken.Percent {
		unavailable = d.size * taken.Value / 100
	}
	if surge == 0 || d.r.Disruption != job.Replace || d.Stated.GetReplacementMethod() == recreate {
		return 0, max(1, unavailable)
	}
	return surge, unavailable
}

func (d *designer) refusals() plan.Findings {
	most := job.Disruption(d.Stated.GetMostDisruptiveAllowedAction())
	if d.r.Staged || most == "" || severity[most] >= severity[d.r.Disruption] {
		return nil
	}
	const field = "group.updatePolicy.mostDisruptiveAllowedAction"
	return plan.Findings{{
		Rule: "rollout.too-disruptive", Severity: plan.Error, Field: field,
		Message: fmt.Sprintf("This change needs %s, and the plan allows at most %s.", d.r.Disruption, most),
		Fix:     &plan.Fix{Label: "Allow " + string(d.r.Disruption), Edits: []plan.Edit{{Path: field, Value: string(d.r.Disruption)}}},
	}}
}
