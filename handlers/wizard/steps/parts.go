package steps

import (
	"fmt"
	"strings"

	"drover/internal/plan"
	"drover/views/wizard/form"
)

func section(title, hint string, items ...form.Item) *form.Group {
	return &form.Group{Layout: form.Section, Title: title, Hint: hint, Items: form.Of(items...)}
}

// fold takes a path only to have an id that lasts while the page is refreshed.
func fold(path, title string, items ...form.Item) *form.Group {
	return &form.Group{Layout: form.Fold, Path: path + ":more", Title: title, Items: form.Of(items...)}
}

func together(items ...form.Item) *form.Group { return &form.Group{Items: form.Of(items...)} }

func row(items ...form.Item) *form.Group {
	return &form.Group{Layout: form.Row, Items: form.Of(items...)}
}

// list draws a card for each element at path, unless card returns nil, and then the buttons that add more.
func (e *Env) list(path string, card func(index int, path string) *form.Group, adders ...*form.Action) *form.Group {
	list := &form.Group{Layout: form.List, Path: path}
	const mostCards = 128
	length := e.Plan.Len(path)
	for i := range min(length, mostCards) {
		if card := card(i, plan.Item(path, i)); card != nil {
			list.Items = append(list.Items, card)
		}
	}
	if length > mostCards {
		list.Items = append(list.Items, form.Note(fmt.Sprintf("The other %d are kept, and can be edited in the review's YAML.", length-mostCards)))
	}
	for _, adder := range adders {
		adder.Lands = plan.Item(path, length)
		list.Items = append(list.Items, adder)
	}
	return list
}

func card(path, title string, items ...form.Item) *form.Group {
	remove := &form.Action{Name: "remove:" + path, Label: "Remove", Lands: path[:strings.LastIndex(path, "[")],
		Do: func(p *plan.Plan) error { return unset(p, path) }}
	return &form.Group{Layout: form.Card, Path: path, Title: title, Items: form.Of(items...), Remove: remove}
}

// adder appends an element, given as JSON, to the list at path.
func adder(path, label, element string) *form.Action {
	return &form.Action{Name: "add:" + path + ":" + label, Label: label, Do: func(p *plan.Plan) error {
		return p.Set(plan.Item(path, p.Len(path)), element)
	}}
}

func code(path, label, hint string) *form.Field {
	return &form.Field{Path: path, Label: label, Hint: hint}
}

func number(path, label, unit, hint string) *form.Field {
	return &form.Field{Path: path, Label: label, Unit: unit, Hint: hint, Control: form.Number}
}

func checkbox(path, label, hint string) *form.Field {
	return &form.Field{Path: path, Label: label, Hint: hint, Control: form.Checkbox, As: form.Flag("true", "")}
}

func words(path, label, example, hint string) *form.Field {
	return &form.Field{Path: path, Label: label, Example: example, Hint: hint, As: form.WordList}
}

func pairs(path, label, example string) *form.Field {
	return &form.Field{Path: path, Label: label, Example: example, Hint: "One key=value a line.", Control: form.Lines, As: form.Pairs}
}

const resourceTagExample = "tagKeys/123=tagValues/456"

// automatic leaves a field out of the plan, for Drover to derive or Google to default.
var automatic = form.Choice{Label: "Automatic"}

// oneOf is a Select that may be left automatic.
func oneOf(path, label, hint string, choices ...form.Choice) *form.Field {
	return &form.Field{Path: path, Label: label, Hint: hint, Control: form.Select, Choices: append([]form.Choice{automatic}, choices...)}
}

func yesOrNo(path, label, hint string) *form.Field {
	return oneOf(path, label, hint, option("true", "Yes"), option("false", "No"))
}

// tried has the field's choices put to the checks, to show those that do not fit.
func tried(field *form.Field) *form.Field {
	field.Tried = true
	return field
}

func text(path, label, hint string) *form.Field {
	return &form.Field{Path: path, Label: label, Hint: hint, Control: form.Text}
}

func kmsKey(path string) *form.Field {
	return &form.Field{Path: path, Label: "Cloud KMS key", Hint: "Without one, Google manages the key.",
		Example: "projects/P/locations/L/keyRings/R/cryptoKeys/K"}
}

func option(value, label string) form.Choice { return form.Choice{Value: value, Label: label} }

// states reports whether the plan has a value at path. A field that has stopped applying stays in view while it does.
func (e *Env) states(path string) bool { return e.Plan.Has(path) }

func unset(p *plan.Plan, paths ...string) error {
	for _, path := range paths {
		if !p.Has(path) {
			continue
		}
		if err := p.Set(path, ""); err != nil {
			return err
		}
	}
	return nil
}

// orUnset returns a field's Write that removes its path for an empty answer, and leaves any other to write.
func orUnset(write func(p *plan.Plan, path, answer string) error) func(*plan.Plan, string, string) error {
	return func(p *plan.Plan, path, answer string) error {
		if answer == "" {
			return unset(p, path)
		}
		return write(p, path, answer)
	}
}

// setDefault sets a path that has no value yet.
func setDefault(p *plan.Plan, path, value string) error {
	if p.Get(path) != "" {
		return nil
	}
	return p.Set(path, value)
}

// move carries a value, if there is one, to another path.
func move(p *plan.Plan, from, to string) error {
	value := p.Get(from)
	if value == "" || from == to {
		return nil
	}
	if err := p.Set(to, value); err != nil {
		return err
	}
	return p.Set(from, "")
}
