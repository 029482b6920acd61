package rollout

import (
	"fmt"
	"maps"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/fleet"
	"drover/internal/health"
	"drover/internal/job"
	"drover/internal/plan"
)

var pastTense = map[job.Disruption]string{job.Refresh: "refreshed in place", job.Restart: "restarted", job.Replace: "replaced"}

func (d *designer) impact() *job.Impact {
	r := d.r
	impact := &job.Impact{Disruption: r.Disruption, Size: d.size, Serving: r.Serving, FewestIfWell: r.Serving, OnFailure: r.OnFailure}
	if r.Staged {
		impact.Disruption, impact.Summary = job.Untouched, "No VM is touched. New VMs get "+r.To.Template.Name+", with no gate."
		if d.size > 0 && policyOf(d.manager).Type == proactive {
			impact.Overrides = []string{"Update type OPPORTUNISTIC instead of PROACTIVE"}
		}
		return impact
	}
	impact.Moves = min(d.size, len(d.off(r.To)))
	impact.Summary, impact.Gates, impact.Overrides, impact.Notes = d.summary(impact.Moves), gatesOf(d.Group), d.overrides(), d.notes()
	impact.Survives, impact.Lost = d.fates()
	DescribeMetrics(impact, r, *d.Options.Soak)

	// A batch is out of service while it moves, and a step's VMs are if they fail after they have served. The old VMs that
	// a step's last additions are to replace stay until it has passed.
	impact.FewestIfWell = max(0, r.Serving-min(r.Batch, len(where(d.off(r.To), fleet.VM.Serving))))
	// A stateful group repairs a member that is down before it takes one that serves.
	allButOne := min(r.Serving, d.size-1)
	if r.Stateful {
		impact.FewestIfWell = max(impact.FewestIfWell, allButOne)
	}
	before, already := 0, len(d.on(r.To))
	for _, stage := range r.Stages {
		out := max(stage.VMs-before, min(r.Batch, stage.VMs))
		if added := stage.VMs - max(before, already); r.Surge > 0 && added > 0 {
			out -= (added-1)%r.Surge + 1
		}
		fewest := max(0, r.Serving-out)
		if r.Stateful && out == 1 && stage.VMs > already {
			fewest = max(fewest, allButOne)
		}
		impact.Stages, before = append(impact.Stages, job.StageImpact{VMs: stage.VMs, Fewest: fewest}), stage.VMs
	}
	return impact
}

func pace(batch int) string {
	if batch == 1 {
		return "one at a time"
	}
	return fmt.Sprintf("up to %d at a time", batch)
}

func (d *designer) summary(moves int) string {
	r := d.r
	how := "each new VM serves before an old one goes"
	if r.Surge == 0 {
		how = pace(r.Batch) + " and in place, because " + d.inPlaceReason()
	}
	if r.BootFirst && !r.Back {
		how += ". The first step restarts, so that the change is proven by a boot"
	}
	what := fmt.Sprintf("%d of %s %s", moves, vms(d.size), pastTense[r.Disruption])
	switch {
	case moves == 0 && r.Back:
		return "Every VM is on this version already. The group gets its own settings back."
	case r.Back:
		return fmt.Sprintf("%s, with no gates, since this version served before; %s.", what, how)
	case len(r.Stages) == 1:
		return fmt.Sprintf("%s, then a soak of %s; %s.", what, span(r.Soak), how)
	default:
		return fmt.Sprintf("%s in %d steps, each with a soak of %s; %s.", what, len(r.Stages), span(r.Soak), how)
	}
}

func (d *designer) overrides() []string {
	r := *d.r
	r.Own = ownSettings(d.manager, d.Autoscaler, r.Own, r.Holding)
	m := &machine{Rollout: &r, taker: taker{Guard: &r.Guard, groupVMs: d.groupVMs}}
	overrides := differences(m.moving(), m.own())
	if r.Surge > 0 {
		overrides = append(overrides, fmt.Sprintf("Size up to %d instead of %d", d.size+min(r.Surge, d.size), d.size))
	}
	return overrides
}

func (d *designer) notes() (notes []string) {
	r := d.r
	note := func(applies bool, format string, args ...any) {
		if applies {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	note(len(gatesOf(d.Group))+len(r.Metrics) == 0 && !r.Back,
		"Nothing reports this group's health, so a gate proves only that a VM started. A VM stands in for another once it has run for a soak.")
	note(r.Serving < d.size, "Only %d of %s serve now.", r.Serving, vms(d.size))
	for _, source := range d.Group.Sources() {
		note(source.Silent(), "So far %s has judged no VM. The first step waits up to %s for it to start.", source.Name, span(health.Silence))
		note(source.Err != nil, "No step passes while %s cannot be read: %v", source.Name, source.Err)
	}
	note(r.From == r.To && !r.Back, "The templates that these VMs run no longer exist, so there is nothing to roll back to.")
	note(len(d.strays()) > 0 && r.From != r.To, "A rollback would also move %s on other versions to %s.", vms(len(d.strays())), r.From.Template.Name)
	note(r.SnapshotFirst && r.Stateful && !r.Back, "Each member's stateful disks get a snapshot just before it is taken.")
	note(r.Spot, "A preemption starts the soak again, and does not fail it.")
	return notes
}

// fates names what a VM keeps and what it loses.
func (d *designer) fates() (survives, lost []string) {
	if d.r.Disruption != job.Replace {
		return []string{"VM names", "Disks that stay in the template", "Internal addresses"}, nil
	}
	sort := func(kept bool, what string) {
		if kept {
			survives = append(survives, what)
		} else {
			lost = append(lost, what)
		}
	}
	sort(d.r.Surge == 0, "VM names")
	state := d.manager.GetStatefulPolicy().GetPreservedState()
	disks := slices.Collect(maps.Keys(state.GetDisks()))
	internal, external := len(state.GetInternalIPs()) > 0, len(state.GetExternalIPs()) > 0
	if len(d.members) > 0 { // a per-instance configuration counts only if every VM has it
		common := func(has func(*computepb.PreservedState) bool) bool {
			return len(where(d.members, func(vm fleet.VM) bool { return !has(vm.GetPreservedStateFromConfig()) })) == 0
		}
		for name := range d.members[0].GetPreservedStateFromConfig().GetDisks() {
			if common(func(s *computepb.PreservedState) bool { return s.GetDisks()[name] != nil }) {
				disks = append(disks, name)
			}
		}
		internal = internal || common(func(s *computepb.PreservedState) bool { return len(s.GetInternalIPs()) > 0 })
		external = external || common(func(s *computepb.PreservedState) bool { return len(s.GetExternalIPs()) > 0 })
	}
	properties := d.Templates[d.r.From.Template]
	for i, disk := range properties.GetDisks() {
		name := plan.DeviceName(disk.GetDeviceName(), i)
		kept := slices.Contains(disks, name) || disk.GetSource() != ""
		switch {
		case disk.GetBoot():
			sort(kept, "Boot disks")
		case disk.GetType() == "SCRATCH":
			sort(false, "Local SSD "+name)
		default:
			sort(kept, "Data disk "+name)
		}
	}
	sort(internal, "Internal addresses")
	if slices.ContainsFunc(properties.GetNetworkInterfaces(), func(nic *computepb.NetworkInterface) bool { return len(nic.GetAccessConfigs()) > 0 }) {
		sort(external, "External addresses")
	}
	return survives, lost
}
