package db

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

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

func fresh(t *testing.T) *Store { return open(t, filepath.Join(t.TempDir(), "drover.db")) }

func write(t *testing.T, s *Store, change func(*Tx) error) {
	t.Helper()
	if err := s.Write(t.Context(), change); err != nil {
		t.Fatal(err)
	}
}

func addJob(t *testing.T, s *Store, after string) string {
	t.Helper()
	j := &job.Job{Kind: job.Action, After: after}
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

func TestNewerSchemaIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "drover.db")
	s := open(t, path)
	write(t, s, func(tx *Tx) error {
		return tx.exec(t.Context(), `insert into goose_db_version (version_id, is_applied) values (9999, true)`)
	})
	_ = s.Close()
	if _, err := Open(t.Context(), path); err == nil || !strings.Contains(err.Error(), "newer Drover") {
		t.Errorf("got %v", err)
	}
}

func TestRevisionsAreNumberedAndComeBackAsStored(t *testing.T) {
	s, ctx := fresh(t), t.Context()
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
}

func TestLeaseHasOneHolderAndAReplacedOneCanWriteNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, ctx := fresh(t), t.Context()
		id := addJob(t, s, "")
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
	s, ctx := fresh(t), t.Context()
	first, second := addJob(t, s, ""), addJob(t, s, "")
	links := []plan.Link{{Project: "p", Location: "us-central1", Collection: plan.Groups, Name: "web"}}
	write(t, s, func(tx *Tx) error { return tx.Lock(ctx, first, links) })
	err := s.Write(ctx, func(tx *Tx) error { return tx.Lock(ctx, second, links) })
	if locked, ok := errors.AsType[*LockedError](err); !ok || locked.JobID != first {
		t.Fatalf("got %v", err)
	}
	write(t, s, func(tx *Tx) error { return tx.SetState(ctx, first, job.Paused, "") })
	write(t, s, func(tx *Tx) error { return tx.Lock(ctx, second, links) })
}
