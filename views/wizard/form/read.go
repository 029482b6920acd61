package form

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"drover/internal/plan"
)

// The names of the buttons that Read acts on.
const (
	ActionName = "do"
	FixName    = "fix"
)

// Seal is a hidden input that records what a page showed, so that Read can tell what the user changed on it even if
// the plan has moved on since.
type Seal struct{ Name, Value string }

// Seal records the field's value.
func (f *Field) Seal() Seal { return Seal{"was:" + f.Key(), digest(f.asSubmitted(f.Value))} }

// Seal records which elements a List showed. Cards are addressed by index, so a page that showed others must not
// write to them.
func (g *Group) Seal() Seal {
	var cards strings.Builder
	for _, item := range g.Items {
		if card, ok := item.(*Group); ok {
			cards.WriteString(card.Path)
		}
	}
	return Seal{"had:" + g.Path, digest(cards.String())}
}

// OtherKey names the box that goes with the option Other.
func (f *Field) OtherKey() string { return "other:" + f.Key() }

// Reading is the outcome of a submitted form.
type Reading struct {
	Plan *plan.Plan
	// Unread holds what could not be written, by the key of its field.
	Unread map[string]*Unread
	// Outdated is set when a change was left out, because the list it was made in has since gained or lost elements.
	Outdated bool
	// Lands is the path to show after an action or a fix.
	Lands string
}

// Whole reports whether all that the user changed has been written.
func (r *Reading) Whole() bool { return len(r.Unread) == 0 && !r.Outdated }

// Read returns p with the changes that were made on a page drawn from this group. It leaves p itself alone.
func (g *Group) Read(p *plan.Plan, posted url.Values) (Reading, error) {
	reading := Reading{Plan: p, Unread: map[string]*Unread{}}
	action := reading.group(g, posted, true)
	if len(reading.Unread) > 0 {
		return reading, nil
	}
	reading.Plan = reading.Plan.Clone()
	if action != nil {
		reading.Lands = action.Lands
		return reading, action.Do(reading.Plan)
	}
	if posted.Has(FixName) {
		return reading, reading.fix(posted.Get(FixName))
	}
	return reading, nil
}

// group writes a group's fields and returns the action that was pressed in it. It goes from last to first: a field
// that decides whether later ones exist, or what they are called, then has the last word.
func (r *Reading) group(g *Group, posted url.Values, current bool) (pressed *Action) {
	if g.Layout == List {
		seal := g.Seal()
		current = current && posted.Get(seal.Name) == seal.Value
	}
	press := func(action *Action) {
		if action != nil && current && action.Name == posted.Get(ActionName) {
			pressed = action
		}
	}
	press(g.Remove)
	for _, item := range slices.Backward(g.Items) {
		switch item := item.(type) {
		case *Field:
			r.field(item, posted, current)
		case *Group:
			press(r.group(item, posted, current))
		case *Action:
			press(item)
		}
	}
	return pressed
}

func (r *Reading) field(f *Field, posted url.Values, current bool) {
	typed, touched := f.Submitted(posted)
	other := f.Control == Select && f.Lookup != nil && typed == Other
	if other {
		typed = posted.Get(f.OtherKey())
	}
	text := typed
	if f.Control != Lines {
		text = strings.TrimSpace(typed)
	}
	switch {
	case !touched:
	case !current:
		r.Outdated = r.Outdated || text != f.Value
	case other && text == "":
		r.Unread[f.Key()] = &Unread{Other: true, Why: "Type a name, or choose one from the list."}
	default:
		next := r.Plan.Clone()
		if err := f.write(next, text); err != nil {
			r.Unread[f.Key()] = &Unread{Typed: typed, Other: other, Why: sentence(err)}
			return
		}
		r.Plan = next
	}
}

func sentence(err error) string {
	text, _, _ := strings.Cut(err.Error(), "\n")
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(text[size:], ".") + "."
}

// Submitted returns the control's content, and whether it differs from what the page showed.
func (f *Field) Submitted(posted url.Values) (string, bool) {
	was := posted.Get(f.Seal().Name)
	sent := posted.Has(f.Key()) || f.Control == Checkbox || f.Control == Checkboxes
	if was == "" || !sent || f.Control == Fixed {
		return "", false
	}
	text := posted.Get(f.Key())
	if f.Control == Checkboxes {
		text = strings.Join(slices.Sorted(slices.Values(posted[f.Key()])), ",")
	}
	text = f.asSubmitted(text)
	return text, digest(text) != was
}

// asSubmitted undoes the differences that a browser makes to text on its way through a control.
func (f *Field) asSubmitted(text string) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	if f.Control == Lines {
		return throughTextarea.Replace(text)
	}
	return throughInput.Replace(text)
}

var (
	throughTextarea = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\x00", "\uFFFD")
	throughInput    = strings.NewReplacer("\r", "", "\n", "", "\x00", "\uFFFD")
)

// ShowUnread puts back what was typed and could not be read.
func (g *Group) ShowUnread(unread map[string]*Unread) {
	for field := range g.Fields() {
		field.Unread = unread[field.Key()]
	}
}

// sealedFix is a fix as a button carries it. Was stands for the values that it replaces, so that a second click, or
// a click on an old page, does nothing.
type sealedFix struct {
	Edits []plan.Edit
	Was   string
	// At is the path beside which the button stood.
	At string
}

// FixValue is the value of the button that applies a fix to p, and then shows the path at.
func FixValue(p *plan.Plan, fix plan.Fix, at string) string {
	value, _ := json.Marshal(sealedFix{fix.Edits, replaced(p, fix.Edits), at}) // Strings always marshal.
	return string(value)
}

func (r *Reading) fix(value string) error {
	var fix sealedFix
	if err := json.Unmarshal([]byte(value), &fix); err != nil || len(fix.Edits) == 0 {
		return errors.New("the fix could not be read")
	}
	r.Lands = cmp.Or(fix.At, fix.Edits[0].Path)
	if fix.Was != replaced(r.Plan, fix.Edits) {
		return nil
	}
	return r.Plan.Apply(plan.Fix{Edits: fix.Edits})
}

func replaced(p *plan.Plan, edits []plan.Edit) string {
	var values strings.Builder
	for _, edit := range edits {
		values.WriteString(p.Get(edit.Path) + "\n")
	}
	return digest(values.String())
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:6])
}
