package form

import (
	"slices"
	"strings"

	"drover/internal/plan"
)

// Judge returns the errors of a plan that are conflicts between its answers.
type Judge func(*plan.Plan) plan.Findings

// mostTrials keeps a page of many cards from costing a check of the whole plan for each option of each. The later
// fields are still checked once answered.
const mostTrials = 64

// Try marks the choices that do not fit p. It knows no rule: it makes each choice on a
// copy of the plan and asks the judge, so an option is marked exactly when a file that held it would be refused.
//
// A field takes those of the findings elsewhere that its own answer causes, to offer their fixes on the spot.
func (g *Group) Try(p *plan.Plan, judge Judge, elsewhere plan.Findings) (taken plan.Findings) {
	standing, trials := judge(p), 0
	for field := range g.Fields() {
		if !field.Tried || trials > mostTrials {
			continue
		}
		trials += len(field.Choices) + 1
		unrelated := field.try(p, standing, judge)
		for _, finding := range elsewhere {
			if Among(standing, finding) && !Among(unrelated, finding) && !Among(taken, finding) {
				field.Conflicts = append(field.Conflicts, finding)
			}
		}
		taken = append(taken, field.Conflicts...)
	}
	return taken
}

// try returns the standing errors that are no fault of the field's.
func (f *Field) try(p *plan.Plan, standing plan.Findings, judge Judge) (unrelated plan.Findings) {
	errorsWith := func(value string) plan.Findings {
		if value == f.Value {
			return standing
		}
		trial := p.Clone()
		if f.write(trial, value) != nil {
			return nil
		}
		return judge(trial)
	}
	// An error that stands with the field emptied as well is no fault of any choice.
	if len(standing) > 0 {
		unrelated = slices.DeleteFunc(slices.Clone(errorsWith("")), func(e plan.Finding) bool { return !Among(standing, e) })
	}
	whyNot := func(value string) string {
		for _, finding := range errorsWith(value) {
			if !Among(unrelated, finding) {
				reason, _, _ := strings.Cut(finding.Message, ". ") // The rest is advice, for once the option is chosen.
				return strings.TrimSuffix(reason, ".") + "."
			}
		}
		return ""
	}
	if f.Control == Checkbox && f.Value != Ticked {
		f.WhyNot = whyNot(Ticked)
	}
	f.Choices = slices.Clone(f.Choices)
	for i, choice := range f.Choices {
		if choice.Value != "" && !choice.Untried {
			f.Choices[i].WhyNot = whyNot(choice.Value)
		}
	}
	return unrelated
}

// Among reports whether the findings hold one of the same rule at the same field.
func Among(findings plan.Findings, sought plan.Finding) bool {
	return slices.ContainsFunc(findings, func(f plan.Finding) bool { return f.Rule == sought.Rule && f.Field == sought.Field })
}
