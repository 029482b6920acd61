package rollout

import (
	"fmt"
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
	if trouble := m.hear(call, answer, m.Back || m.Stop); trouble != "" {
		m.pause("%s", trouble)
	}
	return m.Decision
}

// hear takes in an answer, and says so if the hook's time is up. With takeDown, a VM that is down goes undrained then.
func (t *taker) hear(call HookCall, answer Answer, takeDown bool) (trouble string) {
	if call.Event == Aborted {
		t.Released = t.Released[1:]
		if !answer.Done {
			t.say(job.Warning, "Hook %s could not be told that %s was let go: %s. The VM may still be drained.", t.DrainHook, call.VM.Name, answer.Why)
		}
		return ""
	}
	i := slices.IndexFunc(t.Taken, func(taken job.Taken) bool { return taken.VM == call.VM })
	taken := &t.Taken[i]
	t.Since = t.Now // a hook's time counts against its own timeout
	switch {
	case answer.Done && call.Event == Returned:
		t.Taken, t.RoseAt = slices.Delete(t.Taken, i, i+1), t.Now
	case answer.Done:
		taken.Drained, taken.AskedAt = true, time.Time{}
		t.say(job.Info, "%s is drained.", call.VM.Name)
	case taken.AskedAt.IsZero():
		taken.AskedAt = t.Now
		t.say(job.Info, "Waiting for hook %s on %s: %s.", t.DrainHook, call.VM.Name, answer.Why)
	case t.Now.Sub(taken.AskedAt) <= answer.Timeout:
	case takeDown && taken.Down && call.Event == Drain:
		taken.Drained, taken.AskedAt = true, time.Time{}
		t.say(job.Warning, "%s was not drained within %s. It is down already, so it is taken as it is.", call.VM.Name, span(answer.Timeout))
	default:
		return fmt.Sprintf("Hook %s did not finish with %s (%s) within %s: %s.", t.DrainHook, call.VM.Name, call.Event, span(answer.Timeout), answer.Why)
	}
	return ""
}
