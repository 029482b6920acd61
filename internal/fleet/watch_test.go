package fleet_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/sandbox"
)

func TestReadSharesAReadingUntilTheGroupIsChanged(t *testing.T) {
	inWorld(t, func(w *world) {
		w.add(sandbox.GroupSpec{Size: 2})
		start := time.Now()
		read := func() *fleet.Group {
			group, err := w.Read(w.Context(), web, start)
			w.must(err)
			return group
		}
		if lists := w.count("listManagedInstances", func() {
			var jobs sync.WaitGroup
			for range 10 {
				jobs.Go(func() { read() })
			}
			jobs.Wait()
		}); lists != 1 {
			w.Errorf("ten jobs listed the VMs %d times", lists)
		}
		w.resize("3")
		w.Changed(web)
		if counts := read().Counts(); counts.Target != 3 || counts.Serving != 2 {
			w.Errorf("after the change: %+v", counts)
		}
	})
}

func TestReadOfAMissingGroupIsNotFound(t *testing.T) {
	inWorld(t, func(w *world) {
		if _, err := w.Read(w.Context(), web, time.Now()); gcp.ClassOf(err) != gcp.NotFound {
			w.Errorf("got %v", err)
		}
	})
}

func TestReadEndsWithItsContextWhileGoogleHangs(t *testing.T) {
	inWorld(t, func(w *world) {
		w.hang()
		ctx, cancel := context.WithTimeout(w.Context(), time.Second)
		defer cancel()
		if _, err := w.Read(ctx, web, time.Now()); !errors.Is(err, context.DeadlineExceeded) {
			w.Errorf("got %v", err)
		}
	})
}

func TestAJobThatGivesUpSpoilsNoOtherJobsRead(t *testing.T) {
	inWorld(t, func(w *world) {
		w.add(sandbox.GroupSpec{Size: 2})
		stall, start := make(chan struct{}), time.Now()
		w.stall = stall
		hasty, giveUp := context.WithCancel(w.Context())
		var jobs sync.WaitGroup
		jobs.Go(func() { _, _ = w.Read(hasty, web, start) })
		pass(time.Second)
		jobs.Go(func() {
			if group, err := w.Read(w.Context(), web, start); err != nil || len(group.VMs) != 2 {
				w.Errorf("got %+v and %v", group, err)
			}
		})
		pass(time.Second)
		giveUp()
		close(stall)
		jobs.Wait()
	})
}

func TestTheOverviewPutsTroubleFirstAndFollowsTheCloud(t *testing.T) {
	inWorld(t, func(w *world) {
		w.add(sandbox.GroupSpec{Name: "api", Size: 2, Spot: true})
		w.add(sandbox.GroupSpec{Size: 2})
		w.add(sandbox.GroupSpec{Name: "zeta", Location: "us-central1-f", MachineType: "a2-highgpu-1g", Size: 1})
		w.start()
		w.resize("3")
		pass(6 * time.Second)
		var got []string
		for _, group := range w.Overview(w.Context()).Groups {
			got = append(got, fmt.Sprint(group.Link.Name, " ", group.State, " ", group.Shape.MachineType, " ", group.Shape.Spot))
		}
		want := []string{"zeta trouble a2-highgpu-1g false", "web changing e2-small false", "api stable e2-small true"}
		if !slices.Equal(got, want) {
			w.Errorf("got %q, want %q", got, want)
		}

		w.must(w.cloud.Do(http.MethodDelete, webPath, ""))
		pass(time.Minute)
		if w.listed("web") != nil {
			w.Error("a deleted group is still listed")
		}
		if view := w.GroupStatus(w.Context(), web); view.Group != nil || gcp.ClassOf(view.Err) != gcp.NotFound {
			w.Errorf("a deleted group looks like %+v", view)
		}
	})
}

