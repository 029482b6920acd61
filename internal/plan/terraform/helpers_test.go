package terraform_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"drover/internal/plan"
	"drover/internal/plan/check"
	"drover/internal/plan/terraform"
	"drover/provision"
	"drover/provision/kind"
)

func read(t testing.TB, file string) string {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	files, _ := filepath.Glob(pattern)
	if len(files) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	return files
}

// parse reads a plan, and sets the fields given as pairs of a path and a value.
func parse(t *testing.T, text string, edits ...string) *plan.Plan {
	t.Helper()
	p, findings := plan.Parse([]byte(text))
	if findings.HasErrors() {
		t.Fatal(findings)
	}
	for edit := range slices.Chunk(edits, 2) {
		if err := p.Set(edit[0], edit[1]); err != nil {
			t.Fatal(err)
		}
	}
	return p
}

func imported(t *testing.T, text string) *terraform.Result {
	t.Helper()
	result, err := terraform.Import([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func named(t *testing.T, result *terraform.Result, name string) terraform.Imported {
	t.Helper()
	i := slices.IndexFunc(result.Plans, func(one terraform.Imported) bool { return one.Plan.Name == name })
	if i < 0 {
		t.Fatalf("none of the %d plans is called %s", len(result.Plans), name)
	}
	return result.Plans[i]
}

// wantFields takes pairs of a path and its value.
func wantFields(t *testing.T, p *plan.Plan, fields ...string) {
	t.Helper()
	for field := range slices.Chunk(fields, 2) {
		if got := p.Get(field[0]); got != field[1] {
			t.Errorf("%s of %s is %q, not %q", field[0], p.Name, got, field[1])
		}
	}
}

// wantNotes takes the start of each note, and allows no other.
func wantNotes(t *testing.T, notes []terraform.Note, starts ...string) {
	t.Helper()
	if !slices.EqualFunc(notes, starts, func(note terraform.Note, start string) bool { return strings.HasPrefix(note.String(), start) }) {
		t.Errorf("the notes are\n%q, not\n%q", notes, starts)
	}
}

func wantSameBuild(t *testing.T, want, got *plan.Plan, excused ...string) {
	t.Helper()
	if findings := check.Check(got, nil); findings.HasErrors() {
		t.Errorf("%s has errors: %v", got.Name, findings)
	}
	for _, change := range kind.Differences(provision.Kinds[want.Kind], want, got) {
		if !slices.Contains(excused, change.Field) {
			t.Errorf("%s of %s is %q, not %q", change.Field, want.Name, change.New, change.Old)
		}
	}
}
