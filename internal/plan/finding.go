package plan

import (
	"slices"
	"strings"
)

// Severity says whether a finding stops a plan from being applied.
type Severity string

// Only what Google or Drover would refuse is an error.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Finding is something wrong or doubtful at one field of a plan.
type Finding struct {
	Rule     string
	Severity Severity
	Field    string
	// Line is the field's line in the file that was read, or 0.
	Line    int
	Message string
	// Source is the document that the rule rests on.
	Source string
	Fix    *Fix
}

// String gives the finding on one line, less its fix and source.
func (f Finding) String() string {
	if f.Path() == "" {
		return f.Message
	}
	return f.Field + ": " + f.Message
}

// Path returns the finding's field if that is a place in a plan. The field of a finding about an action is the name of a
// parameter, which only a program has a use for.
func (f Finding) Path() string {
	if strings.HasPrefix(f.Rule, "action.") && !strings.Contains(f.Field, ".") {
		return ""
	}
	return f.Field
}

// Fix is a change that removes a finding.
type Fix struct {
	Label string
	Edits []Edit
}

// Edit sets the field at Path to Value, written as Plan.Set takes it. An empty Value removes the field.
type Edit struct {
	Path  string
	Value string
}

// Findings are the results of checking one plan.
type Findings []Finding

// HasErrors reports whether the plan must be refused.
func (f Findings) HasErrors() bool {
	return slices.ContainsFunc(f, func(f Finding) bool { return f.Severity == Error })
}

// Derivation is a value that follows from a choice, and that the user left out.
type Derivation struct {
	Field  string
	Value  string
	Reason string
}

// Change is one field that differs between two plans. Old or New is empty where the field is absent.
type Change struct {
	Field string `json:"field"`
	Old   string `json:"old,omitempty"`
	New   string `json:"new,omitempty"`
}
