package form

import (
	"slices"

	"drover/internal/plan"
)

// Judge returns the errors of a plan that are conflicts between its answers.
type Judge func(*plan.Plan) plan.Findings

// Try marks the choices that do not fit p. It knows no rule: it makes each choice on a
// copy of the plan and asks the judge, so an option is marked exactly when a file that held it would be refused.
func (g *Group) Try(p *plan.Plan, judge Judge) {
	standing := judge(p)
	for field := range g.Fields() {
		if field.Tried {
			field.try(p, standing, judge)
		}
	}
}

func (f *Field) try(p *plan.Plan, standing plan.Findings, judge Judge) {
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
	var unrelated plan.Findings
	if len(standing) > 0 {
		unrelated = slices.DeleteFunc(slices.Clone(errorsWith("")), func(e plan.Finding) bool { return !among(standing, e) })
	}
	whyNot := func(value string) string {
		for _, finding := range errorsWith(value) {
			if !among(unrelated, finding) {
				return finding.Message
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
}

func among(findings plan.Findings, sought plan.Finding) bool {
	return slices.ContainsFunc(findings, func(f plan.Finding) bool { return f.Rule == sought.Rule && f.Field == sought.Field })
}
