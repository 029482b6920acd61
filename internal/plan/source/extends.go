package source

import (
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"drover/internal/plan"
)

// maxBases ends a cycle that links disguise.
const maxBases = 16

// extended returns a document laid over its bases. The chain holds the files that led to it, and ends with its own.
func (b *builder) extended(root *yaml.Node, chain []string) *yaml.Node {
	file := chain[len(chain)-1]
	if findings := plan.Flatten(root); len(findings) > 0 {
		b.doc.refuseFile(file, findings)
		return &yaml.Node{}
	}
	root = b.placed(root, file)
	take(root, "$schema") // by which an editor finds the schema of a JSON file
	named := take(root, plan.ExtendsKey)
	if named == nil {
		return root
	}
	if named.Kind != yaml.ScalarNode || named.Value == "" || plan.HasForeignTag(named) {
		b.refuse(named, plan.RuleWrongType, plan.ExtendsKey, "This must be the path of one file, written out.")
		return root
	}
	path := beside(file, named.Value)
	cycles := len(chain) > maxBases || slices.ContainsFunc(chain, func(earlier string) bool { return filepath.Clean(earlier) == path })
	chain = append(chain, path)
	if cycles {
		b.refuse(named, plan.RuleUnreadable, plan.ExtendsKey, "The bases never end: %s.", strings.Join(chain, " extends "))
		return root
	}
	b.doc.Bases = append(b.doc.Bases, path)
	base := b.readBase(named, path)
	if base == nil {
		return root
	}
	return b.patch(b.extended(base, chain), root)
}

// nodeCost is what a node takes of the budget beside its text.
const nodeCost = 4

// placed returns a copy of a flat file's node whose lines are the numbers of their places. A patch to one use of an
// anchor then leaves the others alone.
func (b *builder) placed(node *yaml.Node, file string) *yaml.Node {
	copied := &yaml.Node{Kind: node.Kind, Style: node.Style, Tag: node.Tag, Value: node.Value, Line: b.doc.number(Place{File: file, Line: node.Line})}
	b.budget -= nodeCost + len(node.Value)
	if b.budget < 0 {
		return copied
	}
	for _, inner := range node.Content {
		copied.Content = append(copied.Content, b.placed(inner, file))
	}
	return copied
}

// readBase returns nil once it has said why a file is no base.
func (b *builder) readBase(named *yaml.Node, path string) *yaml.Node {
	data, err := b.ReadFile(path)
	if err != nil {
		b.refuse(named, plan.RuleUnreadable, plan.ExtendsKey, "The base cannot be read: %v.", err)
		return nil
	}
	roots, findings := plan.Compose(data)
	if len(roots) == 0 {
		b.doc.refuseFile(path, findings)
		return nil
	}
	if len(roots) > 1 || roots[0].Kind != yaml.MappingNode {
		b.refuse(named, plan.RuleSyntax, plan.ExtendsKey, "A base is one mapping, and %s is not.", path)
		return nil
	}
	return roots[0]
}

// beside returns the path that a file names. It is never "-", which would be standard input.
func beside(file, path string) string {
	path = filepath.Clean(filepath.FromSlash(path))
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(file), path)
	}
	if path == "-" {
		return "./-"
	}
	return path
}

// find returns the index of a key among a mapping's nodes, or -1.
func find(mapping *yaml.Node, key string) int {
	for i := 0; mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i
		}
	}
	return -1
}

// take removes a key from a mapping, and returns its value or nil.
func take(mapping *yaml.Node, key string) *yaml.Node {
	i := find(mapping, key)
	if i < 0 {
		return nil
	}
	value := mapping.Content[i+1]
	mapping.Content = slices.Delete(mapping.Content, i, i+2)
	return value
}

// patch applies a JSON merge patch (RFC 7396) to nodes, which unlike JSON keep their places and tags. It uses both up.
func (b *builder) patch(base, over *yaml.Node) *yaml.Node {
	if over.Kind != yaml.MappingNode {
		return over
	}
	if base == nil || base.Kind != yaml.MappingNode {
		base = &yaml.Node{Kind: yaml.MappingNode}
	}
	if plan.HasForeignTag(base) {
		return base // for the reader to refuse
	}
	var own []*yaml.Node
	for pair := range slices.Chunk(over.Content, 2) {
		key, value := pair[0], pair[1]
		inherited := take(base, key.Value)
		if key.Value == "metadata" && inherited != nil && inherited.Kind == yaml.SequenceNode && value.Kind == yaml.MappingNode && find(value, "items") < 0 {
			b.refuse(key, plan.RuleWrongType, "", "The base writes its metadata as a list, so this would drop all of that. Write it as a mapping there too.")
		}
		if value.Kind != yaml.ScalarNode || value.ShortTag() != "!!null" {
			own = append(own, key, b.patch(inherited, value))
		}
	}
	over.Content = append(base.Content, own...) //nolint:gocritic // the base is used up
	return over
}
