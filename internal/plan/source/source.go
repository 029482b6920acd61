// Package source puts a plan together from the files that it is kept in: its bases, the files and variables that it
// names, and what the command line sets. Only the command line uses it, so that a server reads nothing for a caller.
//
// Each node's line is replaced by a number that stands for its place in any of those files. So the plan's reader needs
// to know of no files, and a finding still leads to where its value was written.
package source

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v4"

	"drover/internal/plan"
)

// Place is where a value was written.
type Place struct {
	File string
	// Line is 0 for a whole file.
	Line int
	// Secret is set if the value came from a variable.
	Secret bool
}

// Fault is a finding that keeps a document from being sent.
type Fault struct {
	plan.Finding
	Place Place
}

// Setting is one --set. An empty Value removes the field.
type Setting struct {
	Path, Value string
}

// Document is one document of a file, resolved.
type Document struct {
	// Document is nil if there are faults.
	*plan.Document
	Faults []Fault
	// Start is the document's file, and its first line if the file holds several.
	Start Place
	// Bases are the files that it extends, nearest first.
	Bases []string

	places []Place
}

// Unreadable returns the document of a file or folder that could not be read.
func Unreadable(name string, err error) *Document {
	d := &Document{Start: Place{File: name}}
	d.Refuse(d.Start, plan.RuleUnreadable, "", "This cannot be read: %v.", err)
	return d
}

// Refuse adds a fault.
func (d *Document) Refuse(at Place, rule, field, format string, args ...any) {
	d.Document = nil
	d.Faults = append(d.Faults, Fault{plan.Finding{Rule: rule, Severity: plan.Error, Field: field, Message: fmt.Sprintf(format, args...)}, at})
}

// String names the document: by its file, and by its line too if the file holds several.
func (d *Document) String() string {
	if d.Start.Line == 0 {
		return d.Start.File
	}
	return fmt.Sprintf("%s:%d", d.Start.File, d.Start.Line)
}

// Locate returns where a field was written, or else its nearest parent.
func (d *Document) Locate(field string) Place { return d.place(d.Line(field)) }

// number returns the number that stands for a place from now on.
func (d *Document) number(at Place) int {
	d.places = append(d.places, at)
	return len(d.places)
}

func (d *Document) place(number int) Place {
	if number == 0 {
		return d.Start
	}
	return d.places[number-1]
}

// Loader reads files of plans.
type Loader struct {
	// ReadFile need return no more than a byte beyond plan.MaxSize.
	ReadFile func(name string) ([]byte, error)
	Getenv   func(name string) string
	// Settings are applied to every document, in order.
	Settings []Setting
	// Secrets gets the value of each variable that is used.
	Secrets *plan.Secrets
}

// Load returns the documents of a file. There is at least one, if only to carry a fault.
func (l *Loader) Load(file string) []*Document {
	data, err := l.ReadFile(file)
	if err != nil {
		return []*Document{Unreadable(file, err)}
	}
	roots, findings := plan.Compose(data)
	if len(roots) == 0 {
		d := &Document{Start: Place{File: file}}
		d.refuseFile(file, findings)
		return []*Document{d}
	}
	documents := make([]*Document, len(roots))
	for i, root := range roots {
		documents[i] = &Document{Start: Place{File: file}}
		if len(roots) > 1 {
			documents[i].Start.Line = root.Line
		}
		b := builder{Loader: l, doc: documents[i], budget: plan.MaxSize, fromEnv: map[*yaml.Node]string{}}
		b.build(root)
	}
	return documents
}

// refuseFile says why a file gave no document.
func (d *Document) refuseFile(file string, findings plan.Findings) {
	if len(findings) == 0 {
		d.Refuse(Place{File: file}, plan.RuleSyntax, "", "The file is empty.")
	}
	for _, finding := range findings {
		d.Faults = append(d.Faults, Fault{finding, Place{File: file, Line: finding.Line}})
	}
}

// builder resolves one document.
type builder struct {
	*Loader
	doc *Document
	// budget is how much more the document may grow. Once it is negative, work stops.
	budget  int
	fromEnv map[*yaml.Node]string
}

func (b *builder) refuse(node *yaml.Node, rule, field, format string, args ...any) {
	const most = 100
	if len(b.doc.Faults) < most {
		b.doc.Refuse(b.doc.place(node.Line), rule, field, format, args...)
	}
}

func (b *builder) build(root *yaml.Node) {
	d := b.doc
	root = b.extended(root, []string{d.Start.File})
	if len(d.Faults) == 0 {
		b.resolveTags(root, "")
	}
	if b.budget < 0 {
		d.Refuse(d.Start, plan.RuleLimit, "", "With its aliases, bases and files this is larger than 2 MiB.")
	}
	if len(d.Faults) > 0 {
		return
	}
	read, findings := plan.ReadDocument(root, b.fromEnv)
	if findings.HasErrors() { // mere warnings come again with the checks
		for _, finding := range findings {
			d.Faults = append(d.Faults, Fault{finding, d.place(finding.Line)})
		}
		return
	}
	d.Document = read
	for _, setting := range b.Settings {
		at := Place{File: "--set"}
		if err := read.Set(setting.Path, setting.Value, d.number(at)); err != nil {
			d.Refuse(at, plan.RuleWrongType, setting.Path, "%s.", strings.TrimSuffix(plan.Capitalize(err.Error()), "."))
		}
	}
}
