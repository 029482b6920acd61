package plan_test

import (
	"testing"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan"
)

func TestMergeStateChangesOnlyWhatThePlanHas(t *testing.T) {
	state := func(text string) *computepb.PreservedState {
		p := &plan.Plan{}
		if err := p.Set("perInstanceConfigs[0]", "{name: a, preservedState: {"+text+"}}"); err != nil {
			t.Fatal(err)
		}
		return p.PerInstanceConfigs[0].PreservedState
	}
	const restored, first = "disks: {data: {source: restored}}", "disks: {data: {source: first}}"
	for name, c := range map[string]struct{ live, was, is, want string }{
		"another's key stays":   {"metadata: {a: x, b: y}", "metadata: {a: x}", "metadata: {a: z}", "metadata: {a: z, b: y}"},
		"a dropped key goes":    {"metadata: {a: x, b: y}", "metadata: {a: x}", "", "metadata: {b: y}"},
		"a restored disk stays": {restored, first, first + ", metadata: {a: x}", restored + ", metadata: {a: x}"},
		"and takes a new rule": {restored, first, "disks: {data: {source: first, autoDelete: ON_PERMANENT_INSTANCE_DELETION}}",
			"disks: {data: {source: restored, autoDelete: ON_PERMANENT_INSTANCE_DELETION}}"},
		"a new source replaces it": {restored, first, "disks: {data: {source: other}}", "disks: {data: {source: other}}"},
		"defaults are no change":   {"disks: {data: {source: first, mode: READ_WRITE, autoDelete: NEVER}}", "", first, first},
	} {
		if got := plan.MergeState(state(c.live), state(c.was), state(c.is)); len(plan.StateChanges(got, state(c.want))) > 0 {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
	}
}
