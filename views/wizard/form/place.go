package form

import (
	"slices"
	"strings"

	"drover/internal/plan"
)

// Place hands each finding to the field or card, in any of the forms, where it is best mended. It returns those that
// concern nothing the forms show.
func Place(forms []*Group, findings plan.Findings) (unplaced plan.Findings) {
	for _, finding := range findings {
		switch item := nearest(forms, finding.Field).(type) {
		case *Field:
			item.Findings = append(item.Findings, finding)
		case *Group:
			item.Findings = append(item.Findings, finding)
		default:
			unplaced = append(unplaced, finding)
		}
	}
	return unplaced
}

// nearest returns the field or card at path; failing that the innermost field whose value holds it; failing that the
// first field inside it. A card takes nothing but its own path, since it may not show the part at fault.
func nearest(forms []*Group, path string) Item {
	var around, inside *Field
	for _, form := range forms {
		for item := range form.All() {
			switch item := item.(type) {
			case *Group:
				if item.Layout == Card && item.Path == path {
					return item
				}
			case *Field:
				switch {
				case item.Minor:
				case item.Path == path:
					return item
				case Within(path, item.Path) && (around == nil || len(item.Path) > len(around.Path)):
					around = item
				case Within(item.Path, path) && inside == nil:
					inside = item
				}
			}
		}
	}
	switch {
	case around != nil:
		return around
	case inside != nil:
		return inside
	}
	return nil
}

// Within reports whether path names a part of the value at outer.
func Within(path, outer string) bool {
	rest, found := strings.CutPrefix(path, outer)
	return found && outer != "" && rest != "" && (rest[0] == '.' || rest[0] == '[')
}

// SpareUnanswered drops the findings of the fields that are still empty, for a step that has yet to be submitted.
func (g *Group) SpareUnanswered() {
	for field := range g.Fields() {
		if !field.Stated && field.Derived == nil {
			field.Findings = slices.DeleteFunc(field.Findings, func(f plan.Finding) bool { return f.Fix == nil && f.Severity == plan.Error })
		}
	}
}

// Explain gives each empty field the value that is derived for it.
func (g *Group) Explain(derived []plan.Derivation) {
	for field := range g.Fields() {
		for i := range derived {
			if derived[i].Field == field.Path && !field.Minor && !field.Stated {
				field.Derived = &derived[i]
			}
		}
	}
}

// Problem is a finding with the place where it is shown.
type Problem struct {
	plan.Finding
	// ID is the element to link to, and Label what it is called.
	ID, Label string
}

// Problems lists what is wrong in the group, in the order drawn.
func (g *Group) Problems() []Problem {
	var problems []Problem
	add := func(id, label string, findings ...plan.Finding) {
		for _, finding := range findings {
			problems = append(problems, Problem{finding, id, label})
		}
	}
	for item := range g.All() {
		switch item := item.(type) {
		case *Group:
			add(item.ID(""), item.Title, item.Findings...)
		case *Field:
			if item.Unread == nil {
				add(item.ID(), item.Label, item.Findings...)
			} else {
				add(item.ID(), item.Label, plan.Finding{Severity: plan.Error, Field: item.Path, Message: item.Unread.Why})
			}
		}
	}
	return problems
}

// Faulty reports whether anything in the group stands in the way of applying the plan.
func (g *Group) Faulty() bool {
	return slices.ContainsFunc(g.Problems(), func(problem Problem) bool { return problem.Severity == plan.Error })
}
