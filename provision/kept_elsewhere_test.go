package provision

import (
	"slices"
	"testing"
	"time"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/request"
)

func TestAKeptDiskThatAnotherGroupTakesIsNoLongerKept(t *testing.T) {
	const source = "perInstanceConfigs[0].preservedState.disks.state.source"
	heir := quorumPlan(1, "name", "heir", "perInstanceConfigs[0].name", "heir-1")
	for name, before := range map[string][]*plan.Plan{"for a new member": nil, "for one that it has": {heir}} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.found(quorumPlan(1))
				w.destroyPlan(quorumPlan(1))
				kept := w.wantKept("cp-1-1")
				for _, p := range before {
					w.apply(p)
				}
				w.ends(w.consented(edited(heir, source, "cp-1-1")), job.Succeeded)
				w.wantData(heir, "cp-1")
				w.wantError(must(w.Preview(w.ctx, owner, request.Discard{Group: webGroup, Items: kept})), "action.not-kept")
				w.wantKept()
			})
		})
	}
}

func TestWhatAGroupWithAnotherNameKeptIsOfferedToItsPlan(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(webPlan("group.targetSize", "1"))
		replaced := onImage(webPlan("group.targetSize", "1", "rollout.mode", "replace"), "app-v2")
		w.apply(replaced)
		p := withState(edited(replaced, "rollout.mode", ""), plan.NeverDeleted)
		w.ends(w.consented(p), job.Succeeded)
		w.writeData(p, "")
		member := w.vms(p)[0].Name
		w.destroyPlan(p)
		time.Sleep(time.Minute)

		findings := w.preview(p).Findings
		i := slices.IndexFunc(findings, func(f plan.Finding) bool { return f.Rule == "apply.kept-unused" })
		w.want(i >= 0, "nothing is offered: %v", findings)
		w.ok(p.Apply(*findings[i].Fix))
		w.apply(p)
		w.wantData(p, member)
	})
}
