package provision

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"drover/db"
	"drover/internal/access"
	"drover/internal/job"
)

func unzip(t *testing.T, from string) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), strings.TrimSuffix(filepath.Base(from), ".gz"))
	packed := must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(filepath.Clean(from))))))
	if err := os.WriteFile(path, must(io.ReadAll(packed)), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTheLastReleasesJobsAndRequestsGoOn(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2026, time.December, 31, 13, 0, 0, 0, time.UTC))) // just after the files were written
		cloud := usualCloud
		cloud.StateFile = unzip(t, "testdata/schema2/sandbox.json.gz")
		w := newWorldOn(t, unzip(t, "testdata/schema2/drover.db.gz"), cloud)
		defer w.cloud.Close()

		open := must(w.Jobs(w.ctx, owner, db.JobFilter{NotEnded: true}))
		w.want(len(open) == 5, "%d jobs are open, want four and their new parent", len(open))
		for _, j := range open {
			if j.State == job.Paused {
				w.command(&j, job.Resume)
			}
			if j.Key.Name == "box" {
				w.want(j.Steps[0].Call.DeletionProtection, "the call lost its parameter: %+v", j.Steps[0].Call)
			}
		}
		second := access.Actor{Name: "second@example.com", Person: access.Person{Name: "second@example.com"}, Roles: owner.Roles}
		for _, pending := range must(w.PendingApprovals(w.ctx, owner)) {
			open = append(open, job.Job{ID: must(w.Approve(w.ctx, second, pending.ID)).JobIDs[0]})
		}
		w.want(len(open) == 7, "%d requests were approved", len(open)-5)
		for _, j := range open {
			w.ends(&j, job.Succeeded)
		}
		time.Sleep(time.Minute)
		for _, stored := range must(w.Plans(w.ctx, owner)) {
			if stored.Key.Name == "doomed" {
				w.want(!stored.Owns, "doomed still owns something")
				continue
			}
			newest := must(w.Revision(w.ctx, owner, stored.ID, 2)).Stated
			w.wantNoChange(newest)
			w.wantDrift(stored.Key.Link())
			if newest.Group != nil {
				w.wantSettled(newest)
				w.want(len(w.vms(newest)) == 2, "%s has %v", newest.Name, w.vms(newest))
			}
		}
	})
}
