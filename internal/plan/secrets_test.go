package plan_test

import (
	"slices"
	"strings"
	"testing"

	"drover/internal/plan"
)

func TestSecretsAreHiddenInEveryForm(t *testing.T) {
	long, s := strings.Repeat("k", 100), &plan.Secrets{}
	for _, secret := range []string{`pa"ss`, long, "first line\nsecond line\n", "web", "3", "name"} {
		s.Add(secret)
	}
	for text, want := range map[string]string{
		`it is pa"ss or "pa\"ss"`: `it is (hidden) or "(hidden)"`,
		plan.Quote(long):          `"(hidden)"`,
		"+second line":            "+(hidden)",
		"3 webhooks of web-1":     "3 webhooks of (hidden)-1",
	} {
		if got := s.Hide(text); got != want {
			t.Errorf("%s became %s", text, got)
		}
	}
	if got := string(s.HideJSON([]byte(`{"name": ["a pa\u0022ss", 3]}`))); got != `{"name": ["a (hidden)", 3]}` {
		t.Errorf("got %s", got)
	}
}

func TestADiffHidesASecretThatIsReplacedOrRemoved(t *testing.T) {
	older := parse(t, "instance: {metadata: {a: old-a, b: old-b, c: old-c}}\nfromEnv: {instance.metadata.items.a: A, instance.metadata.items.b: B}")
	newer := parse(t, "instance: {metadata: {a: new-a, c: new-c}}")
	want := []plan.Change{
		{Field: "instance.metadata.items.a", Old: plan.Hidden, New: plan.Hidden},
		{Field: "instance.metadata.items.b", Old: plan.Hidden},
		{Field: "instance.metadata.items.c", Old: "old-c", New: "new-c"},
	}
	if got := plan.SecretsOf(older, newer, nil).HideChanges(plan.Diff(older, newer))[:3]; !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
