// Package alert tells the person on call when a group falls into trouble and when it recovers, and likewise of a
// place that cannot be read.
//
// An incident is a row in the database, and its message is queued in the transaction that marks it as told. So one
// incident is one message, however often servers restart and however many there are. What to do is decided by pure
// functions of the stored alerts and the fleet's readings; the Monitor only reads, calls them and writes.
package alert

import (
	"slices"
	"time"

	"drover/db"
	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
)

const (
	// A group must stay well for leastHold before it has recovered. After a relapse it must stay well for holdFactor
	// times as long as it managed before, up to longestHold.
	leastHold   = 2 * time.Minute
	longestHold = 30 * time.Minute
	holdFactor  = 3
	// seenEvery is how often trouble that goes on is written down again.
	seenEvery = time.Minute
)

// situation is all that a decision rests on.
type situation struct {
	now      time.Time
	overview *fleet.Overview
	// alerts are those that are open or have closed within longestHold, newest first.
	alerts   []db.Alert
	silences []db.Silence
	// jobs are those that have not ended, or have ended within jobAftermath, oldest first.
	jobs []job.Job
}

// reading is what the fleet can say of a group or a place.
type reading struct {
	// at is zero if it can say nothing.
	at time.Time
	// group is nil for a place, and for a group that is gone.
	group *fleet.Group
	gone  bool
	// problem is the trouble to tell of, or nil.
	problem *fleet.Problem
}

// readings answers for any group, whether the fleet has it or not.
type readings struct {
	*fleet.Overview
	groups map[plan.Link]*fleet.Group
	now    time.Time
}

// of says nothing of a group in a project or a place that cannot be read. Nor does it call a group well whose health is
// not known yet, or most of whose VMs are down: a server that has just started gives those their grace anew.
func (r readings) of(link plan.Link) reading {
	if link.Name == everyGroup {
		return r.ofPlace(link)
	}
	project := r.Project(link.Project)
	if project.Err != nil || project.ReadAt.IsZero() || project.LeftOut(link.Location) {
		return reading{}
	}
	g := r.groups[link]
	if g == nil {
		return reading{at: project.ReadAt.Truncate(time.Millisecond), gone: true}
	}
	if g.State != fleet.Troubled && (g.Unchecked || mostlyDown(g)) {
		return reading{}
	}
	return reading{at: g.ReadAt.Truncate(time.Millisecond), group: g, problem: mainProblem(g)}
}

// mostlyDown reports whether fewer than half of the VMs that a group wants are known to serve.
func mostlyDown(g *fleet.Group) bool {
	serving, known := g.ServingCount()
	return known && 2*serving < int(g.Manager.GetTargetSize())
}

func (r reading) troubled() bool { return r.problem != nil }

// track returns the stored alerts as the readings leave them, in their order, and then those that are new.
func track(s situation, fleetSays readings) []db.Alert {
	alerts, latest := slices.Clone(s.alerts), map[plan.Link]db.Alert{}
	for i := range alerts {
		a := &alerts[i]
		if _, found := latest[a.Group]; !found {
			latest[a.Group] = *a
		}
		if a.Open() {
			follow(a, fleetSays.of(a.Group), s.now)
		}
	}
	suspects := fleetSays.places()
	for _, g := range s.overview.Groups {
		if g.State == fleet.Troubled {
			suspects = append(suspects, g.Link)
		}
	}
	for _, link := range suspects {
		r := fleetSays.of(link)
		before, relapse := latest[link]
		if !r.troubled() || relapse && (before.Open() || !r.at.After(before.ClosedAt)) {
			continue
		}
		a := db.Alert{Group: link, OpenedAt: s.now, SeenAt: r.at, Hold: leastHold}
		if relapse && !before.Deleted {
			a.Hold = holdAfter(before, r.at)
		}
		describe(&a, r.problem)
		alerts = append(alerts, a)
	}
	return alerts
}

// follow moves an open alert on. A reading counts only if it is newer than those that the alert rests on, which may be
// another server's.
func follow(a *db.Alert, r reading, now time.Time) {
	well := !a.WellAt.IsZero()
	switch {
	case r.at.Before(a.SeenAt) || well && !r.at.After(a.WellAt):
	case r.troubled():
		if well {
			a.Hold, a.WellAt, a.SeenAt = holdAfter(*a, r.at), time.Time{}, r.at
		}
		if r.at.Sub(a.SeenAt) >= seenEvery {
			a.SeenAt = r.at
		}
		if a.ToldAt.IsZero() {
			describe(a, r.problem)
		}
	case !r.at.After(a.SeenAt):
	case r.gone:
		a.Deleted, a.ClosedAt = true, now
		if !well {
			a.WellAt = r.at
		}
	case !well:
		a.WellAt = r.at
	case r.at.Sub(a.WellAt) >= a.Hold:
		a.ClosedAt = now
	}
}

// holdAfter returns how long a group must stay well after it has fallen back into trouble.
func holdAfter(a db.Alert, relapse time.Time) time.Duration {
	return min(max(a.Hold, holdFactor*relapse.Sub(a.WellAt)), longestHold)
}

// mainProblem returns the group's first problem, or nil. Preemptions come and go on Spot, so any other cause is the news.
func mainProblem(g *fleet.Group) *fleet.Problem {
	if len(g.Trouble) == 0 {
		return nil
	}
	return &g.Trouble[max(0, slices.IndexFunc(g.Trouble, func(p fleet.Problem) bool { return p.Kind != fleet.Preempted }))]
}

func describe(a *db.Alert, problem *fleet.Problem) {
	a.Kind, a.Title, a.Cause, a.Next = string(problem.Kind), problem.Title, problem.Cause, problem.Next
}
