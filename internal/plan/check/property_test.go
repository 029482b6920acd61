package check_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"drover/internal/plan"
	"drover/internal/plan/catalog"
	"drover/internal/plan/check"
)

// plans draws a known plan and crosses it with others: with their faults, their fields and other machines.
func plans(tb testing.TB) *rapid.Generator[*plan.Plan] {
	var known []*plan.Plan
	var edits []plan.Edit
	for _, name := range examples {
		known = append(known, example(tb, name))
	}
	for _, r := range reports(tb, "refused.jsonl") {
		known = append(known, parse(tb, r.Bad))
		for _, change := range plan.Diff(known[0], known[len(known)-1]) {
			edits = append(edits, plan.Edit{Path: change.Field, Value: change.New})
		}
	}
	slices.SortFunc(edits, func(a, b plan.Edit) int { return strings.Compare(a.Path+a.Value, b.Path+b.Value) })
	edits = slices.Compact(edits)
	for _, f := range faults {
		for _, edit := range f.edits {
			if path, value, _ := strings.Cut(edit, "="); len(value) < 1000 {
				edits = append(edits, plan.Edit{Path: path, Value: value})
			}
		}
	}
	return rapid.Custom(func(t *rapid.T) *plan.Plan {
		p := rapid.SampledFrom(known).Draw(t, "plan").Clone()
		// An edit that does not fit the plan, such as one past the end of a list, leaves it as it was.
		for _, edit := range rapid.SliceOfN(rapid.SampledFrom(edits), 0, 6).Draw(t, "edits") {
			_ = p.Set(edit.Path, edit.Value)
		}
		if path, m := machine, rapid.IntRange(-200, len(catalog.Machines())-1).Draw(t, "machine"); m >= 0 {
			if p.Kind == plan.KindNodePool {
				path = node + ".machineType"
			}
			_ = p.Set(path, catalog.Machines()[m].Name)
		}
		t.Logf("%s", p.JSON())
		return p
	})
}

func TestDerivingTwiceEqualsDerivingOnce(t *testing.T) {
	w, plans := newWorld(t), plans(t)
	rapid.Check(t, func(t *rapid.T) {
		p := plans.Draw(t, "p")
		before, facts := p.JSON(), w.facts(p)
		once, _ := plan.Resolve(p, facts)
		twice, derived := plan.Resolve(once, facts)
		if changes := plan.Diff(once, twice); len(changes)+len(derived) > 0 || once.TemplateLink() != twice.TemplateLink() {
			t.Fatalf("the second time changed %v and derived %v", changes, derived)
		}
		if !bytes.Equal(before, p.JSON()) {
			t.Fatal("Resolve changed the stated plan")
		}
	})
}

func TestNothingStatedIsDerived(t *testing.T) {
	plans := plans(t)
	rapid.Check(t, func(t *rapid.T) {
		p := plans.Draw(t, "p")
		resolved, derived := plan.Resolve(p, nil)
		for _, d := range derived {
			if p.Has(d.Field) || !resolved.Has(d.Field) {
				t.Fatalf("%+v: stated as %q, resolved as %q", d, p.Get(d.Field), resolved.Get(d.Field))
			}
		}
	})
}

func TestAFixRemovesItsFinding(t *testing.T) {
	w, plans := newWorld(t), plans(t)
	rapid.Check(t, func(t *rapid.T) {
		p := plans.Draw(t, "p")
		w.wantFixesToWork(t, p, w.check(p))
	})
}

func TestOptionsAreGreyedOutByTheRulesThatRefuseFiles(t *testing.T) {
	w, plans := newWorld(t), plans(t)
	rapid.Check(t, func(t *rapid.T) {
		p := plans.Draw(t, "p")
		facts := w.facts(p)
		quick, full := check.Errors(p, facts), errorsIn(check.Check(p, facts))
		if !slices.EqualFunc(quick, full, func(a, b plan.Finding) bool { return a.String() == b.String() }) {
			t.Fatalf("Errors gave %v, and Check %v", quick, full)
		}
	})
}

func TestAPlanSurvivesBothFormats(t *testing.T) {
	plans := plans(t)
	rapid.Check(t, func(t *rapid.T) {
		p := plans.Draw(t, "p")
		_ = p.Set("description", rapid.String().Draw(t, "description"))
		for _, text := range [][]byte{p.YAML(), p.JSON()} {
			if read, findings := plan.Parse(text); len(findings) > 0 || !bytes.Equal(read.JSON(), p.JSON()) {
				t.Fatalf("%s\ngave %v and %v", text, findings, plan.Diff(p, read))
			}
		}
	})
}
