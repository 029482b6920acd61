package fleet

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"drover/db"
	"drover/internal/job"
)

const (
	// HistoryLife is how far back the history goes.
	HistoryLife = 30 * 24 * time.Hour
	// sampleEvery is how often an unchanged size is confirmed. It must be well under db.SampleGap.
	sampleEvery = 8 * time.Minute
	// doubtGrace is how long a count of serving VMs may be in doubt before that is recorded.
	doubtGrace = 2 * time.Minute
	// historyBatch is how many records one transaction stores, so that a large fleet does not keep jobs from the database.
	historyBatch = 200
	// historyBacklog is how many records wait for a database that cannot be written. Older ones are dropped.
	historyBacklog = 100_000
	historyRetry   = 5 * time.Second
)

// history writes down what changes between readings. It does so behind the watcher, which never waits for the database.
type history struct {
	store *db.Store
	wake  signal

	mu      sync.Mutex
	pending []record
	// unsigned has, by project, the events whose author is yet to be asked for.
	unsigned map[string][]unsigned
}

// record stores one sample or event.
type record func(context.Context, *db.Tx) error

// recorded is what the history has of one group.
type recorded struct {
	// last is the newest sample, and known the newest size with a count of serving VMs, if there has been one.
	last  db.Sample
	known *db.Size
	// doubtedAt is since when there has been no such count.
	doubtedAt time.Time
}

// take notes a reading's size, and reports whether it is worth a sample. Only a later read confirms an unchanged size.
func (r *recorded) take(s db.Sample, readAt time.Time) bool {
	if s.Serving != db.Unknown {
		r.known, r.doubtedAt = new(s.Size), time.Time{}
	} else if r.doubtedAt.IsZero() {
		r.doubtedAt = s.Time
	}
	if s.Serving == db.Unknown && s.Time.Sub(r.doubtedAt) < doubtGrace && s.Target == r.last.Target {
		return false
	}
	if s.Size == r.last.Size && readAt.Sub(r.last.Time) < sampleEvery {
		return false
	}
	r.last = s
	return true
}

// record queues the samples and events that follow from a group's new reading.
func (h *history) record(e *entry, before *Group, at time.Time) {
	if h.store == nil || before == nil && e.latest == nil {
		return
	}
	known, sample := e.recorded.known, db.Sample{Group: e.link, Time: at, Size: sizeOf(e.latest)}
	if e.recorded.take(sample, e.knownAt) {
		h.queue(func(ctx context.Context, tx *db.Tx) error { return tx.AddSample(ctx, sample) })
	}
	for _, event := range eventsBetween(before, e.latest, known) {
		event.Group = e.link
		since := event.Time
		if event.Time.IsZero() {
			event.Time, since = at, before.ReadAt
		}
		h.queue(func(ctx context.Context, tx *db.Tx) error { return tx.AddGroupEvent(ctx, event) })
		if hasAuthor(event, e.latest) && at.Sub(event.Time) < incidentLife { // Google may forget an operation after an hour
			h.mu.Lock()
			h.unsigned[e.link.Project] = append(h.unsigned[e.link.Project], unsigned{event, since})
			h.mu.Unlock()
		}
	}
}

func (h *history) queue(r record) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.pending = append(h.pending, r)
	h.wake.send()
}

// sizeOf counts a reading's VMs. A group that is gone has none.
func sizeOf(g *Group) db.Size {
	if g == nil {
		return db.Size{}
	}
	serving, known := g.ServingCount()
	if !known {
		serving = db.Unknown
	}
	return db.Size{Target: int(g.Manager.GetTargetSize()), Settled: int(g.Manager.GetCurrentActions().GetNone()), Serving: serving}
}

// eventsBetween says what happened between two readings, one of which may be nil. When trouble begins and ends is for
// the alerts to say. known is the last size with a count of serving VMs, or nil.
func eventsBetween(before, g *Group, known *db.Size) []db.GroupEvent {
	var events []db.GroupEvent
	say := func(kind db.EventKind, level job.Level, message string) {
		events = append(events, db.GroupEvent{Kind: kind, Level: level, Message: message})
	}
	if g == nil {
		say(db.ChangeEvent, job.Warning, "The group was deleted.")
		return events
	}
	if sameGroup(before, g.Manager) == nil {
		if created := g.CreatedAt(); g.ReadAt.Sub(created) < HistoryLife {
			events = append(events, db.GroupEvent{Time: created, Kind: db.ChangeEvent, Level: job.Info, Message: Created})
		}
		return append(events, newIncidents(&Group{}, g)...)
	}
	if was := before.Manager.GetTargetSize(); was != g.Manager.GetTargetSize() {
		say(db.SizeEvent, job.Info, describeResize(int(was), g))
	}
	if level, message := describeServing(known, g); message != "" {
		say(db.ServingEvent, level, message)
	}
	if old, current := before.Versions(), g.Versions(); !slices.Equal(old, current) {
		say(db.ChangeEvent, job.Info, describeVersionChange(old, current))
	}
	for _, problem := range g.Trouble {
		same := func(p Problem) bool { return p.Kind == problem.Kind && (p.Kind != Refused || p.Code == problem.Code) }
		if before.State == Troubled && !slices.ContainsFunc(before.Trouble, same) {
			say(db.TroubleEvent, job.Error, strings.TrimPrefix(problem.Code+": ", ": ")+problem.Cause)
		}
	}
	return append(events, newIncidents(before, g)...)
}

