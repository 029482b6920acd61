package form

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"drover/internal/collect"
	"drover/internal/plan"
)

// The names that Read acts on, besides those of the fields.
const (
	ActionName = "do"
	FixName    = "fix"
	// DismissName is the button that forgets what was left out.
	DismissName = "dismiss"
	// EditedName lists controls that count as changed even if they hold what the page was drawn with. The page's script
	// sends it, since an answer may be taken back before the page has heard that it was saved.
	EditedName = "edited"

	sealPrefix, otherPrefix = "was:", "other:"
)

// Seal is a hidden input that records what a page showed, so that Read can tell what the user changed on it even if
// the plan has moved on since.
type Seal struct{ Name, Value string }

// Seal records the control's content.
func (f *Field) Seal() Seal {
	shown := f.Shown()
	if f.Unread != nil && f.Unread.Other {
		shown += f.Unread.Typed
	}
	return Seal{sealPrefix + f.Key(), digest(f.asSubmitted(shown))}
}

// OtherKey names the box that goes with the option Other.
func (f *Field) OtherKey() string { return otherPrefix + f.Key() }

// Reading is the outcome of a submitted form.
type Reading struct {
	Plan *plan.Plan
	// Lands is the path to show after an action or a fix.
	Lands string
}

// Read returns p with the changes that were made on a page, however old that is, and notes in the memory what the plan
// cannot hold. It leaves p itself alone. build returns the page's form for a plan, filled from that and this memory.
func (m *Memory) Read(p *plan.Plan, build func(*plan.Plan) *Group, posted url.Values) (Reading, error) {
	r := &reader{Reading: Reading{Plan: p}, memory: m, build: build}
	if posted.Has(DismissName) {
		m.LeftOut = nil
	}
	r.answers(posted)
	r.retryUnread()
	err := r.button(posted)
	return r.Reading, err
}

// reader makes one change at a time, and builds the form anew after each. So no field writes to a position that it has lost.
type reader struct {
	Reading
	memory *Memory
	build  func(*plan.Plan) *Group
	// built is the form for Plan, or nil.
	built *Group
}

func (r *reader) form() *Group {
	if r.built == nil {
		r.built = r.build(r.Plan)
	}
	return r.built
}

func (r *reader) field(key string) *Field {
	for field := range r.form().Fields() {
		if field.Key() == key {
			return field
		}
	}
	return nil
}

// answers goes from the last field to the first. One that decides whether later ones exist then has the last word.
func (r *reader) answers(posted url.Values) {
	strays := maps.Clone(posted)
	for _, drawn := range slices.Backward(slices.Collect(r.form().Fields())) {
		typed, other, touched := drawn.submitted(posted)
		if !touched {
			delete(strays, sealPrefix+drawn.Key())
		} else if field := r.field(drawn.Key()); field != nil {
			delete(strays, sealPrefix+drawn.Key())
			r.write(field, typed, other)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(strays)) {
		if key, sealed := strings.CutPrefix(name, sealPrefix); sealed {
			r.leaveOut(key, posted)
		}
	}
}

// leaveOut keeps what was entered in a field that the form no longer has.
func (r *reader) leaveOut(key string, posted url.Values) {
	gone := &Field{Name: key, Control: Lines}
	if len(posted[key]) > 1 {
		gone.Control = Checkboxes
	}
	if typed, touched := gone.Submitted(posted); touched && typed != "" {
		r.memory.LeftOut = collect.AppendNew(r.memory.LeftOut, typed)
	}
}

// retryUnread writes what another answer has made room for, such as a name that was taken.
func (r *reader) retryUnread() {
	for _, key := range slices.Sorted(maps.Keys(r.memory.Unread)) {
		switch field, unread := r.field(key), r.memory.Unread[key]; {
		case field == nil:
		case unread.Over == digest(field.Value):
			r.write(field, unread.Typed, unread.Other)
		default:
			delete(r.memory.Unread, key)
		}
	}
}

func (r *reader) write(f *Field, typed string, other bool) {
	text := typed
	if f.Control != Lines {
		text = strings.TrimSpace(typed)
	}
	keep := func(why string) {
		put(&r.memory.Unread, f.Key(), &Unread{Typed: typed, Other: other, Why: why, Over: digest(f.Value)})
	}
	delete(r.memory.Unread, f.Key())
	if other && text == "" {
		keep("Type a name, or choose one from the list.")
		return
	}
	if text == f.asSubmitted(f.Value) {
		return
	}
	next, err := r.memory.with(r.Plan, f, text)
	if err != nil {
		keep(sentence(err))
		return
	}
	var aside map[string][]plan.Change
	if f.displaces() {
		aside = r.memory.setAside(f, r.Plan, next, text)
	}
	r.advance(next, "")
	if aside != nil {
		put(&r.memory.SetAside, f.Key(), aside)
	}
	r.memory.Answered = collect.AppendNew(r.memory.Answered, f.Key())
}

// button does nothing for a card that has gone.
func (r *reader) button(posted url.Values) error {
	pressed := posted.Get(ActionName)
	for item := range r.form().All() {
		action, _ := item.(*Action)
		removed := ""
		if card, ok := item.(*Group); ok {
			action, removed = card.Remove, card.Path
		}
		if action != nil && action.Name == pressed {
			r.Lands = action.Lands
			return r.do(action.Do, removed)
		}
	}
	if posted.Has(FixName) {
		return r.fix(posted.Get(FixName))
	}
	return nil
}

func (r *reader) do(change func(*plan.Plan) error, removed string) error {
	next := r.Plan.Clone()
	if err := change(next); err != nil {
		return err
	}
	r.advance(next, removed)
	return nil
}

func (r *reader) advance(next *plan.Plan, removed string) {
	edit{memory: r.memory, before: r.Plan, after: next, removed: removed}.follow()
	r.Plan, r.built = next, nil
}

func sentence(err error) string {
	text, _, _ := strings.Cut(err.Error(), "\n")
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(text[size:], ".") + "."
}

// Submitted returns the control's content, and whether the user changed it.
func (f *Field) Submitted(posted url.Values) (string, bool) {
	typed, _, touched := f.submitted(posted)
	return typed, touched
}

// submitted also says whether the text was typed in place of a Select's options.
func (f *Field) submitted(posted url.Values) (typed string, other, touched bool) {
	was := posted.Get(sealPrefix + f.Key())
	sent := posted.Has(f.Key()) || f.Control == Checkbox || f.Control == Checkboxes
	if was == "" || !sent || f.Control == Fixed {
		return "", false, false
	}
	text := posted.Get(f.Key())
	if f.Control == Checkboxes {
		text = strings.Join(slices.Sorted(slices.Values(posted[f.Key()])), ",")
	}
	typed = f.asSubmitted(text)
	shown := typed
	if other = typed == Other && posted.Has(f.OtherKey()); other {
		typed = f.asSubmitted(posted.Get(f.OtherKey()))
		shown += typed
	}
	return typed, other, digest(shown) != was || slices.Contains(posted[EditedName], f.Key())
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

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:6])
}
