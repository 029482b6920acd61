package pool

import (
	"strings"
	"testing"

	"drover/provision/steps"
	"drover/provision/steps/stepstest"
)

const batch = `
version: 1
kind: nodepool
name: batch
project: p
location: us-central1-a
cluster: demo
nodePool: {initialNodeCount: 2, config: {machineType: e2-medium}}
`

func TestApply(t *testing.T) {
	first := newBuilder(steps.Input{Plan: stepstest.Resolved(t, batch)})
	first.apply()
	for edit, want := range map[[2]string]string{
		{"nodePool.initialNodeCount", "2"}:                           "",
		{"nodePool.initialNodeCount", "3"}:                           "setSize node pool REFRESH",
		{"nodePool.autoscaling", "{enabled: true, maxNodeCount: 5}"}: "setAutoscaling node pool REFRESH",
		{"nodePool.config.labels.team", "web"}:                       "update node pool REFRESH",
		{"nodePool.config.machineType", "e2-standard-4"}:             "update node pool REPLACE",
		{"nodePool.config.spot", "true"}:                             "insert node pool, record node pool, delete node pool REPLACE",
	} {
		b := newBuilder(stepstest.After(first.Preview(), stepstest.Resolved(t, batch, edit[:]...)))
		b.apply()
		got := stepstest.Outline(b.Preview())
		if b.Effect != nil {
			got += " " + string(b.Effect.Disruption)
		}
		if got != want {
			t.Errorf("%v: got %q, want %q", edit, got, want)
		}
	}
}

func TestOnlySomeChangesAreBlueGreen(t *testing.T) {
	strategy := []string{"nodePool.upgradeSettings.strategy", "BLUE_GREEN"}
	first := newBuilder(steps.Input{Plan: stepstest.Resolved(t, batch, strategy...)})
	first.apply()
	for edit, want := range map[[2]string]string{
		{"nodePool.version", "1.34"}:                           "(blue-green)",
		{"nodePool.config.imageType", "UBUNTU_CONTAINERD"}:     "(blue-green)",
		{"nodePool.config.machineType", "e2-standard-4"}:       "surge",
		{"nodePool.config.kubeletConfig.cpuCfsQuota", "false"}: "surge",
	} {
		b := newBuilder(stepstest.After(first.Preview(), stepstest.Resolved(t, batch, append(edit[:], strategy...)...)))
		b.apply()
		if !strings.Contains(b.Effect.Summary, want) {
			t.Errorf("%v: the summary lacks %q: %s", edit, want, b.Effect.Summary)
		}
	}
}
