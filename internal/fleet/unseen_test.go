package fleet_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"drover/internal/fleet"
	"drover/internal/health"
	"drover/internal/sandbox"
)

// settle starts the watcher, and lets it forget that anybody has looked.
func (w *world) settle() {
	w.start()
	pass(3 * time.Minute)
}

// unseen returns a group's reading as alerts and metrics get it.
func (w *world) unseen(name string) *fleet.Group {
	w.Helper()
	groups := w.LastOverview().Groups
	i := slices.IndexFunc(groups, func(g *fleet.Group) bool { return g.Link.Name == name })
	if i < 0 {
		w.Fatalf("%s is not listed", name)
	}
	return groups[i]
}

// within returns how long a condition takes to hold, which must be less than the limit.
func (w *world) within(limit time.Duration, what string, holds func() bool) time.Duration {
	w.Helper()
	start := time.Now()
	for ; !holds(); pass(time.Second) {
		if time.Since(start) >= limit {
			w.Fatalf("%s took over %v", what, limit)
		}
	}
	return time.Since(start)
}

func (w *world) becomes(name string, state fleet.State) *fleet.Group {
	w.Helper()
	w.within(2*time.Minute, name+" becoming "+string(state), func() bool { return w.unseen(name).State == state })
	return w.unseen(name)
}

// stays checks at every second that web's trouble is headed by one title, or with "" that it has none.
func (w *world) stays(title string, d time.Duration) {
	w.Helper()
	for start := time.Now(); time.Since(start) < d; pass(time.Second) {
		if g := w.unseen("web"); heading(g) != title {
			w.Fatalf("after %v the group is %s with %v, want %q", time.Since(start), g.State, g.Trouble, title)
		}
	}
}

func heading(g *fleet.Group) string {
	if len(g.Trouble) == 0 {
		return ""
	}
	return g.Trouble[0].Title
}

func (w *world) vmNames(group string) (names []string) {
	snapshot, err := w.cloud.Snapshot(group)
	w.must(err)
	for _, vm := range snapshot.VMs {
		names = append(names, vm.Name)
	}
	return names
}

func (w *world) setHealth(serving bool, vms ...string) {
	for _, name := range vms {
		w.must(w.cloud.SetHealth(name, serving))
	}
}

func TestAnOutageIsSeenAndHeldWithNobodyLooking(t *testing.T) {
	for name, judge := range map[string]func(*world){
		"backend service front": func(w *world) { w.must(w.cloud.AddBackendService("front", "web")) },
		"target pool front":     func(w *world) { w.must(w.cloud.AddTargetPool("front", "web", true)) },
		"health check web": func(w *world) {
			w.must(w.cloud.Do(http.MethodPatch, webPath, `{"instanceLifecyclePolicy": {"onFailedHealthCheck": "DO_NOTHING"}}`))
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.add(sandbox.GroupSpec{Size: 2, Autohealing: name == "health check web"})
				judge(w)
				w.settle()
				if g := w.unseen("web"); g.Counts().Serving != 2 || g.Evidence() != fleet.Reported {
					w.Fatalf("a healthy group has %+v, %s", g.Counts(), g.Evidence())
				}
				w.setHealth(false, w.vmNames("web")...)
				g := w.becomes("web", fleet.Troubled)
				if g.Counts().Serving != 0 || !strings.Contains(g.Trouble[0].Cause, name) {
					w.Errorf("the outage is %+v with %v", g.Counts(), g.Trouble)
				}
				w.stays(heading(g), 10*time.Minute)
				w.look(web)
				w.must(w.cloud.Inject(sandbox.Outage()))
				w.stays(heading(g), 3*time.Minute)
				w.must(w.cloud.Lift(sandbox.Outage()))
				w.stays(heading(g), 3*time.Minute)

				w.setHealth(true, w.vmNames("web")...)
				if counts := w.becomes("web", fleet.Steady).Counts(); counts.Serving != 2 {
					w.Errorf("after the outage: %+v", counts)
				}
				w.stays("", 5*time.Minute)
			})
		})
	}
}

func TestABalancerThatCannotBeReadEndsNoTrouble(t *testing.T) {
	inWorld(t, func(w *world) {
		w.add(sandbox.GroupSpec{Size: 3})
		w.must(w.cloud.AddBackendService("front", "web"))
		w.settle()
		w.setHealth(false, w.vmNames("web")[0])
		g := w.becomes("web", fleet.Troubled)
		if problem := w.wantProblem(g, fleet.NotServing, "backend service front"); len(problem.VMs) != 1 || g.Counts().Serving != 2 {
			w.Errorf("%+v with %+v", g.Counts(), problem)
		}
		w.must(w.cloud.Inject(sandbox.MissingPermission("compute.backendServices.get")))
		w.stays("Some VMs do not serve", 5*time.Minute)
		w.must(w.cloud.Lift(sandbox.MissingPermission("compute.backendServices.get")))
		w.stays("Some VMs do not serve", 5*time.Minute)
	})
}

