package steps_test

import (
	"bytes"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"drover/handlers/wizard/steps"
	"drover/internal/plan"
	view "drover/views/wizard"
	"drover/views/wizard/form"
	"drover/views/wizard/formtest"
)

// tester is what testing.T and rapid.T share.
type tester interface {
	Helper()
	Context() context.Context
	Fatalf(string, ...any)
}

func load(t tester, file string) *plan.Plan {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatalf("%v", err)
	}
	p, findings := plan.Parse(text)
	if findings.HasErrors() {
		t.Fatalf("%s: %v", file, findings)
	}
	return p
}

func build(p *plan.Plan) []steps.Step { return steps.Build(env(p, &form.Memory{})) }

// draw renders a step with no cloud to look in, and reads it as a browser would.
func draw(t tester, p *plan.Plan, step steps.Step) *formtest.Page {
	t.Helper()
	for field := range step.Form.Fields() {
		if field.Control == form.Table {
			field.Choices, _ = field.Lookup(t.Context())
		}
	}
	page := &view.Page{Plan: p, Tabs: []view.Tab{{Slug: step.Slug}, {Slug: steps.Review}}}
	var html bytes.Buffer
	if err := page.Step(step.Lead, step.Form).Render(t.Context(), &html); err != nil {
		t.Fatalf("drawing %s: %v", step.Slug, err)
	}
	parsed, err := formtest.Read(&html)
	if err != nil {
		t.Fatalf("reading %s: %v", step.Slug, err)
	}
	return parsed
}

var anyText = rapid.OneOf(
	rapid.SampledFrom([]string{"", "0", "7", "true", "false", "1.30", " padded ", "a,b", "a=b", "two\nlines", "cr\rlf\r\n", "nul\x00", `"quoted"`,
		"</textarea><b>", form.Other, "25%", "90s", "{}", "[]", "default", "local-ssd", "us-east1-b", "projects/p/global/images/i"}),
	rapid.String(),
)

// paths lists every part of a plan.
func paths(p *plan.Plan, parent string, keys []string) (all []string) {
	for _, key := range keys {
		all = append(all, parts(p, plan.Member(parent, key))...)
	}
	return all
}

func parts(p *plan.Plan, path string) []string {
	all := append([]string{path}, paths(p, path, p.Keys(path))...)
	for i := 0; p.Has(plan.Item(path, i)); i++ {
		all = append(all, parts(p, plan.Item(path, i))...)
	}
	return all
}

// anyPlan starts from a preset or a full plan, and sets any values, sound or not, at its own paths and the forms'.
var anyPlan = rapid.Custom(func(t *rapid.T) *plan.Plan {
	full, _ := filepath.Glob("testdata/*.yaml")
	presets, _ := filepath.Glob("../presets/*.yaml")
	p := load(t, rapid.SampledFrom(slices.Concat(full, full, full, presets)).Draw(t, "file"))
	all := paths(p, "", slices.DeleteFunc(p.Sections(), func(key string) bool { return key == "version" }))
	for _, step := range build(p) {
		for field := range step.Form.Fields() {
			all = append(all, field.Path)
		}
	}
	for range rapid.IntRange(0, 30).Draw(t, "edits") {
		path, values := rapid.SampledFrom(all).Draw(t, "path"), anyText
		if choices := plan.Choices(path); choices != nil {
			values = rapid.SampledFrom(choices)
		}
		_ = p.Set(path, values.Draw(t, "value")) // A value of the wrong type leaves the plan as it was.
	}
	return p
})

func TestAnyPlanPassesThroughEveryStepUnchanged(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		p := anyPlan.Draw(t, "plan")
		for _, step := range build(p) {
			page := draw(t, p, step)
			var memory form.Memory
			reading, err := read(p, &memory, step.Slug, page.Values)
			if err != nil || len(memory.Unread)+len(memory.LeftOut) > 0 {
				t.Fatalf("%s: error %v, unread %v, left out %q", step.Slug, err, memory.Unread, memory.LeftOut)
			}
			if !bytes.Equal(reading.Plan.JSON(), p.JSON()) {
				t.Fatalf("%s changed %v", step.Slug, plan.Diff(p, reading.Plan))
			}
			for i, id := range page.IDs {
				if slices.Index(page.IDs, id) != i {
					t.Fatalf("%s repeats the id %s", step.Slug, id)
				}
			}
		}
	})
}

func TestAnyAnswersLeaveADraftThatCanBeStoredAndDrawn(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		p := anyPlan.Draw(t, "plan")
		var memory form.Memory
		for range 4 {
			all := steps.Build(env(p, &memory))
			step := all[rapid.IntRange(0, len(all)-1).Draw(t, "step")]
			page := draw(t, p, step)
			names := slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Keys(page.Values)), slices.Collect(maps.Keys(page.Options)))))
			for _, name := range rapid.SliceOfN(rapid.SampledFrom(append(names, "stray")), 0, 8).Draw(t, "touched") {
				values := anyText
				if page.Options.Has(name) {
					values = rapid.SampledFrom(page.Options[name])
				}
				page.Values.Set(name, values.Draw(t, name))
			}
			button := rapid.SampledFrom(page.Buttons).Draw(t, "button")
			page.Values.Set(button.Name, button.Value)
			before := p.JSON()
			reading, err := read(p, &memory, step.Slug, page.Values)
			if err != nil {
				t.Fatalf("%s: %v", step.Slug, err)
			}
			if !bytes.Equal(before, p.JSON()) {
				t.Fatalf("%s changed the plan that it was given", step.Slug)
			}
			p = new(plan.Plan)
			if err := p.UnmarshalJSON(reading.Plan.JSON()); err != nil {
				t.Fatalf("%s left a draft that cannot be read back: %v", step.Slug, err)
			}
		}
	})
}
