package db

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"testing"
	"time"

	"github.com/pressly/goose/v3"

	"drover/db/dbtest"
	"drover/internal/job"
	"drover/internal/plan"
)

var webGroup = plan.Link{Project: "shop", Location: "us-east1", Collection: plan.Groups, Name: "web"}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestSeveralServersWriteOneHistory(t *testing.T) {
	onBoth(t, func(t *testing.T, s *Store) {
		ctx, start := t.Context(), time.Now()
		at := func(minute int) time.Time { return start.Add(time.Duration(minute) * time.Minute) }
		write(t, s, func(tx *Tx) (err error) {
			for _, seen := range [][2]int{{0, 2}, {1, 2}, {9, 2}, {10, 3}, {9, 2}, {11, 3}, {60, 3}} {
				err = errors.Join(err, tx.AddSample(ctx, Sample{Group: webGroup, Time: at(seen[0]), Size: Size{Target: seen[1]}}))
			}
			for minute, message := range []string{"up", "up", "down", "up"} {
				err = errors.Join(err, tx.AddGroupEvent(ctx, GroupEvent{Group: webGroup, Time: at(minute), Kind: SizeEvent, Message: message}))
			}
			for _, minute := range []int{1, 1, 2} {
				err = errors.Join(err, tx.AddGroupEvent(ctx, GroupEvent{Group: webGroup, Time: at(minute), Kind: RepairEvent, Message: "repaired"}))
			}
			return errors.Join(err, tx.AddJob(ctx, &job.Job{Key: plan.KeyOf(webGroup)}))
		})
		period := Period{start, at(100)}
		var samples []string
		err := s.EachSample(ctx, OneGroup(webGroup), period, func(s Sample) {
			samples = append(samples, fmt.Sprint(s.Time.Sub(start).Minutes(), s.SeenAt.Sub(start).Minutes(), s.Target))
		})
		if err != nil || !slices.Equal(samples, []string{"0 9 2", "10 11 3", "60 60 3"}) {
			t.Errorf("samples %q: %v", samples, err)
		}
		if counts := must(s.CountGroupEvents(ctx, OneGroup(webGroup), period)); counts[SizeEvent] != 3 || counts[RepairEvent] != 2 {
			t.Errorf("events %v", counts)
		}
		for _, c := range []struct {
			of   Groups
			want int
		}{
			{Groups{Projects: []string{"bank", "shop"}}, 1}, {Groups{Projects: []string{"shop"}, Name: "web"}, 1}, {OneGroup(webGroup), 1},
			{Groups{}, 0}, {Groups{Projects: []string{"sho"}}, 0}, {Groups{Projects: []string{"%"}}, 0}, {Groups{Projects: []string{"shop"}, Name: "w_b"}, 0},
		} {
			events, jobs := must(s.GroupEvents(ctx, c.of, period, RepairEvent, 1)), must(s.GroupJobs(ctx, c.of, period))
			if len(events) != c.want || len(jobs) != c.want || len(must(s.GroupDeeds(ctx, c.of, period, 1))) != 0 {
				t.Errorf("%+v has %d events and %d jobs, want %d", c.of, len(events), len(jobs), c.want)
			}
		}
	})
}

func TestAlertsAndSilencesAreKeptUntilTheyAreOld(t *testing.T) {
	onBoth(t, func(t *testing.T, s *Store) {
		ctx, now := t.Context(), time.UnixMilli(now())
		alert := Alert{Group: webGroup, Title: "Down", OpenedAt: now, SeenAt: now, Hold: time.Minute, EndingOwed: true}
		write(t, s, func(tx *Tx) error {
			return errors.Join(tx.SaveAlert(ctx, &alert), tx.SaveAlert(ctx, &alert), tx.SetSilence(ctx, Silence{Group: webGroup, Until: now.Add(time.Hour)}),
				tx.PruneHistory(ctx, now))
		})
		if s.Write(ctx, func(tx *Tx) error { return tx.SaveAlert(ctx, &Alert{Group: webGroup}) }) == nil {
			t.Error("a group has two open alerts")
		}
		if got := must(s.Alerts(ctx, OneGroup(webGroup), now)); !slices.Equal(got, []Alert{alert}) || len(must(s.Silences(ctx, OneGroup(webGroup)))) != 1 {
			t.Errorf("alerts %+v", got)
		}
		time.Sleep(time.Hour)
		write(t, s, func(tx *Tx) error { return tx.PruneHistory(ctx, time.Now()) })
		if len(must(s.Alerts(ctx, OneGroup(webGroup), now)))+len(must(s.Silences(ctx, OneGroup(webGroup)))) > 0 {
			t.Error("something old is left")
		}
	})
}

func TestWebhooksOutboxAndHistorySurviveTheUpgrade(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, source string) {
		ctx, driver, dialect := t.Context(), "sqlite", goose.DialectSQLite3
		if IsPostgres(source) {
			driver, dialect = "pgx", goose.DialectPostgres
		}
		old := must(sql.Open(driver, source))
		must(must(goose.NewProvider(dialect, old, must(fs.Sub(migrations, "migrations")), goose.WithGoMigrations(goMigrations()...))).UpTo(ctx, 2))
		must(old.ExecContext(ctx, `
			insert into webhooks values ('*', 'http://all.invalid', 0, ''), ('shop', 'http://shop.invalid', 5, 'it answered 500');
			insert into outbox values ('1', '*', 'first', '/jobs', 0, 0), ('1', 'shop', 'first', '/jobs', 3, 0), ('2', 'shop', 'second', '/jobs', 0, 0);
			insert into samples values ('`+webGroup.String()+`', 1000, 3, 2);
			insert into sightings values ('`+webGroup.String()+`', 1000, 'error', 'It broke.')`))
		if err := old.Close(); err != nil {
			t.Fatal(err)
		}

		s := open(t, source)
		hooks, due := must(s.Webhooks(ctx)), must(s.DueNotices(ctx))
		if len(hooks) != 2 || hooks[1].Waiting != 2 || hooks[1].Failure == "" || !slices.Equal(hooks[1].Topics, Topics) || len(due) != 2 {
			t.Fatalf("webhooks %+v, due %+v", hooks, due)
		}
		write(t, s, func(tx *Tx) error { return tx.DeleteWebhook(ctx, hooks[1].ID) })
		if left := must(all(ctx, s.Reads, scanText, `select message from outbox`)); len(left) != 1 {
			t.Errorf("a deleted webhook leaves %q", left)
		}
		period := Period{time.UnixMilli(1), time.Now()}
		var sizes []Size
		err := s.EachSample(ctx, OneGroup(webGroup), period, func(s Sample) { sizes = append(sizes, s.Size) })
		if err != nil || !slices.Equal(sizes, []Size{{3, 2, Unknown}}) || len(must(s.GroupEvents(ctx, OneGroup(webGroup), period, TroubleEvent, 9))) != 1 {
			t.Errorf("sizes %v: %v", sizes, err)
		}
	})
}
