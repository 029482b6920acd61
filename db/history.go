package db

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/plan"
)

const (
	// SampleGap is the longest time across which a sample is taken to hold. After a longer one Drover was not looking.
	SampleGap = 15 * time.Minute
	// Unknown stands for a count that Drover has not been able to make.
	Unknown = -1
	// echoTime is how long after one server another may report the same change.
	echoTime = 5 * time.Minute
)

// Sample is a group's size from Time on. It was still so at SeenAt.
type Sample struct {
	Group        plan.Link
	Time, SeenAt time.Time
	Size
}

// Size is a group's counts of VMs.
type Size struct {
	// Settled counts the VMs that the group was doing nothing to. Serving may be Unknown.
	Target, Settled, Serving int
}

// EventKind says what a line of a group's history is about. The words are part of the JSON API.
type EventKind string

// The kinds of event.
const (
	TroubleEvent    EventKind = "trouble"
	ServingEvent    EventKind = "serving"
	SizeEvent       EventKind = "size"
	RepairEvent     EventKind = "repair"
	PreemptionEvent EventKind = "preemption"
	ChangeEvent     EventKind = "change"
)

// EventKinds lists the kinds of event.
var EventKinds = []EventKind{TroubleEvent, ServingEvent, SizeEvent, RepairEvent, PreemptionEvent, ChangeEvent}

// GroupEvent is something that the watcher saw happen to a group.
type GroupEvent struct {
	Group   plan.Link
	Time    time.Time
	Kind    EventKind
	Level   job.Level
	Message string
	// Actor is who caused it, where that is known.
	Actor string
}

// Period is a stretch of time that includes From and To.
type Period struct{ From, To time.Time }

// Holds reports whether a time lies in the period.
func (p Period) Holds(t time.Time) bool { return !t.Before(p.From) && !t.After(p.To) }

func (p Period) arguments() []any { return []any{p.From.UnixMilli(), p.To.UnixMilli()} }

const selectSamples = `select link, time, seen_at, target, settled, serving from samples `

func scanSample(rows *sql.Rows) (s Sample, err error) {
	err = rows.Scan(link{&s.Group}, instant{&s.Time}, instant{&s.SeenAt}, &s.Target, &s.Settled, &s.Serving)
	return s, err
}

// EachSample visits the samples of some groups that may reach into a period, group by group and oldest first.
func (r Reads) EachSample(ctx context.Context, of Groups, p Period, visit func(Sample)) error {
	args := Period{p.From.Add(-SampleGap), p.To}.arguments()
	condition := of.byLink(&args)
	_, err := all(ctx, r, func(rows *sql.Rows) (none struct{}, err error) {
		sample, err := scanSample(rows)
		if err == nil {
			visit(sample)
		}
		return none, err
	}, selectSamples+`where seen_at >= $1 and time <= $2 and `+condition+` order by `+of.indexedIfNamed("link")+`, time`, args...)
	return err
}

// GroupEvents lists the newest events of some groups in a period, newest first. An empty kind stands for all.
func (r Reads) GroupEvents(ctx context.Context, of Groups, p Period, kind EventKind, limit int) ([]GroupEvent, error) {
	args := p.arguments()
	condition := of.byLink(&args)
	if kind != "" {
		condition += " and kind = " + argument(&args, kind)
	}
	return all(ctx, r, func(rows *sql.Rows) (e GroupEvent, err error) {
		err = rows.Scan(link{&e.Group}, instant{&e.Time}, &e.Kind, &e.Level, &e.Message, &e.Actor)
		return e, err
	}, fmt.Sprintf(`select link, time, kind, level, message, actor from sightings where time between $1 and $2 and %s
		order by time desc, message limit %d`, condition, limit), args...)
}

// CountGroupEvents counts the events of some groups in a period by kind.
func (r Reads) CountGroupEvents(ctx context.Context, of Groups, p Period) (map[EventKind]int, error) {
	args := p.arguments()
	condition := of.byLink(&args)
	return tally[EventKind](ctx, r, `select kind, count(*) from sightings where time between $1 and $2 and `+condition+` group by kind`, args...)
}

