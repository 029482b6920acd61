package steps

import (
	"slices"
	"strings"

	"drover/internal/collect"
	"drover/internal/job"
	"drover/internal/plan"
)

// TemplateField is the field of drift that stands for a whole template. Most others are paths of the plan.
const TemplateField = "template"

// Drift is how the cloud differs from the bodies in a ledger.
type Drift []*Difference

// Difference is one field that has drifted, with the ledger's value as Old and the cloud's as New.
type Difference struct {
	plan.Change
	// Of is the resource that has the field, where a kind needs to tell.
	Of plan.Link
	// Keep writes the cloud's value into a stated plan. Where that cannot be done, Unkeepable says why.
	Keep       func(*plan.Plan)
	Unkeepable string
	// Unrestorable says why the cloud cannot be given the plan's value, where that is so.
	Unrestorable string
	// Lacks is the resource that should be in the field. A job that makes it again ends the difference.
	Lacks plan.Link
	// NoSetting marks a difference that a copy of the resource would not have, such as what a group's VMs hold.
	NoSetting bool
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
func (d Drift) Changes() []plan.Change {
	return collect.Map(d, func(one *Difference) plan.Change { return one.Change })
}

// Find returns the difference in a field, or nil.
func (d Drift) Find(field string) *Difference {
	one, _ := collect.Find(d, func(one *Difference) bool { return one.Field == field })
	return one
}

// In returns the differences in the fields given.
func (d Drift) In(fields []string) Drift {
	return slices.DeleteFunc(slices.Clone(d), func(one *Difference) bool { return !slices.Contains(fields, one.Field) })
}

// Untouched returns the differences that a change to the plan has nothing to do with.
func (d Drift) Untouched(changes []plan.Change) Drift {
	within := func(field, parent string) bool {
		rest, found := strings.CutPrefix(field, parent)
		return found && (rest == "" || rest[0] == '.' || rest[0] == '[')
	}
	return slices.DeleteFunc(slices.Clone(d), func(one *Difference) bool {
		return slices.ContainsFunc(changes, func(change plan.Change) bool {
			return within(change.Field, one.Field) || within(one.Field, change.Field)
		})
	})
}

// EndedBy returns the differences that some steps end by making a resource again.
func (d Drift) EndedBy(steps []job.Step) Drift {
	return slices.DeleteFunc(slices.Clone(d), func(one *Difference) bool { return !Inserts(steps, one.Lacks) })
}

// Over returns any revision of a plan with the cloud's values, as far as they are settings that have a path in it.
func (d Drift) Over(resolved *plan.Plan) *plan.Plan {
	p := resolved.Clone()
	for _, one := range d {
		if !one.NoSetting {
			_ = p.Set(one.Field, one.New) // a field that is no path is passed over
		}
	}
	return p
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
