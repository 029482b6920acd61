package provision

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/sandbox"
	"drover/provision/kind"
	"drover/provision/request"
)

var (
	front            = plan.Link{Project: "demo-project", Collection: plan.BackendServices, Name: "front"}
	consentToReplace = request.Consent{Replace: true}
)

func inZones(p *plan.Plan, letters string) *plan.Plan {
	var zones []string
	for _, letter := range letters {
		zones = append(zones, fmt.Sprintf("{zone: us-central1-%c}", letter))
	}
	return edited(p, "location", "us-central1", "group.distributionPolicy.zones", "["+strings.Join(zones, ", ")+"]")
}

// subject returns the group that a plan stands for now.
func (w *world) subject(p *plan.Plan) plan.Link {
	if stored, err := w.store.PlanByKey(w.ctx, p.Key()); err == nil {
		return stored.Link
	}
	return p.Key().Group()
}

func (w *world) backends() []*computepb.Backend {
	return must(w.outside.BackendService(w.ctx, front)).GetBackends()
}

func (w *world) groupNames() (names []string) {
	for _, group := range must(w.outside.Groups(w.ctx, front.Project)).Items {
		names = append(names, group.GetName())
	}
	return names
}

// wantOnlyBackend holds that the plan's group is the only one, is the service's only backend, and has its size.
func (w *world) wantOnlyBackend(p *plan.Plan, size int) {
	w.t.Helper()
	link, backends := w.subject(p), w.backends()
	w.want(slices.Equal(w.groupNames(), []string{link.Name}), "the groups are %v, want only %s", w.groupNames(), link.Name)
	w.want(len(backends) == 1 && plan.LinkOf(backends[0].GetGroup()) == link.In(plan.InstanceGroups) &&
		(backends[0].CapacityScaler == nil || backends[0].GetCapacityScaler() > 0), "the backends are %v", backends)
	serving := must(w.cloud.Snapshot(link.Name)).Serving
	w.want(serving == size, "%d VMs serve, want %d", serving, size)
}

// traffic follows the sandbox's own record of who serves, in whichever groups the service sends requests to.
type traffic struct {
	mu       sync.Mutex
	serving  map[string]int
	attached []string
	fewest   int
}

func (t *traffic) count() {
	total := 0
	for _, group := range t.attached {
		total += t.serving[group]
	}
	t.fewest = min(t.fewest, total)
}

func (t *traffic) least() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.fewest
}

func (w *world) watchTraffic(group string) *traffic {
	now := must(w.cloud.Snapshot(group))
	t := &traffic{serving: map[string]int{now.InstanceGroup: now.Serving}, attached: []string{now.InstanceGroup}, fewest: now.Serving}
	w.cloud.Observe(func(now sandbox.Snapshot) {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.serving[now.InstanceGroup] = now.Serving
		t.count()
	})
	w.cloud.ObserveBackends(func(groups []string) {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.attached = groups
		t.count()
	})
	return t
}

// balanced applies a plan, and has another tool put its group behind the service.
func (w *world) balanced(p *plan.Plan) *traffic {
	w.apply(p)
	w.balance()
	return w.watchTraffic(p.Name)
}

func (w *world) replace(p *plan.Plan) *job.Job {
	return must(w.applyChange(request.Change{Plan: p}, consentToReplace))
}

