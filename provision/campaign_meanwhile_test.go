package provision

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"drover/internal/job"
	"drover/internal/sandbox"
)

// In these tests something else happens to a campaign's groups, before its turn or while it waits.

func TestResumingACampaignDoesNotRetryWhatFailedDuringItsPause(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fleetOnBase(sandbox.Sound, "stg-a", "prod-a")
		campaign := w.until(w.launch(patchDay("", "")), atStage("stg", func(s *job.CampaignStage) bool { return s.Groups[0].Changed }))
		child := w.until(&w.childrenOf(campaign)[0], func(j *job.Job) bool { return j.Rollout().Phase != "" })
		w.command(campaign, job.Pause)
		w.ends(campaign, job.Paused, "on request")
		w.command(child, job.Abort)
		w.ends(child, job.RolledBack)
		w.command(campaign, job.Resume)
		w.ends(campaign, job.Paused, "Halted in stage stg by stg-a")
		w.wantImage("base-1", "stg-a", "prod-a")
	})
}

func TestBakeHaltsAtAGroupThatIsOnItsWayToAnotherImage(t *testing.T) {
	ways := map[string]func(w *world, old string){
		"by a rollout": func(w *world, _ string) { w.begin(onImage(onBase("stg-a", "rollout.soak", "10m"), "app-v2")) },
		"by a replacement": func(w *world, _ string) {
			w.begin(onImage(onBase("stg-a", "rollout.soak", "10m", "rollout.mode", "replace"), "app-v2"))
		},
		"by another tool": func(w *world, old string) {
			w.edit(onBase("stg-a"), http.MethodPatch, "", fmt.Sprintf(`{"versions": [{"instanceTemplate": %q}]}`, old))
		},
	}
	for name, leave := range ways {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.fleetOnBase(sandbox.Sound, "stg-a", "prod-a")
				old := w.group(onBase("stg-a")).GetInstanceTemplate()
				campaign := w.until(w.launch(patchDay("bake: 1m", "")), atStage("stg", baking))
				leave(w, old)
				w.ends(campaign, job.Paused, "Halted in stage stg by stg-a")
			})
		})
	}
}

func TestCampaignLeavesOutAGroupWithHalfOfAnEdit(t *testing.T) {
	for _, mode := range []string{"gated", "replace"} {
		t.Run(mode, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.publish("base-1", sandbox.Sound)
				w.apply(onBase("stg-a"))
				p := onBase("stg-b", "rollout.mode", mode)
				w.apply(p)
				w.ok(w.cloud.Inject(sandbox.MissingPermission("compute.autoscalers.create")))
				w.ends(w.begin(edited(p, "group.targetSize", "3", "autoscaling", `{mode: "OFF", maxNumReplicas: 5}`)), job.Failed)
				w.want(w.group(p).GetTargetSize() == 3, "the edit did not get half way")
				w.publish("base-2", sandbox.Sound)

				campaign := w.ends(w.launch(patchDay("", "")), job.Succeeded)
				w.want(w.group(p).GetTargetSize() == 3, "the campaign resized the group to %d", w.group(p).GetTargetSize())
				status := campaign.Steps[0].Stage.Groups[1].Status
				w.want(strings.Contains(status, "Apply the plan first"), "the campaign says %q of it", status)
			})
		})
	}
}
