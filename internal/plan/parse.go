package plan

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// MaxSize is the most bytes that a plan's file may have, and that its aliases may expand to.
	MaxSize = 2 << 20
	// MaxDepth is the deepest that a plan's lists and mappings may nest.
	MaxDepth = 32
	// MaxEntries is the most that one list or mapping may hold.
	MaxEntries = 2000
)

// The rules that Parse applies.
const (
	RuleSyntax       = "syntax"
	RuleLimit        = "file-limit"
	RuleVersion      = "version"
	RuleUnknownKey   = "unknown-key"
	RuleDuplicateKey = "duplicate-key"
	RuleWrongType    = "wrong-type"
	RuleUnknownValue = "unknown-value"
	RuleRawKey       = "raw-key"
)

// The rules that the command line applies as it puts plans together from files.
const (
	RuleUnreadable    = "unreadable"
	RuleDuplicatePlan = "duplicate-plan"
)

// Parse reads a plan from YAML or JSON. A field that cannot be read is left out, with an error among the findings, so
// a plan that comes with errors must not be applied. The plan is nil if nothing could be read.
func Parse(data []byte) (*Plan, Findings) {
	if len(data) > MaxSize {
		return nil, tooLarge()
	}
	return parse(data, reader{})
}

func tooLarge() Findings {
	return refusal(RuleLimit, 0, "The file is larger than 2 MiB, the limit for a plan.")
}

func parse(data []byte, r reader) (*Plan, Findings) {
	tree, findings := r.document(data, planShape())
	if findings != nil {
		return nil, findings
	}
	p := &Plan{source: tree}
	bindObject("", p.sections()...).set(tree)
	return p, r.findings
}

// document reads a whole file. It returns findings only if nothing could be read: the others are the reader's.
func (r *reader) document(data []byte, s *shape) (*value, Findings) {
	root, findings := compose(data)
	if findings != nil {
		return nil, findings
	}
	return r.root(root, s)
}

// root is document for a file that has been composed.
func (r *reader) root(root *yaml.Node, s *shape) (*value, Findings) {
	switch {
	case isNull(root):
		return nil, refusal(RuleSyntax, 0, "The file is empty.")
	case root.Kind != yaml.MappingNode:
		return nil, refusal(RuleSyntax, root.Line, "A plan is a mapping with keys such as kind, name and project. This file holds "+describe(root)+".")
	}
	if !r.stored && !r.flatten(root) {
		return nil, aliasesTooLarge()
	}
	if findings := checkVersion(nodeUnder(root, "version")); findings != nil {
		return nil, findings
	}
	tree := r.read(root, s)
	if slices.ContainsFunc(tree.member("ignore").list(), func(rule *value) bool { return rule.text == RuleUnknownValue }) {
		for _, i := range r.kept {
			r.findings[i].Severity = Warning
		}
	}
	return tree, nil
}

func refusal(rule string, line int, message string) Findings {
	return Findings{{Rule: rule, Severity: Error, Line: line, Message: message}}
}

// checkVersion comes before all else, since a newer format's keys would only be reported as unknown.
func checkVersion(version *yaml.Node) Findings {
	digits, _ := int32Shape.spell(version.Value) // the reader reports one that is no number
	n, err := strconv.Atoi(digits)
	if err != nil || n == Version {
		return nil
	}
	message := fmt.Sprintf("There is no version %d of the plan format. Write version: %d.", n, Version)
	if n > Version {
		message = fmt.Sprintf("This plan is in version %d of the format, and this Drover reads up to version %d. Upgrade Drover.", n, Version)
	}
	return Findings{{Rule: RuleVersion, Severity: Error, Field: "version", Line: version.Line, Message: message}}
}

var errTooDeep = fmt.Errorf("the file nests more than %d levels deep", MaxDepth)

// DecodeText returns a file's text as UTF-8, and whether the file is text at all.
func DecodeText(data []byte) ([]byte, bool) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err == nil && utf8.Valid(text) && bytes.IndexByte(text, 0) < 0
}

