package rollout

import (
	"fmt"
	"time"

	"drover/internal/job"
	"drover/internal/plan"
)

// rollBack returns every VM to the proven version. It has no gates, and keeps the floor.
func (m *machine) rollBack() {
	left := m.off(m.From)
	for _, vm := range left {
		m.remember(vm)
	}
	if len(left) < m.Left {
		m.Since = m.Now
	}
	m.Left, m.Status = len(left), fmt.Sprintf("Returning to %s: %s to go", m.From.Template.Name, vms(len(left)))
	m.countAiling()
	if m.bring(len(left)) {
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
		m.pause("The rollback has not moved for %s, with %s to go. %s", span(m.Deadline), vms(len(left)), m.obstacle())
	}
}

// countAiling tells the old version's VMs that are down for reasons of their own from those that the rollback brings up.
func (m *machine) countAiling() {
	ailing := len(where(m.on(m.From), down))
	if m.Replacing && m.Own.Surged == nil && len(m.Taken) == 0 && ailing <= m.Ailing {
		m.Replacing = false
	}
	if !m.Replacing {
		m.Ailing = ailing
	}
}

// recovered reports whether as many VMs serve as before the rollout, or no more are on their way up.
func (m *machine) recovered() bool {
	return m.serving() >= min(m.Serving, m.size) || !m.rising() && !m.Replacing
}

// finish brings the group back to its own size, with its zones as even as they were and no other version left.
func (m *machine) finish() {
	m.Status = "Waiting for the last VMs of the other version to go"
	if m.complete() && len(m.off(m.goal())) > m.spare && !m.Stop { // the group has grown, or lost a VM
		if m.Back {
			m.enter(job.RollingBack)
		} else {
			m.nextStage()
		}
		return
	}
	if m.Back {
		m.countAiling()
	}
	if m.carryOut(m.trim()) {
		return
	}
	standby := m.standbyOff(m.goal())
	switch {
	case m.allOn(m.goal()) && m.spare == 0 && (m.leaving == 0 || m.overdue()):
		m.enter(job.Restoring)
	case m.overdue():
		m.pause("The group did not come down to %s on %s within %s. %s", vms(m.size), m.goal().Template.Name, span(m.Deadline), m.obstacle())
	case len(standby) > 0 && m.Now.Sub(m.StandbySentAt) > resendAfter:
		var due []job.Taken // they serve nothing, so they need no draining and cost the floor nothing
		for _, vm := range standby[:min(len(standby), maxPerCall)] {
			due = append(due, job.Taken{VM: vm.Link, Verb: job.ApplyUpdates, To: m.goal(), Disruption: m.Disruption})
		}
		m.StandbySentAt = m.Now
		m.send(due)
	}
}

// trim takes the spare VMs. Where the zones have become uneven it returns one VM to add, which Google puts in the
// emptiest, so that one in the fullest can go. Google would even them out too, but by deleting first.
func (m *machine) trim() (add int) {
	old := m.off(m.goal())
	uneven := m.Surge > 0 && m.spreadsEvenly() && m.byZone(m.members).spread() > m.Spread && m.Evened < m.size
	switch {
	case !m.complete():
	case m.spare > 0 && len(old) > 0:
		m.takeToDelete(old)
	case m.spare > 0 && (!m.rising() || m.Evened == 0 || m.overdue()):
		m.takeToDelete(m.members)
	case m.spare == 0 && uneven && m.leaving == 0:
		m.Status, add = "Evening out the zones", 1
		if m.Own.Surged == nil && m.has(m.moving()) {
			m.Evened++
		}
	}
	return add
}

// restore puts the group's own settings back, now that every VM is on one version.
func (m *machine) restore() {
	m.Status = "Putting the group's own settings back"
	settings := m.own()
	if !m.Foreign {
		settings.version = new(m.goal())
	}
	if !m.settle(settings) {
		return
	}
	m.Holding = false
	name := m.goal().Template.Name
	switch {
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
	settings := m.own()
	settings.version, settings.policy.Type = &m.To, opportunistic
	if m.spare > 0 {
		settings.policy.Redistribution, settings.scaling = m.resting().policy.Redistribution, m.resting().scaling
	}
	switch {
	case !m.settle(settings):
	case m.allOn(m.To) && m.spare == 0:
		m.enter(job.Restoring)
	default:
		m.Own.AtRest = true
		m.end(job.Succeeded, "New VMs get "+m.To.Template.Name+". No VM was touched.")
	}
}

// holdStill reports whether the group has its resting settings. A VM may have moved since the gate last looked.
func (m *machine) holdStill() bool {
	m.Status = "Holding the group still"
	if !m.Back {
		for _, vm := range m.on(m.To) {
			m.remember(vm)
		}
	}
	return m.settle(m.resting())
}

// comeToRest pauses the rollout with every VM where it is. One that was being stopped ends instead.
func (m *machine) comeToRest() {
	if !m.holdStill() {
		return
	}
	m.Own.AtRest = true
	if m.Stop {
		m.stopped()
		return
	}
	m.paused()
}

func (m *machine) paused() {
	m.Phase, m.SeenAt, m.End, m.Outcome = job.PhasePaused, time.Time{}, job.Paused, m.Reason
	if len(m.Stages) > 0 && m.stage().PassedAt.IsZero() {
		m.stage().SoakFrom = time.Time{}
	}
}

// stop ends the rollout. Every VM that serves stays, and an added one that does not is deleted.
func (m *machine) stop() {
	if !m.holdStill() {
		return
	}
	if !m.Foreign && m.complete() {
		m.takeToDelete(where(m.off(m.From), down))
	}
	if m.proceed(m.floor()) || (len(m.Taken) > 0 || m.spare > 0 && !m.complete()) && !m.overdue() {
		return
	}
	set := Versions(m.manager)
	switch {
	case m.Foreign && len(set) == 1 && m.allOn(set[0]) && m.spare == 0:
		m.enter(job.Restoring)
	case !m.Foreign && (m.allOn(m.From) || m.allOn(m.To)):
		m.Back = m.allOn(m.From)
		m.enter(job.Finishing)
	default:
		m.Own.AtRest = true
		m.stopped()
	}
}

func (m *machine) stopped() {
	outcome := fmt.Sprintf("Stopped with %d of %s on %s.", len(m.on(m.To)), vms(len(m.members)), m.To.Template.Name)
	held := "updates no VM by itself and does not scale in"
	if m.spare > 0 {
		held = "keeps " + plan.Count(m.spare, "extra VM") + ", " + held
	}
	m.end(job.Stopped, outcome+" The group "+held+" until a rollout brings it to one version.")
}

func (m *machine) end(state job.State, outcome string) {
	m.Phase, m.Result, m.End, m.Outcome = job.Over, state, state, outcome
	if m.manager != nil && !m.Foreign {
		m.recordVersions()
	}
}
