package provision

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/container/apiv1/containerpb"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/request"
)

// poolPlan returns a pool of two nodes.
func poolPlan(edits ...string) *plan.Plan {
	return parsed(`
version: 1
kind: nodepool
name: batch
project: demo-project
location: us-central1-a
cluster: demo
nodePool:
  initialNodeCount: 2
  config: {machineType: n2-standard-2}
`, edits...)
}

func (w *world) pool() *containerpb.NodePool {
	pool, _, err := w.outside.NodePool(w.ctx, poolPlan().Key().Pool())
	w.ok(err)
	return pool
}

func (w *world) nodes() (n int) {
	for _, url := range w.pool().InstanceGroupUrls {
		n += int(must(w.outside.Group(w.ctx, plan.LinkOf(url))).GetTargetSize())
	}
	return n
}

func (w *world) editPool(method, suffix, body string) {
	w.t.Helper()
	w.call(method, "/v1/"+poolPlan().Key().Pool().String()+suffix, body)
	time.Sleep(5 * time.Minute)
}

func TestEachChangeToAPoolTakesItsOwnCall(t *testing.T) {
	const node = "nodePool.config."
	for name, c := range map[string]struct {
		from, edits []string
		verbs       string
		effect      job.Disruption
		holds       func(*world) bool
	}{
		"size": {edits: []string{"nodePool.initialNodeCount", "0"}, verbs: "setSize", effect: job.Refresh,
			holds: func(w *world) bool { return w.nodes() == 0 }},
		"autoscaling on": {edits: []string{"nodePool.autoscaling", "{minNodeCount: 1, maxNodeCount: 3}"}, verbs: "setAutoscaling", effect: job.Refresh,
			holds: func(w *world) bool { return w.pool().Autoscaling.GetMaxNodeCount() == 3 }},
		"autoscaling off": {
			from: []string{"nodePool.autoscaling", "{minNodeCount: 1, maxNodeCount: 3}"}, edits: []string{"nodePool.autoscaling", ""},
			verbs: "setAutoscaling setSize", effect: job.Refresh, holds: func(w *world) bool { return !w.pool().Autoscaling.GetEnabled() }},
		"management": {edits: []string{"nodePool.management", "{autoRepair: false, autoUpgrade: false}"}, verbs: "setManagement", effect: job.Refresh,
			holds: func(w *world) bool { return !w.pool().Management.GetAutoRepair() }},
		"zones, alone": {edits: []string{"nodePool.locations", "[us-central1-a, us-central1-b]", node + "tags", "[batch]"},
			verbs: "update update", effect: job.Refresh, holds: func(w *world) bool { return w.nodes() == 4 && len(w.pool().Config.Tags) == 1 }},
		"the last label and taint removed": {
			from:  []string{node + "labels", "{team: a}", node + "taints", "[{key: a, value: b, effect: NO_SCHEDULE}]"},
			edits: []string{node + "labels", "", node + "taints", ""}, verbs: "update update", effect: job.Refresh,
			holds: func(w *world) bool { return len(w.pool().Config.Labels)+len(w.pool().Config.Taints) == 0 }},
		"a taint beside gVisor's": {
			from:  []string{node + "sandboxConfig.type", "GVISOR", node + "imageType", "COS_CONTAINERD"},
			edits: []string{node + "taints", "[{key: a, value: b, effect: NO_SCHEDULE}]"}, verbs: "update", effect: job.Refresh,
			holds: func(w *world) bool {
				return slices.ContainsFunc(w.pool().Config.Taints, func(t *containerpb.NodeTaint) bool { return t.Key == "a" })
			}},
		"surge, then machine and disk together": {
			edits: []string{node + "machineType", "n2-standard-4", node + "diskSizeGb", "50", "nodePool.upgradeSettings.maxSurge", "2"},
			verbs: "update update", effect: job.Replace,
			holds: func(w *world) bool {
				return w.pool().Config.MachineType == "n2-standard-4" && w.pool().Config.DiskSizeGb == 50
			}},
		"image and sysctls": {
			edits: []string{node + "imageType", "UBUNTU_CONTAINERD", node + "linuxNodeConfig.sysctls", `{net.core.somaxconn: "4096"}`},
			verbs: "update update", effect: job.Replace, holds: func(w *world) bool { return len(w.pool().Config.LinuxNodeConfig.GetSysctls()) == 1 }},
		"defaults come to be stated": {edits: []string{node + "imageType", "COS_CONTAINERD", "nodePool.maxPodsConstraint.maxPodsPerNode", "110"},
			verbs: "record", effect: job.Refresh},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				before := poolPlan(c.from...)
				after := edited(before, c.edits...)
				w.apply(before)
				w.wantNoChange(before)
				p := w.preview(after)
				w.want(verbs(p) == c.verbs, "the calls are %q, want %q; findings: %v", verbs(p), c.verbs, p.Findings)
				w.want(p.Effect.Disruption == c.effect, "the effect is %+v", p.Effect)
				w.apply(after)
				w.want(c.holds == nil || c.holds(w), "the pool is %v", w.pool())
				w.wantNoChange(after)
			})
		})
	}
}

