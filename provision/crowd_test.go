package provision

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"

	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/sandbox"
	"drover/provision/request"
)

// inCrowd runs a test in a world with Google's rate quotas and so many groups of four, which it gets the plans of.
func inCrowd(t *testing.T, groups int, test func(*world, []*plan.Plan)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := newWorldWith(t, sandbox.Options{OpDelay: 2 * time.Second, BootDelay: 10 * time.Second, RateQuota: gcp.DefaultRateQuota})
		var plans []*plan.Plan
		for i := range groups {
			plans = append(plans, webPlan("name", fmt.Sprint("web-", i), "group.targetSize", "4", "rollout", "{soak: 20s, steps: [1, 100%]}"))
		}
		for _, j := range w.beginAll(plans, "app-v1") {
			w.ends(j, job.Succeeded)
		}
		test(w, plans)
	})
}

// beginAll submits eight plans at a time.
func (w *world) beginAll(plans []*plan.Plan, image string) []*job.Job {
	jobs := make([]*job.Job, len(plans))
	var requests errgroup.Group
	requests.SetLimit(8)
	for i, p := range plans {
		requests.Go(func() (err error) {
			start := time.Now()
			jobs[i], err = w.applyChange(request.Change{Plan: onImage(p, image)}, request.Consent{})
			if time.Since(start) > 3*time.Second {
				return fmt.Errorf("a request waited %v", time.Since(start))
			}
			return err
		})
	}
	w.ok(requests.Wait())
	return jobs
}

// rollAll rolls the plans to an image at once, and returns how long that took.
func (w *world) rollAll(plans []*plan.Plan, image string) time.Duration {
	start := time.Now()
	for _, j := range w.beginAll(plans, image) {
		w.ends(j, job.Succeeded)
		w.want(!strings.Contains(w.log(j), "again"), "something had to start again although Google is well:\n%s", w.log(j))
	}
	return time.Since(start)
}

var ownName = regexp.MustCompile(`web-\d+[^/]*`)

func tally(calls []sent) string {
	counts := map[string]int{}
	for _, call := range calls {
		counts[call.method+" "+ownName.ReplaceAllString(call.path, "NAME")]++
	}
	var lines strings.Builder
	for _, call := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&lines, "%6d %s\n", counts[call], call)
	}
	return lines.String()
}

func TestAHundredRolloutsShareTheirReadsAndStayWithinTheQuotas(t *testing.T) {
	if testing.Short() {
		t.Skip("it is slow; make test-all runs it")
	}
	inCrowd(t, 101, func(w *world, plans []*plan.Plan) {
		time.Sleep(time.Minute)
		alone := w.rollAll(plans[:1], "app-v2")
		w.wire.breakWith(nil)
		together := w.rollAll(plans[1:], "app-v2")
		calls, usage := w.wire.all(), w.cloud.RateUsage()
		t.Logf("%v alone, %v together, %+v, and %d calls:\n%s", alone, together, usage, len(calls), tally(calls))
		w.want(together <= 2*alone && len(calls) <= 45*100 && usage.Refused == 0, "that is too slow, or costs too much")
	})
}

func TestASoakInACrowdIsStillWatched(t *testing.T) {
	inCrowd(t, 10, func(w *world, plans []*plan.Plan) {
		for i := range plans { // so that a failure shows in no list
			plans[i] = edited(plans[i], "group.instanceLifecyclePolicy.onFailedHealthCheck", "DO_NOTHING")
		}
		for _, j := range w.beginAll(plans, "app-v1") {
			w.ends(j, job.Succeeded)
		}
		jobs := w.beginAll(plans, "app-v2")
		soaking := w.until(jobs[0], func(j *job.Job) bool { return j.Rollout().Phase == job.Soaking })
		w.want(w.config.Fleet.Following(plans[0].Key().Group()).Crowded, "the jobs are no crowd")
		canary := slices.Collect(maps.Keys(soaking.Rollout().Moved))[0]
		time.Sleep(6 * time.Second)
		w.ok(w.cloud.SetHealth(canary, false))
		time.Sleep(6 * time.Second)
		w.ok(w.cloud.SetHealth(canary, true))
		w.ends(jobs[0], job.RolledBack, "was healthy and then failed")
	})
}

func TestASilentBalancerRollsNoGoodTemplateBack(t *testing.T) {
	for name, checked := range map[string]bool{"beside autohealing": true, "alone": false} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				p := webPlan()
				if !checked {
					p.HealthCheck = nil
				}
				w.apply(p)
				w.ok(w.cloud.Inject(sandbox.SilentBalancer("front")))
				w.balance()
				j := w.begin(onImage(p, "app-v2"))
				if checked {
					w.ends(j, job.Succeeded)
				} else {
					w.ends(j, job.Paused, "backend service front reports nothing")
				}
			})
		})
	}
}