// GroupDeeds lists the newest lines of the audit log that are about some groups and lie in a period, newest first.
func (r Reads) GroupDeeds(ctx context.Context, of Groups, p Period, limit int) ([]access.Entry, error) {
	args := p.arguments()
	condition := of.byKey(&args)
	return all(ctx, r, scanAuditEntry,
		fmt.Sprintf(selectAudit+`where time between $1 and $2 and %s order by time desc, id desc limit %d`, condition, limit), args...)
}

// GroupJobs lists the jobs that were working on some groups during a period, oldest first and without their steps.
func (r Reads) GroupJobs(ctx context.Context, of Groups, p Period) ([]job.Job, error) {
	args := p.arguments()
	where := []string{"(ended_at = 0 or ended_at >= $1)", "created_at <= $2", "request = ''", of.byKey(&args)}
	where = append(where, "kind <> "+argument(&args, job.Sequence), "kind <> "+argument(&args, job.Campaign))
	return all(ctx, r, scanJob, selectJobs+"where "+strings.Join(where, " and ")+" order by created_at, id", args...)
}

// AddSample stores a group's size at s.Time. It extends the latest sample if that says the same, and drops one that is
// older than the latest, so that several servers write one series.
func (tx *Tx) AddSample(ctx context.Context, s Sample) error {
	group, at := s.Group.String(), s.Time.UnixMilli()
	last, err := one(ctx, tx.Reads, scanSample, selectSamples+`where link = $1 order by time desc limit 1`, group)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	switch {
	case s.Time.Before(last.Time):
		return nil
	case last.Size == s.Size && s.Time.Sub(last.SeenAt) <= SampleGap:
		return tx.exec(ctx, `update samples set seen_at = $3 where link = $1 and time = $2 and seen_at < $3`, group, last.Time.UnixMilli(), at)
	default:
		return tx.exec(ctx, `insert into samples (link, time, seen_at, target, settled, serving) values ($1, $2, $2, $3, $4, $5)
			on conflict (link, time) do update set target = $3, settled = $4, serving = $5`, group, at, s.Target, s.Settled, s.Serving)
	}
}

// AddGroupEvent stores an event, unless it only repeats what another server has just stored. Repairs and preemptions
// carry Google's own time, which tells them apart.
func (tx *Tx) AddGroupEvent(ctx context.Context, e GroupEvent) error {
	group, at := e.Group.String(), e.Time.UnixMilli()
	if e.Kind != RepairEvent && e.Kind != PreemptionEvent {
		echoed, err := all(ctx, tx.Reads, scanText, `select message from sightings where link = $1 and message = $3 and time =
			(select max(time) from sightings where link = $1 and kind = $2 and time > $4)`, group, e.Kind, e.Message, at-echoTime.Milliseconds())
		if err != nil || len(echoed) > 0 {
			return err
		}
	}
	return tx.exec(ctx, `insert into sightings (link, time, kind, level, message) values ($1, $2, $3, $4, $5) on conflict do nothing`,
		group, at, e.Kind, e.Level, e.Message)
}

// SignGroupEvent gives a stored event its actor.
func (tx *Tx) SignGroupEvent(ctx context.Context, e GroupEvent) error {
	return tx.exec(ctx, `update sightings set actor = $4 where link = $1 and time = $2 and message = $3`,
		e.Group.String(), e.Time.UnixMilli(), e.Message, oneLine(e.Actor))
}

// PruneHistory deletes the samples, events, alerts and silences that ended before a time.
func (tx *Tx) PruneHistory(ctx context.Context, before time.Time) error {
	for _, statement := range []string{
		`delete from samples where seen_at < $1`,
		`delete from sightings where time < $1`,
		`delete from alerts where seen_at < $1 and closed_at < $1`,
		`delete from silences where ends_at < $1`,
	} {
		if err := tx.exec(ctx, statement, before.UnixMilli()); err != nil {
			return err
		}
	}
	return nil
}
