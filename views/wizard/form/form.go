// Package form ties the controls of a page to the paths of a plan.
//
// A Field is declared once. That declaration draws the control, reads it back, takes the findings about its path and
// gives the review its answer. A control that the user did not touch writes nothing, so whatever a form does not
// show, or shows only roughly, comes out as it went in. A Memory holds what a plan cannot: which entry of a list is
// which, text that could not be read, and answers that another choice has displaced. The package does no I/O but through Field.Lookup.
package form

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"

	"drover/internal/plan"
)

// Item is a *Field, a *Group, an *Action, a *Remark or a Note.
type Item interface{ item() }

func (*Field) item()  {}
func (*Group) item()  {}
func (*Action) item() {}
func (*Remark) item() {}
func (Note) item()    {}

// Note is a sentence between fields.
type Note string

// Remark is what the cloud has to say beside some fields. It is not drawn if its look-up finds nothing.
type Remark struct {
	Title  string
	Lookup func(context.Context) []string
	Lines  []string
}

// Layout says how a group is drawn.
type Layout int

// The layouts.
const (
	// Plain adds nothing to its items.
	Plain Layout = iota
	Section
	// Fold hides rare settings until one of them is set.
	Fold
	// Row puts short fields side by side.
	Row
	// List holds one Card for each element of the list at its path, and the actions that add more.
	List
	Card
)

// Group is a part of a form.
type Group struct {
	Layout      Layout
	Title, Hint string
	// Path is the list or element that a List or Card stands for.
	Path  string
	Items []Item
	// Remove takes a card's element out of the plan.
	Remove *Action

	// Findings are those about the element as a whole.
	Findings plan.Findings

	// name is the identity of Path.
	name string
}

// ID is the id of the group's element or, given a suffix, of a part of it.
func (g *Group) ID(suffix string) string { return ID(g.name + suffix) }

// Action is a button that changes the shape of the form.
type Action struct {
	// Name is a verb, a colon, and the path that it acts on or any other words.
	Name, Label string
	Do          func(*plan.Plan) error
	// Lands is the path of the field or group to show afterwards.
	Lands string
}

// Focus returns the id of the control that stands best for a path, or "".
func (g *Group) Focus(path string) string {
	for field := range g.Fields() {
		if field.Control != Fixed && !field.Minor && (field.Path == path || Within(field.Path, path) || Within(path, field.Path)) {
			return field.ID()
		}
	}
	for item := range g.All() {
		if action, ok := item.(*Action); ok && Within(action.Lands, path) {
			return ID(action.Name)
		}
	}
	return ""
}

// All yields the group and everything in it, in the order drawn.
func (g *Group) All() iter.Seq[Item] {
	return func(yield func(Item) bool) { g.walk(yield) }
}

func (g *Group) walk(yield func(Item) bool) bool {
	if !yield(g) {
		return false
	}
	for _, item := range g.Items {
		if inner, ok := item.(*Group); ok {
			if !inner.walk(yield) {
				return false
			}
		} else if !yield(item) {
			return false
		}
	}
	return true
}

// Fields yields the group's fields, in the order drawn.
func (g *Group) Fields() iter.Seq[*Field] {
	return func(yield func(*Field) bool) {
		for item := range g.All() {
			if field, ok := item.(*Field); ok && !yield(field) {
				return
			}
		}
	}
}

// Fill gives every field its name and its content. It is called once.
func (g *Group) Fill(p *plan.Plan, m *Memory) {
	g.identify(m)
	for field := range g.Fields() {
		field.fill(p, m)
	}
}

// LookUp fetches the choices and remarks that come from the project. Only a form that is about to be drawn needs them.
// It returns the first failure.
func (g *Group) LookUp(ctx context.Context) (failure error) {
	for field := range g.Fields() {
		if field.Lookup != nil {
			field.Choices, field.LookupFailure = field.Lookup(ctx)
			failure = cmp.Or(failure, field.LookupFailure)
		}
	}
	for item := range g.All() {
		if remark, ok := item.(*Remark); ok {
			remark.Lines = remark.Lookup(ctx)
		}
	}
	return failure
}

// Open reports whether a fold holds anything that the user should see without asking.
func (g *Group) Open() bool {
	for item := range g.All() {
		switch item := item.(type) {
		case *Field:
			if item.Stated || item.Unread != nil || len(item.Findings) > 0 {
				return true
			}
		case *Group:
			if item.Layout == Card {
				return true
			}
		}
	}
	return false
}

// Answer is a stated value in the words of its form.
type Answer struct {
	Label, Value string
	Code         bool
}

// Answers lists what the plan states in this group. A card is one answer.
func (g *Group) Answers() []Answer {
	var answers []Answer
	for _, item := range g.Items {
		switch item := item.(type) {
		case *Field:
			if item.Stated && !item.Minor {
				answers = append(answers, item.answer())
			}
		case *Group:
			if item.Layout == Card {
				answers = append(answers, item.cardAnswer())
			} else {
				answers = append(answers, item.Answers()...)
			}
		}
	}
	return answers
}

func (g *Group) cardAnswer() Answer {
	var lines []string
	for _, answer := range g.Answers() {
		lines = append(lines, answer.Label+": "+strings.ReplaceAll(answer.Value, "\n", ", "))
	}
	return Answer{Label: g.Title, Value: strings.Join(lines, "\n")}
}

// Of gathers items, leaving out those that When withheld.
func Of(items ...Item) []Item {
	return slices.DeleteFunc(items, func(item Item) bool { return item == nil })
}

// When returns the items if they apply, and otherwise nothing.
func When(applies bool, items ...Item) Item {
	if !applies {
		return nil
	}
	return &Group{Items: Of(items...)}
}

// ID returns the id of the element that stands for a path, or for one choice at it.
func ID(path string, choice ...string) string {
	if len(choice) > 0 {
		return ID(path) + "-" + digest(choice[0])
	}
	return "f-" + idReplacer.Replace(path)
}

var idReplacer = strings.NewReplacer(".", "-", "[", "-", "]", "", `"`, "", " ", "_", "/", "_", ":", "-")
