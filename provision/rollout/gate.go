package rollout

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/health"
	"drover/internal/job"
	"drover/internal/plan"
)

// maxRestarts is how often one stage's soak may be cut short before a person must look.
const maxRestarts = 5

// target is how many VMs the stage wants on the new version.
func (m *machine) target() int { return min(m.stage().VMs, m.size) }

// move brings the stage's VMs to the new version and waits until they are healthy.
func (m *machine) move() {
	if m.Staged {
		m.setTemplate()
		return
	}
	if m.Closed && m.stage().StartedAt.IsZero() {
		m.Deferred, m.Reason = true, fmt.Sprintf("Step %d may not begin yet.", m.Stage+1)
		m.enter(job.Pausing)
		return
	}
	if stage := m.stage(); stage.StartedAt.IsZero() {
		stage.StartedAt, m.Since = m.Now, m.Now
		m.say(job.Info, "Step %d of %d: %d of %s on %s.", m.Stage+1, len(m.Stages), m.target(), vms(m.size), m.To.Template.Name)
	}
	if m.size == 0 {
		m.pause("The group has no VMs, so nothing can prove the new version.")
		return
	}
	moved := m.on(m.To)
	if !m.watch(moved) {
		return
	}
	laggard, lags := worst(moved)
	m.Status = fmt.Sprintf("Step %d: %d of %s %s on the new version", m.Stage+1, len(where(moved, proven)), vms(m.target()), m.goodWord())
	if lags && laggard.Report.State == health.Unknown {
		m.Status += ": " + laggard.Report.Why
	}
	wanted := m.target() - len(moved)
	if lags {
		wanted = 0
	}
	if m.bring(wanted) {
		return
	}
	switch {
	case len(moved) >= m.target() && !lags && len(m.Taken) == 0:
		m.Phase, m.stage().SoakFrom = job.Soaking, m.Now
		if m.Soak > 0 {
			m.say(job.Info, "The new version is %s on %s. Soaking for %s.", m.goodWord(), vms(len(moved)), span(m.Soak))
		}
	case !m.overdue():
	case lags && laggard.Report.State == health.Unknown:
		m.pause("The health of %s has been unknown for %s: %s.", laggard.Link.Name, span(m.Deadline), laggard.Report.Why)
	case lags && laggard.Report.State == health.NotUp && m.awaitsSource(laggard):
		m.pause("Nothing has judged %s for %s: %s.", laggard.Link.Name, span(m.Deadline), laggard.Report.Why)
	case lags:
		m.fail(laggard.Link, "%s was not healthy within %s: %s.", laggard.Link.Name, span(m.Deadline), laggard.Report.Why)
	default:
		m.pause("No VM has moved for %s. %s", span(m.Deadline), m.obstacle())
	}
}

// awaitsSource reports whether a VM runs, and no source has started that could pass or fail it.
func (m *machine) awaitsSource(vm fleet.VM) bool {
	return vm.Running() && !m.unjudged && !slices.ContainsFunc(m.Live.Sources(), func(source health.Source) bool { return !source.Silent() })
}

func (m *machine) goodWord() string {
	if m.unjudged {
		return "running"
	}
	return "healthy"
}

// soak passes the stage once its VMs have been seen healthy from the start of the soak to its end.
func (m *machine) soak() {
	moved := m.on(m.To)
	if !m.watch(moved) || !m.watchMetrics() || m.Growth == nil && !m.settle(m.waiting()) {
		return
	}
	stage := m.stage()
	vm, lags := worst(moved)
	switch {
	case lags:
		m.restartSoak(vm.Link.Name + " is not known to be healthy: " + vm.Report.Why)
	case len(moved) < max(1, m.target()):
		m.restartSoak("a VM on the new version has gone")
	case stage.Skip || m.Soak == 0 || !m.Began.Before(stage.SoakFrom.Add(m.Soak)):
		if m.metricsPass() {
			m.pass()
		}
	default:
		m.Status = fmt.Sprintf("Step %d: soaking %s for %s", m.Stage+1, vms(len(moved)), span(m.Soak))
	}
}

func (m *machine) restartSoak(why string) {
	stage := m.stage()
	m.Phase, m.Since, stage.SoakFrom = job.Moving, m.Now, time.Time{}
	stage.Restarts++
	if stage.Restarts > maxRestarts {
		stage.Restarts = 0
		m.pause("The soak was cut short %d times, the last because %s.", maxRestarts+1, why)
		return
	}
	m.say(job.Warning, "The soak will start again, because %s.", why)
}

func (m *machine) pass() {
	m.stage().PassedAt = m.Now
	m.say(job.Info, "Step %d passed.", m.Stage+1)
	if len(m.on(m.To)) >= m.size {
		m.Stages = m.Stages[:m.Stage+1]
		m.enter(job.Finishing)
	} else {
		m.nextStage()
	}
	if m.unjudged && len(m.Metrics) == 0 && !m.Unproven && (len(m.off(m.To)) > 0 || m.Growth != nil) { // even in a group of one, whose old VM is still there
		m.Unproven = true
		m.pause("Nothing reports this group's health, so the first step proves only that a VM starts. Look at it, then resume or abort.")
	}
}

func (m *machine) nextStage() {
	if m.Stage == len(m.Stages)-1 {
		m.Stages = append(m.Stages, job.Stage{VMs: min(m.size, m.stage().VMs+m.widestStage())})
		m.say(job.Info, "The group now has %s and not all are on the new version, so a step is added.", vms(m.size))
	}
	m.Stage++
	m.enter(job.Moving)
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
	for _, vm := range m.off(m.To) { // a group that updates on repair gives the VM the old version
		if m.Moved[vm.Link.Name].Booted != 0 && !m.Spot && m.Phase == phase {
			m.fail(vm.Link, "Google had to repair %s.", vm.Link.Name)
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
	name, seen, report := vm.Link.Name, m.remember(vm), vm.Report
	repaired := seen.Booted != 0 && (vm.GetId() != seen.Booted || vm.GetCurrentAction() == "RECREATING")
	switch {
	case repaired && m.Spot:
		seen = job.Moved{Stage: seen.Stage, Preempted: true}
		if m.Phase == job.Soaking {
			m.restartSoak("Spot VM " + name + " was recreated")
		}
	case repaired:
		m.fail(vm.Link, "Google had to repair %s.", name)
	case seen.Served && report.State == health.Unhealthy:
		m.fail(vm.Link, "%s was healthy and then failed: %s.", name, report.Why)
	}
	if vm.Running() && (vm.Idle() || vm.GetCurrentAction() == "VERIFYING") {
		seen.Booted = vm.GetId()
	}
	if report.Proven() && !seen.Served {
		seen.Served = true
		if !seen.Preempted {
			m.Since = m.Now
		}
	}
	m.Moved[name] = seen
}

// watchErrors heeds only the new version's errors: the old one's may be the very reason for the rollout.
func (m *machine) watchErrors() {
	for _, entry := range m.Live.Errors {
		if !gcp.Time(entry.GetTimestamp()).After(m.ErrorsAfter) || !m.blamesNew(entry) {
			continue
		}
		fault := entry.GetError()
		if class := gcp.ClassOfCode(fault.GetCode()); class == gcp.Quota || class == gcp.StockOut || class.Passing() {
			m.pause("Google cannot make the new VMs for now, and a rollback might meet the same: %s (%s)", fault.GetMessage(), fault.GetCode())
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
