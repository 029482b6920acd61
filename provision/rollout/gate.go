package rollout

import (
	"fmt"
	"maps"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
)

// maxRestarts is how often one stage's soak may be cut short before a person must look.
const maxRestarts = 5

func (m *machine) target() int { return min(m.stage().VMs, m.size) }

// move brings the stage's VMs to the new version and waits until they are healthy.
func (m *machine) move() {
	if m.Staged {
		m.setTemplate()
		return
	}
	if stage := m.stage(); stage.StartedAt.IsZero() {
		stage.StartedAt, m.Since = m.Now, m.Now
		m.say(job.Info, "Step %d of %d: %d of %s on %s.", m.Stage+1, len(m.Stages), m.target(), vms(m.size), m.To.Template.Name)
	}
	if m.size == 0 {
		m.park("The group has no VMs, so nothing can prove the new version.")
		return
	}
	moved := m.on(m.To)
	if !m.watch(moved) {
		return
	}
	laggard, report := m.worst(moved)
	m.Status = fmt.Sprintf("Step %d: %d of %s healthy on the new version", m.Stage+1, len(where(moved, m.healthy)), vms(m.target()))
	if m.Driver == job.Updater {
		m.widenCanary(len(moved), report.Health == Healthy)
	}
	if !m.settle(m.working()) {
		return
	}
	if m.Driver == job.OneByOne && m.moveByName(len(moved) < m.target() && report.Health == Healthy) {
		return
	}
	switch {
	case len(moved) >= m.target() && report.Health == Healthy && len(m.Taken) == 0:
		m.Phase, m.stage().SoakFrom = job.Soaking, m.Now
		m.say(job.Info, "The new version is %s on %s. Soaking for %s.", m.goodWord(), vms(len(moved)), span(m.Soak))
	case !m.overdue():
	case report.Health == Unknown:
		m.park("The health of %s has been unknown for %s: %s.", laggard.Link.Name, span(m.Deadline), report.Why)
	case report.Health != Healthy:
		m.fail(laggard.Link, "%s was not healthy within %s: %s.", laggard.Link.Name, span(m.Deadline), report.Why)
	default:
		m.park("No VM has moved for %s. %s", span(m.Deadline), m.obstacle())
	}
}

func (m *machine) goodWord() string {
	if m.HasHealth() {
		return "healthy"
	}
	return "running"
}

// obstacle names what may be keeping VMs from moving.
func (m *machine) obstacle() string {
	if vm, report := m.worst(m.members); report.Health != Healthy {
		return fmt.Sprintf("%s is not serving: %s.", vm.Link.Name, report.Why)
	}
	return "Google gives no reason."
}

// widenCanary lets the updater have the whole stage, or one more batch once the last is healthy.
func (m *machine) widenCanary(moved int, healthy bool) {
	switch {
	case m.Batch == 0:
		m.Canary = max(m.Canary, m.target())
	case healthy && moved >= min(m.Canary, m.size):
		m.Canary = max(m.Canary, min(m.target(), moved+m.Batch))
	}
	m.Canary = min(m.Canary, m.size)
}

// soak passes the stage once its VMs have been seen healthy from the start of the soak to its end.
func (m *machine) soak() {
	moved := m.on(m.To)
	if !m.watch(moved) || !m.settle(m.working()) {
		return
	}
	stage := m.stage()
	switch vm, report := m.worst(moved); {
	case report.Health != Healthy:
		m.restartSoak(vm.Link.Name + " is not known to be healthy: " + report.Why)
	case len(moved) < max(1, m.target()):
		m.restartSoak("a VM on the new version has gone")
	case stage.Skip || m.Soak == 0 || !m.Began.Before(stage.SoakFrom.Add(m.Soak)):
		m.pass()
	default:
		m.Status = fmt.Sprintf("Step %d: soaking %s for %s", m.Stage+1, vms(len(moved)), span(m.Soak))
	}
}

func (m *machine) restartSoak(why string) {
	stage := m.stage()
	m.Phase, m.Since, stage.SoakFrom = job.Moving, m.Now, time.Time{}
	if stage.Restarts++; stage.Restarts > maxRestarts {
		stage.Restarts = 0
		m.park("The soak was cut short %d times, the last because %s.", maxRestarts+1, why)
		return
	}
	m.say(job.Warning, "The soak will start again, because %s.", why)
}

