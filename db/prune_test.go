package db

import (
	"cmp"
	"testing"
	"time"

	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/plan"
)

func addPlan(t *testing.T, s *Store, name string) string {
	t.Helper()
	document := &plan.Plan{Name: name, Kind: plan.KindGroup}
	revision := &Revision{Stated: document, Resolved: document}
	write(t, s, func(tx *Tx) error { return tx.AddRevision(t.Context(), revision) })
	return revision.PlanID
}

func TestPruningKeepsWhatIsStillRead(t *testing.T) {
	onBoth(t, func(t *testing.T, s *Store) {
		ctx := t.Context()
		web, unsure := addPlan(t, s, "web"), addPlan(t, s, "unsure")
		write(t, s, func(tx *Tx) error {
			return tx.Record(ctx, unsure, job.Resource{Link: plan.Link{Project: "p", Collection: plan.Templates, Name: "unconfirmed"}})
		})
		kept := map[string]bool{}
		add := func(keep bool, title, planID, parentID string, kind job.Kind, state job.State) string {
			j := &job.Job{Title: title, PlanID: planID, Kind: kind, Steps: []job.Step{{Number: 1}}}
			write(t, s, func(tx *Tx) error {
				return cmp.Or(tx.AddJob(ctx, j), tx.SetParent(ctx, j.ID, parentID), tx.SetState(ctx, j.ID, state, ""),
					tx.Audit(ctx, access.Entry{JobID: j.ID}))
			})
			kept[j.ID] = keep
			return j.ID
		}
		ended := add(true, "a parent", "", "", job.Sequence, job.Succeeded)
		paused := add(true, "a paused parent", "", "", job.Sequence, job.Paused)
		add(false, "the child of an ended parent", web, ended, job.Apply, job.Succeeded)
		add(true, "the child of a paused parent", web, paused, job.Apply, job.Succeeded)
		add(false, "cancelled, with every insert confirmed", web, "", job.Apply, job.Cancelled)
		add(true, "the one that can be retried", web, "", job.Apply, job.RolledBack)
		add(false, "a later action", web, "", job.Action, job.Succeeded)
		add(false, "the last of a deleted plan", "deleted", "", job.Destroy, job.Succeeded)
		add(true, "cancelled, with an insert abandoned", unsure, "", job.Apply, job.Cancelled)
		add(true, "the last of its plan", unsure, "", job.Destroy, job.Failed)
		for range pruneBatch {
			add(false, "one of many", "", "", job.Action, job.Succeeded)
		}
		abandoned, touched := &Draft{Plan: &plan.Plan{}}, &Draft{Plan: &plan.Plan{}}
		write(t, s, func(tx *Tx) error { return cmp.Or(tx.AddDraft(ctx, abandoned), tx.AddDraft(ctx, touched)) })

		time.Sleep(job.Retention + time.Hour)
		add(true, "a recent one", web, "", job.Action, job.Succeeded)
		write(t, s, func(tx *Tx) error { return tx.SaveDraft(ctx, touched) })
		if err := s.Prune(ctx, time.Now().Add(-job.Retention)); err != nil {
			t.Fatal(err)
		}

		for id, keep := range kept {
			if j, err := s.Job(ctx, id); err != nil || j.Pruned() == keep {
				t.Errorf("want steps: %t; got %+v, %v", keep, j, err)
			}
		}
		if drafts, err := s.Drafts(ctx); len(drafts) != 1 || drafts[0].ID != touched.ID {
			t.Errorf("the drafts are %v, %v", drafts, err)
		}
		if lines, err := all(ctx, s.Reads, scanText, `select id from audit`); len(lines) != len(kept) {
			t.Errorf("the audit log has %d of its %d lines, %v", len(lines), len(kept), err)
		}
	})
}
