package views

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/a-h/templ"

	"drover/internal/plan"
)

// Field describes one input of a form.
type Field struct {
	// Name is the input's name. For a part of a plan it is that part's path.
	Name        string
	Label       string
	Value       string
	Hint        string
	Placeholder string
	Optional    bool
	// Mono is for names and code, Numeric for digits, and Short for a value of a few characters.
	Mono, Numeric, Short bool
	// Findings are shown below the input. An error among them marks it invalid.
	Findings plan.Findings
	// Attrs are added to the input, or to a group of inputs: hx-post, list, autofocus and the like.
	Attrs templ.Attributes
}

// Option is one choice of a select or a group of radio buttons.
type Option struct {
	Value string
	Label string
	Hint  string
}

var idReplacer = strings.NewReplacer(".", "-", "[", "-", "]", "", `"`, "", " ", "-")

// FieldID returns the id of the input with the given name.
func FieldID(name string) string { return "field-" + idReplacer.Replace(name) }

// FieldError returns the findings of a field that has one error.
func FieldError(name, message string) plan.Findings {
	return plan.Findings{{Severity: plan.Error, Field: name, Message: message}}
}

// FindingsAt keeps the findings about one field.
func FindingsAt(findings plan.Findings, field string) plan.Findings {
	return slices.DeleteFunc(slices.Clone(findings), func(finding plan.Finding) bool { return finding.Field != field })
}

// FreeName returns a name to suggest: the stem, with a number after it if that is taken.
func FreeName(stem string, taken []string) string {
	name := stem
	for n := 2; slices.Contains(taken, name); n++ {
		name = stem + "-" + strconv.Itoa(n)
	}
	return name
}

func (f Field) id() string { return FieldID(f.Name) }

// described returns the attributes that tie an input or a fieldset to its hint and messages.
func (f Field) described() templ.Attributes {
	attrs := templ.Attributes{"id": f.id()}
	var ids []string
	if f.Hint != "" {
		ids = append(ids, f.id()+"-hint")
	}
	if len(f.Findings) > 0 {
		ids = append(ids, f.id()+"-messages")
	}
	if len(ids) > 0 {
		attrs["aria-describedby"] = strings.Join(ids, " ")
	}
	maps.Copy(attrs, f.Attrs)
	return attrs
}

// control returns the attributes of a single input.
func (f Field) control() templ.Attributes {
	attrs := templ.Attributes{"name": f.Name, "autocomplete": "off"}
	if f.Findings.HasErrors() {
		attrs["aria-invalid"] = "true"
	}
	if f.Placeholder != "" {
		attrs["placeholder"] = f.Placeholder
	}
	if f.Numeric {
		attrs["inputmode"] = "numeric"
	}
	if f.Mono {
		attrs["class"], attrs["spellcheck"], attrs["autocapitalize"] = "mono", "false", "off"
	}
	maps.Copy(attrs, f.described())
	return attrs
}

// SeverityTone returns the tone in which a finding is shown.
func SeverityTone(severity plan.Severity) Tone {
	if severity == plan.Error {
		return Bad
	}
	return Warn
}

func withSeverity(findings plan.Findings, severity plan.Severity) plan.Findings {
	return slices.DeleteFunc(slices.Clone(findings), func(finding plan.Finding) bool { return finding.Severity != severity })
}