func TestAClusterTakesOneChangeAtATime(t *testing.T) {
	inWorld(t, func(w *world) {
		first, second := w.begin(poolPlan()), w.begin(poolPlan("name", "other"))
		first, second = w.ends(first, job.Succeeded), w.ends(second, job.Succeeded)
		w.want(strings.Contains(w.log(first)+w.log(second), "one change at a time"), "neither waited:\n%s%s", w.log(first), w.log(second))

		_, err := w.outside.Send(w.ctx, job.Call{Verb: job.Update, Target: poolPlan("name", "other").Key().Pool(), Body: []byte(`{"diskSizeGb": 30}`)}, "")
		w.ok(err)
		j := w.apply(poolPlan("nodePool.initialNodeCount", "3"))
		w.want(strings.Contains(w.log(j), "(upgrade nodes)") && len(w.wire.changes()) == 3, "it did not wait for GKE:\n%s", w.log(j))
	})
}

func TestAPoolKeepsTheLabelsThatOthersAdded(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(poolPlan("nodePool.config.labels.team", "a"))
		w.editPool(http.MethodPut, "", `{"labels": {"labels": {"team": "a", "cost": "7"}}}`)
		w.apply(poolPlan("nodePool.config.labels.team", "b"))
		labels := w.pool().Config.Labels
		w.want(labels["team"] == "b" && labels["cost"] == "7", "the labels are %v", labels)
	})
}

func TestAPoolThatGKEFailedToFillIsOwnedAndCanBeDestroyed(t *testing.T) {
	inWorld(t, func(w *world) {
		p := poolPlan("nodePool.locations", "[us-central1-f]", "nodePool.config.machineType", "a2-highgpu-1g")
		j := w.ends(w.begin(p), job.Failed, "node pool batch")
		_, err := w.submitted(request.Retry{JobID: j.ID}, request.Consent{})
		w.wantRefusal(err, request.Invalid, "unusable")
		w.ends(must(w.submitted(request.Destroy{PlanID: j.PlanID}, request.Consent{})), job.Succeeded)
		w.want(len(w.inventory()) == 0, "left behind: %v", w.inventory())
	})
}

// forgetOperations has GKE forget what it has done so far, which the sandbox does when it next starts an operation.
func (w *world) forgetOperations() {
	w.t.Helper()
	time.Sleep(2 * time.Hour)
	w.editPool(http.MethodPost, ":setManagement", `{"management": {"autoRepair": true, "autoUpgrade": true}}`)
	operations := must(w.outside.ClusterOperations(w.ctx, poolPlan().Key().Pool().ClusterLink()))
	w.want(len(operations) == 1, "GKE still knows %d operations", len(operations))
}

// remakePool deletes the pool and makes its like, as another tool would.
func (w *world) remakePool() {
	w.t.Helper()
	w.editPool(http.MethodDelete, "", "")
	w.call(http.MethodPost, "/v1/"+poolPlan().Key().Pool().ClusterLink().String()+"/nodePools",
		`{"nodePool": {"name": "batch", "initialNodeCount": 2, "config": {"machineType": "n2-standard-2"}}}`)
	time.Sleep(5 * time.Minute)
}

