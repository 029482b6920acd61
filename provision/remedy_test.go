package provision

import (
	"slices"
	"strings"
	"testing"
	"time"

	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/sandbox"
	"drover/provision/request"
)

// remedies returns what the diagnosis offers a group that is stuck.
func (w *world) remedies(group plan.Link) []fleet.Remedy {
	w.t.Helper()
	time.Sleep(2 * time.Minute)
	trouble := must(w.config.Fleet.Read(w.ctx, group, time.Now())).Trouble
	w.want(len(trouble) > 0 && trouble[0].Kind == fleet.StockOut, "the group's trouble is %v", trouble)
	return trouble[0].Remedies
}

func (w *world) remedy(group plan.Link, label string) request.Remedy {
	w.t.Helper()
	offered := w.remedies(group)
	i := slices.IndexFunc(offered, func(remedy fleet.Remedy) bool { return strings.HasPrefix(remedy.Label, label) })
	w.want(i >= 0, "%q is not among %v", label, offered)
	return request.Remedy{Link: group, Remedy: offered[i].Remedy}
}

// wantCured runs a remedy's job, and holds that one group is left, with all its VMs and in step with its plan.
func (w *world) wantCured(j *job.Job, size int) {
	w.t.Helper()
	j = w.ends(j, job.Succeeded)
	stored := must(w.store.Plan(w.ctx, j.PlanID))
	group := must(w.config.Fleet.Read(w.ctx, stored.Link, time.Now()))
	w.want(len(w.groupNames()) == 1 && group.Counts().Serving == size, "the groups are %v, and %d VMs serve", w.groupNames(), group.Counts().Serving)
	w.wantNoChange(must(w.store.Revision(w.ctx, j.PlanID, j.Revision)).Stated)
}

func TestEachRemedyEndsAStockOut(t *testing.T) {
	soldOut := sandbox.StockOut("us-central1-a", "n2")
	for _, location := range []string{"us-central1-a", "us-central1"} {
		spread := "Spread over"
		if !plan.IsZone(location) {
			spread = "Use the zones"
		}
		for _, label := range []string{"Move to", spread, "Fall back on"} {
			t.Run(location+" adopted "+label, func(t *testing.T) {
				inWorld(t, func(w *world) {
					w.ok(w.cloud.Inject(soldOut))
					link := w.foreign(sandbox.GroupSpec{Name: "web", Location: location, Size: 3, MachineType: "n2-standard-2", Autohealing: true})
					asked := w.remedy(link, label)
					j := must(w.submitted(asked, consentToReplace))
					w.want(must(w.submitted(asked, consentToReplace)).ID == j.ID, "a second click started another job")
					w.wantCured(j, 3)
				})
			})
			t.Run(location+" planned "+label, func(t *testing.T) {
				inWorld(t, func(w *world) {
					w.ok(w.cloud.Inject(soldOut))
					p := webPlan("location", location, "instance.machineType", "n2-standard-2", "group.targetSize", "3", "rollout.deadline", "10m")
					w.begin(p)
					w.wantCured(must(w.submitted(w.remedy(p.Key().Group(), label), consentToReplace)), 3)
				})
			})
		}
	}
}

func TestARemedyTakesThePlaceOfARolloutThatAStockOutHasPaused(t *testing.T) {
	inWorld(t, func(w *world) {
		before := webPlan("instance.machineType", "e2-standard-2")
		traffic := w.balanced(before)
		w.ok(w.cloud.Inject(sandbox.StockOut("us-central1-a", "n2")))
		paused := w.ends(w.begin(edited(before, "instance.machineType", "n2-standard-2")), job.Paused)
		j := must(w.submitted(w.remedy(before.Key().Group(), "Move to"), consentToReplace))
		w.wantCured(j, 2)
		w.ends(paused, job.Stopped)
		moved := must(w.store.Revision(w.ctx, j.PlanID, j.Revision)).Stated
		w.want(moved.Instance.GetMachineType() == "n2-standard-2" && traffic.least() == 2, "it moved to %s, with %d serving at least", moved.YAML(), traffic.least())
	})
}

func TestAGroupIsMovedAgainIfItsNewZoneIsSoldOutToo(t *testing.T) {
	inWorld(t, func(w *world) {
		w.ok(w.cloud.Inject(sandbox.StockOut("us-central1-a", "")))
		link := w.foreign(sandbox.GroupSpec{Name: "web", Size: 2})
		first := w.remedy(link, "Move to")
		w.ok(w.cloud.Inject(sandbox.StockOut(first.Remedy.Zones[0], "")))
		j := w.ends(must(w.submitted(first, consentToReplace)), job.Paused)
		_, err := w.submitted(w.remedy(j.Subjects()[1], "Move to"), consentToReplace)
		w.wantRefusal(err, request.Conflict, "Roll that back first")
		w.command(j, job.Abort)
		w.ends(j, job.RolledBack)
		w.wantCured(must(w.submitted(w.remedy(link, "Move to"), consentToReplace)), 2)
	})
}

func TestASpotGroupGoesOnDemand(t *testing.T) {
	inWorld(t, func(w *world) {
		soldOut := sandbox.StockOut("us-central1-a", "")
		w.ok(w.cloud.Inject(soldOut))
		link := w.foreign(sandbox.GroupSpec{Name: "web", Size: 2, Spot: true, Autohealing: true})
		asked := w.remedy(link, "Use on-demand")
		w.ok(w.cloud.Lift(soldOut))
		w.wantCured(must(w.submitted(asked, request.Consent{})), 2)
		w.want(!must(w.config.Fleet.Read(w.ctx, link, time.Now())).Shape.Spot, "the VMs are still Spot")
	})
}

func TestARemedyNamesNoZoneThatTheGroupIsStuckInAndMovesNoState(t *testing.T) {
	inWorld(t, func(w *world) {
		w.ok(w.cloud.Inject(sandbox.StockOut("us-central1-a", "")))
		w.ok(w.cloud.Inject(sandbox.StockOut("us-central1-b", "")))
		for _, remedy := range w.remedies(w.foreign(sandbox.GroupSpec{Name: "web", Location: "us-central1", Size: 3})) {
			for _, zone := range remedy.Zones {
				w.want(zone == "us-central1-c" || zone == "us-central1-f", "%q names %s", remedy.Label, zone)
			}
		}
		offered := w.remedies(w.foreign(sandbox.GroupSpec{Name: "store", Size: 1, Stateful: true}))
		w.want(len(offered) == 0, "a stateful group is offered %v", offered)
	})
}

func TestAMoveLeavesAnotherPlansGroupAlone(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apply(webPlan())
		w.apply(webPlan("location", "us-central1-b"))
		for zone, words := range map[string]string{"us-central1-b": "named web in us-central1-b already", "us-central1": "not a zone"} {
			_, err := w.submitted(request.Remedy{Link: webGroup, Remedy: plan.Remedy{Zones: []string{zone}}}, consentToReplace)
			w.want(err != nil && strings.Contains(err.Error(), words), "moving to %s gave %v", zone, err)
		}
	})
}
