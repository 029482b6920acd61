package form

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	"drover/internal/plan"
)

// sealedFix is a fix as a button carries it. Was stands for the values that it replaces and the entries that hold them, so
// that a second click, or a click on an old page, does nothing.
type sealedFix struct {
	Edits []plan.Edit
	Was   string
	// At is the path beside which the button stood.
	At string
}

// FixValue is the value of the button that applies a fix to p, and then shows the path at.
func (m *Memory) FixValue(p *plan.Plan, fix plan.Fix, at string) string {
	value, _ := json.Marshal(sealedFix{fix.Edits, m.replaced(p, fix.Edits), at}) // Strings always marshal.
	return string(value)
}

func (r *reader) fix(value string) error {
	var fix sealedFix
	if err := json.Unmarshal([]byte(value), &fix); err != nil || len(fix.Edits) == 0 {
		return errors.New("the fix could not be read")
	}
	r.Lands = cmp.Or(fix.At, fix.Edits[0].Path)
	if fix.Was != r.memory.replaced(r.Plan, fix.Edits) {
		return nil
	}
	return r.do(func(p *plan.Plan) error { return p.Apply(plan.Fix{Edits: fix.Edits}) }, "")
}

func (m *Memory) replaced(p *plan.Plan, edits []plan.Edit) string {
	var values strings.Builder
	for _, edit := range edits {
		values.WriteString(m.Identity(edit.Path) + "=" + p.Get(edit.Path) + "\n")
	}
	return digest(values.String())
}