// Created is the event that dates a group.
const Created = "The group was created."

// Event returns the incident as a line of its group's history.
func (i Incident) Event() db.GroupEvent {
	if i.Preempted {
		return db.GroupEvent{Time: i.Time, Kind: db.PreemptionEvent, Level: job.Warning, Message: "Google preempted " + i.VM.Name + "."}
	}
	return db.GroupEvent{Time: i.Time, Kind: db.RepairEvent, Level: job.Warning, Message: "The group recreated " + i.VM.Name + " to repair it."}
}

func newIncidents(before, g *Group) (events []db.GroupEvent) {
	if slices.Equal(before.Incidents, g.Incidents) {
		return nil
	}
	known := make(map[db.GroupEvent]bool, len(before.Incidents))
	key := func(i Incident) db.GroupEvent {
		i.Time = i.Time.UTC()
		return i.Event()
	}
	for _, incident := range before.Incidents {
		known[key(incident)] = true
	}
	for _, incident := range g.Incidents {
		if !known[key(incident)] {
			events = append(events, incident.Event())
		}
	}
	return events
}

func describeResize(from int, g *Group) string {
	text := fmt.Sprintf("The target size went from %d to %d", from, g.Manager.GetTargetSize())
	if !g.AutoscalerLink().IsZero() {
		return text + ", under its autoscaler."
	}
	return text + "."
}

// describeServing tells of VMs that stop serving although the group wants them, and of the group being whole again.
// The steps in between are in the samples.
func describeServing(was *db.Size, g *Group) (job.Level, string) {
	is := sizeOf(g)
	if was == nil || is.Serving == db.Unknown {
		return "", ""
	}
	word := g.ServingWord()
	switch {
	case is.Serving < was.Serving && is.Serving < is.Target:
		return job.Warning, fmt.Sprintf("VMs %s fell from %d to %d, of %d.", word, was.Serving, is.Serving, is.Target)
	case is.Serving > was.Serving && is.Serving >= is.Target && was.Serving < is.Target:
		return job.Info, fmt.Sprintf("VMs %s rose from %d to %d, of %d.", word, was.Serving, is.Serving, is.Target)
	default:
		return "", ""
	}
}

func describeVersionChange(was, is []job.Version) string {
	newest := is[len(is)-1].Template.Name
	switch {
	case len(is) > 1:
		return fmt.Sprintf("The group was told to run %s beside %s.", newest, is[0].Template.Name)
	case len(was) == 1 && was[0].Template == is[0].Template:
		return fmt.Sprintf("The group was told to roll its VMs again on %s.", newest)
	default:
		return fmt.Sprintf("The template became %s.", newest)
	}
}

// run stores what is recorded, and drops what is old, until ctx ends.
func (h *history) run(ctx context.Context, log *slog.Logger) {
	var prunedAt time.Time
	var retry <-chan time.Time
	wake := h.wake
	for {
		select {
		case <-ctx.Done():
			return
		case <-wake:
		case <-retry:
		}
		err := h.flush(ctx)
		if err == nil && time.Since(prunedAt) > time.Hour {
			prunedAt = time.Now()
			err = h.store.Write(ctx, func(tx *db.Tx) error { return tx.PruneHistory(ctx, prunedAt.Add(-HistoryLife)) })
		}
		if err != nil && retry == nil && ctx.Err() == nil {
			log.Warn("cannot store the groups' history; trying again", "error", err)
		}
		wake, retry = h.wake, nil
		if err != nil {
			wake, retry = nil, time.After(historyRetry)
		}
	}
}

// flush stores the pending records in order, and keeps those that it could not.
func (h *history) flush(ctx context.Context) error {
	h.mu.Lock()
	records := h.pending
	h.pending = nil
	h.mu.Unlock()
	for len(records) > 0 {
		batch := firstFew(records, historyBatch)
		err := h.store.Write(ctx, func(tx *db.Tx) error {
			for _, store := range batch {
				if err := store(ctx, tx); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			h.mu.Lock()
			defer h.mu.Unlock()
			records = append(records, h.pending...)
			h.pending = records[max(0, len(records)-historyBacklog):]
			return err
		}
		records = records[len(batch):]
	}
	return nil
}
