package db

import (
	"bytes"
	"cmp"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"drover/db/dbtest"
	"drover/internal/job"
	"drover/internal/plan"
)

func open(t *testing.T, path string) *Store {
	t.Helper()
	s, err := Open(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// onBoth runs a test on an empty store of each kind, in simulated time.
func onBoth(t *testing.T, test func(*testing.T, *Store)) {
	t.Helper()
	dbtest.Each(t, func(t *testing.T, source string) {
		synctest.Test(t, func(t *testing.T) { test(t, open(t, source)) })
	})
}

func write(t *testing.T, s *Store, change func(*Tx) error) {
	t.Helper()
	if err := s.Write(t.Context(), change); err != nil {
		t.Fatal(err)
	}
}

func addJob(t *testing.T, s *Store) string {
	t.Helper()
	j := &job.Job{Kind: job.Action}
	write(t, s, func(tx *Tx) error { return tx.AddJob(t.Context(), j) })
	return j.ID
}

func TestFileIsPrivateAndRefusedToASecondServerUnderAnyName(t *testing.T) {
	dir := t.TempDir()
	path, alias := filepath.Join(dir, "odd ?#% name.db"), filepath.Join(dir, "alias.db")
	first := open(t, path)
	write(t, first, func(tx *Tx) error { return tx.AddJob(t.Context(), &job.Job{}) })
	for _, file := range []string{path, path + "-wal"} {
		if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s: %v, %v", file, info, err)
		}
	}
	if err := os.Symlink(path, alias); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{path, alias} {
		if _, err := Open(t.Context(), name); !errors.Is(err, ErrInUse) {
			t.Errorf("opening %s a second time: %v", name, err)
		}
	}
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	if jobs, err := open(t, alias).Jobs(t.Context(), JobFilter{}); err != nil || len(jobs) != 1 {
		t.Errorf("after reopening: %v, %v", jobs, err)
	}
}

func TestFileThatIsNotOursIsRefusedAndLeftAlone(t *testing.T) {
	path, text := filepath.Join(t.TempDir(), "plan.yaml"), strings.Repeat("name: web\n", 100)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(t.Context(), path); err == nil || !strings.Contains(err.Error(), "not a database") {
		t.Errorf("got %v", err)
	}
	if kept, _ := os.ReadFile(filepath.Clean(path)); string(kept) != text {
		t.Error("the file was changed")
	}
}

func TestAnotherProgramsDatabaseIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "theirs.db")
	theirs, _ := sql.Open("sqlite", path)
	defer theirs.Close()
	if _, err := theirs.ExecContext(t.Context(), `create table notes (text)`); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(t.Context(), path); err == nil || !strings.Contains(err.Error(), "another program's") {
		t.Errorf("got %v", err)
	}
}

func TestNewerSchemaIsRefusedUntouched(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, source string) {
		s := open(t, source)
		write(t, s, func(tx *Tx) error {
			return tx.exec(t.Context(), `insert into goose_db_version (version_id, is_applied) values (9999, true)`)
		})
		_ = s.Close()
		before, _ := os.ReadFile(filepath.Clean(source))
		if _, err := Open(t.Context(), source); err == nil || !strings.Contains(err.Error(), "newer Drover") {
			t.Errorf("got %v", err)
		}
		if after, _ := os.ReadFile(filepath.Clean(source)); !bytes.Equal(before, after) {
			t.Error("the file was changed")
		}
	})
}

func TestServersThatStartTogetherShareOneSchemaAndTakeTurns(t *testing.T) {
	t.Run("directly", func(t *testing.T) { wantTurnsTaken(t, dbtest.Postgres(t)) })
	for _, mode := range []string{"session", "transaction"} {
		t.Run("behind PgBouncer by "+mode, func(t *testing.T) { wantTurnsTaken(t, dbtest.BehindPgBouncer(t, mode)) })
	}
}

