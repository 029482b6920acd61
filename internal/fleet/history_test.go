package fleet_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"drover/db"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/sandbox"
)

func TestHistoryNamesWhoChangedAGroupOutsideDrover(t *testing.T) {
	inWorld(t, func(w *world) {
		w.add(sandbox.GroupSpec{Size: 1, Age: 2 * time.Hour})
		began := time.Now()
		w.start()
		pass(time.Minute)
		answer := httptest.NewRecorder()
		w.cloud.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, "/compute/v1/"+web.String()+"/resize?size=2", nil))
		calls := w.count("aggregated/operations", func() { pass(5 * time.Minute) })
		w.resize("3") // leaves no operation
		pass(5 * time.Minute)

		events, err := w.store.GroupEvents(w.Context(), db.OneGroup(web), db.Period{From: began, To: time.Now()}, db.SizeEvent, 9)
		if err != nil || len(events) != 2 || events[0].Actor != "" || !strings.HasSuffix(events[1].Actor, ".gserviceaccount.com") || calls != 1 {
			w.Errorf("events %+v after %d calls and the answer %d: %v", events, calls, answer.Code, err)
		}
	})
}

func TestHistoryRecordsSizesServingAndPreemptions(t *testing.T) {
	inWorld(t, func(w *world) {
		w.add(sandbox.GroupSpec{Size: 1, Spot: true})
		began := time.Now()
		w.start()
		_, stop := w.Watch(web)
		defer stop()
		pass(10 * time.Second)
		w.resize("2")
		pass(time.Minute)
		vm := w.look(web).VMs[0].Link.Name
		w.must(w.cloud.Preempt(vm))
		pass(2 * time.Minute)

		period := db.Period{From: began, To: time.Now()}
		events, err := w.store.GroupEvents(w.Context(), db.OneGroup(web), period, "", 20)
		w.must(err)
		var said, sizes []string
		for _, event := range events {
			said = append(said, event.Message)
		}
		for _, want := range []string{"The target size went from 1 to 2.", "Google preempted " + vm + ".", "VMs running fell from 2 to 1, of 2."} {
			if strings.Count(strings.Join(said, "\n"), want) != 1 {
				w.Errorf("want %q once in %q", want, said)
			}
		}
		w.must(w.store.EachSample(w.Context(), db.OneGroup(web), period, func(s db.Sample) {
			if s.Serving != db.Unknown {
				sizes = append(sizes, fmt.Sprint(s.Serving, "/", s.Target))
			}
		}))
		if !slices.Equal(slices.Compact(sizes), []string{"1/1", "1/2", "2/2", "1/2", "2/2"}) {
			w.Errorf("sizes %v", sizes)
		}
	})
}

func TestHistoryIsBlankWhileAZoneCannotBeRead(t *testing.T) {
	inWorld(t, func(w *world) {
		w.add(sandbox.GroupSpec{Size: 2})
		began := time.Now()
		w.settle()
		w.must(w.cloud.Inject(sandbox.Unreachable(web.Location)))
		lost := time.Now()
		pass(20 * time.Minute)
		var seen time.Time
		w.must(w.store.EachSample(w.Context(), db.OneGroup(web), db.Period{From: began, To: time.Now()}, func(s db.Sample) { seen = s.SeenAt }))
		if seen.IsZero() || seen.After(lost) {
			w.Errorf("the zone was lost at %v, and the history last saw the group at %v", lost, seen)
		}
	})
}

func TestAPausedJobIsNotCreditedWithAnotherToolsChange(t *testing.T) {
	inWorld(t, func(w *world) {
		w.add(sandbox.GroupSpec{Size: 1, Age: 2 * time.Hour})
		j := &job.Job{Kind: job.Apply, Key: plan.KeyOf(web)}
		w.must(w.store.Write(w.Context(), func(tx *db.Tx) error { return tx.AddJob(w.Context(), j) }))
		w.must(w.store.Write(w.Context(), func(tx *db.Tx) error { return tx.SetState(w.Context(), j.ID, job.Paused, "") }))
		w.start()
		pass(time.Minute)
		w.cloud.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/compute/v1/"+web.String()+"/resize?size=2", nil))
		pass(2 * time.Minute)
		events, err := w.store.GroupEvents(w.Context(), db.OneGroup(web), db.Period{From: j.CreatedAt, To: time.Now()}, db.SizeEvent, 9)
		if err != nil || len(events) != 1 || events[0].Actor == "" {
			w.Errorf("events %+v: %v", events, err)
		}
	})
}
