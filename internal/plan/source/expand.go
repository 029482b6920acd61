package source

import (
	"slices"

	"go.yaml.in/yaml/v4"

	"drover/internal/plan"
)

// nodeCost is what a node takes of the budget beside its text.
const nodeCost = 4

// expand returns a copy of a file's node that has no aliases, merge keys or repeated keys, and whose lines are the
// numbers of their places. A patch to one use of an anchor then leaves the others alone.
func (b *builder) expand(node *yaml.Node, file, field string, depth int) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	copied := &yaml.Node{Kind: node.Kind, Style: node.Style, Tag: node.Tag, Value: node.Value, Line: b.doc.number(Place{File: file, Line: node.Line})}
	b.budget -= nodeCost + len(node.Value)
	if depth > 2*plan.MaxDepth {
		b.budget = -1
	}
	switch {
	case b.budget < 0:
	case node.Kind == yaml.MappingNode:
		copied.Content = b.expandMembers(node, file, field, depth+1)
	default:
		for i, item := range node.Content {
			copied.Content = append(copied.Content, b.expand(item, file, plan.Item(field, i), depth+1))
		}
	}
	return copied
}

func (b *builder) expandMembers(mapping *yaml.Node, file, field string, depth int) (members []*yaml.Node) {
	keys := map[string]*yaml.Node{}
	var merged []*yaml.Node
	for pair := range slices.Chunk(mapping.Content, 2) {
		key := b.expand(pair[0], file, field, depth)
		if key.ShortTag() == "!!merge" {
			merged = append(merged, b.mergedMembers(b.expand(pair[1], file, field, depth), field)...)
			continue
		}
		member := plan.Member(field, key.Value)
		if first := keys[key.Value]; first != nil && key.Kind == yaml.ScalarNode {
			b.refuse(key, plan.RuleDuplicateKey, member, "%s is already set on line %d. Keep one of the two.", plan.Quote(key.Value), b.doc.place(first.Line).Line)
			continue
		}
		keys[key.Value] = key
		members = append(members, key, b.expand(pair[1], file, member, depth))
	}
	for pair := range slices.Chunk(merged, 2) {
		if keys[pair[0].Value] == nil {
			keys[pair[0].Value] = pair[0]
			members = append(members, pair...)
		}
	}
	return members
}

// mergedMembers returns the keys and values that a merge key brings in, weightiest first.
func (b *builder) mergedMembers(node *yaml.Node, field string) (members []*yaml.Node) {
	switch {
	case plan.HasForeignTag(node), node.Kind == yaml.ScalarNode:
		b.refuse(node, plan.RuleWrongType, field, "<< must merge a mapping of this file. To take in another file, use extends.")
	case node.Kind == yaml.MappingNode:
		members = node.Content
	default:
		for _, item := range node.Content {
			members = append(members, b.mergedMembers(item, field)...)
		}
	}
	return members
}
