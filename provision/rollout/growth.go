package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"drover/internal/fleet"
	"drover/internal/health"
	"drover/internal/job"
	"drover/internal/plan"
)

// A growth is a rollout that gates a new group's VMs as it adds them. It overrides no setting and takes no VM, so it
// pauses and ends at once. The job's other steps delete the group if it turns round.

// DesignGrowth draws up the growth of a group that has yet to be made, in the plan's steps.
func DesignGrowth(group plan.Link, from, to job.Version, growth job.Growth, p *plan.Plan) *job.Rollout {
	options := p.Rollout
	r := &job.Rollout{RolloutSpec: job.RolloutSpec{
		Guard: job.Guard{Group: group, Soak: *options.Soak, Deadline: *options.Deadline, CheckHook: options.CheckHook},
		From:  from, To: to, Growth: &growth, Disruption: job.Replace, Spot: p.Spot(), OnFailure: options.OnFailure,
	}}
	counts := []int{1, growth.Size}
	for _, step := range options.Steps {
		counts = append(counts, max(1, step.Of(growth.Size)))
	}
	r.Stages = stagesOf(counts)
	gateOnMetrics(r, options.Metrics)
	return r
}

// orientGrowth takes the size to reach for the group's own, so that the gates count towards that.
func (m *machine) orientGrowth() {
	size := max(m.Growth.Size, min(m.Followed, m.Growth.Most))
	m.size, m.spare = size, m.size-size
	if m.SeenAt.IsZero() {
		m.Since = m.Now
		// A new group's first errors come before the first look.
		if !m.stage().StartedAt.IsZero() || slices.ContainsFunc(m.members, fleet.VM.Running) {
			m.ErrorsAfter = newestError(m.Live, m.Now)
		}
	}
}

func (m *machine) stepGrowth() {
	switch m.Phase {
	case job.Moving:
		if m.hearsBalancers() {
			m.move()
		}
	case job.Soaking:
		if m.hearsBalancers() {
			m.soak()
		}
	case job.Pausing, job.PhasePaused:
		m.paused()
	case job.RollingBack:
		m.end(job.RolledBack, "Rolled back: the new group is deleted, and the old one is untouched. "+m.Reason)
	case job.Stopping:
		m.end(job.Stopped, "Stopped with both groups as they are. Applying either revision deletes the new one.")
	case job.Finishing:
		m.enter(job.Restoring)
	case job.Restoring, job.Over:
		m.end(job.Succeeded, fmt.Sprintf("%s has %s %s.", plan.Capitalize(m.Group.Label()), vms(len(m.members)), m.goodWord()))
	}
}

// hearsBalancers pauses unless each balancer that the group has joined can vouch for it. The old group would otherwise
// be emptied with nothing to take its traffic.
func (m *machine) hearsBalancers() bool {
	sources := m.Live.Sources()
	for _, name := range m.Growth.Joined {
		i := slices.IndexFunc(sources, func(source health.Source) bool { return source.Name == name })
		switch {
		case i < 0:
			m.pause("Something else has taken %s out of %s. Put it back and resume, or roll back.", m.Group.Label(), name)
		case sources[i].Silent() && slices.Contains(m.Growth.Heard, name) && m.Now.Sub(cmp.Or(m.SilentSince, m.Now)) >= health.Silence:
			m.SilentSince = time.Time{}
			m.pause("For %s, %s has judged the old group's VMs and none of the new.", span(health.Silence), name)
		default:
			continue
		}
		return false
	}
	return true
}

// grow asks for the stage's VMs, and reports whether it did.
func (m *machine) grow(wanted int) bool {
	if wanted <= 0 || m.size+m.spare >= m.target() || m.overdue() {
		return false
	}
	m.Call = &job.Call{Verb: job.Resize, Target: m.Group, Params: job.Params{Size: int32(m.target())}}
	m.say(job.Info, "Growing %s to %s.", m.Group.Label(), vms(m.target()))
	return true
}
