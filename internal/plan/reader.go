package plan

import (
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v4"
)

// maxFindings keeps a file that is no plan at all from costing a suggestion for every line.
const maxFindings = 100

// reader walks a flat file's nodes beside their shapes, keeping what fits and reporting what does not.
type reader struct {
	path     []step
	findings Findings
	// kept holds the indexes of the findings whose value is in the plan all the same.
	kept []int
	// stored is set for JSON that Drover wrote. That is flat already, and is read at any size.
	stored bool
	// fromEnv names the variable behind each node that came from one.
	fromEnv map[*yaml.Node]string
}

func (r *reader) full() bool { return len(r.findings) >= maxFindings }

func (r *reader) report(rule string, line int, format string, args ...any) *Finding {
	if r.full() {
		r.findings[maxFindings-1].Severity = Error
		r.kept = slices.DeleteFunc(r.kept, func(i int) bool { return i == maxFindings-1 })
		return new(Finding)
	}
	path := slices.Clone(r.path)
	for i := range path {
		path[i].key = clip(path[i].key)
	}
	r.findings = append(r.findings, Finding{
		Rule: rule, Severity: Error, Field: joinPath(path), Line: line, Message: fmt.Sprintf(format, args...),
	})
	return &r.findings[len(r.findings)-1]
}

func (r *reader) enter(s step) { r.path = append(r.path, s) }
func (r *reader) leave()       { r.path = r.path[:len(r.path)-1] }

func isNull(node *yaml.Node) bool {
	return node == nil || node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}

// coreTags are YAML's own, which change nothing that a field's type does not decide anyway.
var coreTags = []string{"!", "!!str", "!!int", "!!float", "!!bool", "!!null", "!!timestamp", "!!map", "!!seq", "!!merge"}

// HasForeignTag reports whether a node has a tag that some other tool would act on, such as !Ref or !vault.
func HasForeignTag(node *yaml.Node) bool {
	return node != nil && node.Style&yaml.TaggedStyle != 0 && !slices.Contains(coreTags, node.ShortTag())
}

// tagged reports a foreign tag. The value under one is not what its author meant, so it is left out.
func (r *reader) tagged(node *yaml.Node) bool {
	if !HasForeignTag(node) {
		return false
	}
	if node.Tag == FileTag || node.Tag == EnvTag {
		r.report(RuleSyntax, node.Line, "Only the drover command resolves %s, and only as a value. A server reads no files or variables for a plan.", node.Tag)
		return true
	}
	r.report(RuleSyntax, node.Line, "Drover does not know the YAML tag %s. Write the value out, in quotes if it starts with !.", Quote(node.Tag))
	return true
}

func describe(node *yaml.Node) string {
	switch node.Kind {
	case yaml.MappingNode:
		return "a mapping"
	case yaml.SequenceNode:
		return "a list"
	default:
		return "a single value"
	}
}

// read returns nil for a null and for what it has reported as unreadable.
func (r *reader) read(node *yaml.Node, s *shape) *value {
	if r.tagged(node) || isNull(node) {
		return nil
	}
	v := &value{shape: s, line: node.Line, env: r.fromEnv[node]}
	switch {
	case node.Kind == yaml.ScalarNode && s.scalar():
		return r.scalar(node, v)
	case node.Kind == yaml.ScalarNode && node.Value == "":
		return nil
	case node.Kind == yaml.SequenceNode && s.form == list:
		r.items(node, v)
	case node.Kind == yaml.MappingNode && s.message == metadataMessage && isPlainMapping(node):
		r.metadata(node, v)
	case node.Kind == yaml.MappingNode && (s.form == object || s.form == dict):
		r.members(node, v)
	case node.Kind == yaml.SequenceNode && s.form == object && s.member("items") != nil:
		v.put("items", r.read(node, s.member("items")))
	default:
		r.report(RuleWrongType, node.Line, "This must be %s, not %s.", s.wants, describe(node))
		return nil
	}
	return v
}

func (r *reader) scalar(node *yaml.Node, v *value) *value {
	if v.shape.secret && node.Value != "" {
		r.report(RuleRawKey, node.Line, "Google has retired customer-supplied encryption keys, and Drover stores none. "+
			"Remove this key and name a Cloud KMS key in kmsKeyName.").
			Source = "https://docs.cloud.google.com/compute/docs/deprecations/csek-deprecation-in-compute-engine"
		return nil
	}
	var err error
	v.text, err = v.shape.spell(node.Value)
	switch {
	case errors.Is(err, errChoice):
		return r.unknownValue(v, err)
	case err != nil:
		r.report(RuleWrongType, node.Line, "%s", sentence(err))
		return nil
	case v.text == "" && !v.shape.isText():
		return nil
	default:
		return v
	}
}

func (r *reader) unknownValue(v *value, cause error) *value {
	if v.shape.open && !r.full() {
		r.kept = append(r.kept, len(r.findings))
	}
	finding := r.report(RuleUnknownValue, v.line, "%s", sentence(cause))
	if near := Closest(v.text, v.shape.offered()); near != "" {
		finding.Message += " Did you mean " + near + "?"
		finding.Fix = &Fix{Label: "Use " + near, Edits: []Edit{{Path: finding.Field, Value: near}}}
	}
	if !v.shape.open {
		return nil
	}
	return v
}

func (r *reader) items(node *yaml.Node, v *value) {
	for i, entry := range node.Content {
		r.enter(step{index: i, item: true})
		if item := r.read(entry, v.shape.elem); item != nil {
			v.items = append(v.items, item)
		}
		r.leave()
	}
}

func (r *reader) members(node *yaml.Node, v *value) {
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0]
		if r.tagged(key) {
			continue
		}
		if key.Kind != yaml.ScalarNode {
			r.report(RuleWrongType, key.Line, "A key must be text, not %s. Put text that starts with { or [ in quotes.", describe(key))
			continue
		}
		r.enter(step{key: key.Value})
		r.member(key, pair[1], v)
		r.leave()
	}
}

func (r *reader) member(key, node *yaml.Node, v *value) {
	s := v.shape.member(key.Value)
	if s == nil {
		r.unknownKey(key, v.shape)
		return
	}
	if rival := v.rival(key.Value); rival != key.Value {
		r.report(RuleDuplicateKey, key.Line, "%s and %s exclude each other. Keep one of the two.", rival, key.Value)
		return
	}
	member := r.read(node, s)
	if member == nil && v.shape.form == dict && isNull(node) {
		member = &value{shape: s} // a label may have no value, a stateful disk no settings
	}
	if member != nil {
		member.line = key.Line
		v.put(key.Value, member)
	}
}

func (r *reader) unknownKey(key *yaml.Node, parent *shape) {
	finding := r.report(RuleUnknownKey, key.Line, "There is no key %s here.", Quote(key.Value))
	if r.full() {
		return
	}
	if len(r.path) == 1 && key.Value == ExtendsKey {
		finding.Message += " Only the drover command resolves it, since a server reads no files for a plan."
		return
	}
	if near := Closest(key.Value, parent.fieldNames()); near != "" {
		finding.Message += " Did you mean " + near + "?"
		return
	}
	if parent.message == metadataMessage {
		finding.Message += " Write metadata either as a list under items or as a mapping of keys to text, and the same way as in any base."
		return
	}
	var homes []string
	for _, f := range parent.fields() {
		if f.shape.form == object && f.shape.member(key.Value) != nil {
			homes = append(homes, f.name)
		}
	}
	if len(homes) > 0 {
		finding.Message += " It belongs under " + Either(homes) + "."
	}
}
