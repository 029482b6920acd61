package rollout

import (
	"fmt"
	"maps"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/fleet"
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
	impact.Summary, impact.Gates, impact.Overrides, impact.Notes = d.summary(impact.Moves), d.gates(), d.overrides(), d.notes()
	impact.Survives, impact.Lost = d.fates()

	// A batch is out of service while it moves, and a whole step is if it fails after it has served.
	impact.FewestIfWell = max(0, r.Serving-min(r.Batch, impact.Moves))
	before := 0
	for _, stage := range r.Stages {
		out := max(stage.VMs-before, min(r.Batch, stage.VMs))
		impact.Stages, before = append(impact.Stages, job.StageImpact{VMs: stage.VMs, Fewest: max(0, r.Serving-out)}), stage.VMs
	}
	if !r.HasHealth() { // nothing waits for a VM that runs to begin serving
		impact.FewestIfWell = impact.Fewest()
	}
	return impact
}

func (d *designer) summary(moves int) string {
	r := d.r
	how := "each new VM is up before an old one goes"
	switch reason := d.oneByOneReason(); {
	case reason != "":
		how = "one at a time, because " + reason
	case r.Batch == 1:
		how = "one at a time"
	case r.Batch > 1:
		how = fmt.Sprintf("up to %d at a time", r.Batch)
	}
	switch what := fmt.Sprintf("%d of %s %s", moves, vms(d.size), pastTense[r.Disruption]); {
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

func (d *designer) gates() (gates []string) {
	if d.r.Autohealed {
		gates = append(gates, "The autohealing health check")
	}
	for _, backend := range d.r.Backends {
		gates = append(gates, "Backend service "+backend.Name)
	}
	if d.r.CheckHook != "" {
		gates = append(gates, "Check hook "+d.r.CheckHook)
	}
	return gates
}

func (d *designer) overrides() (overrides []string) {
	own, working := ownSettings(d.manager, d.Autoscaler, d.r.Own, d.r.Holding), d.r.Working
	scaling := atMost(own.AutoscalerMode, scalingOut)
	if d.r.Driver == job.OneByOne && !d.r.Back {
		scaling = atMost(own.AutoscalerMode, scalingOff)
	} else if d.r.Back && d.r.Batch > 0 {
		working = byNamePolicy(working, zonesOf(d.manager))
	}
	for _, setting := range [][3]string{
		{"Update type", working.Type, own.Policy.Type},
		{"Minimal action", string(working.MinimalAction), string(own.Policy.MinimalAction)},
		{"Most disruptive action", string(working.MostDisruptive), string(own.Policy.MostDisruptive)},
		{"Replacement method", working.Method, own.Policy.Method},
		{"Surge", working.Surge.String(), own.Policy.Surge.String()},
		{"Unavailable", working.Unavailable.String(), own.Policy.Unavailable.String()},
		{"Autoscaler mode", scaling, own.AutoscalerMode},
	} {
		if setting[1] != setting[2] {
			overrides = append(overrides, fmt.Sprintf("%s %s instead of %s", setting[0], setting[1], setting[2]))
		}
	}
	if own.UpdateOnRepair {
		overrides = append(overrides, "A repair does not update a VM")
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
	note(!r.HasHealth() && !r.Back, "Nothing reports this group's health, so a gate proves only that a VM started, and a VM counts as serving once it runs.")
	note(r.Serving < d.size, "Only %d of %s serve now.", r.Serving, vms(d.size))
	note(r.Driver == job.Updater && r.Batch > 0 && r.Working.Unavailable.Value == 0,
		"Google removes an old VM without waiting for a backend service or a hook to find the new one healthy, so each batch may be out of service meanwhile.")
	note(r.Disruption == job.Refresh, "A refreshed VM does not boot again, so the gate cannot catch a broken start-up script or user-data.")
	note(r.From == r.To && !r.Back, "The templates that these VMs run no longer exist, so there is nothing to roll back to.")
	strays := len(d.strays())
	note(strays > 0 && r.From != r.To && r.Driver == job.Updater,
		"%s on neither version will first move to %s.", vms(strays), r.From.Template.Name)
	note(strays > 0 && r.From != r.To && r.Driver == job.OneByOne,
		"A rollback would also move %s on other versions to %s.", vms(strays), r.From.Template.Name)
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
	sort(d.r.Working.Method == recreate, "VM names")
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
		switch kept := slices.Contains(disks, name) || disk.GetSource() != ""; {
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
