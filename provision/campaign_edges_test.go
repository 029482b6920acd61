package provision

import (
	"sync/atomic"
	"testing"
	"time"

	"drover/db"
	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/sandbox"
	"drover/provision/request"
)

func TestEditSavedWhileAGroupMovesGetsTheImageThatTheGroupEndsOn(t *testing.T) {
	for image, behaviour := range map[string]sandbox.Behaviour{"base-2": sandbox.Sound, "base-1": sandbox.Broken} {
		t.Run(image, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.fleetOnBase(behaviour, "stg-a")
				campaign := w.until(w.launch(patchDay("", "")), atStage("stg", func(s *job.CampaignStage) bool { return s.Groups[0].Changed }))
				edit := onBase("stg-a", "instance.machineType", "e2-medium")
				saved := must(w.Submit(w.ctx, owner, request.Save{Change: request.Change{Plan: edit}}, request.Consent{}))
				w.until(campaign, atRest)
				for _, change := range []request.Change{{Plan: edit}, {PlanID: saved.PlanID}, {PlanID: saved.PlanID, Revision: saved.Revision}} {
					preview := must(w.Preview(w.ctx, owner, request.Apply{Change: change}))
					w.want(preview.Plan.BootImage().Name == image && preview.Plan.Instance.GetMachineType() == "e2-medium" && len(preview.Findings) == 0,
						"the edit would put %s in place, with %v", preview.Plan.BootImage().Name, preview.Findings)
				}
			})
		})
	}
}

func TestMetricGatesJudgeTheBake(t *testing.T) {
	for value, words := range map[string]string{"0.2": "Metric errors is 0.2", "": "metric errors has no value"} {
		t.Run(value, func(t *testing.T) {
			inWorld(t, func(w *world) {
				var turned atomic.Bool
				w.answerMetrics(func(string) string { return map[bool]string{true: value, false: "0"}[turned.Load()] })
				w.publish("base-1", sandbox.Sound)
				w.apply(gated(onBase("stg-a"), ownGate(errorsOfNew)))
				w.apply(onBase("prod-a"))
				w.publish("base-2", sandbox.Sound)
				campaign := w.until(w.launch(patchDay("bake: 5m", "")), atStage("stg", baking))
				turned.Store(true)
				w.ends(campaign, job.Paused, "Halted in stage stg by stg-a", words)
			})
		})
	}
}

func TestCancellingAParentCancelsAChildThatAFreezeKeptFromStarting(t *testing.T) {
	inWorld(t, func(w *world) {
		w.freeze(time.Hour)
		children := w.inOrder(named("a"), named("b"))
		parent := w.until(&job.Job{ID: children[0].ParentID}, (*job.Job).Begun)
		w.command(parent, job.Cancel)
		w.ends(parent, job.Cancelled)
		w.ends(children[0], job.Cancelled, "Not started")
	})
}

func TestGroupWhoseJobCannotBeDecidedHaltsACampaign(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fleetOnBase(sandbox.Sound, "stg-a")
		campaign := w.until(w.launch(patchDay("approval: true", "")), atStage("stg", asked))
		id := w.planID(named("stg-a"))
		line := must(w.store.Ledger(w.ctx, id)).In(plan.Groups)[0]
		line.Applied = []byte(`{"targetSize": "many"}`)
		w.ok(w.store.Write(w.ctx, func(tx *db.Tx) error { return tx.Record(w.ctx, id, line) }))
		w.command(campaign, job.Approve)
		w.ends(campaign, job.Paused, "Halted in stage stg by stg-a", "cannot be read")
	})
}

func TestImagesWithoutAFamilyAreNotOfOneFamily(t *testing.T) {
	inWorld(t, func(w *world) {
		w.ok(w.cloud.AddImage("loner", "", sandbox.Sound))
		w.apply(onImage(webPlan("group.targetSize", "0"), "loner"))
		groups := must(w.GroupsOn(w.ctx, owner, onImage(webPlan(), "missing").BootImage()))
		w.want(len(groups) == 0, "%d groups are said to be on an image that does not exist", len(groups))
	})
}

func TestImageThatWasAskedForDuringAnotherJobIsKeptOnASecondTry(t *testing.T) {
	inWorld(t, func(w *world) {
		w.publish("base-1", sandbox.Sound)
		first := w.begin(onBase("stg-a", "rollout.deadline", "1m"))
		w.until(first, func(j *job.Job) bool { return j.Begun() && len(j.Changes()) == 0 })
		w.ok(w.cloud.AddImage("base-2", "base", sandbox.Broken))
		second := w.ends(must(w.applyChange(request.Change{PlanID: first.PlanID, Image: "base-2"}, request.Consent{})), job.RolledBack)
		again := must(w.Preview(w.ctx, owner, request.Retry{JobID: second.ID}))
		w.want(again.Plan.BootImage().Name == "base-2", "a retry would roll out %s", again.Plan.BootImage().Name)
	})
}

func TestCancelledCampaignNamesTheGroupsThatStayPaused(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fleetOnBase(sandbox.Sound, "stg-a")
		campaign := w.until(w.launch(patchDay("", "")), atStage("stg", func(s *job.CampaignStage) bool { return s.Groups[0].Changed }))
		w.command(campaign, job.Pause)
		w.command(w.ends(campaign, job.Paused), job.Cancel)
		w.ends(campaign, job.Cancelled, "Still paused: stg-a.")
	})
}

func TestCampaignThatChangesNoGroupEndsItsHaltedRun(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fleetOnBase(sandbox.Broken, "stg-a")
		halted := w.ends(w.launch(patchDay("", "")), job.Paused)
		older := patchDay("", "")
		older.Document.Image = "projects/demo-project/global/images/base-1"
		w.want(must(w.submitted(older, request.Consent{})) == nil, "it started a job")
		w.ends(halted, job.Stopped, "took its place")
	})
}

func TestCommandToACampaignIsAuditedInAllItsProjects(t *testing.T) {
	inWorld(t, func(w *world) {
		stage := &job.CampaignStage{Groups: []job.CampaignGroup{{Key: plan.Key{Project: "prod", Name: "web"}}}}
		campaign := &job.Job{Kind: job.Campaign, Key: plan.Key{Project: "dev", Kind: plan.CampaignKind}, Steps: []job.Step{{Number: 1, Stage: stage}}}
		w.kill() // so that it stays queued
		w.ok(w.store.Write(w.ctx, func(tx *db.Tx) error { return tx.AddJob(w.ctx, campaign) }))
		w.command(campaign, job.Cancel)
		lines := must(w.store.AuditLog(w.ctx, db.AuditFilter{Scope: access.Scope{Projects: []string{"prod"}}, Limit: 10}))
		w.want(len(lines) == 2 && lines[0].Outcome == string(job.Cancelled) && lines[1].Deed == access.Commanding, "the log of prod has %+v", lines)
	})
}
