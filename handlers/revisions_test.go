package handlers_test

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"drover/db"
	"drover/internal/job"
	"drover/views"
	"drover/web/webtest"
)

// withRevisions applies a plan, and then stores more revisions up to a count, each with a job that failed.
func withRevisions(t testing.TB, count int) (s *webtest.Server, first *job.Job) {
	t.Helper()
	s, ctx := webtest.Start(t, webtest.Options{}), t.Context()
	first = s.Apply(webtest.Plan("web", "app-v1"))
	err := s.Store.Write(ctx, func(tx *db.Tx) error {
		revision, err := tx.Revision(ctx, first.PlanID, 1)
		for number := 2; number <= count && err == nil; number++ {
			failed := *first
			failed.Revision = number
			err = cmp.Or(revision.Resolved.Set("group.targetSize", fmt.Sprint(number%900)), tx.AddRevision(ctx, revision),
				tx.AddJob(ctx, &failed), tx.SetState(ctx, failed.ID, job.Failed, "It failed."))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return s, first
}

func TestEveryRevisionIsReachedAndKnowsItsLastTry(t *testing.T) {
	t.Parallel()
	s, first := withRevisions(t, 120)
	page := views.PlanURL(first.PlanID)
	for query, c := range map[string]struct {
		rows  int
		texts []string
	}{
		"":             {10, []string{"/revisions/120", "targetSize → 111", "?before=111"}},
		"?before=111":  {50, []string{"/revisions/110", "targetSize → 61", "?before=61", "Newest revisions", "<h2>Revision 120"}},
		"?before=11":   {10, []string{"First revision", "Try this revision again"}},
		"?before=9999": {50, []string{"/revisions/120"}},
	} {
		answer := s.Get(page + query)
		want(t, answer, http.StatusOK, c.texts...)
		if rows := strings.Count(answer.Body, page+"/revisions/"); rows != c.rows {
			t.Errorf("%q lists %d revisions, want %d", query, rows, c.rows)
		}
	}
	want(t, s.Get(page+"?before=x"), http.StatusBadRequest)
	want(t, s.Get(page+"/revisions/3"), http.StatusOK, "Failed", "Since revision 2")
	for query, rows := range map[string]int{"": 100, "?offset=100": 20, "?limit=3&offset=5": 3, "?offset=500": 0} {
		if got := strings.Count(s.Get("/api/v1"+page+"/revisions"+query).Body, `"number"`); got != rows {
			t.Errorf("the API answers %q with %d revisions, want %d", query, got, rows)
		}
	}
}

// BenchmarkRevisions asks for what shows a plan's past. None of it should cost more as that grows.
func BenchmarkRevisions(b *testing.B) {
	for _, count := range []int{200, 2000} {
		s, first := withRevisions(b, count)
		page := views.PlanURL(first.PlanID)
		for _, c := range [][2]string{
			{"plan", page}, {"revision", page + "/revisions/100"}, {"job", views.JobURL(first.ID)}, {"plans", "/plans"}, {"jobs", "/jobs"},
			{"group", views.LiveURL(first.Key.Group())}, {"api-plan", "/api/v1" + page}, {"api-revisions", "/api/v1" + page + "/revisions"},
		} {
			b.Run(fmt.Sprint(c[0], "/", count), func(b *testing.B) {
				for b.Loop() {
					if answer := s.Get(c[1]); answer.Status != http.StatusOK {
						b.Fatal(answer.Body)
					}
				}
			})
		}
	}
}