func wantTurnsTaken(t *testing.T, source string) {
	t.Helper()
	ctx := t.Context()
	const servers, turns = 3, 10
	var running sync.WaitGroup
	for range servers {
		running.Go(func() {
			s, err := Open(ctx, source)
			for i := 0; i < turns && err == nil; i++ {
				err = s.Write(ctx, func(tx *Tx) error { // right only if nobody writes in between
					names, err := all(ctx, tx.Reads, scanText, `select name from secrets`)
					return cmp.Or(err, tx.exec(ctx, `insert into secrets values ($1, '')`, strconv.Itoa(len(names))))
				})
			}
			if err != nil {
				t.Error(err)
				return
			}
			_ = s.Close()
		})
	}
	running.Wait()
	if names, err := all(ctx, open(t, source).Reads, scanText, `select name from secrets`); len(names) != servers*turns {
		t.Errorf("%d rows, %v", len(names), err)
	}
	var limits string
	err := open(t, source).Write(ctx, func(tx *Tx) (err error) {
		limits, err = one(ctx, tx.Reads, scanText, `select current_setting('lock_timeout') || ' ' || current_setting('idle_in_transaction_session_timeout')`)
		return err
	})
	if limits != "10s 5s" {
		t.Errorf("a writer's time limits are %q, %v", limits, err)
	}
}

func TestPasswordIsNeverInAnError(t *testing.T) {
	for _, source := range []string{"postgres://drover:hunter2@127.0.0.1:1/x", "postgres://drover:hunter2@127.0.0.1:port/x"} {
		if _, err := Open(t.Context(), source); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v", err)
		}
	}
}

func TestFullAndLockedDatabasesSaySo(t *testing.T) {
	path, ctx := filepath.Join(t.TempDir(), "drover.db"), t.Context()
	s := open(t, path)
	id := addJob(t, s)
	wantCause := func(cause string) {
		t.Helper()
		err := s.Write(ctx, func(tx *Tx) error { return tx.AddEvent(ctx, id, job.Info, strings.Repeat("x", 1<<20)) })
		if fault, ok := errors.AsType[*UnavailableError](err); !ok || fault.Cause != cause {
			t.Errorf("got %v, want %s", err, cause)
		}
	}
	if _, err := s.writer.ExecContext(ctx, `pragma busy_timeout = 0; pragma max_page_count = 1`); err != nil {
		t.Fatal(err)
	}
	wantCause(diskFull)
	other, _ := sql.Open("sqlite", path)
	defer other.Close()
	if _, err := other.ExecContext(ctx, `begin immediate`); err != nil {
		t.Fatal(err)
	}
	wantCause(lockedOut)
}

func TestPingFailsWhileNothingCanBeWritten(t *testing.T) {
	for fault, mend := range map[string]string{
		`pragma max_page_count = 1`: `pragma max_page_count = 1000000`,
		`pragma query_only = 1`:     `pragma query_only = 0`,
	} {
		s := open(t, filepath.Join(t.TempDir(), "drover.db"))
		for _, statement := range []string{mend, fault, mend} {
			if _, err := s.writer.ExecContext(t.Context(), statement); err != nil {
				t.Fatal(err)
			}
			if err := s.Ping(t.Context()); (err != nil) != (statement == fault) {
				t.Errorf("after %s: %v", statement, err)
			}
		}
	}
}

func TestOddTextIsStoredAndOnlyOldEndedJobsLoseTheirEvents(t *testing.T) {
	onBoth(t, func(t *testing.T, s *Store) {
		ctx := t.Context()
		old, paused, recent := addJob(t, s), addJob(t, s), addJob(t, s)
		for _, id := range []string{old, paused, recent} {
			write(t, s, func(tx *Tx) error { return tx.AddEvent(ctx, id, job.Info, "a\x00b\xffc") })
		}
		write(t, s, func(tx *Tx) error {
			return cmp.Or(tx.SetState(ctx, old, job.Failed, ""), tx.SetState(ctx, paused, job.Paused, ""))
		})
		time.Sleep(48 * time.Hour)
		write(t, s, func(tx *Tx) error { return tx.SetState(ctx, recent, job.Failed, "") })
		if err := s.Prune(ctx, time.Now().Add(-time.Hour)); err != nil {
			t.Fatal(err)
		}
		for id, want := range map[string]int{old: 0, paused: 1, recent: 1, "no\x00such": 0} {
			if events, err := s.Events(ctx, id, 0); err != nil || len(events) != want || want == 1 && events[0].Message != "a\uFFFDb\uFFFDc" {
				t.Errorf("%q has %v, %v", id, events, err)
			}
		}
		if counts, err := s.CountJobs(ctx); err != nil || counts[job.Failed] != 2 {
			t.Errorf("counts %v, %v", counts, err)
		}
	})
}

