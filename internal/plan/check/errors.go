package check

import "drover/internal/plan"

// Errors returns what would stop a stated plan, without looking for fixes. It is for trying many options at once.
func Errors(stated *plan.Plan, facts *plan.Facts) plan.Findings { return errorsOf(stated, facts) }