func (m *machine) pass() {
	m.stage().PassedAt = m.Now
	m.say(job.Info, "Step %d passed.", m.Stage+1)
	if len(m.off(m.To)) == 0 {
		m.Stages = m.Stages[:m.Stage+1]
		m.enter(job.Finishing)
		return
	}
	if m.Stage == len(m.Stages)-1 {
		if m.target() == m.size {
			m.enter(job.Finishing) // what is left of the old version is on its way out
			return
		}
		grown := job.Stage{VMs: min(m.size, m.stage().VMs+m.widestStage())}
		m.Stages = append(m.Stages, grown)
		m.say(job.Info, "The group has grown to %s, so a step is added.", vms(m.size))
	}
	m.Phase, m.Stage = job.Moving, m.Stage+1
	if !m.HasHealth() && !m.Unproven {
		m.Unproven = true
		m.park("Nothing reports this group's health, so the first step proves only that a VM starts. Look at it, then resume or abort.")
	}
}

// widestStage is the most VMs that one stage moves, which is what the preview's floor allowed for.
func (m *machine) widestStage() int {
	widest, before := 1, 0
	for _, stage := range m.Stages {
		widest, before = max(widest, stage.VMs-before), stage.VMs
	}
	return widest
}

// watch looks for what fails a gate at once: a new error, a repair, or a VM that served and then stopped. It reports
// whether the phase goes on.
func (m *machine) watch(moved []fleet.VM) bool {
	phase := m.Phase
	m.watchErrors()
	present := map[string]bool{}
	for _, vm := range moved {
		present[vm.Link.Name] = true
		if m.Phase == phase {
			m.watchVM(vm)
		}
	}
	maps.DeleteFunc(m.Moved, func(name string, _ job.Moved) bool { return !present[name] })
	return m.Phase == phase
}

// remember returns what has been seen of a VM on the new version.
func (m *machine) remember(vm fleet.VM) job.Moved {
	if m.Moved == nil {
		m.Moved = map[string]job.Moved{}
	}
	if _, known := m.Moved[vm.Link.Name]; !known {
		m.Moved[vm.Link.Name] = job.Moved{Stage: m.Stage}
	}
	return m.Moved[vm.Link.Name]
}

func (m *machine) watchVM(vm fleet.VM) {
	name, seen, report := vm.Link.Name, m.remember(vm), m.report(vm)
	repaired := seen.Booted != 0 && (vm.GetId() != seen.Booted || vm.GetCurrentAction() == "RECREATING")
	switch {
	case repaired && m.Spot:
		seen = job.Moved{Stage: seen.Stage, Preempted: true}
		if m.Phase == job.Soaking {
			m.restartSoak("Spot VM " + name + " was recreated")
		}
	case repaired:
		m.fail(vm.Link, "Google had to repair %s.", name)
	case seen.Served && report.Health == Unhealthy:
		m.fail(vm.Link, "%s was healthy and then failed: %s.", name, report.Why)
	}
	if vm.Running() && (vm.Idle() || vm.GetCurrentAction() == "VERIFYING") {
		seen.Booted = vm.GetId()
	}
	if report.Health == Healthy && !seen.Served {
		seen.Served = true
		if !seen.Preempted {
			m.Since = m.Now
		}
	}
	m.Moved[name] = seen
}

// watchErrors heeds only the new version's errors: the old one's may be the very reason for the rollout.
func (m *machine) watchErrors() {
	for _, entry := range m.Group.Errors {
		if !gcp.Time(entry.GetTimestamp()).After(m.ErrorsAfter) || !m.blamesNew(entry) {
			continue
		}
		fault := entry.GetError()
		if class := gcp.ClassOfCode(fault.GetCode()); class == gcp.Quota || class == gcp.StockOut || class.Passing() {
			m.park("Google cannot make the new VMs for now, and a rollback might meet the same: %s (%s)", fault.GetMessage(), fault.GetCode())
		} else {
			m.fail(plan.LinkOf(entry.GetInstanceActionDetails().GetInstance()), "Google could not make or update a VM: %s (%s)",
				fault.GetMessage(), fault.GetCode())
		}
		return
	}
}

func (m *machine) blamesNew(entry *computepb.InstanceManagedByIgmError) bool {
	details := entry.GetInstanceActionDetails()
	if template := plan.LinkOf(details.GetVersion().GetInstanceTemplate()); !template.IsZero() {
		return template == m.To.Template
	}
	vm, found := m.find(plan.LinkOf(details.GetInstance()))
	return found && vm.Intended() == m.To
}

// newestError is never much before now, since a list of errors that could not be read looks empty.
func newestError(group *fleet.Group, now time.Time) time.Time {
	newest := now.Add(-10 * time.Second)
	for _, entry := range group.Errors {
		if when := gcp.Time(entry.GetTimestamp()); when.After(newest) {
			newest = when
		}
	}
	return newest
}
