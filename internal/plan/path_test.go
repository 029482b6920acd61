package plan_test

import (
	"bytes"
	"slices"
	"testing"

	"drover/internal/plan"
)

func TestSetMakesAndPrunesParents(t *testing.T) {
	p, before := parse(t, clean), parse(t, clean).JSON()
	for _, tt := range []struct{ path, typed, want string }{
		{"instance.scheduling.maxRunDuration.seconds", " 3600 ", "3600"},
		{plan.Member("instance.resourceManagerTags", "example.com/env"), "prod", "prod"},
		{"instance.disks[1]", "{deviceName: data}", `{"deviceName":"data"}`},
		{"healthCheck.httpHealthCheck.port", "80", "80"},
		{"rollout.deadline", "900s", "15m"},
	} {
		must(t, p.Set(tt.path, tt.typed))
		if got, quick := p.Get(tt.path), p.Frozen().Get(tt.path); got != tt.want || quick != tt.want {
			t.Errorf("%s is %q, and frozen %q, want %q", tt.path, got, quick, tt.want)
		}
		must(t, p.Set(tt.path, ""))
		if !bytes.Equal(p.JSON(), before) {
			t.Errorf("removing %s left %s", tt.path, p.JSON())
		}
	}
}

func TestARefusedEditChangesNothing(t *testing.T) {
	p := parse(t, clean)
	before := p.JSON()
	for _, edit := range []plan.Edit{
		{Path: "group.targetSize", Value: "many"},
		{Path: "instance.disks[2].boot", Value: "true"},
		{Path: "instance.absent", Value: "x"},
		{Path: "instance..disks", Value: "x"},
		{Path: "instance.disks[-1]", Value: "{}"},
		{Path: "kind", Value: "herd"},
	} {
		if err := p.Apply(plan.Fix{Edits: []plan.Edit{{Path: "name", Value: "other"}, edit}}); err == nil || !bytes.Equal(p.JSON(), before) {
			t.Errorf("%+v gave %v and %s", edit, err, p.JSON())
		}
	}
}

func TestDiffGoesLeafByLeafAndIgnoresIdleOrder(t *testing.T) {
	older := parse(t, clean, "instance.tags.items=[a, b]", "instance.metadata.items=[{key: x, value: '1'}, {key: y, value: '2'}]")
	newer := parse(t, clean, "instance.tags.items=[c, b, a]", "instance.metadata.items=[{key: y, value: '3'}, {key: x, value: '1'}]",
		"instance.labels.live=", "group.targetSize=0")
	want := []plan.Change{
		{Field: "instance.labels.live", Old: "true"},
		{Field: "instance.metadata.items.y", Old: "2", New: "3"},
		{Field: "instance.tags.items[0]", New: "c"},
		{Field: "group.targetSize", Old: "2", New: "0"},
	}
	if got := plan.Diff(older, newer); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
