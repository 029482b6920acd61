package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
)

const (
	// Google takes no request id for an update by name, so one is sent again only if the VM is still untouched this
	// much later.
	resendAfter = 15 * time.Second
	// maxPerCall is Google's limit on the VMs in one request.
	maxPerCall = 1000
)

// moveByName takes the next VM if one is wanted, and sees the one in hand through. It reports whether it decided anything.
func (m *machine) moveByName(wanted bool) bool {
	if wanted && len(m.Taken) == 0 {
		switch vm, report := m.worst(m.off(m.To)); {
		case report.Health >= Pending:
			m.take(vm)
		case report.Health == Healthy && len(m.off(m.To)) > 0:
			m.take(m.off(m.To)[0])
		}
	}
	return m.tend()
}

// returnByName takes every VM that is down at once, since that costs nothing, and the rest a batch at a time, newest
// first. It reports whether it decided anything.
func (m *machine) returnByName(left []fleet.VM) bool {
	for _, vm := range left {
		if m.down(vm) && !slices.ContainsFunc(m.Taken, func(t job.Taken) bool { return t.VM == vm.Link }) {
			m.take(vm)
		}
	}
	returning := slices.ContainsFunc(m.on(m.From), func(vm fleet.VM) bool {
		_, moved := m.Moved[vm.Link.Name]
		return moved && m.down(vm)
	})
	if len(m.Taken) == 0 && !returning && !m.mustSpare(plan.Link{}) {
		slices.SortStableFunc(left, func(a, b fleet.VM) int { return cmp.Compare(m.Moved[b.Link.Name].Stage, m.Moved[a.Link.Name].Stage) })
		for _, vm := range left[:min(len(left), max(1, m.Batch))] {
			m.take(vm)
		}
	}
	return m.tend()
}

// mustSpare reports whether a healthy VM must be left alone because another is not known to serve. Only the rollback
// of a stateless group goes ahead regardless.
func (m *machine) mustSpare(link plan.Link) bool {
	if m.Back && !m.Stateful {
		return false
	}
	return slices.ContainsFunc(m.members, func(other fleet.VM) bool { return other.Link != link && !m.healthy(other) })
}

func (m *machine) take(vm fleet.VM) {
	m.Taken, m.Since = append(m.Taken, job.Taken{VM: vm.Link, Down: m.down(vm), Drained: m.DrainHook == ""}), m.Now
}

// release owes the drain hook word that a VM it was asked about has been let go.
func (m *machine) release(taken job.Taken) {
	if m.DrainHook != "" && (taken.Drained || !taken.AskedAt.IsZero()) {
		m.Released = append(m.Released, taken.VM)
	}
}

// tend moves the VMs in hand through drain, update and return. It reports whether it decided anything.
func (m *machine) tend() bool {
	var ready []plan.Link
	var ask *HookCall
	kept := m.Taken[:0]
	for _, taken := range m.Taken {
		vm, found := m.find(taken.VM)
		switch arrived := found && vm.Intended() == m.goal(); {
		case !found, !arrived && !taken.Down && !m.down(vm) && m.mustSpare(taken.VM):
			m.release(taken)
			continue
		case arrived && m.healthy(vm) && m.DrainHook == "":
			continue
		case arrived && m.healthy(vm):
			ask = &HookCall{Event: Returned, VM: taken.VM}
		case arrived:
		case !taken.Drained:
			ask = cmp.Or(ask, &HookCall{Event: Drain, VM: taken.VM})
		case m.Now.Sub(taken.SentAt) > resendAfter && len(ready) < maxPerCall && !m.overdue():
			taken.SentAt, ready = m.Now, append(ready, taken.VM)
		}
		kept = append(kept, taken)
	}
	m.Taken = kept
	switch {
	case len(ready) > 0:
		m.update(ready)
	case ask != nil:
		m.Hook, m.Status = ask, fmt.Sprintf("Waiting for hook %s (%s of %s)", m.DrainHook, ask.Event, ask.VM.Name)
	}
	return m.acts()
}

// update has Google bring the named VMs to the group's one version, at once.
func (m *machine) update(links []plan.Link) {
	request := &computepb.InstanceGroupManagersApplyUpdatesRequest{
		MinimalAction: new(string(m.Disruption)), MostDisruptiveAllowedAction: new(string(job.Replace)),
	}
	for _, link := range links {
		request.Instances = append(request.Instances, "zones/"+link.Location+"/instances/"+link.Name)
	}
	m.Call = &job.Call{Verb: job.ApplyUpdates, Target: m.RolloutSpec.Group, Body: plan.Canonical(request)}
	which := vms(len(links))
	if len(links) == 1 {
		which = links[0].Name
	}
	m.say(job.Info, "Moving %s to %s.", which, m.goal().Template.Name)
}
