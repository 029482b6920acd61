package provision

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/request"
)

// trial is a job to be broken.
type trial struct {
	// start prepares the world and starts the job.
	start func(*world) *job.Job
	ends  job.State
	// verify holds whatever else must be true afterwards.
	verify func(*world)
}

// pollsBroken is how many of a read's repeats are broken. Every change, and every wait for one, is.
const pollsBroken = 2

// breakEverywhere runs a job once to learn its calls. It then runs it again for each call, with a crash before it, with
// a crash after it and with its reply lost. Each time the job must end as the first did, with the same resources in the
// cloud and every one of them in a ledger.
func breakEverywhere(t *testing.T, tr trial) {
	t.Helper()
	t.Parallel()
	var calls []sent
	var inventory []string
	run := func(t *testing.T, choose func(sent) fault) *world {
		w := newWorld(t)
		j := tr.start(w)
		w.wire.breakWith(choose)
		w.ends(j, tr.ends)
		return w
	}
	synctest.Test(t, func(t *testing.T) {
		w := run(t, nil)
		calls, inventory = w.wire.all(), w.inventory()
		tr.verify(w)
	})
	if !slices.ContainsFunc(calls, sent.changes) {
		t.Fatal("the job changed nothing")
	}
	if testing.Short() {
		t.Skip("the job ran unbroken; make test-all breaks it at every call")
	}
	for _, call := range calls {
		if call.nth >= pollsBroken && !call.changes() && plan.ShortName(call.path) != "wait" {
			continue
		}
		for _, chosen := range []fault{crashBefore, crashAfter, loseReply} {
			t.Run(fmt.Sprintf("%s %s %s %d", chosen, call.method, call.path, call.nth), func(t *testing.T) {
				t.Parallel()
				synctest.Test(t, func(t *testing.T) {
					var fired atomic.Bool
					w := run(t, func(made sent) fault {
						if made.method != call.method || made.path != call.path || made.nth != call.nth {
							return ""
						}
						fired.Store(true)
						return chosen
					})
					if !fired.Load() && call.nth > 0 && plan.ShortName(call.path) == "wait" {
						t.Skip("this run waited less often, which depends on where its slices end")
					}
					w.want(fired.Load(), "the call was never made")
					w.want(slices.Equal(w.inventory(), inventory), "the cloud holds %v, want %v", w.inventory(), inventory)
					w.want(slices.Equal(w.owned(), inventory), "the ledger holds %v, want %v", w.owned(), inventory)
					tr.verify(w)
				})
			})
		}
	}
}

// applying is the trial of a plan applied on top of any earlier ones.
func applying(plans ...*plan.Plan) trial {
	last := plans[len(plans)-1]
	return trial{
		start: func(w *world) *job.Job {
			for _, earlier := range plans[:len(plans)-1] {
				w.apply(earlier)
			}
			return w.begin(last)
		},
		ends:   job.Succeeded,
		verify: func(w *world) { w.wantNoChange(last) },
	}
}

// destroying is the trial of a plan's destruction.
func destroying(p *plan.Plan) trial {
	return trial{
		start: func(w *world) *job.Job {
			return must(w.submitted(request.Destroy{PlanID: w.apply(p).PlanID}, request.Consent{DataLoss: true}))
		},
		ends:   job.Succeeded,
		verify: func(w *world) { w.want(len(w.inventory()) == 0, "left behind: %v", w.inventory()) },
	}
}

func autoscaled(p *plan.Plan) *plan.Plan {
	return edited(p, "autoscaling", "{minNumReplicas: 2, maxNumReplicas: 4}")
}

func TestCreationSurvivesEveryFault(t *testing.T) {
	breakEverywhere(t, applying(autoscaled(webPlan())))
}

func TestDestructionSurvivesEveryFault(t *testing.T) {
	breakEverywhere(t, destroying(autoscaled(webPlan())))
}

func TestChangeInPlaceSurvivesEveryFault(t *testing.T) {
	breakEverywhere(t, applying(autoscaled(webPlan()),
		webPlan("group.targetSize", "3", "group.namedPorts", "[{name: http, port: 80}]", "healthCheck", "")))
}

func TestRolloutSurvivesEveryFault(t *testing.T) {
	before := autoscaled(webPlan("rollout.soak", "2s"))
	tr := applying(before, onImage(before, "app-v2"))
	tr.verify = func(w *world) {
		w.wantSettled(onImage(before, "app-v2"))
		w.wantNoChange(onImage(before, "app-v2"))
	}
	breakEverywhere(t, tr)
}

func TestStatefulRolloutSurvivesEveryFault(t *testing.T) {
	before := withState(webPlan("rollout.soak", "2s"), "NEVER")
	tr := applying(before, onImage(before, "app-v2"))
	tr.verify = func(w *world) {
		w.wantSettled(onImage(before, "app-v2"))
		updates := slices.DeleteFunc(w.wire.changes(), func(call sent) bool { return plan.ShortName(call.path) != string(job.ApplyUpdates) })
		w.want(len(updates) <= 3, "two VMs and one broken call took %d updates", len(updates))
	}
	breakEverywhere(t, tr)
}

func TestRollbackSurvivesEveryFault(t *testing.T) {
	tr := applying(webPlan(), onImage(webPlan(), "app-flaky"))
	tr.ends, tr.verify = job.RolledBack, func(w *world) {
		w.wantSettled(webPlan())
		w.wantNoChange(webPlan())
	}
	breakEverywhere(t, tr)
}
