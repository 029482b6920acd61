package fleet_test

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"drover/internal/gcp"
	"drover/internal/plan"
	"drover/internal/sandbox"
)

var bastion = plan.Link{Project: sandbox.Project, Location: "us-central1-a", Collection: plan.Instances, Name: "bastion"}

func (w *world) addBastion() {
	w.Helper()
	w.must(w.cloud.Do(http.MethodPost, "zones/us-central1-a/instances", `{"name": "bastion", "machineType": "zones/us-central1-a/machineTypes/e2-small",
		"disks": [{"boot": true, "initializeParams": {"sourceImage": "projects/demo-project/global/images/app-v1"}}], "networkInterfaces": [{}]}`))
}

// lookOften has some viewers look every second for a minute.
func lookOften(viewers int, look func()) {
	var all sync.WaitGroup
	for range viewers {
		all.Go(func() {
			for range 60 {
				look()
				time.Sleep(time.Second)
			}
		})
	}
	all.Wait()
}

func TestWhatHasNoWatcherCostsNothingUnseenAndNoMoreForManyViewers(t *testing.T) {
	inWorld(t, func(w *world) {
		w.addBastion()
		w.must(w.cloud.AddNodePool("demo", "batch", 2))
		w.start()
		pool := plan.Link{Project: sandbox.Project, Location: "us-central1-a", Collection: plan.NodePools, Cluster: "demo", Name: "batch"}
		for _, c := range []struct {
			path string
			most int
			look func()
		}{
			{"aggregated/instances", 6, func() { w.Singles(w.Context(), sandbox.Project) }},
			{"aggregated/instanceTemplates", 6, func() { w.Templates(w.Context(), sandbox.Project) }},
			{"-/clusters", 6, func() { w.Pools(w.Context(), sandbox.Project) }},
			{"bastion", 36, func() { w.SingleStatus(w.Context(), bastion) }},
			{"clusters/demo", 20, func() { w.PoolStatus(w.Context(), pool) }},
		} {
			many := w.count(c.path, func() { lookOften(50, c.look) })
			if unseen := w.count(c.path, func() { pass(time.Hour) }); many == 0 || many > c.most || unseen > 0 {
				t.Errorf("%s: 50 viewers cost %d calls a minute, want up to %d; an hour with none cost %d", c.path, many, c.most, unseen)
			}
		}
	})
}

func TestALongListOfVMsIsReadLessOftenAndHoldsNoGroupsMembers(t *testing.T) {
	inWorld(t, func(w *world) {
		w.addBastion()
		w.add(sandbox.GroupSpec{Size: 1000})
		calls := w.count("aggregated/instances", func() { lookOften(1, func() { w.Singles(w.Context(), sandbox.Project) }) })
		if list := w.Singles(w.Context(), sandbox.Project).Value.Items; calls > 6 || len(list) != 1 || list[0].Link != bastion {
			t.Errorf("%d calls in a minute listed %d VMs", calls, len(list))
		}
	})
}

func TestACachedReadKeepsItsLastReadingInAnOutageAndFollowsAJob(t *testing.T) {
	inWorld(t, func(w *world) {
		w.addBastion()
		pass(time.Minute)
		first := w.SingleStatus(w.Context(), bastion)
		w.must(w.cloud.Inject(sandbox.Outage()))
		pass(time.Minute)
		calls := w.count("bastion", func() { lookOften(5, func() { w.SingleStatus(w.Context(), bastion) }) })
		if seen := w.SingleStatus(w.Context(), bastion); seen.Err == nil || seen.Value != first.Value || !seen.ReadAt.Equal(first.ReadAt) || calls > 20 {
			t.Errorf("after %d calls in an outage: %+v", calls, seen)
		}
		if list := w.Singles(w.Context(), sandbox.Project); list.Err == nil || !list.ReadAt.IsZero() {
			t.Errorf("a list that was never read: %+v", list)
		}

		w.must(w.cloud.Lift(sandbox.Outage()))
		pass(time.Minute)
		w.must(w.SingleStatus(w.Context(), bastion).Err)
		w.must(w.cloud.Do(http.MethodPost, "zones/us-central1-a/instances/bastion/setDeletionProtection?deletionProtection=true", ""))
		w.Changed(bastion)
		if !w.SingleStatus(w.Context(), bastion).Value.GetDeletionProtection() {
			t.Error("the look after a job's change shows the reading from before")
		}
		w.must(w.cloud.Do(http.MethodPost, "zones/us-central1-a/instances/bastion/setDeletionProtection?deletionProtection=false", ""))
		w.must(w.cloud.Do(http.MethodDelete, "zones/us-central1-a/instances/bastion", ""))
		pass(time.Minute)
		if seen := w.SingleStatus(w.Context(), bastion); seen.Value != nil || gcp.ClassOf(seen.Err) != gcp.NotFound {
			t.Errorf("a deleted VM: %+v", seen)
		}
	})
}
