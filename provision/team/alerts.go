package team

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"drover/db"
	"drover/internal/access"
	"drover/internal/history"
	"drover/internal/plan"
	"drover/provision/request"
)

const (
	longestSilence = 30 * 24 * time.Hour
	longestReason  = 300
	// alertsShown is how long an alert is listed after it has closed. The history has older ones.
	alertsShown = 7 * 24 * time.Hour
)

// visible narrows a choice of groups to the server's projects that the actor may view. No projects stands for all.
func (t *Team) visible(actor access.Actor, groups db.Groups) (db.Groups, error) {
	for _, project := range groups.Projects {
		if err := actor.Need(access.Viewer, project); err != nil {
			return groups, err
		}
		if !slices.Contains(t.projects, project) {
			return groups, request.Found(db.ErrNotFound, "project on this server")
		}
	}
	if len(groups.Projects) == 0 {
		groups.Projects = actor.Among(access.Viewer, t.projects)
	}
	return groups, nil
}

// History says what happened to those of the chosen groups that the actor may view. It holds no secrets.
func (t *Team) History(ctx context.Context, actor access.Actor, query history.Query) (report history.Report, err error) {
	query.Groups, err = t.visible(actor, query.Groups)
	if err != nil {
		return report, err
	}
	return history.Read(ctx, t.store, query)
}

// Alerts lists the open alerts and those of the last week, newest first, of the groups that the actor may view.
func (t *Team) Alerts(ctx context.Context, actor access.Actor) ([]db.Alert, error) {
	return t.store.Alerts(ctx, db.Groups{Projects: actor.Among(access.Viewer, t.projects)}, time.Now().Add(-alertsShown))
}

// Silences lists the silences in force, of those of the chosen groups that the actor may view.
func (t *Team) Silences(ctx context.Context, actor access.Actor, groups db.Groups) ([]db.Silence, error) {
	groups, err := t.visible(actor, groups)
	if err != nil {
		return nil, err
	}
	return t.store.Silences(ctx, groups)
}

// Silence keeps a group's alerts from the webhooks for a length of time, such as "2h", in place of any earlier silence.
func (t *Team) Silence(ctx context.Context, actor access.Actor, group plan.Link, length, reason string) (db.Silence, error) {
	if err := actor.Need(access.Operator, group.Project); err != nil {
		return db.Silence{}, err
	}
	if plan.LinkOf(group.String()) != group {
		return db.Silence{}, request.Found(db.ErrNotFound, "group")
	}
	duration, err := history.ParseLength(length)
	if err != nil || duration > longestSilence {
		return db.Silence{}, invalid("for", "Say how long the silence lasts, such as 30m, 8h or 2d. The most is 30d.")
	}
	reason = strings.TrimSpace(reason)
	if utf8.RuneCountInString(reason) > longestReason {
		return db.Silence{}, invalid("reason", "The reason may have at most %d characters.", longestReason)
	}
	silence := db.Silence{Group: group, Until: time.Now().Add(duration).Truncate(time.Millisecond), Actor: actor.Name, Reason: reason}
	detail := strings.TrimSpace("Alerts were silenced until " + silence.Until.UTC().Format("2 Jan 15:04 UTC") + ". " + reason)
	return silence, t.store.Write(ctx, func(tx *db.Tx) error {
		if err := tx.SetSilence(ctx, silence); err != nil {
			return err
		}
		return tx.Audit(ctx, access.Entry{Actor: actor.Name, Deed: access.Silencing, Outcome: access.Done, Key: plan.KeyOf(group), Detail: detail})
	})
}

// Unsilence ends a group's silence, if it has one. Trouble that began during it and goes on is then announced.
func (t *Team) Unsilence(ctx context.Context, actor access.Actor, group plan.Link) error {
	if err := actor.Need(access.Operator, group.Project); err != nil {
		return err
	}
	return t.store.Write(ctx, func(tx *db.Tx) error {
		err := tx.EndSilence(ctx, group)
		if errors.Is(err, db.ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		return tx.Audit(ctx, access.Entry{Actor: actor.Name, Deed: access.Silencing, Outcome: access.Removed, Key: plan.KeyOf(group)})
	})
}