func TestAReplacementKeepsTheTrafficServed(t *testing.T) {
	four := webPlan("group.targetSize", "4", "group.namedPorts", "[{name: http, port: 80}]")
	regional := inZones(four, "ab")
	for name, plans := range map[string][2]*plan.Plan{
		"other zones":     {regional, inZones(four, "bc")},
		"another network": {four, edited(four, "instance.networkInterfaces[1]", "{network: storage, subnetwork: storage}")},
		"another port":    {four, edited(onImage(four, "app-v2"), "group.namedPorts", "[{name: http, port: 8080}]")},
		"every release":   {four, edited(onImage(four, "app-v2"), "rollout.mode", "replace")},
		"to a region":     {four, edited(regional, "replaces", "us-central1-a/web")},
		"autoscaled":      {edited(regional, "autoscaling", "{minNumReplicas: 4, maxNumReplicas: 9}"), edited(inZones(four, "bc"), "autoscaling", "{minNumReplicas: 4, maxNumReplicas: 9}")},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				traffic, after := w.balanced(plans[0]), plans[1]
				if !w.preview(after).Replacement.Consented {
					_, err := w.applyChange(request.Change{Plan: after}, request.Consent{})
					w.wantRefusal(err, request.ReplaceNotAllowed, "take the place")
				}
				w.ends(w.replace(after), job.Succeeded)
				w.want(traffic.least() == 4, "%d VMs took traffic at one point", traffic.least())
				w.wantOnlyBackend(after, 4)
				w.wantNoChange(after)
				w.wantState(after, job.InPlace)
				w.want(slices.Equal(w.owned(), w.inventory()), "the ledger holds %v of %v", w.owned(), w.inventory())
				if after.Replaces != "" {
					w.wantState(plans[0], job.NotApplied)
				}
			})
		})
	}
}

func TestAReplacedGroupIsThePlansOwn(t *testing.T) {
	inWorld(t, func(w *world) {
		after := inZones(webPlan(), "bc")
		w.apply(inZones(webPlan(), "ab"))
		id := w.ends(w.replace(after), job.Succeeded).PlanID
		link := w.subject(after)
		w.want(link.Name != "web", "the group has kept its name")

		resize := w.ends(must(w.submitAction(link, kind.Action{Verb: job.ResizeGroup, Size: new(3)}, request.Consent{})), job.Succeeded)
		w.want(resize.Key == after.Key() && resize.Subject() == link, "the action is filed under %v", resize.Key)
		w.wantDrift(link, "group.targetSize")
		w.apply(onImage(after, "app-v2"))
		w.want(w.subject(after) == link, "a rollout replaced the group")

		// The size that somebody gave the group is carried over, and stays drift.
		again := onImage(inZones(webPlan(), "ac"), "app-v2")
		w.ends(w.replace(again), job.Succeeded)
		w.want(must(w.cloud.Snapshot(w.subject(again).Name)).Serving == 3, "the size was not carried over")
		w.wantDrift(w.subject(again), "group.targetSize")

		w.ends(must(w.submitted(request.Destroy{PlanID: id}, consentToAll)), job.Succeeded)
		w.want(len(w.inventory()) == 0, "left behind: %v", w.inventory())
	})
}

func TestABadSuccessorIsDeletedAndTheOldGroupIsUntouched(t *testing.T) {
	for name, edits := range map[string][]string{"broken": nil, "flaky": nil, "judged by the balancer alone": {"healthCheck", ""}} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				before, image := inZones(webPlan(edits...), "ab"), "app-broken"
				if name == "flaky" {
					image = "app-flaky"
				}
				traffic, ids := w.balanced(before), w.vmIDs(before)
				w.ends(w.replace(onImage(inZones(before, "bc"), image)), job.RolledBack)
				w.want(traffic.least() == 2 && slices.Equal(w.vmIDs(before), ids), "the old group lost a VM")
				w.wantOnlyBackend(before, 2)
				w.wantState(before, job.InPlace)
			})
		})
	}
}

