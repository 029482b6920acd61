package rollout

import (
	"time"

	"drover/internal/job"
)

// How long a rollout goes on trying to read Google before it pauses where it is.
const (
	leastBlindPatience   = 10 * time.Minute
	pausingBlindPatience = 30 * time.Second
)

// Obey acts on a person's command. One that has been overtaken by events does nothing.
func Obey(r *job.Rollout, command job.Command, now time.Time) Decision {
	m := between(r, now)
	m.Deferred = m.Deferred && command == job.SkipSoak
	switch {
	case m.Phase == job.Stopping, m.Phase == job.Over:
	case command == job.Stop, command == job.Cancel:
		m.Stop = true
		m.enter(job.Stopping)
	case command == job.Abort && m.Back && m.Phase == job.PhasePaused:
		m.Aborted, m.Reason = true, m.reasonToReturn()
		m.enter(job.RollingBack)
	case command == job.Abort && m.Back:
		m.Aborted = true
	case command == job.Abort:
		m.Aborted = true
		m.turnRound(m.reasonToReturn())
	case command == job.Pause && m.Phase != job.Pausing && m.Phase != job.PhasePaused:
		m.Reason = "It was paused on request."
		m.enter(job.Pausing)
	case command == job.Resume && m.Phase == job.PhasePaused && m.Back:
		m.Reason = m.reasonToReturn()
		m.enter(job.RollingBack)
	case command == job.Resume && m.Phase == job.PhasePaused:
		// VMs may have been mended or recreated meanwhile, so all of them prove themselves anew.
		for name, seen := range m.Moved {
			m.Moved[name] = job.Moved{Stage: seen.Stage}
		}
		m.Reason, m.Failure = "", nil
		m.enter(job.Moving)
	case command == job.SkipSoak && m.Phase == job.Soaking:
		m.stage().Skip, m.RoseAt = true, time.Time{}
	}
	return m.Decision
}

func (m *machine) reasonToReturn() string {
	if m.Failure != nil {
		return m.Failure.Reason
	}
	return "It was aborted."
}

// Blind decides what follows from Google having been unreadable since a given time. It never rolls back: the group moves
// no VM by itself.
func Blind(r *job.Rollout, cause error, since, now time.Time) Decision {
	m := between(r, now)
	m.Status = "Cannot read the group: " + cause.Error()
	blind := now.Sub(since)
	switch {
	case (m.Phase == job.Pausing || m.Stop) && blind > pausingBlindPatience:
		m.giveUp(cause.Error())
	case blind > max(m.Deadline, leastBlindPatience):
		m.pause("Drover could not read the group for %s: %v", span(blind), cause)
		m.paused()
	}
	return m.Decision
}

// Refused decides what follows from Google refusing the rollout's call for good.
func Refused(r *job.Rollout, cause error, now time.Time) Decision {
	m := between(r, now)
	m.giveUp(cause.Error())
	return m.Decision
}

// giveUp pauses the rollout, or if it was pausing or stopping already, leaves the group as it is and says so.
func (m *machine) giveUp(cause string) {
	switch {
	case m.Stop:
		m.end(job.Stopped, "Stopped, but the group may still have the rollout's settings: "+cause)
	case m.Phase == job.Pausing:
		m.Deferred = false
		m.Reason += " No VM moves, but the group may still have the rollout's settings: " + cause
		m.paused()
	default:
		m.pause("Google did not take a change to the group: %s", cause)
	}
}
