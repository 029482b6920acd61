package provision

import (
	"testing"

	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/sandbox"
)

// failHalfWay applies an edit that grows a group to three VMs and then fails.
func (w *world) failHalfWay(p *plan.Plan) {
	w.ok(w.cloud.Inject(sandbox.MissingPermission("compute.autoscalers.create")))
	w.ends(w.begin(edited(p, "group.targetSize", "3", "autoscaling", `{mode: "OFF", maxNumReplicas: 5}`)), job.Failed)
	w.want(w.group(p).GetTargetSize() == 3, "the edit did not get half way")
}

func TestACampaignUndoesNoHalfOfAnEditMadeSinceItsPreview(t *testing.T) {
	for _, mode := range []string{"gated", "replace"} {
		baked := func(w *world) *job.Job {
			w.publish("base-1", sandbox.Sound)
			w.apply(onBase("stg-a", "rollout.mode", mode))
			w.apply(onBase("prod-a", "rollout.mode", mode))
			w.publish("base-2", sandbox.Sound)
			return w.until(w.launch(patchDay("bake: 2m", "")), atStage("stg", baking))
		}
		t.Run(mode+" at its turn", func(t *testing.T) {
			inWorld(t, func(w *world) {
				campaign, p := baked(w), onBase("prod-a", "rollout.mode", mode)
				w.failHalfWay(p)
				w.ends(campaign, job.Paused, "by prod-a")
				w.want(w.group(p).GetTargetSize() == 3, "the campaign resized the group")
			})
		})
		t.Run(mode+" on the way back", func(t *testing.T) {
			inWorld(t, func(w *world) {
				campaign, p := baked(w), onBase("stg-a", "rollout.mode", mode)
				w.failHalfWay(p)
				w.command(campaign, job.Abort)
				w.ends(campaign, job.Paused, "by stg-a")
				w.want(w.group(p).GetTargetSize() == 3, "the campaign resized the group")

				w.apply(edited(p, "group.targetSize", "3"))
				w.ends(w.resume(campaign), job.RolledBack)
				w.wantImage("base-1", "stg-a")
			})
		})
	}
}