func TestAReplacementPausesAndAbortsAtEveryStep(t *testing.T) {
	before := inZones(webPlan("rollout.soak", "4s"), "ab")
	after := inZones(before, "bc")
	for number := 1; number <= 10; number++ {
		for _, command := range []job.Command{job.Pause, job.Abort} {
			t.Run(fmt.Sprint(command, number), func(t *testing.T) {
				inWorld(t, func(w *world) {
					traffic, j := w.balanced(before), w.replace(after)
					j = w.until(j, func(j *job.Job) bool { return j.Steps[min(number, len(j.Steps))-1].State != job.StepWaiting })
					want, ends := after, job.Succeeded
					switch err := w.Command(w.ctx, owner, j.ID, command); {
					case err != nil:
						w.want(j.Promotion().State != job.StepWaiting || j.Rollout().Phase == job.Restoring, "%s was refused before the promotion: %v", command, err)
					case command == job.Abort:
						want, ends = before, job.RolledBack
					case w.until(j, atRest).State == job.Paused:
						changes := len(w.wire.changes())
						time.Sleep(time.Minute)
						w.want(len(w.wire.changes()) == changes, "the paused job went on")
						w.command(j, job.Resume)
					}
					w.ends(j, ends)
					w.want(traffic.least() == 2, "%d VMs took traffic at one point", traffic.least())
					w.wantOnlyBackend(want, 2)
					w.wantState(want, job.InPlace)
				})
			})
		}
	}
}

func TestWhatAStoppedReplacementLeavesIsShownAndThenDeleted(t *testing.T) {
	inWorld(t, func(w *world) {
		before := inZones(webPlan(), "ab")
		traffic, j := w.balanced(before), w.replace(inZones(before, "bc"))
		w.until(j, func(j *job.Job) bool { return j.Rollout().Growth.Size == 2 && j.Rollout().Phase == job.Soaking })
		w.command(j, job.Stop)
		w.ends(j, job.Stopped)
		w.wantState(before, job.Mixed)
		w.apply(before)
		w.want(traffic.least() == 2, "%d VMs took traffic at one point", traffic.least())
		w.wantOnlyBackend(before, 2)
		w.wantState(before, job.InPlace)
	})
}

func TestAReplacementPausesIfAnotherToolDetachesTheSuccessor(t *testing.T) {
	inWorld(t, func(w *world) {
		before := inZones(webPlan("rollout.soak", "1m"), "ab")
		traffic, j := w.balanced(before), w.replace(inZones(before, "bc"))
		w.until(j, func(j *job.Job) bool { return j.Rollout().Growth.Size == 2 && j.Rollout().Phase == job.Soaking })
		service := must(w.outside.BackendService(w.ctx, front))
		w.ok(w.cloud.Do(http.MethodPatch, "global/backendServices/front",
			string(plan.Canonical(&computepb.BackendService{Fingerprint: service.Fingerprint, Backends: service.Backends[:1]}))))
		w.ends(j, job.Paused, "out of backend service front")
		w.want(traffic.least() == 2, "%d VMs took traffic at one point", traffic.least())
	})
}

func TestAPlanThatIsStuckInASoldOutZoneIsTakenOver(t *testing.T) {
	inWorld(t, func(w *world) {
		stuck := webPlan("location", "us-central1-f", "instance.machineType", "a2-highgpu-1g", "group.targetSize", "1")
		waiting := w.until(w.begin(stuck), func(j *job.Job) bool {
			return slices.ContainsFunc(j.Steps, func(s job.Step) bool { return s.Remedy != "" })
		})
		moved := edited(stuck, "location", "us-central1-a", "replaces", "us-central1-f/web")
		w.apply(moved)
		w.ends(waiting, job.Cancelled)
		w.want(w.subject(moved) == moved.Key().Group() && len(w.groupNames()) == 1, "the groups are %v", w.groupNames())
		w.wantState(stuck, job.NotApplied)
		w.wantState(moved, job.InPlace)
		w.want(slices.Equal(w.owned(), w.inventory()), "the ledger holds %v of %v", w.owned(), w.inventory())
	})
}

func TestAStatefulGroupIsNotReplaced(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(inZones(withState(webPlan(), "NEVER"), "ab"))
		_, err := w.applyChange(request.Change{Plan: inZones(withState(webPlan(), "NEVER"), "bc")}, consentToReplace)
		w.wantRefusal(err, request.Invalid, "nothing moves its disks")
	})
}

