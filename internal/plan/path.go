package plan

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// step is one part of a path: a key, or a place in a list.
type step struct {
	key   string
	index int
	item  bool
}

// Member returns the path of a key under parent, quoting the key where it must be.
func Member(parent, key string) string {
	switch {
	case key == "" || strings.ContainsAny(key, `.[]"`) || !strconv.CanBackquote(key):
		return parent + "[" + strconv.Quote(key) + "]"
	case parent == "":
		return key
	default:
		return parent + "." + key
	}
}

// Item returns the path of a list's element.
func Item(parent string, index int) string { return parent + "[" + strconv.Itoa(index) + "]" }

func joinPath(steps []step) (path string) {
	for _, s := range steps {
		if s.item {
			path = Item(path, s.index)
		} else {
			path = Member(path, s.key)
		}
	}
	return path
}

func splitPath(path string) ([]step, error) {
	var steps []step
	for rest := "." + path; rest != ""; {
		next, size := firstStep(rest)
		if size == 0 {
			return nil, fmt.Errorf("%s is not a path in a plan", Quote(path))
		}
		steps, rest = append(steps, next), rest[size:]
	}
	return steps, nil
}

// firstStep reads `.key`, `["key"]` or `[0]`, and says how much that took: nothing, if it is none of them.
func firstStep(path string) (step, int) {
	if key, ok := strings.CutPrefix(path, "."); ok {
		if end := strings.IndexAny(key, ".["); end >= 0 {
			key = key[:end]
		}
		if key == "" {
			return step{}, 0
		}
		return step{key: key}, 1 + len(key)
	}
	inside, ok := strings.CutPrefix(path, "[")
	if literal, err := strconv.QuotedPrefix(inside); ok && err == nil && strings.HasPrefix(inside[len(literal):], "]") {
		key, _ := strconv.Unquote(literal)
		return step{key: key}, len(literal) + 2
	}
	digits, _, closed := strings.Cut(inside, "]")
	if index, err := strconv.Atoi(digits); ok && closed && err == nil && index >= 0 {
		return step{index: index, item: true}, len(digits) + 2
	}
	return step{}, 0
}

func (v *value) child(s step) *value {
	switch {
	case !s.item:
		return v.member(s.key)
	case s.index < len(v.list()):
		return v.items[s.index]
	default:
		return nil
	}
}

// at returns the steps of a path, and what may stand there.
func (s *shape) at(path string) ([]step, *shape, error) {
	steps, err := splitPath(path)
	if err != nil {
		return nil, nil, err
	}
	at := s
	for _, next := range steps {
		if next.item && at.form == list {
			at = at.elem
		} else if at = at.member(next.key); at == nil || next.item {
			return nil, nil, fmt.Errorf("a plan has no field %s", Quote(path))
		}
	}
	return steps, at, nil
}

// Choices returns the values that the field at path may have, or nil if it is not an enum.
func Choices(path string) []string {
	if _, s, err := planShape().at(path); err == nil {
		return s.offered()
	}
	return nil
}

func (p *Plan) section(name string) binding {
	sections := p.sections()
	return sections[slices.IndexFunc(sections, func(b binding) bool { return b.name == name })]
}

func (p *Plan) at(path string) *value {
	steps, _, err := planShape().at(path)
	if err != nil {
		return nil
	}
	v := p.frozen.member(steps[0].key)
	if p.frozen == nil {
		v = p.section(steps[0].key).get()
	}
	if v.empty() {
		return nil
	}
	for _, s := range steps[1:] {
		v = v.child(s)
	}
	return v
}

// Frozen returns a view of the plan on which Get, Has, Len and Keys are quick. It shares the plan's sections, whose
// fields must not be assigned while it is in use. Set and Clone thaw it.
func (p *Plan) Frozen() *Plan {
	frozen := *p
	frozen.frozen = p.tree()
	return &frozen
}

