package steps_test

import (
	"encoding/json"
	"net/url"
	"slices"
	"testing"

	"drover/handlers/wizard/steps"
	"drover/internal/plan"
	"drover/views/wizard/form"
)

// draft is a plan with what its forms remember, and no server.
type draft struct {
	t      *testing.T
	plan   *plan.Plan
	memory *form.Memory
}

func open(t *testing.T, file string) *draft {
	t.Helper()
	return &draft{t, load(t, file), &form.Memory{}}
}

func env(p *plan.Plan, memory *form.Memory) *steps.Env {
	return &steps.Env{Plan: p.Frozen(), Memory: memory, Resolved: p, Facts: &plan.Facts{}, Projects: []string{"demo-project"}}
}

func read(p *plan.Plan, memory *form.Memory, slug string, values url.Values) (form.Reading, error) {
	return memory.Read(p, steps.Builder(*env(p, memory), slug), values)
}

func (d *draft) step(slug string) steps.Step {
	return steps.Step{Slug: slug, Form: steps.Builder(*env(d.plan, d.memory), slug)(d.plan)}
}

// filled returns what a step sends once the controls of the given names are changed.
func (d *draft) filled(slug string, answers map[string]string) url.Values {
	d.t.Helper()
	values := draw(d.t, d.plan, d.step(slug)).Values
	for name, value := range answers {
		if name != form.ActionName && !values.Has("was:"+name) && !values.Has(name) {
			d.t.Fatalf("%s has no control %s", slug, name)
		}
		values.Set(name, value)
	}
	return values
}

// post reads a step's form, and then stores the memory and reads it back.
func (d *draft) post(slug string, values url.Values) {
	d.t.Helper()
	reading, err := read(d.plan, d.memory, slug, values)
	if err != nil {
		d.t.Fatal(err)
	}
	stored, _ := json.Marshal(d.memory)
	d.plan, d.memory = reading.Plan, &form.Memory{}
	if err := json.Unmarshal(stored, d.memory); err != nil {
		d.t.Fatal(err)
	}
}

// answer posts pairs of a control's name and its value, one pair at a time, each from a page that is up to date.
func (d *draft) answer(slug string, pairs ...string) {
	d.t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		d.post(slug, d.filled(slug, map[string]string{pair[0]: pair[1]}))
	}
}

// states holds the plan to pairs of a path and its value.
func (d *draft) states(pairs ...string) {
	d.t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		if got := d.plan.Get(pair[0]); got != pair[1] {
			d.t.Errorf("%s is %q, want %q", pair[0], got, pair[1])
		}
	}
}