// poolPageShowsAPlan reports whether the pool's page takes it for a plan's own.
func (w *world) poolPageShowsAPlan() bool {
	picture := w.config.Fleet.PoolStatus(w.ctx, poolPlan().Key().Pool()).Value
	return must(w.Managed(w.ctx, owner, picture)).Plan != nil
}

func TestAPoolThatSomebodyElseMadeAgainIsLeftAlone(t *testing.T) {
	for name, since := range map[string]func(*world){"just now": func(*world) {}, "longer ago than GKE remembers": (*world).forgetOperations} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				planID := w.apply(poolPlan()).PlanID
				w.remakePool()
				since(w)
				sent := len(w.wire.changes())

				w.want(!w.poolPageShowsAPlan(), "its page shows the plan")
				_, err := w.Drift(w.ctx, owner, poolPlan().Key().Pool())
				w.wantRefusal(err, request.NotFound, "does not manage")
				p := w.preview(poolPlan("nodePool.initialNodeCount", "1"))
				w.want(len(p.Steps) == 0 && p.Findings.HasErrors(), "an edit would send %q", verbs(p))
				w.ends(must(w.submitted(request.Destroy{PlanID: planID}, request.Consent{})), job.Succeeded)
				w.want(len(w.wire.changes()) == sent && w.nodes() == 2 && len(w.owned()) == 0, "Drover sent %v and owns %v", w.wire.changes()[sent:], w.owned())
			})
		})
	}
}

func TestAPoolStaysThePlansWhateverOthersChangeInIt(t *testing.T) {
	for name, body := range map[string]string{
		"an upgrade":   `{"machineType": "n2-standard-4"}`,
		"another zone": `{"locations": ["us-central1-b"]}`,
		"a zone more":  `{"locations": ["us-central1-a", "us-central1-b"]}`,
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				planID := w.apply(poolPlan()).PlanID
				w.editPool(http.MethodPut, "", body)
				w.want(w.poolPageShowsAPlan(), "its page shows no plan")
				w.forgetOperations()
				w.want(w.poolPageShowsAPlan(), "its page shows no plan once GKE has forgotten its creation")
				w.ends(must(w.submitted(request.Destroy{PlanID: planID}, request.Consent{})), job.Succeeded)
				w.want(len(w.inventory()) == 0, "left behind: %v", w.inventory())
			})
		})
	}
}

// cancelledUpgrade leaves a pool of four nodes with an upgrade that was cancelled after its first.
func (w *world) cancelledUpgrade() (before, after *plan.Plan) {
	before = poolPlan("nodePool.initialNodeCount", "4")
	after = edited(before, "nodePool.config.machineType", "n2-standard-4")
	w.apply(before)
	j := w.until(w.begin(after), func(j *job.Job) bool { return j.Steps[0].Status == "Nodes done: 1 of 4." })
	w.command(j, job.Cancel)
	w.ends(j, job.Cancelled)
	return before, after
}

func TestACancelledUpgradeIsFinishedByApplyingAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		_, after := w.cancelledUpgrade()
		w.want(verbs(w.preview(after)) == "update", "the calls are %q", verbs(w.preview(after)))
		w.apply(after)
		w.wantNoChange(after)
	})
}

func TestPoolCreationSurvivesEveryFault(t *testing.T) {
	breakEverywhere(t, applying(poolPlan("serviceAccount.accountId", "app-runner")))
}

func TestPoolChangeSurvivesEveryFault(t *testing.T) {
	after := poolPlan("nodePool.initialNodeCount", "1", "nodePool.config.machineType", "n2-standard-4", "nodePool.config.labels.team", "a")
	breakEverywhere(t, changing(poolPlan(), after, func(w *world) bool {
		// The pool's creation, and each of the three changes exactly once.
		operations := must(w.outside.ClusterOperations(w.ctx, after.Key().Pool().ClusterLink()))
		return len(operations) == 4 && w.nodes() == 1 && w.pool().Config.MachineType == "n2-standard-4" && w.pool().Config.Labels["team"] == "a"
	}))
}

func TestPoolDestructionSurvivesEveryFault(t *testing.T) {
	breakEverywhere(t, destroying(poolPlan("serviceAccount.accountId", "app-runner")))
}
