package job

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"drover/internal/plan"
)

// Timing says when a job may start, and begin each step of its rollout.
type Timing struct {
	// Windows must all be open.
	Windows []plan.Window `json:"windows,omitempty"`
	// Exempt is set for a way back, and once an admin has gone ahead. Neither a window nor a freeze then holds the job.
	Exempt bool `json:"exempt,omitempty"`
}

// Within returns the timing with one more window, which may be the zero Window.
func (t Timing) Within(window plan.Window) Timing {
	if !window.IsZero() {
		t.Windows = append([]plan.Window{window}, t.Windows...)
	}
	return t
}

// Freeze is a time in which no change begins in a project, or with the project "*" in any.
type Freeze struct {
	ID, Project   string
	From, Until   time.Time
	Reason, Actor string
}

// Wait is how long a job must wait, and why. The zero Wait is none.
type Wait struct {
	Until time.Time
	// Why is a clause. Never is set if the windows are not open together in the year to come.
	Why   string
	Never bool
}

// IsZero reports whether there is nothing to wait for.
func (w Wait) IsZero() bool { return w.Until.IsZero() }

// String gives the wait in a sentence.
func (w Wait) String() string {
	if w.Never {
		return "Waiting, because its windows are never open at the same time."
	}
	return fmt.Sprintf("Waiting until %s, because %s.", w.Until.Format("Mon 2 Jan 2006, 15:04 MST"), w.Why)
}

// Wait returns the first moment at which every window is open and none of the project's freezes holds.
func (t Timing) Wait(now time.Time, project string, freezes []Freeze) (wait Wait) {
	if t.Exempt {
		return wait
	}
	const year = 366 * 24 * time.Hour
	for at, thawed := now, now; ; at = wait.Until {
		for _, freeze := range freezes {
			if (freeze.Project == project || freeze.Project == "*") && !at.Before(freeze.From) && at.Before(freeze.Until) {
				why := fmt.Sprintf("%s has frozen %s: %s", freeze.Actor, project, strings.TrimSuffix(freeze.Reason, "."))
				wait.Until, wait.Why, thawed = freeze.Until.UTC(), cmp.Or(wait.Why, why), freeze.Until
			}
		}
		for _, window := range t.Windows {
			if opens := window.Opening(at); opens.After(at) && opens.After(wait.Until) {
				wait.Until, wait.Why = opens, cmp.Or(wait.Why, "its window is "+window.String())
			}
		}
		wait.Never = wait.Until.Sub(thawed) > year
		if wait.Never || !wait.Until.After(at) {
			return wait
		}
	}
}

// Deferred reports whether the job is paused only until a window opens or a freeze ends, and then goes on by itself.
func (j *Job) Deferred() bool { return j.State == Paused && !j.WaitsUntil.IsZero() }

// AtRest reports whether the job has ended, or is paused until a person acts.
func (j *Job) AtRest() bool { return !j.State.Active() && !j.Deferred() }

// Begun reports whether any of the job's steps has.
func (j *Job) Begun() bool { return len(j.Steps) > 0 && !j.Steps[0].StartedAt.IsZero() }
