package rollout

import (
	"slices"
	"testing"
	"time"

	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
)

// turn is one observation of a script, after an optional command, with the decision that it must lead to.
type turn struct {
	command job.Command
	// after is how long since the last turn. The group is watched all that time.
	after time.Duration
	group *fleet.Group
	want  string
}

func TestAdvance(t *testing.T) {
	begin := []turn{{group: groupOf(old, "oo"), want: "patch"}, {group: groupOf(next, "oo"), want: "resize 3"}}
	soaking := slices.Concat(begin, []turn{{group: groupOf(next, "ooN"), want: "wait"}, {group: groupOf(next, "oon"), want: "wait"}})
	for name, script := range map[string][]turn{
		"an old VM goes only after the soak": slices.Concat(soaking, []turn{
			{after: 59 * time.Second, group: groupOf(next, "oon"), want: "wait"},
			{after: time.Second, group: groupOf(next, "oon"), want: "deleteInstances a"},
		}),
		"a skipped soak": slices.Concat(soaking, []turn{{command: job.SkipSoak, group: groupOf(next, "oon"), want: "deleteInstances a"}}),
		"an old VM that is down goes first": slices.Concat(soaking, []turn{
			{command: job.SkipSoak, group: groupOf(next, "oOn"), want: "deleteInstances b"},
		}),
		"a VM that fails in the soak is rolled back": slices.Concat(soaking, []turn{
			{group: groupOf(next, "ooN"), want: "patch"}, {group: groupOf(old, "ooN"), want: "deleteInstances c"},
		}),
		"a VM that never serves is rolled back at the deadline": slices.Concat(begin, []turn{
			{group: groupOf(next, "ooN"), want: "wait"}, {after: 5 * time.Minute, group: groupOf(next, "ooN"), want: "wait"},
			{after: time.Second, group: groupOf(next, "ooN"), want: "patch"}, {group: groupOf(old, "ooN"), want: "deleteInstances c"},
		}),
		"a pause deletes nothing": slices.Concat(begin, []turn{
			{command: job.Pause, group: groupOf(next, "ooN"), want: "patch"}, {group: groupOf(old, "ooN"), want: "paused"},
		}),
		"a stop deletes an added VM that is down": slices.Concat(begin, []turn{
			{command: job.Stop, group: groupOf(next, "ooN"), want: "patch"}, {group: groupOf(old, "ooN"), want: "deleteInstances c"},
		}),
		"a stop keeps one that serves": slices.Concat(soaking, []turn{
			{command: job.Stop, group: groupOf(next, "oon"), want: "patch"}, {group: groupOf(old, "oon"), want: "stopped"},
		}),
		"somebody else's template pauses it": slices.Concat(soaking, []turn{
			{group: groupOf(job.Version{Template: groupLink.In(plan.Templates)}, "oon"), want: "paused"},
		}),
	} {
		r, _, _ := Design(requestFor(script[0].group))
		now := noon
		for i, turn := range script {
			now = now.Add(turn.after)
			if turn.command != "" {
				Obey(r, turn.command, now)
			}
			if !r.SeenAt.IsZero() {
				r.SeenAt = now
			}
			if got := said(Advance(r, Observation{Began: now, Now: now, Live: turn.group.WithHook(&turn.group.Sources()[0])})); got != turn.want {
				t.Errorf("%s: turn %d in phase %s: got %q, want %q", name, i+1, r.Phase, got, turn.want)
				break
			}
		}
	}
}

func TestObey(t *testing.T) {
	for _, c := range []struct {
		phase   job.Phase
		back    bool
		command job.Command
		want    job.Phase
	}{
		{job.Moving, false, job.Pause, job.Pausing}, {job.Soaking, false, job.Abort, job.RollingBack}, {job.Soaking, false, job.Cancel, job.Stopping},
		{job.PhasePaused, false, job.Resume, job.Moving}, {job.PhasePaused, true, job.Resume, job.RollingBack}, {job.PhasePaused, false, job.Pause, job.PhasePaused},
		{job.Stopping, false, job.Abort, job.Stopping}, {job.Stopping, false, job.Pause, job.Stopping}, {job.Moving, false, job.Resume, job.Moving},
	} {
		r, _, _ := Design(requestFor(groupOf(old, "oo")))
		r.Phase, r.Back = c.phase, c.back
		Obey(r, c.command, noon)
		if r.Phase != c.want {
			t.Errorf("%s in phase %s leads to %s, want %s", c.command, c.phase, r.Phase, c.want)
		}
	}
}
