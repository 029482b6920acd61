package provision

import (
	"strings"
	"testing"

	"drover/internal/job"
)

// These tests take a setting out of a plan that is in place.

func TestAPoolThatDropsItsUpgradeSettingsGetsTheUsualOnes(t *testing.T) {
	for name, stated := range map[string]string{"surge": "{maxSurge: 3, maxUnavailable: 1}", "blue-green": "{strategy: BLUE_GREEN}"} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.apply(poolPlan("nodePool.upgradeSettings", stated))
				p := poolPlan("nodePool.config.machineType", "n2-standard-4")
				summary := w.preview(p).Effect.Summary
				w.want(strings.Contains(summary, "up to 1 extra and 0 unavailable"), "the preview says: %s", summary)
				w.ends(w.consented(p), job.Succeeded)
				pool, _, err := w.outside.NodePool(w.ctx, p.Key().Pool())
				w.ok(err)
				got := pool.UpgradeSettings
				w.want(got.MaxSurge == 1 && got.MaxUnavailable == 0 && got.GetStrategy().String() == "SURGE", "the pool has %v", got)
				w.wantNoChange(p)
			})
		})
	}
}

func TestAScalingScheduleCanBeDropped(t *testing.T) {
	inWorld(t, func(w *world) {
		const schedule = `{minRequiredReplicas: 3, schedule: "0 8 * * 1", durationSec: 3600}`
		p := webPlan("group", "", "autoscaling", "{minNumReplicas: 1, maxNumReplicas: 4, scalingSchedules: {monday: "+schedule+"}}")
		w.apply(edited(p, "autoscaling.scalingSchedules.spare", schedule))
		w.apply(p)
		got := must(w.outside.Autoscalers(w.ctx, p.Project)).Items[0].AutoscalingPolicy.ScalingSchedules
		w.want(len(got) == 1 && got["monday"] != nil, "the schedules are %v", got)
		w.wantState(p, job.InPlace)
	})
}
