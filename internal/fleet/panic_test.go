package fleet_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"drover/internal/fleet"
	"drover/internal/health"
	"drover/internal/sandbox"
)

func TestTheWatcherOutlivesAPanic(t *testing.T) {
	for _, call := range []string{"aggregated/instanceGroupManagers", "aggregated/backendServices", "getHealth", "listManagedInstances", "listErrors", "/skus"} {
		t.Run(call, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.add(sandbox.GroupSpec{Size: 2})
				w.must(w.cloud.AddBackendService("front", "web"))
				w.panicAt.Store(&call)
				if calls := w.count(call, func() {
					w.start()
					w.watchPrices()
					w.resize("3")
					pass(2 * time.Minute)
				}); calls == 0 {
					w.Fatal("no call panicked")
				}
				w.panicAt.Store(nil)
				defer pass(time.Minute) // a call that panics leaves its timer running
				w.within(3*time.Minute, "a true reading", func() bool {
					return w.Prices().List != nil && len(w.LastOverview().Groups) == 1 && w.unseen("web").Counts().Healthy == 3
				})
				w.setHealth(false, w.vmNames("web")...)
				w.becomes("web", fleet.Troubled)
			})
		})
	}
}

func TestAPanicInAJobsReadDoesNotFreezeTheGroup(t *testing.T) {
	inWorld(t, func(w *world) {
		var broken atomic.Bool
		w.AskHooksWith(func(context.Context, *fleet.Group) (*health.Source, error) {
			if broken.Load() {
				panic("a fault")
			}
			return &health.Source{Name: "check hook ready"}, nil
		})
		w.add(sandbox.GroupSpec{Size: 2})
		w.start()
		pass(time.Second)
		broken.Store(true)
		pass(2 * time.Minute)
		if _, err := w.Read(w.Context(), web, time.Now()); err == nil {
			w.Error("the read worked")
		}
		broken.Store(false)
		w.resize("3")
		w.within(2*time.Minute, "the new size", func() bool { return w.unseen("web").Counts().Running == 3 })
	})
}
