package rollout

import (
	"slices"

	"drover/internal/fleet"
	"drover/internal/job"
)

// bring works towards having more VMs on the goal, and sees those in hand through. It reports whether it decided anything.
func (m *machine) bring(wanted int) bool {
	if m.Growth != nil {
		return m.grow(wanted)
	}
	add := 0
	switch {
	case wanted <= 0 || !m.complete():
	case m.Surge == 0:
		m.takeToUpdate(wanted)
	case m.spare > 0:
		m.takeToDelete(m.off(m.goal()))
	case m.leaving == 0: // VMs that are being deleted still count against the quota
		add = min(wanted, m.Surge)
		if m.Back { // those that are down go as soon as their successors are asked for
			add = max(add, len(where(m.off(m.From), down)))
		}
	}
	return m.carryOut(add)
}

// carryOut gives the group the settings that the next call needs, and then adds VMs or goes on with those that are taken.
func (m *machine) carryOut(add int) bool {
	making := !m.complete() || slices.ContainsFunc(m.on(m.goal()), func(vm fleet.VM) bool { return !vm.Idle() && !vm.Running() })
	want := m.waiting()
	if add > 0 || m.callOwed() || making || m.Phase == job.Finishing {
		want = m.moving()
	}
	if !m.settle(want) {
		return true
	}
	if add == 0 {
		return m.proceed(m.floor())
	}
	if m.Own.Surged != nil && m.Own.Surged.Asked > m.Own.Surged.Seen && m.overdue() {
		return false // it was asked for before, to no effect
	}
	size := m.size + m.spare + add
	m.Call, m.Replacing = &job.Call{Verb: job.Resize, Target: m.Group, Params: job.Params{Size: int32(size)}}, m.Back
	if m.Own.Surged == nil {
		m.Since = m.Now
		m.say(job.Info, "Adding %s on %s.", vms(add), m.goal().Template.Name)
	}
	m.expectSize(size)
	return true
}

// floor is what the rollout must keep serving now.
func (m *machine) floor() floor {
	f := floor{vms: m.size, counts: proven}
	if m.Back && !m.Stateful {
		f.vms = max(m.size-m.Ailing, min(1, m.Serving, m.size))
	}
	if m.Surge == 0 {
		f.vms -= m.Batch
		return f
	}
	// Only a successor must be proven. A VM that was there before is trusted until it is known to be down.
	f.counts = func(vm fleet.VM) bool {
		return proven(vm) || !down(vm) && (vm.Intended() != m.goal() || m.Back && !m.Replacing)
	}
	return f
}

// rank orders VMs by how little they would be missed: those that are down, those on neither version, and on the way back
// those that moved last.
func (m *machine) rank(vm fleet.VM) int {
	const stages = 1 << 20
	version := vm.Intended()
	switch {
	case down(vm):
		return 0
	case version != m.From && version != m.To:
		return 1
	case m.Back:
		return stages - m.Moved[vm.Link.Name].Stage
	default:
		return stages
	}
}

// takeToDelete takes as many of the candidates as the group has VMs to spare.
func (m *machine) takeToDelete(candidates []fleet.VM) {
	if len(m.Taken) == 0 {
		m.take(m.leastMissed(candidates, m.spare, m.rank), job.Taken{Verb: job.DeleteInstances}, m.floor())
	}
}

// takeToUpdate takes the next batch to be updated in place. On the way back, every VM that is down goes at once.
func (m *machine) takeToUpdate(wanted int) {
	left := m.untaken(m.off(m.goal()))
	var next []fleet.VM
	if m.Back {
		next = where(left, down)
	}
	if len(next)+len(m.Taken) == 0 {
		next = m.leastMissed(left, min(wanted, m.Batch), m.rank)
	}
	for _, vm := range next {
		how := job.Taken{Verb: job.ApplyUpdates, To: m.goal(), Disruption: m.disruptionOf(vm)}
		if len(m.take([]fleet.VM{vm}, how, m.floor())) > 0 {
			m.Replacing = m.Back
		}
	}
}

// disruptionOf is what is done to a VM. One that has booted the new version must boot the old one to be rid of it.
func (m *machine) disruptionOf(vm fleet.VM) job.Disruption {
	first := m.Stage == 0
	if m.Back {
		first = m.Moved[vm.Link.Name].Stage == 0 || down(vm)
	}
	if m.BootFirst && first {
		return Worse(m.Disruption, job.Restart)
	}
	return m.Disruption
}

// expectSize notes the target size that a call is about to give the group.
func (m *machine) expectSize(size int) {
	m.Own.Surged = &job.Surged{Own: m.size, Seen: m.size + m.spare, Asked: size}
}

// noticeSize brings the hold up to date with the group's target size. A call that has had no effect may yet have one.
func (m *machine) noticeSize() {
	surged, target := m.Own.Surged, m.size+m.spare
	switch {
	case surged == nil, target == surged.Seen && target != surged.Asked:
	case m.spare == 0:
		m.Own.Surged = nil
	default:
		m.expectSize(target)
	}
}