func TestStableGroupsCostOnlyTheLists(t *testing.T) {
	inWorld(t, func(w *world) {
		for i := range 10 {
			w.add(sandbox.GroupSpec{Name: fmt.Sprint("group-", i), Size: 2})
		}
		w.start()
		if calls := w.count("", func() { pass(time.Minute) }); calls != 14 {
			w.Errorf("%d calls in a minute while looked at, want 12 lists of groups and 2 of backend services", calls)
		}
		pass(5 * time.Minute)
		if calls := w.count("", func() { pass(10 * time.Minute) }); calls != 30 {
			w.Errorf("%d calls in ten minutes with nobody looking, want 30", calls)
		}

		pass(30 * time.Second)
		w.add(sandbox.GroupSpec{Size: 1})
		if w.listed("web") == nil {
			w.Error("the first look after a quiet spell got the old list")
		}
	})
}

func TestManyStuckGroupsStayWithinTheBudgetAndSlowDown(t *testing.T) {
	inWorld(t, func(w *world) {
		for i := range 12 {
			w.add(sandbox.GroupSpec{Name: fmt.Sprint("gpu-", i), Location: "us-central1-f", MachineType: "a2-highgpu-1g", Size: 1})
		}
		w.start()
		_, stop := w.WatchAll()
		defer stop()
		for minute := range 10 {
			if calls := w.count("", func() { pass(time.Minute) }); calls > 300/(minute+1)+30 {
				w.Errorf("%d calls in minute %d", calls, minute)
			}
		}
		for _, group := range w.Overview(w.Context()).Groups {
			w.wantProblem(group, fleet.StockOut)
		}
		if lists := w.count("gpu-0/listManagedInstances", func() { pass(10 * time.Minute) }); lists < 2 || lists > 6 {
			w.Errorf("a group that stays stuck was read %d times in ten minutes", lists)
		}
	})
}

func TestViewersCostTheSameHoweverManyAndHoweverSlow(t *testing.T) {
	cost := func(viewers int) (calls int) {
		inWorld(t, func(w *world) {
			w.add(sandbox.GroupSpec{Size: 2, Autohealing: true, MaxSize: 4})
			w.start()
			for range viewers {
				_, stop := w.Watch(web) // and never reads
				defer stop()
			}
			pass(time.Second)
			calls = w.count("", func() {
				for range 60 {
					for range viewers {
						w.look(web)
					}
					pass(time.Second)
				}
			})
		})
		return calls
	}
	if one, many := cost(1), cost(500); many != one || one < 80 {
		t.Errorf("one viewer costs %d calls and 500 cost %d", one, many)
	}
}

func TestAViewerHearsOfAChangeWithinTwoSeconds(t *testing.T) {
	inWorld(t, func(w *world) {
		w.add(sandbox.GroupSpec{Size: 2})
		w.start()
		changed, stop := w.Watch(web)
		defer stop()
		for size := 3; size < 10; size++ {
			pass(time.Duration(size) * 700 * time.Millisecond)
			w.resize(fmt.Sprint(size))
			start := time.Now()
			for w.look(web).Counts().Target != size {
				<-changed
			}
			if took := time.Since(start); took > 2*time.Second {
				w.Errorf("size %d took %v", size, took)
			}
		}
	})
}

func TestJobsComeBeforeViewers(t *testing.T) {
	inWorld(t, func(w *world) {
		w.add(sandbox.GroupSpec{Size: 1})
		w.start()
		for i := range 20 {
			name := fmt.Sprint("viewed-", i)
			w.add(sandbox.GroupSpec{Name: name, Size: 1})
			_, stop := w.Watch(groupIn("us-central1-a", name))
			defer stop()
		}
		pass(30 * time.Second)
		calls := w.count("", func() {
			for range 60 {
				start := time.Now()
				_, err := w.Read(w.Context(), web, start)
				w.must(err)
				if time.Since(start) > 0 {
					w.Fatalf("the job waited %v", time.Since(start))
				}
				pass(500 * time.Millisecond)
			}
		})
		if calls > 300 {
			w.Errorf("%d calls in half a minute: the viewers are not held to their share", calls)
		}
	})
}

