package rollout

import (
	"fmt"
	"time"

	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
)

// rollBack returns every VM to the proven version. It has no gates, and does not need the group to be healthy.
func (m *machine) rollBack() {
	left := m.off(m.From)
	for _, vm := range left {
		m.remember(vm)
	}
	if len(left) < m.Left {
		m.Since = m.Now
	}
	m.Left, m.Status = len(left), fmt.Sprintf("Returning to %s: %s to go", m.From.Template.Name, vms(len(left)))
	if !m.settle(m.working()) || m.byName() && m.returnByName(left) {
		return
	}
	switch {
	case len(left) == 0 && len(m.Taken) == 0 && m.recovered():
		m.enter(job.Finishing)
	case !m.overdue():
	case len(left) == 0:
		m.say(job.Warning, "Every VM is back on %s, but %s", m.From.Template.Name, m.obstacle())
		m.enter(job.Finishing)
	default:
		m.Moved = nil // so that a resumed rollback does not wait for the same VMs again
		m.park("The rollback has not moved for %s, with %s to go. %s", span(m.Deadline), vms(len(left)), m.obstacle())
	}
}

// recovered reports whether as many VMs serve as before the rollout, or no more are on their way up.
func (m *machine) recovered() bool {
	rising := where(m.members, func(vm fleet.VM) bool { return m.report(vm).Health == Pending })
	return m.serving() >= min(m.Serving, m.size) || len(rising) == 0
}

// finish leaves the group with one version, and waits until no other is left.
func (m *machine) finish() {
	m.Status = "Waiting for the last VMs of the other version to go"
	settings := m.working()
	settings.versions = only(m.goal())
	if !m.settle(settings) {
		return
	}
	standby := m.standbyOff(m.goal())
	switch {
	case m.allOn(m.goal()) && (m.leaving == 0 || m.overdue()):
		m.enter(job.Restoring)
	case m.overdue():
		m.park("Some VMs did not reach %s within %s. %s", m.goal().Template.Name, span(m.Deadline), m.obstacle())
	case len(standby) > 0 && m.Now.Sub(m.StandbySentAt) > resendAfter:
		var links []plan.Link
		for _, vm := range standby[:min(len(standby), maxPerCall)] {
			links = append(links, vm.Link)
		}
		m.StandbySentAt = m.Now
		m.update(links)
	}
}

// restore puts the group's own settings back, now that every VM is on one version.
func (m *machine) restore() {
	m.Status = "Putting the group's own settings back"
	settings := settings{policy: m.Own.Policy, updateOnRepair: m.Own.UpdateOnRepair, scaling: m.Own.AutoscalerMode}
	if !m.Foreign {
		settings.versions = only(m.goal())
	}
	if !m.settle(settings) {
		return
	}
	m.Holding = false
	switch name := m.goal().Template.Name; {
	case m.Stop:
		m.end(job.Stopped, "Stopped. Every VM is on one version, and the group has its own settings back.")
	case m.Back && m.From != m.To:
		m.end(job.RolledBack, fmt.Sprintf("Rolled back to %s. %s", name, m.Reason))
	default:
		m.end(job.Succeeded, "Every VM is on "+name+".")
	}
}

// setTemplate is the whole of a staged rollout.
func (m *machine) setTemplate() {
	settings := settings{versions: only(m.To), policy: m.Own.Policy, updateOnRepair: m.Own.UpdateOnRepair, scaling: m.Own.AutoscalerMode}
	settings.policy.Type = opportunistic
	switch {
	case !m.settle(settings):
	case m.allOn(m.To):
		m.enter(job.Restoring)
	default:
		m.Own.AtRest = true
		m.end(job.Succeeded, "New VMs get "+m.To.Template.Name+". No VM was touched.")
	}
}

// comeToRest pauses the rollout, once nothing will move the group further.
func (m *machine) comeToRest() {
	m.Status = "Holding the group still"
	if m.settle(m.resting()) {
		m.Own.AtRest = true
		m.paused()
	}
}

func (m *machine) paused() {
	m.Phase, m.SeenAt, m.End, m.Outcome = job.Parked, time.Time{}, job.Paused, m.Reason
	if len(m.Stages) > 0 && m.stage().PassedAt.IsZero() {
		m.stage().SoakFrom = time.Time{}
	}
}

// stop ends the rollout with the VMs as they are.
func (m *machine) stop() {
	m.Status = "Holding the group still"
	if !m.settle(m.resting()) {
		return
	}
	switch set := Versions(m.manager); {
	case m.Foreign && len(set) == 1 && m.allOn(set[0]):
		m.enter(job.Restoring)
	case !m.Foreign && (m.allOn(m.From) || m.allOn(m.To)):
		m.Back = m.allOn(m.From)
		m.enter(job.Restoring)
	default:
		m.Own.AtRest = true
		m.end(job.Stopped, fmt.Sprintf("Stopped with %d of %s on %s. The group updates no VM by itself, and does not scale in, until a rollout brings it to one version.",
			len(m.on(m.To)), vms(len(m.members)), m.To.Template.Name))
	}
}

func (m *machine) end(state job.State, outcome string) {
	m.Phase, m.Result, m.End, m.Outcome = job.Over, state, state, outcome
	if m.manager != nil && !m.Foreign {
		m.recordVersions()
	}
}