func TestAServerThatStartsInAnOutageNeverCallsTheGroupWell(t *testing.T) {
	inWorld(t, func(w *world) {
		w.add(sandbox.GroupSpec{Size: 2, Image: "app-broken"})
		w.must(w.cloud.AddBackendService("front", "web"))
		w.start()
		w.within(10*time.Second, "the trouble", func() bool {
			g := w.unseen("web")
			if g.State == fleet.Steady && !g.Unchecked {
				w.Fatalf("the group is called stable, with %+v", g.Counts())
			}
			return g.State == fleet.Troubled
		})
	})
}

func TestGrowingAndShrinkingBehindABalancerIsNoTrouble(t *testing.T) {
	inWorld(t, func(w *world) {
		w.add(sandbox.GroupSpec{Size: 2})
		w.must(w.cloud.AddBackendService("front", "web"))
		w.settle()
		for _, size := range []int{6, 1, 0, 3} {
			w.resize(fmt.Sprint(size))
			w.stays("", 130*time.Second)
			if g := w.unseen("web"); g.Counts().Serving != size || g.State != fleet.Steady {
				w.Errorf("at a size of %d the group is %s with %+v", size, g.State, g.Counts())
			}
		}
	})
}

func TestACheckHookIsAskedWithNobodyLooking(t *testing.T) {
	inWorld(t, func(w *world) {
		var verdict atomic.Int32
		verdict.Store(int32(health.Healthy))
		w.AskHooksWith(func(_ context.Context, g *fleet.Group) (*health.Source, error) {
			source := &health.Source{Name: "check hook ready", Verdicts: map[string]health.Report{}}
			for _, vm := range g.VMs {
				source.Verdicts[vm.Link.Name] = health.Report{State: health.State(verdict.Load())}
			}
			return source, nil
		})
		w.add(sandbox.GroupSpec{Size: 2})
		w.settle()
		verdict.Store(int32(health.Unhealthy))
		w.wantProblem(w.becomes("web", fleet.Troubled), fleet.NotServing, "check hook ready")
		w.stays("No VM serves", 5*time.Minute)
	})
}

func TestStoppedVMsAreSeenWithNobodyLooking(t *testing.T) {
	inWorld(t, func(w *world) {
		w.add(sandbox.GroupSpec{Size: 2})
		w.must(w.cloud.Do(http.MethodPatch, webPath, `{"instanceLifecyclePolicy": {"defaultActionOnFailure": "DO_NOTHING"}}`))
		w.settle()
		for _, name := range w.vmNames("web") {
			w.must(w.cloud.Do(http.MethodPost, "zones/us-central1-a/instances/"+name+"/stop", ""))
		}
		if counts := w.becomes("web", fleet.Troubled).Counts(); counts.Running != 0 || counts.Serving != 0 {
			w.Errorf("with every VM stopped: %+v", counts)
		}
		w.stays("VMs are down and repairs are off", 10*time.Minute)
	})
}

func TestARepairLoopIsSeenAndHeldWithNobodyLooking(t *testing.T) {
	inWorld(t, func(w *world) {
		w.settle()
		w.add(sandbox.GroupSpec{Size: 2, Autohealing: true, Image: "app-flaky", Age: time.Second})
		pass(time.Minute)
		w.within(time.Minute, "the loop", func() bool { return heading(w.unseen("web")) == "Autohealing is going round in a loop" })
		w.stays("Autohealing is going round in a loop", 15*time.Minute)
	})
}

func TestVMsAreCalledServingOnlyOnASourcesWord(t *testing.T) {
	inWorld(t, func(w *world) {
		w.add(sandbox.GroupSpec{Name: "bare", Size: 2})
		w.add(sandbox.GroupSpec{Name: "healed", Size: 2, Autohealing: true})
		w.add(sandbox.GroupSpec{Size: 2})
		w.must(w.cloud.AddBackendService("front", "web"))
		w.must(w.cloud.Inject(sandbox.SilentBalancer("front")))
		w.settle()
		for name, want := range map[string]string{
			"bare": "stable none 2 2 []", "healed": "stable reported 2 2 []", "web": "stable unknown 2 0 [backend service front reports nothing]",
		} {
			for _, g := range []*fleet.Group{w.unseen(name), w.look(groupIn("us-central1-a", name))} {
				if got := fmt.Sprint(g.State, " ", g.Evidence(), " ", g.Counts().Running, g.Counts().Serving, g.Doubts()); got != want {
					w.Errorf("%s, with VMs %t, is %q, want %q", name, g.Detailed(), got, want)
				}
			}
		}
	})
}

