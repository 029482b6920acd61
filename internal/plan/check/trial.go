package check

import (
	"slices"

	"drover/internal/plan"
)

// Trial says why an option does not fit a plan, by the rules that would refuse the plan with that option in it.
type Trial struct {
	stated *plan.Plan
	facts  *plan.Facts
	before plan.Findings
}

// NewTrial prepares to try options on a stated plan.
func NewTrial(stated *plan.Plan, facts *plan.Facts) *Trial {
	return &Trial{stated: stated, facts: facts, before: errorsOf(stated, facts)}
}

// WithFacts returns a trial that knows more, such as the image that is about to be tried.
func (t *Trial) WithFacts(facts *plan.Facts) *Trial {
	return &Trial{stated: t.stated, facts: facts, before: t.before}
}

// Try returns the errors that the edits would add to the plan, and any that would stand at an edited field. They have
// no fixes. An option fits if there is none.
func (t *Trial) Try(edits ...plan.Edit) plan.Findings {
	tried := t.stated.Clone()
	for _, edit := range edits {
		if err := tried.Set(edit.Path, edit.Value); err != nil {
			return plan.Findings{{Rule: plan.RuleWrongType, Severity: plan.Error, Field: edit.Path, Message: err.Error()}}
		}
	}
	return slices.DeleteFunc(errorsOf(tried, t.facts), func(f plan.Finding) bool {
		edited := slices.ContainsFunc(edits, func(edit plan.Edit) bool { return edit.Path == f.Field })
		return !edited && slices.ContainsFunc(t.before, func(old plan.Finding) bool { return old.Rule == f.Rule && old.Field == f.Field })
	})
}

func errorsOf(stated *plan.Plan, facts *plan.Facts) plan.Findings {
	c := newChecker(stated, facts)
	c.withoutFixes = true
	c.run()
	return slices.DeleteFunc(c.findings, func(f plan.Finding) bool { return f.Severity != plan.Error })
}
