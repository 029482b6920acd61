package db

import (
	"context"
	"database/sql"
	"time"

	"drover/internal/plan"
)

// Alert is one incident of a group, from its first trouble until it has stayed well or is gone.
type Alert struct {
	ID    string
	Group plan.Link
	// Kind, Title, Cause and Next describe the trouble. They follow the group until the alert is told, and then stay.
	Kind, Title, Cause, Next string
	// Note says what else the reader should know, such as the job that is working on the group.
	Note string

	OpenedAt time.Time
	// SeenAt is about when the group was last read in trouble. WellAt is when it was first read well after that, or zero.
	SeenAt, WellAt time.Time
	// Hold is how long the group must stay well for the alert to close.
	Hold     time.Duration
	ClosedAt time.Time
	// Deleted is set if the alert closed because the group is gone.
	Deleted bool

	// ToldAt is when the trouble was announced, and Webhooks is how many took it.
	ToldAt   time.Time
	Webhooks int
	// EndingOwed is set from the announcement of the trouble until its end has been announced or silenced.
	EndingOwed bool
}

// Open reports whether the incident goes on.
func (a Alert) Open() bool { return a.ClosedAt.IsZero() }

// AlertState is where an incident stands. The words are part of the JSON API.
type AlertState string

// The states of an alert. A group that is recovering is well, but has not yet stayed so for its hold.
const (
	InTrouble    AlertState = "trouble"
	Recovering   AlertState = "recovering"
	Recovered    AlertState = "recovered"
	GroupDeleted AlertState = "deleted"
)

// State says where the incident stands.
func (a Alert) State() AlertState {
	switch {
	case a.Deleted:
		return GroupDeleted
	case !a.Open():
		return Recovered
	case a.WellAt.IsZero():
		return InTrouble
	default:
		return Recovering
	}
}

const selectAlerts = `select id, link, kind, title, cause, next_action, note, opened_at, seen_at, well_at, hold, closed_at, deleted,
	told_at, webhooks, ending_owed from alerts `

func scanAlert(rows *sql.Rows) (a Alert, err error) {
	var hold int64
	err = rows.Scan(&a.ID, link{&a.Group}, &a.Kind, &a.Title, &a.Cause, &a.Next, &a.Note, instant{&a.OpenedAt}, instant{&a.SeenAt},
		instant{&a.WellAt}, &hold, instant{&a.ClosedAt}, &a.Deleted, instant{&a.ToldAt}, &a.Webhooks, &a.EndingOwed)
	a.Hold = time.Duration(hold) * time.Millisecond
	return a, err
}

// Alerts lists the alerts of some groups that are open or have closed since a time, newest first.
func (r Reads) Alerts(ctx context.Context, of Groups, since time.Time) ([]Alert, error) {
	args := []any{since.UnixMilli()}
	condition := of.byLink(&args)
	return all(ctx, r, scanAlert, selectAlerts+`where (closed_at = 0 or closed_at >= $1) and `+condition+` order by opened_at desc, id desc`, args...)
}

// SaveAlert stores an alert, and gives a new one its ID.
func (tx *Tx) SaveAlert(ctx context.Context, a *Alert) error {
	if a.ID == "" {
		a.ID = newID()
	}
	return tx.exec(ctx, `
		insert into alerts (id, link, kind, title, cause, next_action, note, opened_at, seen_at, well_at, hold, closed_at, deleted,
			told_at, webhooks, ending_owed)
		values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)
		on conflict (id) do update set kind = $3, title = $4, cause = $5, next_action = $6, note = $7, seen_at = $9, well_at = $10,
			hold = $11, closed_at = $12, deleted = $13, told_at = $14, webhooks = $15, ending_owed = $16`,
		a.ID, a.Group.String(), a.Kind, a.Title, a.Cause, a.Next, a.Note, millis(a.OpenedAt), millis(a.SeenAt), millis(a.WellAt),
		a.Hold.Milliseconds(), millis(a.ClosedAt), a.Deleted, millis(a.ToldAt), a.Webhooks, a.EndingOwed)
}

// Silence keeps a group's alerts from the webhooks until a time.
type Silence struct {
	Group         plan.Link
	Until         time.Time
	Actor, Reason string
}

// Silences lists the silences of some groups that are in force, the first to end first.
func (r Reads) Silences(ctx context.Context, of Groups) ([]Silence, error) {
	args := []any{now()}
	condition := of.byLink(&args)
	return all(ctx, r, func(rows *sql.Rows) (s Silence, err error) {
		err = rows.Scan(link{&s.Group}, instant{&s.Until}, &s.Actor, &s.Reason)
		return s, err
	}, `select link, ends_at, actor, reason from silences where ends_at > $1 and `+condition+` order by ends_at, link`, args...)
}

// SetSilence replaces a group's silence.
func (tx *Tx) SetSilence(ctx context.Context, s Silence) error {
	return tx.exec(ctx, `insert into silences (link, ends_at, actor, reason) values ($1, $2, $3, $4)
		on conflict (link) do update set ends_at = $2, actor = $3, reason = $4`, s.Group.String(), s.Until.UnixMilli(), s.Actor, oneLine(s.Reason))
}

// EndSilence ends a group's silence. It returns ErrNotFound if none is in force.
func (tx *Tx) EndSilence(ctx context.Context, group plan.Link) error {
	return tx.change(ctx, `delete from silences where link = $1 and ends_at > $2`, group.String(), now())
}