func TestAGroupJoinsItsBackendsAndLeavesTheOthersAlone(t *testing.T) {
	inWorld(t, func(w *world) {
		w.balanced(webPlan())
		theirs := w.backends()[0]
		p := webPlan("name", "extra", "backends", "[{service: front, maxUtilization: 0.6}]")
		id, link := w.apply(p).PlanID, p.Key().Group()
		health := must(w.outside.BackendHealth(w.ctx, front, link))
		w.want(len(health) == 2 && health[0].GetHealthState() == "HEALTHY", "the job ended with %v", health)
		w.wantNoChange(p)

		p = edited(p, "backends[0].capacityScaler", "0.5")
		w.apply(p)
		w.want(w.backends()[1].GetCapacityScaler() == 0.5 && w.backends()[1].GetMaxUtilization() == 0.6, "the backend is %v", w.backends()[1])

		service := must(w.outside.BackendService(w.ctx, front))
		w.ok(w.cloud.Do(http.MethodPatch, "global/backendServices/front",
			string(plan.Canonical(&computepb.BackendService{Fingerprint: service.Fingerprint, Backends: service.Backends[:1]}))))
		time.Sleep(time.Minute)
		w.wantDrift(link, "backends[0]")
		w.ends(must(w.submitted(request.Settle{Link: link, Restore: []string{"backends[0]"}}, request.Consent{})), job.Succeeded)
		w.wantState(p, job.InPlace)

		mark := len(w.wire.changes())
		w.ends(must(w.submitted(request.Destroy{PlanID: id}, consentToAll)), job.Succeeded)
		var order []string
		for _, call := range w.wire.changes()[mark:][:3] {
			order = append(order, call.method+" "+plan.ShortName(call.path))
		}
		w.want(slices.Equal(order, []string{"POST deleteInstances", "PATCH front", "DELETE extra"}), "the destruction went %v", order)
		w.want(len(w.backends()) == 1 && w.backends()[0].String() == theirs.String(), "the backends are %v", w.backends())
	})
}

func TestAdoptionStatesTheGroupsBackends(t *testing.T) {
	inWorld(t, func(w *world) {
		w.foreign(sandbox.GroupSpec{Name: "web"})
		w.balance()
		stated := must(w.Preview(w.ctx, owner, request.Adopt{Link: webGroup})).Adoption.Stated
		w.want(len(stated.Backends) == 1 && stated.Backends[0].Names(front), "the backends are %v", stated.Backends)
		must(w.Submit(w.ctx, owner, request.Adopt{Link: webGroup}, request.Consent{}))
		w.wantNoChange(stated)
		w.wantState(stated, job.InPlace)
	})
}

func TestAReplacementSurvivesEveryFault(t *testing.T) {
	before := inZones(autoscaled(webPlan("rollout.soak", "2s")), "ab")
	after := onImage(inZones(before, "bc"), "app-v2")
	var watched sync.Map
	breakEverywhere(t, trial{ends: job.Succeeded,
		start: func(w *world) *job.Job {
			watched.Store(w, w.balanced(before))
			return w.replace(after)
		},
		verify: func(w *world) {
			seen, _ := watched.LoadAndDelete(w)
			w.want(seen.(*traffic).least() == 2, "too few VMs took traffic at one point")
			w.wantOnlyBackend(after, 2)
			w.wantNoChange(after)
		}})
}

func TestAPauseWaitsForASlowOperationOfAReplacement(t *testing.T) {
	inWorld(t, func(w *world) {
		before := inZones(webPlan(), "ab")
		w.balanced(before)
		w.ok(w.cloud.Inject(sandbox.StuckOperations()))
		j := w.until(w.replace(inZones(before, "bc")), func(j *job.Job) bool { return j.Steps[0].Attempt != nil })
		w.command(j, job.Pause)
		time.Sleep(time.Minute)
		w.ok(w.cloud.Lift(sandbox.StuckOperations()))
		w.command(w.ends(j, job.Paused), job.Resume)
		w.until(j, func(j *job.Job) bool { return j.State != job.Paused })
		w.ends(j, job.Succeeded)
		w.wantOnlyBackend(before, 2)
	})
}
