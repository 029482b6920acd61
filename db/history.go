package db

import (
	"context"
	"database/sql"
	"time"

	"drover/internal/job"
	"drover/internal/plan"
)

// Sample is a group's size at a moment. It holds until the next.
type Sample struct {
	Group plan.Link
	Time  time.Time
	// Settled counts the VMs that the group was doing nothing to.
	Target, Settled int
}

// GroupEvent is a change that the watcher saw in a group.
type GroupEvent struct {
	Group   plan.Link
	Time    time.Time
	Level   job.Level
	Message string
}

// Samples lists a group's samples from a time on, oldest first.
func (r reads) Samples(ctx context.Context, group plan.Link, from time.Time) ([]Sample, error) {
	return all(ctx, r, func(rows *sql.Rows) (Sample, error) {
		s := Sample{Group: group}
		err := rows.Scan(instant{&s.Time}, &s.Target, &s.Settled)
		return s, err
	}, `select time, target, settled from samples where link = $1 and time >= $2 order by time`, group.String(), from.UnixMilli())
}

// GroupEvents lists a group's newest events, newest first.
func (r reads) GroupEvents(ctx context.Context, group plan.Link, limit int) ([]GroupEvent, error) {
	return all(ctx, r, func(rows *sql.Rows) (GroupEvent, error) {
		s := GroupEvent{Group: group}
		err := rows.Scan(instant{&s.Time}, &s.Level, &s.Message)
		return s, err
	}, `select time, level, message from sightings where link = $1 order by time desc, message limit $2`, group.String(), limit)
}

// AddHistory stores samples and events.
func (tx *Tx) AddHistory(ctx context.Context, samples []Sample, events []GroupEvent) error {
	for _, s := range samples {
		if err := tx.exec(ctx, `
			insert into samples (link, time, target, settled) values ($1, $2, $3, $4)
			on conflict (link, time) do update set target = $3, settled = $4`,
			s.Group.String(), s.Time.UnixMilli(), s.Target, s.Settled); err != nil {
			return err
		}
	}
	for _, s := range events {
		if err := tx.exec(ctx, `insert into sightings (link, time, level, message) values ($1, $2, $3, $4) on conflict do nothing`,
			s.Group.String(), s.Time.UnixMilli(), s.Level, s.Message); err != nil {
			return err
		}
	}
	return nil
}

// PruneHistory deletes the samples and the events from before the given times.
func (tx *Tx) PruneHistory(ctx context.Context, samples, events time.Time) error {
	if err := tx.exec(ctx, `delete from samples where time < $1`, samples.UnixMilli()); err != nil {
		return err
	}
	return tx.exec(ctx, `delete from sightings where time < $1`, events.UnixMilli())
}
