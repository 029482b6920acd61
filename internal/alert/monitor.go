package alert

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"drover/db"
	"drover/internal/fleet"
	"drover/internal/parallel"
)

const passEvery = 2 * time.Second

// Monitor turns a fleet's readings into alerts and their messages. Several servers may each run one.
type Monitor struct {
	Store *db.Store
	// Overview returns the fleet's latest readings without calling Google.
	Overview func() *fleet.Overview
	Log      *slog.Logger
}

// Run makes a pass every few seconds until ctx ends.
func (m Monitor) Run(ctx context.Context) {
	passes := time.NewTicker(passEvery)
	defer passes.Stop()
	failing := false
	for {
		select {
		case <-ctx.Done():
			return
		case <-passes.C:
		}
		err := parallel.Survive(m.Log, func() error { return m.runOnce(ctx) })
		if err != nil && !failing && ctx.Err() == nil {
			m.Log.WarnContext(ctx, "cannot keep the alerts; trying again", "error", err)
		}
		failing = err != nil
	}
}

// runOnce decides without a lock, and if there is something to store decides again in the transaction that stores it.
func (m Monitor) runOnce(ctx context.Context) error {
	overview := m.Overview()
	s, err := readSituation(ctx, m.Store.Reads, overview)
	if err != nil || slices.Equal(decide(s).alerts, s.alerts) {
		return err
	}
	return m.Store.Write(ctx, func(tx *db.Tx) error {
		s, err := readSituation(ctx, tx.Reads, overview)
		if err != nil {
			return err
		}
		d := decide(s)
		if err := announce(ctx, tx, d); err != nil {
			return err
		}
		for i := range d.alerts {
			if i < len(s.alerts) && d.alerts[i] == s.alerts[i] {
				continue
			}
			if err := tx.SaveAlert(ctx, &d.alerts[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

func readSituation(ctx context.Context, from db.Reads, overview *fleet.Overview) (s situation, err error) {
	s = situation{now: time.Now().Truncate(time.Millisecond), overview: overview}
	var watched db.Groups
	for _, project := range overview.Projects {
		watched.Projects = append(watched.Projects, project.Project)
	}
	s.alerts, err = from.Alerts(ctx, watched, s.now.Add(-longestHold))
	// A new alert is not announced in the pass that opens it, so the rest matters only to those that are stored.
	if err != nil || len(s.alerts) == 0 {
		return s, err
	}
	s.silences, err = from.Silences(ctx, watched)
	if err != nil || !slices.ContainsFunc(s.alerts, func(a db.Alert) bool { return a.Open() && a.ToldAt.IsZero() }) {
		return s, err
	}
	s.jobs, err = from.GroupJobs(ctx, watched, db.Period{From: s.now.Add(-jobAftermath), To: s.now})
	if err != nil {
		return s, err
	}
	return s, from.LoadSteps(ctx, s.jobs) // only they name a group that has replaced another
}

// announce queues each webhook's share of the news. A digest names only the groups of the webhook's own project.
func announce(ctx context.Context, tx *db.Tx, d decision) error {
	if len(d.troubles)+len(d.endings) == 0 {
		return nil
	}
	hooks, err := tx.Webhooks(ctx)
	if err != nil {
		return err
	}
	for _, hook := range hooks {
		troubles := takenBy(hook, db.TopicTrouble, d.troubles)
		for _, a := range troubles {
			a.Webhooks++
		}
		for _, news := range messagesOf(takenBy(hook, db.TopicRecovery, d.endings), troubles) {
			if err := tx.AnnounceTo(ctx, hook.ID, news.path, news.lines...); err != nil {
				return err
			}
		}
	}
	return nil
}

func takenBy(hook db.Webhook, topic db.Topic, alerts []*db.Alert) []*db.Alert {
	return slices.DeleteFunc(slices.Clone(alerts), func(a *db.Alert) bool { return !hook.Takes(topic, a.Group.Project) })
}
