package plan

import (
	"slices"

	"go.yaml.in/yaml/v4"
)

// maxKey is the most bytes that a key may have. Every path below a key repeats it.
const maxKey = 1024

// Flatten rewrites a composed file so that it has no aliases, merge keys or repeated keys, and reports what it had to
// leave out. The uses of an anchor then share one node. A file with findings must not be used.
func Flatten(root *yaml.Node) Findings {
	var r reader
	if !r.flatten(root) {
		return aliasesTooLarge()
	}
	return r.findings
}

func aliasesTooLarge() Findings {
	return refusal(RuleLimit, 0, "The file's aliases expand to more than 2 MiB, or refer to themselves.")
}

// flatten reports whether the file stays within MaxSize with its aliases expanded. If not, it must not be read.
func (r *reader) flatten(root *yaml.Node) bool {
	f := flattener{reader: r, budget: MaxSize}
	if root != nil {
		f.node(root, 0)
	}
	return f.budget >= 0
}

type flattener struct {
	*reader
	// budget is what may still be walked: a byte for each node, and its text. Once it is negative, work stops.
	budget int
}

// node flattens a node in place and returns it, or the one that it is an alias of.
func (f *flattener) node(node *yaml.Node, depth int) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	f.budget -= 1 + len(node.Value)
	if depth > 2*MaxDepth {
		f.budget = -1
	}
	if f.budget < 0 {
		return node
	}
	f.limitEntries(node)
	if node.Kind == yaml.MappingNode {
		node.Content = f.members(node, depth+1)
		f.limitEntries(node) // with those that were merged in
		return node
	}
	for i, item := range node.Content {
		f.enter(step{index: i, item: true})
		node.Content[i] = f.node(item, depth+1)
		f.leave()
	}
	return node
}

// limitEntries puts a null in the place of a list or mapping that has too many.
func (f *flattener) limitEntries(node *yaml.Node) {
	entries := len(node.Content)
	if node.Kind == yaml.MappingNode {
		entries /= 2
	}
	if entries > MaxEntries {
		f.report(RuleLimit, node.Line, "This has more than %d entries, the limit for a list or mapping.", MaxEntries)
		*node = yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Line: node.Line}
	}
}

// members returns a mapping's keys and values. Its own keys win over those that it merges.
func (f *flattener) members(mapping *yaml.Node, depth int) (members []*yaml.Node) {
	keys := map[string]*yaml.Node{}
	var merged []*yaml.Node
	for pair := range slices.Chunk(mapping.Content, 2) {
		key := f.node(pair[0], depth)
		if f.budget < 0 {
			return nil
		}
		if len(key.Value) > maxKey {
			f.report(RuleLimit, key.Line, "A key has at most %d bytes, and %s has more.", maxKey, Quote(key.Value))
			continue
		}
		f.enter(step{key: key.Value})
		first := keys[key.Value]
		switch {
		case key.ShortTag() == "!!merge":
			merged = append(merged, f.merged(f.node(pair[1], depth))...)
		case first != nil && key.Kind == yaml.ScalarNode:
			f.report(RuleDuplicateKey, key.Line, "%s is already set on line %d. Keep one of the two.", Quote(key.Value), first.Line)
		default:
			keys[key.Value] = key
			members = append(members, key, f.node(pair[1], depth))
		}
		f.leave()
	}
	for pair := range slices.Chunk(merged, 2) {
		if keys[pair[0].Value] == nil {
			keys[pair[0].Value] = pair[0]
			members = append(members, pair...)
		}
	}
	return members
}

// merged returns the keys and values that a merge key brings in. Of two with one key, the earlier wins.
func (f *flattener) merged(node *yaml.Node) (members []*yaml.Node) {
	switch {
	case f.budget < 0:
	case HasForeignTag(node), node.Kind == yaml.ScalarNode:
		f.report(RuleWrongType, node.Line, "<< must merge a mapping of this file. To take in another file, use extends.")
	case node.Kind == yaml.MappingNode:
		members = node.Content
	default:
		for _, item := range node.Content {
			members = append(members, f.merged(item)...)
		}
	}
	return members
}

// nodeUnder returns the value of a key in a flat mapping, or an empty node.
func nodeUnder(mapping *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == key && !isNull(pair[1]) {
			return pair[1]
		}
	}
	return &yaml.Node{}
}
