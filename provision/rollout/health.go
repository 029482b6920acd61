package rollout

import (
	"fmt"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
)

// Health is what is known of a VM. Where sources disagree, the greater value counts.
type Health int

// The verdicts.
const (
	Healthy Health = iota
	// Unknown is Drover's failure to find out. It holds a gate shut and never fails it.
	Unknown
	// Pending is a VM that is not up yet, or that no check has judged yet.
	Pending
	Unhealthy
)

// Report is a verdict on one VM, and where it is not Healthy a clause that says why.
type Report struct {
	Health Health
	Why    string
}

// Reports holds the worst report on each VM, by name.
type Reports map[string]Report

// Add keeps a report unless the VM has a worse one.
func (r Reports) Add(vm string, report Report) {
	if report.Health > r[vm].Health {
		r[vm] = report
	}
}

// AddBackend adds what a backend service said of a group's VMs, or that it could not be read.
func (r Reports) AddBackend(service plan.Link, group *fleet.Group, statuses []*computepb.HealthStatus, err error) {
	who, said := "backend service "+service.Name, Reports{}
	judged := map[string]bool{}
	for _, status := range statuses {
		name := plan.ShortName(status.GetInstance())
		switch status.GetHealthState() {
		case "HEALTHY":
			judged[name] = true
		case "UNHEALTHY":
			said.Add(name, Report{Unhealthy, who + " reports it unhealthy"})
		}
	}
	for _, vm := range group.VMs {
		switch name := vm.Link.Name; {
		case err != nil:
			r.Add(name, Report{Unknown, fmt.Sprintf("%s cannot be read: %v", who, err)})
		case said[name].Health == Unhealthy:
			r.Add(name, said[name])
		case !judged[name]:
			r.Add(name, Report{Pending, who + " has not found it healthy"})
		}
	}
}

// ToCheck returns the VMs that the check hook must be asked about.
func ToCheck(r *job.Rollout, group *fleet.Group) []fleet.VM {
	h := herdOf(group)
	asked := h.members
	if r.Driver == job.Updater && !r.Back && !r.SeenAt.IsZero() {
		asked = h.on(r.To)
	}
	return where(asked, up)
}

func up(vm fleet.VM) bool {
	return vm.Idle() && vm.Running()
}

// judge joins Google's word on a VM with the other reports.
func judge(vm fleet.VM, autohealed bool, reports Reports) Report {
	own := Report{}
	if autohealed && len(vm.GetInstanceHealth()) == 0 {
		own = Report{Pending, "the autohealing check has not judged it"}
	}
	for _, check := range vm.GetInstanceHealth() {
		switch state := check.GetDetailedHealthState(); {
		case state == "UNHEALTHY", state == "TIMEOUT":
			own = Report{Unhealthy, "the autohealing check says " + state}
		case state != "HEALTHY" && own.Health < Pending:
			own = Report{Pending, "the autohealing check says " + state}
		}
	}
	switch action, other := vm.GetCurrentAction(), reports[vm.Link.Name]; {
	case action == "VERIFYING" && own.Why != "":
		return Report{Pending, own.Why}
	case action != "NONE":
		return Report{Pending, "it is " + strings.ToLower(action)}
	case !up(vm):
		return Report{Pending, "it is " + strings.ToLower(vm.GetInstanceStatus())}
	case other.Health > own.Health:
		return other
	default:
		return own
	}
}

func (m *machine) report(vm fleet.VM) Report { return judge(vm, m.Autohealed, m.Reports) }

func (m *machine) healthy(vm fleet.VM) bool { return m.report(vm).Health == Healthy }

// down reports whether the VM is known not to serve.
func (m *machine) down(vm fleet.VM) bool { return m.report(vm).Health >= Pending }

func (m *machine) serving() int { return len(m.members) - len(where(m.members, m.down)) }

// worst returns the VM with the worst report, and Healthy if there is none.
func (m *machine) worst(among []fleet.VM) (vm fleet.VM, report Report) {
	for _, candidate := range among {
		if found := m.report(candidate); found.Health > report.Health {
			vm, report = candidate, found
		}
	}
	return vm, report
}
