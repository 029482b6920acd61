package steps_test

import (
	"bytes"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"testing"

	"drover/handlers/wizard/steps"
	"drover/internal/plan"
	"drover/internal/plan/check"
	"drover/views/wizard/form"
)

// FuzzRead posts any text to one control of any step, with any other form values beside it.
func FuzzRead(f *testing.F) {
	type target struct {
		plan  *plan.Plan
		step  steps.Step
		sent  url.Values
		names []string
	}
	var targets []target
	files, _ := filepath.Glob("testdata/*.yaml")
	for _, file := range files {
		p := load(f, file)
		for _, step := range build(p) {
			page := draw(f, p, step)
			names := slices.Sorted(maps.Keys(page.Values))
			targets = append(targets, target{p, step, page.Values, append(names, slices.Sorted(maps.Keys(page.Options))...)})
			for _, button := range page.Buttons {
				if button.Name == form.ActionName {
					f.Add(uint8(len(targets)-1), uint8(0), "a=b:NoSchedule", url.Values{button.Name: {button.Value}}.Encode())
				}
			}
			fix := new(form.Memory).FixValue(p, plan.Fix{Edits: []plan.Edit{{Path: "instance.disks[0].boot", Value: "false"}}}, "")
			f.Add(uint8(len(targets)-1), uint8(3), "25%", url.Values{form.FixName: {fix}}.Encode())
		}
	}
	f.Fuzz(func(t *testing.T, which, control uint8, text, more string) {
		target := targets[int(which)%len(targets)]
		posted := maps.Clone(target.sent)
		posted.Set(target.names[int(control)%len(target.names)], text)
		others, _ := url.ParseQuery(more) // What can be read of it will do.
		maps.Copy(posted, others)

		before := target.plan.JSON()
		var memory form.Memory
		reading, err := read(target.plan, &memory, target.step.Slug, posted)
		if !bytes.Equal(before, target.plan.JSON()) {
			t.Fatal("the plan that was read from has changed")
		}
		if err != nil {
			return
		}
		stored := new(plan.Plan)
		if err := stored.UnmarshalJSON(reading.Plan.JSON()); err != nil {
			t.Fatalf("the draft cannot be read back: %v", err)
		}
		findings := check.Check(stored, nil)
		for _, step := range steps.Build(env(stored, &memory)) {
			form.Place([]*form.Group{step.Form}, findings)
			step.Form.Answers()
			if step.Slug == target.step.Slug {
				draw(t, stored, step)
			}
		}
	})
}
