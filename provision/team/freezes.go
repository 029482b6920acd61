package team

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"drover/db"
	"drover/internal/access"
	"drover/internal/collect"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/request"
)

const maxFreezeReason = 200

// Freezes lists the freezes that have not ended and that hold in any of the actor's projects, by their start.
func (t *Team) Freezes(ctx context.Context, actor access.Actor) ([]job.Freeze, error) {
	freezes, err := t.store.Freezes(ctx)
	return slices.DeleteFunc(freezes, func(f job.Freeze) bool {
		return !actor.Is(access.Viewer, f.Project) && (f.Project != access.Everywhere || !actor.IsAnywhere(access.Viewer))
	}), err
}

// FreezeRequest asks for a freeze. Its times are RFC 3339, or a date with or without a time of day in TimeZone, which is
// UTC unless stated. Without From it starts now, and an Until with no time includes its whole day.
type FreezeRequest struct{ Project, From, Until, TimeZone, Reason string }

// span reads the request's two times.
func (r FreezeRequest) span() (from, until time.Time, err error) {
	zone, err := plan.TimeZone(cmp.Or(strings.TrimSpace(r.TimeZone), "UTC"))
	if err != nil {
		return from, until, invalid("timeZone", "%v.", err)
	}
	read := func(field, typed string, daysOn int) (time.Time, error) {
		typed = strings.TrimSpace(typed)
		if day, err := time.ParseInLocation(time.DateOnly, typed, zone); err == nil {
			return day.AddDate(0, 0, daysOn), nil
		}
		for _, layout := range []string{time.RFC3339, "2006-01-02 15:04", "2006-01-02T15:04", time.DateTime} {
			if t, err := time.ParseInLocation(layout, typed, zone); err == nil || typed == "" {
				return t, nil
			}
		}
		return time.Time{}, invalid(field, "%s is not a date such as 2027-11-25, or one with a time such as 2027-11-25 18:00.", plan.Quote(typed))
	}
	from, fromErr := read("from", r.From, 0)
	until, untilErr := read("until", r.Until, 1)
	return from, until, cmp.Or(fromErr, untilErr)
}

// Freeze keeps changes in a project from beginning between two times.
func (t *Team) Freeze(ctx context.Context, actor access.Actor, asked FreezeRequest) (f job.Freeze, err error) {
	if err := t.mayAdminister(actor, asked.Project); err != nil {
		return f, err
	}
	f = job.Freeze{Project: asked.Project, Reason: strings.Join(strings.Fields(asked.Reason), " "), Actor: actor.Name}
	if f.From, f.Until, err = asked.span(); err != nil {
		return f, err
	}
	if now := time.Now().Truncate(time.Second); f.From.Before(now) {
		f.From = now
	}
	switch {
	case !f.Until.After(f.From):
		return f, invalid("until", "Say when the freeze ends. That must be after its start, and in the future.")
	case f.Reason == "" || utf8.RuneCountInString(f.Reason) > maxFreezeReason:
		return f, invalid("reason", "Say why, in at most %d characters. Every job that waits shows it.", maxFreezeReason)
	}
	err = t.store.Write(ctx, func(tx *db.Tx) error {
		return errors.Join(tx.AddFreeze(ctx, &f), tx.Audit(ctx, entry(actor, access.Freezing, access.Done, f.Project, describeFreeze(f))))
	})
	return f, err
}

// LiftFreeze removes a freeze. The jobs that wait for it go on within seconds.
func (t *Team) LiftFreeze(ctx context.Context, actor access.Actor, id string) error {
	return t.store.Write(ctx, func(tx *db.Tx) error {
		freezes, err := tx.Freezes(ctx)
		if err != nil {
			return err
		}
		f, found := collect.Find(freezes, func(f job.Freeze) bool { return f.ID == id })
		if !found {
			return request.Found(db.ErrNotFound, "freeze")
		}
		if err := actor.Need(access.Admin, f.Project); err != nil {
			return err
		}
		return errors.Join(tx.DeleteFreeze(ctx, id), tx.Audit(ctx, entry(actor, access.Freezing, access.Removed, f.Project, describeFreeze(f))))
	})
}

func describeFreeze(f job.Freeze) string {
	return fmt.Sprintf("From %s until %s: %s", f.From.UTC().Format(time.RFC3339), f.Until.UTC().Format(time.RFC3339), f.Reason)
}
