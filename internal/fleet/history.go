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
	"drover/internal/plan"
)

const (
	// SampleEvery is the longest that a watched group goes without a sample. A longer gap means that Drover was not looking.
	SampleEvery = 30 * time.Minute
	// SampleLife is how far back the samples go.
	SampleLife = 24 * time.Hour
	// eventLife matches Google's own list of errors.
	eventLife = 8 * 24 * time.Hour
)

// History is what Drover has seen of a group.
type History struct {
	// Samples are oldest first, and Events newest first.
	Samples []db.Sample
	Events  []db.GroupEvent
}

// History returns the last day's sizes of a group, and its newest events.
func (f *Fleet) History(ctx context.Context, group plan.Link, events int) (h History, err error) {
	store := f.history.store
	if store == nil {
		return h, nil
	}
	if h.Samples, err = store.Samples(ctx, group, time.Now().Add(-SampleLife-SampleEvery)); err != nil {
		return h, err
	}
	h.Events, err = store.GroupEvents(ctx, group, events)
	return h, err
}

// history writes down what changes between readings. It does so behind the watcher, which never waits for the database.
type history struct {
	store *db.Store
	wake  signal

	mu      sync.Mutex
	samples []db.Sample
	events  []db.GroupEvent
}

// record queues the samples and events that follow from a group's new reading.
func (h *history) record(e *entry, before *Group, at time.Time) {
	if h.store == nil || before == nil && e.latest == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	waiting := len(h.samples) + len(h.events)
	if g := e.latest; g != nil && (before == nil || sampleOf(g, at) != sampleOf(before, at) || at.Sub(e.sampledAt) >= SampleEvery) {
		h.samples, e.sampledAt = append(h.samples, sampleOf(g, at)), at
	}
	for _, event := range eventsBetween(before, e.latest) {
		event.Group, event.Time = e.link, at
		h.events = append(h.events, event)
	}
	if len(h.samples)+len(h.events) > waiting {
		h.wake.send()
	}
}

func sampleOf(g *Group, at time.Time) db.Sample {
	return db.Sample{Group: g.Link, Time: at, Target: int(g.Manager.GetTargetSize()), Settled: int(g.Manager.GetCurrentActions().GetNone())}
}

// eventsBetween says what happened between two readings, one of which may be nil.
func eventsBetween(before, g *Group) []db.GroupEvent {
	var events []db.GroupEvent
	say := func(level job.Level, format string, args ...any) {
		events = append(events, db.GroupEvent{Level: level, Message: fmt.Sprintf(format, args...)})
	}
	switch {
	case g == nil:
		say(job.Warning, "The group was deleted.")
		return events
	case sameGroup(before, g.Manager) == nil:
		before = &Group{Manager: g.Manager}
	}
	if was, is := before.Manager.GetTargetSize(), g.Manager.GetTargetSize(); was != is {
		say(job.Info, "The target size went from %d to %d.", was, is)
	}
	if was, is := before.Versions(), g.Versions(); !slices.Equal(was, is) {
		say(job.Info, "%s", describeVersionChange(was, is))
	}
	for _, problem := range g.Trouble {
		if !slices.ContainsFunc(before.Trouble, func(p Problem) bool { return p.Kind == problem.Kind && (p.Kind != Refused || p.Code == problem.Code) }) {
			say(job.Error, "%s", strings.TrimPrefix(problem.Code+": ", ": ")+problem.Cause)
		}
	}
	switch {
	case before.State == Troubled && g.State != Troubled:
		say(job.Info, "The trouble is over.")
	case !before.Stable() && g.Stable() && g.State != Troubled:
		say(job.Info, "The group became stable at a size of %d.", g.Manager.GetTargetSize())
	}
	return events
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
	for {
		select {
		case <-ctx.Done():
			return
		case <-h.wake:
		}
		h.mu.Lock()
		samples, events := h.samples, h.events
		h.samples, h.events = nil, nil
		h.mu.Unlock()
		err := h.store.Write(ctx, func(tx *db.Tx) error {
			if now := time.Now(); now.Sub(prunedAt) > time.Hour {
				prunedAt = now
				if err := tx.PruneHistory(ctx, now.Add(-SampleLife-SampleEvery), now.Add(-eventLife)); err != nil {
					return err
				}
			}
			return tx.AddHistory(ctx, samples, events)
		})
		if err != nil && ctx.Err() == nil {
			log.Warn("cannot store the groups' history", "error", err)
		}
	}
}
