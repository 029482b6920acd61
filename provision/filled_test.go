package provision

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"cloud.google.com/go/container/apiv1/containerpb"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/request"
)

func TestWhatGKEFillsInIsNoDrift(t *testing.T) {
	const network, node = "nodePool.networkConfig", "nodePool.config."
	for name, edits := range map[string][]string{
		"a subnet's link": {network + ".subnetwork", "projects/demo-project/regions/us-central1/subnetworks/default"},
		"a subnet's name": {network + ".subnetwork", "default"},
		"a new pod range": {network, "{createPodRange: true, podIpv4CidrBlock: /20}"},
		"Arm":             {node + "machineType", "t2a-standard-2"},
		"output fields":   {node + "nodeImageConfig.image", "gke-1", "nodePool.kubeletCertInfo.tpmBootstrapCertExpireTime", "2020-01-01T00:00:00Z"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				p := poolPlan(edits...)
				w.apply(p)
				w.wantDrift(p.Key().Pool())
				w.ok(w.release(w.planID(p)))
				adopted := string(must(w.Preview(w.ctx, owner, request.Adopt{Link: p.Key().Pool()})).Adoption.Stated.YAML())
				for _, filled := range []string{"kubeletCertInfo", "nodeImageConfig", "taints", "subnetwork"} {
					w.want(!strings.Contains(adopted, filled), "the adopted plan has %s:\n%s", filled, adopted)
				}
			})
		})
	}
}

func TestTheArmTaintStaysUntilThePlanTurnsItOff(t *testing.T) {
	inWorld(t, func(w *world) {
		tainted := func() bool {
			return slices.ContainsFunc(w.pool().Config.Taints, func(t *containerpb.NodeTaint) bool { return t.Key == "kubernetes.io/arch" })
		}
		arm := poolPlan("nodePool.config.machineType", "t2a-standard-2")
		w.apply(arm)
		w.editPool(http.MethodPut, "", `{"taints": {"taints": [{"key": "a", "effect": "NO_SCHEDULE"}]}}`)
		w.ends(must(w.submitted(request.Settle{Link: arm.Key().Pool(), Restore: []string{"nodePool.config.taints"}}, anything)), job.Succeeded)
		w.want(tainted() && len(w.pool().Config.Taints) == 1, "the taints are %v", w.pool().Config.Taints)

		open := edited(arm, "nodePool.config.taintConfig.architectureTaintBehavior", "NONE")
		w.want(w.preview(open).Effect.Disruption == job.Refresh, "the effect is %+v", w.preview(open).Effect)
		w.apply(open)
		w.want(!tainted(), "the taints are %v", w.pool().Config.Taints)
	})
}

func TestStatingADefaultTouchesNoMachine(t *testing.T) {
	const nic, node = "instance.networkInterfaces[0].", "nodePool.config."
	vm := []string{
		nic + "stackType", "IPV4_ONLY", nic + "accessConfigs[0].networkTier", "PREMIUM", "instance.disks[0].mode", "READ_WRITE",
		"instance.scheduling", "{onHostMaintenance: MIGRATE, automaticRestart: true, provisioningModel: STANDARD}",
		"instance.canIpForward", "false", "instance.reservationAffinity.consumeReservationType", "ANY_RESERVATION",
	}
	for name, c := range map[string]struct {
		terse    *plan.Plan
		defaults []string
	}{
		"group": {webPlan(nic+"accessConfigs", "[{}]"), vm},
		"vm":    {vmPlan(nic+"accessConfigs", "[{}]"), vm},
		"pool": {poolPlan(), []string{"nodePool.networkConfig", "{subnetwork: default}", "nodePool.version", "1.35", node + "imageType", "cos_containerd",
			node + "kubeletConfig", "{cpuCfsQuota: true, cpuManagerPolicy: none}", node + "taintConfig.architectureTaintBehavior", "ARM"}},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.apply(c.terse)
				sent := len(w.wire.changes())
				for _, p := range []*plan.Plan{edited(c.terse, c.defaults...), c.terse} {
					calls := verbs(w.preview(p))
					if started := must(w.applyChange(request.Change{Plan: p}, anything)); started != nil {
						w.ends(started, job.Succeeded)
					}
					w.want(len(w.wire.changes()) == sent, "it took %q", calls)
					w.wantDrift(p.Key().Link())
				}
			})
		})
	}
}

func TestAnEditedSelectionKeepsItsMachineTypes(t *testing.T) {
	const selections = "group.instanceFlexibilityPolicy.instanceSelections"
	inWorld(t, func(w *world) {
		p := webPlan("location", "us-central1", "group.distributionPolicy.targetShape", "BALANCED",
			selections, "{first: {machineTypes: [e2-small], rank: 1}, second: {machineTypes: [n2-standard-2], rank: 2}}")
		w.apply(p)
		p = edited(p, selections+".first.rank", "3", selections+".second", "")
		w.apply(p)
		live := w.group(p).GetInstanceFlexibilityPolicy().GetInstanceSelections()
		w.want(len(live) == 1 && live["first"].GetRank() == 3 && len(live["first"].GetMachineTypes()) == 1, "the selections are %v", live)
		w.apply(edited(p, "group.instanceFlexibilityPolicy", ""))
		w.want(len(w.group(p).GetInstanceFlexibilityPolicy().GetInstanceSelections()) == 0, "the group is %v", w.group(p))
		w.wantDrift(p.Key().Link())
	})
}
