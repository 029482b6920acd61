package alert

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"drover/db"
	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
)

const (
	// DigestFrom is how many groups make one digest instead of a message each.
	DigestFrom = 3

	// jobPatience is how long a job is left to mend the trouble of its group, or to fail and say so itself.
	jobPatience = 15 * time.Minute
	// jobAftermath is how long a group gets to settle after its job has ended.
	jobAftermath = time.Minute
	// spotPatience is how long a group is left to replace its preempted VMs.
	spotPatience = 5 * time.Minute
)

// gathering says how long news waits for more of its kind: until none has come for quiet, and at most for longest.
type gathering struct{ quiet, longest time.Duration }

var (
	gatherFew = gathering{quiet: 20 * time.Second, longest: 40 * time.Second}
	// The watcher takes up to two minutes to get round a large fleet.
	gatherMany = gathering{quiet: 40 * time.Second, longest: 150 * time.Second}
)

// decision is what to store and to say.
type decision struct {
	// alerts are the situation's, in their order, and then the new ones.
	alerts []db.Alert
	// troubles and endings point into alerts.
	troubles, endings []*db.Alert
}

// decide follows the readings, and picks the alerts whose trouble or end is to be announced now.
func decide(s situation) decision {
	fleetSays := readings{s.overview, s.overview.ByLink(), s.now}
	d := decision{alerts: track(s, fleetSays)}
	silenced, jobs := map[plan.Link]bool{}, map[plan.Link]*job.Job{}
	for _, silence := range s.silences {
		silenced[silence.Group] = true
	}
	for i, j := range s.jobs {
		for _, group := range j.Subjects() {
			if jobs[group] == nil || jobs[group].State.Ended() {
				jobs[group] = &s.jobs[i]
			}
		}
	}
	var troubles, endings []*db.Alert
	for i := range d.alerts {
		a := &d.alerts[i]
		switch {
		case !a.Open() && a.EndingOwed && silenced[a.Group]:
			a.EndingOwed = false
		case !a.Open() && a.EndingOwed:
			endings = append(endings, a)
		case a.Open() && a.ToldAt.IsZero():
			r := fleetSays.of(a.Group)
			if !r.troubled() || !a.WellAt.IsZero() {
				continue
			}
			a.Note = noteOn(jobs[a.Group])
			if !silenced[a.Group] && !waits(a, r.group, jobs[a.Group], s.now) {
				troubles = append(troubles, a)
			}
		}
	}
	if gathered(troubles, s.now, func(a *db.Alert) time.Time { return a.OpenedAt }) {
		d.troubles = troubles
	}
	// The end of a group's last incident must not arrive after the start of its next.
	overtaken := slices.ContainsFunc(endings, func(ending *db.Alert) bool {
		return slices.ContainsFunc(d.troubles, func(a *db.Alert) bool { return a.Group == ending.Group })
	})
	if overtaken || gathered(endings, s.now, func(a *db.Alert) time.Time { return a.ClosedAt }) {
		d.endings = endings
	}
	for _, a := range d.troubles {
		a.ToldAt, a.EndingOwed = s.now, true
		if !OfPlace(*a) {
			a.Note = strings.TrimSpace(countOf(fleetSays.groups[a.Group]) + " " + a.Note)
		}
	}
	for _, a := range d.endings {
		a.EndingOwed = false
	}
	return d
}

// waits reports whether trouble may yet pass without anybody's help. An outage never waits.
func waits(a *db.Alert, g *fleet.Group, j *job.Job, now time.Time) bool {
	lasted := now.Sub(a.OpenedAt)
	if OfPlace(*a) {
		return lasted < unreadablePatience
	}
	outage := mostlyDown(g)
	if j != nil && (j.Kind == job.Destroy || g.CreatedAt().After(j.CreatedAt.Add(-time.Second))) {
		outage = false // the group is not in service yet, or no longer
	}
	switch {
	case outage:
		return false
	case j != nil && j.State != job.Paused:
		return lasted < jobPatience
	default:
		return a.Kind == string(fleet.Preempted) && lasted < spotPatience
	}
}

// gathered reports whether news has waited long enough for more.
func gathered(alerts []*db.Alert, now time.Time, timeOf func(*db.Alert) time.Time) bool {
	if len(alerts) == 0 {
		return false
	}
	wait := gatherFew
	if len(alerts) >= DigestFrom {
		wait = gatherMany
	}
	byTime := func(a, b *db.Alert) int { return timeOf(a).Compare(timeOf(b)) }
	first, last := timeOf(slices.MinFunc(alerts, byTime)), timeOf(slices.MaxFunc(alerts, byTime))
	return now.Sub(last) >= wait.quiet || now.Sub(first) >= wait.longest
}

func noteOn(j *job.Job) string {
	switch {
	case j == nil:
		return ""
	case j.State.Ended():
		return fmt.Sprintf("The job %q, asked for by %s, has just ended: %s.", j.Title, j.Actor, strings.ReplaceAll(string(j.State), "-", " "))
	default:
		return fmt.Sprintf("The job %q, asked for by %s, is %s.", j.Title, j.Actor, j.State)
	}
}

func countOf(g *fleet.Group) string {
	serving, known := g.ServingCount()
	if !known {
		return ""
	}
	return fmt.Sprintf("%d of %s %s.", serving, plan.Count(int(g.Manager.GetTargetSize()), "VM"), g.ServingWord())
}