// balance puts groups behind one backend service.
func (w *world) balance(groups []*fleet.Group) {
	name := "front-" + groups[0].Link.Name
	var backends []string
	for _, g := range groups {
		backends = append(backends, fmt.Sprintf(`{"group": %q}`, g.Manager.GetInstanceGroup()))
	}
	w.must(w.cloud.Do(http.MethodPost, "global/healthChecks", `{"name": "`+name+`", "type": "HTTP", "httpHealthCheck": {"port": 80}}`))
	w.must(w.cloud.Do(http.MethodPost, "global/backendServices",
		fmt.Sprintf(`{"name": %q, "healthChecks": ["global/healthChecks/%[1]s"], "backends": [%s]}`, name, strings.Join(backends, ","))))
}

// outageAmong makes a fleet of balanced groups, fails some of them at once, and returns how long the last takes to
// show. They are spread over the fleet, so one has only just been probed.
func outageAmong(t *testing.T, groups, failing int, limit time.Duration) (took time.Duration, peak int) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, sandbox.Options{Groups: groups, VMs: 2}, nil)
		w.start()
		all := w.LastOverview().Groups
		for some := range slices.Chunk(all, 50) {
			w.balance(some)
		}
		var victims []string
		for i := 1; i < groups; i += groups / failing { // those with no autohealing, of which Google's lists tell nothing
			victims = append(victims, fmt.Sprintf("group-%04d", i+1))
		}
		pass(limit)
		w.within(limit, "the first round", func() bool {
			return !slices.ContainsFunc(w.LastOverview().Groups, func(g *fleet.Group) bool { return g.Unchecked || g.Counts().Serving != 2 })
		})
		for _, name := range victims {
			w.setHealth(false, w.vmNames(name)...)
		}
		took = w.within(limit, "the outage", func() bool { return w.LastOverview().Groups[len(victims)-1].State == fleet.Troubled })
		usage := w.cloud.RateUsage()
		if peak = usage.Peak; usage.Refused > 0 {
			t.Errorf("Google refused %d calls", usage.Refused)
		}
	})
	return took, peak
}

func TestAnOutageShowsWithinTwoMinutesAmong500BalancedGroups(t *testing.T) {
	if testing.Short() {
		t.Skip("it is slow; make test-all runs it")
	}
	took, peak := outageAmong(t, 500, 250, 2*time.Minute)
	t.Logf("the last of 250 outages showed after %v, with at most %d tokens a minute of any quota", took, peak)
}

func TestGKENodesThatABalancerFailsAreNoTrouble(t *testing.T) {
	inWorld(t, func(w *world) {
		const nodes = "gke-demo-pool-1234-grp"
		w.add(sandbox.GroupSpec{Name: nodes, Size: 2, Image: "app-broken"})
		w.must(w.cloud.AddBackendService("front", nodes))
		w.settle()
		for _, g := range []*fleet.Group{w.unseen(nodes), w.look(groupIn("us-central1-a", nodes))} {
			if g.State != fleet.Steady || g.Unchecked {
				w.Errorf("the group is %s with %v", g.State, g.Trouble)
			}
		}
	})
}

func TestTheTimeThatAnOutageTakesToShowAmong5000Groups(t *testing.T) {
	if os.Getenv("DROVER_TEST_LARGE") == "" {
		t.Skip("it takes minutes; DROVER_TEST_LARGE=1 runs it")
	}
	took, peak := outageAmong(t, 5000, 100, 10*time.Minute)
	t.Logf("the last of 100 outages showed after %v, with at most %d tokens a minute of any quota", took, peak)
}

func TestLosingTheListOfBalancersEndsNoTrouble(t *testing.T) {
	inWorld(t, func(w *world) {
		w.add(sandbox.GroupSpec{Size: 2})
		w.must(w.cloud.AddBackendService("front", "web"))
		w.settle()
		w.setHealth(false, w.vmNames("web")...)
		w.becomes("web", fleet.Troubled)
		w.must(w.cloud.Inject(sandbox.MissingPermission("compute.backendServices.list")))
		w.stays("No VM serves", 3*time.Minute)
		g, err := w.Read(w.Context(), web, time.Now())
		if err != nil || g.Counts().Serving != 0 {
			w.Errorf("a job reads %+v: %v", g.Counts(), err)
		}
	})
}
