package form

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"drover/internal/collect"
	"drover/internal/plan"
)

// Control says how a field is drawn.
type Control int

// The controls.
const (
	// Code is a line of text in the fixed-width face.
	Code Control = iota
	Text
	Number
	Lines
	Checkbox
	// Checkboxes chooses several, and holds their values sorted and joined by commas.
	Checkboxes
	Select
	// Cards is a group of radio buttons that each have a description.
	Cards
	// Table is a group of radio buttons that each have a row of cells.
	Table
	// Fixed is shown and cannot be changed.
	Fixed
)

// Ticked is the value of a ticked Checkbox.
const Ticked = "yes"

// Other is the value of the option that lets the user type what a looked-up Select does not list.
const Other = "(other)"

// Field is one control and the path that it stands for.
type Field struct {
	Path string
	// Name stands in for Path as the control's name, where the path is shared or may move. In a card, it starts with the card's path.
	Name string
	// Minor marks a further control for a path. It takes no findings and is left out of the answers.
	Minor       bool
	Label, Hint string
	Control     Control
	// Example is shown in an empty box. Unit follows the box.
	Example, Unit string
	Choices       []Choice
	// Lookup gives choices that come from the project. A Select that has one also takes a typed value.
	Lookup func(context.Context) ([]Choice, error)
	// Sheet heads a Table.
	Sheet *Sheet
	// Tried has each choice put to the checks before it is drawn, to show those that do not fit.
	Tried bool
	// Tall gives Lines the room for a script, and puts Cards one below another.
	Tall bool
	// As converts between the plan and the control. Left out, the control holds the text at Path.
	As Codec

	// Value is what the plan holds, in the control's terms, and Stated whether the user said so.
	Value  string
	Stated bool
	// Unread is what was typed and could not be written to the plan.
	Unread   *Unread
	Derived  *plan.Derivation
	Findings plan.Findings
	// Conflicts are the errors that the chosen option causes at other fields.
	Conflicts plan.Findings
	// WhyNot says why an unticked Checkbox would not fit.
	WhyNot        string
	LookupFailure error
}

// Choice is one option of a field.
type Choice struct {
	Value, Label string
	// About describes a card, and Also says what else choosing it changes.
	About, Also string
	// Under is the heading of an option in a Select.
	Under string
	Cells []string
	// WhyNot says why the option does not fit the other answers. It can still be chosen, and the finding then offers
	// to change those.
	WhyNot string
	// Untried leaves the option out of its field's trials.
	Untried bool
}

// Sheet is what a Table has besides its rows.
type Sheet struct {
	Columns []Column
	// Filters narrow the rows. They have names and no paths, since they are no part of the plan.
	Filters []*Field
	// Caption says how many rows are shown.
	Caption string
	// View is the order and page shown. Previous and Next are other views, or empty.
	View, Previous, Next string
}

// ViewName is the name under which a Sheet's view is sent: first the one shown, then that of a button pressed.
const ViewName = "view"

// Column heads a Table's column.
type Column struct {
	Title   string
	Numeric bool
	// View sorts by this column. Order is "ascending" or "descending" if the rows are sorted by it now.
	View, Order string
}

// Unread is a control's content that the plan could not take.
type Unread struct {
	Typed, Why string
	// Other is set when the text was typed in place of a Select's options.
	Other bool
	// Over stands for the value that the field had. Once that changes by other means, the text is out of date.
	Over string
}

// Key is the control's name in the form.
func (f *Field) Key() string { return cmp.Or(f.Name, f.Path) }

// ID is the id of the control.
func (f *Field) ID() string { return ID(f.Key()) }

// Shown is the control's content.
func (f *Field) Shown() string {
	switch {
	case f.Unread == nil:
		return f.Value
	case f.Unread.Other:
		return Other
	}
	return f.Unread.Typed
}

// Chosen reports whether the option of this value is selected.
func (f *Field) Chosen(value string) bool {
	if f.Control == Checkboxes {
		return slices.Contains(strings.Split(f.Shown(), ","), value)
	}
	return f.Shown() == value
}

// Options returns the choices, and with them whatever the plan holds that is not among them.
func (f *Field) Options() []Choice {
	held := []string{f.Value}
	if f.Control == Checkboxes {
		held = Words(f.Value)
	}
	var unlisted []Choice
	for _, value := range held {
		listed := slices.ContainsFunc(f.Choices, func(c Choice) bool { return c.Value == value })
		if !listed && (value != "" || f.Control == Select) {
			unlisted = append(unlisted, Choice{Value: value, Label: cmp.Or(value, "Choose one")})
		}
	}
	return append(unlisted, f.Choices...)
}

// Headings divides a Select's options among their headings, with those that do not fit at the end.
func (f *Field) Headings() [][]Choice {
	var fitting, unfit []Choice
	for _, choice := range f.Options() {
		if choice.WhyNot == "" {
			fitting = append(fitting, choice)
			continue
		}
		choice.Under = "Does not fit your other answers"
		if !f.Chosen(choice.Value) {
			choice.Label += ": " + choice.WhyNot
		}
		unfit = append(unfit, choice)
	}
	var runs [][]Choice
	for _, choice := range append(fitting, unfit...) {
		if last := len(runs) - 1; last >= 0 && runs[last][0].Under == choice.Under {
			runs[last] = append(runs[last], choice)
		} else {
			runs = append(runs, []Choice{choice})
		}
	}
	return runs
}

// Invalid reports whether the field stands in the way of applying the plan.
func (f *Field) Invalid() bool {
	return f.Unread != nil || f.Findings.HasErrors()
}

func (f *Field) fill(p *plan.Plan, m *Memory) {
	held := p.Get(f.Path)
	f.Value, f.Stated = held, held != ""
	if f.As.Read != nil {
		f.Value = f.As.Read(p, f.Path)
		f.Stated = f.Stated && (f.Value != "" || f.Control == Checkbox)
	}
	if unread := m.Unread[f.Key()]; unread != nil && unread.Over == digest(f.Value) {
		f.Unread = unread
	}
}

func (f *Field) write(p *plan.Plan, text string) error {
	if f.As.Write != nil {
		return f.As.Write(p, f.Path, text)
	}
	return p.Set(f.Path, text)
}

// Naming returns the label of the option that has this value, or the value itself.
func (f *Field) Naming(value string) string {
	for _, choice := range f.Choices {
		if choice.Value == value {
			return choice.Label
		}
	}
	return value
}

func (f *Field) answer() Answer {
	const longest = 6
	answer := Answer{Label: strings.TrimSuffix(f.Label, " (optional)"), Value: strings.TrimSpace(f.Naming(f.Value) + " " + f.Unit)}
	answer.Code = f.Control == Code || f.Control == Lines || f.Control == Fixed || f.Lookup != nil
	if link := plan.LinkOf(f.Value); link.Collection == plan.Images {
		answer.Value = plan.ShortName(link.Name) + " (" + link.Project + ")"
	}
	lines := strings.Split(answer.Value, "\n")
	switch {
	case f.Control == Checkbox && f.Value == Ticked:
		answer.Value = "Yes"
	case f.Control == Checkbox:
		answer.Value = "No"
	case f.Control == Checkboxes:
		answer.Value = strings.Join(collect.Map(Words(f.Value), f.Naming), ", ")
	case len(lines) > longest:
		answer.Value = fmt.Sprintf("%s\n… and %d more lines", strings.Join(lines[:longest-2], "\n"), len(lines)-longest+2)
	}
	return answer
}
