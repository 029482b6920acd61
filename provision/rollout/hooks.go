package rollout

import (
	"slices"
	"time"

	"drover/internal/job"
	"drover/internal/plan"
)

// HookEvent is what a hook is told or asked.
type HookEvent string

// The events. The check hook gets Check, and the drain hook the others.
const (
	Check    HookEvent = "check"
	Drain    HookEvent = "drain"
	Returned HookEvent = "returned"
	Aborted  HookEvent = "aborted"
)

// HookCall is one request to a hook.
type HookCall struct {
	Event HookEvent
	VM    plan.Link
}

// Answer is what the drain hook said. Unless it is Done, Why says what it said instead.
type Answer struct {
	Done bool
	Why  string
	// Timeout is how long the hook may go on saying so.
	Timeout time.Duration
}

// Answered tells the rollout what its drain hook said.
func Answered(r *job.Rollout, call HookCall, answer Answer, now time.Time) Decision {
	m := between(r, now)
	if call.Event == Aborted {
		m.Released = m.Released[1:]
		if !answer.Done {
			m.say(job.Warning, "Hook %s could not be told that %s was let go: %s. The VM may still be drained.", m.DrainHook, call.VM.Name, answer.Why)
		}
		return m.Decision
	}
	i := slices.IndexFunc(m.Taken, func(t job.Taken) bool { return t.VM == call.VM })
	taken := &m.Taken[i]
	m.Since = now // a hook's time counts against its own timeout
	switch {
	case answer.Done && call.Event == Returned:
		m.Taken = slices.Delete(m.Taken, i, i+1)
	case answer.Done:
		taken.Drained, taken.AskedAt = true, time.Time{}
		m.say(job.Info, "%s is drained.", call.VM.Name)
	case taken.AskedAt.IsZero():
		taken.AskedAt = now
		m.say(job.Info, "Waiting for hook %s on %s: %s.", m.DrainHook, call.VM.Name, answer.Why)
	case now.Sub(taken.AskedAt) <= answer.Timeout:
	case m.Back && taken.Down && call.Event == Drain:
		taken.Drained, taken.AskedAt = true, time.Time{}
		m.say(job.Warning, "%s was not drained within %s. It is down already, so it is rolled back as it is.", call.VM.Name, span(answer.Timeout))
	default:
		m.park("Hook %s did not finish with %s (%s) within %s: %s.", m.DrainHook, call.VM.Name, call.Event, span(answer.Timeout), answer.Why)
	}
	return m.Decision
}
