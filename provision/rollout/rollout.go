// Package rollout decides how a group's VMs move from one version to another, and how they are recreated or deleted.
// It does no I/O and reads no clock.
//
// Design draws a rollout up and says what it will cost. Advance then takes the stored rollout and a fresh view of the
// group, and returns at most one thing to do. It compares what the current phase wants with what it sees, and never
// relies on a call having worked, so a lost call, a repeated one and a crash all come out the same.
// Google's updater is never used: Drover adds VMs itself, and names each one that goes.
// docs/rollouts.md has the states and the guarantees.
package rollout

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
)

// Observation is one look at a group.
type Observation struct {
	// Began and Now are when the look started and ended.
	Began, Now time.Time
	// Live has been judged with the step's own check hook.
	Live *fleet.Group
	// Autoscaler is nil if the group has none.
	Autoscaler *computepb.Autoscaler
	// Followed is the size of the group that a growth follows.
	Followed int
	// HeldBack says why a removal may take no more VMs for now.
	HeldBack string
	// Answers are those of the metric gates that were due at this look.
	Answers []MetricAnswer
	// Configs have been read, before Live, if the step changes any.
	Configs fleet.Configs
	// Closed is set while a window or a freeze keeps a rollout from beginning its next step.
	Closed bool
}

// Decision is what the runner is to do. It stores the rollout, and only then makes Call or Hook.
type Decision struct {
	Call *job.Call
	// Deletes is how many VMs the call deletes.
	Deletes int
	Hook    *HookCall
	// Snapshots are those of a taken VM. The runner moves them on, in place.
	Snapshots []job.Snapshot
	// Records brings the ledger up to date with the versions that Drover gave the group.
	Records json.RawMessage
	Events  []job.Event
	Status  string
	// End is set when the step pauses or is over.
	End     job.State
	Outcome string
}

const (
	// A soak that went unwatched for longer than blindGap starts again. SeenAt is kept to within seenGrain.
	blindGap  = 20 * time.Second
	seenGrain = 5 * time.Second
)

// machine is a rollout during one decision.
type machine struct {
	*job.Rollout
	taker
}

// between returns the machine for a decision that needs no view.
func between(r *job.Rollout, now time.Time) *machine {
	m := &machine{Rollout: r, taker: taker{Guard: &r.Guard, Taking: &r.Taking, Observation: Observation{Now: now}}}
	if r.Phase == "" && r.Back {
		r.Phase = job.RollingBack
	}
	r.Phase = cmp.Or(r.Phase, job.Moving)
	return m
}

// Advance moves the rollout on, given a fresh view.
func Advance(r *job.Rollout, view Observation) Decision {
	m := between(r, view.Now)
	m.see(view, &r.Own, !r.Back && !r.Stop)
	m.snapshots = r.SnapshotFirst && !r.Back
	m.orient()
	for before := job.Phase(""); m.Phase != before && !m.acts(); {
		// Restoring takes no commands. It is stored before it is acted on, so that the next turn finds any that came first.
		if m.Phase == job.Restoring && before != "" {
			break
		}
		before = m.Phase
		m.step()
	}
	if m.Deletes > 0 {
		m.expectSize(m.size + m.spare - m.Deletes)
	}
	return m.Decision
}

func (m *machine) step() {
	if m.Growth != nil {
		m.stepGrowth()
		return
	}
	if m.tellReleased() {
		return
	}
	switch m.Phase {
	case job.Moving:
		m.move()
	case job.Soaking:
		m.soak()
	case job.RollingBack:
		m.rollBack()
	case job.Pausing, job.PhasePaused:
		m.comeToRest()
	case job.Stopping:
		m.stop()
	case job.Finishing:
		m.finish()
	case job.Restoring, job.Over:
		m.restore()
	}
}

// orient catches up with what happened while the rollout was not looking.
func (m *machine) orient() {
	if m.Growth != nil {
		m.orientGrowth()
	}
	switch {
	case m.SeenAt.IsZero() && m.Growth != nil:
	case m.SeenAt.IsZero():
		m.firstLook()
	case m.Began.Sub(m.SeenAt) > blindGap:
		m.Since = m.Now
		if m.Phase == job.Soaking {
			m.say(job.Warning, "The group went unwatched for %s, so the soak starts again.", span(m.Began.Sub(m.SeenAt)))
			m.Phase, m.stage().SoakFrom = job.Moving, time.Time{}
		}
	}
	m.markSeen()
	if m.Growth != nil {
		return
	}
	// A hold that does not say how the group redistributes has not overridden that.
	m.Own.Policy.Redistribution = cmp.Or(m.Own.Policy.Redistribution, policyOf(m.manager).Redistribution)
	m.noticeSize()
	m.noticeOutsiders()
}

func (m *machine) firstLook() {
	m.Own, m.Holding = ownSettings(m.manager, m.Autoscaler, m.Own, m.Holding), true
	m.Since, m.ErrorsAfter, m.Writes = m.Now, newestError(m.Live, m.Now), 0
	m.Own.GroupID = m.manager.GetId()
	if m.Spread == 0 {
		m.Spread = max(1, m.byZone(m.members).spread())
	}
	if !m.Back && m.Stage == 0 {
		m.Serving = min(m.Serving, m.serving())
	}
	// Whoever resumes or aborts after an outside change has been told of it, and means to override it.
	if m.Foreign && m.Phase != job.Stopping {
		m.Foreign, m.Expected = false, []string{signatureOf(m.manager)}
	}
}

func (m *machine) stage() *job.Stage { return &m.Stages[m.Stage] }

// goal is the version that the rollout is heading for.
func (m *machine) goal() job.Version {
	if m.Back {
		return m.From
	}
	return m.To
}

// enter changes phase, and lets go of any VM that was taken.
func (m *machine) enter(phase job.Phase) {
	m.Phase, m.Since, m.Writes = phase, m.Now, 0
	m.releaseAll()
}

func (m *machine) pause(format string, args ...any) {
	m.Reason = fmt.Sprintf(format, args...)
	m.say(job.Warning, "Pausing. %s", m.Reason)
	m.enter(job.Pausing)
}

func (m *machine) turnRound(reason string) {
	m.Back, m.Reason = true, reason
	m.snapshots = false // they would hold the new version's data, and pass for those from before
	m.say(job.Warning, "Rolling back to %s.", m.From.Template.Name)
	m.enter(job.RollingBack)
}

// fail answers a failed gate.
func (m *machine) fail(vm plan.Link, format string, args ...any) {
	reason := fmt.Sprintf(format, args...)
	m.Failure = &job.Failure{VM: vm, Reason: reason, Time: m.Now}
	m.say(job.Error, "Step %d failed. %s", m.Stage+1, reason)
	if m.OnFailure == plan.FailureRollback {
		m.turnRound(reason)
		return
	}
	m.Reason = reason
	m.enter(job.Pausing)
}

func span(d time.Duration) string { return plan.FormatDuration(d.Round(time.Second)) }

func vms(n int) string { return plan.Count(n, "VM") }