func TestBackupOfARunningStoreOpensWholeAndOverwritesNothing(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	path, copyPath := filepath.Join(dir, "drover.db"), filepath.Join(dir, "it's a copy.db")
	s := open(t, path)
	id := addJob(t, s)
	write(t, s, func(tx *Tx) error { // a write in flight is no part of it
		return cmp.Or(tx.AddJob(ctx, &job.Job{}), Backup(ctx, path, copyPath))
	})
	if info, err := os.Stat(copyPath); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the copy is %v, %v", info, err)
	}
	if err := Backup(ctx, path, copyPath); !errors.Is(err, os.ErrExist) {
		t.Errorf("a second backup gave %v", err)
	}
	if err := Backup(ctx, filepath.Join(dir, "missing.db"), filepath.Join(dir, "other.db")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a backup of nothing gave %v", err)
	}
	if jobs, err := open(t, copyPath).Jobs(ctx, JobFilter{}); err != nil || len(jobs) != 1 || jobs[0].ID != id {
		t.Errorf("the copy has %v, %v", jobs, err)
	}
}

func TestRevisionsAreNumberedAndComeBackAsStored(t *testing.T) {
	onBoth(t, func(t *testing.T, s *Store) {
		ctx := t.Context()
		var stored []*Revision
		for _, description := range []string{"first", "'); drop table plans; -- \x00 1.30"} {
			p := &plan.Plan{Version: 1, Kind: plan.KindGroup, Name: "web", Project: "p", Location: "us-central1", Description: description}
			stored = append(stored, &Revision{Stated: p, Resolved: p})
			write(t, s, func(tx *Tx) error { return tx.AddRevision(ctx, stored[len(stored)-1]) })
		}
		for i, want := range stored {
			got, err := s.Revision(ctx, stored[0].PlanID, i+1)
			if err != nil || got.Stated.Description != want.Stated.Description {
				t.Errorf("revision %d: %+v, %v", i+1, got, err)
			}
		}

		id := stored[0].PlanID
		line := job.Resource{Link: stored[0].Stated.Key().Group(), GoogleID: 1<<64 - 1, Origin: job.Made, Applied: []byte("{}")}
		write(t, s, func(tx *Tx) error { return tx.Record(ctx, id, line) })
		if ledger, err := s.Ledger(ctx, id); err != nil || ledger.Find(line.Link).GoogleID != line.GoogleID {
			t.Errorf("the ledger is %+v, %v", ledger, err)
		}
		if err := s.Write(ctx, func(tx *Tx) error { return tx.DeletePlan(ctx, id) }); err == nil {
			t.Error("a plan that owns a group was deleted")
		}
	})
}

func TestLeaseHasOneHolderAndAReplacedOneCanWriteNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, s *Store) {
		ctx := t.Context()
		id := addJob(t, s)
		claim := func() (lease string, err error) {
			err = s.Write(ctx, func(tx *Tx) (err error) {
				lease, err = tx.Claim(ctx, id, time.Minute)
				return err
			})
			return lease, err
		}
		first, err := claim()
		if _, second := claim(); err != nil || !errors.Is(second, ErrLeaseLost) {
			t.Fatalf("claims: %v, %v", err, second)
		}
		if lying, _ := s.Neglected(ctx); len(lying) != 0 {
			t.Error("a leased job counts as neglected")
		}
		time.Sleep(2 * time.Minute)
		if lying, _ := s.Neglected(ctx); len(lying) != 1 {
			t.Error("a job whose lease has run out does not count as neglected")
		}
		if _, err := claim(); err != nil {
			t.Fatal(err)
		}
		if err := s.Write(ctx, func(tx *Tx) error { return tx.Renew(ctx, id, first, time.Minute) }); !errors.Is(err, ErrLeaseLost) {
			t.Errorf("the first holder renewed: %v", err)
		}
	})
}

func TestLockHoldsUntilItsJobPauses(t *testing.T) {
	onBoth(t, func(t *testing.T, s *Store) {
		ctx := t.Context()
		first, second := addJob(t, s), addJob(t, s)
		links := []plan.Link{{Project: "p", Location: "us-central1", Collection: plan.Groups, Name: "web"}}
		write(t, s, func(tx *Tx) error { return tx.Lock(ctx, first, links) })
		err := s.Write(ctx, func(tx *Tx) error { return tx.Lock(ctx, second, links) })
		if locked, ok := errors.AsType[*LockedError](err); !ok || locked.JobID != first {
			t.Fatalf("got %v", err)
		}
		write(t, s, func(tx *Tx) error { return tx.SetState(ctx, first, job.Paused, "") })
		write(t, s, func(tx *Tx) error { return tx.Lock(ctx, second, links) })
	})
}