// Compose returns the root of each document in a YAML or JSON file, less the empty ones.
func Compose(data []byte) ([]*yaml.Node, Findings) {
	if len(data) > MaxSize {
		return nil, tooLarge()
	}
	return composeAll(data)
}

// compose returns the one document in a file, or nil if there is none.
func compose(data []byte) (*yaml.Node, Findings) {
	roots, findings := composeAll(data)
	switch len(roots) {
	case 0:
		return nil, findings
	case 1:
		return roots[0], nil
	default:
		return nil, refusal(RuleSyntax, roots[1].Line, "The file holds a second document. Send each plan by itself, as drover apply does.")
	}
}

func composeAll(data []byte) ([]*yaml.Node, Findings) {
	text, ok := DecodeText(data)
	if !ok {
		return nil, refusal(RuleSyntax, 0, "The file is not UTF-8 text. Save it as UTF-8.")
	}
	// YAML is not quite a superset of JSON: it refuses some characters and escapes that JSON writers emit.
	if json.Valid(text) {
		root, err := composeJSON(text)
		if err != nil {
			return nil, refusal(RuleLimit, 0, sentence(err))
		}
		return []*yaml.Node{root}, nil
	}
	return composeYAML(text)
}

func composeYAML(text []byte) (roots []*yaml.Node, _ Findings) {
	tooDeep := false
	limits := loaderlimits.New(loaderlimits.DepthFunc(func(depth int, _ *yaml.DepthContext) error {
		tooDeep = depth > MaxDepth
		if tooDeep {
			return errTooDeep
		}
		return nil
	}))
	loader, err := yaml.NewLoader(bytes.NewReader(text), yaml.WithPlugin(limits))
	for err == nil {
		var document yaml.Node
		if err = loader.Load(&document); err != nil || len(document.Content) == 0 || isNull(document.Content[0]) {
			continue
		}
		roots = append(roots, document.Content[0])
	}
	if errors.Is(err, io.EOF) {
		return roots, nil
	}
	fault, located := errors.AsType[*yaml.LoadError](err)
	if !located {
		fault = &yaml.LoadError{Message: err.Error()}
	}
	if tooDeep {
		return nil, refusal(RuleLimit, fault.Mark.Line, sentence(errTooDeep))
	}
	line, cause := ExplainSyntax(text, fault)
	return nil, refusal(RuleSyntax, line, "The file is neither YAML nor JSON: "+cause+".")
}

// composeJSON turns valid JSON into the nodes that YAML would give.
func composeJSON(text []byte) (*yaml.Node, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	open := []*yaml.Node{{}}
	for line, read := 1, int64(0); ; read = decoder.InputOffset() {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return open[0].Content[0], nil
		} else if err != nil {
			return nil, err
		}
		line += bytes.Count(text[read:decoder.InputOffset()], []byte("\n"))
		node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Line: line}
		parent := open[len(open)-1]
		switch token {
		case json.Delim('}'), json.Delim(']'):
			open = open[:len(open)-1]
			continue
		case json.Delim('{'):
			node.Kind, open = yaml.MappingNode, append(open, node)
		case json.Delim('['):
			node.Kind, open = yaml.SequenceNode, append(open, node)
		case nil:
			node.Tag = "!!null"
		default:
			node.Value = fmt.Sprint(token)
		}
		if len(open) > MaxDepth+1 {
			return nil, errTooDeep
		}
		parent.Content = append(parent.Content, node)
	}
}

// readField reads the text given to Set. It returns nil for a blank.
func readField(s *shape, text string) (*value, error) {
	if text == "" {
		return nil, nil
	}
	if !utf8.ValidString(text) {
		return nil, errors.New("this is not UTF-8 text")
	}
	node, r := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}, reader{}
	if !s.scalar() {
		node, r.findings = compose([]byte(text))
	}
	if !r.flatten(node) {
		return nil, errors.New("this is larger than 2 MiB, the limit for a plan")
	}
	v := r.read(node, s)
	switch {
	case len(r.findings) > 0:
		return nil, errors.New(r.findings[0].Message)
	case v != nil && s.form > object && v.empty():
		return nil, nil
	default:
		return v, nil
	}
}
