package wizard

import (
	"cmp"
	"strings"

	"github.com/a-h/templ"

	"drover/views/wizard/form"
)

// described returns the attributes that tie a control, or a group of them, to its hint and messages.
func described(f *form.Field) templ.OrderedAttributes {
	attrs := templ.OrderedAttributes{{Key: "id", Value: f.ID()}}
	if hasNotes(f) {
		attrs = append(attrs, templ.KeyValue[string, any]{Key: "aria-describedby", Value: f.ID() + "-notes"})
	}
	return attrs
}

// control returns the attributes of a single control.
func (p *Page) control(f *form.Field) templ.OrderedAttributes {
	attrs := described(f)
	add := func(key string, value any) {
		attrs = append(attrs, templ.KeyValue[string, any]{Key: key, Value: value})
	}
	add("name", f.Key())
	add("autofocus", p.Focus == f.ID())
	if f.Invalid() {
		add("aria-invalid", "true")
	}
	if text := placeholder(f); text != "" {
		add("placeholder", text)
	}
	if f.Control == form.Number {
		add("inputmode", "numeric")
	}
	if f.Control == form.Code || f.Control == form.Lines {
		add("class", "mono")
		add("spellcheck", "false")
		add("autocapitalize", "off")
	}
	return attrs
}

func placeholder(f *form.Field) string {
	switch {
	case f.Control == form.Select || f.Control == form.Checkbox:
		return ""
	case f.Derived != nil:
		return f.Derived.Value
	}
	return f.Example
}

func hasNotes(f *form.Field) bool {
	return f.Hint != "" || f.WhyNot != "" || f.Unread != nil || f.Derived != nil || f.LookupFailure != nil || len(f.Findings)+len(f.Conflicts) > 0
}

// optionText names what an automatic choice comes to.
func optionText(f *form.Field, choice form.Choice) string {
	if choice.Value == "" && f.Derived != nil {
		return choice.Label + ": " + derivedValue(f)
	}
	return choice.Label
}

func derivedValue(f *form.Field) string {
	name, _, _ := strings.Cut(f.Naming(f.Derived.Value), ": ")
	return name
}

func typedOther(f *form.Field) string {
	if f.Unread != nil && f.Unread.Other {
		return f.Unread.Typed
	}
	return ""
}

func rows(f *form.Field) int {
	least := 1
	if f.Tall {
		least = 5
	} else if f.Example != "" {
		least = 2
	}
	return min(max(least, strings.Count(f.Shown(), "\n")+1), 18)
}

// focusesChoice reports whether the page opens on this radio button.
func (p *Page) focusesChoice(f *form.Field, choice form.Choice) bool {
	return p.Focus == f.ID() && f.Chosen(choice.Value)
}

// opens reports whether a fold must be open even if the user has closed it.
func (p *Page) opens(fold *form.Group) bool {
	for field := range fold.Fields() {
		if field.ID() == p.Focus {
			return true
		}
	}
	return fold.Faulty()
}

func cell(choice form.Choice, column int) string {
	if column < len(choice.Cells) {
		return cmp.Or(choice.Cells[column], "–")
	}
	return ""
}
