package provision

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/sandbox"
	"drover/provision/request"
)

func spotPool(edits ...string) *plan.Plan {
	return poolPlan(append(edits, "nodePool.config.spot", "true")...)
}

func (w *world) poolNames() (names []string) {
	for _, pool := range must(w.outside.Cluster(w.ctx, poolPlan().Key().Pool().ClusterLink())).GetNodePools() {
		if strings.HasPrefix(pool.GetName(), "batch") {
			names = append(names, pool.GetName())
		}
	}
	return names
}

// runningNodes counts a pool's nodes that run.
func (w *world) runningNodes(link plan.Link) (n int) {
	pool, _, err := w.outside.NodePool(w.ctx, link)
	w.ok(err)
	for _, url := range pool.InstanceGroupUrls {
		n += must(w.cloud.Snapshot(plan.ShortName(url))).Serving
	}
	return n
}

// wantOnlyPool holds that the plan owns one pool, and that the cluster has no other of its making.
func (w *world) wantOnlyPool(p *plan.Plan, nodes int) {
	w.t.Helper()
	link := w.subject(p)
	w.want(slices.Equal(w.poolNames(), []string{link.Name}), "the pools are %v, want only %s", w.poolNames(), link.Name)
	w.want(len(must(w.store.Ledger(w.ctx, w.planID(p))).In(plan.NodePools)) == 1, "the ledger has %v", w.owned())
	w.want(w.runningNodes(link) == nodes, "%d nodes run, want %d", w.runningNodes(link), nodes)
}

func TestAPoolIsReplacedOnceItsSuccessorHasNodes(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(poolPlan())
		_, err := w.applyChange(request.Change{Plan: spotPool()}, request.Consent{})
		w.wantRefusal(err, request.ReplaceNotAllowed, "GKE cannot change a pool's spot")
		j := w.until(w.replace(spotPool()), func(j *job.Job) bool { return j.Promotion().State == job.StepDone })
		w.want(w.runningNodes(j.Subject()) == 2, "the old pool goes while %d new nodes run", w.runningNodes(j.Subject()))
		w.ends(j, job.Succeeded)
		w.wantOnlyPool(spotPool(), 2)
		w.wantNoChange(spotPool())
		w.wantDrift(w.subject(spotPool()))
		exported := must(w.Export(w.ctx, owner, request.Change{PlanID: j.PlanID}))
		w.want(strings.Contains(exported.Text, `"`+j.Subject().Name+`"`), "the export does not name the new pool:\n%s", exported.Text)

		w.apply(spotPool("nodePool.initialNodeCount", "3"))
		w.wantOnlyPool(spotPool(), 3)
		w.ends(must(w.submitted(request.Destroy{PlanID: j.PlanID}, request.Consent{})), job.Succeeded)
		w.want(len(w.inventory()) == 0, "left behind: %v", w.inventory())
	})
}

func TestASuccessorPoolStartsAtTheSizeThatTheOldOneHas(t *testing.T) {
	for name, edits := range map[string][]string{"drifted": nil, "autoscaled": {"nodePool.autoscaling", "{minNodeCount: 1, maxNodeCount: 9}"}} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.apply(poolPlan(edits...))
				w.editPool(http.MethodPost, ":setSize", `{"nodeCount": 5}`)
				w.ends(w.replace(spotPool(edits...)), job.Succeeded)
				w.wantOnlyPool(spotPool(), 5)
			})
		})
	}
}

func TestAPoolStaysIfItsSuccessorFailsOrIsAborted(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(poolPlan())
		soldOut := sandbox.StockOut("us-central1-a", "n2")
		w.ok(w.cloud.Inject(soldOut))
		w.ends(w.replace(spotPool()), job.Failed)
		w.wantOnlyPool(poolPlan(), 2)
		w.ok(w.cloud.Lift(soldOut))

		j := w.until(w.replace(spotPool()), func(j *job.Job) bool { return j.Steps[0].Attempt != nil })
		w.command(j, job.Abort)
		w.ends(j, job.RolledBack)
		w.wantOnlyPool(poolPlan(), 2)
		w.want(w.subject(poolPlan()) == poolPlan().Key().Pool(), "the plan stands for %s", w.subject(poolPlan()))
	})
}

func TestApplyingAnyRevisionDeletesAPoolThatAPausedReplacementLeft(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(poolPlan())
		j := w.until(w.replace(spotPool()), func(j *job.Job) bool { return j.Steps[0].Attempt != nil })
		w.command(j, job.Pause)
		w.ends(j, job.Paused)
		w.wantWarning(w.preview(poolPlan()), "apply.leftover")
		w.apply(poolPlan())
		w.wantOnlyPool(poolPlan(), 2)
	})
}

func TestReplacingAPoolSurvivesEveryFault(t *testing.T) {
	breakEverywhere(t, trial{
		start: func(w *world) *job.Job {
			w.apply(poolPlan())
			return w.replace(spotPool())
		},
		ends:   job.Succeeded,
		verify: func(w *world) { w.wantOnlyPool(spotPool(), 2) },
	})
}
