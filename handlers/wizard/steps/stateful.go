package steps

import (
	"cmp"

	"drover/internal/plan"
	"drover/views/wizard/form"
)

const preservedPath = "group.statefulPolicy.preservedState"

// statefulField says whether a disk or an address is in the group's stateful policy, and when it is let go.
func statefulField(path, label, hint string) *form.Field {
	return &form.Field{Path: path, Label: label, Hint: hint, Control: form.Select, As: keepRule, Choices: []form.Choice{
		{Label: "No"},
		option("ON_PERMANENT_INSTANCE_DELETION", "Yes, until its VM is deleted for good"),
		option("NEVER", "Yes, even after its VM is deleted"),
	}}
}

var keepRule = form.Codec{
	Read: func(p *plan.Plan, path string) string {
		if p.Get(path) == "" {
			return ""
		}
		return cmp.Or(p.Get(path+".autoDelete"), "NEVER")
	},
	Write: orUnset(func(p *plan.Plan, path, rule string) error {
		return p.Set(path+".autoDelete", rule)
	}),
}