func TestTheLastReadingStaysWhileGoogleFails(t *testing.T) {
	for class, fault := range map[gcp.Class]sandbox.Fault{gcp.Unreachable: sandbox.Outage(), gcp.RateLimited: sandbox.RateLimited()} {
		t.Run(string(class), func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.add(sandbox.GroupSpec{Size: 2})
				w.start()
				_, stop := w.Watch(web)
				defer stop()
				pass(5 * time.Second)
				w.must(w.cloud.Inject(fault))
				lost := time.Now()
				pass(3 * time.Minute)
				// A failed read is three tries.
				if calls := w.count("", func() { pass(5 * time.Minute) }); calls > 5*3*3 {
					w.Errorf("%d calls in five minutes of failure", calls)
				}
				overview, view := w.Overview(w.Context()), w.GroupStatus(w.Context(), web)
				if status := overview.Projects[0]; len(overview.Groups) != 1 || gcp.ClassOf(status.Err) != class || status.ReadAt.After(lost) {
					w.Errorf("the overview has %d groups and %+v", len(overview.Groups), status)
				}
				if gcp.ClassOf(view.Err) != class || len(view.Group.VMs) != 2 || view.Group.ReadAt.After(lost) {
					w.Errorf("the view is %+v", view)
				}

				w.must(w.cloud.Lift(fault))
				pass(65 * time.Second)
				w.must(w.Overview(w.Context()).Projects[0].Err)
				w.look(web)
			})
		})
	}
}

func TestAHangingGoogleDoesNotHoldUpAPage(t *testing.T) {
	inWorld(t, func(w *world) {
		w.add(sandbox.GroupSpec{Size: 2})
		w.start()
		w.look(web)
		w.hang()
		pass(time.Minute)
		start := time.Now()
		if view := w.GroupStatus(w.Context(), web); view.Err == nil || len(view.Group.VMs) != 2 || time.Since(start) > 2*time.Second {
			w.Errorf("after %v the view is %+v", time.Since(start), view)
		}
	})
}

func TestAGroupMissingFromAPartialListIsNotDeleted(t *testing.T) {
	inWorld(t, func(w *world) {
		w.add(sandbox.GroupSpec{Size: 1})
		w.add(sandbox.GroupSpec{Name: "far", Location: "europe-west4-a", Size: 1})
		w.start()
		w.must(w.cloud.Inject(sandbox.Unreachable("europe-west4-a")))
		lost := time.Now()
		w.must(w.cloud.Do(http.MethodDelete, webPath, ""))
		pass(time.Minute)
		if far := w.listed("far"); far == nil || far.ReadAt.After(lost) {
			w.Errorf("the group in the unreachable zone is %+v, want its old reading", far)
		}
		if w.listed("web") != nil {
			w.Error("a group that Google says is gone is still listed")
		}
		if got := w.Overview(w.Context()).Projects[0].Unreachable; !slices.Equal(got, []string{"zones/europe-west4-a"}) {
			w.Errorf("unreachable = %v", got)
		}
	})
}

func TestOnlyConfiguredProjectsCanBeLookedAt(t *testing.T) {
	inWorld(t, func(w *world) {
		other := web
		other.Project = "another"
		var view fleet.GroupStatus
		if calls := w.count("", func() { view = w.GroupStatus(w.Context(), other) }); calls > 0 || gcp.ClassOf(view.Err) != gcp.NotFound {
			w.Errorf("%d calls, and %v", calls, view.Err)
		}
	})
}

func TestVMsCarryTheirAddressAndTimeInState(t *testing.T) {
	inWorld(t, func(w *world) {
		w.add(sandbox.GroupSpec{Size: 6, Location: "us-central1"})
		for _, vm := range w.look(groupIn("us-central1", "web")).VMs {
			if age := time.Since(vm.Since); vm.Machine.InternalIP == "" || !vm.SinceExact || age < time.Hour || age > 61*time.Minute {
				w.Errorf("%s has %+v and has served for %v", vm.Link.Name, vm.Machine, age)
			}
		}
	})
}