// Get returns the field at path: a scalar as text, anything else as JSON, and "" when it is absent.
func (p *Plan) Get(path string) string { return p.at(path).String() }

// Has reports whether the field at path is present, if only as empty text.
func (p *Plan) Has(path string) bool { return p.at(path) != nil }

// Len returns the number of entries in the list or map at path.
func (p *Plan) Len(path string) int {
	v := p.at(path)
	if v == nil {
		return 0
	}
	return len(v.items) + len(v.members)
}

// Keys returns the keys present in the map or message at path, sorted.
func (p *Plan) Keys(path string) []string { return p.at(path).keys() }

// Set writes the field at path, from text as Get returns it. It makes the parents, and appends when an index equals
// its list's length. Empty text removes the field, and any parent that this empties, short of a list's element. An
// error is a sentence for the user, and leaves the plan as it was.
//
// The section that holds the field is replaced, so pointers into it go stale.
func (p *Plan) Set(path, text string) error {
	steps, s, err := planShape().at(path)
	if err != nil {
		return err
	}
	leaf, err := readField(s, text)
	if err != nil {
		return err
	}
	section := p.section(steps[0].key)
	edited, err := edit(section.get(), section.shape, steps[1:], leaf)
	if err != nil {
		return err
	}
	section.set(edited)
	p.frozen = nil
	return nil
}

var errGap = errors.New("an earlier entry of the list is missing")

// edit returns v with leaf at the end of steps.
func edit(v *value, s *shape, steps []step, leaf *value) (*value, error) {
	if len(steps) == 0 {
		return leaf, nil
	}
	next, old := steps[0], v.child(steps[0])
	if leaf == nil && old == nil {
		return v, nil
	}
	if v == nil {
		v = &value{shape: s}
	}
	inner := s.elem
	if s.form == object {
		inner = s.member(next.key)
	}
	wasEmpty := old.empty()
	child, err := edit(old, inner, steps[1:], leaf)
	switch {
	case err != nil:
		return nil, err
	case next.item:
		return v, v.setItem(next.index, child)
	case leaf == nil && child.empty() && (!wasEmpty || len(steps) == 1):
		v.put(next.key, nil)
	default:
		v.put(v.rival(next.key), nil)
		v.put(next.key, child)
	}
	return v, nil
}

func (v *value) setItem(index int, item *value) error {
	switch {
	case index > len(v.items):
		return errGap
	case index == len(v.items):
		v.items = append(v.items, item)
	case item == nil:
		v.items = slices.Delete(v.items, index, index+1)
	default:
		v.items[index] = item
	}
	return nil
}

// rival returns the present member that excludes key, or else key.
func (v *value) rival(key string) string {
	if v.shape.form != object || v.shape.field(key).oneOf == "" {
		return key
	}
	for other := range v.members {
		if v.shape.field(other).oneOf == v.shape.field(key).oneOf {
			return other
		}
	}
	return key
}

// Apply makes all of a fix's edits, or none.
func (p *Plan) Apply(fix Fix) error {
	fixed := p.Clone()
	for _, e := range fix.Edits {
		if err := fixed.Set(e.Path, e.Value); err != nil {
			return fmt.Errorf("%s: %w", e.Path, err)
		}
	}
	*p = *fixed
	return nil
}

// Locate gives each finding the line of its field in the file that the plan was read from, or of the nearest parent
// that the file has. It changes the findings, and returns them.
func (p *Plan) Locate(findings Findings) Findings {
	for i, finding := range findings {
		if finding.Line == 0 {
			findings[i].Line = p.source.lineOf(finding.Field)
		}
	}
	return findings
}

// ForgetFile lets go of the file that the plan was read from, so that its findings have no lines.
func (p *Plan) ForgetFile() { p.source = nil }

func (v *value) lineOf(path string) (line int) {
	steps, _ := splitPath(path)
	for _, s := range steps {
		v = v.child(s)
		if v != nil && v.line != 0 {
			line = v.line
		}
	}
	return line
}
