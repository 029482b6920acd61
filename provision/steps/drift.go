package steps

import (
	"slices"

	"drover/internal/job"
	"drover/internal/plan"
)

// TemplateField is the field of drift that stands for a whole template. Most others are paths of the plan.
const TemplateField = "template"

// Drift is how the cloud differs from what a ledger says was last applied.
type Drift []*Difference

// Difference is one field that has drifted, with the ledger's value as Old and the cloud's as New.
type Difference struct {
	plan.Change
	// Keep writes the cloud's value into a stated plan. Where that cannot be done, Unkeepable says why.
	Keep       func(*plan.Plan)
	Unkeepable string
	// Notes are what to know before keeping it. Pins, if not nil, are the images of a plan that has kept it.
	Notes plan.Findings
	Pins  map[plan.Link]plan.Link
	// Record writes the cloud's value into the ledger, for a field that is kept or is about to be restored.
	Record func(in *Input, kept bool)
}

// Add appends a difference.
func (d *Drift) Add(difference Difference) *Difference {
	*d = append(*d, &difference)
	return &difference
}

// Changes lists the fields that differ.
func (d Drift) Changes() (changes []plan.Change) {
	for _, one := range d {
		changes = append(changes, one.Change)
	}
	return changes
}

// Find returns the difference in a field, or nil.
func (d Drift) Find(field string) *Difference {
	if i := slices.IndexFunc(d, func(one *Difference) bool { return one.Field == field }); i >= 0 {
		return d[i]
	}
	return nil
}

// In returns the differences in the fields given.
func (d Drift) In(fields []string) Drift {
	return slices.DeleteFunc(slices.Clone(d), func(one *Difference) bool { return !slices.Contains(fields, one.Field) })
}

// Keep returns a plan that states the cloud's value of every field.
func (d Drift) Keep(stated *plan.Plan) *plan.Plan {
	p := stated.Clone()
	for _, one := range d {
		one.Keep(p)
	}
	return p
}

// Record returns a ledger with the cloud's values of the settled fields. Applying the resolved plan then sends nothing for
// those that it has kept, and restores the others.
func (d Drift) Record(resolved *plan.Plan, ledger job.Ledger, kept, restored []string) job.Ledger {
	in := Input{Plan: resolved, Ledger: slices.Clone(ledger)}
	for _, one := range d.In(slices.Concat(kept, restored)) {
		one.Record(&in, slices.Contains(kept, one.Field))
	}
	return in.Ledger
}
