package runner

import (
	"context"
	"time"

	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
)

// A step that follows a group wakes often, to take commands, but looks at the group only when that can tell it something.
// Whatever it then does to a VM, it decides on a look that it has just taken.

const (
	// tick is the longest that a step sleeps while it puts a look off.
	tick = 500 * time.Millisecond
	// Each other job in the project adds gapPerJob to the time between a step's looks, up to widestGap.
	gapPerJob = 250 * time.Millisecond
	widestGap = 2 * time.Second
	// crowdedSoakGap is the interval of Google's default health check, whose verdict takes two probes to change.
	crowdedSoakGap = 5 * time.Second
	// longestSkip is how long a step in a crowd goes by the shared list alone. It is short of the time after which
	// a rollout counts as unwatched.
	longestSkip = 17 * time.Second
)

// pollAfter is quick while news is likely, and slows down for what drags on.
func pollAfter(since time.Time) time.Duration {
	age := time.Since(since)
	switch {
	case age < 15*time.Second:
		return 500 * time.Millisecond
	case age < 5*time.Minute:
		return 2 * time.Second
	default:
		return 5 * time.Second
	}
}

// untilLook returns how long a step should sleep before it asks again, or 0 if it should look at the group now.
// onlyWaits is set if the step has nothing to do while the group makes, verifies or deletes VMs.
func (w *work) untilLook(ctx context.Context, group plan.Link, onlyWaits bool) time.Duration {
	last := w.Fleet.Following(group)
	skipping, cancel := context.WithDeadline(ctx, last.LookedAt.Add(longestSkip))
	defer cancel()
	switch {
	case last.Crowded && onlyWaits && skipping.Err() == nil && w.Fleet.Occupied(skipping, group):
		return tick
	case last.Changed:
		return 0
	default:
		return sleepUntil(last.LookedAt.Add(min(time.Duration(last.Groups-1)*gapPerJob, widestGap)))
	}
}

// untilRolloutLooks is untilLook for a rollout. One that is turning round, pausing or stopping never puts a look off.
func (w *work) untilRolloutLooks(ctx context.Context) time.Duration {
	r := w.Rollout
	switch {
	case r.SeenAt.IsZero(), r.Back, r.Stop:
		return 0
	case r.Phase == job.Soaking:
		return sleepUntil(nextSoakLook(r, w.Fleet.Following(r.Group)))
	case r.Phase == job.Moving, r.Phase == job.Finishing:
		return w.untilLook(ctx, r.Group, r.DrainHook == "")
	default:
		return 0
	}
}

// nextSoakLook spaces a soak's looks, the last of which is at its end.
func nextSoakLook(r *job.Rollout, last fleet.Following) time.Time {
	stage := r.Stages[r.Stage]
	if last.Changed || stage.Skip {
		return time.Time{}
	}
	gap := widestGap
	if last.Crowded && r.CheckHook == "" { // a hook's verdict can change at any moment
		gap = crowdedSoakGap
	}
	gap = min(gap, r.Soak/4)
	from := last.LookedAt
	if !from.IsZero() && from.Before(stage.SoakFrom) { // the look that began the soak
		from = stage.SoakFrom
	}
	next, end := from.Add(gap), stage.SoakFrom.Add(r.Soak)
	if end.Before(next.Add(gap / 4)) { // two looks so close together are no better than one
		return end
	}
	return next
}

func sleepUntil(due time.Time) time.Duration { return min(max(time.Until(due), 0), tick) }

// heedsErrors reports whether the next look must have all of Google's errors even if every VM serves: it may pass a
// gate, or an update in place may have been refused.
func (w *work) heedsErrors() bool {
	r := w.Rollout
	if r == nil || r.Back || r.Stage >= len(r.Stages) {
		return false
	}
	mayPassAtOnce := r.Soak == 0 || r.Stages[r.Stage].Skip
	return r.Phase == job.Soaking || r.Phase == job.Moving && (mayPassAtOnce || r.Surge == 0)
}
