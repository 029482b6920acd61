// Package history answers what happened to a group, or to the fleet, over a period. It joins what the watcher saw, the
// alerts, and what people did through Drover. It knows nothing of who may ask.
package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"drover/db"
	"drover/internal/access"
	"drover/internal/alert"
	"drover/internal/job"
	"drover/internal/plan"
)

// Query chooses a history.
type Query struct {
	db.Groups
	db.Period
	// Kind, if set, keeps the entries of one kind. Limit is how many of the newest are wanted.
	Kind  db.EventKind
	Limit int
}

// Report is what happened.
type Report struct {
	db.Period
	// Entries are newest first. More is set if the limit left older ones out.
	Entries []Entry
	More    bool
	// Sizes are oldest first, and have gaps where Drover was not watching.
	Sizes []Span
	// Jobs are oldest first and have no steps. Alerts are newest first.
	Jobs                 []job.Job
	Alerts               []db.Alert
	Repairs, Preemptions int
}

// Entry is one thing that happened to a group.
type Entry struct {
	db.GroupEvent
	// JobID is the job that the entry is about, or during which Drover saw it.
	JobID string
}

// Read answers a query.
func Read(ctx context.Context, store *db.Store, q Query) (Report, error) {
	r := Report{Period: q.Period}
	events, err := store.GroupEvents(ctx, q.Groups, q.Period, q.Kind, q.Limit+1)
	if err != nil {
		return r, err
	}
	deeds, err := store.GroupDeeds(ctx, q.Groups, q.Period, q.Limit+1)
	if err != nil {
		return r, err
	}
	counts, err := store.CountGroupEvents(ctx, q.Groups, q.Period)
	if err != nil {
		return r, err
	}
	r.Repairs, r.Preemptions = counts[db.RepairEvent], counts[db.PreemptionEvent]
	r.Jobs, err = store.GroupJobs(ctx, q.Groups, q.Period)
	if err != nil {
		return r, err
	}
	r.Alerts, err = store.Alerts(ctx, q.Groups, q.From)
	if err != nil {
		return r, err
	}
	r.Alerts = slices.DeleteFunc(r.Alerts, func(a db.Alert) bool {
		return alert.OfPlace(a) || a.OpenedAt.After(q.To) || !a.WellAt.IsZero() && a.WellAt.Before(q.From)
	})
	sum := sizeSum{period: q.Period}
	if err := store.EachSample(ctx, q.Groups, q.Period, sum.add); err != nil {
		return r, err
	}
	r.Sizes = sum.spans()

	// Only a job's steps name a group that has replaced another. They are read for the jobs that can explain an event.
	working := slices.DeleteFunc(slices.Clone(r.Jobs), func(j job.Job) bool {
		return !slices.ContainsFunc(events, func(event db.GroupEvent) bool { return seenDuring(event, &j) })
	})
	if err := store.LoadSteps(ctx, working); err != nil {
		return r, err
	}
	entries := slices.Concat(deedEntries(deeds), alertEntries(r.Alerts), seenEntries(events, working))
	entries = slices.DeleteFunc(entries, func(e Entry) bool { return !q.Holds(e.Time) || q.Kind != "" && e.Kind != q.Kind })
	slices.SortStableFunc(entries, func(a, b Entry) int { return b.Time.Compare(a.Time) })
	r.Entries, r.More = entries[:min(len(entries), q.Limit)], len(entries) > q.Limit
	return r, nil
}

// seenLate is how long after a job's end the watcher may first see what the job did.
const seenLate = 10 * time.Second

// seenDuring reports whether an event without an author falls in a job's time.
func seenDuring(event db.GroupEvent, j *job.Job) bool {
	return event.Actor == "" && !event.Time.Before(j.CreatedAt) && (j.EndedAt.IsZero() || event.Time.Before(j.EndedAt.Add(seenLate)))
}

// seenEntries ties each change that the watcher saw to the job that was then working on its group.
func seenEntries(events []db.GroupEvent, jobs []job.Job) []Entry {
	byGroup := map[plan.Link][]job.Job{}
	for _, j := range jobs {
		for _, group := range j.Subjects() {
			byGroup[group] = append(byGroup[group], j)
		}
	}
	entries := make([]Entry, len(events))
	for i, event := range events {
		entries[i].GroupEvent = event
		for _, j := range byGroup[event.Group] {
			if seenDuring(event, &j) {
				entries[i].JobID = j.ID
			}
		}
	}
	return entries
}

func alertEntries(alerts []db.Alert) (entries []Entry) {
	for _, a := range alerts {
		say := func(at time.Time, level job.Level, message string) {
			entries = append(entries, Entry{GroupEvent: db.GroupEvent{Group: a.Group, Time: at, Kind: db.TroubleEvent, Level: level, Message: message}})
		}
		if !a.WellAt.IsZero() && !a.Deleted {
			say(a.WellAt, job.Info, "The trouble is over, after "+alert.Lasted(a)+".")
		}
		if a.Webhooks > 0 {
			say(a.ToldAt, job.Info, "The alert went to "+plan.Count(a.Webhooks, "webhook")+".")
		}
		say(a.OpenedAt, job.Error, "In trouble: "+a.Title+". "+a.Cause)
	}
	return entries
}

func deedEntries(deeds []access.Entry) (entries []Entry) {
	for _, deed := range deeds {
		if deed.Deed == access.Sequencing { // its children have lines of their own
			continue
		}
		event := db.GroupEvent{Group: deed.Key.Link(), Time: deed.Time, Kind: db.ChangeEvent, Level: levelOf(deed.Outcome),
			Message: describe(deed), Actor: deed.Actor}
		entries = append(entries, Entry{GroupEvent: event, JobID: deed.JobID})
	}
	return entries
}

func levelOf(outcome string) job.Level {
	switch job.State(outcome) {
	case job.Failed, job.RolledBack:
		return job.Error
	case job.Paused, job.Cancelled, job.Stopped:
		return job.Warning
	default:
		return job.Info
	}
}

// describe puts a line of the audit log into a sentence.
func describe(deed access.Entry) string {
	detail := strings.TrimSuffix(deed.Detail, ".") + "."
	switch deed.Deed {
	case access.Saving:
		return fmt.Sprintf("Revision %d of the plan was saved.", deed.Revision)
	case access.Adopting:
		return "The group was adopted."
	case access.Releasing:
		return "The plan was deleted, and Drover let go of what it owned."
	case access.Commanding:
		return "Told to " + detail
	case access.Approving:
		return "Approval " + deed.Outcome + ": " + detail
	case access.Silencing:
		return cmp.Or(deed.Detail, "The silence was ended.")
	default:
		return plan.Capitalize(strings.ReplaceAll(deed.Outcome, "-", " ")) + ": " + detail
	}
}
